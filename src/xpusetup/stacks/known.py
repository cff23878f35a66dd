"""The stacks that the matrix's releases add up to."""

from collections.abc import Iterator

from xpusetup.model.matrix import Matrix, Product, Release
from xpusetup.model.text import unique
from xpusetup.model.versions import Platform, allows, version
from xpusetup.stacks import frameworks
from xpusetup.stacks.stack import Pin, Stack


def all_stacks(matrix: Matrix) -> list[Stack]:
    """The default framework's core first, then each other product; within each, the newest first."""
    stacks = []
    for framework in frameworks.ALL:
        optional = [member.name for member in framework.members if member.installed != "always"]
        for member in framework.members:
            for release in reversed(matrix.releases(member.name)):
                stack = Stack(
                    framework=framework.name,
                    parts=tuple(_parts(member.name, release, matrix)),
                    optional=frozenset(optional),
                    by_extra=member.role == "library",
                )
                stacks.append(stack)
    return stacks


def installable(matrix: Matrix) -> list[Stack]:
    return [stack for stack in all_stacks(matrix) if stack.available_systems]


def _parts(package: str, release: Release, matrix: Matrix) -> Iterator[tuple[Product, Release]]:
    yield matrix.products[package], release
    member = frameworks.member(package)
    assert member
    for base in reversed(member.sits_on):
        for below in matrix.releases(base):
            if below.version == release.packages.get(base):
                yield from _parts(base, below, matrix)


def versions_of(name: str, stack: Stack, platform: Platform, matrix: Matrix) -> tuple[Pin, ...]:
    """The versions of one package that a stack can hold, its own choice first."""
    if runtime := stack.runtime(platform).get(name):
        return (Pin(name, runtime),)
    pin = stack.pins(platform).get(name)
    if not pin:
        return ()
    own = stack.release_of(name)
    if own and own.extras:
        return tuple(Pin(name, pin.version, extras=(extra,)) for extra in own.extras)
    versions = [pin.version]
    for release in stack.releases:
        versions += release.also.get(name, ())
    versions += _earlier_that_accept(name, stack, matrix)
    return tuple(Pin(name, each) for each in unique(versions))


def _earlier_that_accept(companion: str, stack: Stack, matrix: Matrix) -> Iterator[str]:
    """The companion's versions that came with an earlier core, and accept this one too."""
    core = stack.release_of(stack.framework)
    if not core or core.index:  # Its own index has none of those.
        return
    for earlier in reversed(matrix.releases(stack.framework)):
        if (
            companion in earlier.accepts
            and version(earlier.version) <= version(core.version)
            and allows(earlier.accepts[companion], core.version)
        ):
            yield str(earlier.packages[companion])
