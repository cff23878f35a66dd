"""pyproject.toml: dependencies, extras and groups, and where uv's settings take them from."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from packaging.dependency_groups import resolve_dependency_groups
from packaging.utils import canonicalize_name

from xpusetup.files import parse_toml, read_utf8, well_formed
from xpusetup.model.errors import RequestError
from xpusetup.model.sources import PackageIndex
from xpusetup.requirements.formats.declared import Declared, under
from xpusetup.requirements.lines import parse_line
from xpusetup.requirements.setting_sources import index_url, sources_of_table
from xpusetup.stacks import frameworks


def read_pyproject(file: Path, hint: str) -> Declared | None:
    """None if it leaves the requirements to a setup.py or a setup.cfg."""
    data = parse_toml(read_utf8(file, hint), file, "Correct the file.")
    with well_formed(file):
        project, tool = data.get("project", {}), data.get("tool", {})
        groups = _groups(data.get("dependency-groups", {}), file)
        by_poetry = "dependencies" in tool.get("poetry", {}) and "dependencies" not in project
        stated = {*project, *project.get("dynamic", ())}
        if not (stated & {"dependencies", "optional-dependencies"} or groups or by_poetry):
            return None
        uv, dynamic = tool.get("uv", {}), project.get("dynamic", ())
        in_files = tool.get("setuptools", {}).get("dynamic", {})
        sources = _Sources(uv, file)

        required = sources.applied(project.get("dependencies", []))
        required += _included(in_files.get("dependencies", {}))
        extras = project.get("optional-dependencies", {})
        optional = {name: sources.applied(each, name) for name, each in extras.items()}
        for name, table in in_files.get("optional-dependencies", {}).items():
            optional[name] = _included(table)
        for name, entries in groups.items():
            optional[name] = [*optional.get(name, ()), *sources.applied(list(entries), name)]

        computed = {name for name in dynamic if name not in in_files}
        # Its constraints are among the lines, as those of a requirements file are.
        settings = {key: uv[key] for key in uv if key != "constraint-dependencies"}
        return Declared(
            file=file,
            name=str(project.get("name", "")),
            required=required,
            optional=None if "optional-dependencies" in computed and not optional else optional,
            constraints=_texts(uv.get("constraint-dependencies", [])),
            sources=sources_of_table(settings, file.absolute(), os.environ),
            optional_indexes=sources.indexes_by_list,
            needs_a_build=by_poetry or "dependencies" in computed or sources.has_members,
        )


def is_a_package(file: Path) -> bool:
    """Whether uv would install the project itself, and not only what it requires."""
    data = parse_toml(read_utf8(file, ""), file, "Correct the file.") if file.is_file() else {}
    with well_formed(file):
        stated = data.get("tool", {}).get("uv", {}).get("package")
        return "project" in data and ("build-system" in data if stated is None else bool(stated))


def _groups(table: Mapping[str, Any], file: Path) -> dict[str, tuple[str, ...]]:
    try:
        return {name: resolve_dependency_groups(table, name) for name in table}
    except ExceptionGroup as problems:
        message = f"{file} has a dependency group that is not valid: {problems.exceptions[0]}"
        raise RequestError(message, "Correct the file.") from None


def _included(table: Mapping[str, Any]) -> list[str]:
    files = table.get("file", [])
    return [f"-r {name}" for name in ([files] if isinstance(files, str) else files)]


def _texts(entries: object) -> list[str]:
    if not isinstance(entries, list) or not all(isinstance(each, str) for each in entries):
        raise TypeError("requirements must be a list of texts")
    return entries


class _Sources:
    """Without these, a package of the project's own would be looked for on a public index."""

    def __init__(self, uv: Mapping[str, Any], file: Path) -> None:
        self.file = file
        self.indexes = uv.get("index", ())
        self.by_package = {
            canonicalize_name(name): each if isinstance(each, list) else [each]
            for name, each in uv.get("sources", {}).items()
        }
        self.indexes_by_list: defaultdict[str, list[PackageIndex]] = defaultdict(list)
        self.has_members = any(
            source.get("workspace") for each in self.by_package.values() for source in each
        )

    def applied(self, entries: object, list_name: str = "") -> list[str]:
        """`list_name` is the extra or the group that the entries are of."""
        result: list[str] = []
        for entry in _texts(entries):
            result += self._entries_for(entry, list_name)
        return result

    def _entries_for(self, entry: str, list_name: str) -> Iterable[str]:
        line = parse_line(entry, place=str(self.file))
        sources = [
            source
            for source in self.by_package.get(canonicalize_name(line.name), ())
            if (source.get("extra") or source.get("group") or list_name) == list_name
        ]
        defined = {each.get("name") for each in self.indexes}
        own = [
            self._index(line.name, source)
            for source in sources
            # The stack's come from elsewhere in any case.
            if "index" in source
            and (source["index"] in defined or not frameworks.member(line.name))
        ]
        self.indexes_by_list[canonicalize_name(list_name)] += own
        direct = [each for each in sources if each.keys() & {"path", "git", "url"}]
        if not (direct and line.requirement):
            return [entry]
        extras = f"[{','.join(sorted(line.extras))}]" if line.extras else ""
        entries, elsewhere = [], []
        for source in direct:
            place = self._location(source)
            text = (
                f"-e {place}{extras}"
                if source.get("editable")
                else f"{line.name}{extras} @ {place}"
            )
            entries.append(under(source.get("marker"), under(line.requirement.marker, text)))
            elsewhere.append(source.get("marker"))
        # Where no source's marker holds, uv takes it from an index.
        return [*entries, *([entry] if all(elsewhere) else [])]

    def _index(self, package: str, source: Mapping[str, str]) -> PackageIndex:
        index = next((each for each in self.indexes if each.get("name") == source["index"]), None)
        if not index:
            message = f"{self.file} takes {package} from the index `{source['index']}`, which it does not define"
            raise RequestError(message, "Add a `[[tool.uv.index]]` of that name.")
        return PackageIndex(
            package=package,
            url=index_url(index, self.file.absolute(), os.environ),
            format=index.get("format", "simple"),
            marker=source.get("marker", ""),
        )

    def _location(self, source: Mapping[str, str]) -> str:
        if "path" in source:
            return (self.file.parent / source["path"]).resolve().as_uri()
        url = source.get("url") or "git+" + source["git"].removeprefix("git+")
        if revision := source.get("rev") or source.get("tag") or source.get("branch"):
            url += f"@{revision}"
        return url + (f"#subdirectory={source['subdirectory']}" if "subdirectory" in source else "")
