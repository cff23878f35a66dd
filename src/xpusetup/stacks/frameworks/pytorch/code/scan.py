"""What becomes of each use of CUDA on an Intel GPU, given the conditions around it."""

import ast
import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import takewhile
from operator import is_not

from xpusetup.stacks.frameworks.interface import Habit
from xpusetup.stacks.frameworks.pytorch.code import habits
from xpusetup.stacks.frameworks.pytorch.code.trees import FUNCTIONS, Path, paths_on, steps, words
from xpusetup.stacks.frameworks.pytorch.code.uses import use_of

_INTEL = re.compile(r"xpu|ipex|current_accelerator")
_CHOOSES_INTEL = re.compile(r'"xpu|"xccl|current_accelerator')
# Such a condition is about a device that has been chosen elsewhere, and may be any.
_ALREADY_CUDA = re.compile(r'"cuda|is_cuda\b(?!_)|nvidia|rocm|is_amd')
_LEAVES = (ast.Return, ast.Continue, ast.Raise)


def cuda_uses(tree: ast.AST, lines: Sequence[int]) -> Iterator[tuple[int, Habit]]:
    """`lines` are those that can have one."""
    for path in paths_on(lines, tree):
        if (habit := use_of(path)) and (habit := _in_its_place(habit, path)):
            yield _line_of(path[0]), habit


def _line_of(node: ast.AST) -> int:
    if isinstance(node, ast.Call):  # A chain of calls can start lines before its `.cuda()`.
        return node.func.end_lineno or node.lineno
    assert isinstance(node, ast.expr | ast.stmt)
    return node.lineno


def _in_its_place(habit: Habit, path: Path) -> Habit | None:
    conditions = " ".join(map(words, _conditions(path)))
    if _INTEL.search(conditions) or _ALREADY_CUDA.search(conditions):
        return None
    is_a_choice = habit is habits.REFUSAL or conditions or _is_kept(path)
    sign = _INTEL if habit in (habits.REFUSAL, habits.CALL) else _CHOOSES_INTEL
    if is_a_choice and sign.search(_words_of_scope(path)):
        return None
    if habit is habits.CALL and _is_caught(path):
        return None
    if "cuda" not in conditions:
        return habit
    if habit in (habits.MOVE, habits.DEVICE):
        # A switch such as `use_cuda` that does not come from asking torch is on, and fails.
        is_asked = "is_available" in conditions or "is_available" in _words_of_scope(path)
        return habits.FALLBACK if is_asked else habit
    return habit if habit in (habits.BACK_END, habits.MIXED_PRECISION) else None


def _conditions(path: Path) -> Iterator[ast.AST]:
    """All that decides whether a node runs, within its function."""
    for child, parent in steps(path):
        if isinstance(parent, ast.If | ast.IfExp) and child is not parent.test:
            yield from _chain(parent)
        elif isinstance(parent, ast.BoolOp):
            yield from takewhile(partial(is_not, child), parent.values)
        elif isinstance(parent, ast.match_case):
            yield parent.pattern
        elif isinstance(parent, FUNCTIONS) and child not in parent.decorator_list:
            yield from (each for each in parent.decorator_list if "skip" in words(each))
        yield from _early_exits(child, parent)


def _chain(branch: ast.If | ast.IfExp) -> Iterator[ast.AST]:
    """Its test, and those of the `elif`s after it that look for an Intel GPU."""
    yield branch.test
    while True:
        following = (
            branch.orelse if isinstance(branch, ast.IfExp) else next(iter(branch.orelse), None)
        )
        if not isinstance(following, ast.If | ast.IfExp):
            return
        branch = following
        if _INTEL.search(words(branch.test)):
            yield branch.test


def _early_exits(child: ast.AST, parent: ast.AST) -> Iterator[ast.AST]:
    """The tests before it that leave, as `if not tensor.is_cuda: return` does."""
    body = getattr(parent, "body", None)
    if not isinstance(body, list) or child not in body:
        return
    for earlier in body[: body.index(child)]:
        # After a refusal, the rest fails once that is out of the way.
        if not isinstance(earlier, ast.If) or use_of((earlier, parent)):
            continue
        if "cuda" in words(earlier.test) and isinstance(earlier.body[-1], _LEAVES):
            yield earlier.test
        for test in _chain(earlier):
            if _INTEL.search(words(test)) and any(
                isinstance(each, _LEAVES) for each in ast.walk(earlier)
            ):
                yield test


def _is_kept(path: Path) -> bool:
    """A device that is only stored or returned can be replaced further on."""
    inner = (
        path[2:] if isinstance(path[1], ast.Call) and "device" in words(path[1].func) else path[1:]
    )
    is_text = isinstance(path[0], ast.Constant)
    return is_text and isinstance(inner[0], ast.Assign | ast.AnnAssign | ast.Return)


def _words_of_scope(path: Path) -> str:
    if function := next((each for each in path if isinstance(each, FUNCTIONS)), None):
        return words(function)
    statements = ast.iter_child_nodes(path[-1])
    return " ".join(
        words(each) for each in statements if not isinstance(each, (*FUNCTIONS, ast.ClassDef))
    )


def _is_caught(path: Path) -> bool:
    for child, parent in steps(path):
        if isinstance(parent, ast.Try) and child in parent.body:
            caught = [words(each.type) if each.type else "exception" for each in parent.handlers]
            if re.search(r"\b(base)?exception\b|assertionerror", " ".join(caught)):
                return True
    return False
