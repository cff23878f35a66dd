"""Python's errors, as a log or a terminal shows them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

_COLOUR = re.compile(r"\x1b\[[0-9;]{0,40}[A-Za-z]")
_TIME = re.compile(r"\[[\d:., T-]{8,30}\] ")  # A log file may have it before each line.
_FRAME = re.compile(r'(?P<indent>[\s>|]*)File "(?P<file>[^"]+)", line \d+')
_ERROR = re.compile(r"\b(?:\w+\.)*[A-Z]\w*(?:Error|Exception): \S.*")
_LINKS = ("The above exception was the direct cause", "During handling of the above exception")
_NO_MODULE = re.compile(r"No module named '([\w.]+)'")
_NO_NAME = re.compile(
    r"cannot import name '\w+' from (?:partially initialized module )?'([\w.]+)'"
    r"|^AttributeError: module '([\w.]+)' has no attribute"
)
_INSTALLED = re.compile(r"[\\/](?:site|dist)-packages[\\/](.+)")
_OF_THE_IMPORT = re.compile(r"^<frozen|[\\/]importlib[\\/]__init__\.py$")
_LONGEST_LINE, _MOST_LINES = 1000, 400


@dataclass(frozen=True, kw_only=True)
class Traceback:
    """An error, with those that it was raised from."""

    errors: tuple[str, ...]  # Each as its first line. The one that ended the program is the last.
    files: tuple[str, ...] = ()  # Those that it passed through, the outermost first.
    text: str = ""
    last_line: int = 0  # Its number in the log.

    @property
    def error(self) -> str:
        """The one that tells most, as a package may wrap a failed import in an error of its own."""
        telling = (each for each in self.errors if _NO_MODULE.search(each) or _NO_NAME.search(each))
        return [*self.errors, *telling][-1]

    @property
    def missing_module(self) -> str:
        found = _NO_MODULE.search(self.error)
        return found[1] if found else ""

    @property
    def mismatched_module(self) -> str:
        """One that is there, and lacks a name or a submodule that its user expects."""
        found = _NO_NAME.search(self.error)
        return (found[1] or found[2]) if found else self.missing_module.rpartition(".")[0]

    @property
    def is_of_an_import(self) -> bool:
        names = (each.partition(":")[0] for each in self.errors)
        return any(name in ("ImportError", "ModuleNotFoundError") for name in names)

    @property
    def raised_in(self) -> str:
        """The installed module that raised it. Empty if that is the program's own code."""
        *_, innermost = ["", *(each for each in self.files if not _OF_THE_IMPORT.search(each))]
        found = _INSTALLED.search(innermost)
        return re.sub(r"[\\/]", ".", found[1].removesuffix(".py")) if found else ""

    @property
    def modules(self) -> list[str]:
        """Those that it is about."""
        return list(filter(None, [self.missing_module, self.mismatched_module, self.raised_in]))


def tracebacks_in(log: str) -> Iterator[Traceback]:
    """A line that holds an error counts too, as people paste only that."""
    errors, files, lines = list[str](), list[str](), list[str]()
    indent: int | None = None  # Of the frames, while their error is still to come.
    finished: Traceback | None = None  # The next lines may show that another was raised from it.
    for number, raw in enumerate(log.splitlines()):
        if indent is None and not finished and "File" not in raw and ": " not in raw:
            continue
        line = _plain(raw)
        if frame := _FRAME.match(line):
            error, indent = "", len(frame["indent"])
        elif indent is not None:
            error = line.strip(" >|") if _indent_of(line) < indent else ""
        elif finished and line.lstrip(" >|").startswith(_LINKS):
            errors, files, lines = [*finished.errors], [*finished.files], [finished.text]
            finished = None
            continue
        else:
            found = _ERROR.search(line) if "Error: " in line or "Exception: " in line else None
            error = found[0] if found else ""
            if not error:
                continue
        if finished:
            yield finished
            finished = None
        files += [frame["file"]] if frame else []
        lines.append(line)
        if error:
            text = "\n".join(lines[-_MOST_LINES:])
            finished = Traceback(
                errors=(*errors, error), files=tuple(files), text=text, last_line=number
            )
            errors, files, lines, indent = [], [], [], None
    if finished:
        yield finished


def _plain(line: str) -> str:
    line = _COLOUR.sub("", line[:_LONGEST_LINE])
    time = _TIME.match(line)
    return line[time.end() :] if time else line


def _indent_of(line: str) -> int:
    text = line.lstrip(" \t>|")
    return len(line) - len(text) if text else _LONGEST_LINE
