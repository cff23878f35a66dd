"""Edit a pyproject.toml in place, with its comments and its order kept."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import tomlkit
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from tomlkit.items import InlineTable

from xpusetup.model.errors import RequestError
from xpusetup.model.stack import Choice, Pin
from xpusetup.model.terms import IndexName
from xpusetup.model.urls import Url
from xpusetup.model.versions import Platform

_MARKERS: dict[frozenset[Platform], str] = {
    frozenset(["linux"]): "sys_platform == 'linux'",
    frozenset(["windows"]): "sys_platform == 'win32'",
    frozenset(["linux", "windows"]): "sys_platform != 'darwin'",
}
_ON_MACOS_ALONE = re.compile(r"(sys_platform|platform_system) == .[Dd]arwin.( and .*)?")
_INDEX_NAMES = {"pytorch": "pytorch-xpu", "intel": "intel-xpu"}


class Editor:
    def __init__(self, text: str, indexes: Mapping[IndexName, Url]) -> None:
        self.indexes = indexes
        self.document = tomlkit.parse(text)
        self.project: Any = self.document["project"]
        tool: Any = self.document.setdefault("tool", tomlkit.table(is_super_table=True))
        if isinstance(tool.get("uv"), InlineTable):  # It cannot hold the tables that we add.
            tool["uv"] = tool.pop("uv").unwrap()
        self.uv = tool.setdefault("uv", tomlkit.table())

    @property
    def text(self) -> str:
        return tomlkit.dumps(self.document)

    def array(self, name: str) -> Any:
        return self.uv.setdefault(name, tomlkit.array())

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
        listed.append({"name": name, "url": url.public, "explicit": True})
        return name


def marker_for(platforms: Iterable[Platform]) -> str:
    return _MARKERS[frozenset(platforms)]


def marked_pins(choice: Choice) -> dict[Pin, str]:
    """Each pin and each spare, with the marker of the systems that have it."""
    pins: defaultdict[Pin, set[Platform]] = defaultdict(set)
    for platform in choice.platforms:
        for pin in choice.recipe(platform).pins:
            pins[pin].add(platform)
    for pin in choice.recipe(choice.platforms[0]).spares:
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
