"""Turn resolved packages into a lock's entries, and a lock's entries into files to fetch."""

import os
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import platformdirs

from xpusetup.files import file_sha256, path_of
from xpusetup.installer.installer import Installer
from xpusetup.installer.jobs import Job, Python, Resolution
from xpusetup.model.errors import OperationError, RequestError
from xpusetup.model.lock import Entry, IndexFile, Lock
from xpusetup.model.matrix import IndexName
from xpusetup.model.plan import Package
from xpusetup.model.stack import Pin
from xpusetup.model.text import redact, without_credentials
from xpusetup.model.versions import Platform
from xpusetup.planning.locks import filename, files_of, narrow
from xpusetup.planning.wheels import fits


def lock_entries(
    installer: Installer,
    resolution: Resolution,
    known: Mapping[str, Entry],
    platform: Platform,
    python: str,
    folder: Path,
) -> Iterator[Entry]:
    """An entry that is already known is kept as it is, and costs no request."""
    routed = {pin.name: pin for pin in resolution.exactly().recipe.pins}
    new = []
    for package in resolution.packages:
        old = known.get(package.name, {})
        if _is_same(old, package):
            yield old
        elif package.name in routed:
            yield _routed_entry(installer, routed[package.name], platform, python)
        else:
            new.append(package.line)
    job = Job(lines=tuple(new), sources=resolution.job.sources)
    entries = installer.lock_entries(job, Python(python, platform=platform)) if new else []
    # With its index named, uv finds a wheel in its cache without asking for it again.
    indexes = {
        package.name: {"index": without_credentials(package.index)}
        for package in resolution.packages
        if package.index and package.index.startswith("http") and not job.sources.links
    }
    for entry in entries:
        yield _portable(narrow(entry, platform, python), folder) | indexes.get(entry["name"], {})


def _is_same(old: Entry, package: Package) -> bool:
    if "vcs" in old:
        return old["vcs"]["commit-id"] in package.line
    if "archive" in old:
        return without_credentials(package.line).endswith(f" @ {old['archive'].get('url')}")
    return bool(package.version) and old.get("version") == package.version


def _routed_entry(installer: Installer, pin: Pin, platform: Platform, python: str) -> Entry:
    """uv would download every file that lacks a hash, on every run, so we read these pages."""
    assert pin.index
    index, client = installer.indexes[pin.index], installer.client
    cache = Path(os.environ.get("XPUSETUP_CACHE_DIR") or platformdirs.user_cache_dir("xpusetup"))
    wheels = [
        {
            "name": f.name,
            "url": f.url,
            "hashes": {"sha256": f.sha256 or client.sha256(f, cache / "hashes")},
        }
        for f in client.files(index, pin.name)
        if fits(f.name, platform, python, release=pin.version)
    ]
    return {
        "name": pin.name,
        "version": pin.version,
        "index": without_credentials(index),
        "wheels": wheels,
    }


def _portable(entry: Entry, folder: Path) -> Entry:
    """Without credentials and absolute paths, and with a SHA-256 for every file."""
    sources = [*files_of(entry), *filter(None, [entry.get("vcs")])]
    if "directory" in entry or entry.get("vcs", {}).get("url", "").startswith("file:"):
        hint = "Lock a wheel or a git URL of it. Or leave it out, and `xpusetup add` it after each sync."
        raise RequestError(f"{entry['name']} is a local folder, which no lock can reproduce", hint)
    for source in sources:
        source.pop("upload-time", None)
        url = without_credentials(source.pop("url", ""))
        if url != redact(url):
            hint = "Put the secret in a .netrc file or in the index's settings."
            raise RequestError(f"The URL of {entry['name']} holds a secret", hint)
        if url and not url.startswith("file:"):
            source["url"] = url
        else:
            path = path_of(url) if url else Path(source["path"])
            source |= {"path": relative_to(path, folder), "hashes": {"sha256": file_sha256(path)}}
        if source is not entry.get("vcs") and "sha256" not in source.get("hashes", {}):
            message = f"The index gives no SHA-256 for {filename(source)}"
            raise RequestError(message, "Take it from another index, or by its URL.")
    return {key: value for key, value in entry.items() if key != "index"}


def relative_to(path: Path, folder: Path) -> str:
    try:
        return Path(os.path.relpath(path, folder)).as_posix()
    except ValueError:
        message = f"{path} is on another drive than the lock, which holds no absolute path"
        raise RequestError(message, "Copy it beside the lock.") from None


def located(
    installer: Installer, lock: Lock, entries: Sequence[Entry], mirrors: Mapping[IndexName, str]
) -> list[Entry]:
    """The entries, with each file where this machine gets it. Hashes stay those of the lock."""
    recorded = {url: name for name, url in lock.table.indexes.items()}
    sources = installer.sources()

    def relocate(entry: Entry) -> Entry:
        mirror = (
            mirrors.get(recorded[entry["index"]])
            if entry.get("index") in recorded
            else sources.default
        )
        moved = dict(entry)
        remote = any("url" in file for file in files_of(entry)) and "archive" not in entry
        plain = without_credentials(mirror or "")
        remote = remote and plain.rstrip("/") != entry.get("index", "").rstrip("/")
        page = installer.client.files(mirror, entry["name"]) if mirror and remote else []
        urls = {file.name: file.url for file in page}
        if urls.keys() & map(filename, files_of(entry)):
            moved["index"] = plain
        elif mirror and remote and entry.get("index") in recorded:
            message = f"The mirror {mirror} does not list {filename(files_of(entry)[0])}"
            raise OperationError(
                message, "Add the file to the mirror, or use the lock's own index."
            )

        def place(file: dict[str, Any]) -> dict[str, Any]:
            if "url" in file:
                return {**file, "url": urls.get(filename(file), file["url"])}
            if not (path := lock.path.parent / file["path"]).is_file():
                hint = "Copy the whole bundle, or run `xpusetup bundle` again to finish it."
                raise RequestError(f"{path} is missing, and the lock needs it", hint)
            return {**file, "path": str(path.absolute())}

        for key in moved.keys() & {"sdist", "archive"}:
            moved[key] = place(moved[key])
        return {**moved, "wheels": [*map(place, moved["wheels"])]} if "wheels" in moved else moved

    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(relocate, entries))


def remote_files(entries: Sequence[Entry]) -> list[IndexFile]:
    files = (file for entry in entries for file in files_of(entry) if "url" in file)
    return [IndexFile(filename(file), file["url"], file["hashes"]["sha256"]) for file in files]
