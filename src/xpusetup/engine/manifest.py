"""What an environment remembers: what was asked of it, and where each of its packages came from."""

import dataclasses
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from packaging.requirements import Requirement

from xpusetup.environment.fingerprints import fingerprint
from xpusetup.model.environment import Needs
from xpusetup.model.inventory import Distribution, Inventory
from xpusetup.model.matrix import Matrix
from xpusetup.model.request import RequirementLine
from xpusetup.model.sources import Sources, package_in
from xpusetup.model.text import unique
from xpusetup.model.urls import Url
from xpusetup.model.versions import allows, applicable, is_valid, public
from xpusetup.requirements.lines import is_one_place, location_of
from xpusetup.stacks.builds import as_served

TYPED = "the command line"


@dataclass(frozen=True, kw_only=True)
class Origin:
    version: str
    fingerprint: str = ""  # Of its RECORD. It tells when another tool has replaced the package.
    index: Url | None = None
    is_flat: bool = False  # The index is a page or a folder of links.
    hashes: tuple[str, ...] = ()  # Its file had one of them.

    def is_at(self, index: Url | None) -> bool:
        return is_one_place(self.index, index)


@dataclass(frozen=True, kw_only=True)
class Manifest:
    # Requirements and constraints. Each has its package's name.
    lines: tuple[RequirementLine, ...] = ()
    sources: Mapping[Path, Sources] = field(default_factory=dict)  # By the file that names them.
    origins: Mapping[str, Origin] = field(default_factory=dict)
    # These two are of the environment as it is now, and are not stored.
    markers: Mapping[str, str] = field(default_factory=dict)
    of_the_application: frozenset[Path | None] = frozenset()  # Its files, and its add-ons'.

    @property
    def all_sources(self) -> Sources:
        """A later file's come first."""
        every = Sources()
        for file, sources in self.sources.items():
            remembered = dict.fromkeys(sources.locations, str(file))
            every = dataclasses.replace(sources, remembered=remembered) | every
        return every

    @property
    def own_lines(self) -> tuple[RequirementLine, ...]:
        """The user's, and not the application's."""
        return tuple(line for line in self.lines if line.file not in self.of_the_application)

    def origin_of(self, installed: Distribution) -> Origin | None:
        """None for a package that came by other means, be it in the same version."""
        origin = self.origins.get(installed.name)
        if not origin or origin.version != installed.version or installed.direct:
            return None
        return origin if fingerprint(installed) in (origin.fingerprint, "") else None

    def limits(self, inventory: Inventory, matrix: Matrix) -> Iterator[RequirementLine]:
        """The constraints that keep a change from taking away what was asked for.

        A line that the environment does not meet has none, as the user has overruled it by other
        means since. Nor has a line for the stack, which moves only as a whole.
        """
        for line in self.lines:
            is_bare = line.is_for_an_index and not (line.specifier or line.extras)
            if is_bare or not line.applies(inventory.markers):
                continue
            line = as_served(line, inventory, matrix)
            for name, specifier in _limits_of(line, inventory):
                installed = inventory.version(name)
                holds = allows(specifier, installed) if installed else line.constraint
                if specifier and holds and not matrix.in_stack(name):
                    place = line.place if name == line.name else f"for {line.text}, {line.place}"
                    limit = RequirementLine.of(f"{name}{specifier}", place=place)
                    hashes = line.hashes if line.is_for_an_index and name == line.name else ()
                    yield dataclasses.replace(limit, constraint=True, hashes=hashes)

    def replaced_by(
        self, lines: Sequence[RequirementLine], files: Collection[Path], *, upgrade: bool = False
    ) -> "Manifest":
        """Less what gives way to a later request, which has these lines and names these files.

        A file replaces what it said before. A package that is typed, or that is to be upgraded,
        replaces the earlier requirements for it. All else stays unless a line contradicts it, so
        that one file's `numpy` does not lift another's `numpy<2`. So do an application's lines.
        """

        def gives_way(old: RequirementLine) -> bool:
            for new in by_name.get(old.name, ()):
                is_explicit = (upgrade or not new.file) and not new.constraint
                is_the_users = not (old.constraint or old.file in self.of_the_application)
                if _contradicts(new, old) or (is_explicit and is_the_users):
                    return True
            return old.file in files

        lines = [line for line in lines if line.applies(self.markers)]
        by_name: dict[str, list[RequirementLine]] = {}
        for line in lines:
            by_name.setdefault(line.name, []).append(line)
        typed = {line.name for line in lines if not line.file}
        return dataclasses.replace(
            self,
            lines=tuple(line for line in self.lines if not gives_way(line)),
            sources={
                file: _without_rules_for(typed, sources)
                for file, sources in self.sources.items()
                if file not in files
            },
        )

    def without(self, packages: Collection[str]) -> "Manifest":
        """Less all that was asked of these packages."""
        lines = tuple(line for line in self.lines if line.name not in packages)
        return dataclasses.replace(self, lines=lines)

    def with_lines(self, lines: Iterable[RequirementLine]) -> "Manifest":
        placed = (dataclasses.replace(each, place=each.place or TYPED, option="") for each in lines)
        return dataclasses.replace(self, lines=unique([*self.lines, *placed]))

    def with_sources(self, sources: Mapping[Path, Sources]) -> "Manifest":
        return dataclasses.replace(self, sources={**self.sources, **sources})

    def with_application(self, needs: Needs) -> "Manifest":
        """Its files count as they are now, and what an add-on asked for leaves with it."""
        checkout, now = needs.checkout, (*needs.lines, *needs.constraints, *needs.of_add_ons)
        files = {line.file for line in now}

        def is_an_add_ons(file: Path | None) -> bool:
            return bool(file and checkout.is_add_on_file(file))

        others = [
            each for each in self.lines if not (each.file in files or is_an_add_ons(each.file))
        ]
        sources = {
            file: each
            for file, each in self.sources.items()
            if file in files or not is_an_add_ons(file)
        }
        manifest = dataclasses.replace(
            self, lines=tuple(others), sources=sources, of_the_application=frozenset(files)
        )
        return manifest.with_lines(line for line in now if line.name)


def named(line: RequirementLine, package: str) -> RequirementLine:
    """A line that gives only a path or a URL, once uv has told which package that is."""
    requirement = Requirement(package)
    requirement.url = location_of(line)
    return dataclasses.replace(line, requirement=requirement)


def _limits_of(line: RequirementLine, inventory: Inventory) -> Iterator[tuple[str, str]]:
    """Each package that a line has a say in, with the versions that it allows."""
    installed = inventory.by_name.get(line.name)
    if line.is_for_an_index:
        yield line.name, str(line.specifier)
    elif installed and installed.direct and is_valid(installed.version):
        yield line.name, f"=={public(installed.version)}"  # An index's release is other code.
    if not (installed and line.extras):
        return
    of_extras = [text for text in installed.requires if "extra" in text.partition(";")[2]]
    for extra in sorted(line.extras):
        for name, needed in applicable(of_extras, {**inventory.markers, "extra": extra}):
            yield name, str(needed.specifier)


def _contradicts(new: RequirementLine, old: RequirementLine) -> bool:
    if not new.is_for_an_index:
        return not old.constraint
    if not old.is_for_an_index:
        return bool(new.specifier)
    return (new.specifier & old.specifier).is_unsatisfiable()


def _without_rules_for(packages: Collection[str], sources: Sources) -> Sources:
    """An override or an exclude would win over the request, and silently."""
    policy = sources.policy
    overrides = {
        text: place for text, place in policy.overrides.items() if package_in(text) not in packages
    }
    excludes = tuple(name for name in policy.excludes if name not in packages)
    policy = dataclasses.replace(policy, overrides=overrides, excludes=excludes)
    return dataclasses.replace(sources, policy=policy)
