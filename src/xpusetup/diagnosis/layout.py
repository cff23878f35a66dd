"""Is each package there once, whole, and where this Python will find it first?"""

from collections import defaultdict
from collections.abc import Iterator

from xpusetup.diagnosis.packages import runs_on_xpu
from xpusetup.model import fixes, names
from xpusetup.model.catalog import finding
from xpusetup.model.environment import Distribution, Environment, is_store
from xpusetup.model.findings import Finding
from xpusetup.model.machine import Host
from xpusetup.model.matrix import Matrix
from xpusetup.model.text import count, listing


def torch_shadowed(environment: Environment, host: Host, matrix: Matrix) -> Iterator[Finding]:
    inventory = environment.inventory
    first, meant = next(iter(inventory.torches), None), inventory.torch
    own = next((copy for copy in inventory.torches if copy.origin == "environment"), None)
    if first and meant and first is not meant and first.version != meant.version:
        assert first.location
        what = f"torch {first.version}" if first.version else "A file named torch"
        if first.origin == "pythonpath":
            summary = f"{what} on PYTHONPATH is imported in place of torch {meant.version}"
            run = fixes.command("run", environment.interpreter, "--", "python")
            fix = f"{fixes.unset('PYTHONPATH', host)}\nOr start through: {run}"
        else:
            summary = f"{what} in the working folder is imported in place of torch {meant.version}"
            fix = f"Rename {first.location}, or work from another folder."
        yield finding("torch-shadowed", "error", summary, [f"It is in {first.location}"], fix)
    # A system Python has no stack of its own to protect, so this is no leak: just the wrong order.
    plain = environment.interpreter.kind in ("system", "store")
    if meant and own and meant is not own and meant.version != own.version and own.build == "XPU":
        summary = f"torch {meant.version} is imported in place of torch {own.version}"
        evidence = [f"It is in {meant.location}"]
        if meant.origin != "user-site":
            fix = f"Remove {meant.location}, or the .pth line that puts it first."
            yield finding("torch-shadowed", "error", summary, evidence, fix)
        elif plain:
            yield finding("torch-shadowed", "error", summary, evidence, scope="environment")


def user_site(environment: Environment, host: Host, matrix: Matrix) -> Iterator[Finding]:
    inventory, python = environment.inventory, environment.interpreter
    leaked = [
        distribution
        for name, distribution in inventory.by_name.items()
        if distribution.origin == "user-site" and (matrix.in_stack(name) or name == "triton")
    ]
    own = {distribution.name for distribution in inventory.own}
    serious = [each for each in leaked if each.name in own or each.name in matrix.member_names]
    if python.hook.user_site_last:  # What remains fills a gap, and replaces nothing.
        serious = [each for each in serious if each.name == names.TORCH]
    if serious and python.kind in ("conda", "embedded", "venv"):
        shown = sorted(serious, key=lambda each: each.name != names.TORCH)[:3]
        summary = f"This environment takes {listing(map(str, shown))} from the per-user folder"
        evidence = [f"That is {python.user_site}, which every Python of this version reads"]
        yield finding(
            "user-site-leak", "error", summary, evidence, packages=(d.name for d in leaked)
        )


def duplicates(environment: Environment, host: Host, matrix: Matrix) -> Iterator[Finding]:
    copies: defaultdict[str, list[Distribution]] = defaultdict(list)
    for each in environment.inventory.own:
        if matrix.in_stack(each.name) and each.info and each.info.suffix == ".dist-info":
            copies[each.name].append(each)
    for name, found in copies.items():
        evidence = [f"{d.info}" + (f" has no {d.lacks}" if d.lacks else "") for d in found]
        if len(found) > 1:
            summary = f"{name} is installed more than once: {listing(d.version for d in found)}"
            yield finding("duplicate-install", "error", summary, evidence, packages=[name])
        elif found[0].lacks and not found[0].conda:
            summary = f"{found[0]} is half removed"
            yield finding("duplicate-install", "error", summary, evidence, packages=[name])
    if environment.leftovers:
        summary = "An interrupted pip left parts of an old install behind"
        yield finding("duplicate-install", "warning", summary, map(str, environment.leftovers))


def damage(environment: Environment, host: Host, matrix: Matrix) -> Iterator[Finding]:
    for name, files in environment.damage.items():
        summary = f"{environment.inventory.by_name[name]} has {count(len(files), 'damaged file')}"
        evidence = list(files[:3])
        if names.is_xpu_triton(name) and all(file.endswith("is missing") for file in files):
            evidence.append("Uninstalling another triton deletes the files that the two share")
        yield finding("files-damaged", "error", summary, evidence, packages=[name])


def own_state(environment: Environment, host: Host, matrix: Matrix) -> Iterator[Finding]:
    python, guard = environment.interpreter, environment.guard
    if command := environment.unfinished:
        fresh = command.endswith("(new)")
        summary = f"`xpusetup {command.split()[0]}` was cut off, or is still running"
        fix = "Run the same command again." if fresh else ""
        yield finding("operation-unfinished", "error", summary, fix=fix)
    if not guard:
        return
    installed = environment.inventory.version
    if guard.constraints.parent != python.state:
        summary = "The environment was moved, and its pip guard points at the old place"
        yield finding("guard-stale", "warning", summary, [f"pip reads {guard.constraints}"])
    elif guard.missing:
        evidence = (f"{path} does not exist" for path in guard.missing)
        yield finding("guard-stale", "warning", "The pip guard makes `pip install` fail", evidence)
    elif guard.masked:
        yield finding(
            "guard-stale", "warning", "The pip guard hides a constraint of yours", guard.masked
        )
    elif runs_on_xpu(environment.inventory) and (
        moved := [
            f"It pins {name} {pinned}, and {installed(name)} is installed"
            for name, pinned in guard.pins.items()
            if matrix.in_stack(name) and installed(name) not in (pinned, None)
        ]
    ):
        yield finding("guard-stale", "warning", "The pip guard holds other versions", moved[:3])


def project_routing(environment: Environment, host: Host, matrix: Matrix) -> Iterator[Finding]:
    """uv applies a source only to a direct dependency, and no other index has the XPU triton."""
    project = environment.project
    uv = project.get("tool", {}).get("uv", {})
    explicit = [
        i
        for i in uv.get("index", ())
        if i.get("explicit") and i.get("url", "").rstrip("/").endswith("/xpu")
    ]
    declared = str([project.get("project"), project.get("dependency-groups")]).replace("_", "-")
    routed = any(names.is_xpu_triton(name.replace("_", "-")) for name in uv.get("sources", ()))
    if (
        explicit
        and names.TORCH in uv.get("sources", ())
        and not (routed and "triton-xpu" in declared)
    ):
        summary = "pyproject.toml takes torch from the XPU index, but not its triton"
        yield finding("index-misconfigured", "warning", summary, fix="xpusetup init")


def interpreter(environment: Environment, host: Host, matrix: Matrix) -> Iterator[Finding]:
    python = environment.interpreter
    if python.unsuitable and not environment.inventory.torch:
        summary = f"No stack has wheels for this Python: {python.unsuitable}"
        yield finding("python-unsupported", "warning", summary, fix="xpusetup create")
    if is_store(python.base_prefix):
        summary = "This is the Microsoft Store's Python, which can break DLL loading"
        yield finding("store-python", "note", summary, fix="xpusetup create")


CHECKS = (torch_shadowed, user_site, duplicates, damage, own_state, project_routing, interpreter)
