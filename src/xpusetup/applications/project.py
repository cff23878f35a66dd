"""Route a uv project to the XPU index by editing its pyproject.toml in place."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import tomlkit
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from tomlkit.items import InlineTable

from xpusetup.model import names
from xpusetup.model.errors import RequestError
from xpusetup.model.matrix import IndexName, Matrix
from xpusetup.model.stack import Choice, Pin
from xpusetup.model.text import without_credentials
from xpusetup.model.versions import Platform, allows, minor, public, version

_ON: dict[frozenset[Platform], str] = {
    frozenset(["linux"]): "sys_platform == 'linux'",
    frozenset(["windows"]): "sys_platform == 'win32'",
    frozenset(["linux", "windows"]): "sys_platform != 'darwin'",
}
_INDEX_NAMES = {"pytorch": "pytorch-xpu", "intel": "intel-xpu"}


def other_routing(
    uv: Mapping[str, Any], ours: Mapping[IndexName, str], matrix: Matrix
) -> Iterator[str]:
    """Each setting that already sends torch somewhere else."""
    own = {without_credentials(url).rstrip("/") for url in ours.values()}
    indexes = {index.get("name"): index for index in uv.get("index", ())}
    for name, sources in uv.get("sources", {}).items():
        for source in sources if isinstance(sources, list) else [sources]:
            url = indexes.get(source.get("index"), {}).get("url") or str(source)
            if canonicalize_name(name) in matrix.member_names and url.rstrip("/") not in own:
                yield f"`tool.uv.sources.{name}` takes it from {url}"
    general = [index.get("url", "") for index in uv.get("index", ()) if not index.get("explicit")]
    for url in (*general, *uv.get("extra-index-url", ()), uv.get("index-url", "")):
        if matrix.is_foreign_index(url):
            yield f"{url} is an index for every package"


def routed(text: str, choice: Choice, indexes: Mapping[IndexName, str]) -> str:
    document = tomlkit.parse(text)
    project: Any = document["project"]
    tool: Any = document.setdefault("tool", tomlkit.table(is_super_table=True))
    if isinstance(tool.get("uv"), InlineTable):  # It cannot hold the tables that we add.
        tool["uv"] = tool.pop("uv").unwrap()
    uv = tool.setdefault("uv", tomlkit.table())
    dependencies = project.setdefault("dependencies", tomlkit.array())
    pins: dict[Pin, set[Platform]] = {}
    for platform in choice.platforms:
        for pin in choice.recipe(platform).pins:
            pins.setdefault(pin, set()).add(platform)
    recipe = choice.recipe(choice.platforms[0])
    for pin in recipe.spares:
        pins.setdefault(pin, set(choice.platforms))
    for pin, platforms in pins.items():
        marker = _ON[frozenset(platforms)]
        # Without its label the pin also suits macOS, which takes the default index's build.
        everywhere = pin.name in (names.TORCH, *names.COMPANIONS)
        line = f"{pin.name}=={public(pin.version or '')}" if everywhere else f"{pin}; {marker}"
        if everywhere and any(
            _name(each) == pin.name and not _is_ours(each) for each in dependencies
        ):
            line += f"; {marker}"  # The project has its own line for the other systems.
        # A source applies only to a direct dependency, and `uv pip` follows only constraints.
        if pin not in recipe.spares:
            _put(dependencies, line)
        if everywhere:
            _put(uv.setdefault("constraint-dependencies", tomlkit.array()), line)
        if pin.index and (everywhere or pin not in recipe.spares):
            _route(uv, pin, without_credentials(indexes[pin.index]), marker)
    for line in recipe.requires:
        if Requirement(line).specifier:
            _put(dependencies, line)
    for line in recipe.overrides:
        _put(uv.setdefault("override-dependencies", tomlkit.array()), line)
    for name in names.OTHER_TRITONS:
        _put(uv.setdefault("exclude-dependencies", tomlkit.array()), name)
    for stale in _stale_tritons(dependencies, {pin.name for pin in pins}):
        dependencies.remove(stale)
        uv.get("sources", {}).pop(Requirement(stale).name, None)
    _limit_python(project, choice)
    return tomlkit.dumps(document)


def _name(line: str) -> str:
    return canonicalize_name(Requirement(line).name)


def _is_ours(line: str) -> bool:
    """Whether a line applies on a system that has an XPU build."""
    marker = Requirement(line).marker
    on_macos_alone = r"(sys_platform|platform_system) == .[Dd]arwin.( and .*)?"
    return not re.fullmatch(on_macos_alone, str(marker))


def _put(array: Any, line: str) -> None:
    """Replace the package's line where it stands, or add one."""
    places = [n for n, each in enumerate(array) if _name(each) == _name(line) and _is_ours(each)]
    for place in reversed(places[1:]):
        del array[place]
    if not places:
        array.append(line)
    elif Requirement(array[places[0]]) != Requirement(line):
        array[places[0]] = line


def _route(uv: Any, pin: Pin, url: str, marker: str) -> None:
    assert pin.index
    indexes = uv.setdefault("index", tomlkit.aot())
    name = next((each.get("name") for each in indexes if each["url"].rstrip("/") == url), None)
    if not name:
        name = _INDEX_NAMES[pin.index]
        if any(each.get("name") == name for each in indexes):
            raise RequestError(f"Another index is already named `{name}`", "Rename or remove it.")
        indexes.append({"name": name, "url": url, "explicit": True})
    sources = uv.setdefault("sources", tomlkit.table())
    if pin.name not in {str(canonicalize_name(each)) for each in sources}:
        sources[pin.name] = tomlkit.inline_table()
        sources[pin.name].update(index=name, marker=marker)


def _stale_tritons(dependencies: Any, pinned: set[str]) -> list[str]:
    return [e for e in dependencies if names.is_xpu_triton(_name(e)) and _name(e) not in pinned]


def _limit_python(project: Any, choice: Choice) -> None:
    """uv would otherwise pick a Python that the stack has no wheels for."""
    stated = str(project.get("requires-python", ""))
    usable = [each for each in choice.stack.pythons if allows_minor(stated, each)]
    low, high = version(usable[0]), version(usable[-1])
    below, above = f"{low.major}.{low.minor - 1}", f"{high.major}.{high.minor + 1}"
    parts = [part for part in stated.replace(" ", "").split(",") if part]
    if allows_minor(stated, below):
        parts = [f">={low}", *(part for part in parts if not part.startswith(">"))]
    if allows_minor(stated, above):
        parts = [*(part for part in parts if not part.startswith("<")), f"<{above}"]
    if set(parts) != set(stated.replace(" ", "").split(",")):
        project["requires-python"] = ",".join(parts)


def allows_minor(specifier: str, python: str) -> bool:
    return any(allows(specifier, f"{minor(python)}.{patch}") for patch in range(40))
