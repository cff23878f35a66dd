"""An entry as a lock may hold it: with the files that the user allows, and nothing of this machine."""

import dataclasses
import os
from pathlib import Path
from urllib.parse import quote

from xpusetup.files import file_sha256, path_of
from xpusetup.installer.failures import hash_mismatch
from xpusetup.model.errors import RequestError
from xpusetup.model.lock import (
    Entry,
    F,
    LockedFile,
    filename,
    files_of,
    with_files_edited,
)
from xpusetup.model.plan import Package
from xpusetup.model.urls import Url, storable
from xpusetup.model.variables import MASK, VARIABLE
from xpusetup.model.versions import SYSTEM_NAMES, Platform
from xpusetup.planning.locks import narrow


def with_allowed_files(entry: Entry, package: Package, platform: Platform, python: str) -> Entry:
    """Those of this platform that have one of the user's hashes, if there are any."""
    if not package.hashes:
        return narrow(entry, platform, python)
    if not any(each.startswith("sha256:") for each in package.hashes):
        message = (
            f"A lock holds SHA-256 hashes, and so cannot check the one given for {package.name}"
        )
        raise RequestError(message, "Give it a `sha256` hash.")

    def has_one(file: LockedFile | None) -> bool:
        path = file and _local_path(file)
        digest = file_sha256(path) if path else file and file.hashes.get("sha256")
        return f"sha256:{digest}" in package.hashes

    allowed = dataclasses.replace(
        entry,
        wheels=list(filter(has_one, entry.wheels or ())),
        sdist=entry.sdist if has_one(entry.sdist) else None,
        archive=entry.archive if has_one(entry.archive) else None,
    )
    if files_of(narrowed := narrow(allowed, platform, python)):
        return narrowed
    files = f"{package.name} {package.version} for {SYSTEM_NAMES[platform]} and Python {python}"
    raise hash_mismatch(f"No file of {files} has a hash that is given for it.")


def relative_to(path: Path, folder: Path) -> str:
    try:
        return Path(os.path.relpath(path, folder)).as_posix()
    except ValueError:
        message = f"{path} is on another drive than the lock, which holds no absolute path"
        raise RequestError(message, "Copy it beside the lock.") from None


def portable(entry: Entry, folder: Path) -> Entry:
    """Without credentials and absolute paths, and with a SHA-256 for every file."""

    def stored(file: F) -> F:
        if path := _local_path(file):
            hashes = {"sha256": file_sha256(path)}
            return dataclasses.replace(
                file, url=None, path=relative_to(path, folder), hashes=hashes
            )
        url = _public_url(file.url or "", entry)
        if "sha256" not in file.hashes:
            message = f"The index gives no SHA-256 for {filename(file)}"
            raise RequestError(message, "Take it from another index, or by its URL.")
        if VARIABLE.fullmatch(url):  # A lock has to show the file's name.
            url += f"/../{quote(filename(file))}"
        return dataclasses.replace(file, url=url)

    vcs, directory = entry.vcs, entry.directory
    if vcs and vcs.url and vcs.url.startswith("file:"):
        vcs = dataclasses.replace(vcs, url=None, path=relative_to(path_of(vcs.url), folder))
    elif vcs and vcs.url:
        vcs = dataclasses.replace(vcs, url=_public_url(vcs.url, entry))
    if directory:
        directory = dataclasses.replace(directory, path=relative_to(Path(directory.path), folder))
    return dataclasses.replace(with_files_edited(entry, stored), vcs=vcs, directory=directory)


def _local_path(file: LockedFile) -> Path | None:
    if file.url:
        return path_of(file.url) if file.url.startswith("file:") else None
    return Path(file.path or "")


def _public_url(url: str, entry: Entry) -> str:
    """The queries of the request's own URLs were checked when it was recorded."""
    if Url(url).has_secret_query and not entry.archive:
        hint = "A lock cannot hold a signed link. Take the package from another index."
        raise RequestError(f"The URL of {entry.name} holds a secret", hint)
    if MASK in storable(url):
        hint = (
            "Write the URL out, with a variable for the secret alone, as in https://HOST/${TOKEN}/."
        )
        raise RequestError(f"The URL of {entry.name} holds a part of a variable's value", hint)
    return storable(url)
