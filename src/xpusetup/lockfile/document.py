"""Read and write pylock.toml (PEP 751)."""

import dataclasses
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import tomli_w
from packaging.pylock import Pylock, PylockValidationError

from xpusetup import frameworks
from xpusetup.files import looking_at, read_toml, replace_file
from xpusetup.matrix.decode import DecodeError, decode
from xpusetup.model.errors import RequestError
from xpusetup.model.lock import Entry, Lock, LockTable
from xpusetup.planning.locks import MARKERS, filename, files_of

SCHEMA = 1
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
    if isinstance(schema := table.get("schema"), int) and schema > SCHEMA:
        raise RequestError(
            f"{path} has schema {schema}, and this xpusetup reads {SCHEMA}", "Upgrade xpusetup."
        )
    for entry in data.get("packages", ()) if isinstance(data.get("packages"), list) else ():
        _require_plain_names(entry, path)
    try:
        Pylock.from_dict(data)
        return Lock(path, _decode_table(table), tuple(data["packages"]))
    except (PylockValidationError, DecodeError) as error:
        raise RequestError(f"{path} is not a valid lock: {error}", _HINT) from None


def _decode_table(data: object) -> LockTable:
    table = decode(LockTable, data, "tool.xpusetup")
    named = {"framework": table.framework, "request.framework": table.request.framework}
    for key, name in named.items():
        if name is not None and name not in frameworks.NAMES:
            problem = f"must be one of {', '.join(frameworks.NAMES)}"
            raise DecodeError(f"tool.xpusetup.{key}", problem)
    return table


def _require_plain_names(entry: Any, path: Path) -> None:
    try:
        found = [(filename(file), file["hashes"]["sha256"]) for file in files_of(entry)]
    except (AttributeError, KeyError, TypeError):
        raise RequestError(f"{path} lists a file without a name or a SHA-256", _HINT) from None
    for name, digest in found:
        plain = re.fullmatch(r"\w[\w.+!-]*", name, re.ASCII)
        if not (plain and re.fullmatch(r"[0-9a-f]{64}", str(digest))):
            raise RequestError(
                f"{path} lists a file with an unsafe name or a bad hash: {name}", _HINT
            )


def render(table: LockTable, entries: Iterable[Entry]) -> str:
    def compact(row: list[tuple[str, Any]]) -> dict[str, Any]:
        return {key: value for key, value in row if value}

    own = dataclasses.asdict(table, dict_factory=compact)
    if files := own.setdefault("request", {}).get("files"):
        own["request"]["files"] = [path.as_posix() for path in files]
    head = {
        "lock-version": "1.0",
        "environments": [MARKERS[platform] for platform in table.platforms],
        "requires-python": f"=={table.python}.*",
        "created-by": "xpusetup",
    }
    return tomli_w.dumps({**head, "tool": {"xpusetup": own}, "packages": list(entries)})


def write_lock(lock: Lock) -> None:
    lock.path.parent.mkdir(parents=True, exist_ok=True)
    replace_file(lock.path, render(lock.table, lock.entries).encode())
