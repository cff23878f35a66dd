"""Read and write pylock.toml (PEP 751)."""

import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tomli_w
from packaging import pylock
from packaging.markers import Marker
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from xpusetup import frameworks
from xpusetup.files import looking_at, read_toml, replace_file
from xpusetup.matrix.decode import DecodeError, decode
from xpusetup.model.errors import RequestError
from xpusetup.model.lock import LOCK_SCHEMA, Entry, Lock, LockTable, name_in
from xpusetup.planning.locks import MARKERS

_HINT = "Restore it from version control, or delete it and run `xpusetup lock` again."


def require_lock_name(path: Path) -> None:
    if not re.fullmatch(r"pylock\.([^.]+\.)?toml", path.name):
        hint = "Name it `pylock.toml` or `pylock.NAME.toml`."
        raise RequestError(f"uv and pip would not take {path.name} for a lock", hint)


def read_lock(path: Path) -> Lock:
    with looking_at(path):
        if path.is_dir():
            path /= "pylock.toml"
        if not path.exists():
            hint = "Check the path, or make the lock with `xpusetup lock`."
            raise RequestError(f"{path} does not exist", hint)
    data = read_toml(path, _HINT)
    tool = data.get("tool")
    table = tool.get("xpusetup") if isinstance(tool, dict) else None
    if not isinstance(table, dict):
        hint = "Another tool wrote or rewrote it. Install it with uv, or delete it and run `xpusetup lock`."
        raise RequestError(f"{path} has no [tool.xpusetup] table", hint)
    if isinstance(schema := table.get("schema"), int) and schema > LOCK_SCHEMA:
        message = f"{path} has schema {schema}, and this xpusetup reads {LOCK_SCHEMA}"
        raise RequestError(message, "Upgrade xpusetup.")
    if isinstance(packages := data.get("packages"), list):
        for package in packages:
            _require_plain_files(package, path)
    try:
        entries = tuple(pylock.Pylock.from_dict(data).packages)
        return Lock(path, _decode_table(table), entries)
    except (pylock.PylockValidationError, DecodeError) as error:
        raise RequestError(f"{path} is not a valid lock: {error}", _HINT) from None


def write_lock(lock: Lock, *, copy_of: Path | None = None) -> None:
    lock.path.parent.mkdir(parents=True, exist_ok=True)
    replace_file(lock.path, render(lock.table, lock.entries).encode(), copy_of=copy_of)


def render(table: LockTable, entries: Sequence[Entry]) -> str:
    lock = pylock.Pylock(
        lock_version=Version("1.0"),
        environments=[Marker(MARKERS[platform]) for platform in table.platforms],
        requires_python=SpecifierSet(f"=={table.python}.*"),
        created_by="xpusetup",
        packages=list(entries),
        tool={"xpusetup": _encode_table(table)},
    )
    document = dict(lock.to_dict())
    document["packages"] = document.pop("packages")  # Last, so that the request is seen first.
    return tomli_w.dumps(document)


def _decode_table(data: object) -> LockTable:
    table = decode(LockTable, data, "tool.xpusetup")
    named = {"framework": table.framework, "request.framework": table.request.framework}
    for key, name in named.items():
        if name is not None and name not in frameworks.NAMES:
            problem = f"must be one of {', '.join(frameworks.NAMES)}"
            raise DecodeError(f"tool.xpusetup.{key}", problem)
    return table


def _encode_table(table: LockTable) -> dict[str, Any]:
    def without_defaults(fields: list[tuple[str, Any]]) -> dict[str, Any]:
        return {key: value for key, value in fields if value}

    encoded = dataclasses.asdict(table, dict_factory=without_defaults)
    request = encoded.setdefault("request", {})
    if table.request.files:
        request["files"] = [path.as_posix() for path in table.request.files]
    return encoded


def _require_plain_files(package: Any, path: Path) -> None:
    """A bundle writes files under these names, so they are checked before anything else."""
    files = []
    try:
        sources = [package[key] for key in ("sdist", "archive") if key in package]
        for file in (*package.get("wheels", ()), *sources):
            located_name = name_in(url=file.get("url"), path=file.get("path"))
            files.append((str(file.get("name") or located_name), str(file["hashes"]["sha256"])))
    except (AttributeError, KeyError, TypeError):
        raise RequestError(f"{path} lists a file without a name or a SHA-256", _HINT) from None
    for name, digest in files:
        plain = re.fullmatch(r"\w[\w.+!-]*", name, re.ASCII)
        if not (plain and re.fullmatch(r"[0-9a-f]{64}", digest)):
            message = f"{path} lists a file with an unsafe name or a bad hash: {name}"
            raise RequestError(message, _HINT)
