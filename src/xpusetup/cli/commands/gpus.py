"""`gpus`"""

from xpusetup.cli.groups import General
from xpusetup.model.outcome import Outcome
from xpusetup.model.versions import SYSTEM_NAMES, System
from xpusetup.stacks.known import installable
from xpusetup.stacks.support import stack_status

_SYSTEMS: tuple[System, ...] = ("linux", "wsl", "windows")


def gpus(*, general: General) -> Outcome:
    """List the GPUs that xpusetup knows."""
    matrix = general.matrix
    newest = installable(matrix)[0]
    rows, data = [("GPU", "Name", *(SYSTEM_NAMES[system] for system in _SYSTEMS))], []
    for gpu in matrix.gpus.gpu:
        support = {system: stack_status(gpu, newest, system, matrix) for system in _SYSTEMS}
        rows.append((gpu.slug, gpu.name, *support.values()))
        data.append(
            {
                "slug": gpu.slug,
                "names": gpu.names,
                "pci_ids": gpu.pci_ids,
                "integrated": gpu.integrated,
                "support": support,
            }
        )
    closing = f"Support is that of {newest.title}. `xpusetup stacks --gpu NAME` shows the others."
    return Outcome(table=tuple(rows), closing=(closing,), data={"gpus": data})
