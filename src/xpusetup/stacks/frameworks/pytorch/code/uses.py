"""What a node does with CUDA, whatever surrounds it."""

import ast
import re
from itertools import pairwise

from xpusetup.stacks.frameworks.interface import Habit
from xpusetup.stacks.frameworks.pytorch.code import habits
from xpusetup.stacks.frameworks.pytorch.code.trees import FUNCTIONS, Path, dotted, last_name, words

_DEVICE_TEXT = re.compile(r"cuda(:(\d*|%\w|\{\w*\}))?")
_NAMES_A_DEVICE = re.compile(r"(?i)device|(\b|_)dev(\b|_)|map_location")
_TAKES_A_DEVICE = ("to", "device", "set_default_device", "Generator", "init_device_mesh", "load")
_STARTS_A_GROUP = ("init_process_group", "new_group", "init_distributed")
_PRECISION = ("autocast", "GradScaler", "custom_fwd", "custom_bwd")
_TENSOR_TYPE = re.compile(r"torch\.cuda\.\w+Tensor")
# The functions that raise without CUDA. Others, such as `empty_cache`, just do nothing.
_RAISES = re.compile(
    r"torch\.cuda\.(set_device|current_device|synchronize|get_device_\w+|mem_get_info|init|Stream"
    r"|Event|current_stream|default_stream|CUDAGraph|graph|[gs]et_rng_state|reset_\w+|ipc_collect"
    r"|set_per_process_memory_fraction|utilization|\w+Tensor)"
)


def use_of(path: Path) -> Habit | None:
    match path[0]:
        case ast.Call(func=ast.Attribute(attr="cuda")):
            return habits.MOVE
        case ast.Call(func=function) if _RAISES.fullmatch(dotted(function)):
            return habits.CALL
        case ast.Attribute() as name if _TENSOR_TYPE.fullmatch(dotted(name)):
            return None if _is_a_question(path) else habits.CALL
        case ast.Attribute(attr=name) as whole if name in _PRECISION:
            return habits.MIXED_PRECISION if "cuda.amp." in dotted(whole) else None
        case ast.Attribute(attr="NCCL"):
            return _use_of_text("nccl", path)
        case ast.ImportFrom(module="torch.cuda.amp"):
            return habits.MIXED_PRECISION
        case ast.Assert(test=test) if _asks_for_cuda(test):
            return habits.REFUSAL
        case ast.If(test=ast.UnaryOp(op=ast.Not(), operand=test), body=[*_, last]):
            return habits.REFUSAL if _asks_for_cuda(test) and _stops(last) else None
        case ast.Constant(value=str(text)):
            return _use_of_text(text, path)
    return None


def _use_of_text(text: str, path: Path) -> Habit | None:
    is_device, is_back_end = _DEVICE_TEXT.fullmatch(text), text.lower() == "nccl"
    if not (is_device or is_back_end or _TENSOR_TYPE.fullmatch(text)) or _is_a_question(path):
        return None
    function, name = _destination(path)
    if is_back_end:
        return habits.BACK_END if function in _STARTS_A_GROUP or "backend" in name.lower() else None
    if not is_device:
        return habits.CALL if function else None
    if function in _PRECISION:
        return habits.MIXED_PRECISION
    is_used = _NAMES_A_DEVICE.search(name) or (function in _TAKES_A_DEVICE and not name)
    has_an_index = ":" in text and not function
    return habits.DEVICE if is_used or _is_a_choice(path) or has_an_index else None


def _is_a_choice(path: Path) -> bool:
    """Whatever it is called, a "cuda" that is picked because CUDA is there is a device."""
    match path[1:3]:
        case (ast.IfExp(test=test), _) | (ast.BoolOp(values=[test, *_]), _):
            return _asks_for_cuda(test)
        case (ast.Return() | ast.Assign(), ast.If(test=test)):
            return _asks_for_cuda(test)
    return False


def _destination(path: Path) -> tuple[str, str]:
    """The function that a text is given to, and the name that it goes by. Either may be empty."""
    for position, (child, parent) in enumerate(pairwise(path), 2):
        match parent:
            case ast.JoinedStr() | ast.BinOp() | ast.IfExp() | ast.BoolOp():
                continue
            case ast.Attribute(attr="format"):
                continue
            case ast.Call(func=function) if function is child:
                continue
            case ast.Call(func=function, args=[first, *_]) if first is not child and _is_a_lookup(
                function
            ):
                return "", words(first)
            case ast.Call(func=function):
                return last_name(function), ""
            case ast.keyword(arg=name):
                call = path[position]
                if not isinstance(call, ast.Call):
                    break
                is_of_an_option = name == "default" and call.args
                named = " ".join(map(words, call.args)) if is_of_an_option else name
                return last_name(call.func), named or ""
            case ast.Assign(targets=[target, *_]) | ast.AnnAssign(target=target):
                return "", words(target)
            case ast.arguments():
                return "", _parameter(parent, child)
            case ast.Dict(keys=keys, values=values) if child in values:
                key = keys[values.index(child)]
                return "", words(key) if key else ""
            case ast.Return():
                return "", next((each.name for each in path if isinstance(each, FUNCTIONS)), "")
        break
    return "", ""


def _parameter(arguments: ast.arguments, default: ast.AST) -> str:
    positional = reversed([*arguments.posonlyargs, *arguments.args])
    pairs = [
        *zip(positional, reversed(arguments.defaults), strict=False),
        *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True),
    ]
    return next((parameter.arg for parameter, value in pairs if value is default), "")


def _is_a_lookup(function: ast.AST) -> bool:
    """As in `settings.get("device", "cuda")`."""
    return last_name(function) in ("get", "getenv", "pop", "setdefault")


def _is_a_question(path: Path) -> bool:
    """Code that compares a device or a type with CUDA's does not insist on it."""
    for node in path[1:4]:
        if isinstance(node, ast.Compare):
            return True
        if isinstance(node, ast.Call) and last_name(node.func) == "isinstance":
            return True
    return False


def _asks_for_cuda(test: ast.AST) -> bool:
    return isinstance(test, ast.Call) and dotted(test.func).endswith("cuda.is_available")


def _stops(statement: ast.stmt) -> bool:
    match statement:
        case ast.Raise():
            return True
        case ast.Expr(value=ast.Call(func=function)):
            return last_name(function) in ("exit", "quit")
    return False
