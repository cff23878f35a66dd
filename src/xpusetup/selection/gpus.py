"""GPUs by the names that people write, and what each stack says of them."""

import difflib
import re
from collections.abc import Iterable, Iterator

from packaging.version import Version

from xpusetup.model import names
from xpusetup.model.errors import RequestError
from xpusetup.model.machine import Adapter
from xpusetup.model.matrix import Gpu, Matrix, Status
from xpusetup.model.stack import Stack
from xpusetup.model.text import listing
from xpusetup.model.versions import System, minor, public, version

REFUSED = ("unsupported", "jit_partial", "dropped")
_FILLER = {"intel", "r", "tm", "graphics", "gpu", "laptop", "data", "center"}
_PCI_ID = re.compile(r"(?:0x|8086:|dev_)([0-9a-f]{4})\b|^(?![ab]\d{3}$)([0-9a-f]{4})$")


def _words(name: str) -> list[str]:
    words = re.findall(r"[a-z0-9]+", re.sub(r"\d+ ?gb\b", "", name.lower()))
    return [word for word in words if word not in _FILLER]


def _spellings(gpu: Gpu) -> Iterator[list[str]]:
    for name in (gpu.slug, *gpu.names):
        yield _words(name)
        short = name.partition("(")[0]
        family, _, models = short.strip().rpartition(" ")
        yield from (_words(f"{family} {model}") for model in models.split("/"))


def find_gpus(text: str, matrix: Matrix) -> tuple[Gpu, ...]:
    """Every GPU that a slug, a name or a PCI id can mean."""
    gpus, words = matrix.gpus.gpu, _words(text)
    if pci_id := _PCI_ID.search(text.strip().lower()):
        return with_pci_id(pci_id[1] or pci_id[2], matrix)
    if exact := [gpu for gpu in gpus if text.lower() in (gpu.slug, *gpu.pci_ids)]:
        return tuple(exact)
    for optional in ((), ("arc",), ("arc", "pro")):

        def key(spelling: list[str], optional: tuple[str, ...] = optional) -> str:
            return "".join(word for word in spelling if word not in optional)

        if key(words) and (found := [g for g in gpus if key(words) in map(key, _spellings(g))]):
            return tuple(found)
    if words and (found := [g for g in gpus if _words(g.slug)[: len(words)] == words]):
        return tuple(found)
    spelt = {"".join(s).removeprefix("arc"): gpu.slug for gpu in gpus for s in _spellings(gpu)}
    near = difflib.get_close_matches("".join(words).removeprefix("arc"), spelt, 3)
    slugs = [f"`{slug}`" for slug in dict.fromkeys(spelt[each] for each in near)]
    guess = f"Did you mean {listing(slugs, 'or')}? " if slugs else ""
    raise RequestError(
        f"`{text}` is not a GPU that the matrix knows", f"{guess}`xpusetup gpus` lists them."
    )


def with_pci_id(pci_id: str, matrix: Matrix) -> tuple[Gpu, ...]:
    known = tuple(gpu for gpu in matrix.gpus.gpu if pci_id in gpu.pci_ids)
    name = f"Intel GPU 0x{pci_id}"
    return known or (Gpu(f"0x{pci_id}", (name,), (pci_id,), False, "", "", "inferred"),)


def main_adapters(adapters: Iterable[Adapter], matrix: Matrix) -> list[tuple[Adapter, Gpu]]:
    """The adapters that a stack would run on: discrete cards, else unknown ones, else an iGPU."""
    pairs = []
    for adapter in adapters:
        gpus = with_pci_id(adapter.pci_id, matrix)
        named = (g for g in gpus if "".join(_words(g.slug)) in "".join(_words(adapter.name)))
        pairs.append((adapter, next(named, gpus[0])))
    discrete = [(adapter, gpu) for adapter, gpu in pairs if not gpu.integrated]
    return [(adapter, gpu) for adapter, gpu in discrete if gpu.torch] or discrete or pairs


def stack_status(gpu: Gpu, stack: Stack, system: System, matrix: Matrix) -> Status:
    if stack.framework == "tensorflow":
        return "unknown"
    return status(gpu, stack.version(names.TORCH) or "", stack.version(names.IPEX), system, matrix)


def status(gpu: Gpu, torch: str, ipex: str | None, system: System, matrix: Matrix) -> Status:
    rows = matrix.support.ipex.get(gpu.ipex) if ipex else matrix.support.torch.get(gpu.torch)
    release = version(public(ipex) if ipex else minor(torch))
    stated: list[tuple[Version, Status]] = sorted(
        (version(each), value)
        for row in rows or ()
        if (value := getattr(row, system)) != "unknown"
        for each in row.releases
    )
    earlier = [value for each, value in stated if each <= release]
    return earlier[-1] if earlier else stated[0][1] if stated else "unlisted"
