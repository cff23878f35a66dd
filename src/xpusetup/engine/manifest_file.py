"""The manifest as an environment stores it. docs/formats.md has the format, which holds no secret."""

import codecs
import contextlib
import dataclasses
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import msgspec
from packaging.requirements import Requirement

from xpusetup.engine.manifest import Manifest, Origin, named
from xpusetup.files import absolute
from xpusetup.model import names
from xpusetup.model.environment import Environment
from xpusetup.model.errors import RequestError
from xpusetup.model.matrix import Matrix
from xpusetup.model.request import RequirementLine
from xpusetup.model.sources import ALL, PackageIndex, Policy, Sources
from xpusetup.model.text import unique
from xpusetup.model.urls import Url, without_secrets
from xpusetup.model.variables import logins_for, restored, with_login
from xpusetup.requirements.files import gather
from xpusetup.requirements.lines import local_place

SCHEMA = 1


class _Table(msgspec.Struct, kw_only=True, omit_defaults=True):
    pass


class _Line(_Table, kw_only=True):
    package: str
    text: str
    place: str
    is_direct: bool = False
    file: str | None = None
    build_settings: tuple[str, ...] = ()
    hashes: tuple[str, ...] = ()


class _PackageIndex(_Table, kw_only=True):
    package: str
    url: str
    format: str = "simple"
    marker: str = ""


class _Sources(_Table, kw_only=True):
    default: str | None = None
    extra: tuple[str, ...] = ()
    links: tuple[str, ...] = ()
    by_package: tuple[_PackageIndex, ...] = ()
    index_options: dict[str, dict[str, Any]] = msgspec.field(default_factory=dict)
    trusted_hosts: tuple[str, ...] = ()
    only_binary: tuple[str, ...] = ()
    no_binary: tuple[str, ...] = ()
    overrides: tuple[str, ...] = ()
    excludes: tuple[str, ...] = ()


class _Origin(_Table, kw_only=True):
    version: str
    fingerprint: str
    index: str | None = None
    is_flat: bool = False
    hashes: tuple[str, ...] = ()


class _Header(_Table, kw_only=True):
    schema: int


class _Document(_Header, kw_only=True):
    requirements: tuple[_Line, ...]
    constraints: tuple[_Line, ...]
    sources: dict[str, _Sources]
    origins: dict[str, _Origin]
    logins: tuple[str, ...] = ()  # As in a lock.


def read_manifest(environment: Environment, matrix: Matrix) -> Manifest:
    """An environment that has none gets one from its application's files."""
    root, manifest = environment.interpreter.root, Manifest()
    with contextlib.suppress(FileNotFoundError):
        manifest = parse_manifest((root / names.MANIFEST).read_bytes(), root, matrix)
    manifest = dataclasses.replace(manifest, markers=environment.inventory.markers)
    needs = environment.application
    return manifest.with_application(needs) if needs else manifest


def parse_manifest(data: bytes, root: Path, matrix: Matrix) -> Manifest:
    path, data = root / names.MANIFEST, data.removeprefix(codecs.BOM_UTF8)
    hint = "Correct it. Or delete it, and xpusetup forgets what was asked of this environment, and where its packages came from."
    try:
        if msgspec.json.decode(data, type=_Header).schema > SCHEMA:
            raise RequestError(f"{path} was written by a newer xpusetup", "Upgrade xpusetup.")
        return _Reader(root, msgspec.json.decode(data, type=_Document), matrix).manifest()
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise RequestError(f"{path} is damaged: {error}", hint) from None


def lasting_sources(files: Iterable[Path], matrix: Matrix) -> dict[Path, Sources]:
    """What each of these files says of indexes and of single packages, if it says anything."""
    found = {}
    for file in files:
        with contextlib.suppress(RequestError):  # Such as the folder of an application.
            found[file] = _lasting(gather((), [file], matrix.conda).sources)
    return {file: sources for file, sources in found.items() if sources != Sources()}


def render(manifest: Manifest, root: Path) -> bytes:
    indexes = [origin.index for origin in manifest.origins.values() if origin.index]
    urls = unique(url.reveal() for url in (*manifest.all_sources.locations, *indexes))
    document = _Document(
        schema=SCHEMA,
        requirements=tuple(_line(each, root) for each in manifest.lines if not each.constraint),
        constraints=tuple(_line(each, root) for each in manifest.lines if each.constraint),
        sources={_relative(file, root): _sources(each) for file, each in manifest.sources.items()},
        origins={name: _origin(each) for name, each in sorted(manifest.origins.items())},
        logins=tuple(logins_for(urls, os.environ)),
    )
    return msgspec.json.format(msgspec.json.encode(document)) + b"\n"


def _lasting(sources: Sources) -> Sources:
    """A rule for all packages, such as `--no-index` or `--pre`, is for its own file's alone."""
    policy = Policy(
        only_binary=sources.policy.only_binary - {ALL},
        no_binary=sources.policy.no_binary - {ALL},
        overrides=sources.policy.overrides,
        excludes=sources.policy.excludes,
    )
    return dataclasses.replace(sources, no_index=False, policy=policy)


def _relative(file: Path, root: Path) -> str:
    """An application moves with its environment."""
    with contextlib.suppress(ValueError):  # It lies on another drive.
        return _text(os.path.relpath(file, root))
    return _text(str(file))


def _text(text: str) -> str:
    """A file's name can hold bytes that JSON cannot."""
    return without_secrets(text).encode(errors="replace").decode()


def _line(line: RequirementLine, root: Path) -> _Line:
    return _Line(
        package=line.name,
        text=_text(str(line.requirement) if line.is_for_an_index else line.text),
        place=_text(line.place),
        is_direct=not line.is_for_an_index,
        file=_relative(line.file, root) if line.file else None,
        build_settings=tuple(map(_text, line.build_settings)),
        hashes=line.hashes,
    )


def _sources(sources: Sources) -> _Sources:
    return _Sources(
        default=_text(sources.default.public) if sources.default else None,
        extra=tuple(_text(url.public) for url in sources.extra),
        links=tuple(_text(url.public) for url in sources.links),
        by_package=tuple(
            _PackageIndex(**{**vars(each), "url": _text(each.url.public)})
            for each in sources.by_package
        ),
        index_options={place: dict(each) for place, each in sources.index_options.items()},
        trusted_hosts=sources.insecure,
        only_binary=tuple(sorted(sources.policy.only_binary)),
        no_binary=tuple(sorted(sources.policy.no_binary)),
        overrides=tuple(map(_text, sources.policy.overrides)),
        excludes=sources.policy.excludes,
    )


def _origin(origin: Origin) -> _Origin:
    return _Origin(**{**vars(origin), "index": origin.index and _text(origin.index.public)})


@dataclasses.dataclass(frozen=True)
class _Reader:
    root: Path
    document: _Document
    matrix: Matrix

    def manifest(self) -> Manifest:
        document = self.document
        requirements = [self._line(each, constraint=False) for each in document.requirements]
        constraints = [self._line(each, constraint=True) for each in document.constraints]
        sources = {self._path(file): each for file, each in document.sources.items()}
        return Manifest(
            lines=(*requirements, *constraints),
            sources={file: self._sources(file, each) for file, each in sources.items()},
            origins={name: self._origin(each) for name, each in document.origins.items()},
        )

    def _path(self, stored: str) -> Path:
        return absolute(self.root / stored)

    def _url(self, stored: str) -> Url:
        urlsplit(stored)  # It raises for one that is malformed.
        return Url(with_login(restored(stored, os.environ), self.document.logins, os.environ))

    def _line(self, stored: _Line, *, constraint: bool) -> RequirementLine:
        line = RequirementLine(
            stored.text,
            place=stored.place,
            file=self._path(stored.file) if stored.file else None,
            requirement=None if stored.is_direct else Requirement(stored.text),
            constraint=constraint,
            build_settings=stored.build_settings,
            hashes=stored.hashes,
        )
        return named(line, stored.package) if stored.is_direct else line

    def _sources(self, file: Path, stored: _Sources) -> Sources:
        """While the file is there it has the last word on its indexes, and it has their passwords."""
        links = tuple(map(self._url, stored.links))
        # A relative folder was found from where the command was given, which need not be here.
        folders = [url for url in links if url.is_local and local_place(url).exists()]
        sources = Sources(
            default=self._url(stored.default) if stored.default else None,
            default_named_in=str(file),
            extra=tuple(map(self._url, stored.extra)),
            links=tuple(url for url in links if not url.is_local),
            by_package=tuple(
                PackageIndex(**{**msgspec.structs.asdict(each), "url": self._url(each.url)})
                for each in stored.by_package
            ),
            index_options=stored.index_options,
            insecure=stored.trusted_hosts,
        )
        with contextlib.suppress(RequestError):
            sources = _lasting(gather((), [file], self.matrix.conda).sources)
        policy = Policy(
            only_binary=frozenset(stored.only_binary),
            no_binary=frozenset(stored.no_binary),
            overrides=dict.fromkeys(stored.overrides, str(file)),
            excludes=stored.excludes,
        )
        return dataclasses.replace(sources, links=unique([*folders, *sources.links]), policy=policy)

    def _origin(self, stored: _Origin) -> Origin:
        index = self._url(stored.index) if stored.index else None
        return Origin(**{**msgspec.structs.asdict(stored), "index": index})
