"""Does a lock suit the machine that installs it, and the application in whose folder it lies?"""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from xpusetup.apps.checkouts import recognise
from xpusetup.apps.finder import Finder
from xpusetup.apps.needs import needs_of
from xpusetup.doctor.doctor import Doctor
from xpusetup.model import fixes
from xpusetup.model.catalog import finding
from xpusetup.model.findings import Finding
from xpusetup.model.inventory import Distribution, Inventory
from xpusetup.model.lock import LockTable
from xpusetup.model.machine import Adapter
from xpusetup.model.matrix import Matrix
from xpusetup.model.request import RequirementLine
from xpusetup.model.tables import Checkout
from xpusetup.model.text import Command, Shell, count, listing, quote, unique
from xpusetup.model.versions import driver_build, is_windows_driver, platform_of
from xpusetup.stacks.gpus import main_adapters


def machine_against_lock(
    adapters: Sequence[Adapter], table: LockTable, matrix: Matrix
) -> Iterator[Finding]:
    families = {gpu.family for gpu in matrix.gpus.gpu if gpu.slug in table.gpus}
    for adapter, gpu in main_adapters(adapters, matrix):
        if gpu.slug not in table.gpus and gpu.family not in families:
            summary = (
                f"The lock was made for {listing(table.gpus)}, and this machine has the {gpu.name}"
            )
            options = " ".join(f"--gpu {slug}" for slug in (*table.gpus, gpu.slug))
            fix = Command(f"xpusetup lock {options}")
            yield finding("lock-unsuited", "warning", summary, fix=fix)
        if adapter.windows_driver:
            yield from driver_against_lock(adapter.windows_driver, table, matrix)
    if table.untested:
        yield finding("stack-untested", "warning", f"{table.stack} was locked as untested")


def driver_against_lock(driver: str, table: LockTable, matrix: Matrix) -> Iterator[Finding]:
    windows = is_windows_driver(driver)
    need = table.drivers.get("windows" if windows else "linux")
    build = driver_build(driver)  # Level Zero prints one field fewer than a package does.
    if need and build < driver_build(need)[: len(build)]:
        summary = f"The lock asks for driver {need} or later, not {driver}"
        fix = f"Update the GPU driver. On that machine, `{fixes.DRIVER}` has the steps."
        yield finding("driver-too-old", "warning", summary, fix=fix)


def lock_against_application(
    lock: Path, locked: Iterable[str], python: str, finder: Finder, doctor: Doctor
) -> Iterator[Finding]:
    checkout = recognise(Path(), finder.applications) or finder.application_in(lock.parent)
    if not checkout:
        return
    distributions = tuple(Distribution(name=name, version="0") for name in locked)
    inventory = Inventory(
        platform=platform_of(doctor.computer.host.system),
        python=python,
        distributions=distributions,
    )
    lacking = [line for line in needs_of(checkout, inventory, doctor.matrix).missing if line.name]
    yield from lock_warning(checkout, lacking, doctor.computer.host.shell)


def lock_warning(
    checkout: Checkout, missing: Iterable[RequirementLine], shell: Shell
) -> Iterator[Finding]:
    """A lock holds what was asked for, whichever application's folder it lies in."""
    if lacking := unique(line.name for line in missing):
        application = checkout.application
        options = [
            f"-r {quote(checkout.folder / name, shell)}" for name in application.requirements
        ]
        options += [
            f"--with {quote(text, shell)}"
            for text in application.packages
            if not text.startswith("-")
        ]
        summary = f"The lock lacks {count(len(lacking), 'package')} that {checkout.title} needs"
        fix = Command(" ".join(["xpusetup lock", *options]))
        yield finding(
            "application-incomplete",
            "warning",
            summary,
            evidence=[listing(lacking)],
            packages=lacking,
            fix=fix,
        )
