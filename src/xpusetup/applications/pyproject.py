"""What a uv project's pyproject.toml asks for, and what stands in the way of routing it."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from xpusetup import frameworks
from xpusetup.applications.requirements import parse_line
from xpusetup.files import parse_toml, peek, read_text, well_formed
from xpusetup.model.catalog import finding
from xpusetup.model.errors import RequestError
from xpusetup.model.findings import Finding
from xpusetup.model.matrix import IndexName, Matrix
from xpusetup.model.request import Line
from xpusetup.model.stack import Choice
from xpusetup.model.text import Command, listing, without_credentials
from xpusetup.model.versions import allows, allows_minor, applicable, markers, minor

_HINT = "Run it in a uv project. `uv init` starts one."


@dataclass(frozen=True, kw_only=True)
class Project:
    path: Path
    text: str
    data: dict[str, Any]
    lines: list[Line]  # The dependencies that steer the choice of a stack.
    requires_python: str


def read_project(path: Path, indexes: Mapping[IndexName, str], matrix: Matrix) -> Project:
    """`path` is the file or its folder. A project that is routed to other indexes is refused."""
    if path.name != "pyproject.toml":
        path /= "pyproject.toml"
    text = read_text(path, _HINT)
    data = parse_toml(text, path, "Correct the file.")
    project = data.get("project")
    listed = isinstance(project, dict) and isinstance(project.get("dependencies", []), list)
    if not (project and listed) or "dependencies" in project.get("dynamic", ()):
        raise RequestError(f"{path} has no [project] table with a list of `dependencies`", _HINT)
    with well_formed(path):
        elsewhere = list(_other_routing(data.get("tool", {}).get("uv", {}), indexes, matrix))
        lines = [parse_line(each, place=str(path)) for each in project.get("dependencies", ())]
        requires_python = str(SpecifierSet(project.get("requires-python", "")))
    if elsewhere:
        message = f"{path} already routes {frameworks.DEFAULT.title} elsewhere:"
        hint = "Remove those settings if the project is moving to Intel GPUs, and run it again."
        raise RequestError("\n".join([message, *elsewhere]), hint)
    # The compiler that we pinned only follows the core.
    steering = [line for line in lines if not frameworks.plays(line.name, "compiler")]
    return Project(path=path, text=text, data=data, lines=steering, requires_python=requires_python)


def choice_for(project: Project, choices: Iterable[Choice]) -> Choice:
    """The first that the project's Pythons allow, provided that uv alone can install it."""
    for choice in choices:
        if any(allows_minor(project.requires_python, each) for each in choice.stack.pythons):
            break
    else:
        stated = f'`requires-python = "{project.requires_python}"`'
        hint = "`xpusetup stacks` shows each stack's Pythons."
        raise RequestError(f"No stack for this request supports {stated}", hint)
    for framework in frameworks.linked(choice.stack.versions):
        message = f"{framework.title} needs a link that uv cannot make"
        raise RequestError(message, "Use `xpusetup lock` and `xpusetup sync`.")
    with well_formed(project.path):
        _require_groups_fit(project, choice)
    return choice


def neighbours(project: Project, choice: Choice) -> Iterator[Finding]:
    """The files around a project that make uv pass over what we wrote."""
    folder = project.path.absolute().parent
    above = [each / "pyproject.toml" for each in folder.parents]
    ruling = [path for path in above if "[tool.uv.workspace]" in peek(path)][:1]
    if (folder / "uv.toml").exists():
        ruling.append(folder / "uv.toml")
    compiler = listing(member.module for member in frameworks.in_role("compiler"))
    for other in ruling:
        summary = (
            f"uv takes exclusions and constraints from {other}, so plain {compiler} can get in"
        )
        fix = "Copy the `exclude-dependencies` and `constraint-dependencies` lines there."
        yield finding("index-misconfigured", "warning", summary, fix=fix)
    python = peek(folder / ".python-version").strip()
    if python[:1].isdigit() and minor(python) not in choice.stack.pythons:
        summary = f".python-version asks for {python}, which {choice.stack.title} has no wheels for"
        yield finding(
            "python-unsupported", "warning", summary, fix=Command(f"uv python pin {choice.python}")
        )


def _other_routing(
    uv: Mapping[str, Any], ours: Mapping[IndexName, str], matrix: Matrix
) -> Iterator[str]:
    """Each setting that already sends the stack somewhere else."""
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


def _require_groups_fit(project: Project, choice: Choice) -> None:
    """uv resolves every extra and group together, so one stale pin there fails them all."""
    extras = project.data["project"].get("optional-dependencies", {})
    versions = choice.stack.versions | choice.versions
    for group, items in (extras | project.data.get("dependency-groups", {})).items():
        texts = [item for item in items if isinstance(item, str)]
        for name, needed in applicable(texts, markers("linux", choice.python)):
            if name in versions and not allows(needed.specifier, versions[name]):
                where = f"in the group `{group}` of {project.path}"
                option = frameworks.named(choice.stack.framework).release_option
                hint = f"Loosen that line, or choose its release with `{option}`."
                raise RequestError(f"`{needed}` {where} does not fit {choice.stack.title}", hint)
