"""Notice when a stack makes uv settle on an old release of the user's package."""

from collections.abc import Collection, Sequence

from xpusetup.model.catalog import finding
from xpusetup.model.findings import Finding
from xpusetup.model.plan import Change, Package
from xpusetup.model.versions import version


def held_back(
    resolved: Sequence[Package],
    free: Sequence[Package],
    stack: Collection[str],
    asked: Collection[str],
) -> list[Change]:
    """`free` is the same request without the stack. `old` is what we got, `new` what we could."""
    needed = set(stack)
    while more := {each.name for each in resolved if needed & set(each.via)} - needed:
        needed |= more
    # The stack's own requirements may be capped by it. Its users and the user's packages may not.
    watched = {
        *asked,
        *(name for each in resolved if each.name in stack for name in each.via),
    } - needed
    newest = {each.name: each.version for each in free if each.version}
    return [
        Change(each.name, each.version, newest[each.name])
        for each in resolved
        if each.name in watched & newest.keys() and each.version
        if version(each.version) < version(newest[each.name])
    ]


def held_back_warning(held: Sequence[Change]) -> tuple[Finding, ...]:
    evidence = [f"{each.name} {each.old} is taken, although {each.new} exists" for each in held]
    summary = "The newest release of a package does not accept this stack"
    return (finding("package-held-back", "warning", summary, evidence),) if held else ()
