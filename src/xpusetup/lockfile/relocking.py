"""Whether a lock can stay as it is, under the user's hashes and settings."""

import os
from collections.abc import Iterator, Sequence

from xpusetup import frameworks
from xpusetup.installer.installer import Installer
from xpusetup.lockfile.document import render
from xpusetup.lockfile.local_files import replaced_files
from xpusetup.model.lock import Entry, Lock, files_of
from xpusetup.model.request import Wishes
from xpusetup.model.sources import VERSION_OPTIONS, package_in
from xpusetup.model.text import unique
from xpusetup.model.variables import logins_for, unexpanded
from xpusetup.planning.locks import share
from xpusetup.planning.objections import objections


def faults_of(old: Lock, wishes: Wishes, installer: Installer) -> Iterator[str]:
    """What speaks against a lock's packages, although its requirements may be the same."""
    settings = installer.settings
    sources, hashed = wishes.sources | settings.sources, (*wishes.hashed, *settings.hashed)
    for platform in old.table.platforms:
        entries = share(old, platform).values()
        yield from objections(
            entries, old.table, platform, sources.policy, installer.matrix, hashed=hashed
        )
    yield from replaced_files(old, sources, hashed=(line.name for line in hashed))
    if unexpanded(text := render(old.table, old.entries)) != text:
        yield "It holds the value of a variable, which may be a secret"


def needs_resolving(installer: Installer) -> bool:
    """Only a resolution tells what some settings make of a lock, which does not record them."""
    policy, matrix = installer.settings.sources.policy, installer.matrix
    named = [*map(package_in, policy.overrides), *policy.excludes]
    others = [
        name for name in named if not (matrix.in_stack(name) or frameworks.overwritten_by(name))
    ]
    return bool(others or policy.options.keys() & VERSION_OPTIONS)


def logins_of(entries: Sequence[Entry], old: Lock | None) -> tuple[str, ...]:
    """A colleague's stay, who may log in through other variables."""
    urls = [file.url for entry in entries for file in (*files_of(entry), entry.vcs) if file]
    found = logins_for(filter(None, urls), os.environ)
    return unique([*(old.table.logins if old else ()), *found])
