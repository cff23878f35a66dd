"""What a uv project's pyproject.toml asks for, and what stands in the way of routing it."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import InvalidName, canonicalize_name

from xpusetup.files import parse_toml, read_utf8, well_formed
from xpusetup.model.catalog import finding
from xpusetup.model.errors import RequestError
from xpusetup.model.findings import Finding
from xpusetup.model.matrix import Matrix
from xpusetup.model.request import RequirementLine
from xpusetup.model.tables import IndexName
from xpusetup.model.text import Command, listing, unique
from xpusetup.model.urls import Url
from xpusetup.model.versions import allows, allows_minor, applicable, markers, minor
from xpusetup.project.editing import name_of, require_room
from xpusetup.project.routing import (
    Variant,
    in_any_build,
    require_no_other_routing,
    require_room_for,
    rivals_of,
    variants,
    workspace_root,
)
from xpusetup.project.uv_lock import Locked, read_uv_lock
from xpusetup.requirements.lines import parse_line
from xpusetup.requirements.pythons import read_python_version
from xpusetup.stacks import frameworks
from xpusetup.stacks.neighbours import advice_notes
from xpusetup.stacks.stack import Choice

_HINT = "Run it in a uv project. `uv init` starts one."
_MANAGERS = {"pdm": "PDM", "poetry": "Poetry", "pixi": "Pixi"}
# These keys of their tables serve a build backend, which any manager can call.
_FOR_BUILDING = {"build", "version", "packages", "include", "exclude"}


@dataclass(frozen=True, kw_only=True)
class Project:
    path: Path
    text: str
    data: dict[str, Any]
    lines: list[RequirementLine]  # The dependencies that steer the choice of a stack.
    cuda_only: list[RequirementLine]  # These stay, as the project may also run on other machines.
    requires_python: str
    locked: Locked | None
    extra: Variant | None  # The one that takes the stack. Without it the whole project does.


def read_project(
    path: Path, indexes: Mapping[IndexName, Url], matrix: Matrix, *, extra: str | None = None
) -> Project:
    """`path` is the file or its folder. A routing that the edit would destroy is refused."""
    ours = None if extra is None else _as_an_extra(extra)
    if path.name != "pyproject.toml":
        path /= "pyproject.toml"
    text = read_utf8(path, _HINT)
    data = parse_toml(text, path, "Correct the file.")
    project = data.get("project")
    listed = isinstance(project, dict) and isinstance(project.get("dependencies", []), list)
    if not (project and listed) or "dependencies" in project.get("dynamic", ()):
        raise RequestError(f"{path} has no [project] table with a list of `dependencies`", _HINT)
    with well_formed(path):
        if (manager := _other_manager(path, data)) and not _uses_uv(path, data):
            message = (
                f"{path} belongs to a {manager} project, and {manager} reads no setting of uv's"
            )
            hint = "Use `xpusetup create` and `xpusetup add`, or move to uv: `uv lock`, then run this again."
            raise RequestError(message, hint)
        texts = list(project.get("dependencies", ()))
        if ours:
            require_room_for(ours, data, path, indexes)
            texts += map(str, variants(data).get(ours, ()))
        else:
            require_no_other_routing(data, path, indexes, matrix)
        lines = [parse_line(each, place=str(path)) for each in texts]
        requires_python = str(SpecifierSet(project.get("requires-python", "")))
    # The compiler that we pinned only follows the core.
    steering = [line for line in lines if not frameworks.plays(line.name, "compiler")]
    cuda_only = [line for line in steering if _needs_cuda(line.name, matrix)]
    return Project(
        path=path,
        text=text,
        data=data,
        lines=[line for line in steering if line not in cuda_only],
        cuda_only=cuda_only,
        requires_python=requires_python,
        locked=read_uv_lock(path.with_name("uv.lock"), str(project.get("name", ""))),
        extra=ours,
    )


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


def on_its_python(project: Project, choice: Choice) -> Choice:
    """With a Python that uv would take for this project."""
    usable = [each for each in choice.stack.pythons if allows_minor(project.requires_python, each)]
    preferred = (_pinned_python(project), choice.python)
    suitable = (minor(each) for each in preferred if each and minor(each) in usable)
    return dataclasses.replace(choice, python=next(suitable, usable[-1]))


def _pinned_python(project: Project) -> str:
    path = project.path.with_name(".python-version")
    return (path.is_file() and read_python_version(path).version) or ""


def warnings_about(project: Project, choice: Choice, matrix: Matrix) -> Iterator[Finding]:
    """What in and around a project works against what we wrote."""
    if project.cuda_only:
        summary = "The project asks for what works only with CUDA. It stays in the file"
        rows = filter(None, (matrix.packages.row(line.name) for line in project.cuda_only))
        steps = unique(["Remove it, unless other machines need it.", *(row.advice for row in rows)])
        evidence = map(str, project.cuda_only)
        yield finding(
            "cuda-only-package",
            "warning",
            summary,
            evidence=evidence,
            fix=tuple(filter(None, steps)),
        )
    yield from _brought_for_cuda(project, matrix)
    if project.extra:
        yield from _rivals_in_the_extra(project, choice)
    yield from advice_notes(
        [line.name for line in project.lines if not matrix.in_stack(line.name)], matrix
    )
    if manager := _other_manager(project.path, project.data):
        summary = f"{manager} reads no setting of uv's, so only `uv sync` gives the XPU build"
        yield finding("index-misconfigured", "warning", summary, fix=Command("uv sync"))
    folder = project.path.absolute().parent
    ruling = list(filter(None, [workspace_root(project.path)]))
    if (folder / "uv.toml").exists():
        ruling.append(folder / "uv.toml")
    compiler = listing(member.module for member in frameworks.in_role("compiler"))
    for other in () if project.extra else ruling:
        summary = (
            f"uv takes exclusions and constraints from {other}, so plain {compiler} can get in"
        )
        fix = "Copy the `exclude-dependencies` and `constraint-dependencies` lines there."
        yield finding("index-misconfigured", "warning", summary, fix=fix)
    python = _pinned_python(project)
    if python and minor(python) not in choice.stack.pythons:
        summary = f".python-version asks for {python}, which {choice.stack.title} has no wheels for"
        yield finding(
            "python-unsupported", "warning", summary, fix=Command(f"uv python pin {choice.python}")
        )


def _rivals_in_the_extra(project: Project, choice: Choice) -> Iterator[Finding]:
    """uv cannot exclude a package from one extra, and the others' core needs it."""
    common = {name_of(line) for line in project.data["project"].get("dependencies", ())}
    needs = project.locked.needs if project.locked else {}
    installed = common.union(project.locked.brought if project.locked else ())
    excluded = project.data.get("tool", {}).get("uv", {}).get("exclude-dependencies", ())
    for rival in frameworks.rivals(choice.stack.versions):
        needers = sorted(
            name
            for name in installed
            if rival in needs.get(name, ()) and not frameworks.member(name)
        )
        fix = []
        if rival in common:
            fix.append(f"Move {rival} from the dependencies into the extras that need it.")
        if needers:
            tables = (
                f'{{ package = {{ name = "{name}" }}, dependencies = ["{rival}"] }},'
                for name in needers
            )
            fix.append(
                "Put this in `tool.uv.exclude-dependencies`. The CUDA build still brings it:"
            )
            fix += map(Command, tables)
        if fix and rival not in excluded:
            askers = listing(["The project"] * (rival in common) + needers)
            summary = f"{askers} would bring plain {rival} into the extra, over the XPU one's files"
            yield finding("triton-conflict", "warning", summary, fix=fix)


def _brought_for_cuda(project: Project, matrix: Matrix) -> Iterator[Finding]:
    excluded = project.data.get("tool", {}).get("uv", {}).get("exclude-dependencies", ())
    told = {*(line.name for line in project.cuda_only), *map(canonicalize_name, map(str, excluded))}
    for name, needer in project.locked.brought.items() if project.locked else ():
        row = matrix.packages.row(name)
        goes_with_the_cuda_core = row and row.libraries == ()
        if name in told or goes_with_the_cuda_core or not _needs_cuda(name, matrix):
            continue
        fix = [f'Unless other machines need it, put "{name}" in `tool.uv.exclude-dependencies`.']
        if row and row.replacement:
            fix.append(Command(f"uv add {row.replacement}"))
        if row and row.advice:
            fix.append(row.advice)
        summary = f"{needer} brings {name}, which works only with CUDA"
        yield finding("cuda-only-package", "warning", summary, fix=fix)


def _needs_cuda(name: str, matrix: Matrix) -> bool:
    """In the build that the default index has."""
    row = matrix.packages.row(name)
    return matrix.is_cuda_only(name) or bool(row and row.no_xpu_build)


def _other_manager(path: Path, data: Mapping[str, Any]) -> str | None:
    tools = data.get("tool", {})
    for name, title in _MANAGERS.items():
        manages = set(tools.get(name, ())) - _FOR_BUILDING
        if manages or path.with_name(f"{name}.lock").exists():
            return title
    return None


def _uses_uv(path: Path, data: Mapping[str, Any]) -> bool:
    return "uv" in data.get("tool", {}) or path.with_name("uv.lock").exists()


def _as_an_extra(name: str) -> Variant:
    try:
        return Variant("extra", canonicalize_name(name, validate=True))
    except InvalidName:
        hint = "Use letters, digits and `-`, as in `--extra xpu`."
        raise RequestError(f"`{name}` cannot be the name of an extra", hint) from None


def _require_groups_fit(project: Project, choice: Choice) -> None:
    """uv resolves all together that is not in conflict, so one stale pin there fails them all."""
    places = {f"the group `{each.name}`": lines for each, lines in _beside(project).items()}
    if project.extra:  # These stay as they are, but for a label.
        common = map(Requirement, project.data["project"].get("dependencies", ()))
        places["the dependencies"] = list(map(in_any_build, common))
    versions = choice.stack.versions | choice.versions
    for place, lines in places.items():
        for name, needed in applicable(map(str, lines), markers("linux", choice.python)):
            if name in versions and not allows(needed.specifier, versions[name]):
                option = frameworks.named(choice.stack.framework).release_option
                message = (
                    f"`{needed}` in {place} of {project.path} does not fit {choice.stack.title}"
                )
                raise RequestError(
                    message, f"Loosen that line, or choose its release with `{option}`."
                )
        for limit in choice.pins(choice.platforms[0]).requires if project.extra else ():
            own = [line for line in lines if canonicalize_name(line.name) == name_of(limit)]
            require_room(own, limit, choice.stack.title)


def _beside(project: Project) -> dict[Variant, list[Requirement]]:
    """The extras and groups that can be installed with the stack."""
    apart = [project.extra, *rivals_of(project.extra, project.data)] if project.extra else []
    return {each: lines for each, lines in variants(project.data).items() if each not in apart}
