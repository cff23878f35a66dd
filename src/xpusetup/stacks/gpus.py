"""GPUs by the names that people write, and by a machine's adapters."""

import difflib
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from xpusetup.model.errors import RequestError
from xpusetup.model.machine import Adapter, Device, Machine
from xpusetup.model.matrix import Gpu, Matrix
from xpusetup.model.text import listing, matches, unique
from xpusetup.stacks import frameworks
from xpusetup.stacks.support import REFUSED

_FILLER = {"intel", "r", "tm", "graphics", "gpu", "laptop", "data", "center"}
# The words that people leave out of a name. A match that needs fewer of them left out wins.
_SKIPPED = ((), ("arc",), ("arc", "pro"))
_PROCESSOR = re.compile(r"(?i)ultra|\bcore\b|\bi[3579]\b")
# Also where it follows the tier with no space between, as in `ultra7258v`.
_PROCESSOR_NUMBER = re.compile(
    r"(?i)(?:(?<=ultra[3579])|(?<!\d)(?<!ultra))(\d{3,5}(?:[a-z]{1,2}\d?)?)\b"
)
_SPACE_IN_A_NUMBER = re.compile(r"(?i)(?<=\d{3}) (?=[a-z]{1,2}\d?\b)")  # As in `155 H`.
_OTHER_MAKERS = {
    *("nvidia", "geforce", "rtx", "gtx", "quadro", "tesla"),
    *("amd", "radeon", "qualcomm", "adreno"),
}
_MOBILE = re.compile(r"(?i)laptop|mobile|notebook")
_SERIES = re.compile(r"arc([a-z])(\d{3})([a-z]?)")
_LONGEST_NAME = 5  # In words.
_PCI_ID = re.compile(
    r"(?:0x|8086:|dev_|corporation device )([0-9a-f]{4})\b|^(?![ab]\d{3}$)([0-9a-f]{4})$"
)


def find_gpus(text: str, matrix: Matrix) -> tuple[Gpu, ...]:
    """Every GPU that a slug, a name, a PCI id or a processor's name can mean."""
    if pci_id := _PCI_ID.search(text.strip().lower()):
        return with_pci_id(pci_id[1] or pci_id[2], matrix)
    for found in _readings(text, matrix.gpus.gpu):
        if found:
            return tuple(found)
    if _PROCESSOR.search(text):
        message = f"xpusetup knows no GPU that is built into `{text}`"
        hint = "Name the GPU itself, as the system shows it. `xpusetup gpus` lists them."
        raise RequestError(message, hint)
    near = [f"`{slug}`" for slug in _near_misses(text, matrix.gpus.gpu)]
    guess = f"Did you mean {listing(near, word='or')}? " if near else ""
    message = f"`{text}` is not a GPU that xpusetup knows"
    raise RequestError(message, f"{guess}`xpusetup gpus` lists them.")


def named_gpus(texts: Iterable[str], matrix: Matrix) -> tuple[Gpu, ...]:
    found: list[Gpu] = []
    for text in texts:
        found += find_gpus(text, matrix)
    return unique(found)


def with_pci_id(pci_id: str, matrix: Matrix) -> tuple[Gpu, ...]:
    if known := tuple(gpu for gpu in matrix.gpus.gpu if pci_id in gpu.pci_ids):
        return known
    return (Gpu.unknown(pci_id),)


def mentions(text: str, gpu: Gpu) -> bool:
    return _joined(_words(gpu.slug)) in _joined(_words(text))


def _readings(text: str, gpus: Sequence[Gpu]) -> Iterator[list[Gpu]]:
    """The GPUs that a text names, from the strictest way of reading it to the loosest."""
    yield [gpu for gpu in gpus if text.lower() in (gpu.slug, *gpu.pci_ids)]
    words = _words(text)
    if _MOBILE.search(text):  # Its model has an M, which such a name may leave out.
        yield _with_model([re.sub(r"(?<=\d)$", "m", word) for word in words], gpus)
    for skipped in _SKIPPED:
        if wanted := _joined(words, skipped):
            yield [gpu for gpu in gpus if wanted in _spellings(gpu, skipped)]
    if words:
        yield [gpu for gpu in gpus if _words(gpu.slug)[: len(words)] == words]
    yield _with_model(words, gpus)
    if len(words) == 1 or _PROCESSOR.search(text):
        numbers = _PROCESSOR_NUMBER.findall(_SPACE_IN_A_NUMBER.sub("", text))
        yield [gpu for gpu in gpus if any(matches(each, gpu.processors) for each in numbers[:1])]
    else:  # lspci names a GPU that has no model by its processor's generation.
        unnumbered = [gpu for gpu in gpus if not re.search(r"\d", gpu.slug)]
        yield [gpu for gpu in unnumbered if set(words).issuperset(_words(gpu.slug))]


def _with_model(words: Sequence[str], gpus: Sequence[Gpu]) -> list[Gpu]:
    """Those whose model stands among other words, such as a maker's or an edition's."""
    is_intels = not {"arc", "pro"}.isdisjoint(words)
    if not is_intels and _OTHER_MAKERS.intersection(words):
        return []
    # Without both of its first words, a Pro card's model is that of other makers' products too.
    models = _models(gpus, _SKIPPED if is_intels else _SKIPPED[:2])
    found: list[Gpu] = []
    start = 0
    while start < len(words):
        ends = range(min(start + _LONGEST_NAME, len(words)), start, -1)
        end = next((each for each in ends if _joined(words[start:each]) in models), None)
        if end and re.fullmatch("[a-z]", _joined(words[end : end + 1])):
            return []  # That letter makes it another model.
        found += models[_joined(words[start:end])] if end else ()
        start = end or start + 1
    return list(unique(found))


def _models(gpus: Sequence[Gpu], ways: Iterable[Collection[str]]) -> dict[str, list[Gpu]]:
    """By each spelling that has a number. One that leaves out fewer words wins."""
    models: dict[str, list[Gpu]] = {}
    for skipped in ways:
        spelt = defaultdict(list)
        for gpu in gpus:
            for spelling in filter(re.compile(r"\d").search, _spellings(gpu, skipped)):
                spelt[spelling].append(gpu)
        models = spelt | models
    # People leave out the letter of the series, which is plain where no other has that number.
    of_a_series = list(filter(None, map(_SERIES.fullmatch, models)))
    for model in of_a_series:
        if all(other[1] == model[1] for other in of_a_series if other[2] == model[2]):
            models.setdefault(f"arc{model[2]}{model[3]}", models[model[0]])
    return models


def _near_misses(text: str, gpus: Sequence[Gpu]) -> tuple[str, ...]:
    slugs = {}
    for gpu in gpus:
        for spelling in _spellings(gpu):
            slugs[spelling.removeprefix("arc")] = gpu.slug
    near = difflib.get_close_matches(_joined(_words(text)).removeprefix("arc"), slugs, 3)
    return unique(slugs[spelling] for spelling in near)


def _spellings(gpu: Gpu, skipped: Collection[str] = ()) -> Iterator[str]:
    for name in (gpu.slug, *gpu.names):
        yield _joined(_words(name), skipped)
        family, _, models = name.partition("(")[0].strip().rpartition(" ")
        for model in models.split("/"):
            yield _joined(_words(f"{family} {model}"), skipped)


def _words(name: str) -> list[str]:
    without_memory = re.sub(r"\d+ ?gb\b", "", name.lower())
    spaced = re.sub(r"(?<=[a-z])(?=lake\b)|(?<=\d{3})(?=(?:le|oc)\b)", " ", without_memory)
    return [word for word in re.findall(r"[a-z0-9]+", spaced) if word not in _FILLER]


def _joined(words: Iterable[str], skipped: Collection[str] = ()) -> str:
    return "".join(word for word in words if word not in skipped)


def main_adapters(adapters: Collection[Adapter], matrix: Matrix) -> list[tuple[Adapter, Gpu]]:
    """The adapters that a stack would run on: discrete cards, else unknown ones, else an iGPU."""
    left_out = withheld_adapters(adapters, matrix)
    pairs = [pair for pair in _identified(adapters, matrix) if pair not in left_out]
    discrete = [(adapter, gpu) for adapter, gpu in pairs if not gpu.integrated]
    known = [(adapter, gpu) for adapter, gpu in discrete if gpu.family]
    capable = [(adapter, gpu) for adapter, gpu in known if can_run_a_stack(gpu, matrix)]
    return capable or known or discrete or pairs


def withheld_adapters(adapters: Collection[Adapter], matrix: Matrix) -> list[tuple[Adapter, Gpu]]:
    """Those that are unavailable on purpose. That is taken for a mistake if it leaves no other."""
    pairs = _identified(adapters, matrix)
    remains = any(not adapter.withheld and can_run_a_stack(gpu, matrix) for adapter, gpu in pairs)
    return [
        (adapter, gpu)
        for adapter, gpu in pairs
        if adapter.withheld and (remains or adapter.withheld == "virtual function")
    ]


def working_adapters(adapters: Collection[Adapter], matrix: Matrix) -> list[Adapter]:
    pairs = _identified(adapters, matrix)
    return [adapter for adapter, gpu in pairs if adapter.usable and can_run_a_stack(gpu, matrix)]


def can_run_a_stack(gpu: Gpu, matrix: Matrix) -> bool:
    framework = frameworks.DEFAULT
    newest = {framework.name: matrix.latest(framework.name)}
    return framework.gpu_status(gpu, newest, "linux", matrix) not in REFUSED


def _identified(adapters: Iterable[Adapter], matrix: Matrix) -> list[tuple[Adapter, Gpu]]:
    return [(adapter, _identify(adapter, matrix)) for adapter in adapters]


def gpu_names(machine: Machine, matrix: Matrix) -> list[str]:
    names = [gpu.name for _, gpu in main_adapters(machine.adapters, matrix)]
    return names or [device_name(device, matrix) for device in machine.level_zero.devices]


def device_name(device: Device, matrix: Matrix) -> str:
    """The matrix's name where it has one, as a driver may know a GPU only by its id."""
    gpu = _identify(device, matrix)
    return gpu.name if gpu.family else device.name


def _identify(seen: Adapter | Device, matrix: Matrix) -> Gpu:
    """Where several GPUs share an id, the name tells them apart."""
    gpus = with_pci_id(seen.pci_id, matrix)
    return next((gpu for gpu in gpus if mentions(seen.name, gpu)), gpus[0])
