"""Search a text however it was wrapped or mangled, also for the versions that `pip list` and the like show."""

import bisect
import itertools
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from xpusetup.model import names
from xpusetup.model.inventory import Distribution, Inventory
from xpusetup.model.matrix import Matrix
from xpusetup.model.urls import redact
from xpusetup.model.versions import Platform, label, public
from xpusetup.stacks import frameworks

_COLOUR = re.compile(r"(?:\x1b|\\u001b|\\x1b|\\033|←)\[[0-9;]{0,40}[A-Za-z]")
_NOISE = bytes([*range(33), *range(127, 256), *b"_\\/'\"`*>|"])
_BLOCK, _WHOLE_LINE, _CONTEXT = 4096, 400, 120
_ROW = re.compile(
    r"(?<![\w./\\-])(?P<name>[a-z][a-z_\\-]{1,45})"
    r"(?P<between>==|[ \t]{1,60}| version:? |: )(?P<version>\d{1,4}\.\d[\w.+]{0,40})"
)
_NAME_GOES_ON = re.compile(r"[.\\]?\w")
# A real freeze lists the core's own requirements. A requirements file looks the same without them.
_FREEZE_MARKS = ("[pip3]", "mpmath==", "markupsafe==")
_ALIASES = {member.alias: member.name for member in frameworks.MEMBERS if member.alias}


def squash(text: str) -> bytes:
    return text.encode(errors="ignore").translate(None, _NOISE).lower()


class Squashed:
    def __init__(self, text: str) -> None:
        self.text = _COLOUR.sub("", text).replace("\r\n", "\n").replace("\r", "\n")
        blocks = [squash(self.text[at : at + _BLOCK]) for at in range(0, len(self.text), _BLOCK)]
        self._starts = [0, *itertools.accumulate(map(len, blocks))]
        self.data = b"".join(blocks)

    def quote(self, offset: int) -> str:
        """The original line around an offset of the squashed text."""
        return line_at(self.text, self._position(offset))

    def name_ends_at(self, offset: int) -> bool:
        """Squashed, the `torch` of a quoted name looks the same as the start of `torchsde`."""
        return not _NAME_GOES_ON.match(self.text, self._position(offset) + 1)

    def _position(self, offset: int) -> int:
        block = bisect.bisect_right(self._starts, offset) - 1
        start = block * _BLOCK

        def kept_up_to(last: int) -> int:
            return self._starts[block] + len(squash(self.text[start : start + last + 1]))

        return start + bisect.bisect_right(range(_BLOCK), offset, key=kept_up_to)


def line_at(text: str, position: int) -> str:
    """A long line is cut only once it is redacted, as half a URL would not show its secret."""
    head = re.split("[\r\n]", text[max(0, position - _BLOCK) : position])[-1]
    tail = re.split("[\r\n]", text[position : position + _BLOCK])[0]
    line = redact(head + tail)
    if len(line) <= _WHOLE_LINE:
        return line.strip()
    middle = min(len(redact(head)), len(line))
    before, after = line[:middle][-_CONTEXT:], line[middle:][:_CONTEXT]
    cut = ["..." if len(part) == _CONTEXT else "" for part in (before, after)]
    return f"{cut[0]}{before}{after}{cut[1]}".strip()


@dataclass(frozen=True, kw_only=True)
class Listing:
    inventory: Inventory
    quotes: dict[str, str]  # The line that shows each package.
    certain: bool  # False if the text shows two states, or may show requirements rather than facts.


def read_listing(text: str, platform: Platform, matrix: Matrix) -> Listing:
    # Lowering anything but ASCII could change the text's length, and so its offsets.
    lowered = text.lower() if text.isascii() else re.sub("[A-Z]+", lambda m: m[0].lower(), text)
    by_letters = _names_by_letters(matrix)
    seen: defaultdict[str, list[str]] = defaultdict(list)
    positions, frozen = {}, False
    for row in _ROW.finditer(lowered):
        name = by_letters.get(re.sub(r"[_\\-]", "", row["name"]))
        if name and _is_listed(lowered, row):
            seen[name].append(row["version"].rstrip("."))
            positions[name] = row.start()
            frozen = frozen or row["between"] == "=="

    inventory = Inventory(
        platform=platform,
        python=matrix.header.python.prefer,
        distributions=tuple(Distribution(name=name, version=_fullest(seen[name])) for name in seen),
        complete=False,
    )
    for framework in frameworks.ALL:
        inventory = framework.complete_listing(inventory, matrix)
    may_be_requirements = frozen and not any(mark in lowered for mark in _FREEZE_MARKS)
    return Listing(
        inventory=inventory,
        quotes={name: line_at(text, position) for name, position in positions.items()},
        certain=all(map(_agree, seen.values())) and not may_be_requirements,
    )


def _names_by_letters(matrix: Matrix) -> dict[str, str]:
    rivals = frameworks.rivals(frameworks.NAMES)
    known = [*matrix.member_names, *matrix.runtime_names, *rivals, *names.CAPPED]
    return {name.replace("-", ""): name for name in known} | _ALIASES


def _fullest(versions: Sequence[str]) -> str:
    """collect_env prints a package twice, and only one line has the build's label."""
    labelled = [each for each in versions if label(each)]
    return (labelled or versions)[-1]


def _agree(versions: Sequence[str]) -> bool:
    labels = set(map(label, versions)) - {""}
    return len(set(map(public, versions))) == 1 and len(labels) < 2


def _is_listed(text: str, row: re.Match[str]) -> bool:
    """A version in a sentence, a command or a resolver's message is not an installed one."""
    before = text[max(0, row.start() - 40) : row.start()].rpartition("\n")[2]
    if "version" in row["between"] or ":" in row["between"]:
        return not before.strip(" >|")
    if row["name"] in _ALIASES:
        return False
    starts_line = re.fullmatch(r"[\s>|]*(\[pip3\]|\[conda\])?\s*", before)
    # A list whose lines ran together: the previous row's version stands just before.
    follows_row = row["between"] != "==" and re.search(r"[a-z] +\d+\.\d[\w.+]* +$", before)
    after = text[row.end() : row.end() + 12].lstrip(" ")
    in_a_sentence = after.startswith(("requires", "depends", "which", "is "))
    return bool(starts_line or follows_row) and not in_a_sentence
