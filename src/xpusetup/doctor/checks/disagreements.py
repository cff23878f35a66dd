"""Two that need different versions of one package, and the commands that keep either of them."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from xpusetup.files import shortened
from xpusetup.model import fixes
from xpusetup.model.environment import AddOn, Environment
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.matrix import Matrix
from xpusetup.model.request import asked_for
from xpusetup.model.text import unique
from xpusetup.stacks.dependencies import Dependency, dependents


@dataclass(frozen=True)
class Disagreement:
    first: Dependency
    second: Dependency

    def choice(self, environment: Environment, matrix: Matrix) -> list[str]:
        """The application and the stack cannot be given up, so there may be only one way."""
        lines = []
        for kept, other in ((self.first, self.second), (self.second, self.first)):
            if commands := giving_up(other, environment, matrix, for_the_sake_of=kept):
                lines += [f"To keep {kept.needer}, do without {other.needer}:", *commands]
        return lines or ["Neither can be given up. Update the application, or both packages."]


def disagreement(unmet: Sequence[Dependency], others: Iterable[Dependency]) -> Disagreement | None:
    for other in others:
        for each in unmet:
            if each.name == other.name and each.contradicts(other):
                return Disagreement(each, other)
    return None


def stale_choice(add_on: AddOn, packages: Collection[str], interpreter: Interpreter) -> list[str]:
    """For one that asks for older versions of these than others use."""
    files = unique(
        shortened(line.file) for line in add_on.unmet if line.file and line.name in packages
    )
    choice = [
        "Nothing, if it works as it is. To give it the older versions, for all that use them:",
        fixes.add(
            [word for file in files or [add_on.file] for word in ("-r", str(file))], interpreter
        ),
    ]
    if add_on.folder:
        choice += ["To do without it:", fixes.on_add_on("remove", add_on.folder, interpreter)]
    return choice


def giving_up(
    dependency: Dependency,
    environment: Environment,
    matrix: Matrix,
    *,
    for_the_sake_of: Dependency | None = None,
) -> list[str]:
    """The commands after which nothing asks for this, and what is left is repaired."""
    interpreter = environment.interpreter
    commands = list(_removing_its_needer(dependency, environment, matrix))
    if (
        dependency.request and for_the_sake_of
    ):  # A package that is typed replaces its earlier request.
        if dependency.name == for_the_sake_of.name:
            return [fixes.add([for_the_sake_of.wanted], interpreter)]
        commands = [fixes.add([dependency.name], interpreter)]
    is_unmet = for_the_sake_of and environment.inventory.fails(
        for_the_sake_of.requirement, environment.inventory.version(for_the_sake_of.name)
    )
    return [*commands, fixes.command("repair", interpreter)] if commands and is_unmet else commands


def _removing_its_needer(
    dependency: Dependency, environment: Environment, matrix: Matrix
) -> Iterator[str]:
    needs, interpreter = environment.application, environment.interpreter
    add_ons, going = [dependency.add_on] if dependency.add_on else [], set[str]()
    if dependency.package:
        name = dependency.package.name
        going = {name, *dependents([name], environment.inventory, matrix)}
        if any(matrix.in_stack(each) or each in environment.needed for each in going):
            return
        add_ons = [
            each for each in (needs.add_ons if needs else ()) if going & set(asked_for(each.lines))
        ]
    for add_on in add_ons:
        if add_on.folder:
            yield fixes.on_add_on("remove", add_on.folder, interpreter)
    if going and not add_ons:  # An add-on takes its packages with it.
        yield fixes.remove(sorted(going), interpreter)
