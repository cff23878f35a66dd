"""The request that a lock records: how it is extended, and kept free of this machine."""

import dataclasses
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from urllib.parse import urlsplit

from packaging.utils import canonicalize_name

from xpusetup import frameworks
from xpusetup.applications.local import local_path
from xpusetup.applications.requirements import parse_line
from xpusetup.lockfile.entries import relative_to
from xpusetup.model.errors import RequestError
from xpusetup.model.lock import Lock
from xpusetup.model.request import Line, Request, Wishes
from xpusetup.model.text import redact, without_credentials
from xpusetup.model.versions import minor
from xpusetup.planning.relock import Recorded


def from_here(recorded: Request, folder: Path) -> Request:
    """A request whose paths start from `folder`, with them starting from the working folder."""
    packages = []
    for text in recorded.packages:
        is_relative = not parse_line(text).requirement and text.startswith("./")
        packages.append(os.path.normpath(folder / text) if is_relative else text)
    files = [Path(os.path.normpath(folder / each)) for each in recorded.files]
    return dataclasses.replace(recorded, packages=tuple(packages), files=tuple(files))


def without(request: Request, name: str) -> Request:
    """Less the package, the file or the option that `--without` names."""
    package, path = canonicalize_name(name), Path(name).resolve()
    reduced = dataclasses.replace(
        request,
        packages=tuple(text for text in request.packages if package not in (_name(text), text)),
        files=tuple(each for each in request.files if each.resolve() != path),
    )
    for framework in frameworks.ALL:
        reduced = framework.without(reduced, package)
    if reduced == request:
        hint = (
            "It takes a package from `--with`, a whole file from `-r`, or `ipex`. "
            "To drop a line of a file, edit the file."
        )
        raise RequestError(f"`--without {name}`: the lock's request does not name it", hint)
    return reduced


def extended(request: Request, given: Request) -> Request:
    """With this run's options on top. Packages and files add up, and the others replace."""
    given_again = {_name(text) for text in given.packages}
    staying = [text for text in request.packages if _name(text) not in given_again]
    files = {each.resolve(): each for each in (*request.files, *given.files)}
    options = {name: value for name, value in vars(given).items() if value}
    options |= {"packages": (*staying, *given.packages), "files": tuple(files.values())}
    return dataclasses.replace(request, **options)


def record(request: Request, wishes: Wishes, folder: Path, *, python: str | None) -> Recorded:
    """For a lock in this folder. `python` is the version that the request's `--python` names."""
    packages = sorted(_portable(parse_line(text), folder) for text in request.packages)
    files = [Path(relative_to(each.absolute(), folder)) for each in request.files]
    stored = dataclasses.replace(
        request, python=python and minor(python), packages=tuple(packages), files=tuple(files)
    )
    return Recorded(request=stored, requirements=tuple(sorted(set(_requirements(wishes, folder)))))


def at_commits(wishes: Wishes, commits: Mapping[str, str], old: Lock, folder: Path) -> Wishes:
    """A git requirement that has not changed stays at its commit, wherever its branch is now."""

    def pinned(line: Line) -> Line:
        url, commit = line.requirement and line.requirement.url, commits.get(line.name)
        if not (url and commit and _portable(line, folder) in old.table.requirements):
            return line
        parts = urlsplit(url)
        exact = parts._replace(path=f"{parts.path.partition('@')[0]}@{commit}").geturl()
        return dataclasses.replace(line, text=line.text.replace(url, exact))

    return dataclasses.replace(wishes, others=tuple(map(pinned, wishes.others)))


def _requirements(wishes: Wishes, folder: Path) -> Iterator[str]:
    for line in (*wishes.stack, *wishes.others):
        if line.secret:
            hint = "A lock would have to hold its value. Put credentials before the host, as USER:PASSWORD@."
            raise RequestError(f"{line.place} puts a variable into a URL's query", hint)
        text = _portable(line, folder)
        yield f"-c {text}" if line.constraint else text
    for location in wishes.sources.locations:
        if "://" in location and not location.startswith("file:"):
            yield f"--index {redact(without_credentials(location))}"


def _name(text: str) -> str:
    return parse_line(text).name or text


def _portable(line: Line, folder: Path) -> str:
    if path := local_path(line):
        return f"./{relative_to(path.absolute(), folder)}"
    return without_credentials(line.text)
