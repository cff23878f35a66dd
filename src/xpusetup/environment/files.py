"""The files that each distribution owns, and whether they are intact."""

import base64
import contextlib
import csv
import io
import itertools
import json
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from installer.records import InvalidRecordEntry, parse_record_file

from xpusetup.disk import long, long_text
from xpusetup.files import children, file_sha256, peek
from xpusetup.model.environment import DamagedFile
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.inventory import Distribution

_TOP_MODULE = re.compile(r"(?m)^\w+/__init__\.py(?=,)")
_WORTH_A_THREAD = 10_000_000  # Bytes to hash.


class Row(NamedTuple):
    path: str  # Absolute. Strings, as Path objects would double the time of a check.
    digest: str
    size: int | None


def record_rows(text: str) -> Iterator[tuple[str, str, str]]:
    """The path, the hash and the size in each row of a RECORD, less the damaged rows."""
    lines = iter(text.splitlines())
    while True:  # The reader gives up at a bad row, so a new one takes the lines after it.
        with contextlib.suppress(InvalidRecordEntry, csv.Error):
            yield from parse_record_file(lines)
            return


def recorded(info: Path, *, site: Path | None = None) -> list[Row]:
    """`site` is the folder that the dist-info belongs in, if it lies elsewhere."""
    start = str(site or info.parent)
    return [
        Row(os.path.normpath(f"{start}/{path}"), digest, int(size) if size.isdecimal() else None)
        for path, digest, size in record_rows(peek(info / "RECORD"))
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


def damaged(info: Path, *, deep: bool) -> list[DamagedFile]:
    """Each file that differs from RECORD: by its size or, if `deep`, by its hash."""
    metadata, fault = str(info), partial(_fault, deep=deep)
    small: list[Row] = []
    large: list[Row] = []
    for row in recorded(info):
        if row.size is not None and not (
            row.path.endswith(".pyc") or row.path.startswith(metadata)
        ):
            (large if deep and row.size > _WORTH_A_THREAD else small).append(row)
    with ThreadPoolExecutor() as pool:
        meanwhile = pool.map(fault, large)
        return list(filter(None, itertools.chain(map(fault, small), meanwhile)))


def _fault(row: Row, *, deep: bool) -> DamagedFile | None:
    path, digest, size = row
    try:
        if (actual := os.stat(long_text(path)).st_size) != size:  # noqa: PTH116
            problem = f"has {actual:,} bytes, not {size:,}"
            return DamagedFile(path=path, problem=problem, may_be_meant=actual > 0)
        if deep and digest.startswith("sha256=") and record_hash(Path(path)) != digest:
            problem = "has other content than was installed"
            return DamagedFile(path=path, problem=problem, may_be_meant=True)
    except FileNotFoundError:
        return DamagedFile(path=path, problem="is missing", missing=True)
    except OSError:
        return DamagedFile(path=path, problem="is unreadable")
    return None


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
    first: dict[str, tuple[str, str]] = {}  # By path, a distribution and its hash.
    claims: dict[str, dict[str, str]] = {}  # The hash of each, where there are several.
    for each in distributions if involving else ():
        for path, digest, _ in recorded(each.info) if each.info else ():
            if not digest or path.endswith(".pyc"):
                continue
            if path in first:
                claims.setdefault(path, dict([first[path]]))[each.name] = digest
            else:
                first[path] = each.name, digest
    shared = defaultdict(list)
    for path, digests in claims.items():
        if len(set(digests.values())) > 1:
            shared[tuple(sorted(digests))].append(path)
    return {names: shared[names] for names in shared if not set(names).isdisjoint(involving)}


def rewrite_recorded(infos: Iterable[Path], contents: Mapping[Path, bytes]) -> None:
    """Give files new content, and bring their rows in these distributions' RECORDs up to date."""
    for path, data in contents.items():
        _rewrite(path, data)
    for info in infos:
        record = io.StringIO()
        writer = csv.writer(record, lineterminator="\n")
        for name, *about in record_rows(peek(info / "RECORD")):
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


def has_hash(path: Path, digest: str) -> bool:
    try:
        return bool(digest) and record_hash(path) == digest
    except OSError:
        return False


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
