"""`init`"""

import dataclasses
import difflib
from functools import partial
from pathlib import Path

import tomli

from xpusetup import frameworks
from xpusetup.applications.editing import checked
from xpusetup.applications.extra import how_to_use, with_extra
from xpusetup.applications.project import routed
from xpusetup.applications.pyproject import (
    Project,
    choice_for,
    on_its_python,
    read_project,
    warnings_about,
)
from xpusetup.commands.context import Context
from xpusetup.commands.steps.choosing import find_stacks, find_target, read_wishes
from xpusetup.files import replace_file, well_formed
from xpusetup.installer.pythons import named_python
from xpusetup.model.outcome import NOTHING_CHANGED, Outcome
from xpusetup.model.request import Line, Request
from xpusetup.planning.summary import describe
from xpusetup.selection.target import for_a_team

_BOM = "\ufeff"
_WITHOUT_A_LOCK = "Once there is a uv.lock, run this again: it shows what your dependencies bring."


def init(
    context: Context, request: Request, folder: Path, *, extra: str | None, dry_run: bool
) -> Outcome:
    project = read_project(folder, context.indexes, context.matrix, extra=extra)
    wishes = read_wishes(context, request, _steering(project, request))
    python = named_python(request.python).version if request.python else None
    target = for_a_team(find_target(context, request, python=python))

    selection = find_stacks(context, wishes, target)
    choice = choice_for(project, selection.choices())
    if not python:
        choice = on_its_python(project, choice)
    path, before = project.path, project.text.removeprefix(_BOM).replace("\r\n", "\n")
    with well_formed(path):
        locked = project.locked.from_an_index if project.locked else ()
        edit = partial(with_extra, extra=extra) if extra else routed
        edit = partial(
            edit, choice=choice, indexes=context.indexes, matrix=context.matrix, locked=locked
        )
        after = checked(edit, before, path)
    outcome = describe(selection, choice, context.indexes).also_finding(
        warnings_about(project, choice, context.matrix)
    )
    outcome = dataclasses.replace(outcome, data={"changed": after != before})
    unseen = () if project.locked else (_WITHOUT_A_LOCK,)
    if after == before:
        return outcome.closing_with(f"{path} is routed already.", *unseen)
    if dry_run:
        diff = _diff(before, after, str(path))
        outcome = dataclasses.replace(outcome, verbatim=diff, data={**outcome.data, "diff": diff})
        return outcome.closing_with(NOTHING_CHANGED)

    line_end = "\r\n" if "\r\n" in project.text else "\n"
    mark = _BOM if project.text.startswith(_BOM) else ""
    replace_file(path, (mark + after.replace("\n", line_end)).encode())
    if project.extra:
        usage = how_to_use(project.extra, tomli.loads(after), choice)
        return outcome.closing_with(
            f"Edited {path}. Run `uv lock`, and commit both.", *usage, *unseen
        )
    return outcome.closing_with(f"Edited {path}. Now run `uv sync`.", *unseen)


def _steering(project: Project, request: Request) -> list[Line]:
    """An extension's pin goes with its core's, which an option replaces."""
    moving = frameworks.option_lines(request)
    return [
        line.in_any_version() if moving and frameworks.plays(line.name, "extension") else line
        for line in project.lines
    ]


def _diff(before: str, after: str, name: str) -> str:
    lines = difflib.unified_diff(before.splitlines(), after.splitlines(), name, name, lineterm="")
    return "".join(f"{line}\n" for line in lines)
