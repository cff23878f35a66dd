"""When no stack will do: which demands clash, and the nearest request that works."""

from collections.abc import Sequence

from packaging.version import Version

from xpusetup.model import names
from xpusetup.model.errors import RequestError
from xpusetup.model.matrix import Matrix
from xpusetup.model.stack import Pin, Stack
from xpusetup.model.text import listing
from xpusetup.model.versions import minor, public, version
from xpusetup.selection.demands import Demand, any_version
from xpusetup.selection.solver import Solution, candidates, solutions, solve

# What a user is most willing to change comes first. Any other package comes before these.
_GIVE_UP = (
    *(names.TORCH, "python", names.IPEX, names.IPEX_LLM, "system"),
    *(names.TENSORFLOW, names.ITEX, "gpu", "glibc", "availability"),
)
_EXTENSIONS = (names.IPEX, names.IPEX_LLM, names.ITEX)


def explain_clash(stacks: list[Stack], demands: list[Demand], matrix: Matrix) -> RequestError:
    asked = candidates(stacks, demands)
    clash = _smallest_clash(asked, demands)
    hint = _nearest(stacks, demands)
    newest = version(public(matrix.torch.release[-1].version))
    if any(d.package == names.TORCH and (_asked_version(d) or newest) > newest for d in clash):
        hint += " For a release newer than the matrix, add `--allow-untested`."
    return RequestError(_describe(clash, demands, asked), hint)


def _willingness(demand: Demand) -> int:
    key = demand.package or demand.kind
    return _GIVE_UP.index(key) if key in _GIVE_UP else -1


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
        fact = facts[-1]
        meant = solve(stacks, [d for d in demands if d.kind != fact.kind])
        stack = (meant or next(solutions(stacks, clash[:-1]))).stack
        why = next(filter(None, map(stack.unavailable, stack.systems)))
        return (
            f"{together} means {stack.title}, which xpusetup recognises but cannot install. {why}"
        )
    if facts:
        problem = listing(fact.text for fact in facts)
        if not asked:
            return f"No stack can {problem}"
        return f"{together} cannot {problem}"
    weakest, *others = asked
    possible = [s.stack for s in solutions(stacks, others)]
    possible = [stack for stack in possible if not stack.unavailable("linux")] or possible
    values = {value for stack in possible for value in weakest.offer(stack) if value}
    if not values:
        return (
            f"{together} cannot coexist in one environment"
            if others
            else f"No stack has {together}"
        )
    texts = {public(v.version or "") if isinstance(v, Pin) else str(v) for v in values}
    low, *higher = sorted(texts, key=version)
    span = f"{weakest.package or weakest.subject} {low}" + (f" to {higher[-1]}" if higher else "")
    if not others:
        return f"No stack has {together}. The nearest ones have {span}"
    return f"{together} clash: {listing(each.text for each in others)} works with {span}"


def _nearest(stacks: list[Stack], demands: list[Demand]) -> str:
    kept, dropped = list(demands), []
    loosened: dict[Demand, Demand] = {}
    while not solve(candidates(stacks, kept), kept):
        weakest = _smallest_clash(candidates(stacks, kept), kept)[0]
        if weakest.kind in ("glibc", "availability"):
            return "Use a newer Linux distribution, or a container with one."
        kept.remove(weakest)
        if weakest in loosened:
            dropped.append(loosened.pop(weakest))
        elif weakest.package in _EXTENSIONS and _is_specific(weakest):
            kept.append(loose := any_version(weakest))
            loosened[loose] = weakest
        else:
            dropped.append(weakest)
    changed = [*loosened.values(), *dropped]
    nearest = min(solutions(candidates(stacks, kept), kept), key=lambda s: _distance(s, changed[0]))
    options = [demand.option for demand in kept if demand not in loosened]
    options += [_replacement(demand, nearest.stack) for demand in dropped]
    spelt = " ".join(dict.fromkeys(filter(None, options)))
    steps = [f"use `{spelt}`"] if spelt else []
    for demand in loosened.values():
        pin = nearest.values[demand.subject]
        steps.append(f"change {demand.text} to `{pin}`")
    replaced = [demand for demand in dropped if _replacement(demand, nearest.stack)]
    steps += [f"drop {demand.text}" for demand in dropped if demand not in replaced]
    if any(demand.line and not demand.option.startswith("--torch") for demand in replaced):
        steps[0] += ", which overrides the pins"
    return f"Nearest request that works: {listing(dict.fromkeys(steps))}. That gives {nearest.stack.title}."


def _is_specific(demand: Demand) -> bool:
    requirement = demand.line and demand.line.requirement
    return bool(requirement and (requirement.specifier or demand.package == names.IPEX_LLM))


def _asked_version(demand: Demand) -> Version | None:
    specifiers = (
        demand.line.requirement.specifier if demand.line and demand.line.requirement else ()
    )
    return max((version(each.version.removesuffix(".*")) for each in specifiers), default=None)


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
        wanted = version(demand.text.strip("`").rpartition(" ")[2]).minor
        nearest = min(stack.pythons, key=lambda each: abs(version(each).minor - wanted))
        return f"--python {nearest}"
    torch = stack.version(names.TORCH)
    return f"--torch {minor(torch)}" if torch and _willingness(demand) <= 0 else ""
