"""`gpus` and `stacks`"""

import dataclasses
from collections.abc import Sequence

from xpusetup.commands.context import Context
from xpusetup.commands.steps.describing import matrix_age
from xpusetup.model import names
from xpusetup.model.matrix import Matrix
from xpusetup.model.outcome import Outcome
from xpusetup.model.stack import Stack
from xpusetup.model.versions import SYSTEM_NAMES, System
from xpusetup.selection.gpus import REFUSED, find_gpus, stack_status
from xpusetup.selection.stacks import all_stacks, installable, windows_minimum

_SYSTEMS: tuple[System, ...] = ("linux", "wsl", "windows")


def gpus(context: Context) -> Outcome:
    matrix = context.matrix
    newest = installable(matrix)[0]
    rows, data = [("GPU", "Name", *(SYSTEM_NAMES[each] for each in _SYSTEMS))], []
    for gpu in matrix.gpus.gpu:
        support = {system: stack_status(gpu, newest, system, matrix) for system in _SYSTEMS}
        rows.append((gpu.slug, gpu.names[0], *support.values()))
        about = {
            "slug": gpu.slug,
            "names": gpu.names,
            "pci_ids": gpu.pci_ids,
            "integrated": gpu.integrated,
        }
        data.append({**about, "support": support})
    closing = (
        f"Support is that of {newest.title}. `xpusetup stacks --gpu NAME` shows the others.",
    )
    return Outcome(table=tuple(rows), closing=closing, data={"gpus": data})


def stacks(context: Context, gpu_names: Sequence[str]) -> Outcome:
    matrix = context.matrix
    chosen = [gpu for name in gpu_names for gpu in find_gpus(name, matrix)]
    rows, data, closing = [("Stack", "Python", "Systems", "Windows driver")], [], []
    for stack in all_stacks(matrix):
        statuses = {
            s: {stack_status(gpu, stack, s, matrix) for gpu in chosen} for s in stack.systems
        }
        suited = [system for system in stack.systems if not statuses[system] & set(REFUSED)]
        systems = [system for system in suited if not stack.unavailable(system)]
        if not suited:
            continue
        about = _about(stack, systems, matrix)
        data.append(
            about | ({"support": {s: sorted(statuses[s]) for s in systems}} if chosen else {})
        )
        if systems:
            shown = (
                SYSTEM_NAMES[s] + "".join(f" ({x})" for x in statuses[s] - {"validated"})
                for s in systems
            )
            driver = (
                windows_minimum(stack.version(names.TORCH), matrix)
                if "windows" in systems
                else None
            )
            pythons = " to ".join(dict.fromkeys([stack.pythons[0], stack.pythons[-1]]))
            rows.append((stack.title, pythons, ", ".join(shown), driver or ""))
        if "unavailable" in about:
            closing.append(f"  {stack.title}: {about['unavailable']}")
    results = [
        r for r in matrix.results.result if not chosen or r.gpu in {gpu.slug for gpu in chosen}
    ]
    tested = [
        f"  {r.stack} {'passed' if r.passed else 'failed'} on {r.gpu}, {SYSTEM_NAMES[r.system]}, {r.date}"
        for r in results
    ]
    return Outcome(
        table=tuple(rows) if data else (),
        findings=matrix_age(matrix) or None,
        closing=(
            *([] if data else ["No stack supports that GPU."]),
            *(["Recognised, but not installed:", *closing, ""] if closing else []),
            *(
                ["Results from real GPUs:", *tested]
                if tested
                else ["No results from real GPUs have been recorded."]
            ),
        ),
        data={"stacks": data, "results": [dataclasses.asdict(each) for each in results]},
    )


def _about(stack: Stack, systems: list[System], matrix: Matrix) -> dict[str, object]:
    reason = next(filter(None, map(stack.unavailable, stack.systems)), None)
    driver = windows_minimum(stack.version(names.TORCH), matrix)
    return {
        "title": stack.title,
        "framework": stack.framework,
        "python": stack.pythons,
        "platforms": systems,
        "installable": bool(systems),
        "packages": {name: pin.version for name, pin in stack.pins("linux").items()},
        **({"windows_driver": driver} if driver else {}),
        **({"unavailable": reason} if reason else {}),
    }
