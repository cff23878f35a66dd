"""The extras and groups among which a uv project's users choose their build of the core."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from xpusetup import frameworks

Kind = Literal["extra", "group"]
_KINDS: tuple[Kind, ...] = ("extra", "group")


class Variant(NamedTuple):
    kind: Kind
    name: str  # Normalised.


def variant_in(table: Mapping[str, Any]) -> Variant | None:
    """The one that a source, or an item of `conflicts`, names."""
    named = (Variant(kind, canonicalize_name(table[kind])) for kind in _KINDS if kind in table)
    return next(named, None)


def variants(data: Mapping[str, Any]) -> dict[Variant, list[Requirement]]:
    """Every extra and group, with what it asks for."""
    tables = {
        "extra": data["project"].get("optional-dependencies", {}),
        "group": data.get("dependency-groups", {}),
    }
    found = {}
    for kind in _KINDS:
        for name, items in tables[kind].items():
            lines = [Requirement(item) for item in items if isinstance(item, str)]
            found[Variant(kind, canonicalize_name(name))] = lines
    return found


def sources_of(data: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Each source, with its package."""
    for name, sources in data.get("tool", {}).get("uv", {}).get("sources", {}).items():
        for source in sources if isinstance(sources, list) else [sources]:
            yield canonicalize_name(name), source


def in_conflict(data: Mapping[str, Any]) -> set[Variant | None]:
    conflicts = data.get("tool", {}).get("uv", {}).get("conflicts", ())
    return {variant_in(item) for choice in conflicts for item in choice}


def rivals_of(ours: Variant, data: Mapping[str, Any]) -> list[Variant]:
    """The others that bring a core of their own: by a source, by a label, or as one of a choice."""
    core = frameworks.DEFAULT.name
    routed = {variant_in(source) for name, source in sources_of(data) if name == core}
    exclusive = in_conflict(data)
    rivals = []
    for variant, lines in variants(data).items():
        cores = [line for line in lines if canonicalize_name(line.name) == core]
        is_chosen = variant in routed | exclusive or any(map(names_a_build, cores))
        if variant != ours and cores and is_chosen:
            rivals.append(variant)
    return rivals


def names_a_build(line: Requirement) -> bool:
    return bool(line.url) or "+" in str(line.specifier)


def in_any_build(line: Requirement) -> Requirement:
    loose = Requirement(str(line))
    loose.url, loose.specifier = None, SpecifierSet(re.sub(r"\+[^,]*", "", str(line.specifier)))
    return loose


def default_groups(data: Mapping[str, Any]) -> list[str]:
    named = data.get("tool", {}).get("uv", {}).get("default-groups", ["dev"])
    return list(
        map(canonicalize_name, data.get("dependency-groups", ()) if named == "all" else named)
    )
