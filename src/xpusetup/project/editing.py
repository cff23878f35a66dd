"""Edit a pyproject.toml in place, with its comments and its order kept."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

import tomli
import tomli_w
import tomlkit
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable

from xpusetup.model.errors import RequestError
from xpusetup.model.matrix import Matrix, Product, Release, on_platform
from xpusetup.model.tables import IndexName
from xpusetup.model.urls import Url
from xpusetup.model.variables import VARIABLE
from xpusetup.model.versions import Platform
from xpusetup.stacks import frameworks
from xpusetup.stacks.neighbours import with_fits
from xpusetup.stacks.stack import Choice, Pin, Stack, as_requirements

_MARKERS: dict[frozenset[Platform], str] = {
    frozenset(["linux"]): "sys_platform == 'linux'",
    frozenset(["windows"]): "sys_platform == 'win32'",
    frozenset(["linux", "windows"]): "sys_platform != 'darwin'",
}
_ON_MACOS_ALONE = re.compile(r"(sys_platform|platform_system) == .[Dd]arwin.( and .*)?")
_INDEX_NAMES = {"pytorch": "pytorch-xpu", "intel": "intel-xpu"}


class Editor:
    def __init__(self, text: str, indexes: Mapping[IndexName, Url]) -> None:
        self.indexes, self._before = indexes, text
        self._ended = text.removesuffix("\n") + "\n"  # tomlkit would go on in the last line.
        self.document = tomlkit.parse(self._ended)
        self._new_indexes: dict[str, dict[str, object]] = {}
        self.project: Any = self.document["project"]
        tool: Any = self.document.setdefault("tool", tomlkit.table(is_super_table=True))
        if isinstance(tool.get("uv"), InlineTable):  # It cannot hold the tables that we add.
            tool["uv"] = tool.pop("uv").unwrap()
        self.uv = tool.setdefault("uv", tomlkit.table())

    @property
    def text(self) -> str:
        after = tomlkit.dumps(self.document)
        written = tomli.loads(after).get("tool", {}).get("uv", {}).get("index", ())
        # tomlkit loses what is added to a list of tables that has others in between.
        for index in (each for each in self._new_indexes.values() if each not in written):
            after += f"\n[[tool.uv.index]]\n{tomli_w.dumps(index)}"
        return self._before if after == self._ended else _tidied(self._ended, after)

    def array(self, name: str) -> Any:
        return self.uv.setdefault(name, tomlkit.array())

    def override(self, stack: Stack, matrix: Matrix) -> None:
        """Write this stack's overrides, in place of those of any other."""
        wanted = [line for product, release in stack.parts for line in _overrides(product, release)]
        of_any = [
            Requirement(line)
            for product in matrix.products.values()
            for release in product.release
            for line in _overrides(product, release)
        ]
        for line in list(self.uv.get("override-dependencies", ())):
            is_ours = Requirement(line) in of_any or name_of(line) in map(name_of, wanted)
            if is_ours and Requirement(line) not in map(Requirement, wanted):
                self.array("override-dependencies").remove(line)
        for line in wanted:
            if Requirement(line) not in map(Requirement, self.array("override-dependencies")):
                self.array("override-dependencies").append(line)

    def index_name(self, index: IndexName) -> str:
        """What the project calls this index, which is added if it has none."""
        url = self.indexes[index]
        listed = self.uv.setdefault("index", tomlkit.aot())
        known = (each.get("name") for each in listed if Url(each["url"]).place == url.place)
        if name := next(known, None):
            return str(name)
        name = _INDEX_NAMES.get(index, index)
        if any(each.get("name") == name for each in listed):
            raise RequestError(f"Another index is already named `{name}`", "Rename or remove it.")
        if VARIABLE.search(url.public):
            message = f"The mirror {url} has a secret in its address, and the project would hold it"
            raise RequestError(message, "Name a mirror that takes a user name and a password.")
        self._new_indexes[name] = {"name": name, "url": url.public, "explicit": True}
        listed.append(self._new_indexes[name])
        return name


def _tidied(before: str, after: str) -> str:
    """tomlkit adds to a table below the comment that introduces the next one. This goes above it."""
    old, new = before.splitlines(keepends=True), after.splitlines(keepends=True)
    lines: list[str] = []
    for edit, place, _, start, end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        added = new[start:end]
        introduction: list[str] = []
        if edit == "insert" and "".join(old[place : place + 1]).startswith("["):
            while lines and lines[-1].startswith("#"):
                introduction.insert(0, lines.pop())
            added += ["\n"] if added[-1].strip() else []
        for line in added:
            is_a_new_header = edit == "insert" and line.startswith("[")
            lines += ["\n", line] if is_a_new_header and lines and lines[-1].strip() else [line]
        lines += introduction
    return "".join(lines)


def _overrides(product: Product, release: Release) -> Iterator[str]:
    """uv takes one wheel's requirements for every system's, and an extension's carry no markers."""
    yield from as_requirements(release.overrides)
    if not frameworks.plays(product.package, "extension"):
        return
    systems: tuple[Platform, ...] = ("linux", "windows")
    runtimes = {system: on_platform(release.runtime, system) for system in systems}
    for system, runtime in runtimes.items():
        for name, pinned in runtime.items():
            if any(other.get(name) != pinned for other in runtimes.values()):
                yield f"{name}=={pinned}; {marker_for([system])}"


def checked(edit: Callable[[str], str], text: str, path: Path) -> str:
    """The edit, provided that it comes to the same as in a file with the plainest layout."""
    plain = edit(tomli_w.dumps(tomli.loads(text)))
    with suppress(TOMLKitError, tomli.TOMLDecodeError):
        if tomli.loads(edited := edit(text)) == tomli.loads(plain):
            return edited
    hint = (
        "Put the tables of [project] one after another, and those of [tool.uv], and run this again."
    )
    raise RequestError(f"{path} has a layout that cannot be edited safely", hint)


def marker_for(platforms: Iterable[Platform]) -> str:
    return _MARKERS[frozenset(platforms)]


def is_our_marker(marker: object) -> bool:
    return marker in _MARKERS.values()


def drop_stale_fits(array: Any, choice: Choice, matrix: Matrix) -> None:
    """The limits that another stack sets on the packages which have to match it."""
    of_any = [Requirement(row.package + row.take) for row in matrix.packages.fit if row.take]
    by_platform = (with_fits(choice.pins(platform), matrix) for platform in choice.platforms)
    current = [Requirement(str(pin)) for pins in by_platform for pin in pins.constraints]
    for line in list(array):
        limit = Requirement(line.partition(";")[0])
        if limit in of_any and limit not in current:
            array.remove(line)


def marked_pins(choice: Choice) -> dict[Pin, str]:
    """Each pin and each constraint, with the marker of the systems that have it."""
    pins: defaultdict[Pin, set[Platform]] = defaultdict(set)
    for platform in choice.platforms:
        for pin in choice.pins(platform).packages:
            pins[pin].add(platform)
    for pin in choice.pins(choice.platforms[0]).constraints:
        pins.setdefault(pin, set(choice.platforms))
    return {pin: marker_for(platforms) for pin, platforms in pins.items()}


def require_room(own: Sequence[Requirement], line: str, stack: str) -> None:
    for each in own:
        clashes = (each.specifier & Requirement(line).specifier).is_unsatisfiable()
        if clashes and not for_macos_alone(str(each)):
            hint = "Loosen that line, or choose another stack."
            raise RequestError(f"The project asks for `{each}`, and {stack} for `{line}`", hint)


def name_of(line: str) -> str:
    return canonicalize_name(Requirement(line).name)


def for_macos_alone(line: str) -> bool:
    return bool(_ON_MACOS_ALONE.fullmatch(str(Requirement(line).marker)))


def put(array: Any, line: str) -> None:
    """Replace the package's line where it stands, with its extras kept, or add one."""
    places = [
        place
        for place, each in enumerate(array)
        if name_of(each) == name_of(line) and not for_macos_alone(each)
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
