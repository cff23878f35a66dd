"""`bundle`"""

import dataclasses
import shutil
from pathlib import Path
from typing import Any

from xpusetup import frameworks
from xpusetup.commands.context import Context
from xpusetup.diagnosis.locks import driver_against_lock
from xpusetup.files import children, file_sha256, peek, replace_file
from xpusetup.lockfile.document import read_lock, write_lock
from xpusetup.lockfile.entries import located
from xpusetup.model.errors import OperationError, RequestError
from xpusetup.model.lock import Entry, IndexFile, Lock
from xpusetup.model.outcome import Outcome
from xpusetup.model.text import count, listing, quote, size
from xpusetup.model.versions import SYSTEM_NAMES, Platform, System, platform_of
from xpusetup.planning.locks import filename, files_of, share
from xpusetup.planning.wheels import rank

_HEADER = "# pip install --no-index --no-deps --find-links . -r requirements.txt"


def bundle(
    context: Context,
    folder: Path,
    lock_path: Path,
    system: System | None,
    driver: str | None,
    dry_run: bool,
) -> Outcome:
    lock = read_lock(lock_path)
    only = lock.table.platforms[0] if len(lock.table.platforms) == 1 else context.host.system
    platform = platform_of(system or only)
    entries = [_one_wheel(entry, platform, lock) for entry in share(lock, platform).values()]
    if unbuilt := [entry["name"] for entry in entries if not entry["wheels"]]:
        hint = "Build a wheel of it with `uv build`, and lock that with `--with PATH`."
        raise RequestError(
            f"A bundle holds wheels only, and the lock has none for {listing(unbuilt)}", hint
        )
    _require_ours(folder, lock)
    wheels = {entry["name"]: entry["wheels"][0] for entry in entries}
    missing = [entry for entry in entries if not _is_whole(folder, entry["wheels"][0])]
    data = {"bundle": str(folder), "files": [filename(wheel) for wheel in wheels.values()]}
    findings = tuple(driver_against_lock(driver, lock.table, context.matrix)) if driver else None
    if dry_run:
        would = f"Would fetch {count(len(missing), 'wheel')} into {folder}."
        return Outcome(findings=findings, closing=(would,), data=data)

    folder.mkdir(parents=True, exist_ok=True)
    pins = [
        f"{e['name']}=={e['version']} --hash=sha256:{e['wheels'][0]['hashes']['sha256']}"
        for e in entries
    ]
    replace_file(folder / "requirements.txt", "\n".join([_HEADER, *pins, ""]).encode())
    for entry in located(context.installer, lock, missing, context.mirrors):
        _fetch(context, entry["wheels"][0], folder)
    if (folder / "pylock.toml").exists():  # What an earlier bundle here no longer needs.
        earlier = (file for entry in read_lock(folder).entries for file in files_of(entry))
        for name in set(map(filename, earlier)) - set(map(filename, wheels.values())):
            (folder / name).unlink(missing_ok=True)
    table = dataclasses.replace(lock.table, platforms=(platform,), indexes={})
    write_lock(Lock(folder / "pylock.toml", table, tuple(map(_local, entries))))

    total = sum((folder / filename(wheel)).stat().st_size for wheel in wheels.values())
    closing = [
        f"{folder} holds {count(len(wheels), 'wheel')} ({size(total)}) for {SYSTEM_NAMES[platform]} and Python {table.python}.",
        "Copy it to the other machine, and run there:",
        f"  xpusetup sync --lock {quote(folder.name + '/pylock.toml', windows=platform == 'windows')}",
        "Or, inside the folder, with only Python:",
        f"  python -m {_HEADER.removeprefix('# ')}",
    ]
    for framework in frameworks.linked(wheels):
        closing.append(
            f"pip leaves out {framework.title}'s runtime link, which `xpusetup sync` makes."
        )
    return Outcome(findings=findings, closing=tuple(closing), data=data)


def _one_wheel(entry: Entry, platform: Platform, lock: Lock) -> Entry:
    ranked = [(rank(filename(file), platform, lock.table.python), file) for file in files_of(entry)]
    fitting = sorted(
        ((place, file) for place, file in ranked if place is not None), key=lambda pair: pair[0]
    )
    wheels = [
        {k: v for k, v in file.items() if k in ("name", "url", "path", "hashes")}
        for _, file in fitting[:1]
    ]
    version = entry.get("version") or "".join(filename(wheel).split("-")[1] for wheel in wheels)
    return {"name": entry["name"], "version": version, "wheels": wheels} | {
        k: entry[k] for k in entry.keys() & {"index"}
    }


def _local(entry: Entry) -> Entry:
    (wheel,) = entry["wheels"]
    local = {"name": filename(wheel), "path": filename(wheel), "hashes": wheel["hashes"]}
    return {"name": entry["name"], "version": entry["version"], "wheels": [local]}


def _require_ours(folder: Path, lock: Lock) -> None:
    if folder.is_file():
        raise RequestError(f"{folder} is a file", "Name a new folder for the bundle.")
    ours = peek(folder / "requirements.txt").startswith(_HEADER)
    taken = {"requirements.txt", "pylock.toml"} & set(children(folder))
    if (taken and not ours) or (folder / "pylock.toml").resolve() == lock.path.resolve():
        message = f"{folder} holds {listing(sorted(taken))}, which a bundle would overwrite"
        raise RequestError(message, "Name a new folder for the bundle.")


def _is_whole(folder: Path, wheel: dict[str, Any]) -> bool:
    path = folder / filename(wheel)
    return path.is_file() and file_sha256(path) == wheel["hashes"]["sha256"]


def _fetch(context: Context, wheel: dict[str, Any], folder: Path) -> None:
    name = filename(wheel)
    if "url" in wheel:
        context.installer.client.download(
            IndexFile(name, wheel["url"], wheel["hashes"]["sha256"]), folder / name
        )
        return
    if file_sha256(Path(wheel["path"])) != wheel["hashes"]["sha256"]:
        raise OperationError(f"{wheel['path']} does not match its hash in the lock", "Lock again.")
    shutil.copyfile(wheel["path"], folder / name)
