"""From what the loader would run into, to the cause."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from xpusetup.doctor.checks.neighbours import installed_fits, misfits
from xpusetup.doctor.checks.packages import newest_versions, toolkit_needed
from xpusetup.model import fixes
from xpusetup.model.catalog import finding
from xpusetup.model.environment import Environment, LinkProblem, chain_in_words
from xpusetup.model.findings import Finding, Severity
from xpusetup.model.machine import Host, own_driver
from xpusetup.model.matrix import Matrix
from xpusetup.model.text import Command, count, matches
from xpusetup.model.versions import minor, numbers
from xpusetup.stacks import frameworks

_LEVEL_ZERO_LOADERS = ("libze_loader.so*", "libze_tracing_layer.so*", "ze_loader.dll")
_VISUAL_CPP = ("msvcp140*.dll", "vcruntime140*.dll", "concrt140.dll", "vcomp140.dll")


def links(environment: Environment, host: Host, matrix: Matrix) -> Iterator[Finding]:
    judge = _Judge(environment, host, matrix)
    for problem in environment.link_problems:
        if found := judge.cause_of(problem):
            yield found


def nothing_to_follow(environment: Environment, host: Host, matrix: Matrix) -> Iterator[Finding]:
    """No problem was found on the way, as there was no way."""
    framework = frameworks.with_xpu_core(environment.inventory)
    if not (framework and environment.leads_to_no_runtime) or environment.link_problems:
        return
    core = environment.inventory.core
    assert core
    lack = "none of its libraries asks for the oneAPI runtime"
    if not environment.libraries_read:
        lack = "it has none of the libraries of one"
    summary = f"{framework.title} {core.version} calls itself an XPU build, but {lack}"
    test = fixes.command("doctor", environment.interpreter, "--run")
    fix = [test, f"If that fails, build a new environment with `{fixes.CREATE}`."]
    evidence = [f"It is in {core.location}"]
    yield finding("libraries-unchecked", "warning", summary, evidence=evidence, fix=fix)


def visual_cpp(environment: Environment, host: Host, matrix: Matrix) -> Iterator[Finding]:
    minimum = matrix.drivers.minimum.visual_cpp
    for position, (path, found) in enumerate(environment.visual_cpp):
        if numbers(found) >= numbers(minimum):
            continue
        crash = f"which can crash {frameworks.DEFAULT.title}"
        summary = f"The Visual C++ runtime {found} is older than {minimum}, {crash}"
        fix = fixes.visual_cpp(matrix)
        if "system32" not in str(path).lower():
            fix = f"Upgrade the package or the Python that brings {path}, or delete that file."
        # Another package's copy does harm only when that package is imported first.
        severity: Severity = "note" if position else "warning"
        yield finding("msvc-runtime-old", severity, summary, evidence=[f"It is {path}"], fix=fix)


@dataclass(frozen=True)
class _Judge:
    environment: Environment
    host: Host
    matrix: Matrix

    def cause_of(self, problem: LinkProblem) -> Finding | None:
        if problem.entry_point.owner == "addon":
            return self._addon(problem)
        if problem.kind != "shadowed" and (stranger := self._stranger_on_the_way(problem)):
            # What a stranger's library cannot find is no fault of the environment.
            return self._foreign(stranger, "error", [_chain(problem), *problem.symbols[:1]])
        by_kind = {
            "execstack": self._execstack,
            "invalid": self._invalid,
            "missing": self._missing,
            "off-path": self._off_path,
            "symbol": self._symbol,
            "shadowed": self._shadowed,
        }
        return by_kind[problem.kind](problem)

    def _stranger_on_the_way(self, problem: LinkProblem) -> LinkProblem | None:
        on_the_way = self._strangers.keys() & problem.chain[:-1]
        return self._strangers[min(on_the_way)] if on_the_way else None

    @cached_property
    def _strangers(self) -> dict[str, LinkProblem]:
        """The runtime's libraries that are taken from outside the environment."""
        shadowed = [each for each in self.environment.link_problems if each.kind == "shadowed"]
        must_match = self.matrix.libraries.must_match
        return {each.library: each for each in shadowed if must_match(each.library)}

    @property
    def _leave_old_extension(self) -> Command:
        """For plain torch or, where the application imports the extension, for its last release."""
        framework = frameworks.DEFAULT
        newest = newest_versions(self.environment, self.matrix)
        options = [framework.extension.drop_option]
        if framework.extension.name in newest:
            options = [framework.release_option, minor(newest[framework.name])]
        return fixes.command("repair", self.environment.interpreter, *options)

    def _execstack(self, problem: LinkProblem) -> Finding:
        summary = f"glibc {self.host.glibc} refuses {problem.library}: it wants an executable stack"
        return finding("execstack-refused", "error", summary, fix=self._leave_old_extension)

    def _invalid(self, problem: LinkProblem) -> Finding:
        assert problem.found
        owner = self.matrix.libraries.package_of(problem.library) or problem.entry_point.package
        return finding(
            "files-damaged",
            "error",
            f"{problem.library} is not a valid library",
            evidence=[f"It is {problem.found.path}"],
            packages=filter(None, [owner]),
        )

    def _missing(self, problem: LinkProblem) -> Finding | None:
        name, entry_point = problem.library, problem.entry_point
        summary = f"{_chain(problem)}, which is missing"
        if matches(name, [*_LEVEL_ZERO_LOADERS, "opencl.dll"]):
            # That only hides the GPU: the machine's checks judge it.
            if entry_point.owner == "backend":
                return None
            return finding("level-zero-missing", "error", summary, need=own_driver(self.host))
        if matches(name, _VISUAL_CPP):
            fix = fixes.visual_cpp(self.matrix)
            return finding("msvc-runtime-missing", "error", summary, fix=fix)
        if name.lower() == "uv.dll":
            either = [Command("conda install libuv"), Command(f"Or: {self._leave_old_extension}")]
            return finding("libuv-missing", "error", summary, fix=either)
        if package := self.matrix.libraries.package_of(name):
            return self._missing_runtime(problem, summary, package)
        if entry_point.owner == "driver":
            return finding("gpu-driver-missing", "error", summary, need=own_driver(self.host))

        package = entry_point.package or ""
        framework, inventory = frameworks.owner(package), self.environment.inventory
        if (
            framework
            and frameworks.plays(package, "core", "companion")
            and not framework.runs_on_xpu(inventory)
        ):
            return None  # A build for other hardware needs libraries that are not ours to judge.
        if entry_point.owner == "companion":
            return _built_for_another_core(package, detail=summary)
        return finding("library-missing", "error", summary)

    def _missing_runtime(self, problem: LinkProblem, summary: str, package: str) -> Finding:
        inventory = self.environment.inventory
        evidence, fix = [f"The package {package} ships it"], []
        if toolkit := toolkit_needed(inventory, self.matrix):
            evidence = [
                f"This stack takes it from the oneAPI {toolkit} toolkit, which was not found"
            ]
            if frameworks.extension_to_drop(inventory):
                fix = [self._leave_old_extension]
        if problem.other_version:
            id = "runtime-mismatch"
            evidence.append(
                f"{problem.other_version} is there instead, from another oneAPI release"
            )
        elif package in self.environment.damage:  # Its own package lost it, and is reported so.
            id = "library-missing"
        else:
            id = "runtime-missing"
        return finding(id, "error", summary, evidence=evidence, fix=fix, packages=[package])

    def _off_path(self, problem: LinkProblem) -> Finding | None:
        assert problem.found
        summary = f"{_chain(problem)}, which is not on the search path"
        evidence = [f"It is in {problem.found.path.parent}"]
        if problem.found.place != "toolkit":
            if package := self.matrix.libraries.package_of(problem.library):
                evidence.append(f"The package {package} ships it")
            return finding("library-off-path", "error", summary, evidence=evidence)
        toolkit = toolkit_needed(self.environment.inventory, self.matrix)
        if not toolkit:  # This stack has wheels for it, and a toolkit's copy is no substitute.
            return self._missing(problem)
        evidence.append(f"This stack needs the oneAPI {toolkit} toolkit, which is not activated")
        if self.host.system == "windows":
            evidence.append(
                "`setvars.bat` activates it in cmd only: from PowerShell it does nothing"
            )
        return finding("oneapi-not-activated", "error", summary, evidence=evidence)

    def _symbol(self, problem: LinkProblem) -> Finding | None:
        assert problem.found
        symbol, entry_point = problem.symbols[0], problem.entry_point
        evidence = [_chain(problem), _lack(problem)]
        if problem.own:
            return self._foreign(problem, "error", evidence)
        if symbol.startswith(("GLIBCXX", "CXXABI")) and problem.found.place == "environment":
            summary = "The environment's libstdc++ is too old for a library that has to load"
            fix: str = Command("conda install -c conda-forge libstdcxx-ng")
            return finding("libstdcxx-too-old", "error", summary, evidence=evidence, fix=fix)
        if symbol.startswith(("GLIBC", "CXXABI", "GCC_")):
            summary = f"This system's {problem.library} is too old"
            fix = "Use a newer distribution."
            return finding("os-unsupported", "error", summary, evidence=evidence, fix=fix)
        if matches(problem.library, _LEVEL_ZERO_LOADERS):
            summary = "The Level Zero loader is too old for this runtime"
            return finding(
                "driver-too-old", "error", summary, evidence=evidence, need=own_driver(self.host)
            )
        if (
            entry_point.package
            and entry_point.owner in ("extension", "companion")
            and _core_lacks_it(problem)
        ):
            return _built_for_another_core(entry_point.package, evidence=evidence)
        if entry_point.owner == "driver":
            return None
        summary = "The oneAPI runtime is not the set that the stack was built for"
        packages = filter(None, [self.matrix.libraries.package_of(problem.library)])
        return finding("runtime-mismatch", "error", summary, evidence=evidence, packages=packages)

    def _shadowed(self, problem: LinkProblem) -> Finding | None:
        assert problem.found
        # A base interpreter often has such libraries for its own packages, and they often do no harm.
        harmless = problem.identical or problem.found.place == "base"
        if harmless or not self.matrix.libraries.must_match(problem.library):
            return None
        evidence = [f"{problem.found.path} is loaded in place of {problem.own}"]
        return self._foreign(problem, "warning", evidence)

    def _foreign(self, problem: LinkProblem, severity: Severity, evidence: list[str]) -> Finding:
        assert problem.found
        folder, place = problem.found.path.parent, problem.found.place
        summary = f"The oneAPI runtime in {folder} overrides the environment's own"
        if place != "variable":
            id = "user-site-leak" if place == "user" else "runtime-shadowed"
            return finding(id, severity, summary, evidence=evidence, scope="environment")
        variable = "PATH" if self.host.system == "windows" else "LD_LIBRARY_PATH"
        fix = [
            f"Take that folder off {variable}, and do not source oneAPI's setvars.",
            fixes.or_run(self.environment.interpreter),
        ]
        return finding("runtime-shadowed", severity, summary, evidence=evidence, fix=fix)

    def _addon(self, problem: LinkProblem) -> Finding | None:
        """The framework itself still works, so an add-on that cannot load is a warning."""
        if problem.kind == "symbol":
            lack = f"lacks {count(len(problem.symbols), 'symbol')}: {problem.symbols[0]}"
        elif problem.kind == "missing" and self.matrix.libraries.package_of(problem.library):
            lack = "is missing"
        else:
            return None
        addon, core = problem.entry_point.package or "", frameworks.DEFAULT.title
        inventory = self.environment.inventory
        repairable = addon in misfits(inventory, installed_fits(inventory, self.matrix))
        by_hand = f"Install a release of {addon} that was built for this {core}, or change {core} to suit it."
        return finding(
            "runtime-mismatch",
            "warning",
            f"{addon} was built for another oneAPI runtime than {core}",
            evidence=[f"{_chain(problem)}, which {lack}"],
            fix=() if repairable else by_hand,
            packages=[addon],
            beyond_repair=not repairable,
        )


def _chain(problem: LinkProblem) -> str:
    return chain_in_words(problem.chain)


def _lack(problem: LinkProblem) -> str:
    assert problem.found
    symbol, *more = problem.symbols
    if len(problem.chain) == 1 or problem.library.lower() != problem.found.path.name.lower():
        return f"Nothing that is loaded has {symbol}"
    lack = f"{problem.found.path} lacks {symbol}"
    return f"{lack} and {len(more)} more" if more else lack


def _core_lacks_it(problem: LinkProblem) -> bool:
    framework = frameworks.owner(problem.entry_point.package or "")
    assert framework and problem.found
    is_a_core_symbol = framework.symbols and re.match(framework.symbols, problem.symbols[0])
    return bool(is_a_core_symbol) or framework.core.module in problem.found.path.parts[-3:]


def _built_for_another_core(
    package: str, *, detail: str = "", evidence: Sequence[str] = ()
) -> Finding:
    member, framework = frameworks.member(package), frameworks.owner(package)
    assert member and framework
    summary = f"{package} was built for another {framework.name}"
    if detail:
        summary += f": {detail}"
    return finding(member.mismatch, "error", summary, evidence=evidence, packages=[package])


CHECKS = (links, nothing_to_follow, visual_cpp)
