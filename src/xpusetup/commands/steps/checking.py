"""The look that `doctor` takes, and with which the other commands begin and end."""

import dataclasses
from collections.abc import Collection

from xpusetup import frameworks
from xpusetup.commands.context import Context
from xpusetup.diagnosis.causes import root_causes
from xpusetup.diagnosis.diagnose import diagnose
from xpusetup.diagnosis.live import fails_on_a_gpu, live_findings, unsettled
from xpusetup.diagnosis.overview import overview
from xpusetup.diagnosis.verdict import installed_stack
from xpusetup.environment.live import live_test
from xpusetup.environment.observe import Attempts, observe
from xpusetup.matrix.load import load_signatures
from xpusetup.model.environment import Environment, Needs
from xpusetup.model.findings import errors, with_severity
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.inventory import Inventory
from xpusetup.model.machine import Machine
from xpusetup.model.outcome import Outcome
from xpusetup.protection.guard import observe_guard
from xpusetup.transaction import doubts, fresh, journal


def observe_environment(
    context: Context, interpreter: Interpreter, *, deep: bool = False
) -> Environment:
    """Its packages and libraries, and what xpusetup itself has left in it."""
    environment = observe_result(context, interpreter, (), deep=deep)
    attempts = Attempts()
    unfinished = attempts.read(
        "the record of the last change", lambda: journal.unfinished(interpreter.root)
    )
    return dataclasses.replace(
        environment,
        unfinished=unfinished or fresh.unfinished_build(interpreter.root),
        failures=(*environment.failures, *attempts.failures),
    )


def observe_result(
    context: Context, interpreter: Interpreter, asked: Collection[str], *, deep: bool = False
) -> Environment:
    """What a change has made. The change itself is under way, and was not cut off."""
    doubted = {*asked, *doubts.read(interpreter.root)}
    with context.reporter.working("Checking the environment's files"):
        environment = observe(interpreter, context.host, context.matrix, deep=deep, doubted=doubted)
    attempts = Attempts()
    guard = attempts.read("the guard", lambda: observe_guard(interpreter, context.host.variables))
    application = attempts.read(
        "the application's requirements",
        lambda: observe_application(context, environment.inventory),
    )
    return dataclasses.replace(
        environment,
        guard=guard,
        application=application,
        failures=(*environment.failures, *attempts.failures),
    )


def observe_application(context: Context, inventory: Inventory) -> Needs | None:
    if not context.checkout:
        return None
    from xpusetup.applications.needs import needs_of  # It loads the readers of requirements.

    return needs_of(context.checkout, inventory, context.matrix)


def remember_doubts(result: Environment) -> None:
    """A package stays in doubt while it is installed, as `undo` can take back what mended it."""
    root = result.interpreter.root
    earlier = doubts.read(root).intersection(result.inventory.by_name)
    doubts.write(root, earlier.union(each.package for each in result.unmet_imports))


@dataclasses.dataclass(frozen=True)
class Seen:
    """The machine as one environment sees it, or why it could not be read."""

    machine: Machine | None = None
    failures: tuple[str, ...] = ()
    is_skipped: bool = False


def see_machine(context: Context, interpreter: Interpreter, *, skip: bool = False) -> Seen:
    if skip:
        return Seen(is_skipped=True)
    attempts = Attempts()
    with context.reporter.working("Checking the GPU and its driver"):
        machine = attempts.read("the machine", lambda: context.machine_for(interpreter))
    return Seen(machine, tuple(attempts.failures))


def examine(
    context: Context,
    environment: Environment,
    *,
    run: bool = False,
    compiling: bool = False,
    seen: Seen | None = None,
) -> Outcome:
    """The status is that of the commands that change things: the environment's errors count, and a
    live test that fails on a GPU.

    Without `seen`, it looks at the machine itself.
    """
    matrix, inventory = context.matrix, environment.inventory
    seen = seen or see_machine(context, environment.interpreter)
    machine = seen.machine
    environment = dataclasses.replace(environment, failures=(*environment.failures, *seen.failures))
    live = None
    if run and (inventory.cores or frameworks.on_xpu(inventory)):
        context.reporter.progress("Running the live test")
        with context.reporter.working("Waiting for the GPU"):
            live = live_test(environment, compiling=compiling)

    found = diagnose(environment, context.host, machine, matrix)
    # Whoever asks for the test, or leaves the machine out, has an Intel GPU in mind.
    if (live or seen.is_skipped) and not frameworks.on_xpu(inventory):
        found = with_severity(found, "torch-wrong-build", "error")
    if live:
        from xpusetup.diagnosis.text.explain import explain

        found = unsettled(found, live)
        # What was seen on disk beats what can be read from a message.
        explained = () if errors(found) else explain(live.output, load_signatures(), matrix)
        found += live_findings(live, explained)
    findings = root_causes(found)
    return Outcome(
        status=1 if errors(findings, scope="environment") or fails_on_a_gpu(live, findings) else 0,
        environment=str(environment.interpreter.address),
        packages=tuple(installed_stack(inventory, context.indexes, matrix)),
        areas=overview(environment, findings, matrix, machine=machine, live=live),
        findings=findings,
    )
