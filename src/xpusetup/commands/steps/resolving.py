"""Ask uv what a job would change in an existing environment, and make a plan of that."""

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from xpusetup import frameworks
from xpusetup.commands.context import Context
from xpusetup.environment.direct_urls import source_changed
from xpusetup.installer.failures import ConflictError
from xpusetup.installer.installed import offered
from xpusetup.installer.jobs import Job, Python, Resolution
from xpusetup.installer.lending import Loan
from xpusetup.model.environment import Environment
from xpusetup.model.errors import XpusetupError
from xpusetup.model.inventory import Distribution
from xpusetup.model.plan import Package, Plan
from xpusetup.model.stack import as_requirements
from xpusetup.planning import installed
from xpusetup.planning.changes import bystanders_at_risk, package_plan
from xpusetup.planning.recipes import needing_index


@dataclass(frozen=True)
class Resolver:
    context: Context
    environment: Environment
    _: dataclasses.KW_ONLY
    reinstall: Collection[str] = ()
    upgrade: Collection[str] = ()

    def plan(
        self,
        job: Job,
        *,
        remove: Mapping[str, str],
        reasons: Mapping[str, str] | None = None,
        insist: bool = False,
    ) -> tuple[Plan, Resolution]:
        """The fewest changes that meet the job and break no other package. `remove` gives reasons.

        If there are none, it fails or, to `insist`, plans what uv itself would do.
        """
        inventory, runtime = self.environment.inventory, self.context.matrix.runtime_names
        remove, reasons = dict(remove), dict(reasons or {})
        job = dataclasses.replace(
            job.excluding(remove),
            recipe=needing_index(job.recipe, inventory, reinstall=self.reinstall),
            installed=tuple(self._staying.values()),
            loan=self._loan(job.loan),
        )
        first = resolution = self._without_an_index(job) or self.resolve(job)
        for name, replacement in first.job.replaced.items():
            if name in self._staying:
                remove[name] = f"{replacement} replaces it"
        while True:
            plan = package_plan(resolution.packages, remove, inventory, {})
            seen = {*resolution.kept, *resolution.job.lines, *resolution.job.recipe.versions}
            at_risk = bystanders_at_risk(plan, inventory, resolved=seen)
            users = {name: why for name, why in at_risk.items() if name not in runtime}
            if not at_risk:
                break
            # Had the stack still needed that part of the runtime, uv would have moved it.
            if not users:
                remove |= dict.fromkeys(at_risk, "it belongs to the old runtime")
                continue
            try:
                resolution = self.resolve(self._sparing(users, resolution.job, first))
            except ConflictError:
                if not insist:
                    raise
                resolution = first
                break
            reasons |= users
        mending = self._mending(resolution, remove)
        reasons |= {package.name: "metadata-damaged" for package in mending}
        resolution = dataclasses.replace(
            resolution, packages=(*resolution.packages, *mending), wanted=first.packages
        )
        return package_plan(resolution.packages, remove, inventory, reasons | remove), resolution

    def alone(self, job: Job) -> Sequence[Package]:
        """What the job's lines would bring if there were no stack."""
        return self.resolve(job.without_stack(self.context.matrix)).packages

    @cached_property
    def _staying(self) -> dict[str, Distribution]:
        environment = self.environment
        return installed.staying(
            environment.inventory, environment.interpreter, reinstall=self.reinstall
        )

    def _loan(self, loan: Loan) -> Loan:
        """The environment lends its own core, unless that is about to be replaced."""
        core = self._staying.get(frameworks.DEFAULT.name)
        if core and core.version == loan.version:
            return loan.from_lender(self.environment.interpreter)
        return loan

    def resolve(self, job: Job) -> Resolution:
        versions = installed.versions_to_restore(self.environment.inventory, staying=self._staying)
        return self.context.installer.resolve(
            job,
            Python.of(self.environment.interpreter),
            prefer=as_requirements(versions),
            upgrade=self.upgrade,
            is_installed=self._is_installed,
        )

    def _is_installed(self, package: Package) -> bool:
        present = self._staying.get(package.name)
        edited = bool(present and package.direct and source_changed(present))
        return installed.is_installed(package, present, edited=edited)

    def _without_an_index(self, job: Job) -> Resolution | None:
        """Like uv, need no network for what is installed already or lies on this machine."""
        names_a_server = any("://" in line and "file:" not in line for line in job.lines)
        if self.upgrade or self.reinstall or job.recipe.routed or names_a_server:
            return None
        local = dataclasses.replace(job.sources, no_index=True, links=())
        try:
            found = self.resolve(dataclasses.replace(job, sources=local))
        except XpusetupError:  # It proves nothing: a build, too, can need an index.
            return None
        return dataclasses.replace(found, job=dataclasses.replace(found.job, sources=job.sources))

    def _sparing(self, users: Collection[str], job: Job, first: Resolution) -> Job:
        """The job, and what these installed packages need. `first` resolves the job alone."""
        inventory = self.environment.inventory
        changing = {package.name for package in first.packages}
        needed = first.kept | changing
        staying = [
            each if each.name in needed else installed.as_it_works(each, inventory)
            for each in self._staying.values()
        ]
        held = [
            # The job itself may name its source, which has the plain version.
            f"{each.name}=={each.version if each.name in first.kept else offered(each)}"
            for each in staying
            if installed.is_from_no_index(each) and each.name not in changing
        ]
        return dataclasses.replace(
            job,
            lines=(*job.lines, *users),
            constraints=(*job.constraints, *held),
            installed=tuple(staying),
        )

    def _mending(self, resolution: Resolution, remove: Collection[str]) -> list[Package]:
        changing = {*remove, *(package.name for package in resolution.packages)}
        python = Python.of(self.environment.interpreter)
        return [
            package
            for package in installed.mendable(self.environment.inventory)
            if package.name not in changing
            and not self.context.matrix.in_stack(package.name)
            and self.context.installer.has(package, resolution.job.sources, python)
        ]
