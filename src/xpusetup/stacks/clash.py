"""When no stack will do: which demands clash, and the nearest request that works."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache

from packaging.version import Version

from xpusetup.model.errors import RequestError
from xpusetup.model.matrix import Matrix
from xpusetup.model.text import listing, unique
from xpusetup.model.versions import minor, public, version
from xpusetup.stacks import frameworks
from xpusetup.stacks.solver import Demand, Solution, any_version, candidates, solutions, solve
from xpusetup.stacks.stack import Pin, Stack


class ClashError(RequestError):
    """No stack meets every demand."""

    def __init__(
        self, message: str, hint: str, *, packages: Collection[str], needs_other_python: bool
    ) -> None:
        super().__init__(message, hint)
        self.packages = packages  # Those that take part in the clash.
        self.needs_other_python = needs_other_python  # For the nearest request that works.


def explain_clash(stacks: list[Stack], demands: list[Demand], matrix: Matrix) -> ClashError:
    asked = candidates(stacks, demands)
    clash = _smallest_clash(asked, demands)
    retreat = _retreat(stacks, demands)
    hint = (
        _advise(retreat, stacks)
        if retreat
        else "Use a newer Linux distribution, or a container with one."
    )
    if any(_is_beyond_the_matrix(demand, matrix) for demand in clash):
        hint += " For a release newer than xpusetup knows, add `--allow-untested`."
    return ClashError(
        _describe(clash, demands, asked),
        hint,
        packages={demand.package for demand in clash},
        needs_other_python=any(demand.python for demand in retreat.dropped) if retreat else False,
    )


@cache
def _give_up_order() -> list[str]:
    """What a user is most willing to change comes first. Any other package comes before these."""
    default, *others = frameworks.ALL
    order = [default.name, "python"]
    order += [member.name for member in default.in_role("extension", "library")]
    order.append("system")
    for framework in others:
        order += [member.name for member in framework.in_role("core", "extension", "library")]
    return [*order, "gpu", "glibc", "availability"]


def _willingness(demand: Demand) -> int:
    key = demand.package or demand.kind
    order = _give_up_order()
    return order.index(key) if key in order else -1


def _smallest_clash(stacks: list[Stack], demands: Sequence[Demand]) -> list[Demand]:
    clash = sorted(demands, key=_willingness)
    for demand in reversed(clash.copy()):
        rest = [each for each in clash if each is not demand]
        if not solve(stacks, rest):
            clash = rest
    return clash


def _describe(clash: list[Demand], demands: list[Demand], stacks: list[Stack]) -> str:
    facts = [demand for demand in clash if demand.kind not in ("package", "python")]
    asked = [demand for demand in clash if demand not in facts]
    together = listing(dict.fromkeys(demand.text for demand in reversed(asked)))
    if facts and facts[-1].kind == "availability":
        meant = solve(stacks, [each for each in demands if each.kind != "availability"])
        stack = (meant or next(solutions(stacks, clash[:-1]))).stack
        why = stack.unavailable(*stack.systems)
        return (
            f"{together} means {stack.title}, which xpusetup recognises but cannot install. {why}"
        )
    if facts:
        problem = listing(fact.text for fact in facts)
        if not asked:
            return f"No stack can {problem}"
        return f"{together} cannot {problem}"
    weakest, *others = asked
    span = _span(weakest, others, stacks)
    if others and span:
        return f"{together} clash: {listing(each.text for each in others)} works with {span}"
    if others:
        return f"{together} cannot coexist in one environment"
    if span:
        return f"No stack has {together}. The nearest ones have {span}"
    return f"No stack has {together}"


def _span(weakest: Demand, others: list[Demand], stacks: list[Stack]) -> str | None:
    """The versions that the weakest demand could have, if the others were met."""
    possible = [solution.stack for solution in solutions(stacks, others)]
    available = [stack for stack in possible if not stack.unavailable("linux")]
    versions = set()
    for stack in available or possible:
        for value in filter(None, weakest.offer(stack)):
            versions.add(public(value.version or "") if isinstance(value, Pin) else str(value))
    if not versions:
        return None
    lowest, *higher = sorted(versions, key=version)
    span = f"{weakest.package or weakest.subject} {lowest}"
    return f"{span} to {higher[-1]}" if higher else span


@dataclass(frozen=True, kw_only=True)
class _Retreat:
    """The least that has to give, for some stack to meet the rest."""

    kept: list[Demand]
    loosened: dict[Demand, Demand]  # Each kept demand that takes any version, and its original.
    dropped: list[Demand]


def _retreat(stacks: list[Stack], demands: list[Demand]) -> _Retreat | None:
    """None if only another system would help."""
    kept, dropped = list(demands), []
    loosened: dict[Demand, Demand] = {}
    while not solve(candidates(stacks, kept), kept):
        weakest = _smallest_clash(candidates(stacks, kept), kept)[0]
        if weakest.kind in ("glibc", "availability"):
            return None
        kept.remove(weakest)
        if weakest in loosened:
            dropped.append(loosened.pop(weakest))
        elif _can_be_loosened(weakest):
            kept.append(loose := any_version(weakest))
            loosened[loose] = weakest
        else:
            dropped.append(weakest)
    return _Retreat(kept=kept, loosened=loosened, dropped=dropped)


def _advise(retreat: _Retreat, stacks: list[Stack]) -> str:
    kept, loosened, dropped = retreat.kept, retreat.loosened, retreat.dropped
    first_change = [*loosened.values(), *dropped][0]
    possible = solutions(candidates(stacks, kept), kept)
    nearest = min(possible, key=lambda solution: _distance(solution, first_change))
    replacements = {demand: _replacement(demand, nearest.stack) for demand in dropped}
    options = [demand.option for demand in kept if demand not in loosened]
    spelt = " ".join(unique(filter(None, [*options, *replacements.values()])))
    steps = [f"use `{spelt}`"] if spelt else []
    for demand in loosened.values():
        steps.append(f"change {demand.text} to `{nearest.values[demand.subject]}`")
    steps += [f"drop {demand.text}" for demand in dropped if not replacements[demand]]
    if any(
        replacements[demand] and demand.line and not demand.line.overrides for demand in dropped
    ):
        steps[0] += ", which overrides the pins"
    return (
        f"Nearest request that works: {listing(unique(steps))}. That gives {nearest.stack.title}."
    )


def _can_be_loosened(demand: Demand) -> bool:
    if frameworks.plays(demand.package, "extension"):
        return bool(demand.line and demand.line.specifier)
    return frameworks.plays(demand.package, "library")


def _asked_version(demand: Demand) -> Version | None:
    clauses = demand.line.specifier if demand.line else ()
    return max((version(each.version.removesuffix(".*")) for each in clauses), default=None)


def _is_beyond_the_matrix(demand: Demand, matrix: Matrix) -> bool:
    asked = _asked_version(demand)
    if not asked or demand.package != frameworks.DEFAULT.name:
        return False
    return asked > version(public(matrix.products[demand.package].newest.version))


def _distance(solution: Solution, demand: Demand) -> int:
    """How far a stack is from a version that cannot be had. Ties go to the better stack."""
    wanted, offered = _asked_version(demand), demand.offer(solution.stack)[0]
    if not wanted or not isinstance(offered, Pin):
        return 0
    got = version(offered.version or "")
    return abs(1000 * (got.major - wanted.major) + got.minor - wanted.minor)


def _replacement(demand: Demand, stack: Stack) -> str:
    """The option that stands in for a demand, or nothing if it can only be dropped."""
    if demand.kind == "gpu":
        return "--allow-unsupported-gpu"
    if demand.kind == "system":
        return f"--platform {'wsl' if 'wsl' in stack.systems else stack.systems[0]}"
    if demand.kind == "python":
        wanted = version(demand.python).minor
        nearest = min(stack.pythons, key=lambda each: abs(version(each).minor - wanted))
        return f"--python {nearest}"
    option, release = frameworks.named(stack.framework).release_option, stack.core.version
    follows_the_core = _willingness(demand) <= 0 and not frameworks.plays(demand.package, "helper")
    return f"{option} {minor(release)}" if option and release and follows_the_core else ""
