"""The request that a lock records: how it is extended, and kept free of this machine."""

import dataclasses
import json
import os
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from urllib.parse import parse_qs, quote, unquote, urlsplit

from packaging.utils import canonicalize_name

from xpusetup.files import path_of
from xpusetup.lock.drift import signatures
from xpusetup.lock.entries import relative_to
from xpusetup.lock.relock import Recorded
from xpusetup.model.errors import RequestError
from xpusetup.model.inventory import Direct
from xpusetup.model.lock import Entry, Lock, direct_of
from xpusetup.model.matrix import Matrix
from xpusetup.model.plan import with_hashes
from xpusetup.model.request import Request, RequirementLine, Requirements
from xpusetup.model.sources import VERSION_OPTIONS, Policy
from xpusetup.model.urls import Url, storable, without_secrets
from xpusetup.model.versions import minor
from xpusetup.requirements.lines import local_path, location_of, parse_line, with_path
from xpusetup.stacks import frameworks

_REPOSITORY = re.compile(r"^(?P<start>git\+\w+://[^/]*)(?P<path>[^@?#]*)(@[^?#]*)?")
_ON_THIS_MACHINE = re.compile(r"git\+(file://[^@#\s]+)")
_BESIDE_THE_LOCK = re.compile(r"git\+file:(\./[^@#\s]+)")


def from_here(recorded: Request, folder: Path) -> Request:
    """A request whose paths start from `folder`, with them starting from the working folder."""
    packages = [_from(folder, parse_line(text)) for text in recorded.packages]
    files = [Path(os.path.normpath(folder / each)) for each in recorded.files]
    return dataclasses.replace(recorded, packages=tuple(packages), files=tuple(files))


def without(request: Request, name: str, *, old: Lock | None) -> Request:
    """Less the package, the file or the option that `--without` names."""
    package, path = canonicalize_name(name), Path(name).resolve()
    identities = {package, name, str(path)}
    for entry in old.entries if old else ():
        if old and entry.name == package and (direct := direct_of(entry, old.path.parent)):
            identities.add(_place(direct.url.reveal()))
    reduced = dataclasses.replace(
        request,
        packages=tuple(
            text for text in request.packages if identities.isdisjoint(_identities(text))
        ),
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
    given_again = {_identities(text)[0] for text in given.packages}
    staying = [text for text in request.packages if given_again.isdisjoint(_identities(text))]
    files = {each.resolve(): each for each in (*request.files, *given.files)}
    options = {name: value for name, value in vars(given).items() if value}
    options |= {"packages": (*staying, *given.packages), "files": tuple(files.values())}
    return dataclasses.replace(request, **options)


def record(
    request: Request,
    requirements: Requirements,
    folder: Path,
    *,
    python: str | None,
    old: Lock | None,
    matrix: Matrix,
) -> Recorded:
    """For a lock in this folder. `python` is the version that the request's `--python` names."""
    _require_no_secret(requirements.others, published=old.table.requirements if old else ())
    fetched = {line.text for line in requirements.others}

    def stored_text(line: RequirementLine) -> str:
        text = _portable(line, folder)
        return text if line.text in fetched else without_secrets(text)

    packages = sorted(stored_text(parse_line(text)) for text in request.packages)
    texts = {*_indexes(requirements, matrix), *_policy(requirements.sources.policy)}
    for line in (*requirements.stack, *requirements.others):
        text = " ".join([stored_text(line), *(f"-C {each}" for each in line.build_settings)])
        if not line.name:  # No entry could be held to its hashes.
            text = with_hashes(text, line.hashes)
        texts.add(f"-c {text}" if line.constraint else text)
    files = [Path(relative_to(each.absolute(), folder)) for each in request.files]
    stored = dataclasses.replace(
        request, python=python and minor(python), packages=tuple(packages), files=tuple(files)
    )
    projects = signatures(old.entries, folder) if old else {}
    return Recorded(request=stored, requirements=tuple(sorted(texts)), projects=projects)


def at_commits(
    requirements: Requirements, kept: Collection[Entry], old: Lock, folder: Path
) -> Requirements:
    """A git requirement that has not changed stays at its commit, wherever its branch is now."""

    before = {text.partition(" -C ")[0] for text in old.table.requirements}

    def pinned(line: RequirementLine) -> RequirementLine:
        url = location_of(line)
        if not url.startswith("git+") or _portable(line, folder) not in before:
            return line
        for entry in kept:
            direct = direct_of(entry, folder)
            if not (direct and direct.commit):
                continue
            if line.name == entry.name or (not line.name and _is_source_of(url, direct)):
                exact = _REPOSITORY.sub(rf"\g<start>\g<path>@{direct.commit}", url)
                return dataclasses.replace(line, text=line.text.replace(url, exact))
        return line

    return dataclasses.replace(requirements, others=tuple(map(pinned, requirements.others)))


def _is_source_of(url: str, direct: Direct) -> bool:
    subdirectory = parse_qs(urlsplit(url).fragment).get("subdirectory", [None])[0]
    return (_place(url), subdirectory) == (_place(direct.url.reveal()), direct.subdirectory)


def _require_no_secret(lines: Iterable[RequirementLine], *, published: Collection[str]) -> None:
    """A lock can do without credentials, but not without a query. `published` it holds already."""
    for line in lines:
        text = storable(line.text)
        if without_secrets(text) != text and text not in published:
            hint = (
                "A lock would have to hold it. Put credentials before the host, as USER:PASSWORD@."
            )
            raise RequestError(f"{line} has a query that may be a secret", hint)


def _indexes(requirements: Requirements, matrix: Matrix) -> Iterator[str]:
    for url in dataclasses.replace(requirements.sources, by_package=()).locations:
        if not url.is_local and not matrix.looks_foreign(url):
            yield f"--index {url.public}"
    for each in requirements.sources.by_package:
        if not each.url.is_local and not matrix.looks_foreign(each.url):
            yield f"--index {each.url.public} for {each.package}"


def _policy(policy: Policy) -> Iterator[str]:
    """The part of a project's settings that a look at the entries cannot check."""
    yield from (f"--override {without_secrets(text)}" for text in policy.overrides)
    yield from (f"--exclude {name}" for name in policy.excludes)
    for key in policy.options.keys() & VERSION_OPTIONS:
        yield f"--{key} {json.dumps(policy.options[key], sort_keys=True, default=str)}"


def _identities(text: str) -> list[str]:
    """What tells a requirement from the others, the surest first."""
    line = parse_line(text)
    path, location = local_path(line), location_of(line)
    place = str(path.resolve()) if path else location and _place(location)
    is_part_of_it = "subdirectory=" in location
    return list(filter(None, [line.name, text if is_part_of_it else place, text]))


def _place(url: str) -> str:
    """The same for a file or a repository however it is written, and at any revision."""
    url = _REPOSITORY.sub(r"\g<start>\g<path>", url).removeprefix("git+")
    return str(path_of(url).resolve()) if url.startswith("file:") else Url(url).place


def _portable(line: RequirementLine, folder: Path) -> str:
    if path := local_path(line):
        return with_path(line, f"./{relative_to(path.absolute(), folder)}")

    def relative(repository: re.Match[str]) -> str:
        return f"git+file:./{quote(relative_to(path_of(repository[1]), folder))}"

    return storable(_ON_THIS_MACHINE.sub(relative, line.text))


def _from(folder: Path, line: RequirementLine) -> str:
    """The reverse of `_portable`."""

    def as_url(path: str) -> str:
        return Path(os.path.normpath(folder / path)).as_uri()  # No link is followed.

    if location_of(line).startswith("./"):
        return with_path(line, as_url(location_of(line)))
    return _BESIDE_THE_LOCK.sub(lambda found: f"git+{as_url(unquote(found[1]))}", line.text)
