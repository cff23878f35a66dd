"""Turning values into words that are safe to show."""

import re
import shlex
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import TypeVar

T = TypeVar("T")

# Quantifiers are bounded so that a long line without a URL is scanned in linear time.
_CREDENTIALS = re.compile(r"(?<=://)[^/\s]{1,2000}@")
_SECRET_QUERY = re.compile(
    r"(?i)([?&][\w-]{0,30}(?:token|key|secret|signature|password)=)[^&\s`#]+"
)


class Command(str):
    """A line that the user may paste into a shell, and which is therefore never wrapped."""


def redact(text: str) -> str:
    return _SECRET_QUERY.sub(r"\1****", _CREDENTIALS.sub("****@", text))


def without_credentials(url: str) -> str:
    return _CREDENTIALS.sub("", url)


def quote(argument: object, *, windows: bool) -> str:
    """One argument of a command that the user may paste into their shell."""
    text = str(argument)
    if not windows:
        return shlex.quote(text)
    if re.fullmatch(r"[\w.:\\/=+-]+", text):
        return text
    # Double quotes suit cmd and PowerShell alike, unless PowerShell would expand what they hold.
    if re.search('[$`"]', text):
        return "'" + text.replace("'", "''") + "'"
    return f'"{text}"'


def listing(items: Iterable[str], *, word: str = "and") -> str:
    *others, last = list(items) or ["nothing"]
    return f"{', '.join(others)} {word} {last}" if others else last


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
