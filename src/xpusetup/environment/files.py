"""The files that each distribution owns, and whether they are intact."""

import base64
import csv
import io
import json
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

from xpusetup.disk import long, long_text
from xpusetup.files import children, file_sha256, peek
from xpusetup.model.environment import DamagedFile
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.inventory import Distribution

_TOP_MODULE = re.compile(r"(?m)^\w+/__init__\.py(?=,)")


class Row(NamedTuple):
    path: str  # Absolute. Strings, as Path objects would double the time of a check.
    digest: str
    size: int | None


def recorded(info: Path) -> list[Row]:
    site = str(info.parent)
    try:
        rows = [row for row in csv.reader(peek(info / "RECORD").splitlines()) if len(row) == 3]
    except csv.Error:
        return []
    return [
        Row(os.path.normpath(f"{site}/{path}"), digest, int(size) if size.isdecimal() else None)
        for path, digest, size in rows
        if "\0" not in path
    ]


def owned_files(distribution: Distribution, interpreter: Interpreter) -> list[str]:
    assert distribution.info
    if rows := recorded(distribution.info):
        return [row.path for row in rows]
    if listed := peek(distribution.info / "installed-files.txt").splitlines():  # By an old pip.
        return [os.path.normpath(f"{distribution.info}/{path}") for path in listed]
    conda, site = conda_owners(interpreter), str(distribution.info.parent)
    package = conda.get(str(distribution.info / "PKG-INFO"))
    return [path for path, owner in conda.items() if owner == package and path.startswith(site)]


def damaged(info: Path, *, deep: bool) -> Iterator[DamagedFile]:
    """Each file that differs from RECORD: by its size or, if `deep`, by its hash."""
    metadata = str(info)
    for path, digest, size in recorded(info):
        if size is None or path.endswith(".pyc") or path.startswith(metadata):
            continue
        try:
            if (actual := os.stat(long_text(path)).st_size) != size:  # noqa: PTH116
                yield DamagedFile(path=path, problem=f"has {actual:,} bytes, not {size:,}")
            elif deep and digest.startswith("sha256=") and record_hash(Path(path)) != digest:
                yield DamagedFile(path=path, problem="has other content than was installed")
        except FileNotFoundError:
            yield DamagedFile(path=path, problem="is missing", missing=True)
        except OSError:
            yield DamagedFile(path=path, problem="is unreadable")


def zeroed(info: Path) -> Iterator[DamagedFile]:
    """A power cut leaves files of the right size, full of zeros. These two show it at little cost."""
    record = peek(info / "RECORD")
    paths = [info.parent / each for each in _TOP_MODULE.findall(record)]
    for path, text in ((info / "RECORD", record), *((each, peek(each)) for each in paths)):
        if "\0" in text:
            yield DamagedFile(path=str(path), problem="is filled with zeros")


def shared_files(
    distributions: Iterable[Distribution], *, involving: Collection[str]
) -> dict[tuple[str, ...], list[str]]:
    """The files that several distributions record with different content, by those distributions."""
    claims: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for each in distributions if involving else ():
        for path, digest, _ in recorded(each.info) if each.info else ():
            if digest and not path.endswith(".pyc"):
                claims[path][each.name] = digest
    shared = defaultdict(list)
    for path, digests in claims.items():
        if len(digests) > 1 and len(set(digests.values())) > 1:
            shared[tuple(sorted(digests))].append(path)
    return {names: shared[names] for names in shared if not set(names).isdisjoint(involving)}


def rewrite_recorded(infos: Iterable[Path], contents: Mapping[Path, bytes]) -> None:
    """Give files new content, and bring their rows in these distributions' RECORDs up to date."""
    for path, data in contents.items():
        _rewrite(path, data)
    for info in infos:
        record = io.StringIO()
        writer = csv.writer(record, lineterminator="\n")
        for name, *about in filter(None, csv.reader(peek(info / "RECORD").splitlines())):
            path = Path(os.path.normpath(info.parent / name))
            if path in contents:
                about = [record_hash(path), str(len(contents[path]))]
            writer.writerow([name, *about])
        _rewrite(info / "RECORD", record.getvalue().encode(errors="surrogateescape"))


def _rewrite(path: Path, data: bytes) -> None:
    path = long(path)
    mode = path.stat().st_mode
    path.unlink()  # It may be a hard link into uv's cache.
    path.write_bytes(data)
    path.chmod(mode)


def record_hash(path: Path) -> str:
    digest = bytes.fromhex(file_sha256(path))
    return "sha256=" + base64.urlsafe_b64encode(digest).decode().rstrip("=")


def conda_owners(interpreter: Interpreter) -> Mapping[str, str]:
    """The conda package that owns each file."""
    return _conda_owners(interpreter.root) if interpreter.kind == "conda" else {}


@cache
def _conda_owners(root: Path) -> dict[str, str]:
    owners: dict[str, str] = {}
    for name in children(root / "conda-meta"):
        try:
            record = json.loads(peek(root / "conda-meta" / name))
            for file in record["files"]:
                owners[os.path.normpath(f"{root}/{file}")] = record["name"]
        except (ValueError, KeyError, TypeError):  # Such as `history`.
            continue
    return owners
