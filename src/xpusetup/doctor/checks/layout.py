"""Is each package there once, whole, and where this Python will find it first?"""

from collections import defaultdict
from collections.abc import Iterator

from xpusetup.doctor.checks.packages import meant_for_xpu
from xpusetup.model import fixes
from xpusetup.model.catalog import finding
from xpusetup.model.environment import Environment, Guard
from xpusetup.model.findings import Finding
from xpusetup.model.interpreter import is_store
from xpusetup.model.inventory import Distribution, Inventory
from xpusetup.model.machine import Host
from xpusetup.model.matrix import Matrix
from xpusetup.model.text import count, listing
from xpusetup.model.versions import is_valid
from xpusetup.stacks import frameworks


def user_site(environment: Environment, host: Host, matrix: Matrix) -> Iterator[Finding]:
    inventory, interpreter = environment.inventory, environment.interpreter
    if interpreter.kind not in ("conda", "embedded", "venv"):
        return
    compilers = [member.module for member in frameworks.in_role("compiler")]
    per_user = [each for each in inventory.by_name.values() if each.origin == "user-site"]
    leaked = [each for each in per_user if matrix.in_stack(each.name) or each.name in compilers]
    own = {each.name for each in inventory.own}
    serious = [each for each in leaked if each.name in own or each.name in matrix.member_names]
    core = frameworks.DEFAULT.name
    if interpreter.hook.user_site_last:  # What remains fills a gap, and replaces nothing.
        serious = [each for each in serious if each.name == core]
    if serious:
        shown = sorted(serious, key=lambda each: each.name != core)[:3]
        yield finding(
            "user-site-leak",
            "error",
            f"This environment takes {listing(map(str, shown))} from the per-user folder",
            evidence=[f"That is {interpreter.user_site}, which every Python of this version reads"],
            packages=[each.name for each in leaked],
        )


def duplicates(environment: Environment, host: Host, matrix: Matrix) -> Iterator[Finding]:
    by_name: defaultdict[str, list[Distribution]] = defaultdict(list)
    for each in environment.inventory.own:
        if matrix.in_stack(each.name) and each.info and each.info.suffix == ".dist-info":
            by_name[each.name].append(each)
    for name, copies in by_name.items():
        if len(copies) > 1:
            summary = (
                f"{name} is installed more than once: {listing(each.version for each in copies)}"
            )
        elif copies[0].lacks and not copies[0].conda:
            summary = f"{copies[0]} is half removed, or its records are damaged"
        else:
            continue
        evidence = [_whereabouts(each) for each in copies]
        yield finding("duplicate-install", "error", summary, evidence=evidence, packages=[name])
    if environment.leftovers:
        summary = "An interrupted pip left parts of an old install behind"
        yield finding(
            "duplicate-install", "warning", summary, evidence=map(str, environment.leftovers)
        )


def _whereabouts(distribution: Distribution) -> str:
    if distribution.lacks:
        return f"{distribution.info} has no usable {listing(distribution.lacks, word='or')}"
    return str(distribution.info)


def unreadable(environment: Environment, host: Host, matrix: Matrix) -> Iterator[Finding]:
    """uv refuses to work in an environment that holds one of these."""
    for each in environment.inventory.own:
        if matrix.in_stack(each.name) or each.conda or not each.info:
            continue
        if "METADATA" in each.lacks:
            summary = f"{each} has lost its METADATA, which uv and pip need"
            fix = _for_lost_metadata(each, environment)
            yield finding("metadata-damaged", "warning", summary, fix=fix)
        elif each.info.suffix == ".dist-info" and not is_valid(each.version):
            summary = f"{each.name} has the version `{each.version}`, which uv and pip cannot read"
            fix = ["Install another release of it, or give it a version of PEP 440."]
            yield finding("version-invalid", "warning", summary, evidence=[str(each.info)], fix=fix)


def _for_lost_metadata(damaged: Distribution, environment: Environment) -> list[str]:
    by_hand = f"Delete {damaged.info}, and install the package again if you need it."
    if "RECORD" in damaged.lacks:
        return [by_hand]
    if not (direct := damaged.direct):
        return [fixes.command("repair", environment.interpreter), f"If no index has it: {by_hand}"]
    line = direct.requirement(damaged.name)
    arguments = line.split(" ", 1) if direct.kind == "editable" else [line]
    return [fixes.add(arguments, environment.interpreter), f"If that source is gone: {by_hand}"]


def damage(environment: Environment, host: Host, matrix: Matrix) -> Iterator[Finding]:
    for name, files in environment.damage.items():
        package = environment.inventory.by_name[name]
        is_gone = all(file.missing for file in files)
        summary = f"{package} has {count(len(files), 'damaged file')}"
        if is_gone and not matrix.in_stack(name):  # Only some of its files have been looked for.
            summary = f"{package} is listed as installed, but files of it are gone"
        evidence = [str(file) for file in files[:3]]
        member = frameworks.member(name)
        if member and member.rivals and is_gone:
            evidence.append(
                f"Uninstalling another {member.module} deletes the files that the two share"
            )
        # People edit a package on purpose, and some packages edit themselves.
        may_be_meant = not matrix.in_stack(name) and all(file.may_be_meant for file in files)
        fix = ["Nothing, if you have changed them yourself. Otherwise:"] if may_be_meant else []
        fix += [fixes.add(["--reinstall", name], environment.interpreter)] if may_be_meant else []
        if package.conda:
            fix = [
                f"Have conda install it again, as with `conda install --force-reinstall {name}`."
            ]
        yield finding(
            "files-damaged",
            "warning" if may_be_meant else "error",
            summary,
            evidence=evidence,
            fix=fix,
            packages=[name],
            beyond_repair=package.conda,
        )


def unfinished(environment: Environment, host: Host, matrix: Matrix) -> Iterator[Finding]:
    if change := environment.unfinished:
        summary = f"`xpusetup {change.command}` was cut off, or is still running"
        fix = "Run the same command again." if change.fresh else ()
        yield finding("operation-unfinished", "error", summary, fix=fix)


def stale_guard(environment: Environment, host: Host, matrix: Matrix) -> Iterator[Finding]:
    guard = environment.guard
    if not guard:
        return
    if guard.constraints.parent != environment.interpreter.state:
        summary = "The environment was moved, and its guard points at the old place"
        evidence = [f"pip reads {guard.constraints}"]
    elif guard.missing:
        summary = "The guard makes `pip install` fail"
        evidence = [f"{path} does not exist" for path in guard.missing]
    elif guard.masked:
        summary = "The guard hides a constraint of yours"
        evidence = list(map(str, guard.masked))
    elif guard.holds_a_secret:
        summary = "The guard has a copy of a password or token of yours"
        evidence = [str(guard.constraints)]
    else:
        summary = "The guard holds other versions"
        evidence = list(_moved_pins(guard, environment.inventory, matrix))[:3]
    if evidence:
        yield finding("guard-stale", "warning", summary, evidence=evidence)


def _moved_pins(guard: Guard, inventory: Inventory, matrix: Matrix) -> Iterator[str]:
    if not frameworks.with_xpu_core(inventory):  # Then the pins tell what to go back to.
        return
    for name, pinned in guard.pins.items():
        installed = inventory.version(name)
        if matrix.in_stack(name) and installed not in (pinned, None):
            yield f"It pins {name} {pinned}, and {installed} is installed"


def python(environment: Environment, host: Host, matrix: Matrix) -> Iterator[Finding]:
    interpreter = environment.interpreter
    if interpreter.unsuitable and not environment.inventory.core:
        summary = f"No stack has wheels for this Python: {interpreter.unsuitable}"
        yield finding("python-unsupported", "warning", summary, fix=fixes.CREATE)
    if is_store(interpreter.base_prefix):
        summary = "This is the Microsoft Store's Python, which can break DLL loading"
        yield finding("store-python", "note", summary, fix=fixes.CREATE)


def changed_python(environment: Environment, host: Host, matrix: Matrix) -> Iterator[Finding]:
    stranded, now = environment.stranded, environment.interpreter.version
    if not stranded:
        return
    cores_first = sorted(
        stranded.packages, key=lambda each: not frameworks.plays(each.name, "core")
    )
    has_lost_its_core = frameworks.plays(cores_first[0].name, "core")
    is_set_up_anew = environment.inventory.core and not has_lost_its_core
    summary = (
        f"This environment now starts Python {now}, and "
        f"cannot use the {count(len(cores_first), 'package')} installed for {stranded.python}"
    )
    fix, core = [], stranded.inventory.core
    if has_lost_its_core and core and not meant_for_xpu(stranded.inventory, matrix):
        repair = fixes.command("repair", environment.interpreter, "--gpu NAME")
        fix = [repair, f"That installs the XPU build in place of its {core.name} {core.version}."]
    yield finding(
        "base-python-changed",
        "warning" if is_set_up_anew else "error",
        summary,
        evidence=[f"Among them: {listing(map(str, cores_first[:3]))}"],
        fix=fix,
    )


CHECKS = (
    user_site,
    duplicates,
    unreadable,
    damage,
    unfinished,
    stale_guard,
    python,
    changed_python,
)
