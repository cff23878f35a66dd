"""`bundle`"""

from pathlib import Path

from xpusetup import frameworks
from xpusetup.commands.context import Context
from xpusetup.diagnosis.locks import driver_against_lock
from xpusetup.installer.forecast import forecast, total
from xpusetup.lockfile.bundle import (
    PIP_COMMAND,
    begin_bundle,
    fetch_wheel,
    finish_bundle,
    holds,
    require_bundle_folder,
)
from xpusetup.lockfile.document import read_lock
from xpusetup.lockfile.locating import located, remote_files
from xpusetup.model.lock import filename
from xpusetup.model.outcome import Outcome
from xpusetup.model.request import Sources
from xpusetup.model.text import Command, Shell, count, quote, size
from xpusetup.model.versions import SYSTEM_NAMES, System
from xpusetup.planning.bundles import bundle_entries, bundle_platform, wheel_of


def bundle(
    context: Context,
    folder: Path,
    lock_path: Path,
    *,
    system: System | None,
    driver: str | None,
    dry_run: bool,
) -> Outcome:
    lock = read_lock(lock_path)
    platform = bundle_platform(lock.table, context.host, system)
    entries = bundle_entries(lock, platform)
    require_bundle_folder(folder, lock)
    with context.reporter.working(f"Checking what {folder} holds"):
        missing = [entry for entry in entries if not holds(folder, wheel_of(entry))]
    files = [filename(wheel_of(entry)) for entry in entries]
    outcome = Outcome(data={"bundle": str(folder), "files": files})
    if driver:
        outcome = outcome.also_finding(driver_against_lock(driver, lock.table, context.matrix))
    if dry_run:
        return outcome.closing_with(f"Would fetch {count(len(missing), 'wheel')} into {folder}.")

    begin_bundle(folder, entries)
    placed = located(context.installer, lock, missing, context.mirrors)
    length = total(context.installer.client_for(Sources(), hasty=True).length, remote_files(placed))
    for line in forecast(length, [folder], unpacks=False):
        context.reporter.progress(line)
    for entry in placed:
        fetch_wheel(context.installer, wheel_of(entry), folder)
    finish_bundle(folder, lock.table, entries, platform)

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
    for framework in frameworks.linked([entry.name for entry in entries]):
        closing.append(
            f"pip leaves out {framework.title}'s runtime link, which `xpusetup sync` makes."
        )
    return outcome.closing_with(*closing)
