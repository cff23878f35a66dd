"""`bundle`"""

from pathlib import Path
from typing import Annotated, Literal

from xpusetup.cli import options
from xpusetup.cli.indexes import WithIndexes
from xpusetup.lock.bundling import fill_bundle
from xpusetup.lock.document import read_lock
from xpusetup.machine.computer import Computer
from xpusetup.model.outcome import Outcome


def bundle(
    folder: Annotated[Path, options.argument(metavar="FOLDER", help="The folder to fill.")],
    *,
    lock: options.LockFile = None,
    platform: Annotated[
        Literal["linux", "windows", "wsl"] | None,
        options.option(
            "--platform",
            metavar="SYSTEM",
            help="linux, windows or wsl. Default: this one.",
            case_sensitive=False,
        ),
    ] = None,
    dry_run: options.DryRun = False,
    driver: options.Driver = None,
    general: WithIndexes,
) -> Outcome:
    """Download a lock's files for a machine with no network."""
    finder = general.finder()
    with general.installer(finder.pip_prefix()) as installer:
        stored, host = read_lock(lock or finder.lock()), Computer().host
        return fill_bundle(
            stored, folder, host, installer, system=platform, driver=driver, dry_run=dry_run
        )
