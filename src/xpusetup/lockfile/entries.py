"""Turn resolved packages into a lock's entries."""

import dataclasses
import os
from collections.abc import Mapping
from pathlib import Path

import platformdirs
from packaging import pylock
from packaging.utils import canonicalize_name
from packaging.version import Version

from xpusetup.files import file_sha256, path_of
from xpusetup.installer.installer import Installer
from xpusetup.installer.jobs import Job, Python, Resolution
from xpusetup.model.errors import RequestError
from xpusetup.model.lock import Entry, F, filename, version_of, with_files_edited
from xpusetup.model.plan import Package
from xpusetup.model.stack import Pin
from xpusetup.model.text import redact, without_credentials
from xpusetup.model.versions import Platform
from xpusetup.planning.locks import narrow
from xpusetup.planning.wheels import fits


def lock_entries(
    installer: Installer,
    resolution: Resolution,
    platform: Platform,
    python: str,
    *,
    known: Mapping[str, Entry],
    folder: Path,
) -> list[Entry]:
    """For a lock in this folder. An entry that is already known is kept, and costs no request."""
    routed = {pin.name: pin for pin in resolution.exactly().recipe.pins}
    entries, new = [], {}
    for package in resolution.packages:
        old = known.get(package.name)
        if old and _is_same(old, package):
            entries.append(old)
        elif package.name in routed:
            entries.append(_routed_entry(installer, routed[package.name], platform, python))
        else:
            new[package.name] = package
    if not new:
        return entries
    sources = resolution.job.sources
    job = Job(lines=tuple(package.line for package in new.values()), sources=sources)
    for entry in installer.lock_entries(job, Python(python, platform=platform)):
        entry = _portable(narrow(entry, platform, python), folder)
        # With its index named, uv finds a wheel in its cache without asking for it again.
        index = new[entry.name].index if entry.name in new else None
        if index and index.startswith("http") and not sources.links:
            entry = dataclasses.replace(entry, index=without_credentials(index))
        entries.append(entry)
    return entries


def relative_to(path: Path, folder: Path) -> str:
    try:
        return Path(os.path.relpath(path, folder)).as_posix()
    except ValueError:
        message = f"{path} is on another drive than the lock, which holds no absolute path"
        raise RequestError(message, "Copy it beside the lock.") from None


def _is_same(old: Entry, package: Package) -> bool:
    if old.vcs:
        return old.vcs.commit_id in package.line
    if old.archive:
        return without_credentials(package.line).endswith(f" @ {old.archive.url}")
    return bool(package.version) and version_of(old) == package.version


def _routed_entry(installer: Installer, pin: Pin, platform: Platform, python: str) -> Entry:
    """uv would download every file that lacks a hash, on every run, so we read these pages."""
    assert pin.index and pin.version
    index, client = installer.indexes[pin.index], installer.client
    cache = Path(os.environ.get("XPUSETUP_CACHE_DIR") or platformdirs.user_cache_dir("xpusetup"))
    wheels = []
    for file in client.files(index, pin.name):
        if fits(file.name, platform, python, release=pin.version):
            digest = file.sha256 or client.sha256(file, cache / "hashes")
            wheels.append(
                pylock.PackageWheel(name=file.name, url=file.url, hashes={"sha256": digest})
            )
    return Entry(
        name=canonicalize_name(pin.name),
        version=Version(pin.version),
        index=without_credentials(index),
        wheels=wheels,
    )


def _portable(entry: Entry, folder: Path) -> Entry:
    """Without credentials and absolute paths, and with a SHA-256 for every file."""
    vcs = entry.vcs
    if entry.directory or (vcs and (vcs.url or "file:").startswith("file:")):
        hint = "Lock a wheel or a git URL of it. Or leave it out, and `xpusetup add` it after each sync."
        raise RequestError(f"{entry.name} is a local folder, which no lock can reproduce", hint)

    def portable(file: F) -> F:
        url = _public_url(file.url or "", entry)
        if not url or url.startswith("file:"):
            path = path_of(url) if url else Path(file.path or "")
            hashes = {"sha256": file_sha256(path)}
            return dataclasses.replace(
                file, url=None, path=relative_to(path, folder), hashes=hashes
            )
        if "sha256" not in file.hashes:
            message = f"The index gives no SHA-256 for {filename(file)}"
            raise RequestError(message, "Take it from another index, or by its URL.")
        return dataclasses.replace(file, url=url)

    if vcs and vcs.url:
        vcs = dataclasses.replace(vcs, url=_public_url(vcs.url, entry))
    return dataclasses.replace(with_files_edited(entry, portable), vcs=vcs)


def _public_url(url: str, entry: Entry) -> str:
    url = without_credentials(url)
    if url != redact(url):
        hint = "Put the secret in a .netrc file or in the index's settings."
        raise RequestError(f"The URL of {entry.name} holds a secret", hint)
    return url
