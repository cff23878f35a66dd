"""Gather an application's requirements. We read the option lines; `packaging` and uv the rest."""

import dataclasses
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from xpusetup.files import absolute, read_text
from xpusetup.model.errors import RequestError
from xpusetup.model.request import RequirementLine
from xpusetup.model.sources import Policy, Sources
from xpusetup.model.tables import CondaNames
from xpusetup.model.urls import Url, with_password_encoded
from xpusetup.model.variables import expanded
from xpusetup.requirements.formats.declared import Declared
from xpusetup.requirements.formats.reading import read_declared
from xpusetup.requirements.lines import (
    EDITABLE,
    HINT,
    local_place,
    parse_argument,
    parse_line,
    starting_from,
)

_MOST_FILES, _LONGEST_LINE = 200, 100_000
_OPTION = re.compile(r"(--[\w-]+|-[a-zC])[\s=]*(.*)")
_SHORT = {
    "-r": "--requirement",
    "-c": "--constraint",
    "-i": "--index-url",
    "-f": "--find-links",
    "-C": "--config-settings",
    "--pypi-url": "--index-url",
}
# Where each further option on a line begins.
_NEXT_OPTION = re.compile(r"\s(?=--[a-z][\w-]*(?:[\s=]|$)|-[rcifCU]\s)")
_HASH = re.compile(r"\w+:[0-9a-f]+")
# These tune pip itself, and change nothing about which packages an application needs.
_IGNORED = (
    *("--no-cache-dir", "--use-pep517", "--prefer-binary", "--use-feature", "--upgrade", "-U"),
    "--no-build-isolation",
)
_KNOWN = (
    *_SHORT.values(),
    *_IGNORED,
    *("--extra-index-url", "--no-index", "--trusted-host", "--pre"),
    *("--only-binary", "--no-binary", "--require-hashes", "--hash"),
)
_LOCAL_COPY = "Download it, and name the local copy."


@dataclass(frozen=True, kw_only=True)
class Gathered:
    lines: Sequence[RequirementLine] = ()
    sources: Sources = field(default_factory=Sources)
    remarks: Sequence[str] = ()  # What the files have that is not among the lines, and why.
    pythons: Mapping[Path, str] = field(default_factory=dict)  # By the file that asks for them.


def gather(
    packages: Iterable[str],
    files: Iterable[Path],
    conda: CondaNames,
    *,
    after: Gathered | None = None,
    working_folder: Path | None = None,
) -> Gathered:
    """`working_folder` is where pip would be started, if not here. Relative paths start there."""
    reader = _Reader(after or Gathered(), conda, working_folder)
    for text in packages:
        reader.lines.append(parse_argument(text, option=f"--with {text}"))
    for path in files:
        before = len(reader.lines)
        reader.read(path)
        file = absolute(path)
        reader.lines[before:] = [
            dataclasses.replace(each, file=file) for each in reader.lines[before:]
        ]
    return Gathered(
        lines=reader.lines, sources=reader.sources, remarks=reader.remarks, pythons=reader.pythons
    )


class _Reader:
    def __init__(self, before: Gathered, conda: CondaNames, working_folder: Path | None) -> None:
        self.lines, self.sources = list(before.lines), before.sources
        self.remarks, self.pythons = list(before.remarks), dict(before.pythons)
        self.conda, self.working_folder = conda, working_folder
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
        hint = f"Check the path in {named_by}." if named_by else "Check the path."
        if declared := read_declared(path, hint, self.conda):
            self._declared(declared, constraint=constraint)
            return
        for number, written in _logical_lines(read_text(path, hint)):
            self._written(written, path, place=f"{path} line {number}", constraint=constraint)

    def _declared(self, declared: Declared, *, constraint: bool) -> None:
        file, outer = declared.file, self.working_folder
        self.working_folder = file.parent
        for entries, only_limit in ((declared.required, constraint), (declared.constraints, True)):
            for _, written in _logical_lines("\n".join(entries)):
                self._written(written, file, place=str(file), constraint=only_limit)
        self.working_folder = outer
        self.remarks += declared.remarks
        self.sources |= declared.sources
        if declared.python:
            self.pythons[file] = declared.python

    def _written(self, written: str, file: Path, *, place: str, constraint: bool) -> None:
        # A lock stores a build's settings, so their variables are expanded only for the build.
        content = " ".join(
            part if _name_and_value(part)[0] == "--config-settings" else expanded(part, os.environ)
            for part in _NEXT_OPTION.split(written)
        )
        if len(content) > _LONGEST_LINE:
            raise RequestError(f"{place} is longer than {_LONGEST_LINE:,} characters", HINT)
        self._line(with_password_encoded(content), file, place=place, constraint=constraint)

    def _line(self, content: str, file: Path, *, place: str, constraint: bool) -> None:
        first, *rest = (part.strip() for part in _NEXT_OPTION.split(content))
        if _OPTION.fullmatch(first) and not EDITABLE.match(first):
            for name, value in map(_name_and_value, [first, *rest]):
                self._option(name, value, file, place=place, constraint=constraint)
            return
        build_settings, hashes = [], []
        for name, value in map(_name_and_value, rest):
            if name == "--config-settings":
                build_settings.append(value)
            elif name == "--hash":
                hashes.append(value.lower())
            else:  # Copied from an install command, so its index is not meant for every line.
                name = "--extra-index-url" if name == "--index-url" else name
                self._option(name, value, file, place=place, constraint=constraint)
        line = parse_line(first, place=place, constraint=constraint)
        if self.working_folder:
            line = starting_from(self.working_folder, line)
        line = dataclasses.replace(line, build_settings=tuple(build_settings))
        self.lines.append(_with_hashes(line, hashes))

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
        elif name == "--find-links" and _is_missing(value, folder):
            self.remarks.append(f"`--find-links {Url(value)}` ({place}): there is no such folder")
        elif name == "--find-links":
            self._change_sources(links=(*sources.links, _location(value, folder, place)))
        elif name == "--no-index":
            self._change_sources(no_index=True)
        elif name == "--trusted-host":
            self._change_sources(insecure=(*sources.insecure, value))
        elif name == "--pre":
            self._change_sources(policy=Policy(options={"prerelease": "allow"}) | sources.policy)
        elif name in ("--only-binary", "--no-binary"):
            policy = sources.policy.after_option(value, binary=name == "--only-binary")
            self._change_sources(policy=policy)
        elif name == "--require-hashes":
            self._change_sources(policy=Policy(require_hashes=True) | sources.policy)
        elif name == "--hash":
            hint = "End the line before it with a backslash."
            raise RequestError(f"{place} has a `--hash` that belongs to no requirement", hint)
        elif name in ("--global-option", "--install-option"):
            hint = "Give the build its options with `--config-settings`."
            raise RequestError(f"{place} has `{name}`, which no build is given any more", hint)
        elif name not in _IGNORED:
            raise RequestError(f"{place} has the unknown option `{name}`", "Remove that line.")

    def _change_sources(self, **changes: Any) -> None:
        self.sources = dataclasses.replace(self.sources, **changes)


def _with_hashes(line: RequirementLine, options: Sequence[str]) -> RequirementLine:
    """A hash in its URL names the one file, so it has to be among those of the options."""
    if not all(map(_HASH.fullmatch, options)):
        raise RequestError(f"{line} has a `--hash` that is none", "Write `--hash=sha256:DIGEST`.")
    if options and not set(line.hashes) <= set(options):
        message = f"{line} has one hash in its URL, and another in `--hash`"
        raise RequestError(message, "Keep the one that is right.")
    return dataclasses.replace(line, hashes=line.hashes or tuple(options))


def _name_and_value(text: str) -> tuple[str, str]:
    option = _OPTION.fullmatch(text)
    if not option:
        return text, ""
    value = option[2]
    return _in_full(option[1]), re.sub(r"""(?:^|(?<==))(['"])(.*)\1$""", r"\2", value)


def _in_full(option: str) -> str:
    """pip takes any beginning that only one of its options has."""
    meant = {name for name in _KNOWN if name.startswith(option)}
    return _SHORT.get(option) or (meant.pop() if len(meant) == 1 else option)


def _location(value: str, folder: Path, place: str) -> Url:
    """An index, or a page or a folder of links."""
    if "://" in value:
        return Url(value)
    if path := _folder(value, folder):
        return Url(str(path.absolute()))
    hint = "Give a URL that starts with https://, or a folder that exists."
    raise RequestError(f"`{Url(value)}` ({place}) is neither a URL nor a folder", hint)


def _is_missing(location: str, beside: Path) -> bool:
    url = Url(location)
    return url.is_local and not _folder(str(local_place(url)) if location else "", beside)


def _folder(value: str, beside: Path) -> Path | None:
    """pip looks beside the file first, and then from the working folder."""
    places = (beside / value, Path(os.path.expanduser(value)))  # noqa: PTH111
    return next(filter(os.path.exists, places), None) if value else None


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Each line without its comment, with continuations joined."""
    parts: list[str] = []
    for number, physical in enumerate([*text.splitlines(), ""], 1):
        parts.append(re.split(r"(?:^|\s)#", physical, maxsplit=1)[0].strip())
        if not parts[-1].endswith("\\"):
            if content := " ".join(part.removesuffix("\\").strip() for part in parts).strip():
                yield number + 1 - len(parts), content
            parts = []
