"""What `remove --node` wants: no folder of the add-on, and nothing of what it asked for."""

import dataclasses
from collections.abc import Sequence

from xpusetup.apps.add_ons import require_add_on, where_files_stay
from xpusetup.apps.moves import Mover
from xpusetup.apps.needs import previewed
from xpusetup.doctor.doctor import Doctor
from xpusetup.engine.change import carry_out
from xpusetup.engine.chooser import Chooser
from xpusetup.engine.desired import DesiredState
from xpusetup.engine.manifest_file import read_manifest
from xpusetup.engine.resolve import resolve
from xpusetup.engine.resolver import Resolved, unresolved
from xpusetup.model import names
from xpusetup.model.environment import Environment
from xpusetup.model.errors import XpusetupError
from xpusetup.model.matrix import Matrix
from xpusetup.model.outcome import Outcome
from xpusetup.model.request import RequirementLine
from xpusetup.model.text import unique
from xpusetup.model.versions import allows
from xpusetup.requirements.lines import installed_from
from xpusetup.stacks import dependencies
from xpusetup.stacks.builds import as_served
from xpusetup.stacks.installed import installed_pins, without_ordinary

_BEYOND_ANY_LIMIT = "99999"


def remove_add_ons(
    typed: Sequence[str],
    environment: Environment,
    mover: Mover,
    chooser: Chooser,
    doctor: Doctor,
    *,
    dry_run: bool,
) -> Outcome:
    """The packages that only they need go too, and those that they have held back go up."""
    paths = unique(require_add_on(name.strip(), mover.checkout) for name in typed)
    moves, matrix = [mover.removing(path) for path in paths], doctor.matrix
    after = previewed(environment, moves, matrix)
    plain = DesiredState(
        environment=after,
        known=doctor.diagnose(environment),
        manifest=read_manifest(after, matrix),
        moves=moves,
        protect=False,
    )
    assert environment.application
    leaving = [
        each for each in environment.application.add_ons if each.folder in {m.path for m in moves}
    ]
    lines = [as_served(line, after.inventory, matrix) for each in leaving for line in each.lines]
    unneeded = dict.fromkeys(_unneeded(lines, plain, matrix), "nothing else needs it")
    going = [after.inventory.by_name[name] for name in unneeded]
    lines += [
        RequirementLine.of(str(needed))
        for each in going
        for needed in after.inventory.requirements(each).values()
    ]
    held = [name for name in _held_back(lines, after, matrix) if name not in unneeded]

    stored = [move.application / target for move in moves for _, target in move.renames]

    def remove(resolved: Resolved) -> Outcome:
        outcome = carry_out(resolved, chooser.installer, doctor, command="remove", dry_run=dry_run)
        assert outcome
        return (
            outcome
            if dry_run
            else outcome.closing_with(*outcome.closing, *where_files_stay(stored))
        )

    if held or unneeded:
        try:
            if not held:
                return remove(unresolved(plain, unneeded))
            freed = dataclasses.replace(
                plain.requiring(map(RequirementLine.of, held)),
                stack=without_ordinary(installed_pins(after.inventory, matrix)),
                upgrade=held,
                remove=unneeded,
                reasons=dict.fromkeys(held, "the add-on held it back"),
            )
            return remove(resolve(freed, chooser.installer, chooser))
        except XpusetupError as error:
            cause = error.plain_message.partition("\n")[0]
            doctor.reporter.progress(f"{cause.rstrip('.')}. So the packages stay as they are")
    return remove(unresolved(plain))


def _unneeded(lines: Sequence[RequirementLine], desired: DesiredState, matrix: Matrix) -> list[str]:
    """One that came by other means is the user's, and stays."""
    inventory, manifest = desired.existing.inventory, desired.manifest
    by_address = installed_from(lines, inventory)
    theirs = dependencies.needed_by(
        [*lines, *map(RequirementLine.of, by_address)], inventory, matrix
    )
    may_go = {
        each.name
        for each in inventory.own
        if each.name in theirs and not (matrix.in_stack(each.name) or each.name in names.TOOLS)
        if manifest.origin_of(each) or each.name in by_address
    }
    needs = desired.existing.application
    others = [*manifest.lines, *(needs.of_add_ons if needs else ())]
    staying = {*(inventory.by_name.keys() - may_go), *installed_from(others, inventory)}
    needed = dependencies.needed_by([*others, *map(RequirementLine.of, staying)], inventory, matrix)
    return sorted(may_go - needed)


def _held_back(
    lines: Sequence[RequirementLine], environment: Environment, matrix: Matrix
) -> Sequence[str]:
    installed = environment.inventory.by_name
    return unique(
        line.name
        for line in lines
        if line.name in installed
        and not (installed[line.name].direct or matrix.in_stack(line.name))
        if allows(line.specifier, installed[line.name].version)
        and not allows(line.specifier, _BEYOND_ANY_LIMIT)
    )
