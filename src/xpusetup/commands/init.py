"""`init`"""

import dataclasses
import difflib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from packaging.specifiers import SpecifierSet

from xpusetup.applications.project import allows_minor, other_routing, routed
from xpusetup.applications.requirements import parse_line
from xpusetup.commands.context import Context
from xpusetup.commands.steps.choosing import read_wishes, select, team_target
from xpusetup.commands.steps.describing import describe
from xpusetup.files import parse_toml, peek, read_text, replace_file, well_formed
from xpusetup.installer.pythons import named_python
from xpusetup.model import names
from xpusetup.model.catalog import finding
from xpusetup.model.errors import RequestError
from xpusetup.model.findings import Finding
from xpusetup.model.outcome import Outcome
from xpusetup.model.request import Line, Request
from xpusetup.model.stack import Choice
from xpusetup.model.versions import allows, applicable, markers, minor
from xpusetup.selection.triage import name_of

_HINT = "Run it in a uv project. `uv init` starts one."


def init(context: Context, request: Request, folder: Path, dry_run: bool) -> Outcome:
    path = folder if folder.name == "pyproject.toml" else folder / "pyproject.toml"
    text = read_text(path, _HINT)
    data = parse_toml(text, path, "Correct the file.")
    project = data.get("project")
    listed = isinstance(project, dict) and isinstance(project.get("dependencies", []), list)
    if not (project and listed) or "dependencies" in project.get("dynamic", ()):
        raise RequestError(f"{path} has no [project] table with a list of `dependencies`", _HINT)
    with well_formed(path):
        uv = data.get("tool", {}).get("uv", {})
        clashes = list(other_routing(uv, context.indexes, context.matrix))
        lines, stated = _lines(project, path), SpecifierSet(project.get("requires-python", ""))
    if clashes:
        message = "\n".join([f"{path} already routes torch elsewhere:", *clashes])
        raise RequestError(
            message,
            "Remove those settings if the project is moving to Intel GPUs, and run it again.",
        )

    wishes = read_wishes(context, request, lines)
    python = named_python(request.python).version if request.python else None
    selection = select(context, request, wishes, team_target(context, request, python))
    choice = next(
        (
            c
            for c in selection.choices()
            if any(allows_minor(str(stated), p) for p in c.stack.pythons)
        ),
        None,
    )
    if not choice:
        message = f'No stack for this request supports `requires-python = "{stated}"`'
        raise RequestError(message, "`xpusetup stacks` shows each stack's Pythons.")
    if choice.stack.framework == names.TENSORFLOW:
        raise RequestError(
            "TensorFlow needs a link that uv cannot make",
            "Use `xpusetup lock` and `xpusetup sync`.",
        )

    before = text.replace("\r\n", "\n")
    with well_formed(path):
        _require_groups_fit(data, choice, path)
        edited = routed(before, choice, context.indexes)
    outcome = describe(context, selection, choice)
    findings = (*(outcome.findings or ()), *_neighbours(path.absolute().parent, choice))
    outcome = dataclasses.replace(outcome, findings=findings, data={"changed": edited != before})
    if edited == before:
        return dataclasses.replace(outcome, closing=(f"{path} is routed already.",))
    diff = "".join(
        difflib.unified_diff(before.splitlines(True), edited.splitlines(True), str(path), str(path))
    )
    if dry_run:
        return dataclasses.replace(
            outcome,
            verbatim=diff,
            closing=("Nothing was changed.",),
            data={**outcome.data, "diff": diff},
        )
    replace_file(path, edited.replace("\n", "\r\n" if "\r\n" in text else "\n").encode())
    return dataclasses.replace(outcome, closing=(f"Edited {path}. Now run `uv sync`.",))


def _lines(project: dict[str, Any], path: Path) -> list[Line]:
    """The dependencies that steer the choice. The triton that we pinned only follows torch."""
    lines = [parse_line(text, place=str(path)) for text in project.get("dependencies", ())]
    return [line for line in lines if not names.is_xpu_triton(name_of(line))]


def _require_groups_fit(data: dict[str, Any], choice: Choice, path: Path) -> None:
    """uv resolves every extra and group together, so one stale pin there fails them all."""
    groups = data["project"].get("optional-dependencies", {}) | data.get("dependency-groups", {})
    for group, texts in groups.items():
        lines = [text for text in texts if isinstance(text, str)]
        for name, needed in applicable(lines, markers("linux", choice.python)):
            pinned = choice.versions.get(name) or choice.stack.version(name)
            if pinned and not allows(needed.specifier, pinned):
                message = (
                    f"`{needed}` in the group `{group}` of {path} does not fit {choice.stack.title}"
                )
                raise RequestError(
                    message, "Loosen that line, or choose its release with `--torch`."
                )


def _neighbours(folder: Path, choice: Choice) -> Iterator[Finding]:
    """The files around a project that make uv pass over what we wrote."""
    roots = [each / "pyproject.toml" for each in folder.parents]
    ruling = [root for root in roots if "[tool.uv.workspace]" in peek(root)][:1]
    for other in ruling + [each for each in [folder / "uv.toml"] if each.exists()]:
        summary = f"uv takes exclusions and constraints from {other}, so plain triton can get in"
        fix = "Copy the `exclude-dependencies` and `constraint-dependencies` lines there."
        yield finding("index-misconfigured", "warning", summary, fix=fix)
    python = peek(folder / ".python-version").strip()
    if python[:1].isdigit() and minor(python) not in choice.stack.pythons:
        summary = f".python-version asks for {python}, which {choice.stack.title} has no wheels for"
        yield finding(
            "python-unsupported", "warning", summary, fix=f"uv python pin {choice.python}"
        )
