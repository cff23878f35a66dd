"""Give a uv project one more extra, which takes the XPU stack and changes nothing for the others."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import tomlkit
from packaging.markers import Marker
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from tomlkit.items import AoT, Array

from xpusetup.model.errors import RequestError
from xpusetup.model.matrix import Matrix
from xpusetup.model.tables import IndexName
from xpusetup.model.text import Command
from xpusetup.model.urls import Url
from xpusetup.model.versions import allows_minor, version
from xpusetup.project.editing import Editor, drop_stale_fits, marked_pins, marker_for, name_of, put
from xpusetup.project.routing import (
    Variant,
    default_groups,
    in_any_build,
    in_conflict,
    names_a_build,
    rivals_of,
    sources_of,
    variant_in,
    variants,
)
from xpusetup.stacks import frameworks
from xpusetup.stacks.neighbours import with_fits
from xpusetup.stacks.stack import Choice, Pin

# uv gives everybody an extra's core, unless that extra is in conflict with something. And a
# source that names no extra or group holds for ours too. So this group stands for all the others.
OTHERS = Variant("group", f"default-{frameworks.DEFAULT.name}")


def with_extra(
    text: str,
    choice: Choice,
    indexes: Mapping[IndexName, Url],
    matrix: Matrix,
    *,
    extra: str,
    locked: Collection[str] = (),
) -> str:
    """`locked` are the packages that the project is known to get, if only through others."""
    editor = _ExtraEditor(text, indexes, extra)
    pins = choice.pins(choice.platforms[0])
    in_use = editor.declared().union(name for name in locked if name not in matrix.runtime_names)
    drop_stale_fits(editor.lines, choice, matrix)
    marked = {
        pin: marker
        for pin, marker in marked_pins(choice).items()
        if pin.name in in_use or not (pin in pins.constraints or editor.is_left_out(pin.name))
    }
    for platform in choice.platforms:
        for pin in with_fits(choice.pins(platform), matrix).constraints:
            if pin.within and pin.name in in_use:
                marked[pin] = marker_for(choice.platforms if pin in marked else [platform])

    for package in {pin.name: None for pin in marked if pin.index}:
        editor.set_aside(package)
    editor.hold(marked, [line for line in pins.requires if Requirement(line).specifier], choice)
    editor.keep_apart()
    editor.override(choice.stack, matrix)  # They hold for all, and name only Intel's runtime.
    return editor.text


def how_to_use(extra: Variant, data: Mapping[str, Any], choice: Choice) -> Iterator[str]:
    """`data` is the project with the extra in it."""
    rivals = rivals_of(extra, data) or [OTHERS]
    by_default = [name for kind, name in rivals if kind == "group" and name in default_groups(data)]
    options = ["--extra", extra.name, *(f"--no-group={name}" for name in by_default)]
    allowed = str(data["project"].get("requires-python", ""))
    oldest, newest = version(choice.stack.pythons[0]), version(choice.stack.pythons[-1])
    if any(allows_minor(allowed, f"3.{each}") for each in (oldest.minor - 1, newest.minor + 1)):
        options += ["--python", choice.python]
    yield "On an Intel GPU, give these options to `uv run` too:"
    yield Command(f"  uv sync {' '.join(options)}")
    if sum(kind == "extra" for kind, _ in rivals) < 2:  # Otherwise uv has always refused it.
        yield f"The others go on as before, but with `--all-extras` they need `--no-extra {extra.name}`."


class _ExtraEditor(Editor):
    def __init__(self, text: str, indexes: Mapping[IndexName, Url], extra: str) -> None:
        super().__init__(text, indexes)
        self.ours = Variant("extra", canonicalize_name(extra))
        self.common = self.project.get("dependencies", [])
        extras = self.project.setdefault("optional-dependencies", tomlkit.table())
        self.extra = _key(extras, extra)
        self.lines = extras.setdefault(self.extra, tomlkit.array().multiline(True))

    def declared(self) -> set[str]:
        optional = (line.name for lines in variants(self.document).values() for line in lines)
        return {*map(name_of, self.common), *map(canonicalize_name, optional)}

    def is_left_out(self, package: str) -> bool:
        """A companion that the project has a source for, and does not ask for."""
        return frameworks.plays(package, "companion") and bool(self._for_everybody(package))

    def set_aside(self, package: str) -> None:
        """Whatever gives everybody another build of it then holds for the others alone."""
        for_all = self._for_everybody(package)
        common = [place for place, line in enumerate(self.common) if name_of(line) == package]
        shared = self._in_no_conflict(package) if common and not for_all else []
        has_a_build = any(names_a_build(Requirement(self.common[n])) for n in common)
        if common and (for_all or shared or has_a_build):
            self._move_to_others(common)
        if shared:
            self._set_sources(package, [*self._sources(package), *shared])
        if common and len(for_all) > 1:
            self._split(common[0], [source["marker"] for source in for_all])
        if not for_all:
            return
        askers = [
            variant
            for variant, lines in variants(self.document).items()
            if variant != self.ours and package in [name_of(str(each)) for each in lines]
        ]
        if not askers:
            message = (
                f"`tool.uv.sources.{package}` does nothing, as the project does not list {package}"
            )
            raise RequestError(message, f"Run `uv add {package}`, or remove that source.")
        scoped = [source for source in self._sources(package) if variant_in(source)]
        for kind, name in [OTHERS] if common else askers:
            scoped += [{**source, kind: name} for source in for_all]
        self._set_sources(package, scoped)

    def hold(self, pins: Mapping[Pin, str], limits: Sequence[str], choice: Choice) -> None:
        """The extra's lines and sources. Lines of the user's own for other packages stay."""
        oldest = version(choice.stack.pythons[0])
        older = f"{oldest.major}.{oldest.minor - 1}"
        has_older = allows_minor(str(self.project.get("requires-python", "")), older)
        floor = f" and python_version >= '{oldest}'" if has_older else ""  # Or nobody could lock.
        routed = {pin.name for pin in pins if pin.index}
        for line in list(self.lines):
            if frameworks.member(name_of(line)) and all(pin.name != name_of(line) for pin in pins):
                self.lines.remove(line)
                self._route(name_of(line), [])
        for name in {pin.name: None for pin in pins}:
            marked = {pin: marker for pin, marker in pins.items() if pin.name == name}
            first, *others = marked
            marker = marker_for(choice.platforms) if others else marked[first]
            put(self.lines, f"{first}; {marker}{floor}")
            self._route(name, list(self._sources_for(marked)))
        common = [n for n, line in enumerate(self.common) if name_of(line) in routed]
        if common and (has_older or "required-environments" in self.uv):
            self._split(common[0], [marker_for(choice.platforms) + floor])
        for line in limits:
            if Requirement(line) not in map(Requirement, self.lines):
                self.lines.append(line)

    def keep_apart(self) -> None:
        """uv then resolves the extra on its own."""
        rivals = rivals_of(self.ours, self.document)
        if not rivals:
            self._others()
            rivals = [OTHERS]
        conflicts = self.uv.setdefault("conflicts", tomlkit.array().multiline(True))
        apart: set[Variant | None] = set()
        for choice in conflicts:
            named = set(map(variant_in, choice))
            if named and named <= set(rivals):
                choice.append(_inline(extra=self.extra))
            if self.ours in map(variant_in, choice):
                apart |= named
        for kind, name in (each for each in rivals if each not in apart):
            pair = tomlkit.array()
            pair.extend([_inline(**{kind: name}), _inline(extra=self.extra)])
            conflicts.append(pair)

    def _sources_for(self, marked: Mapping[Pin, str]) -> Iterator[dict[str, str]]:
        for pin, marker in marked.items():
            if pin.index:
                where = {"marker": marker} if len(marked) > 1 else {}
                yield {"index": self.index_name(pin.index), "extra": self.extra, **where}

    def _move_to_others(self, places: Sequence[int]) -> None:
        """The group is installed by default, so a plain `uv sync` gives what it gave."""
        others = self._others()
        for place in places:
            others.append(str(self.common[place]))
            if names_a_build(line := Requirement(self.common[place])):
                self.common[place] = str(in_any_build(line))
        if OTHERS.name not in default_groups(self.document):
            if "default-groups" in self.uv:
                self.uv["default-groups"].append(OTHERS.name)
            else:  # `dev` is uv's own default, which it then wants to exist.
                self.document["dependency-groups"].setdefault("dev", tomlkit.array())
                self.uv["default-groups"] = ["dev", OTHERS.name]

    def _split(self, place: int, markers: Sequence[str]) -> None:
        """uv chooses a common package's index once for all machines, unless its lines differ."""
        for marker in markers:
            line = Requirement(self.common[place])
            line.marker = Marker(f"({line.marker}) and ({marker})" if line.marker else marker)
            if line not in map(Requirement, self.common):
                self.common.append(str(line).replace('"', "'"))

    def _others(self) -> Any:
        groups: Any = self.document.setdefault("dependency-groups", tomlkit.table())
        return groups.setdefault(_key(groups, OTHERS.name), tomlkit.array())

    def _sources(self, package: str) -> list[Any]:
        return [source for name, source in sources_of(self.document) if name == package]

    def _for_everybody(self, package: str) -> list[Any]:
        return [source for source in self._sources(package) if not variant_in(source)]

    def _in_no_conflict(self, package: str) -> list[dict[str, Any]]:
        """uv has followed such an extra's sources for everybody. These are the same for the others."""
        exclusive = {None, self.ours, *in_conflict(self.document)}
        shared = [each for each in self._sources(package) if variant_in(each) not in exclusive]
        first = [each for each in shared if variant_in(each) == variant_in(shared[0])]
        return [
            {**{key: each[key] for key in each if key != "extra"}, "group": OTHERS.name}
            for each in first
        ]

    def _route(self, package: str, wanted: list[dict[str, str]]) -> None:
        sources = self._sources(package)
        if [source for source in sources if variant_in(source) == self.ours] != wanted:
            others = [source for source in sources if variant_in(source) != self.ours]
            self._set_sources(package, [*others, *wanted])

    def _set_sources(self, package: str, wanted: Sequence[Any]) -> None:
        """A list stays where it is, with its comments."""
        table = self.uv.setdefault("sources", tomlkit.table())
        key = _key(table, package)
        if not wanted:
            del table[key]
            return
        if not isinstance(table.get(key), Array | AoT):
            table[key] = tomlkit.array().multiline(True)
        listed = table[key]
        written = _inline if isinstance(listed, Array) else dict
        new = [written(**source) for source in wanted if source not in listed]
        stale = [place for place, source in enumerate(listed) if source not in wanted]
        for place, source in zip(stale, new, strict=False):
            listed[place] = source
        for place in reversed(stale[len(new) :]):
            del listed[place]
        listed.extend(new[len(stale) :])


def _key(table: Mapping[str, Any], name: str) -> str:
    """As the table spells it, if it has it."""
    return next((key for key in table if canonicalize_name(key) == canonicalize_name(name)), name)


def _inline(**values: Any) -> Any:
    """With the spaces that uv writes."""
    pairs = (f"{key} = {tomlkit.item(value).as_string()}" for key, value in values.items())
    return tomlkit.value(f"{{ {', '.join(pairs)} }}")
