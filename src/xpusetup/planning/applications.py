"""What an application's needs mean for a change to its environment."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from xpusetup import frameworks
from xpusetup.diagnosis.applications import of_the_stack, without_advice_to_drop
from xpusetup.frameworks.interface import Extension
from xpusetup.model.applications import Checkout
from xpusetup.model.catalog import (
    finding,
)
from xpusetup.model.environment import Environment
from xpusetup.model.errors import RequestError
from xpusetup.model.findings import Finding, with_id
from xpusetup.model.matrix import Matrix
from xpusetup.model.outcome import Outcome
from xpusetup.model.plan import Change
from xpusetup.model.request import Line
from xpusetup.model.text import Command, Shell, count, listing, quote, unique
from xpusetup.model.versions import version


def members_for(environment: Environment, matrix: Matrix) -> list[Line]:
    """The parts of the stack that the application needs.

    Its pins count only where the environment shows no Intel GPU stack that the user has chosen.
    """
    if not environment.application:
        return []
    lines = of_the_stack(environment.application.lines, matrix)
    lines = [line for line in lines if not frameworks.plays(line.name, "compiler")]
    return [line.in_any_version() for line in lines] if has_a_chosen_stack(environment) else lines


def has_a_chosen_stack(environment: Environment) -> bool:
    return bool(frameworks.with_xpu_core(environment.inventory) or environment.guard)


def other_lines(environment: Environment, matrix: Matrix) -> list[Line]:
    lines = environment.application.lines if environment.application else ()
    members = of_the_stack(lines, matrix)
    return [line for line in lines if line not in members]


def lines_to_meet(environment: Environment, matrix: Matrix) -> Iterator[list[Line]]:
    """If some are not met: all of them, then the missing ones, and then those in any version."""
    needs, lines = environment.application, other_lines(environment, matrix)
    missing = [line for line in lines if needs and line in needs.missing]
    if missing or (needs and needs.in_another_version):
        yield lines
    if missing:
        yield missing
        may_move = [line for line in missing if line.is_for_an_index and not line.hashes]
        yield [line.in_any_version() if line in may_move else line for line in missing]


def lock_warning(checkout: Checkout, missing: Iterable[Line], shell: Shell) -> Iterator[Finding]:
    """A lock holds what was asked for, whichever application's folder it lies in."""
    if lacking := unique(line.name for line in missing):
        application = checkout.application
        options = [
            f"-r {quote(checkout.folder / name, shell)}" for name in application.requirements
        ]
        options += [
            f"--with {quote(text, shell)}"
            for text in application.packages
            if not text.startswith("-")
        ]
        summary = f"The lock lacks {count(len(lacking), 'package')} that {checkout.title} needs"
        fix = Command(" ".join(["xpusetup lock", *options]))
        yield finding(
            "application-incomplete",
            "warning",
            summary,
            evidence=[listing(lacking)],
            packages=lacking,
            fix=fix,
        )


def downgrades_for(file: Path, changes: Iterable[Change]) -> Iterator[Finding]:
    """The user has not typed an add-on's pin, and so does not expect what it does."""
    down = [
        f"{each.name} {each.old} -> {each.new}"
        for each in changes
        if each.old and each.new and version(each.new) < version(each.old)
    ]
    if down:
        yield finding("package-downgraded", "note", f"{file} takes packages down", evidence=down)


def require_a_suitable_python(findings: Iterable[Finding]) -> None:
    for found in with_id(findings, "application-python"):
        raise RequestError(found.summary, " ".join(found.fix))


def for_application(planned: Outcome, needed: Sequence[str]) -> Outcome:
    findings = without_advice_to_drop(planned.findings or (), needed)
    return dataclasses.replace(planned, findings=tuple(findings))


def require_droppable(extension: Extension, environment: Environment) -> None:
    if environment.application and extension.name in environment.needed:
        title = environment.application.checkout.title
        message = f"{title} imports {extension.title}, and would use the CPU without it"
        raise RequestError(message, "To remove it all the same, add `--app none`.")
