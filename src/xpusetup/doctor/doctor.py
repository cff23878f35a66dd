"""The look that `doctor` takes, and with which the other commands begin and end."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from xpusetup.apps.checkouts import has_a_load_check
from xpusetup.apps.needs import needs_of
from xpusetup.doctor.checks.live import fails_on_a_gpu, live_findings, still_open
from xpusetup.doctor.diagnose import diagnose
from xpusetup.doctor.explain.causes import explain
from xpusetup.doctor.launch import Launch, depends_on_the_driver, plan_launch, shadows
from xpusetup.doctor.overview import overview
from xpusetup.doctor.remembered import recall_loads
from xpusetup.doctor.verdict import as_loading_shows, installed_stack, root_causes
from xpusetup.environment.distributions import has_changed
from xpusetup.environment.live import live_test
from xpusetup.environment.loading import Loader
from xpusetup.environment.observe import Attempts, observe, with_damage_shown_by
from xpusetup.environment.runtime import as_seen_from
from xpusetup.machine.computer import Computer
from xpusetup.model.environment import Environment
from xpusetup.model.findings import Finding, errors, with_severity
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.inventory import Inventory
from xpusetup.model.loads import Load, failed
from xpusetup.model.machine import Machine
from xpusetup.model.matrix import Matrix
from xpusetup.model.outcome import Outcome, Reporter
from xpusetup.model.tables import Checkout, IndexName
from xpusetup.model.urls import Url
from xpusetup.stacks import frameworks
from xpusetup.stacks.matrix.indexes import with_mirrors
from xpusetup.stacks.matrix.load import load_signatures
from xpusetup.transaction import fresh, journal
from xpusetup.transaction.managed.guard import holding_uv, observe_guard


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
    verifies: bool = True  # Whether the result of a change is loaded.

    def observe(
        self, interpreter: Interpreter, checkout: Checkout | None, *, deep: bool = False
    ) -> Environment:
        """Its packages and libraries, and what xpusetup itself has left in it."""
        environment = self.observe_result(interpreter, checkout, deep=deep)
        attempts = Attempts()
        unfinished = attempts.read(
            "the record of the last change", lambda: journal.unfinished(interpreter.root)
        )
        environment = dataclasses.replace(
            environment,
            unfinished=unfinished or fresh.unfinished_build(interpreter.root),
            failures=(*environment.failures, *attempts.failures),
            loads=recall_loads(environment),
            loads_are_remembered=True,
        )
        return with_damage_shown_by(environment, environment.loads)

    def observe_result(
        self,
        interpreter: Interpreter,
        checkout: Checkout | None,
        *,
        deep: bool = False,
    ) -> Environment:
        """What a change has made. The change itself is under way, and was not cut off."""
        host, matrix = self.computer.host, self.matrix
        with self.reporter.working("Checking the environment's files"):
            environment = observe(interpreter, host, matrix, deep=deep)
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

    def load(
        self,
        environment: Environment,
        modules: Sequence[Load],
        checkout: Checkout | None,
        *,
        writes_bytecode: bool = False,
    ) -> Environment:
        """Import these and start the application, with the variables that `run` gives."""
        interpreter, inventory = environment.interpreter, environment.inventory
        variables = self.launch(interpreter, inventory, checkout).variables
        loader = Loader(interpreter, variables, writes_bytecode)
        core = frameworks.main(inventory).core
        first = [each for each in modules if each.package == core.name]
        if modules and not first and core.name in environment.modules:
            first = [Load(kind="module", name=core.module, package=core.name)]
        others = [each for each in modules if each not in first]
        starts = checkout if checkout and has_a_load_check(checkout) else None
        step = f"Starting {starts.title} once, to see that it loads" if starts else "Importing"
        with self.reporter.working(step):
            loads = loader.side_by_side(first, others, starts)
            if has_changed(environment):  # Some add-ons run pip, which the next start will feel.
                self.reporter.progress("Loading has itself changed packages, so it is tried again")
                environment = self.observe_result(interpreter, environment.checkout)
                others = [each for each in others if each.package in environment.modules]
                loads = loader.side_by_side(first, others, starts)
        loaded = dataclasses.replace(environment, loads=loads, loads_are_remembered=False)
        return with_damage_shown_by(loaded, loads)

    def launch(
        self, interpreter: Interpreter, inventory: Inventory, checkout: Checkout | None
    ) -> Launch:
        """The variables for a program in this environment."""
        host, matrix = self.computer.host, self.matrix
        is_worth_asking = depends_on_the_driver(inventory, host, matrix)
        machine = self.machine_for(interpreter) if is_worth_asking else Machine(host)
        in_the_way = shadows(interpreter, inventory, host.variables, matrix)
        wanted = checkout.application.variables if checkout else {}
        launch = plan_launch(
            interpreter, inventory, machine, matrix, shadows=in_the_way, wanted=wanted
        )
        variables = launch.variables | holding_uv(interpreter, host.variables)
        return dataclasses.replace(launch, variables=variables)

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
        lenient: bool = False,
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
        found = as_loading_shows(found, environment.loads, lenient=lenient)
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
            add_ons=_add_ons(environment),
            findings=findings,
        )


def _add_ons(environment: Environment) -> dict[str, bool] | None:
    started = [each for each in environment.loads if each.kind == "application"]
    if not started or environment.loads_are_remembered or failed(started):
        return None
    return {each.name: not each.failure for each in environment.loads if each.kind == "add-on"}
