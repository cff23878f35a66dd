"""Gather an application's requirements. We read the option lines; `packaging` and uv the rest."""

import dataclasses
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from xpusetup.files import read_text
from xpusetup.model.errors import RequestError
from xpusetup.model.request import Line, Sources

_MOST_FILES, _LONGEST_LINE, _MOST_BRACKETS = 200, 100_000, 50
_OPTION = re.compile(r"(--[\w-]+|-[a-z])[\s=]*(.*)")
_SHORT = {"-r": "--requirement", "-c": "--constraint", "-i": "--index-url", "-f": "--find-links"}
_LISTS = {"--extra-index-url": "extra", "--find-links": "links", "--trusted-host": "insecure"}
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
        reader.read(path, False, "")
    return reader.lines, reader.sources


def parse_line(text: str, option: str = "", place: str = "", constraint: bool = False) -> Line:
    line = Line(text, option=option, place=place, constraint=constraint)
    if "\n" in text or "\r" in text or text.count("(") > _MOST_BRACKETS:
        raise RequestError(f"{place or 'A requirement'} is not one plain requirement", _HINT)
    target = text.partition(";")[0]
    archive = target.rstrip().endswith((".whl", ".tar.gz", ".zip")) and "@" not in target
    if text.startswith(("-e", "--editable")) or archive:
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

    def read(self, path: Path, constraint: bool, named_by: str) -> None:
        if (path.resolve(), constraint) in self.seen:
            return
        self.seen.add((path.resolve(), constraint))
        if len(self.seen) > _MOST_FILES:
            message = f"The requirements include more than {_MOST_FILES} files"
            raise RequestError(message, "Merge some of them.")
        if path.suffix.lower() in (".toml", ".yml", ".yaml"):
            hint = "Give a requirements.txt. For a uv project, use `xpusetup init`."
            raise RequestError(f"{path} is not a requirements file", hint)
        text = read_text(path, f"Check the path{named_by and f' in {named_by}'}.")
        for number, written in _logical_lines(text):
            content = re.sub(r"\$\{(\w+)\}", lambda m: os.environ.get(m[1], m[0]), written)
            place = f"{path} line {number}"
            if len(content) > _LONGEST_LINE:
                raise RequestError(f"{place} is longer than {_LONGEST_LINE:,} characters", _HINT)
            option = _OPTION.fullmatch(content)
            if option and option[1] not in ("-e", "--editable"):
                self._option(_SHORT.get(option[1], option[1]), option[2], path, place, constraint)
            else:
                bare, *tail = re.split(
                    r"\s(?=--(?:hash|config-s|global-o|(?:extra-)?index-url|find-l)|-[fi]\s)",
                    content,
                )
                for each in filter(None, map(_OPTION.fullmatch, tail)):
                    if "://" in each[2]:  # An index, copied with the line from an install command.
                        self._option("--extra-index-url", each[2], path, place, constraint)
                line = parse_line(bare.strip(), place=place, constraint=constraint)
                self.lines.append(
                    dataclasses.replace(line, secret="${" in written.partition("?")[2])
                )

    def _option(self, name: str, value: str, path: Path, place: str, constraint: bool) -> None:
        value = value.strip("'\"")
        if name in ("--requirement", "--constraint"):
            if "://" in value:
                hint = "Download it, and name the local copy."
                raise RequestError(f"{place} includes a file by its URL", hint)
            included = path.parent / value.replace("\\", "/")
            self.read(included, constraint or name == "--constraint", place)
        elif name == "--index-url":
            self.sources = dataclasses.replace(self.sources, default=value)
        elif name in _LISTS:
            if name == "--find-links" and "://" not in value:
                value = str((path.parent / value).absolute())
            listed = (*getattr(self.sources, _LISTS[name]), value)
            self.sources = dataclasses.replace(self.sources, **{_LISTS[name]: listed})  # type: ignore[arg-type]
        elif name == "--pre":
            self.sources = dataclasses.replace(self.sources, prerelease=True)
        elif name not in _IGNORED:
            raise RequestError(f"{place} has the unknown option `{name}`", "Remove that line.")


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Each line without its comment, with continuations joined."""
    parts: list[str] = []
    for number, physical in enumerate([*text.splitlines(), ""], 1):
        parts.append(re.split(r"(?:^|\s)#", physical, maxsplit=1)[0].strip())
        if not parts[-1].endswith("\\"):
            if content := " ".join(part.removesuffix("\\").strip() for part in parts).strip():
                yield number + 1 - len(parts), content
            parts = []
