"""Whether the installed packages that have a lock's versions also have its files."""

import dataclasses
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from xpusetup.engine.manifest import Manifest, Origin
from xpusetup.environment.fingerprints import fingerprint
from xpusetup.lock.locating import located
from xpusetup.model import names
from xpusetup.model.catalog import finding
from xpusetup.model.errors import XpusetupError
from xpusetup.model.findings import Finding
from xpusetup.model.inventory import Distribution
from xpusetup.model.lock import Entry, Lock, direct_of, files_of, version_of
from xpusetup.model.plan import Package
from xpusetup.model.sources import Sources
from xpusetup.model.text import count, listing
from xpusetup.model.urls import Url
from xpusetup.model.variables import restored
from xpusetup.model.versions import version
from xpusetup.uv.index.contents import is_installed_from, wheels_of
from xpusetup.uv.installer import Installer

_OTHER = "the lock has another file"


@dataclass(frozen=True, kw_only=True)
class Compared:
    differing: dict[str, str] = field(default_factory=dict)  # Each with the reason.
    origins: dict[str, Origin] = field(default_factory=dict)  # Of those that proved the same.
    unknown: list[str] = field(default_factory=list)  # Their files could not be fetched.

    @property
    def findings(self) -> Iterator[Finding]:
        if self.unknown:
            summary = f"The lock's files of {count(len(self.unknown), 'package')} are out of reach, so only the version was compared"
            fix = "Run `xpusetup sync` where the lock's indexes can be reached."
            yield finding(
                "origin-unknown", "note", summary, evidence=[listing(self.unknown)], fix=fix
            )


def package_of(entry: Entry, lock: Lock) -> Package:
    """With where its file lies."""
    files, folder = files_of(entry), lock.path.absolute().parent
    links = next((Url(str((folder / each.path).parent)) for each in files if each.path), None)
    return Package(
        name=entry.name,
        version=version_of(entry),
        direct=direct_of(entry, folder),
        index=links or (Url(restored(entry.index, os.environ)) if entry.index else None),
        is_from_links=bool(links),
        hashes=tuple(f"sha256:{each.hashes['sha256']}" for each in files),
    )


def compare_files(
    lock: Lock,
    entries: Mapping[str, Entry],
    installed: Iterable[Distribution],
    manifest: Manifest,
    installer: Installer,
) -> Compared:
    """A RECORD is fetched only for a package that is not known to have come from the lock's place."""
    compared = Compared()
    in_doubt = [
        each
        for each in installed
        if (entry := entries.get(each.name))
        and _is_in_doubt(each, entry, package_of(entry, lock), manifest, installer)
    ]
    verdicts = _verdicts(lock, [entries[each.name] for each in in_doubt], in_doubt, installer)
    for each in in_doubt:
        locked, origin = package_of(entries[each.name], lock), manifest.origin_of(each)
        if verdicts.get(each.name) and origin and not locked.index:  # The lock has only its URL.
            compared.origins[each.name] = dataclasses.replace(origin, hashes=locked.hashes)
        elif verdicts.get(each.name):
            compared.origins[each.name] = Origin(
                version=each.version,
                fingerprint=fingerprint(each),
                index=locked.index,
                is_flat=locked.is_from_links,
                hashes=locked.hashes,
            )
        elif each.name in verdicts:
            compared.differing[each.name] = _OTHER
        elif (
            origin and origin.index and not origin.is_at(locked.index) and not locked.is_from_links
        ):
            compared.differing[each.name] = f"it came from {origin.index}"
        else:
            compared.unknown.append(each.name)
    return compared


def _is_in_doubt(
    installed: Distribution, entry: Entry, locked: Package, manifest: Manifest, installer: Installer
) -> bool:
    """Another version differs anyway, and a build from source has no RECORD to compare with."""
    is_the_release = version(locked.version or installed.version) == version(installed.version)
    if not (is_the_release and wheels_of(entry)) or installed.conda or installed.lacks:
        return False
    if installed.direct:
        return f"sha256:{installed.direct.sha256}" not in locked.hashes
    origin = manifest.origin_of(installed)
    if origin and origin.hashes and set(origin.hashes) <= set(locked.hashes):
        return False
    if locked.is_from_links:
        return True
    is_ours = installer.matrix.in_stack(installed.name) or installed.name in names.TOOLS
    return not (is_ours or (origin and not origin.hashes and origin.is_at(locked.index)))


def _verdicts(
    lock: Lock, entries: Sequence[Entry], installed: Sequence[Distribution], installer: Installer
) -> dict[str, bool]:
    """For those whose files can be had. After a server's first failure, it is not waited for again."""
    verdicts: dict[str, bool] = {}
    failed: set[str | None] = set()

    def compare(entry: Entry, distribution: Distribution) -> None:
        is_remote = any(file.url for file in files_of(entry))
        if is_remote and entry.index in failed:
            return
        try:
            (placed,) = located(installer, lock, [entry], hasty=True)
            verdicts[entry.name] = is_installed_from(placed, distribution, client)
        except (XpusetupError, OSError):
            failed.add(entry.index)

    if entries:
        client = installer.search.client_for(Sources(), hasty=True)
        with (
            installer.reporter.working("Comparing with the lock's files"),
            ThreadPoolExecutor(8) as pool,
        ):
            list(pool.map(compare, entries, installed))
    return verdicts
