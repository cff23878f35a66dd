"""Turning values into words that are safe to show."""

import re
import shlex
from collections.abc import Iterable
from fnmatch import fnmatchcase, translate
from typing import Literal, TypeVar

T = TypeVar("T")
Shell = Literal["posix", "fish", "powershell", "cmd"]


class Command(str):
    """A line that the user may paste into a shell, and which is therefore never wrapped."""


def quote(argument: object, shell: Shell) -> str:
    """One argument of a command that the user may paste into their shell."""
    text = str(argument)
    if shell in ("posix", "fish"):
        return shlex.quote(text)
    if re.fullmatch(r"[\w.:\\/+-]+", text):
        return text
    if shell == "powershell" and re.search('[$`"“”„]', text):  # It acts on these in double quotes.
        return "'" + re.sub("['‘’‚‛]", r"\g<0>\g<0>", text) + "'"
    # A backslash before the closing quote would escape it.
    quoted = '"' + re.sub(r"\\+$", r"\g<0>\g<0>", text) + '"'
    # cmd expands %NAME% even in quotes. Outside them a caret keeps it from being a name.
    return quoted.replace("%", '"^%"') if shell == "cmd" else quoted


def quote_all(arguments: Iterable[object], shell: Shell) -> str:
    return " ".join(quote(each, shell) for each in arguments)


def listing(items: Iterable[str], *, word: str = "and") -> str:
    *others, last = list(items) or ["nothing"]
    return f"{', '.join(others)} {word} {last}" if others else last


def abridged(items: Iterable[str], most: int = 3) -> str:
    """A listing of the first few, and how many more there are."""
    every = list(items)
    return listing([*every[:most], *([f"{len(every) - most} more"] if every[most:] else [])])


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def size(length: int) -> str:
    for unit, scale in (("GB", 1e9), ("MB", 1e6)):
        if length >= scale:
            return f"{length / scale:.1f} {unit}"
    return f"{max(length / 1e3, 1):.0f} kB"


def unique(items: Iterable[T]) -> tuple[T, ...]:
    """Each item once, in the order in which they first came."""
    return tuple(dict.fromkeys(items))


def matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name.lower(), pattern.lower()) for pattern in patterns)


def any_of(patterns: Iterable[str]) -> re.Pattern[str]:
    """What `matches` does, for patterns that are tried on many names."""
    return re.compile(as_regex(patterns), re.IGNORECASE)


def as_regex(patterns: Iterable[str]) -> str:
    return "|".join(map(translate, patterns)) or "(?!)"
