"""What a command wants. The rest of the engine does not know which command that is."""

import dataclasses
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from xpusetup.engine.manifest import Manifest
from xpusetup.model.catalog import finding
from xpusetup.model.environment import Environment
from xpusetup.model.findings import Finding
from xpusetup.model.interpreter import Hook
from xpusetup.model.inventory import Inventory
from xpusetup.model.matrix import Matrix
from xpusetup.model.moves import Move
from xpusetup.model.plan import ManagedFiles
from xpusetup.model.request import RequirementLine, Requirements
from xpusetup.model.sources import PackageIndex, Sources
from xpusetup.model.tables import Checkout
from xpusetup.model.versions import Platform, public
from xpusetup.stacks.choose import Selection
from xpusetup.stacks.stack import Pins
from xpusetup.transaction.history import State
from xpusetup.uv.jobs import Python

_UNTRACED = "as installed, since an index's may be other code"


@dataclass(frozen=True, kw_only=True)
class DesiredState:
    # The stacks to choose from, or the pins of the installed one.
    stack: Selection | Pins = field(default_factory=Pins)
    # With their constraints, sources and settings.
    requirements: Requirements = field(default_factory=Requirements)
    # Those of the lines that are the user's, and so are remembered.
    asked: Sequence[RequirementLine] = ()
    manifest: Manifest = field(default_factory=Manifest)  # What was asked before, and still holds.
    own_indexes: Sequence[PackageIndex] = ()  # For packages that have to stay with their origin.
    guard: bool | None = None  # None leaves it as the environment remembers it.
    checkout: Checkout | None = None  # An application to load, whose requirements have no say.
    protect: bool = True  # Otherwise the guard, the hook and the links stay as they are.

    # For an environment that exists.
    environment: Environment | None = None
    known: Sequence[Finding] = ()  # What is wrong with it already, and so no fault of the change.
    faults: Sequence[Finding] = ()  # Those of them that the change is to repair.
    reinstall: Mapping[str, str] = field(default_factory=dict)  # Each with its reason.
    remove: Mapping[str, str] = field(default_factory=dict)  # Likewise.
    reasons: Mapping[str, str] = field(default_factory=dict)  # For others, should they change.
    upgrade: Collection[str] = ()
    leave: Collection[str] = ()  # These are not installed, whatever needs them.
    # No source is known to have these installed packages, so they stay. Each has the evidence.
    untraced: Mapping[str, str] = field(default_factory=dict)
    lifted: Collection[str] = ()  # What the manifest asks of these does not hold.
    afresh: bool = False  # Resolve as if nothing were installed.
    may_break_dependents: bool = False  # If there is no other way, as uv would.
    is_a_repair: bool = False  # Then the stack and what is at fault may go down without a warning.
    rebuild: bool = False  # What was installed for another Python gives way to new copies.
    # To write or delete, besides the packages'.
    files: ManagedFiles = field(default_factory=ManagedFiles)
    hook: Hook | None = None  # It replaces the present one.
    moves: Sequence[Move] = ()  # The environment has its application's needs as after these.
    minds_newer_releases: bool = True  # Saying why a package stays behind one takes resolutions.
    completes: bool = False  # A result that lacks a package of a known name is made again with it.
    restores: State | None = None  # It is wanted as it was, with whatever was wrong with it.
    steps_back: bool = False  # The history then returns to that state, and gets no new one.

    # For a new environment, or for a lock.
    pythons: Sequence[Python] | None = None  # Those to build on. None for a lock.
    needed: Sequence[str] = ()  # The packages that its application asks for.
    prefer: Mapping[Platform, Sequence[str]] = field(default_factory=dict)  # Pins.
    keep: str | None = None  # The title of a stack that is taken if it resolves at all.

    @property
    def existing(self) -> Environment:
        """For the code that only a change in place reaches."""
        assert self.environment
        return self.environment

    @cached_property
    def installed(self) -> Inventory:
        """The packages whose versions are preferred."""
        if self.environment and not self.afresh:
            return self.environment.inventory
        return Inventory(platform="linux", python="3.0")  # With no package, neither counts.

    @property
    def sources(self) -> Sources:
        own = Sources(by_package=tuple(self.own_indexes))
        return self.requirements.sources | own | self.manifest.all_sources

    def limits(self, matrix: Matrix) -> list[RequirementLine]:
        """What the manifest asks of the packages that this change may touch, and those that stay."""
        if not self.environment:
            return []
        inventory, stranded = self.environment.inventory, self.environment.stranded
        if stranded:
            distributions = (*inventory.distributions, *stranded.packages)
            inventory = dataclasses.replace(inventory, distributions=distributions)
        staying = [
            RequirementLine.of(f"{name}=={public(inventory.versions[name])}", place=_UNTRACED)
            for name in self.untraced
        ]
        limits = [*self.manifest.limits(inventory, matrix), *staying]
        return [each for each in limits if each.name not in self.lifted]

    @property
    def left_alone(self) -> dict[str, str]:
        return {name: why for name, why in self.untraced.items() if name not in self.lifted}

    def noting(self, *findings: Finding) -> "DesiredState":
        requirements = dataclasses.replace(
            self.requirements, findings=(*self.requirements.findings, *findings)
        )
        return dataclasses.replace(self, requirements=requirements)

    def requiring(self, lines: Iterable[RequirementLine]) -> "DesiredState":
        others = (*self.requirements.others, *lines)
        return dataclasses.replace(
            self, requirements=dataclasses.replace(self.requirements, others=others)
        )

    def overruling(self, packages: Collection[str], matrix: Matrix) -> "DesiredState":
        """Without the limits on these packages, and with a warning that says so."""
        lifted = [line for line in self.limits(matrix) if line.name in packages]
        if not lifted:
            return self
        summary = "The repair cannot keep to all that was asked of this environment"
        fix = "Check that your program works with the new versions. `xpusetup undo` goes back."
        warning = finding(
            "requirement-left-out", "warning", summary, evidence=map(str, lifted), fix=fix
        )
        return dataclasses.replace(self, lifted=(*self.lifted, *packages)).noting(warning)
