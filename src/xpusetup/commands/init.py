"""`init`"""

import dataclasses
import difflib
from pathlib import Path

from xpusetup.applications.project import routed
from xpusetup.applications.pyproject import choice_for, on_its_python, read_project, warnings_about
from xpusetup.commands.context import Context
from xpusetup.commands.steps.choosing import find_stacks, find_target, read_wishes
from xpusetup.files import replace_file, well_formed
from xpusetup.installer.pythons import named_python
from xpusetup.model.outcome import NOTHING_CHANGED, Outcome
from xpusetup.model.request import Request
from xpusetup.planning.summary import describe
from xpusetup.selection.target import for_a_team

_BOM = "\ufeff"
_WITHOUT_A_LOCK = "Once there is a uv.lock, run this again: it shows what your dependencies bring."


def init(context: Context, request: Request, folder: Path, *, dry_run: bool) -> Outcome:
    project = read_project(folder, context.indexes, context.matrix)
    wishes = read_wishes(context, request, project.lines)
    python = named_python(request.python).version if request.python else None
    target = for_a_team(find_target(context, request, python=python))

    selection = find_stacks(context, wishes, target)
    choice = choice_for(project, selection.choices())
    if not python:
        choice = on_its_python(project, choice)
    path, before = project.path, project.text.removeprefix(_BOM).replace("\r\n", "\n")
    with well_formed(path):
        locked = project.locked.from_an_index if project.locked else ()
        after = routed(before, choice, context.indexes, context.matrix, locked=locked)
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
    return outcome.closing_with(f"Edited {path}. Now run `uv sync`.", *unseen)


def _diff(before: str, after: str, name: str) -> str:
    lines = difflib.unified_diff(before.splitlines(), after.splitlines(), name, name, lineterm="")
    return "".join(f"{line}\n" for line in lines)
