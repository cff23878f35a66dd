"""Walking a syntax tree, and the words in it."""

import ast
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

Path = tuple[ast.AST, ...]  # A node, and then those that hold it, from the nearest to the module.
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def paths_on(lines: Sequence[int], tree: ast.AST) -> Iterator[Path]:
    """Only what touches one of these lines, which are in order. Most of a file does not."""
    waiting: list[Path] = [(tree,)]
    while waiting:
        path = waiting.pop()
        yield path
        waiting += [
            (each, *path) for each in ast.iter_child_nodes(path[0]) if _touches(each, lines)
        ]


def _touches(node: ast.AST, lines: Sequence[int]) -> bool:
    last = getattr(node, "end_lineno", None)
    if last is None:  # A part with no place of its own, such as a function's arguments.
        return bool(node._fields)
    parts: list[Any] = [node, *getattr(node, "decorator_list", ())]
    first = min(each.lineno for each in parts)
    position = bisect_left(lines, first)
    return position < len(lines) and lines[position] <= last


def steps(path: Path) -> Iterator[tuple[ast.AST, ast.AST]]:
    """Each node with its parent, up to the function that they are in."""
    for child, parent in pairwise(path):
        yield child, parent
        if isinstance(parent, FUNCTIONS):
            return


def dotted(node: ast.AST) -> str:
    """`a.b.c`. What is no plain name at its start is left empty."""
    parts = []
    while isinstance(node, ast.Attribute):
        parts.append(node.attr)
        node = node.value
    return ".".join([node.id if isinstance(node, ast.Name) else "", *reversed(parts)])


def last_name(node: ast.AST) -> str:
    return dotted(node).rpartition(".")[2]


@lru_cache(maxsize=256)
def words(node: ast.AST) -> str:
    """Its names and its short texts, the latter in quotes. Prose says nothing of what code does."""
    found = []
    for each in ast.walk(node):
        if isinstance(each, ast.Name | ast.Attribute):
            found.append(last_name(each))
        elif isinstance(each, ast.Call) and last_name(each.func) == "xpu":
            found.append('"xpu"')  # It moves data there, as `.to("xpu")` does.
        elif (
            isinstance(each, ast.Constant) and isinstance(each.value, str) and " " not in each.value
        ):
            found.append(f'"{each.value}"')
    return " ".join(found).lower()
