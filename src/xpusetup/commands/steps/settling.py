"""Let uv try the possible stacks, until the user's own packages accept one."""

import dataclasses
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from xpusetup.applications.requirements import parse_line
from xpusetup.commands.context import Context
from xpusetup.commands.steps.choosing import Selection
from xpusetup.installer.installer import Resolution
from xpusetup.installer.uv import Job
from xpusetup.model import names
from xpusetup.model.errors import ConflictError
from xpusetup.model.findings import Finding
from xpusetup.model.plan import Change, Package
from xpusetup.model.request import Wishes
from xpusetup.model.stack import Choice, Recipe
from xpusetup.model.text import listing
from xpusetup.model.versions import Platform, version
from xpusetup.planning.held_back import held_back, held_back_warning
from xpusetup.selection.triage import left_out_note, name_of

# uv's options that say which Python and which platform to resolve for.
TargetOptions = Callable[[Choice, Platform], Sequence[str]]


@dataclass(frozen=True)
class Settled:
    choice: Choice
    resolutions: Mapping[Platform, Resolution]
    held: Sequence[Change]

    @property
    def findings(self) -> tuple[Finding, ...]:
        left_out = dict.fromkeys(
            line for each in self.resolutions.values() for line in each.left_out
        )
        return (*held_back_warning(self.held), *left_out_note(list(left_out)))


def settle(
    context: Context,
    selection: Selection,
    options: TargetOptions,
    keep: Mapping[Platform, Sequence[str]] | None = None,
    first: str | None = None,
) -> Settled:
    """`keep` holds the pins to prefer, and `first` the title of the stack to try first."""
    wishes, choices = selection.wishes, selection.choices()
    if first:
        choices = iter(sorted(choices, key=lambda choice: choice.stack.title != first))
    best: Settled | None = None
    conflict: ConflictError | None = None
    objectors: list[str] = []
    free: dict[tuple[str, Platform], list[Package]] = {}
    tried: list[Choice] = []
    for choice in choices:
        tried.append(choice)
        context.reporter.progress(f"Resolving {choice.stack.title}")
        resolutions, held = {}, []
        try:
            for platform in choice.platforms:
                pip = () if selection.request.exact else ("pip",)
                job = context.installer.job(choice.recipe(platform), wishes, pip)
                target, pins = options(choice, platform), (keep or {}).get(platform, ())
                if wishes.others and (choice.python, platform) not in free:
                    # If even this fails, the packages clash among themselves and no stack helps.
                    free[choice.python, platform] = resolve_without_stack(
                        context, job, target, pins
                    )
                resolutions[platform] = resolution = _resolve(context, job, target, pins)
                held += held_by(resolution, free.get((choice.python, platform), []), wishes)
        except ConflictError as error:
            if not wishes.others or not free:
                raise
            if pin := re.search(
                r"(\S+) depends on (torch\w*==[\d.]+\+(?:cu|rocm)[\w.]+)", error.message
            ):
                hint = "Take the label after `+` off that pin, in the package's own metadata."
                raise ConflictError(
                    f"{pin[1]} asks for {pin[2]}, which is no XPU build", hint
                ) from None
            conflict = conflict or error
            words = set(re.findall(r"[\w.-]+", error.message))
            objectors = objectors or [name for name in map(name_of, wishes.others) if name in words]
            continue
        if line := _stray_ipex(resolution):
            return settle(
                context, selection.also(parse_line(names.IPEX, place=line)), options, keep, first
            )
        settled = Settled(choice, resolutions, held)
        if best and _loss(settled) > _loss(best):
            break
        if not best or _loss(settled) < _loss(best):
            best = settled
        if not held or choice.stack.title == first:
            break
        objectors = objectors or [each.name for each in held]
    if not best:
        raise conflict or ConflictError("No stack meets the request", "Run it with `--dry-run`.")
    if best.choice is tried[0]:
        return best
    who = listing(dict.fromkeys(objectors)) if objectors else "your packages"
    reason = f"It is the newest stack that {who} can use; {tried[0].stack.title} does not suit."
    return dataclasses.replace(best, choice=dataclasses.replace(best.choice, reasons=(reason,)))


def _resolve(context: Context, job: Job, target: Sequence[str], keep: Sequence[str]) -> Resolution:
    installer = context.installer
    return installer.resolve(job, lambda each: installer.uv.resolve(each, target, keep))


def resolve_without_stack(
    context: Context, job: Job, target: Sequence[str], keep: Sequence[str] = ()
) -> list[Package]:
    matrix, recipe = context.matrix, job.recipe
    # ipex-llm pins packages that are no part of the stack, and its pins are meant.
    kept = tuple(pin for pin in recipe.pins if pin.name == names.IPEX_LLM)
    left_out = (matrix.member_names | matrix.runtime_names) - {names.IPEX_LLM}
    if not any(pin.name == names.TENSORFLOW for pin in recipe.pins):
        left_out -= {names.TENSORFLOW}
    excludes = (*job.excludes, *sorted(left_out))
    free = dataclasses.replace(job, recipe=Recipe(kept, recipe.requires), excludes=excludes)
    return list(_resolve(context, free, target, keep).packages)


def held_by(resolution: Resolution, free: Sequence[Package], wishes: Wishes) -> list[Change]:
    stack = {pin.name for pin in resolution.job.recipe.pins}
    asked = [name_of(line) for line in wishes.others if not line.constraint]
    return held_back(resolution.packages, free, stack, asked)


def _stray_ipex(resolution: Resolution) -> str | None:
    """Who asked for IPEX, if it would come from the default index, which has its CPU line."""
    pinned = any(pin.name == names.IPEX for pin in resolution.job.recipe.pins)
    stray = next((each for each in resolution.packages if each.name == names.IPEX), None)
    return f"needed by {listing(stray.via)}" if stray and not pinned else None


def _loss(settled: Settled) -> tuple[int, list[tuple[int, ...]]]:
    """Fewer packages held back is better, and then newer ones."""
    ages = [tuple(-part for part in version(each.old or "").release) for each in settled.held]
    return len(ages), ages
