"""The installed versions that a text shows: pip list, pip freeze, conda list or collect_env."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from xpusetup import frameworks
from xpusetup.diagnosis.text.squashed import line_at
from xpusetup.model import names
from xpusetup.model.inventory import Distribution, Inventory
from xpusetup.model.matrix import Matrix
from xpusetup.model.versions import Platform, label, public

_ROW = re.compile(
    r"(?<![\w./\\-])(?P<name>[a-z][a-z_\\-]{1,45})"
    r"(?P<between>==|[ \t]{1,60}| version:? |: )(?P<version>\d{1,4}\.\d[\w.+]{0,40})"
)
# A real freeze lists the core's own requirements. A requirements file looks the same without them.
_FREEZE_MARKS = ("[pip3]", "mpmath==", "markupsafe==")
_ALIASES = {member.alias: member.name for member in frameworks.MEMBERS if member.alias}


@dataclass(frozen=True, kw_only=True)
class Listing:
    inventory: Inventory
    quotes: dict[str, str]  # The line that shows each package.
    certain: bool  # False if the text shows two states, or may show wishes rather than facts.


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
    may_be_wishes = frozen and not any(mark in lowered for mark in _FREEZE_MARKS)
    return Listing(
        inventory=inventory,
        quotes={name: line_at(text, position) for name, position in positions.items()},
        certain=all(map(_agree, seen.values())) and not may_be_wishes,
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
