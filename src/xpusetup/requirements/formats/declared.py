"""What such a file says, in one form, and the part of it that a user selects."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from xpusetup.model.errors import RequestError
from xpusetup.model.sources import PackageIndex, Sources
from xpusetup.model.text import listing

Entries = Sequence[str]  # Each as a line of a requirements.txt beside the file.


@dataclass(frozen=True, kw_only=True)
class Declared:
    file: Path
    name: str = ""
    required: Entries = ()
    # The extras and the groups. None if only a build of the project can tell them.
    optional: Mapping[str, Entries] | None = field(default_factory=dict)
    constraints: Entries = ()
    sources: Sources = field(default_factory=Sources)
    # The packages' own indexes that count only with an extra or a group, by its name.
    optional_indexes: Mapping[str, Sequence[PackageIndex]] = field(default_factory=dict)
    python: str = ""  # A specifier.
    remarks: Sequence[str] = ()  # What was left out or read in another way, and why.
    needs_a_build: bool = False  # Nothing else can tell what it requires.


def selecting(declared: Declared, names: Sequence[str]) -> Declared:
    """With these extras and groups among what is required."""
    file, optional = declared.file, declared.optional
    known: dict[str, Entries] = {
        canonicalize_name(name): entries for name, entries in (optional or {}).items()
    }
    wanted = [canonicalize_name(name) for name in names]
    unknown = [name for name in wanted if name not in known]
    selected = _selected(
        declared.name, declared.required, [each for each in wanted if each in known], known
    )
    indexes = [each for name in selected for each in declared.optional_indexes.get(name, ())]
    declared = dataclasses.replace(
        declared, sources=declared.sources | Sources(by_package=tuple(indexes))
    )
    if declared.needs_a_build or (unknown and optional is None):
        extras = f"[{','.join(unknown)}]" if unknown else ""
        whole = f"{file.absolute().parent.as_uri()}{extras}"
        groups = _expanded(declared.name, [], [name for name in wanted if name in known], known)
        remark = (
            f"{file} does not list all that it requires, so the project itself is built and "
            "installed, and its pins stay as they are"
        )
        return dataclasses.replace(declared, required=[whole, *groups], remarks=[remark])
    if unknown:
        hint = f"It has {listing(known)}." if known else "It has none. Leave out the brackets."
        raise RequestError(f"{file} has no extra or group named `{unknown[0]}`", hint)

    required = list(_expanded(declared.name, declared.required, wanted, known))
    remarks = list(declared.remarks)
    taken = set(map(_less_marker, required))
    others = [
        name
        for name in known
        if not taken.issuperset(map(_less_marker, _expanded(declared.name, [], [name], known)))
    ]
    if others:
        example = f"{file}[{others[0]}]"
        remarks.append(f'{listing(others)} ({file}): optional. `-r "{example}"` takes one')
    return dataclasses.replace(declared, required=required, remarks=remarks)


def _expanded(
    project: str, required: Entries, wanted: Iterable[str], optional: Mapping[str, Entries]
) -> Iterator[str]:
    """An extra takes in others by naming its own project, which no index need have."""
    entries, seen = list(required), set(wanted)
    for name in wanted:
        entries += optional[name]
    for entry in entries:
        itself = _itself(entry, project)
        if not itself:
            yield entry
            continue
        for extra in sorted({*map(canonicalize_name, itself.extras)} - seen):
            seen.add(extra)
            entries += [under(itself.marker, each) for each in optional.get(extra, ())]


def _selected(
    project: str, required: Entries, wanted: Iterable[str], optional: Mapping[str, Entries]
) -> list[str]:
    """These extras and groups, and those that they take in."""
    selected = ["", *wanted]
    for name in selected:
        for entry in optional.get(name, ()) if name else required:
            itself = _itself(entry, project)
            extras = map(canonicalize_name, itself.extras if itself else ())
            selected += [extra for extra in extras if extra not in selected]
    return selected


def _less_marker(entry: str) -> str:
    return entry.partition(";")[0].strip()


def _itself(entry: str, project: str) -> Requirement | None:
    try:
        requirement = Requirement(entry)
    except InvalidRequirement:
        return None
    return (
        requirement if canonicalize_name(requirement.name) == canonicalize_name(project) else None
    )


def under(marker: object, entry: str) -> str:
    """The same entry, which applies only where the marker holds."""
    if not marker or entry.startswith(("--", "-r")):
        return entry
    requirement, _, own = entry.partition(";")
    return f"{requirement.strip()} ; " + (f"({own.strip()}) and ({marker})" if own else f"{marker}")
