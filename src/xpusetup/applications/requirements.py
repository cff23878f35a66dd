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
from xpusetup.model.urls import Url, redact, with_password_encoded

_MOST_FILES, _LONGEST_LINE, _MOST_BRACKETS = 200, 100_000, 50
_OPTION = re.compile(r"(--[\w-]+|-[a-zC])[\s=]*(.*)")
_SHORT = {
    "-r": "--requirement",
    "-c": "--constraint",
    "-i": "--index-url",
    "-f": "--find-links",
    "-C": "--config-settings",
    "--config-setting": "--config-settings",
}
_EDITABLE = ("-e", "--editable")
# Where each further option on a line begins.
_NEXT_OPTION = re.compile(r"\s(?=--[a-z][\w-]*(?:[\s=]|$)|-[rcifCU]\s)")
_VARIABLE = re.compile(r"\$\{(\w+)\}")
# These tune pip itself, and change nothing about which packages an application needs.
_IGNORED = (
    *("--no-cache-dir", "--use-pep517", "--prefer-binary", "--only-binary", "--no-binary"),
    *("--require-hashes", "--use-feature", "--upgrade", "--no-build-isolation", "--hash"),
    *("--global-option", "--install-option", "-U"),
)
_FILES = (".txt", ".in", ".toml", ".yml", ".yaml")
_LOCAL_COPY = "Download it, and name the local copy."
_HINT = "Write a requirement as `name`, `name>=1.2`, `name @ URL` or a path."


def gather(packages: Iterable[str], files: Iterable[Path]) -> tuple[list[Line], Sources]:
    reader = _Reader()
    for text in packages:
        reader.lines.append(parse_argument(text, option=f"--with {text}"))
    for path in files:
        reader.read(path)
    return reader.lines, reader.sources


def parse_argument(text: str, *, option: str = "") -> Line:
    """A requirement on the command line, where the name of a file can be mistaken for one."""
    line = parse_line(text.strip(), option=option)
    is_text_file = text.lower().endswith(".txt") or (text.endswith(_FILES) and os.path.isfile(text))  # noqa: PTH113
    if is_text_file and "://" not in text:
        hint = "Put `-r` before each requirements file."
        raise RequestError(f"{line} names a file, where a package is expected", hint)
    return line


def parse_line(text: str, *, option: str = "", place: str = "", constraint: bool = False) -> Line:
    text = with_password_encoded(text)
    line = Line(text, option=option, place=place, constraint=constraint)
    if "\n" in text or "\r" in text or text.count("(") > _MOST_BRACKETS:
        raise RequestError(f"{place or 'A requirement'} is not one plain requirement", _HINT)
    # uv would quote such a line in pieces, where a password is no longer to be recognised.
    if "://" not in text and "file:" not in text and "@" in text and redact(text) != text:
        raise RequestError(f"{line} has a URL without its scheme", "Start it with https://.")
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
        if re.match(r"(?i)https?:[/\\]", str(path)):
            raise RequestError("`-r` names a file by its URL", _LOCAL_COPY)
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
            self._line(with_password_encoded(content), path, place=place, constraint=constraint)

    def _line(self, content: str, file: Path, *, place: str, constraint: bool) -> None:
        first, *rest = (part.strip() for part in _NEXT_OPTION.split(content))
        if _OPTION.fullmatch(first) and not first.startswith(_EDITABLE):
            for name, value in map(_name_and_value, [first, *rest]):
                self._option(name, value, file, place=place, constraint=constraint)
            return
        build_settings = []
        for name, value in map(_name_and_value, rest):
            if name == "--config-settings":
                build_settings.append(value)
            else:  # Copied from an install command, so its index is not meant for every line.
                name = "--extra-index-url" if name == "--index-url" else name
                self._option(name, value, file, place=place, constraint=constraint)
        line = parse_line(first, place=place, constraint=constraint)
        self.lines.append(dataclasses.replace(line, build_settings=tuple(build_settings)))

    def _option(self, name: str, value: str, file: Path, *, place: str, constraint: bool) -> None:
        folder = file.parent
        sources, is_url = self.sources, "://" in value
        if name in ("--requirement", "--constraint"):
            if is_url:
                raise RequestError(f"{place} includes a file by its URL", _LOCAL_COPY)
            included = folder / value.replace("\\", "/")
            self.read(included, constraint=constraint or name == "--constraint", named_by=place)
        elif name == "--index-url":
            self._change_sources(default=_location(value, folder, place), default_named_in=place)
        elif name == "--extra-index-url":
            self._change_sources(extra=(*sources.extra, _location(value, folder, place)))
        elif name == "--find-links":
            self._change_sources(links=(*sources.links, _location(value, folder, place)))
        elif name == "--no-index":
            self._change_sources(no_index=True)
        elif name == "--trusted-host":
            self._change_sources(insecure=(*sources.insecure, value))
        elif name == "--pre":
            self._change_sources(prerelease=True)
        elif name not in _IGNORED:
            raise RequestError(f"{place} has the unknown option `{name}`", "Remove that line.")

    def _change_sources(self, **changes: Any) -> None:
        self.sources = dataclasses.replace(self.sources, **changes)


def _name_and_value(text: str) -> tuple[str, str]:
    option = _OPTION.fullmatch(text)
    if not option:
        return text, ""
    value = option[2]
    return _SHORT.get(option[1], option[1]), re.sub(r"""(?:^|(?<==))(['"])(.*)\1$""", r"\2", value)


def _location(value: str, folder: Path, place: str) -> Url:
    """An index, or a page or a folder of links."""
    if "://" in value:
        return Url(value)
    # pip looks beside the file first, and then from the working folder.
    for path in (folder / value, Path(value)):
        if value and os.path.exists(path):  # noqa: PTH110
            return Url(str(path.absolute()))
    hint = "Give a URL that starts with https://, or a folder that exists."
    raise RequestError(f"`{Url(value)}` ({place}) is neither a URL nor a folder", hint)


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Each line without its comment, with continuations joined."""
    parts: list[str] = []
    for number, physical in enumerate([*text.splitlines(), ""], 1):
        parts.append(re.split(r"(?:^|\s)#", physical, maxsplit=1)[0].strip())
        if not parts[-1].endswith("\\"):
            if content := " ".join(part.removesuffix("\\").strip() for part in parts).strip():
                yield number + 1 - len(parts), content
            parts = []
