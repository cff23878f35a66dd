"""Does the environment suit the application that it is for?"""

from collections.abc import Iterable, Iterator, Sequence

from xpusetup.model import fixes
from xpusetup.model.catalog import CATALOG, finding
from xpusetup.model.environment import Environment
from xpusetup.model.findings import Finding
from xpusetup.model.machine import Host
from xpusetup.model.matrix import Matrix
from xpusetup.model.request import RequirementLine
from xpusetup.model.tables import Application
from xpusetup.model.text import count, listing, unique
from xpusetup.model.versions import allows, minor
from xpusetup.stacks import frameworks

_ARCHIVED = ("ipex-not-needed", "project-archived")


def of_the_stack(lines: Iterable[RequirementLine], matrix: Matrix) -> list[RequirementLine]:
    members = [line for line in lines if line.name in matrix.member_names]
    return [line for line in members if not frameworks.is_ordinary(line.name)]


def requirements(environment: Environment, host: Host, matrix: Matrix) -> Iterator[Finding]:
    needs = environment.application
    if not needs:
        return
    title, inventory = needs.checkout.title, environment.inventory
    fix: Sequence[str] = [fixes.CREATE] if environment.interpreter.guessed else []
    if not (fix or inventory.core) and any(python(environment, host, matrix)):
        fix = [f"{CATALOG['application-python'].remedy}."]  # `repair` would refuse.
    members = of_the_stack(needs.missing, matrix)
    if names := unique(line.name for line in members):
        summary = f"{title} needs {listing(names)} in its Intel GPU stack"
        yield finding("application-incomplete", "error", summary, packages=names, fix=fix)
    missing = [line for line in needs.missing if line not in members]
    evidence = [f"{line} is not installed" for line in missing]
    evidence += [
        f"{line} is not met by {inventory.version(line.name)}" for line in needs.in_another_version
    ]
    if evidence:
        summary = (
            f"{title} has {count(len(evidence), 'requirement')} that the environment does not meet"
        )
        packages = [line.name or line.text for line in (*missing, *needs.in_another_version)]
        yield finding(
            "application-incomplete",
            "error" if missing else "warning",
            summary,
            evidence=evidence,
            packages=packages,
            fix=fix,
        )


def add_ons(environment: Environment, host: Host, matrix: Matrix) -> Iterator[Finding]:
    needs, interpreter = environment.application, environment.interpreter
    if not needs or interpreter.guessed:
        return
    for add_on in (each for each in needs.add_ons if each.missing):
        packages = unique(line.name or line.text for line in add_on.missing)
        # Whether a further framework joins the stack is the user's to say.
        members = [name for name in packages if frameworks.plays(name, "core", "extension")]
        members = [name for name in members if not frameworks.is_ordinary(name)]
        yield finding(
            "application-incomplete",
            "warning",
            f"{needs.checkout.title} lacks {listing(packages)} for {add_on.title}",
            fix=[fixes.add(members, interpreter)] if members and environment.inventory.core else [],
            packages=packages,
        )
    if needs.unreadable:
        yield finding(
            "application-incomplete",
            "warning",
            f"Some requirements files of {needs.checkout.title} cannot be used, so all that they list is passed over",
            evidence=needs.unreadable,
            fix="Correct that. `xpusetup doctor` then names what is missing.",
            beyond_repair=True,
        )


def python(environment: Environment, host: Host, matrix: Matrix) -> Iterator[Finding]:
    needs, interpreter = environment.application, environment.interpreter
    wanted = needs.checkout.application.python_on(interpreter.platform) if needs else ""
    if needs and not allows(wanted, interpreter.version):
        summary = (
            f"{needs.checkout.title} needs Python{wanted}, and this is {minor(interpreter.version)}"
        )
        yield finding("application-python", "warning", summary)


def guard(environment: Environment, host: Host, matrix: Matrix) -> Iterator[Finding]:
    needs = environment.application
    interpreter = environment.interpreter
    present = environment.guard
    can_have_one = interpreter.can_be_guarded and frameworks.on_xpu(environment.inventory)
    if needs and can_have_one and not (present and present.holds_uv):
        installers = "uv" if present else "pip or uv"
        summary = f"Nothing keeps {needs.checkout.title} from replacing the stack with {installers}"
        fix = fixes.command("repair", interpreter, "--guard")
        yield finding("guard-missing", "note", summary, fix=fix)


def support(environment: Environment, host: Host, matrix: Matrix) -> Iterator[Finding]:
    if environment.application:
        yield from advice(environment.application.checkout.application)


def advice(application: Application) -> Iterator[Finding]:
    summaries = {
        "supported": f"About {application.title}",
        "outdated": f"The Intel GPU support of {application.title} is out of date",
        "none": f"{application.title} has no Intel GPU support",
    }
    if application.advice or application.intel != "supported":
        evidence = filter(None, [application.advice])
        yield finding("application-advice", "note", summaries[application.intel], evidence=evidence)


def without_advice_to_drop(findings: Iterable[Finding], needed: Sequence[str]) -> list[Finding]:
    """An archived package cannot be given up while the application imports it."""
    return [
        each
        for each in findings
        if each.id not in _ARCHIVED or set(each.packages).isdisjoint(needed)
    ]


CHECKS = (requirements, add_ons, python, guard, support)
