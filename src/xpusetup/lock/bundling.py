"""Fill a folder with the wheels of a lock, and build those that no index has."""

import dataclasses
import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from packaging import pylock
from packaging.utils import parse_wheel_filename

from xpusetup.files import file_sha256
from xpusetup.lock.bundle import (
    PIP_COMMAND,
    begin_bundle,
    bundle_entries,
    bundle_platform,
    fetch_file,
    finish_bundle,
    holds,
    require_bundle_folder,
    require_suitable,
    wheel_of,
)
from xpusetup.lock.locating import for_builds, located, remote_files
from xpusetup.lock.warnings import driver_against_lock
from xpusetup.model.errors import OperationError, RequestError
from xpusetup.model.lock import Entry, Lock, filename, files_of
from xpusetup.model.machine import Host
from xpusetup.model.outcome import Outcome
from xpusetup.model.sources import Sources
from xpusetup.model.text import Command, Shell, count, listing, quote, size
from xpusetup.model.urls import Url
from xpusetup.model.versions import SYSTEM_NAMES, Platform, System, platform_of
from xpusetup.requirements.objections import require_buildable
from xpusetup.stacks import frameworks
from xpusetup.uv.index.forecast import forecast, total
from xpusetup.uv.installer import Installer
from xpusetup.uv.jobs import Job, Python
from xpusetup.uv.pythons import installed_pythons, pick


def fill_bundle(
    lock: Lock,
    folder: Path,
    host: Host,
    installer: Installer,
    *,
    system: System | None,
    driver: str | None,
    dry_run: bool,
) -> Outcome:
    platform = bundle_platform(lock.table, host, system)
    entries, unbuilt = bundle_entries(lock, platform)
    require_bundle_folder(folder, lock)
    if unbuilt:
        require_buildable(unbuilt, installer.settings.sources.policy, lock.path)
    with installer.reporter.working(f"Checking what {folder} holds"):
        missing = [entry for entry in entries if not holds(folder, wheel_of(entry))]
    warnings = driver_against_lock(driver, lock.table, installer.matrix) if driver else None
    outcome = Outcome(findings=None if warnings is None else tuple(warnings))
    if dry_run:
        building = f", and build {listing(each.name for each in unbuilt)}" if unbuilt else ""
        would = f"Would fetch {count(len(missing), 'wheel')} into {folder}{building}."
        return dataclasses.replace(outcome, data=_data(folder, entries)).closing_with(would)

    own_wheels = _built(lock, unbuilt, platform_of(host.system), installer)
    require_suitable(own_wheels, platform, lock.table.python)
    entries = sorted([*entries, *own_wheels], key=lambda entry: entry.name)
    begin_bundle(folder, entries)
    _fetch(lock, [*missing, *own_wheels], folder, installer)
    finish_bundle(folder, lock, entries, platform)

    outcome = dataclasses.replace(outcome, data=_data(folder, entries))
    files = [filename(wheel_of(entry)) for entry in entries]
    held = sum((folder / name).stat().st_size for name in files)
    wheels = f"{count(len(files), 'wheel')} ({size(held)})"
    shell: Shell = "powershell" if platform == "windows" else "posix"
    bundled_lock = quote(f"{folder.name}/pylock.toml", shell)
    closing = [
        f"{folder} holds {wheels} for {SYSTEM_NAMES[platform]} and Python {lock.table.python}.",
        "Copy it to the other machine, and run there:",
        Command(f"  xpusetup sync --lock {bundled_lock}"),
        "Or, inside the folder, with only Python:",
        Command(f"  python -m {PIP_COMMAND}"),
    ]
    if copies := [entry.name for entry in unbuilt if entry.directory]:
        closing.append(f"It holds {listing(copies)} as of now. After an edit, run this again.")
    for framework in frameworks.linked([entry.name for entry in entries]):
        closing.append(
            f"pip leaves out {framework.title}'s runtime link, which `xpusetup sync` makes."
        )
    return outcome.closing_with(*closing)


def _data(folder: Path, entries: Sequence[Entry]) -> dict[str, object]:
    return {"bundle": str(folder), "files": [filename(wheel_of(entry)) for entry in entries]}


def _built(
    lock: Lock, entries: Sequence[Entry], here: Platform, installer: Installer
) -> list[Entry]:
    """With the lock's Python, if it is installed. Pure Python comes out the same with any."""
    if not entries:
        return []
    python = pick(lock.table.python, installed_pythons(installer.matrix, installer.reporter))
    job = Job(
        sources=installer.search.sources(lock.table.sources),
        build_settings=lock.table.build_settings,
    )
    if here in lock.table.platforms and python.path:
        job = for_builds(job, lock, here, installer)
    return [
        built(installer, entry, job, python, installer.scratch_folder())
        for entry in located(installer, lock, entries)
    ]


def _fetch(lock: Lock, entries: Sequence[Entry], folder: Path, installer: Installer) -> None:
    placed = located(installer, lock, entries)
    length = total(installer.search.client_for(Sources(), hasty=True).length, remote_files(placed))
    forecast(installer.reporter, [folder], length, unpacks=False)
    for entry in placed:
        fetch_file(installer, wheel_of(entry), folder)


def built(installer: Installer, entry: Entry, job: Job, python: Python, folder: Path) -> Entry:
    """The entry with a wheel in this empty folder in place of its source.

    It is an archive, which `sync` knows by its hash: the next build can have the same version.
    """
    installer.reporter.progress(f"Building {entry.name}")
    source = _source(installer, entry, folder)
    job = dataclasses.replace(job, asked=(entry.name,))
    wheel = installer.build_wheel(source, job, python, folder / "wheel")
    archive = pylock.PackageArchive(path=wheel.as_posix(), hashes={"sha256": file_sha256(wheel)})
    return Entry(name=entry.name, version=parse_wheel_filename(wheel.name)[1], archive=archive)


def _source(installer: Installer, entry: Entry, folder: Path) -> Path:
    if entry.directory:
        return Path(entry.directory.path)
    tree = folder / "source"
    if vcs := entry.vcs:
        assert vcs.url
        with installer.reporter.working(f"Fetching {entry.name}"):
            check_out(Url(vcs.url), vcs.commit_id, tree)
        return tree / (vcs.subdirectory or "")
    file = files_of(entry)[-1]
    fetch_file(installer, file, folder)
    if not (entry.archive and entry.archive.subdirectory):
        return folder / filename(file)
    shutil.unpack_archive(folder / filename(file), tree)
    tops = list(tree.iterdir())
    return (tops[0] if len(tops) == 1 else tree) / entry.archive.subdirectory


def check_out(url: Url, commit: str, folder: Path) -> None:
    """With its history and its tags, from which many projects take their version."""
    if not re.fullmatch(r"[0-9a-f]{40,64}", commit):
        raise RequestError(f"`{commit}` is no commit of {url}", "Lock again.")
    git = shutil.which("git")
    if not git:
        raise OperationError(f"{url} needs git, which is not installed", "Install git.")

    def run(*arguments: str) -> None:
        subprocess.run(
            [git, "-C", folder, *arguments],
            check=True,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )

    folder.mkdir()
    try:
        run("clone", "--quiet", "--no-checkout", "--", url.reveal(), ".")
        try:
            run("cat-file", "-e", commit)
        except subprocess.CalledProcessError:  # It is on no branch, as that of a pull request.
            run("fetch", "--quiet", "origin", commit)
        run("checkout", "--quiet", "--detach", commit)
        run("submodule", "update", "--quiet", "--init", "--recursive")
    except subprocess.CalledProcessError as error:
        message = f"git cannot fetch commit {commit[:8]} of {url}.\n{error.stderr.strip()}"
        raise OperationError(message, "Check that `git clone` works for it here.") from None
