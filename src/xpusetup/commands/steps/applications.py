"""Hold a lock against the application in whose folder it is written or installed."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from xpusetup.applications.checkouts import recognise
from xpusetup.commands.context import Context
from xpusetup.model.findings import Finding
from xpusetup.model.inventory import Distribution, Inventory
from xpusetup.model.versions import platform_of
from xpusetup.planning.applications import lock_warning


def lock_against_application(
    context: Context, lock: Path, locked: Iterable[str], python: str
) -> Iterator[Finding]:
    rows = context.known_applications
    checkout = recognise(Path(), rows) or recognise(lock.parent, rows)
    if not checkout:
        return
    from xpusetup.applications.needs import needs_of  # It loads the readers of requirements.

    distributions = tuple(Distribution(name=name, version="0") for name in locked)
    inventory = Inventory(
        platform=platform_of(context.host.system), python=python, distributions=distributions
    )
    lacking = [line for line in needs_of(checkout, inventory, context.matrix).missing if line.name]
    yield from lock_warning(checkout, lacking, context.host.shell)
