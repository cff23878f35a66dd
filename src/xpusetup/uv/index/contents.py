"""Whether an installed package is the one in a file. Its name and its version do not tell."""

import base64
import hashlib
import io
import tarfile
import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from xpusetup.environment.files import has_hash, record_rows, recorded
from xpusetup.environment.fingerprints import is_content, wheel_files
from xpusetup.files import path_of, peek
from xpusetup.model.inventory import Distribution
from xpusetup.model.lock import Entry, IndexFile, LockedFile, filename, files_of
from xpusetup.model.urls import Url
from xpusetup.uv.index.client import Client, NoRangesError, own_file, remote_wheel

_UNREADABLE = (KeyError, EOFError, zipfile.BadZipFile, tarfile.TarError)


def is_installed_from(entry: Entry, installed: Distribution, client: Client) -> bool:
    """By the RECORD of one of the entry's wheels or, if it has none, by its source archive."""
    own = wheel_files(installed)
    if not installed.info:
        return False
    try:
        if not own:
            site = installed.info.parent
            return any(_agrees_with(site, wheel, client) for wheel in wheels_of(entry))
        if not wheels_of(entry):
            modules = {digest for name, digest in own.items() if name.endswith(".py")}
            return bool(entry.sdist and modules and modules <= _in_sdist(entry.sdist, client))
        everywhere = {row.digest for row in recorded(installed.info)}
        tags = peek(installed.info / "WHEEL")
        # The one that was installed has its platform in WHEEL, so that one is fetched first.
        wheels = sorted(wheels_of(entry), key=lambda wheel: _platform_of(wheel) not in tags)
        records = (set(_in_wheel(wheel, client).values()) for wheel in wheels)
        return any(set(own.values()) <= record <= everywhere for record in records)
    except _UNREADABLE:
        return False


def wheels_of(entry: Entry) -> list[LockedFile]:
    return [file for file in files_of(entry) if filename(file).endswith(".whl")]


def path_on_disk(file: LockedFile) -> Path | None:
    if file.url:
        return path_of(file.url) if file.url.startswith("file:") else None
    return Path(file.path or "")


def _platform_of(wheel: LockedFile) -> str:
    return filename(wheel).removesuffix(".whl").rpartition("-")[2].partition(".")[0]


def _agrees_with(site: Path, file: LockedFile, client: Client) -> bool:
    """For a package with no RECORD: each of the wheel's files that is still there has its hash."""
    files = {site / name: digest for name, digest in _in_wheel(file, client).items()}
    return all(has_hash(path, digest) for path, digest in files.items() if path.is_file())


def _in_wheel(file: LockedFile, client: Client) -> dict[str, str]:
    rows = record_rows(_record_of(file, client))
    return {name: digest for name, digest, _ in rows if digest and is_content(name)}


def _record_of(file: LockedFile, client: Client) -> str:
    if not path_on_disk(file):
        remote = IndexFile(filename(file), Url(file.url or ""))
        try:
            with remote_wheel(remote.name, partial(client.range, remote)) as wheel:
                return own_file(wheel, "RECORD")
        except NoRangesError:
            pass
    with zipfile.ZipFile(path_on_disk(file) or io.BytesIO(_content(file, client))) as wheel:
        return own_file(wheel, "RECORD")


def _in_sdist(file: LockedFile, client: Client) -> set[str]:
    """The hashes of its modules, in RECORD's form. None of its code is run."""
    digests = (hashlib.sha256(module).digest() for module in _modules(file, client))
    return {f"sha256={base64.urlsafe_b64encode(each).decode().rstrip('=')}" for each in digests}


def _modules(file: LockedFile, client: Client) -> Iterator[bytes]:
    stream = io.BytesIO(_content(file, client))
    if filename(file).endswith(".zip"):
        with zipfile.ZipFile(stream) as zipped:
            yield from (zipped.read(name) for name in zipped.namelist() if name.endswith(".py"))
        return
    with tarfile.open(fileobj=stream) as archive:
        for member in archive:
            if member.name.endswith(".py") and (module := archive.extractfile(member)):
                yield module.read()


def _content(file: LockedFile, client: Client) -> bytes:
    path = path_on_disk(file)
    return path.read_bytes() if path else client.content(Url(file.url or ""))
