"""The look that `doctor` takes, and with which the other commands begin and end."""

import dataclasses
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from xpusetup.apps.needs import needs_of
from xpusetup.doctor.checks.live import fails_on_a_gpu, live_findings, still_open
from xpusetup.doctor.diagnose import diagnose
from xpusetup.doctor.explain.causes import explain
from xpusetup.doctor.overview import overview
from xpusetup.doctor.verdict import installed_stack, root_causes
from xpusetup.environment.live import live_test
from xpusetup.environment.observe import Attempts, observe
from xpusetup.environment.runtime import as_seen_from
from xpusetup.machine.computer import Computer
from xpusetup.model.environment import Environment
from xpusetup.model.findings import Finding, errors, with_severity
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.machine import Machine
from xpusetup.model.matrix import Matrix
from xpusetup.model.outcome import Outcome, Reporter
from xpusetup.model.tables import Checkout, IndexName
from xpusetup.model.urls import Url
from xpusetup.stacks import frameworks
from xpusetup.stacks.matrix.indexes import with_mirrors
from xpusetup.stacks.matrix.load import load_signatures
from xpusetup.transaction import doubts, fresh, journal
from xpusetup.transaction.managed.guard import observe_guard


@dataclass(frozen=True)
class Seen:
    """The machine as one environment sees it, or why it could not be read."""

    machine: Machine | None = None
    failures: tuple[str, ...] = ()
    is_skipped: bool = False


@dataclass(frozen=True)
class Doctor:
    matrix: Matrix
    reporter: Reporter
    mirrors: Mapping[IndexName, Url] = field(default_factory=dict)  # To name the stack's indexes.
    computer: Computer = field(default_factory=Computer)

    def observe(
        self, interpreter: Interpreter, checkout: Checkout | None, *, deep: bool = False
    ) -> Environment:
        """Its packages and libraries, and what xpusetup itself has left in it."""
        environment = self.observe_result(interpreter, checkout, deep=deep)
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
        self,
        interpreter: Interpreter,
        checkout: Checkout | None,
        *,
        asked: Collection[str] = (),
        deep: bool = False,
    ) -> Environment:
        """What a change has made. The change itself is under way, and was not cut off."""
        host, matrix = self.computer.host, self.matrix
        doubted = {*asked, *doubts.read(interpreter.root)}
        with self.reporter.working("Checking the environment's files"):
            environment = observe(interpreter, host, matrix, deep=deep, doubted=doubted)
        attempts = Attempts()
        guard = attempts.read("the guard", lambda: observe_guard(interpreter, host.variables))
        application = attempts.read(
            "the application's requirements",
            lambda: needs_of(checkout, environment.inventory, matrix) if checkout else None,
        )
        failures = (*environment.failures, *attempts.failures)
        return dataclasses.replace(
            environment, guard=guard, application=application, failures=failures
        )

    def remember_doubts(self, result: Environment) -> None:
        """A package stays in doubt while it is installed, as `undo` can take back what repaired it."""
        root = result.interpreter.root
        earlier = doubts.read(root).intersection(result.inventory.by_name)
        doubts.write(root, earlier.union(each.package for each in result.unmet_imports))

    def machine_for(self, interpreter: Interpreter) -> Machine:
        """As that environment's own runtime sees it now."""
        return as_seen_from(interpreter, self.computer.machine, self.matrix)

    def see_machine(self, interpreter: Interpreter, *, skip: bool = False) -> Seen:
        if skip:
            return Seen(is_skipped=True)
        attempts = Attempts()
        with self.reporter.working("Checking the GPU and its driver"):
            machine = attempts.read("the machine", lambda: self.machine_for(interpreter))
        return Seen(machine, tuple(attempts.failures))

    def diagnose(self, environment: Environment, machine: Machine | None = None) -> list[Finding]:
        return diagnose(environment, self.computer.host, machine, self.matrix)

    def examine(
        self,
        environment: Environment,
        *,
        run: bool = False,
        compiling: bool = False,
        seen: Seen | None = None,
    ) -> Outcome:
        """The status is that of the commands that change things: the environment's errors count,
        and a live test that fails on a GPU.

        Without `seen`, it looks at the machine itself.
        """
        matrix, inventory = self.matrix, environment.inventory
        seen = seen or self.see_machine(environment.interpreter)
        failures = (*environment.failures, *seen.failures)
        environment = dataclasses.replace(environment, failures=failures)
        live = None
        if run and (inventory.cores or frameworks.on_xpu(inventory)):
            self.reporter.progress("Running the live test")
            with self.reporter.working("Waiting for the GPU"):
                live = live_test(environment, compiling=compiling)

        found = self.diagnose(environment, seen.machine)
        # Whoever asks for the test, or leaves the machine out, has an Intel GPU in mind.
        if (live or seen.is_skipped) and not frameworks.on_xpu(inventory):
            found = with_severity(found, "torch-wrong-build", "error")
        if live:
            found = still_open(found, live)
            # What was seen on disk beats what can be read from a message.
            explained = () if errors(found) else explain(live.output, load_signatures(), matrix)
            found += live_findings(live, explained)
        findings, indexes = root_causes(found), with_mirrors(matrix.header.indexes, self.mirrors)
        is_wrong = errors(findings, scope="environment") or fails_on_a_gpu(live, findings)
        return Outcome(
            status=1 if is_wrong else 0,
            environment=str(environment.interpreter.address),
            packages=tuple(installed_stack(inventory, indexes, matrix)),
            areas=overview(environment, findings, matrix, machine=seen.machine, live=live),
            findings=findings,
        )
