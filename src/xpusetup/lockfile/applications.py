"""Hold a lock against the application in whose folder it is written or installed."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from xpusetup.applications.checkouts import recognise
from xpusetup.applications.needs import needs_of
from xpusetup.doctor.doctor import Doctor
from xpusetup.model.applications import Application
from xpusetup.model.findings import Finding
from xpusetup.model.inventory import Distribution, Inventory
from xpusetup.model.versions import platform_of
from xpusetup.planning.applications import lock_warning


def lock_against_application(
    lock: Path, locked: Iterable[str], python: str, rows: Sequence[Application], doctor: Doctor
) -> Iterator[Finding]:
    checkout = recognise(Path(), rows) or recognise(lock.parent, rows)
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
