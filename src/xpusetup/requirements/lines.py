"""One requirement as a user or a file has written it, and the path or the URL that it may name."""

import contextlib
import dataclasses
import os
import re
from collections.abc import Iterable
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from xpusetup.files import path_of, read_toml
from xpusetup.model.errors import RequestError
from xpusetup.model.inventory import Direct, Inventory
from xpusetup.model.plan import Package
from xpusetup.model.request import RequirementLine
from xpusetup.model.urls import HASH_FRAGMENT, Url, hashes_in, redact, with_password_encoded
from xpusetup.model.variables import expanded

_MOST_BRACKETS = 50
_FILES = (".txt", ".in", ".toml", ".yml", ".yaml", "setup.py", "setup.cfg")
HINT = "Write a requirement as `name`, `name>=1.2`, `name @ URL` or a path."
EDITABLE = re.compile(r"^(--editable|-e)[\s=]*")
EXTRAS_OR_MARKER = re.compile(r"(\[[\w, .-]*\])?(\s*;\s.*|\s+;.*)?$")
SCHEME = re.compile(r"file:|[\w+]{2,}://")
_UNNAMED = re.compile(r"(?P<editable>-e )?(?P<url>file:\S*%23[^\s\[]*)(?P<extras>\[.*?\])?")


def parse_argument(text: str, *, option: str = "") -> RequirementLine:
    """A requirement on the command line, where the name of a file can be mistaken for one."""
    line = parse_line(text.strip(), option=option)
    is_text_file = text.lower().endswith(".txt") or (text.endswith(_FILES) and os.path.isfile(text))  # noqa: PTH113
    if is_text_file and "://" not in text:
        hint = "Put `-r` before each requirements file."
        raise RequestError(f"{line} names a file, where a package is expected", hint)
    return line


def parse_line(
    text: str, *, option: str = "", place: str = "", constraint: bool = False
) -> RequirementLine:
    text = with_password_encoded(expanded(text, os.environ))
    hashes = hashes_in(text)
    if "://" not in text:  # In a path, it would pass for a part of the file's name.
        text = HASH_FRAGMENT.sub("", text)
    line = RequirementLine(text, option=option, place=place, constraint=constraint, hashes=hashes)
    if "\n" in text or "\r" in text or text.count("(") > _MOST_BRACKETS:
        raise RequestError(f"{place or 'A requirement'} is not one plain requirement", HINT)
    # uv would quote such a line in pieces, where a password is no longer to be recognised.
    if "://" not in text and "file:" not in text and "@" in text and redact(text) != text:
        raise RequestError(f"{line} has a URL without its scheme", "Start it with https://.")
    target = text.partition(";")[0]
    archive = target.rstrip().endswith((".whl", ".tar.gz", ".zip")) and "@" not in target
    if EDITABLE.match(text) or archive:
        return with_plain_path(line)
    try:
        return dataclasses.replace(line, requirement=Requirement(text))
    except InvalidRequirement as error:
        if re.match(r"\.|[^=<>\s]*[/\\]", text) and not text.startswith("-"):
            return with_plain_path(line)
        problem = str(error).splitlines()[0]
        raise RequestError(f"{line} is not a requirement: {problem}", HINT) from None


def local_path(line: RequirementLine) -> Path | None:
    location = location_of(line)
    if location.startswith("file:"):
        return path_of(location)
    return None if not location or SCHEME.match(location) else Path(location)


def names_the_source(line: RequirementLine, direct: Direct) -> bool:
    if path := local_path(line):
        return direct.url.is_local and path.resolve() == path_of(direct.url.reveal()).resolve()
    return direct.url.place in Url(location_of(line)).place


def location_of(line: RequirementLine) -> str:
    if line.requirement:
        return line.requirement.url or ""
    return EXTRAS_OR_MARKER.sub("", EDITABLE.sub("", line.text), count=1).strip("'\"")


def local_place(url: Url) -> Path:
    text = url.reveal()
    return path_of(text) if text.startswith("file:") else Path(text)


def place_of(url: Url) -> str:
    """The same for all the ways to write one index or one folder of links."""
    return str(local_place(url).resolve()) if url.is_local else url.place


def is_one_place(first: Url | None, second: Url | None) -> bool:
    return bool(first and second and place_of(first) == place_of(second))


def as_url(location: Url) -> str:
    """Of an index, or of a folder of links."""
    text = location.reveal()
    return text if "://" in text or text.startswith("file:") else Path(text).absolute().as_uri()


def named_if_needed(line: str) -> str:
    """uv takes a `#` in a path for the start of a fragment, unless the line names its package."""
    unnamed = _UNNAMED.match(line)
    if not unnamed:
        return line
    name = _package_at(path_of(unnamed["url"])) + (unnamed["extras"] or "")
    return f"{unnamed['editable'] or ''}{name} @ {unnamed['url']}{line[unnamed.end() :]}"


def _package_at(path: Path) -> str:
    if path.is_file():
        return re.split(r"-\d", path.name)[0]
    with contextlib.suppress(RequestError, KeyError, TypeError):
        return str(read_toml(path / "pyproject.toml", "")["project"]["name"])
    message = f"uv takes a path with a `#` in it only with the package's name: {path}"
    raise RequestError(message, f"Write it as `NAME @ {path.as_uri()}`.")


def editable(argument: str) -> str:
    """The line for `-e ARGUMENT`. As a URL, a path may hold any character."""
    if SCHEME.match(argument):
        return f"-e {argument}"
    folder = EXTRAS_OR_MARKER.sub("", argument, count=1)
    return f"-e {Path(folder).absolute().as_uri()}{argument.removeprefix(folder)}"


def starting_from(folder: Path, line: RequirementLine) -> RequirementLine:
    """The same line, with its relative path taken from this folder."""
    path = None if line.requirement else local_path(line)
    if not path or path.is_absolute():
        return line
    return dataclasses.replace(line, text=with_path(line, (folder / path).resolve().as_uri()))


def with_plain_path(line: RequirementLine) -> RequirementLine:
    """Only as a URL does a path show that a `#` in it is no fragment."""
    path = local_path(line)
    if path and "#" in str(path.absolute()) and os.path.exists(path):  # noqa: PTH110
        return dataclasses.replace(line, text=with_path(line, path.resolve().as_uri()))
    return line


def with_path(line: RequirementLine, path: str) -> str:
    """A local line with this in place of its location, and with its `-e`, extras and marker."""
    if requirement := line.requirement:
        extras = f"[{','.join(sorted(requirement.extras))}]" if requirement.extras else ""
        return path + extras + (f" ; {requirement.marker}" if requirement.marker else "")
    rest = EXTRAS_OR_MARKER.search(line.text)
    return f"{'-e ' if EDITABLE.match(line.text) else ''}{path}{rest[0] if rest else ''}"


def installed_from(lines: Iterable[RequirementLine], inventory: Inventory) -> list[str]:
    """The packages that came from the paths which these lines name."""
    local = [line for line in lines if local_path(line)]
    return [
        each.name
        for each in inventory.own
        if each.direct and any(names_the_source(line, each.direct) for line in local)
    ]


def build_settings(
    lines: Iterable[RequirementLine], packages: Iterable[Package]
) -> dict[str, tuple[str, ...]]:
    """Those of the lines that have no name, now that uv has told which package each is."""
    unnamed = [line for line in lines if line.build_settings and not line.name]
    return {
        package.name: line.build_settings
        for package in packages
        for line in unnamed
        if package.direct and names_the_source(line, package.direct)
    }
