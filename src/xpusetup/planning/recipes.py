"""What to tell uv about an environment that already has a stack."""

import dataclasses
from collections.abc import Collection

from xpusetup.diagnosis.packages import requirements, runs_on_xpu
from xpusetup.model import names
from xpusetup.model.environment import Inventory
from xpusetup.model.matrix import IndexName, Matrix
from xpusetup.model.stack import Pin, Recipe
from xpusetup.model.versions import allows, label, public
from xpusetup.selection.stacks import all_stacks


def index_of(name: str, version: str) -> IndexName | None:
    if name in (names.IPEX, names.TORCH_CCL) or label(version) not in ("", names.XPU_LABEL):
        return "intel"
    return "pytorch" if label(version) or names.is_xpu_triton(name) else None


def held(inventory: Inventory, matrix: Matrix, replace: Collection[str] = ()) -> Recipe:
    """The installed stack, whether the matrix knows it or not. `replace` names misfit companions."""
    own = {name: d.version for name, d in inventory.by_name.items() if d.origin == "environment"}
    versions = {
        n: v for n, v in own.items() if n in matrix.member_names and not names.is_xpu_triton(n)
    }
    torch = inventory.torch
    if not (torch and runs_on_xpu(inventory) and names.TORCH in versions):
        extras = {names.ITEX: (names.XPU_LABEL,)}
        kept = {
            **versions,
            **{n: v for n, v in own.items() if n in matrix.runtime_names and names.ITEX in own},
        }
        return Recipe(
            tuple(Pin(name, each, extras=extras.get(name, ())) for name, each in kept.items())
        )

    # Of several dist-infos, the files tell which one is live.
    copies = [d for d in inventory.own if d.name == names.TORCH]
    live = next((d for d in copies if d.version == torch.version), copies[0])
    versions[names.TORCH] = live.version

    ipex = matrix.ipex.find(own.get(names.IPEX, "0"))
    known = [s for s in all_stacks(matrix) if s.version(names.TORCH) == live.version]
    fitting = {name: pin for s in known for name, pin in s.pins(inventory.platform).items()}
    optional = [fitting.get(name, Pin(name, None, "pytorch")) for name in names.COMPANIONS]
    twice = {name for name in names.COMPANIONS if sum(d.name == name for d in inventory.own) > 1}
    misfits = {*replace, *twice}
    pins = [Pin(n, v, index_of(n, v)) for n, v in versions.items() if n not in misfits]
    for name, needed in requirements(live, inventory).items():
        if names.is_xpu_triton(name):
            offered = (own.get(name), fitting[name].version if name in fitting else None)
            fits = (each for each in offered if each and allows(needed.specifier, each))
            pins.append(Pin(name, next(fits, None), "pytorch"))
    return Recipe(
        (*pins, *(pin for pin in optional if pin.name in misfits)),
        ipex.requires if ipex else (),
        tuple(f"{name}=={pin}" for name, pin in ipex.overrides.items()) if ipex else (),
        tuple(pin for pin in optional if pin.name not in {*versions, *misfits}),
    )


def needing_index(recipe: Recipe, inventory: Inventory, reinstall: Collection[str]) -> Recipe:
    """Leave the index out of it for what is installed already: that index may be gone."""
    installed = {(each.name, each.version) for each in inventory.own if each.name not in reinstall}

    def routed(pin: Pin) -> Pin:
        if (pin.name, pin.version) in installed:
            return dataclasses.replace(pin, index=None)
        unlabelled = pin.name in (names.TORCH, *names.COMPANIONS) and not pin.index
        if unlabelled and runs_on_xpu(inventory):  # The default index's would be a CUDA build.
            return Pin(pin.name, f"{public(pin.version or '')}+{names.XPU_LABEL}", "pytorch")
        return pin

    return dataclasses.replace(recipe, pins=tuple(map(routed, recipe.pins)))
