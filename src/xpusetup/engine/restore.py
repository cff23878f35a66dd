"""What `undo` wants where no backup has it: the packages and the commits that a state has recorded."""

import dataclasses
import os
from collections.abc import Iterator, Sequence

from xpusetup.apps.moves import Mover
from xpusetup.doctor.doctor import Doctor
from xpusetup.engine.desired import DesiredState
from xpusetup.engine.manifest import Manifest
from xpusetup.engine.manifest_file import parse_manifest
from xpusetup.engine.resolver import Resolved
from xpusetup.engine.tracing import index_of
from xpusetup.model.environment import Environment
from xpusetup.model.errors import RequestError
from xpusetup.model.inventory import Direct
from xpusetup.model.moves import Move
from xpusetup.model.outcome import Outcome
from xpusetup.model.plan import Package
from xpusetup.model.sources import Sources
from xpusetup.model.text import abridged
from xpusetup.model.urls import Url
from xpusetup.model.variables import restored
from xpusetup.stacks import frameworks
from xpusetup.stacks.stack import Pin, Pins
from xpusetup.transaction.history import Contents, Installed, State
from xpusetup.uv.builds import BuildEnvironment
from xpusetup.uv.installer import Installer
from xpusetup.uv.jobs import Job, Resolution


def moves_to(wanted: Contents, now: Contents, mover: Mover) -> Iterator[Move]:
    if not wanted.checkouts:  # It was recorded without its application.
        return
    for path in sorted(wanted.checkouts.keys() | now.checkouts.keys()):
        old, new = now.checkouts.get(path), wanted.checkouts.get(path)
        if not new:
            yield mover.removing(path)
        elif not (old and old.is_same(new)):
            yield mover.returning(path, new, is_there=bool(old))


def restoring(
    state: State,
    now: Contents,
    environment: Environment,
    installer: Installer,
    doctor: Doctor,
    *,
    moves: Sequence[Move] = (),
    steps_back: bool,
) -> Resolved:
    """There is nothing to resolve. Each package comes from where it came from then."""
    wanted, matrix = state.contents, doctor.matrix
    if wanted.python != now.python:
        message = (
            f"Its packages are for Python {wanted.python}, and the environment now has {now.python}"
        )
        raise RequestError(message, "Take a later state.")
    needed = {
        name: each for name, each in wanted.packages.items() if each != now.packages.get(name)
    }
    if condas := [name for name, each in needed.items() if each.conda]:
        hint = "`conda list --revisions` shows conda's own history."
        raise RequestError(f"conda had installed its {abridged(condas)}", hint)
    root = environment.interpreter.root
    manifest = (
        parse_manifest(wanted.manifest.encode(), root, matrix) if wanted.manifest else Manifest()
    )
    manifest = dataclasses.replace(manifest, markers=environment.inventory.markers)
    packages = tuple(_package(name, each, manifest) for name, each in needed.items())
    going = [
        name for name, each in now.packages.items() if not (each.conda or name in wanted.packages)
    ]
    job = _job(packages, wanted, manifest, installer) if packages else Job()
    desired = DesiredState(
        environment=environment,
        manifest=manifest,
        moves=moves,
        restores=state,
        steps_back=steps_back,
    )
    resolution = Resolution(job=job, packages=packages, remove=dict.fromkeys(going, ""))
    platform = environment.interpreter.platform
    return Resolved(desired=desired, resolutions={platform: resolution}, outcome=Outcome())


def _package(name: str, installed: Installed, manifest: Manifest) -> Package:
    package, origin = Package(name=name, version=installed.version), manifest.origins.get(name)
    if source := installed.source:
        return dataclasses.replace(
            package, direct=Direct(**{**vars(source), "url": Url(restored(source.url, os.environ))})
        )
    is_ours = origin and origin.version == installed.version
    if not (origin and is_ours and installed.fingerprint in ("", origin.fingerprint)):
        return package
    return dataclasses.replace(
        package, index=origin.index, is_from_links=origin.is_flat, hashes=origin.hashes
    )


def _job(
    packages: Sequence[Package], wanted: Contents, manifest: Manifest, installer: Installer
) -> Job:
    sources = installer.search.sources()
    pins = [
        Pin(each.name, each.version, index=index)
        for each in packages
        if not each.direct and (index := frameworks.index_of(each.name, each.version or ""))
    ]
    with_logins = manifest.all_sources | sources
    own_indexes = [
        index_of(each.name, manifest.origins[each.name], with_logins)
        for each in packages
        if each.index and each.name not in {pin.name for pin in pins}
    ]
    settings = {line.name: line.build_settings for line in manifest.lines if line.build_settings}
    # The state has what it has, whatever the user's settings would choose today.
    policy = dataclasses.replace(sources.policy, constraints={}, overrides={}, excludes=())
    sources = Sources(by_package=tuple(filter(None, own_indexes))) | sources
    return Job(
        pins=Pins(packages=tuple(pins)),
        sources=dataclasses.replace(sources, policy=policy),
        build_settings=settings,
        build=BuildEnvironment.of({name: each.version for name, each in wanted.packages.items()}),
        prefers_the_cache=True,
    )
