"""The stacks that the matrix's releases add up to."""

from collections.abc import Iterator

from xpusetup.model import names
from xpusetup.model.matrix import Gpu, Matrix, Product, Release
from xpusetup.model.stack import Pin, Stack
from xpusetup.model.versions import Platform, allows, public, version


def all_stacks(matrix: Matrix) -> list[Stack]:
    """Plain torch first, then each extension; within each, the newest first."""
    return [
        Stack(tuple(_parts(product, release, matrix)))
        for product in matrix.products
        for release in reversed(product.release)
    ]


def installable(matrix: Matrix) -> list[Stack]:
    return [s for s in all_stacks(matrix) if any(not s.unavailable(each) for each in s.systems)]


def _parts(product: Product, release: Release, matrix: Matrix) -> Iterator[tuple[Product, Release]]:
    yield product, release
    for base in (matrix.ipex, matrix.torch):
        for other in base.release if base is not product else ():
            if other.version == release.packages.get(base.package):
                yield from _parts(base, other, matrix)


def versions_of(name: str, stack: Stack, platform: Platform, matrix: Matrix) -> tuple[Pin, ...]:
    """The versions of one package that a stack can hold, its own choice first."""
    if runtime := stack.runtime(platform).get(name):
        return (Pin(name, runtime),)
    if not (pin := stack.pins(platform).get(name)):
        return ()
    if (own := stack.release_of(name)) and own.extras:
        return tuple(Pin(name, pin.version, extras=(extra,)) for extra in own.extras)
    others: list[str] = [each for release in stack.releases for each in release.also.get(name, ())]
    if torch := stack.release_of(names.TORCH):
        others += [
            str(earlier.packages[name])
            for earlier in reversed(matrix.torch.release)
            if name in earlier.accepts
            and version(earlier.version) <= version(torch.version)
            and allows(earlier.accepts[name], torch.version)
        ]
    return tuple(Pin(name, each) for each in dict.fromkeys([pin.version, *others]))


def windows_minimum(torch: str | None, matrix: Matrix) -> str | None:
    """A release that states no minimum driver inherits the previous one's."""
    earlier = [
        r for r in matrix.torch.release if version(public(r.version)) <= version(torch or "0")
    ]
    return next((r.windows_driver for r in reversed(earlier) if r.windows_driver), None)


def takes_arc_driver(gpus: tuple[Gpu, ...], matrix: Matrix) -> bool:
    return not gpus or any(gpu.torch not in matrix.drivers.separate_package for gpu in gpus)
