"""The request that a lock records: how it is extended, and kept free of this machine."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import urlsplit

from packaging.utils import canonicalize_name

from xpusetup import frameworks
from xpusetup.applications.local import local_path
from xpusetup.applications.requirements import parse_line
from xpusetup.commands.context import Context
from xpusetup.commands.steps.checking import examine, observe_environment
from xpusetup.environment.interpreter import query
from xpusetup.environment.locate import locate
from xpusetup.installer.pythons import named_python
from xpusetup.lockfile.entries import relative_to
from xpusetup.model.catalog import WRONG_BUILD
from xpusetup.model.errors import RequestError
from xpusetup.model.findings import errors
from xpusetup.model.inventory import Distribution, Inventory
from xpusetup.model.lock import Entry
from xpusetup.model.request import Line, Request, Wishes
from xpusetup.model.text import redact, without_credentials
from xpusetup.model.versions import Platform, applicable, exact_pin, minor

_NO_STACK = ("no-stack", WRONG_BUILD)


def merged(base: Request, given: Request, without: Sequence[str], folder: Path) -> Request:
    """The recorded request, whose paths start from `folder`, with this run's options on top."""
    packages = [_rebased(parse_line(text), folder) for text in base.packages]
    files = [Path(os.path.normpath(folder / each)) for each in base.files]
    for name in without:
        before = packages, files, base
        packages = [text for text in packages if canonicalize_name(name) not in (_name(text), text)]
        files = [each for each in files if each.resolve() != Path(name).resolve()]
        for framework in frameworks.ALL:
            base = framework.without(base, canonicalize_name(name))
        if before == (packages, files, base):
            hint = "It takes a package from `--with`, a whole file from `-r`, or `ipex`. To drop a line of a file, edit the file."
            raise RequestError(f"`--without {name}`: the lock's request does not name it", hint)
    replaced = {_name(text) for text in given.packages}
    options = {key: value for key, value in vars(given).items() if value}
    options["packages"] = (
        *(text for text in packages if _name(text) not in replaced),
        *given.packages,
    )
    options["files"] = tuple({each.resolve(): each for each in (*files, *given.files)}.values())
    return dataclasses.replace(base, **options)


def as_recorded(request: Request, folder: Path) -> Request:
    return dataclasses.replace(
        request,
        python=request.python and minor(named_python(request.python).version),
        packages=tuple(sorted(_portable(parse_line(text), folder) for text in request.packages)),
        files=tuple(Path(relative_to(each.absolute(), folder)) for each in request.files),
    )


def snapshot(wishes: Wishes, folder: Path) -> tuple[str, ...]:
    lines = (*wishes.stack, *wishes.others)
    for line in lines:
        if line.secret:
            hint = "A lock would have to hold its value. Put credentials before the host, as USER:PASSWORD@."
            raise RequestError(f"{line.place} puts a variable into a URL's query", hint)
    sources = wishes.sources
    urls = [
        url for url in (sources.default, *sources.extra, *sources.links) if url and "://" in url
    ]
    indexes = {
        f"--index {redact(without_credentials(url))}" for url in urls if not url.startswith("file:")
    }
    return tuple(
        sorted({"-c " * line.constraint + _portable(line, folder) for line in lines} | indexes)
    )


def at_locked_commits(
    wishes: Wishes,
    kept: Mapping[Platform, Mapping[str, Entry]],
    before: Sequence[str],
    folder: Path,
) -> Wishes:
    """A git requirement that has not changed stays at its commit, wherever its branch is now."""
    commits = {
        n: e["vcs"]["commit-id"] for share in kept.values() for n, e in share.items() if "vcs" in e
    }

    def pinned(line: Line) -> Line:
        url, commit = line.requirement and line.requirement.url, commits.get(line.name)
        if not (url and commit and _portable(line, folder) in before):
            return line
        parts = urlsplit(url)
        exact = parts._replace(path=f"{parts.path.partition('@')[0]}@{commit}").geturl()
        return dataclasses.replace(line, text=line.text.replace(url, exact))

    return dataclasses.replace(wishes, others=tuple(map(pinned, wishes.others)))


def from_environment(context: Context, path: Path) -> Request:
    python = query(locate(path))
    context.reporter.environment(str(python.address))
    environment = observe_environment(context, python)
    findings = examine(context, environment, skip_machine=True).findings or ()
    if wrong := errors(findings, scope="environment") + [
        each for each in findings if each.id in _NO_STACK
    ]:
        raise RequestError(
            f"{python.address} is not a working environment", "Mend it first.", findings=wrong
        )
    inventory, packages = environment.inventory, []
    for name, each in inventory.by_name.items():
        # The wheels' own metadata chooses these, and differently on each system.
        follows = frameworks.plays(name, "compiler") or (
            name in context.matrix.runtime_names and name in _required(inventory)
        )
        if each.origin == "environment" and not follows:
            packages.append(_as_installed(each))
    return Request(
        python=minor(python.version),
        packages=tuple(packages),
        platforms=(python.platform,),
        exact=True,
    )


def _as_installed(each: Distribution) -> str:
    if not each.url:
        return f"{each.name}=={each.version}"
    return each.url if each.url.startswith("-e") else f"{each.name} @ {each.url}"


def _required(inventory: Inventory) -> set[str]:
    """The packages that another one pins exactly."""
    needs = (
        need for each in inventory.own for need in applicable(each.requires, inventory.markers)
    )
    return {name for name, requirement in needs if exact_pin(requirement)}


def _name(text: str) -> str:
    return parse_line(text).name or text


def _portable(line: Line, folder: Path) -> str:
    if path := local_path(line):
        return f"./{relative_to(path.absolute(), folder)}"
    return without_credentials(line.text)


def _rebased(line: Line, folder: Path) -> str:
    relative = not line.requirement and line.text.startswith("./")
    return os.path.normpath(folder / line.text) if relative else line.text
