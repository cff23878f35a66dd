"""Where a uv project sends the stack already, for all or by extras and groups, and whether `init` can go on."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from xpusetup.files import peek, read_toml
from xpusetup.model.errors import RequestError
from xpusetup.model.matrix import Matrix
from xpusetup.model.tables import IndexName
from xpusetup.model.urls import Url
from xpusetup.requirements.triage import serves_a_framework
from xpusetup.stacks import frameworks
from xpusetup.stacks.matrix.indexes import REQUIRED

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


def require_no_other_routing(
    data: Mapping[str, Any], path: Path, indexes: Mapping[IndexName, Url], matrix: Matrix
) -> None:
    """For a project that is to move as a whole."""
    core, own = frameworks.DEFAULT, _places_of_the_stack(indexes)
    elsewhere = []
    for name, variant, url in _routes(data):
        if name == core.name and url.place in own and variant and variant.kind == "extra":
            message = f"{path} has the XPU build in its extra `{variant.name}`"
            raise RequestError(message, f"Add `--extra {variant.name}`.")
        if name in matrix.member_names and url.place not in own:
            elsewhere.append(f"`tool.uv.sources.{name}` takes it from {url}")
    uv = data.get("tool", {}).get("uv", {})
    general = [index.get("url", "") for index in uv.get("index", ()) if not index.get("explicit")]
    for url in map(Url, (*general, *uv.get("extra-index-url", ()), uv.get("index-url", ""))):
        if serves_a_framework(url, indexes, matrix):
            elsewhere.append(f"{url} is an index for every package")
    if elsewhere:
        message = f"{path} already routes {core.title} elsewhere:"
        hint = (
            "Add `--extra xpu` to put the XPU build beside that. "
            "If the whole project is moving to Intel GPUs, remove those settings instead."
        )
        raise RequestError("\n".join([message, *elsewhere]), hint)


def require_room_for(
    extra: Variant, data: Mapping[str, Any], path: Path, indexes: Mapping[IndexName, Url]
) -> None:
    if "optional-dependencies" in data["project"].get("dynamic", ()):
        hint = "List them under [project.optional-dependencies], where uv's sources can reach them."
        raise RequestError(f"{path} leaves its extras to the build backend", hint)
    _require_no_shared_source(data, path)
    own = _places_of_the_stack(indexes)
    for name, variant, url in _routes(data):
        if name != frameworks.DEFAULT.name:
            continue
        is_xpu = url.place in own or url.place.endswith("/xpu")
        if variant == extra and not is_xpu:
            message = f"The extra `{extra.name}` of {path} takes {name} from {url}"
            raise RequestError(message, "Name a new extra, as in `--extra xpu`.")
        if not variant and is_xpu:
            hint = f"Leave out `--extra`. Or take the stack's pins and sources out of {path.name} first."
            raise RequestError(f"{path} gives everybody the XPU build", hint)


def workspace_root(path: Path) -> Path | None:
    """The pyproject.toml above this one that has a workspace."""
    above = (folder / "pyproject.toml" for folder in path.absolute().parent.parents)
    return next((each for each in above if "[tool.uv.workspace]" in peek(each)), None)


def _require_no_shared_source(data: Mapping[str, Any], path: Path) -> None:
    """A workspace's members follow its root's sources, and would lose one that is set aside."""
    core, root = frameworks.DEFAULT.name, workspace_root(path)
    if "workspace" in data.get("tool", {}).get("uv", {}):
        root, shared = path, data
    elif root and core not in dict(sources_of(data)):
        shared = read_toml(root, "Correct the file.")
    else:
        return
    if any(name == core and not variant_in(source) for name, source in sources_of(shared)):
        message = f"{root} has one source of {core} for its whole workspace, which uv cannot make an exception to"
        hint = "Give that build an extra of its own first, as uv's guide to PyTorch shows."
        raise RequestError(message, hint)


def _places_of_the_stack(indexes: Mapping[IndexName, Url]) -> set[str]:
    for_the_stack = {*REQUIRED, frameworks.DEFAULT.nightly_index}
    return {url.place for name, url in indexes.items() if name in for_the_stack}


def _routes(data: Mapping[str, Any]) -> Iterator[tuple[str, Variant | None, Url]]:
    """Each source's package, whom it is for, and where it leads."""
    listed = data.get("tool", {}).get("uv", {}).get("index", ())
    urls = {index.get("name"): index.get("url") for index in listed}
    for name, source in sources_of(data):
        yield name, variant_in(source), Url(urls.get(source.get("index")) or str(source))
