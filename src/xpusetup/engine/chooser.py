"""From a request to the stacks that could meet it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from xpusetup.machine.computer import Computer
from xpusetup.model.environment import Environment
from xpusetup.model.errors import RequestError
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.matrix import Matrix, Release
from xpusetup.model.request import Request, Requirements, Target, asked_for
from xpusetup.model.sources import package_in
from xpusetup.model.tables import IndexName
from xpusetup.model.text import listing, unique
from xpusetup.model.urls import Url
from xpusetup.model.versions import SYSTEM_NAMES, minor, platform_of
from xpusetup.requirements.lines import parse_line
from xpusetup.requirements.triage import steering
from xpusetup.stacks import frameworks
from xpusetup.stacks.choose import (
    Selection,
    beyond_the_matrix,
    nightly_wanted,
    pythons_by_preference,
    select,
)
from xpusetup.stacks.clash import ClashError
from xpusetup.stacks.installed import (
    holding,
    installed_pins,
    members_asked,
    stack_meets,
    without_ordinary,
)
from xpusetup.stacks.stack import Pins
from xpusetup.stacks.target import needs_adapters, target_of
from xpusetup.uv.index.discovery import newest_nightly, unknown_releases
from xpusetup.uv.installer import Installer


class NoNightlyError(RequestError):
    """The index has no complete nightly of those that are asked for."""


@dataclass(frozen=True)
class Chooser:
    """It looks for the GPU only when a stack has to be chosen, and asks an index only for a release
    that the matrix lacks."""

    request: Request
    computer: Computer
    installer: Installer
    interpreter: Interpreter | None = None  # Of the environment, if that exists.

    @property
    def matrix(self) -> Matrix:
        return self.installer.matrix

    @property
    def indexes(self) -> Mapping[IndexName, Url]:
        return self.installer.indexes

    def target(self, *, python: str | None = None, need_gpu: bool = True) -> Target:
        request, host, matrix = self.request, self.computer.host, self.matrix
        # Under WSL2 finding the adapters starts PowerShell, which a named GPU can spare.
        adapters = self.computer.adapters if needs_adapters(request, host) else ()
        if need_gpu and not (adapters or request.gpus):
            adapters = self.computer.gpus
        python = self.interpreter.version if self.interpreter else python
        return target_of(request, host, adapters, matrix, python=python, need_gpu=need_gpu)

    def within_limits(
        self, requirements: Requirements, *, but_for: Collection[str] = ()
    ) -> Requirements:
        """With what the user's settings say of the stack's packages. An override counts as a limit."""
        policy = requirements.sources.policy | self.installer.settings.sources.policy
        matrix = self.matrix
        lines = [
            parse_line(text, place=place, constraint=True)
            for text, place in policy.limits.items()
            if matrix.in_stack(name := package_in(text)) and name not in but_for
        ]
        return requirements.also(*steering(lines, asked_for(requirements.stack), matrix))

    def stacks(self, requirements: Requirements, target: Target) -> Selection:
        matrix, untested = self.matrix, list[Release]()
        if (wanted := nightly_wanted(requirements)) is not None:
            untested = [self._nightly(wanted, target)]
            requirements = requirements.at_release(untested[0].version)
        elif requirements.channel:
            requirements = requirements.at_release(matrix.latest(frameworks.DEFAULT.name))
        elif (
            requirements.allow_untested
            and (wanted := beyond_the_matrix(requirements, matrix)) is not None
        ):
            untested = self._untested_releases(wanted)
        try:
            return select(requirements, target, matrix, untested=untested)
        except ClashError as error:
            if self.interpreter and error.needs_other_python:
                error.hint = "Build a new environment on another Python with `xpusetup create`."
            for row in filter(None, map(matrix.packages.row, error.packages)):
                if row.advice and not any(map(frameworks.is_ordinary, row.names)):
                    error.hint += f" {row.advice}"
            raise

    def beside(self, requirements: Requirements, environment: Environment) -> Selection | Pins:
        """The installed stack, that one with more members, or those that could be its first."""
        inventory, matrix = environment.inventory, self.matrix
        pins = without_ordinary(installed_pins(inventory, matrix))
        members = members_asked(requirements, inventory, matrix)
        if not frameworks.on_xpu(inventory):
            return self.stacks(requirements, self.target()) if members else pins
        pins = pins.pinning(members)
        if stack_meets(requirements, pins, inventory, matrix):
            return pins
        selection = self.stacks(holding(requirements, pins), self.target(need_gpu=False))
        return selection.only(selection.best)

    def _nightly(self, wanted: str, target: Target) -> Release:
        framework, matrix = frameworks.DEFAULT, self.matrix
        self.installer.reporter.progress("Looking for the nightly on its index")
        likely = matrix.products[framework.name].newest.python
        pythons = [minor(each) for each in pythons_by_preference(likely, target, matrix)]
        platforms = unique(map(platform_of, target.systems))
        client = self.installer.search.client
        release = newest_nightly(
            client, self.indexes, matrix, wanted=wanted, platforms=platforms, pythons=pythons
        )
        if not release:
            where = f"Python {listing(pythons, word='or')} on {listing(SYSTEM_NAMES[each] for each in platforms)}"
            message = f"The index has no nightly {framework.name}{wanted} with all that goes with it, for {where}"
            option = framework.release_option
            other = f"Nightlies stay for about two months. `{option} nightly` takes the newest"
            hint = other if wanted else f"Try another Python, or `{option} latest`"
            raise NoNightlyError(message, f"{hint}.")
        return release

    def _untested_releases(self, wanted: str) -> list[Release]:
        self.installer.reporter.progress("Reading the release from the index")
        client, matrix = self.installer.search.client, self.matrix
        releases = list(unknown_releases(client, self.indexes, matrix, wanted=wanted))
        if not releases:
            build = f"XPU build of {frameworks.DEFAULT.name}{wanted}"
            message = f"The index has no {build} that is newer than those that xpusetup knows"
            raise RequestError(message, "`xpusetup stacks` lists the releases that it knows.")
        return releases
