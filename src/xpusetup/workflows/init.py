"""`init`"""

import dataclasses
import difflib
from pathlib import Path
from typing import Any

from packaging.specifiers import SpecifierSet

from xpusetup.install.project import allows_minor, other_routing, routed
from xpusetup.install.pythons import named_python
from xpusetup.install.requirements import parse_line
from xpusetup.machine.files import parse_toml, read_text, replace_file, well_formed
from xpusetup.records import names
from xpusetup.records.errors import RequestError
from xpusetup.records.outcome import Outcome
from xpusetup.records.request import Line, Request
from xpusetup.records.versions import minor
from xpusetup.resolver.triage import name_of
from xpusetup.workflows.context import Context
from xpusetup.workflows.describing import describe
from xpusetup.workflows.selection import find_target, read_wishes, select

_HINT = "Run it in a uv project. `uv init` starts one."


def init(context: Context, request: Request, folder: Path, dry_run: bool) -> Outcome:
    path = folder if folder.name == "pyproject.toml" else folder / "pyproject.toml"
    text = read_text(path, _HINT)
    data = parse_toml(text, path, "Correct the file.")
    project = data.get("project")
    if not isinstance(project, dict) or "dependencies" in project.get("dynamic", ()):
        raise RequestError(f"{path} has no [project] table with its own `dependencies`", _HINT)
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
    target = find_target(context, request, python and minor(python))
    target = dataclasses.replace(
        target, systems=("linux", "windows"), any_system=True, glibc=None, driver=request.driver
    )
    selection = select(context, request, wishes, target)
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
        edited = routed(before, choice, context.indexes)
    outcome = dataclasses.replace(
        describe(context, selection, choice), data={"changed": edited != before}
    )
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
