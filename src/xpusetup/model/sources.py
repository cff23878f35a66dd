"""Where packages outside the stack come from, and the user's rules for what may be taken there."""

import dataclasses
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from packaging.utils import canonicalize_name

from xpusetup.model.text import unique
from xpusetup.model.urls import Url

ALL, _NONE = ":all:", ":none:"
# Those of uv's options that can change which version is taken.
VERSION_OPTIONS = {"exclude-newer", "exclude-newer-package", "resolution", "dependency-metadata"}
_NAME = re.compile(r"\s*(\w[\w.-]*)\s*(?=$|[\[(<>=!~;@ ])")


@dataclass(frozen=True, kw_only=True)
class Policy:
    """What a requirements file, a project, or the settings of uv and pip allow."""

    only_binary: frozenset[str] = frozenset()  # Packages, or ALL.
    no_binary: frozenset[str] = frozenset()
    require_hashes: bool = False
    # Each requirement with the place that states it. A request's own constraints are among its lines.
    constraints: Mapping[str, str] = field(default_factory=dict, repr=False)
    overrides: Mapping[str, str] = field(default_factory=dict, repr=False)
    excludes: tuple[str, ...] = ()
    options: Mapping[str, Any] = field(default_factory=dict, repr=False)  # For uv, by its own keys.

    def __or__(self, weaker: "Policy") -> "Policy":
        return Policy(
            only_binary=self.only_binary | weaker.only_binary,
            no_binary=self.no_binary | weaker.no_binary,
            require_hashes=self.require_hashes or weaker.require_hashes,
            constraints={**weaker.constraints, **self.constraints},
            overrides={**weaker.overrides, **self.overrides},
            excludes=unique([*self.excludes, *weaker.excludes]),
            options=combined(self.options, weaker.options),
        )

    def after_option(self, packages: str, *, binary: bool) -> "Policy":
        """With pip's `--only-binary` or `--no-binary`, each of which takes back the other."""
        own, other = set(self.only_binary), set(self.no_binary)
        if not binary:
            own, other = other, own
        for name in map(canonicalize_name, packages.replace(",", " ").split()):
            if name == _NONE:
                own.clear()
            elif name == ALL:
                own, other = {ALL}, set()
            else:
                own, other = own | {name}, other - {name}
        only, no = (own, other) if binary else (other, own)
        return dataclasses.replace(self, only_binary=frozenset(only), no_binary=frozenset(no))

    @property
    def limits(self) -> dict[str, str]:
        """The constraints and the overrides, each of which a package's version has to meet."""
        return {**self.constraints, **self.overrides}

    @property
    def limits_versions(self) -> bool:
        return bool(self.limits or "exclude-newer" in self.options)

    @property
    def takes_the_lowest(self) -> bool:
        return bool(self.options.get("resolution", "highest") != "highest")

    def objection_to(self, package: str, *, is_a_wheel: bool) -> str:
        """In words. Empty if it may come in that form."""
        if is_a_wheel and self.forbids_a_wheel(package):
            return f"{package} is a wheel, which `--no-binary` forbids"
        if not is_a_wheel and _covers(self.only_binary, package, but_for=self.no_binary):
            return f"{package} has no wheel, and `--only-binary` or `no-build` forbids its build"
        return ""

    def forbids_a_wheel(self, package: str) -> bool:
        return _covers(self.no_binary, package, but_for=self.only_binary)


@dataclass(frozen=True, kw_only=True)
class PackageIndex:
    """The one index that a package may come from."""

    package: str
    url: Url
    format: str = "simple"
    marker: str = ""


@dataclass(frozen=True, kw_only=True)
class Sources:
    default: Url | None = None
    default_named_in: str = ""  # The file or the variable that sets it.
    extra: tuple[Url, ...] = ()
    links: tuple[Url, ...] = ()
    no_index: bool = False  # Only the links are searched.
    by_package: tuple[PackageIndex, ...] = ()
    index_options: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # By its place.
    insecure: tuple[str, ...] = ()
    no_build_isolation: bool = False  # A build takes its requirements from the environment.
    policy: Policy = field(default_factory=Policy)
    # Those that an earlier command was given, each with the file that named it.
    remembered: Mapping[Url, str] = field(default_factory=dict)

    @property
    def locations(self) -> list[Url]:
        own = (each.url for each in self.by_package)
        return [each for each in (self.default, *self.extra, *self.links, *own) if each]

    def __or__(self, weaker: "Sources") -> "Sources":
        first = self if self.default else weaker
        return Sources(
            default=first.default,
            default_named_in=first.default_named_in,
            extra=unique([*self.extra, *weaker.extra]),
            links=unique([*self.links, *weaker.links]),
            no_index=self.no_index or weaker.no_index,
            by_package=unique([*self.by_package, *weaker.by_package]),
            index_options=combined(self.index_options, weaker.index_options),
            insecure=unique([*self.insecure, *weaker.insecure]),
            no_build_isolation=self.no_build_isolation or weaker.no_build_isolation,
            policy=self.policy | weaker.policy,
            remembered={**weaker.remembered, **self.remembered},
        )


def combined(stronger: Mapping[str, Any], weaker: Mapping[str, Any]) -> dict[str, Any]:
    """As uv combines its settings: lists add up, and of single values the stronger counts."""
    both = {**weaker, **stronger}
    for key in stronger.keys() & weaker.keys():
        first, second = stronger[key], weaker[key]
        if isinstance(first, Mapping) and isinstance(second, Mapping):
            both[key] = combined(first, second)
        elif isinstance(first, list) and isinstance(second, list):
            both[key] = first + [each for each in second if each not in first]
    return both


def package_in(requirement: str) -> str:
    """Empty for a path, an editable or a bare URL."""
    name = _NAME.match(requirement)
    return canonicalize_name(name[1]) if name else ""


def _covers(packages: frozenset[str], package: str, *, but_for: frozenset[str]) -> bool:
    return package in packages or (ALL in packages and package not in but_for)
