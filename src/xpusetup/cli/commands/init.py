"""`init`"""

import dataclasses
import difflib
from functools import partial
from pathlib import Path
from typing import Annotated

import tomli

from xpusetup.cli import options
from xpusetup.cli.groups import StackOptions
from xpusetup.cli.indexes import WithIndexes
from xpusetup.engine.chooser import Chooser
from xpusetup.engine.request import read_requirements
from xpusetup.engine.summary import describe
from xpusetup.files import replace_file, well_formed
from xpusetup.machine.computer import Computer
from xpusetup.model.outcome import NOTHING_CHANGED, Outcome
from xpusetup.model.request import Request, RequirementLine
from xpusetup.project.editing import checked
from xpusetup.project.extra import how_to_use, with_extra
from xpusetup.project.pyproject import (
    Project,
    choice_for,
    on_its_python,
    read_project,
    warnings_about,
)
from xpusetup.project.whole import routed
from xpusetup.stacks import frameworks
from xpusetup.stacks.target import for_a_team
from xpusetup.uv.pythons import named_python

_HERE = Path()
_BOM = "\ufeff"
_WITHOUT_A_LOCK = "Once there is a uv.lock, run this again: it shows what your dependencies bring."


def init(
    folder: Annotated[
        Path, options.argument(metavar="[FOLDER]", help="The project's folder.", show_default=True)
    ] = _HERE,
    *,
    extra: Annotated[
        str | None,
        options.option(
            "--extra", metavar="NAME", help="Add XPU as this extra, beside the other builds."
        ),
    ] = None,
    dry_run: options.DryRun = False,
    stack: StackOptions,
    python: options.Python = None,
    driver: options.Driver = None,
    general: WithIndexes,
) -> Outcome:
    """Route a uv project to the XPU index."""
    request = dataclasses.replace(stack.request, python=python, driver=driver)
    with general.installer() as installer:
        return _route(folder, Chooser(request, Computer(), installer), extra=extra, dry_run=dry_run)


def _route(folder: Path, chooser: Chooser, *, extra: str | None, dry_run: bool) -> Outcome:
    request, matrix, indexes = chooser.request, chooser.matrix, chooser.indexes
    project = read_project(folder, indexes, matrix, extra=extra)
    requirements = read_requirements(
        request, matrix, chooser.installer.mirrors, _steering(project, request)
    )
    python = named_python(request.python).version if request.python else None
    target = for_a_team(chooser.target(python=python))

    selection = chooser.stacks(requirements, target)
    choice = choice_for(project, selection.choices())
    if not python:
        choice = on_its_python(project, choice)
    path, before = project.path, project.text.removeprefix(_BOM).replace("\r\n", "\n")
    with well_formed(path):
        locked = project.locked.from_an_index if project.locked else ()
        edit = partial(with_extra, extra=extra) if extra else routed
        edit = partial(edit, choice=choice, indexes=indexes, matrix=matrix, locked=locked)
        after = checked(edit, before, path)
    outcome = describe(selection, choice, indexes).also_finding(
        warnings_about(project, choice, matrix)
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


def _steering(project: Project, request: Request) -> list[RequirementLine]:
    """An extension's pin goes with its core's, which an option replaces."""
    moving = frameworks.option_lines(request)
    return [
        line.in_any_version() if moving and frameworks.plays(line.name, "extension") else line
        for line in project.lines
    ]


def _diff(before: str, after: str, name: str) -> str:
    lines = difflib.unified_diff(before.splitlines(), after.splitlines(), name, name, lineterm="")
    return "".join(f"{line}\n" for line in lines)
