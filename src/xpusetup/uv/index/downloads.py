"""xpusetup's cache: the hashes that `lock` had to compute, and for a while the files themselves."""

import contextlib
import hashlib
import os
import time
from pathlib import Path

from xpusetup.disk import cache_folder, move
from xpusetup.files import children, file_sha256, peek, replace_file

_KEPT_FOR = 7 * 24 * 3600  # Seconds. Long enough for the `sync` or `bundle` after a `lock`.


def known_hash(identity: object) -> str | None:
    """`identity` is all that tells one file on a server from another."""
    return peek(cache_folder("sha256") / _key(identity)) or None


def place_for(identity: object) -> Path:
    """Where to download a file that is to be hashed."""
    folder = cache_folder("files")
    folder.mkdir(parents=True, exist_ok=True)
    return folder / f"{_key(identity)}.part"


def keep(download: Path, name: str, identity: object) -> str:
    """Remember a download's hash, and give it."""
    digest = file_sha256(download)
    move(download, download.with_name(name))
    cache_folder("sha256").mkdir(exist_ok=True)
    replace_file(cache_folder("sha256") / _key(identity), digest.encode())
    return digest


def kept_file(name: str, sha256: str) -> Path | None:
    path = cache_folder("files") / name
    return path if os.path.isfile(path) and file_sha256(path) == sha256 else None  # noqa: PTH113


def room_for_environments() -> Path:
    """As a rule on the disk of uv's cache, whose files can then be linked and need no copy."""
    folder = cache_folder("environments")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def drop_old_files() -> None:
    for path in (cache_folder("files") / name for name in children(cache_folder("files"))):
        with contextlib.suppress(OSError):
            if time.time() - path.stat().st_mtime > _KEPT_FOR:
                path.unlink()


def _key(identity: object) -> str:
    return hashlib.sha256(repr(identity).encode()).hexdigest()
