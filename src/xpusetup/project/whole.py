"""Route a whole uv project to the XPU index."""

from collections.abc import Collection, Mapping, Sequence

import tomlkit
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from xpusetup.model.matrix import Matrix
from xpusetup.model.tables import IndexName
from xpusetup.model.urls import Url
from xpusetup.model.versions import allows_minor, public, version
from xpusetup.project.editing import (
    Editor,
    drop_stale_fits,
    for_macos_alone,
    is_our_marker,
    marked_pins,
    marker_for,
    name_of,
    put,
    require_room,
)
from xpusetup.stacks import frameworks
from xpusetup.stacks.neighbours import with_fits
from xpusetup.stacks.stack import Choice, Pin


def routed(
    text: str,
    choice: Choice,
    indexes: Mapping[IndexName, Url],
    matrix: Matrix,
    *,
    locked: Collection[str] = (),
) -> str:
    """`locked` are the packages that the project is known to get, if only through others."""
    editor = _Editor(text, indexes)
    pins = choice.pins(choice.platforms[0])
    marked = marked_pins(choice)
    for pin, marker in marked.items():
        editor.pin(pin, marker, is_a_constraint=pin in pins.constraints)
    for line in pins.requires:
        if Requirement(line).specifier:
            editor.limit(line, choice.stack.title)
    drop_stale_fits(editor.uv.get("constraint-dependencies", []), choice, matrix)
    for platform in choice.platforms:
        for pin in with_fits(choice.pins(platform), matrix).constraints:
            if pin.within and (pin.name in locked or editor.lines_for(pin.name)):
                editor.fit(pin, marker_for([platform]), choice.stack.title)
    editor.override(choice.stack, matrix)
    for name in frameworks.rivals(pins.versions):
        put(editor.array("exclude-dependencies"), name)
    editor.drop_compilers(other_than={pin.name for pin in marked})
    editor.limit_python(choice.stack.pythons)
    return editor.text


class _Editor(Editor):
    def __init__(self, text: str, indexes: Mapping[IndexName, Url]) -> None:
        super().__init__(text, indexes)
        self.dependencies = self.project.setdefault("dependencies", tomlkit.array())

    def pin(self, pin: Pin, marker: str, *, is_a_constraint: bool) -> None:
        """A source applies only to a direct dependency, and `uv pip` follows only constraints."""
        member = frameworks.member(pin.name)
        everywhere = member and member.labelled
        line = f"{pin}; {marker}"
        if everywhere:
            # Without its label the pin also suits macOS, which takes the default index's build.
            line = f"{pin.name}=={public(pin.version or '')}"
            has_own = any(
                name_of(each) == pin.name and for_macos_alone(each) for each in self.dependencies
            )
            if has_own or frameworks.is_nightly(pin.version or ""):  # That index has no nightlies.
                line += f"; {marker}"
        if not is_a_constraint:
            put(self.dependencies, line)
        if everywhere:
            put(self.array("constraint-dependencies"), line)
        if pin.index and (everywhere or not is_a_constraint):
            self._route(pin.name, self.index_name(pin.index), marker)

    def limit(self, line: str, stack: str) -> None:
        """A cap on a package outside the stack. What the user has written for it stays."""
        cap = Requirement(line)
        own = [Requirement(each) for each in self.dependencies if name_of(each) == name_of(line)]
        if not own:
            self.dependencies.append(line)
        elif cap not in own:
            require_room(own, line, stack)
            constraints = self.array("constraint-dependencies")
            if cap not in map(Requirement, constraints):
                constraints.append(line)

    def lines_for(self, package: str) -> list[Requirement]:
        """Wherever the project asks for it or limits it."""
        arrays = [
            self.dependencies,
            *self.project.get("optional-dependencies", {}).values(),
            *self.document.get("dependency-groups", {}).values(),
            self.uv.get("constraint-dependencies", ()),
        ]
        lines = [line for array in arrays for line in array if isinstance(line, str)]
        return [Requirement(line) for line in lines if name_of(line) == package]

    def fit(self, pin: Pin, marker: str, stack: str) -> None:
        """A package that has to match the stack."""
        if any(each.url for each in self.lines_for(pin.name)):
            return
        limit, constraints = Requirement(str(pin)), self.array("constraint-dependencies")
        require_room(self.lines_for(pin.name), str(pin), stack)
        if limit not in map(Requirement, constraints):
            constraints.append(str(pin))
        if pin.index:
            self._route(pin.name, self.index_name(pin.index), marker)

    def drop_compilers(self, *, other_than: Collection[str]) -> None:
        """The compiler of an earlier stack can have another name."""
        for line in list(self.dependencies):
            if frameworks.plays(name_of(line), "compiler") and name_of(line) not in other_than:
                self.dependencies.remove(line)
                self.uv.get("sources", {}).pop(Requirement(line).name, None)

    def limit_python(self, pythons: Sequence[str]) -> None:
        """uv would otherwise pick a Python that the stack has no wheels for."""
        stated = str(self.project.get("requires-python", ""))
        usable = [each for each in pythons if allows_minor(stated, each)]
        low, high = version(usable[0]), version(usable[-1])
        below, above = f"{low.major}.{low.minor - 1}", f"{high.major}.{high.minor + 1}"
        before = stated.replace(" ", "").split(",")
        clauses = [clause for clause in before if clause]
        if allows_minor(stated, below):
            clauses = [f">={low}", *(each for each in clauses if not each.startswith(">"))]
        if allows_minor(stated, above):
            clauses = [*(each for each in clauses if not each.startswith("<")), f"<{above}"]
        if set(clauses) != set(before):
            self.project["requires-python"] = ",".join(clauses)

    def _route(self, package: str, index: str, marker: str) -> None:
        sources = self.uv.setdefault("sources", tomlkit.table())
        key = next((each for each in sources if canonicalize_name(each) == package), None)
        if not key:
            sources[package] = tomlkit.inline_table()
            sources[package].update(index=index, marker=marker)
        elif frameworks.member(package):  # It may move between the releases and the nightlies.
            listed = sources[key] if isinstance(sources[key], list) else [sources[key]]
            for source in listed:
                if source.get("index", index) != index:
                    source["index"] = index
            if len(listed) == 1 and is_our_marker(listed[0].get("marker")):
                listed[0]["marker"] = marker  # A later release can have it for more systems.
