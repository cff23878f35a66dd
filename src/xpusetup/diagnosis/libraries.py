"""From what the loader would run into, to the cause."""

import re
from collections.abc import Iterator

from xpusetup.diagnosis.packages import runs_on_xpu
from xpusetup.model import fixes, names
from xpusetup.model.catalog import finding
from xpusetup.model.environment import Environment, Inventory
from xpusetup.model.findings import Finding, Severity
from xpusetup.model.machine import Host
from xpusetup.model.matrix import Matrix
from xpusetup.model.native import LinkProblem
from xpusetup.model.text import count, matches
from xpusetup.model.versions import numbers

LEVEL_ZERO_LOADERS = ("libze_loader.so*", "ze_loader.dll")
VISUAL_CPP = ("msvcp140*.dll", "vcruntime140*.dll", "concrt140.dll", "vcomp140.dll")
_TORCH_SYMBOL = re.compile(r"_ZNK?(3c10|2at|5torch)|.*@(c10|at|torch)@@")


def toolkit_needed(inventory: Inventory, matrix: Matrix) -> str | None:
    """The oneAPI toolkit that an old stack needs, because it has no runtime wheels."""
    for product in (matrix.ipex, matrix.tensorflow, matrix.torch):
        installed = inventory.version(product.package)
        release = product.find(installed) if installed else None
        if release and (product is not matrix.torch or runs_on_xpu(inventory)):
            return release.toolkit
    return None


def links(environment: Environment, host: Host, matrix: Matrix) -> Iterator[Finding]:
    judges = {"missing": _missing, "off-path": _off_path, "symbol": _symbol, "shadowed": _shadowed}
    shadowed = (each for each in environment.link_problems if each.kind == "shadowed")
    foreign = {each.library: each for each in shadowed if matrix.libraries.must_match(each.library)}
    for problem in environment.link_problems:
        chain = " needs ".join(problem.chain[:2]) + "".join(
            f", which needs {name}" for name in problem.chain[2:]
        )
        if problem.entry.role == "addon":
            yield from _addon(problem, chain, matrix)
        elif problem.kind != "shadowed" and (through := foreign.keys() & problem.chain[:-1]):
            # What a stranger's library cannot find is no fault of the environment.
            evidence = [chain, *problem.symbols[:1]]
            yield _foreign(foreign[min(through)], "error", evidence, environment, host)
        elif problem.kind == "execstack":
            summary = f"glibc {host.glibc} refuses {problem.library}: it wants an executable stack"
            fix = fixes.command("repair", environment.interpreter, "--drop-ipex")
            yield finding("execstack-refused", "error", summary, fix=fix)
        elif problem.kind == "invalid":
            owner = matrix.libraries.package_of(problem.library) or problem.entry.package
            summary = f"{problem.library} is not a valid library"
            evidence = [f"It is {problem.found and problem.found.path}"]
            yield finding(
                "files-damaged", "error", summary, evidence, packages=filter(None, [owner])
            )
        else:
            yield from judges[problem.kind](problem, chain, environment, host, matrix)


def _missing(
    problem: LinkProblem, chain: str, environment: Environment, host: Host, matrix: Matrix
) -> Iterator[Finding]:
    name, inventory = problem.library, environment.inventory
    summary = f"{chain}, which is missing"
    drop_ipex = fixes.command("repair", environment.interpreter, "--drop-ipex")
    if matches(name, [*LEVEL_ZERO_LOADERS, "opencl.dll"]):
        # An adapter that cannot load only hides the GPU, which the machine's checks judge.
        if problem.entry.role != "backend":
            fix = fixes.install_driver(host, matrix)
            yield finding("level-zero-missing", "error", summary, fix=fix)
    elif matches(name, VISUAL_CPP):
        yield finding("msvc-runtime-missing", "error", summary, fix=fixes.visual_cpp(matrix))
    elif name.lower() == "uv.dll":
        yield finding(
            "libuv-missing", "error", summary, fix=f"conda install libuv\nOr: {drop_ipex}"
        )
    elif package := matrix.libraries.package_of(name):
        evidence, fix = [f"The package {package} ships it"], ""
        if toolkit := toolkit_needed(inventory, matrix):
            evidence = [
                f"This stack takes it from the oneAPI {toolkit} toolkit, which was not found"
            ]
            fix = drop_ipex if names.IPEX in inventory.by_name else ""
        if problem.other_version:
            evidence.append(
                f"{problem.other_version} is there instead, from another oneAPI release"
            )
        cause = "runtime-mismatch" if problem.other_version else "runtime-missing"
        # A file that its own package has lost is damage, which is reported as such.
        if package in environment.damage and not problem.other_version:
            cause = "library-missing"
        yield finding(cause, "error", summary, evidence, fix, [package])
    elif problem.entry.role == "driver":
        yield finding(
            "gpu-driver-missing", "error", summary, fix=fixes.install_driver(host, matrix)
        )
    elif problem.entry.role == "companion":
        package = problem.entry.package or ""
        summary = f"{package} was built for another torch: {summary}"
        if runs_on_xpu(inventory):
            yield finding("companion-mismatch", "error", summary, packages=[package])
    elif runs_on_xpu(inventory) or problem.entry.package != names.TORCH:
        yield finding("library-missing", "error", summary)


def _off_path(
    problem: LinkProblem, chain: str, environment: Environment, host: Host, matrix: Matrix
) -> Iterator[Finding]:
    assert problem.found
    evidence = [f"It is in {problem.found.path.parent}"]
    summary = f"{chain}, which is not on the search path"
    if problem.found.place != "toolkit":
        package = matrix.libraries.package_of(problem.library)
        evidence += [f"The package {package} ships it"] if package else []
        yield finding("library-off-path", "error", summary, evidence)
    elif toolkit := toolkit_needed(environment.inventory, matrix):
        evidence.append(f"This stack needs the oneAPI {toolkit} toolkit, which is not activated")
        if host.system == "windows":
            evidence.append(
                "`setvars.bat` activates it in cmd only: from PowerShell it does nothing"
            )
        yield finding("oneapi-not-activated", "error", summary, evidence)
    else:  # This stack has wheels for it, and a toolkit's copy is no substitute.
        yield from _missing(problem, chain, environment, host, matrix)


def _symbol(
    problem: LinkProblem, chain: str, environment: Environment, host: Host, matrix: Matrix
) -> Iterator[Finding]:
    assert problem.found
    symbol, others = problem.symbols[0], len(problem.symbols) - 1
    lacks = f"{problem.found.path} lacks {symbol}" + (f" and {others} more" if others else "")
    if len(problem.chain) == 1 or problem.library.lower() != problem.found.path.name.lower():
        lacks = f"Nothing that is loaded has {symbol}"
    evidence = [chain, lacks]
    if problem.own:
        yield _foreign(problem, "error", evidence, environment, host)
    elif symbol.startswith(("GLIBCXX", "CXXABI")) and problem.found.place == "environment":
        summary = "The environment's libstdc++ is too old for a library that has to load"
        fix = "conda install -c conda-forge libstdcxx-ng"
        yield finding("libstdcxx-too-old", "error", summary, evidence, fix)
    elif symbol.startswith(("GLIBC", "CXXABI", "GCC_")):
        summary = f"This system's {problem.library} is too old"
        yield finding("os-unsupported", "error", summary, evidence, "Use a newer distribution.")
    elif matches(problem.library, LEVEL_ZERO_LOADERS):
        summary = "The Level Zero loader is too old for this runtime"
        yield finding(
            "driver-too-old", "error", summary, evidence, fixes.install_driver(host, matrix)
        )
    elif problem.entry.role in ("ipex", "companion") and (
        _TORCH_SYMBOL.match(symbol) or "torch" in problem.found.path.parts[-3:]
    ):
        package = problem.entry.package or ""
        cause = "ipex-torch-mismatch" if package == names.IPEX else "companion-mismatch"
        summary = f"{package} was built for another torch"
        yield finding(cause, "error", summary, evidence, packages=[package])
    elif problem.entry.role != "driver":
        owner = matrix.libraries.package_of(problem.library)
        summary = "The oneAPI runtime is not the set that the stack was built for"
        yield finding(
            "runtime-mismatch", "error", summary, evidence, packages=filter(None, [owner])
        )


def _shadowed(
    problem: LinkProblem, chain: str, environment: Environment, host: Host, matrix: Matrix
) -> Iterator[Finding]:
    assert problem.found
    # A base interpreter often has such libraries for its own packages, and they often do no harm.
    harmless = problem.identical or problem.found.place == "base"
    if not harmless and matrix.libraries.must_match(problem.library):
        evidence = [f"{problem.found.path} is loaded in place of {problem.own}"]
        yield _foreign(problem, "warning", evidence, environment, host)


def _foreign(
    problem: LinkProblem,
    severity: Severity,
    evidence: list[str],
    environment: Environment,
    host: Host,
) -> Finding:
    assert problem.found
    summary = f"The oneAPI runtime in {problem.found.path.parent} overrides the environment's own"
    if problem.found.place != "variable":
        cause = "user-site-leak" if problem.found.place == "user" else "runtime-shadowed"
        return finding(cause, severity, summary, evidence, scope="environment")
    variable = "PATH" if host.system == "windows" else "LD_LIBRARY_PATH"
    run = fixes.command("run", environment.interpreter, "--", "python")
    fix = f"Take that folder off {variable}, and do not source oneAPI's setvars.\nOr start through: {run}"
    return finding("runtime-shadowed", severity, summary, evidence, fix)


def _addon(problem: LinkProblem, chain: str, matrix: Matrix) -> Iterator[Finding]:
    """torch itself still works, so an add-on that cannot load is a warning."""
    addon = problem.entry.package or ""
    if problem.kind == "symbol":
        evidence = (
            f"{chain}, which lacks {count(len(problem.symbols), 'symbol')}: {problem.symbols[0]}"
        )
    elif problem.kind == "missing" and matrix.libraries.package_of(problem.library):
        evidence = f"{chain}, which is missing"
    else:
        return
    summary = f"{addon} was built for another oneAPI runtime than torch"
    fix = f"Install a release of {addon} that was built for this torch, or change torch to suit it."
    yield finding("runtime-mismatch", "warning", summary, [evidence], fix, [addon])


def visual_cpp(environment: Environment, host: Host, matrix: Matrix) -> Iterator[Finding]:
    minimum = matrix.drivers.minimum.visual_cpp
    for position, (path, found) in enumerate(environment.visual_cpp):
        if numbers(found) < numbers(minimum):
            summary = (
                f"The Visual C++ runtime {found} is older than {minimum}, which can crash torch"
            )
            fix = fixes.visual_cpp(matrix)
            if "system32" not in str(path).lower():
                fix = f"Upgrade the package or the Python that brings {path}, or delete that file."
            # Another package's copy does harm only when that package is imported first.
            severity: Severity = "note" if position else "warning"
            yield finding("msvc-runtime-old", severity, summary, [f"It is {path}"], fix)


CHECKS = (links, visual_cpp)
