"""Gather an application's requirements. We read the option lines; `packaging` and uv the rest."""

import dataclasses
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement

from xpusetup.files import read_text
from xpusetup.model.errors import RequestError
from xpusetup.model.request import Line, Sources

_MOST_FILES, _LONGEST_LINE, _MOST_BRACKETS = 200, 100_000, 50
_OPTION = re.compile(r"(--[\w-]+|-[a-z])[\s=]*(.*)")
_SHORT = {"-r": "--requirement", "-c": "--constraint", "-i": "--index-url", "-f": "--find-links"}
_EDITABLE = ("-e", "--editable")
# Where the options that may follow a requirement on its line begin.
_TRAILING_OPTION = re.compile(
    r"\s(?=--(?:hash|config-s|global-o|(?:extra-)?index-url|find-l)|-[fi]\s)"
)
_VARIABLE = re.compile(r"\$\{(\w+)\}")
# These tune pip itself, and change nothing about which packages an application needs.
_IGNORED = (
    *("--no-cache-dir", "--use-pep517", "--prefer-binary", "--only-binary", "--no-binary"),
    *("--require-hashes", "--use-feature", "--upgrade", "--no-build-isolation", "--no-index"),
)
_HINT = "Write a requirement as `name`, `name>=1.2`, `name @ URL` or a path."


def gather(packages: Iterable[str], files: Iterable[Path]) -> tuple[list[Line], Sources]:
    reader = _Reader()
    for text in packages:
        reader.lines.append(parse_line(text.strip(), option=f"--with {text}"))
    for path in files:
        reader.read(path)
    return reader.lines, reader.sources


def parse_line(text: str, *, option: str = "", place: str = "", constraint: bool = False) -> Line:
    line = Line(text, option=option, place=place, constraint=constraint)
    if "\n" in text or "\r" in text or text.count("(") > _MOST_BRACKETS:
        raise RequestError(f"{place or 'A requirement'} is not one plain requirement", _HINT)
    target = text.partition(";")[0]
    archive = target.rstrip().endswith((".whl", ".tar.gz", ".zip")) and "@" not in target
    if text.startswith(_EDITABLE) or archive:
        return line
    try:
        return dataclasses.replace(line, requirement=Requirement(text))
    except InvalidRequirement as error:
        if re.match(r"\.|[^=<>\s]*[/\\]", text) and not text.startswith("-"):
            return line
        problem = str(error).splitlines()[0]
        raise RequestError(f"{line} is not a requirement: {problem}", _HINT) from None


class _Reader:
    def __init__(self) -> None:
        self.lines: list[Line] = []
        self.sources = Sources()
        self.seen: set[tuple[Path, bool]] = set()

    def read(self, path: Path, *, constraint: bool = False, named_by: str = "") -> None:
        if (path.resolve(), constraint) in self.seen:
            return
        self.seen.add((path.resolve(), constraint))
        if len(self.seen) > _MOST_FILES:
            message = f"The requirements include more than {_MOST_FILES} files"
            raise RequestError(message, "Merge some of them.")
        if path.suffix.lower() in (".toml", ".yml", ".yaml"):
            hint = "Give a requirements.txt. For a uv project, use `xpusetup init`."
            raise RequestError(f"{path} is not a requirements file", hint)
        hint = f"Check the path in {named_by}." if named_by else "Check the path."
        for number, written in _logical_lines(read_text(path, hint)):
            content = _VARIABLE.sub(lambda match: os.environ.get(match[1], match[0]), written)
            place = f"{path} line {number}"
            if len(content) > _LONGEST_LINE:
                raise RequestError(f"{place} is longer than {_LONGEST_LINE:,} characters", _HINT)
            option = _OPTION.fullmatch(content)
            if option and option[1] not in _EDITABLE:
                name, value = _SHORT.get(option[1], option[1]), option[2].strip("'\"")
                self._option(name, value, path.parent, place=place, constraint=constraint)
                continue
            requirement, *trailing = _TRAILING_OPTION.split(content)
            for option in map(_OPTION.fullmatch, trailing):
                if option and "://" in option[2]:  # An index, copied from an install command.
                    self._change_sources(extra=(*self.sources.extra, option[2].strip("'\"")))
            line = parse_line(requirement.strip(), place=place, constraint=constraint)
            query = written.partition("?")[2]
            self.lines.append(dataclasses.replace(line, secret="${" in query))

    def _option(self, name: str, value: str, folder: Path, *, place: str, constraint: bool) -> None:
        sources, is_url = self.sources, "://" in value
        if name in ("--requirement", "--constraint"):
            if is_url:
                hint = "Download it, and name the local copy."
                raise RequestError(f"{place} includes a file by its URL", hint)
            included = folder / value.replace("\\", "/")
            self.read(included, constraint=constraint or name == "--constraint", named_by=place)
        elif name == "--index-url":
            self._change_sources(default=value)
        elif name == "--extra-index-url":
            self._change_sources(extra=(*sources.extra, value))
        elif name == "--find-links":
            location = value if is_url else str((folder / value).absolute())
            self._change_sources(links=(*sources.links, location))
        elif name == "--trusted-host":
            self._change_sources(insecure=(*sources.insecure, value))
        elif name == "--pre":
            self._change_sources(prerelease=True)
        elif name not in _IGNORED:
            raise RequestError(f"{place} has the unknown option `{name}`", "Remove that line.")

    def _change_sources(self, **changes: Any) -> None:
        self.sources = dataclasses.replace(self.sources, **changes)


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Each line without its comment, with continuations joined."""
    parts: list[str] = []
    for number, physical in enumerate([*text.splitlines(), ""], 1):
        parts.append(re.split(r"(?:^|\s)#", physical, maxsplit=1)[0].strip())
        if not parts[-1].endswith("\\"):
            if content := " ".join(part.removesuffix("\\").strip() for part in parts).strip():
                yield number + 1 - len(parts), content
            parts = []
