"""`lock`"""

import dataclasses
from pathlib import Path
from typing import Annotated

from xpusetup.cli import options
from xpusetup.cli.groups import StackOptions
from xpusetup.cli.indexes import WithIndexes
from xpusetup.lock.locking import LockOptions, update_lock
from xpusetup.model.outcome import Outcome
from xpusetup.requirements.lines import editable


def lock(
    *,
    output: Annotated[
        Path | None,
        options.option(
            "--output",
            "-o",
            metavar="FILE",
            help="The lock to write. Default: this project's pylock.toml.",
        ),
    ] = None,
    without: Annotated[
        list[str] | None,
        options.option(
            "--without",
            metavar="NAME",
            help="Take a package or a file out of the recorded request.",
        ),
    ] = None,
    source: Annotated[
        Path | None,
        options.option("--from", metavar="PATH", help="Lock what this environment holds."),
    ] = None,
    upgrade: Annotated[
        bool, options.option("--upgrade", "-U", help="Move every package to its newest release.")
    ] = False,
    upgrade_package: Annotated[
        list[str] | None,
        options.option("--upgrade-package", "-P", metavar="NAME", help="Move this one."),
    ] = None,
    check: Annotated[
        bool, options.option("--check", help="Fail if the lock no longer matches its requirements.")
    ] = False,
    app: options.App = None,
    dry_run: options.DryRun = False,
    stack: StackOptions,
    pythons: options.Pythons = None,
    framework: options.Framework = None,
    packages: options.Packages = None,
    editables: options.Editables = None,
    files: options.Files = None,
    platforms: options.Platforms = None,
    driver: options.Driver = None,
    general: WithIndexes,
) -> Outcome:
    """Write a pylock.toml for Linux and Windows."""
    request = dataclasses.replace(
        stack.request,
        python=pythons[0] if pythons else None,
        framework=framework,
        packages=(*(packages or ()), *map(editable, editables or ())),
        files=tuple(files or ()),
        platforms=options.as_systems(platforms),
        driver=driver,
    )
    how = LockOptions(
        without=without or (),
        source=source,
        upgrade=upgrade,
        upgrade_packages=upgrade_package or (),
        check=check,
        dry_run=dry_run,
    )
    doctor, finder = general.doctor(), general.finder(app)
    with general.installer(finder.pip_prefix(source)) as installer:
        return update_lock(request, output, how, finder, installer, doctor)
