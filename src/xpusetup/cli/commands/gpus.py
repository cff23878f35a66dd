"""`gpus`"""

from xpusetup.cli import options
from xpusetup.cli.console import running
from xpusetup.model.matrix import Matrix
from xpusetup.model.outcome import Outcome
from xpusetup.model.versions import SYSTEM_NAMES, System
from xpusetup.stacks.known import installable
from xpusetup.stacks.support import stack_status

_SYSTEMS: tuple[System, ...] = ("linux", "wsl", "windows")


def gpus(
    *,
    matrix_folder: options.MatrixFolder = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """List the GPUs that xpusetup knows."""
    with running(as_json=as_json, verbose=verbose) as console:
        matrix = options.matrix(matrix_folder)
        console.finish(_listed(matrix))


def _listed(matrix: Matrix) -> Outcome:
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
