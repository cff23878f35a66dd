"""What a text shows. Each clue comes with the line that shows it."""

import contextlib
import itertools
import re
from collections.abc import Iterator

from xpusetup.doctor.checks import packages
from xpusetup.doctor.explain.listings import Listing, Squashed, line_at, squash
from xpusetup.model.errors import RequestError
from xpusetup.model.matrix import Gpu, Matrix
from xpusetup.model.text import matches
from xpusetup.stacks import frameworks
from xpusetup.stacks.gpus import can_run_a_stack, find_gpus
from xpusetup.stacks.matrix.signatures import Signatures
from xpusetup.stacks.support import is_newer_than

Clues = Iterator[tuple[str, str]]
# Those that are worked out here, where clues.toml has the others.
DERIVED = (
    "runtime-library-missing",
    "large-allocation-that-fits",
    "toolkit-stack",
    "wheel-stack",
    "gpu-refused",
    "gpu-newer-than-stack",
)
_MOST_MATCHES = 1000
_MISSING = re.compile(
    rb":cannotopensharedobject|=notfound|(?<=\.dll)(wasnotfound|\(notfound|\(whichisneeded)"
)
_SIZE = rb"(\d{1,6}(?:\.\d{1,3})?)(gib|mib|kib|bytes)"
_ASKED = re.compile(rb"triedtoallocate" + _SIZE)
_CAPACITY = re.compile(rb"totalcapacityof" + _SIZE + rb"|" + _SIZE + rb"totalcapacity")
_IN_USE = re.compile(_SIZE + rb"(?:isallocatedby|alreadyallocated)")
_GIB_IN = {b"gib": 1, b"mib": 1 / 1024, b"kib": 1 / 1024**2, b"bytes": 1 / 1024**3}
LIMIT_IN_GIB = 4
_GPU = re.compile(
    rb"(?:8086:|graphics\[0x|deviceid=0x|8086&dev)(?P<id>[0-9a-f]{4})"
    rb"|arc(?:\(tm\))?(?P<model>(?:pro)?[ab]\d{2,3}|1[34]0[vt])"
)


def written_clues(text: Squashed, signatures: Signatures, matrix: Matrix) -> Clues:
    for name, words in signatures.words.items():
        if word := re.search(rf"(?i)(?<![a-z])({'|'.join(words)})(?![a-z])", text.text):
            yield name, line_at(text.text, word.start())
    for name, phrases in signatures.phrases.items():
        for phrase in phrases:
            if (offset := _find(phrase, text)) >= 0:
                yield name, text.quote(offset)
                break
    for name, pattern in signatures.patterns.items():
        if match := re.search(pattern.encode(), text.data):
            yield name, text.quote(match.start())
    yield from _missing_runtime_library(text, matrix)
    yield from _large_allocation(text)


def _find(phrase: str, text: Squashed) -> int:
    if not phrase.endswith("'"):
        return text.data.find(squash(phrase))
    found = itertools.islice(re.finditer(re.escape(squash(phrase)), text.data), _MOST_MATCHES)
    return next((match.start() for match in found if text.name_ends_at(match.end() - 1)), -1)


def stack_clues(text: Squashed, listed: Listing, matrix: Matrix) -> Clues:
    """What the matrix knows of the versions and the GPUs that are named."""
    framework = frameworks.with_xpu_core(listed.inventory)
    if packages.toolkit_needed(listed.inventory, matrix):
        yield "toolkit-stack", listed.quotes.get(frameworks.DEFAULT.extension.name, "")
    elif framework:
        yield "wheel-stack", listed.quotes[framework.name]
    named = dict(_named_gpus(text, matrix))
    capable = [gpu for gpu in named if can_run_a_stack(gpu, matrix)]
    if named and not capable:
        yield "gpu-refused", text.quote(min(named.values()))
    for gpu in capable if framework else ():
        if is_newer_than(gpu, listed.inventory, listed.inventory.platform, matrix):
            yield "gpu-newer-than-stack", text.quote(named[gpu])


def _missing_runtime_library(text: Squashed, matrix: Matrix) -> Clues:
    patterns = itertools.chain.from_iterable(matrix.libraries.packages.values())
    squashed_patterns = [f"*{pattern.replace('_', '')}" for pattern in patterns]
    for match in itertools.islice(_MISSING.finditer(text.data), _MOST_MATCHES):
        before = text.data[max(0, match.start() - 40) : match.start()].decode()
        if matches(re.split("[:=]", before)[-1], squashed_patterns):
            yield "runtime-library-missing", text.quote(match.start())
            return


def _large_allocation(text: Squashed) -> Clues:
    """An allocation of 4 GiB or more was refused, although the memory was there."""
    asked = _ASKED.search(text.data)
    if not asked:
        return
    rest = text.data[asked.end() : asked.end() + 300]
    capacity, in_use = _CAPACITY.search(rest), _IN_USE.search(rest)
    free = _gib(capacity) - (_gib(in_use) if in_use else 0) if capacity else float("inf")
    if LIMIT_IN_GIB <= _gib(asked) < free:
        yield "large-allocation-that-fits", text.quote(asked.start())


def _gib(size: re.Match[bytes]) -> float:
    number, unit = filter(None, size.groups())
    return float(number) * _GIB_IN[unit]


def _named_gpus(text: Squashed, matrix: Matrix) -> Iterator[tuple[Gpu, int]]:
    """Only those that the matrix knows, as most of Intel's PCI ids are no GPUs."""
    first: dict[str, int] = {}
    for match in itertools.islice(_GPU.finditer(text.data), _MOST_MATCHES):
        name = b"0x" + match["id"] if match["id"] else b"arc " + match["model"]
        first.setdefault(name.decode(), match.start())
    for written, offset in first.items():
        with contextlib.suppress(RequestError):
            yield from ((gpu, offset) for gpu in find_gpus(written, matrix) if gpu.family)
