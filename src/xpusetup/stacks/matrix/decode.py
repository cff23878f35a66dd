"""Turn parsed TOML into a dataclass, and say which key is wrong.

msgspec checks the types and builds the records. It passes over a dataclass's unknown keys, takes a
NewType for any string, and leaves a table's keys out of its errors, so those are looked at here.
"""

import dataclasses
import difflib
import types
import typing
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from xpusetup.model.tables import CommandText, RequirementText, SpecifierText, VersionText, words_of

T = TypeVar("T")
_PARSERS: dict[object, tuple[Callable[[str], object], str]] = {
    VersionText: (Version, "version"),
    SpecifierText: (SpecifierSet, "version specifier"),
    RequirementText: (Requirement, "requirement"),
    CommandText: (words_of, "command"),
}


class DecodeError(ValueError):
    def __init__(self, key: str, problem: str) -> None:
        super().__init__(f"`{key.lstrip('.')}` {problem}" if key else problem)


def decode(kind: type[T], data: object, key: str = "") -> T:
    _check(kind, data, key)
    return _convert(kind, data, key)


def _check(kind: Any, value: object, key: str) -> None:
    if kind in _PARSERS and isinstance(value, str):
        parse, noun = _PARSERS[kind]
        try:
            parse(value)
        except ValueError:
            raise DecodeError(key, f"is not a valid {noun}: {value!r}") from None
    for part in _parts(kind, value, key):
        _check(*part)


def _convert(kind: type[T], value: object, key: str) -> T:
    try:
        return msgspec.convert(value, kind, dec_hook=lambda _, text: Path(text))
    except msgspec.ValidationError as error:
        for part in _parts(kind, value, key):  # The innermost that fails has the exact key.
            _convert(*part)
        if typing.get_origin(kind) is Literal:
            raise DecodeError(key, f"must be one of {', '.join(typing.get_args(kind))}") from None
        raise DecodeError(key, f"is wrong: {error}" if key else str(error)) from None


def _parts(kind: Any, value: object, key: str) -> Iterator[tuple[Any, object, str]]:
    """The type, the value and the key of each thing that a value holds."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Union, types.UnionType):
        # Our unions are optional values, or a plain value beside a table of them.
        plain, *tables = (each for each in arguments if each is not types.NoneType)
        yield tables[0] if tables and isinstance(value, dict) else plain, value, key
    elif origin is tuple and isinstance(value, list):
        for number, item in enumerate(value):
            yield arguments[0], item, f"{key}[{number}]"
    elif origin is dict and isinstance(value, dict):
        for name, item in value.items():
            yield arguments[0], name, f"{key}.{name}"
            yield arguments[1], item, f"{key}.{name}"
    elif dataclasses.is_dataclass(kind) and isinstance(value, dict):
        fields = {field.name: field.type for field in dataclasses.fields(kind)}
        for name, item in value.items():
            if name not in fields:
                near = difflib.get_close_matches(name, fields, 1)
                guess = f" (`{near[0]}` is)" if near else ""
                raise DecodeError(f"{key}.{name}", f"is not a known key{guess}")
            yield fields[name], item, f"{key}.{name}"
