"""Route a uv project to the XPU index by editing its pyproject.toml in place."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import tomlkit
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from tomlkit.items import InlineTable

from xpusetup import frameworks
from xpusetup.model.errors import RequestError
from xpusetup.model.matrix import Matrix
from xpusetup.model.stack import Choice, Pin
from xpusetup.model.terms import IndexName
from xpusetup.model.urls import Url
from xpusetup.model.versions import Platform, allows_minor, public, version
from xpusetup.planning.neighbours import with_fits

_MARKERS: dict[frozenset[Platform], str] = {
    frozenset(["linux"]): "sys_platform == 'linux'",
    frozenset(["windows"]): "sys_platform == 'win32'",
    frozenset(["linux", "windows"]): "sys_platform != 'darwin'",
}
_ON_MACOS_ALONE = re.compile(r"(sys_platform|platform_system) == .[Dd]arwin.( and .*)?")
_INDEX_NAMES = {"pytorch": "pytorch-xpu", "intel": "intel-xpu"}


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
    recipe = choice.recipe(choice.platforms[0])
    pins: defaultdict[Pin, set[Platform]] = defaultdict(set)
    for platform in choice.platforms:
        for pin in choice.recipe(platform).pins:
            pins[pin].add(platform)
    for pin in recipe.spares:
        pins.setdefault(pin, set(choice.platforms))

    for pin, platforms in pins.items():
        editor.pin(pin, _MARKERS[frozenset(platforms)], spare=pin in recipe.spares)
    for line in recipe.requires:
        if Requirement(line).specifier:
            editor.limit(line, choice.stack.title)
    ours = [Requirement(row.package + row.take) for row in matrix.packages.fit if row.take]
    for platform in choice.platforms:
        for pin in with_fits(choice.recipe(platform), matrix).spares:
            if pin.within and (pin.name in locked or editor.lines_for(pin.name)):
                editor.fit(pin, _MARKERS[frozenset([platform])], choice.stack.title, ours=ours)
    for line in recipe.overrides:
        _put(editor.array("override-dependencies"), line)
    for name in frameworks.rivals(recipe.versions):
        _put(editor.array("exclude-dependencies"), name)
    editor.drop_compilers(other_than={pin.name for pin in pins})
    editor.limit_python(choice.stack.pythons)
    return tomlkit.dumps(editor.document)


class _Editor:
    def __init__(self, text: str, indexes: Mapping[IndexName, Url]) -> None:
        self.indexes = indexes
        self.document = tomlkit.parse(text)
        self.project: Any = self.document["project"]
        tool: Any = self.document.setdefault("tool", tomlkit.table(is_super_table=True))
        if isinstance(tool.get("uv"), InlineTable):  # It cannot hold the tables that we add.
            tool["uv"] = tool.pop("uv").unwrap()
        self.uv = tool.setdefault("uv", tomlkit.table())
        self.dependencies = self.project.setdefault("dependencies", tomlkit.array())

    def array(self, name: str) -> Any:
        return self.uv.setdefault(name, tomlkit.array())

    def pin(self, pin: Pin, marker: str, *, spare: bool) -> None:
        """A source applies only to a direct dependency, and `uv pip` follows only constraints."""
        member = frameworks.member(pin.name)
        everywhere = member and member.labelled
        line = f"{pin}; {marker}"
        if everywhere:
            # Without its label the pin also suits macOS, which takes the default index's build.
            line = f"{pin.name}=={public(pin.version or '')}"
            has_own = any(
                _name(each) == pin.name and _for_macos_alone(each) for each in self.dependencies
            )
            if has_own or frameworks.is_nightly(pin.version or ""):  # That index has no nightlies.
                line += f"; {marker}"
        if not spare:
            _put(self.dependencies, line)
        if everywhere:
            _put(self.array("constraint-dependencies"), line)
        if pin.index and (everywhere or not spare):
            self._route(pin.name, self._index_name(pin.index), marker)

    def limit(self, line: str, stack: str) -> None:
        """A cap on a package outside the stack. What the user has written for it stays."""
        cap = Requirement(line)
        own = [Requirement(each) for each in self.dependencies if _name(each) == _name(line)]
        if not own:
            self.dependencies.append(line)
        elif cap not in own:
            _require_room(own, line, stack)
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
        return [Requirement(line) for line in lines if _name(line) == package]

    def fit(self, pin: Pin, marker: str, stack: str, *, ours: Collection[Requirement]) -> None:
        """A package that has to match the stack. `ours` are the limits that any stack would set."""
        if any(each.url for each in self.lines_for(pin.name)):
            return
        limit, constraints = Requirement(str(pin)), self.array("constraint-dependencies")
        for line in list(constraints):
            is_ours = _name(line) == pin.name and Requirement(line) in ours
            if is_ours and Requirement(line) != limit:
                constraints.remove(line)
        _require_room(self.lines_for(pin.name), str(pin), stack)
        if limit not in map(Requirement, constraints):
            constraints.append(str(pin))
        if pin.index:
            self._route(pin.name, self._index_name(pin.index), marker)

    def drop_compilers(self, *, other_than: Collection[str]) -> None:
        """The compiler of an earlier stack can have another name."""
        for line in list(self.dependencies):
            if frameworks.plays(_name(line), "compiler") and _name(line) not in other_than:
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

    def _index_name(self, index: IndexName) -> str:
        """What the project calls this index, which is added if it has none."""
        url = self.indexes[index]
        listed = self.uv.setdefault("index", tomlkit.aot())
        known = (each.get("name") for each in listed if Url(each["url"]).place == url.place)
        if name := next(known, None):
            return str(name)
        name = _INDEX_NAMES.get(index, index)
        if any(each.get("name") == name for each in listed):
            raise RequestError(f"Another index is already named `{name}`", "Rename or remove it.")
        listed.append({"name": name, "url": url.public, "explicit": True})
        return name

    def _route(self, package: str, index: str, marker: str) -> None:
        sources = self.uv.setdefault("sources", tomlkit.table())
        key = next((each for each in sources if canonicalize_name(each) == package), None)
        if not key:
            sources[package] = tomlkit.inline_table()
            sources[package].update(index=index, marker=marker)
        elif frameworks.member(package):  # It may move between the releases and the nightlies.
            for source in sources[key] if isinstance(sources[key], list) else [sources[key]]:
                if source.get("index", index) != index:
                    source["index"] = index


def _require_room(own: Sequence[Requirement], line: str, stack: str) -> None:
    for each in own:
        clashes = (each.specifier & Requirement(line).specifier).is_unsatisfiable()
        if clashes and not _for_macos_alone(str(each)):
            hint = "Loosen that line, or choose another stack."
            raise RequestError(f"The project asks for `{each}`, and {stack} for `{line}`", hint)


def _name(line: str) -> str:
    return canonicalize_name(Requirement(line).name)


def _for_macos_alone(line: str) -> bool:
    return bool(_ON_MACOS_ALONE.fullmatch(str(Requirement(line).marker)))


def _put(array: Any, line: str) -> None:
    """Replace the package's line where it stands, with its extras kept, or add one."""
    places = [
        place
        for place, each in enumerate(array)
        if _name(each) == _name(line) and not _for_macos_alone(each)
    ]
    if not places:
        array.append(line)
        return
    first, *repeats = places
    wanted = Requirement(line)
    extras = wanted.extras.union(*(Requirement(array[place]).extras for place in places))
    if extras != wanted.extras:
        line = re.sub(r"^([\w.-]+)(\[.*?\])?", rf"\1[{','.join(sorted(extras))}]", line)
    for place in reversed(repeats):
        del array[place]
    if Requirement(array[first]) != Requirement(line):
        array[first] = line
