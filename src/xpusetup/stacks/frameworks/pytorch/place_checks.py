"""What around an environment gets in torch's way: the import path, a project, the compilers."""

from collections.abc import Iterator

from xpusetup.model import fixes
from xpusetup.model.catalog import finding
from xpusetup.model.environment import Environment
from xpusetup.model.findings import Finding
from xpusetup.model.inventory import CoreCopy, Inventory
from xpusetup.model.machine import Host, Machine
from xpusetup.model.matrix import Matrix
from xpusetup.model.text import Command
from xpusetup.stacks.frameworks.pytorch.builds import torch_of
from xpusetup.stacks.frameworks.pytorch.members import TORCH, is_xpu_triton


def shadowed_by_shell(environment: Environment, host: Host, matrix: Matrix) -> Iterator[Finding]:
    meant = torch_of(environment.inventory)
    if not meant:
        return
    first = _copies(environment.inventory)[0]
    if first.version == meant.version:
        return
    what = f"torch {first.version}" if first.version else "A file named torch"
    if first.origin == "pythonpath":
        summary = f"{what} on PYTHONPATH is imported in place of torch {meant.version}"
        fix: list[str] = [fixes.unset("PYTHONPATH", host), fixes.or_run(environment.interpreter)]
    else:
        summary = f"{what} in the working folder is imported in place of torch {meant.version}"
        fix = [f"Rename {first.location}, or work from another folder."]
    evidence = [f"It is in {first.location}"]
    yield finding("torch-shadowed", "error", summary, evidence=evidence, fix=fix)


def shadowed_by_path(environment: Environment, host: Host, matrix: Matrix) -> Iterator[Finding]:
    imported, copies = torch_of(environment.inventory), _copies(environment.inventory)
    own = next((copy for copy in copies if copy.origin == "environment"), None)
    if not (imported and own and own.build == "XPU" and imported.version != own.version):
        return
    summary = f"torch {imported.version} is imported in place of torch {own.version}"
    evidence = [f"It is in {imported.location}"]
    if imported.origin != "user-site":
        fix = f"Remove {imported.location}, or the .pth line that puts it first."
        yield finding("torch-shadowed", "error", summary, evidence=evidence, fix=fix)
    elif environment.interpreter.kind in ("system", "store"):
        # A system Python has no stack of its own to protect, so this is no leak: just the wrong order.
        yield finding("torch-shadowed", "error", summary, evidence=evidence, scope="environment")


def _copies(inventory: Inventory) -> list[CoreCopy]:
    return [copy for copy in inventory.cores if copy.name == TORCH]


def project_routing(environment: Environment, host: Host, matrix: Matrix) -> Iterator[Finding]:
    """uv applies a source only to a direct dependency, and no other index has the XPU triton."""
    project = environment.project
    uv = project.get("tool", {}).get("uv", {})
    explicit = [index.get("url", "") for index in uv.get("index", ()) if index.get("explicit")]
    has_xpu_index = any(url.rstrip("/").endswith("/xpu") for url in explicit)
    sources = [name.replace("_", "-") for name in uv.get("sources", ())]
    declared = str([project.get("project"), project.get("dependency-groups")]).replace("_", "-")
    routes_triton = any(map(is_xpu_triton, sources)) and "triton-xpu" in declared
    if has_xpu_index and TORCH in sources and not routes_triton:
        summary = "pyproject.toml takes torch from the XPU index, but not its triton"
        yield finding("index-misconfigured", "warning", summary, fix=Command("xpusetup init"))


def compile_toolchain(
    environment: Environment, machine: Machine, matrix: Matrix
) -> Iterator[Finding]:
    torch = torch_of(environment.inventory)
    if not torch or torch.build != "XPU":
        return
    if machine.compile_missing:
        lacking = " and ".join(machine.compile_missing)
        summary = f"torch.compile needs {lacking}; all else works without"
        fix = fixes.install_compiler(machine.host, matrix)
        yield finding("compile-toolchain-missing", "note", summary, fix=fix)
    icpx = machine.toolkit_compiler
    if icpx and not icpx.is_relative_to(environment.interpreter.prefix):
        summary = "A oneAPI compiler on PATH makes torch.compile build against its own runtime"
        evidence = [f"It is {icpx}"]
        yield finding(
            "runtime-shadowed", "note", summary, evidence=evidence, fix="Take it off PATH."
        )
    if machine.toolkit_startup_files:
        summary = "A start-up file sources oneAPI's setvars, which can override the wheels' runtime"
        evidence = [str(path) for path in machine.toolkit_startup_files]
        yield finding(
            "runtime-shadowed", "note", summary, evidence=evidence, fix="Remove that line."
        )
