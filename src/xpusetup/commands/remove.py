"""`remove`"""

from collections.abc import Sequence
from pathlib import Path

from xpusetup.commands.context import Context
from xpusetup.commands.steps.changing import carry_out, with_plan
from xpusetup.commands.steps.checking import observe_environment
from xpusetup.commands.steps.finding import find_interpreter
from xpusetup.commands.steps.opening import opened, require_changeable
from xpusetup.diagnosis.diagnose import diagnose
from xpusetup.diagnosis.verdict import brief_on_the_machine
from xpusetup.environment.files import owned_files, shared_files
from xpusetup.model.errors import RequestError
from xpusetup.model.outcome import NOTHING_CHANGED, Outcome
from xpusetup.planning.overlaps import leftover_warnings
from xpusetup.planning.removal import removal


def remove(context: Context, names: Sequence[str], path: Path | None, *, dry_run: bool) -> Outcome:
    interpreter = find_interpreter(context, path, to_change=not dry_run)
    with opened(context, interpreter, dry_run=dry_run) as interpreter:
        environment = observe_environment(context, interpreter)
        require_changeable(context, environment)
        plan = removal(names, environment, context.matrix)
        for each in plan.remove:
            if not owned_files(each, interpreter):
                hint = f"Delete {each.info} and the package's own folder by hand."
                raise RequestError(f"{each} has no record of its files", hint)
        going = {each.name for each in plan.remove}
        shared = shared_files(environment.inventory.own, involving=going)
        planned = Outcome().also_finding(leftover_warnings(shared, going))
        if dry_run:
            return with_plan(context, planned, plan, environment).closing_with(NOTHING_CHANGED)
        known = diagnose(environment, context.host, None, context.matrix)
        outcome = carry_out(context, environment, plan, planned, command="remove", known=known)
    return brief_on_the_machine(outcome)
