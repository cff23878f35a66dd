"""What a failure to load means, and what ends it."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from xpusetup.files import shortened
from xpusetup.model import fixes
from xpusetup.model.catalog import finding
from xpusetup.model.environment import AddOn, Environment
from xpusetup.model.findings import Finding, errors, serious
from xpusetup.model.loads import Load, failed
from xpusetup.model.matrix import Matrix
from xpusetup.model.text import listing, unique
from xpusetup.model.tracebacks import Traceback
from xpusetup.model.versions import allows, public
from xpusetup.stacks import dependencies, frameworks
from xpusetup.stacks.builds import serving

_REMEMBERED = f"That is from the last time it was tried. `{fixes.LIVE_TEST}` tries it again"


def load_findings(
    environment: Environment, found: Sequence[Finding], matrix: Matrix
) -> Iterator[Finding]:
    """`found` is what the files show. Modules that fail in the same way share a finding."""
    alike: defaultdict[object, list[Load]] = defaultdict(list)
    for load in failed(environment.loads):
        assert load.failure
        alike[load.failure.error if load.kind == "module" else load.key].append(load)
    for first, *others in alike.values():
        if _is_known_to_fail(first, environment, found, matrix):
            continue
        each = Failed(first, matrix, environment, found).finding(
            _summary([first, *others], environment)
        )
        if any(load.is_essential for load in others):
            each = dataclasses.replace(each, severity="error")
        if environment.loads_are_remembered:
            each = dataclasses.replace(each, evidence=(*each.evidence, _REMEMBERED))
        yield each


def _is_known_to_fail(
    load: Load, environment: Environment, found: Sequence[Finding], matrix: Matrix
) -> bool:
    """The stack's own checks say more. A library may also be missing only for want of a driver."""
    member = frameworks.member(load.package)
    if not member:
        return False
    unloadable = [each for each in environment.link_problems if each.kind != "shadowed"]
    at_fault = [name for each in errors(found) for name in each.packages]
    lacks_a_library = any(each.entry_point.owner == member.role for each in unloadable)
    return lacks_a_library or any(map(matrix.in_stack, at_fault))


def _summary(loads: Sequence[Load], environment: Environment) -> str:
    first = loads[0]
    if first.kind == "module":
        packages = unique(str(environment.inventory.by_name[each.package]) for each in loads)
        return f"{listing(packages)} cannot be imported"
    if first.kind == "application":
        return f"{first.name} does not start"
    what = "The add-on" if first.kind == "add-on" else "The application's own"
    return f"{what} {first.name} does not load"


@dataclass(frozen=True)
class Failed:
    """One failure, which may be from a pasted text and then have no environment."""

    load: Load
    matrix: Matrix
    environment: Environment | None = None
    found: Sequence[Finding] = ()
    can_be_tried_again: bool = True  # `repair` would meet the same failure, and see what it lacks.

    def finding(self, summary: str) -> Finding:
        causes, provider = self.causes, self._provider
        if causes:
            fix = list(causes[0].fix)
        elif provider and self.environment and self.can_be_tried_again:
            fix = [fixes.command("repair", self.environment.interpreter)]
            fix = [self._add(str(provider))] if self.load.kind == "module" else fix
        else:
            fix = [self._add(str(provider))] if provider else list(self._by_hand())
        return finding(
            "add-on-failed" if self.load.kind == "add-on" else "import-failed",
            "error" if self.load.is_essential else "warning",
            summary,
            evidence=[
                self._failure.error,
                *self._whereabouts(),
                *(f"The likely cause: {each.summary}" for each in causes[:1]),
            ],
            fix=fix,
            packages=[canonicalize_name(provider.name)] if provider and not causes else [],
            beyond_repair=bool(causes) or not provider,
        )

    @property
    def causes(self) -> list[Finding]:
        """What the files show of the packages that the error is about."""
        environment, failure = self.environment, self._failure
        if not (environment and self.found):
            return []
        lacking = failure.missing_module or failure.mismatched_module
        suspects = {environment.package_with(lacking), canonicalize_name(lacking)}
        own = set(self._unmet_lines())
        if self._provider:
            provider, builds = canonicalize_name(self._provider.name), self.matrix.packages.builds
            suspects |= {provider, *(name for name in builds if provider in builds[name])}
        else:  # Any requirement of whoever has failed may be the one.
            failing = {self.load.package, self._importer}
            unmet = dependencies.unmet(environment.inventory, self.matrix)
            suspects |= {
                each.name for each in unmet if each.package and each.package.name in failing
            }
            suspects |= failing | own
        causes = [each for each in serious(self.found) if not suspects.isdisjoint(each.packages)]
        # Another add-on may lack the same package.
        return sorted(causes, key=lambda each: not own.issuperset(each.packages))

    @property
    def _failure(self) -> Traceback:
        assert self.load.failure
        return self.load.failure

    def _unmet_lines(self) -> Iterator[str]:
        needs = self.environment and self.environment.application
        if not needs or self.load.kind == "module" or not self._failure.is_of_an_import:
            return
        if whose := (self._its_requirements if self.load.kind == "add-on" else needs):
            yield from (line.name for line in whose.missing)
            # Another version is no reason why a module of no installed package is absent.
            absent = self._failure.missing_module
            if not absent or (self.environment and self.environment.package_with(absent)):
                yield from (line.name for line in whose.in_another_version)

    @property
    def _its_requirements(self) -> AddOn | None:
        needs, folder = self.environment and self.environment.application, self._add_on
        add_ons = needs.add_ons if needs and folder else ()
        by_name = {each.folder.name: each for each in add_ons if each.folder}
        return by_name.get(folder.name) if folder else None

    @property
    def _importer(self) -> str | None:
        """The package whose code raised the error. None if that is the program's own."""
        module = self._failure.raised_in
        if module and self.environment:
            return self.environment.package_with(module)
        return module.partition(".")[0] or None

    @property
    def _provider(self) -> Requirement | None:
        """A module's name is no safe guess at a package's, so only the matrix can name one."""
        text = self.matrix.packages.providers.get(self._failure.missing_module)
        if not text:
            return None
        provider, inventory = Requirement(text), self.environment and self.environment.inventory
        installed = inventory and serving(canonicalize_name(provider.name), inventory, self.matrix)
        return None if installed and allows(provider.specifier, installed.version) else provider

    def _whereabouts(self) -> Iterator[str]:
        if self._importer and self._importer != self.load.package:
            yield f"It is raised in {self._importer}"
        if self.load.kind != "add-on" and self._add_on:
            yield f"It passes through the add-on {self._add_on.name}"

    @property
    def _add_on(self) -> Path | None:
        if self.load.kind == "part":
            return None
        if self.load.path:
            return shortened(Path(self.load.path.replace("\\", "/")))
        checkout = self.environment and self.environment.checkout
        around = map(checkout.application.add_on_around, self._failure.files) if checkout else ()
        return next((shortened(Path(each)) for each in around if each), None)

    def _by_hand(self) -> Iterator[str]:
        failure, environment = self._failure, self.environment
        missing, mismatched = failure.missing_module, failure.mismatched_module
        culprit = self._importer or self.load.package
        other = (
            environment.package_with(mismatched) if environment else mismatched.partition(".")[0]
        )
        row = self.matrix.packages.row(culprit)
        yield from self._running_its_script()
        if row and row.imports and row.advice and mismatched:
            yield row.advice
        elif missing and self.matrix.is_cuda_only(canonicalize_name(missing)):
            yield f"{missing} works only with CUDA, so it is not installed beside an Intel GPU stack."
        elif other and other != culprit:
            version = environment and environment.inventory.version(other)
            than = f" than {version}" if version else ""
            yield f"{culprit or 'It'} was written for another release of {other}{than}."
            yield from self._other_releases(other, culprit)
        elif missing and not mismatched and environment and environment.package_with(missing):
            yield f"{environment.interpreter.address} has it now. If the error stays, the program runs in another environment."
            yield f"Start it with `{fixes.run(environment.interpreter)}`."
            return
        elif missing and not mismatched:
            yield from self._with_no_provider(missing)
        elif culprit and not (mismatched or frameworks.member(culprit)):
            yield f"If the error names something that this machine lacks, install that. Otherwise show it to the makers of {culprit}."
        else:
            yield from self._updating(culprit)
        yield from self._doing_without()

    def _running_its_script(self) -> Iterator[str]:
        needs, folder = self.environment and self.environment.application, self._add_on
        for script in needs.scripts if needs else ():
            if self.environment and folder and script.parent.name == folder.name:
                yield f"If its {script.name} has not been run, and you trust it:"
                yield fixes.on_add_on("add", folder, self.environment.interpreter, "--run-scripts")

    def _with_no_provider(self, module: str) -> Iterator[str]:
        add_on, name = self._its_requirements, canonicalize_name(module)
        if frameworks.member(name):
            yield self._add(name)
            return
        if add_on and not all(line.name for line in add_on.lines):
            yield "Its requirements give a package by its address alone, which may be that one:"
            yield self._add(
                *(["--node", add_on.folder.name] if add_on.folder else ["-r", str(add_on.file)])
            )
            return
        yield (
            f"xpusetup does not know which package has {module}, and a package of that name may be "
            f"a stranger's. Look in the program's instructions, then run `{self._add('PACKAGE')}`."
        )

    def _other_releases(self, package: str, importer: str) -> Iterator[str]:
        """The error does not tell whether it is too new or too old."""
        installed = self.environment and self.environment.inventory.version(package)
        if not installed or frameworks.member(package):
            yield from self._updating(importer)
            return
        yield f"If that is too new, take an older {package}:"
        yield self._add(f"{package}<{public(installed)}")
        yield "Otherwise take the newest:"
        yield self._add("--upgrade", package, *([importer] if importer else []))

    def _updating(self, package: str) -> Iterator[str]:
        if not package:
            yield f"Update {'the add-on' if self._add_on else 'the program'}, or show this error to its makers."
        elif frameworks.member(package) or not self.environment:
            yield f"`{fixes.DOCTOR} --deep` shows whether a package is damaged or does not fit."
        else:
            yield f"If there is a newer {package}, it may work:"
            yield self._add("--upgrade", package)

    def _doing_without(self) -> Iterator[str]:
        environment = self.environment
        if not environment:
            return
        interpreter, package = environment.interpreter, self.load.package
        commands: list[str] = []
        if self._add_on and environment.checkout:
            is_a_file = self._add_on.suffix == ".py"
            removal = fixes.on_add_on("remove", self._add_on, interpreter)
            commands.append(f"Move {self._add_on} out of its folder." if is_a_file else removal)
        elif package and not (self.matrix.in_stack(package) or package in environment.needed):
            needers = dependencies.dependents([package], environment.inventory, self.matrix)
            if needers and not self.load.is_essential:
                yield f"It came with {listing(sorted(needers)[:3])}, and matters only if your program uses it."
            commands += [] if needers else [fixes.remove([package], interpreter)]
        if commands:
            yield from ["To do without it:", *commands]

    def _add(self, *words: str) -> str:
        return fixes.add(list(words), self.environment.interpreter if self.environment else None)
