"""The indexes and the policy that uv's and pip's settings state, each read as its own tool does."""

import contextlib
import dataclasses
import operator
import os
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

from packaging.utils import canonicalize_name

from xpusetup.model.sources import ALL, Policy, Sources
from xpusetup.model.urls import Url, with_password_encoded
from xpusetup.model.variables import with_login_of
from xpusetup.requirements.lines import local_place
from xpusetup.requirements.network import is_set

# These have a say in which file is taken or how it is built, and reach uv as they are.
_OPTIONS = (
    *("exclude-newer", "exclude-newer-package", "resolution", "prerelease", "prerelease-package"),
    *("dependency-metadata", "config-settings", "config-settings-package"),
    *("build-constraint-dependencies", "require-build-hashes", "extra-build-variables"),
)
_OPTIONS_BY_VARIABLE = {
    "UV_EXCLUDE_NEWER": "exclude-newer",
    "UV_RESOLUTION": "resolution",
    "UV_PRERELEASE": "prerelease",
}
_INDEX_OPTIONS = ("authenticate", "cache-control", "exclude-newer", "ignore-error-codes")


class Setting(NamedTuple):
    value: str
    place: str  # The file or the variable that holds it.


def all_sources(
    variables: Mapping[str, str], uv_files: Sequence[Sources], pip: Mapping[str, Setting]
) -> Sources:
    """`uv_files` come the strongest first. `pip` has its variables too."""
    uv = reduce(operator.or_, uv_files, _of_uv_variables(variables))
    pips = _of_pip(pip)
    # Whoever keeps pip off the indexes means that for us too, unless uv is told of one.
    if uv.default or uv.extra:
        pips = dataclasses.replace(pips, no_index=False)
    both = uv | pips
    if pips.default_named_in in variables and uv.default_named_in not in variables:
        return _default(pips.default, pips.default_named_in) | both  # A variable outranks a file.
    return both


def sources_of_table(table: Mapping[str, Any], path: Path, variables: Mapping[str, str]) -> Sources:
    """Of a uv.toml or a `[tool.uv]`. Its explicit indexes serve only the packages that name them."""
    indexes = [each for each in table.get("index", ()) if isinstance(each, dict) and "url" in each]
    found = [_of_index(index, path, variables) for index in indexes]
    found += [_of_part(part, path) for part in (table.get("pip", {}), table)]
    return reduce(operator.or_, found)


def index_url(index: Mapping[str, str], file: Path, variables: Mapping[str, str]) -> Url:
    """The URL of an `[[index]]` table, with its login. A relative path starts beside `file`."""
    return Url(with_login_of(index.get("name", ""), _from(file.parent, index["url"]), variables))


def listed(urls: str) -> list[str]:
    return with_password_encoded(urls).split()


def present(locations: Setting) -> list[Url]:
    """pip expands `~`, and passes over a path that does not exist."""
    urls = (
        Url(_from(Path.cwd(), each)) for each in map(os.path.expanduser, listed(locations.value))
    )
    return [url for url in urls if not url.is_local or local_place(url).exists()]


def _of_uv_variables(variables: Mapping[str, str]) -> Sources:
    def urls(name: str) -> list[Url]:
        return [_unnamed(each, variables) for each in listed(variables.get(name, ""))]

    def packages(name: str) -> frozenset[str]:
        named = variables.get(f"{name}_PACKAGE", "").split()
        return _packages(named, every=is_set(variables, name))

    links = filter(None, variables.get("UV_FIND_LINKS", "").split(","))
    policy = Policy(
        only_binary=packages("UV_NO_BUILD"),
        no_binary=packages("UV_NO_BINARY"),
        require_hashes=is_set(variables, "UV_REQUIRE_HASHES"),
        options={
            key: variables[name]
            for name, key in _OPTIONS_BY_VARIABLE.items()
            if variables.get(name)
        },
    )
    sources = Sources(
        extra=(*urls("UV_INDEX"), *urls("UV_EXTRA_INDEX_URL")),
        links=tuple(Url(_from(Path.cwd(), each)) for each in links),
        no_index=is_set(variables, "UV_NO_INDEX"),
        policy=policy,
    )
    for name in filter(variables.get, ("UV_DEFAULT_INDEX", "UV_INDEX_URL")):
        sources |= _default(_unnamed(variables[name], variables), name)
    return sources


def _of_index(index: Mapping[str, Any], path: Path, variables: Mapping[str, str]) -> Sources:
    url, is_default = index_url(index, path, variables), bool(index.get("default"))
    options = {key: index[key] for key in _INDEX_OPTIONS if key in index}
    sources = Sources(index_options={url.place: options} if options else {})
    if index.get("explicit"):
        return sources
    if index.get("format") == "flat":
        return sources | Sources(links=(url,), no_index=is_default)
    return sources | (_default(url, str(path)) if is_default else Sources(extra=(url,)))


def _of_part(part: Mapping[str, Any], path: Path) -> Sources:
    def urls(key: str) -> tuple[Url, ...]:
        return tuple(Url(_from(path.parent, each)) for each in part.get(key, ()))

    default = part.get("index-url")
    return _default(default and Url(_from(path.parent, default)), str(path)) | Sources(
        extra=urls("extra-index-url"),
        links=urls("find-links"),
        no_index=bool(part.get("no-index")),
        policy=_policy(part, str(path)),
    )


def _policy(part: Mapping[str, Any], place: str) -> Policy:
    options = {key: part[key] for key in _OPTIONS if key in part}

    def requirements(key: str) -> dict[str, str]:
        """A table in such a list is for one package's dependencies, and is left to uv."""
        entries = part.get(key, [])
        if not isinstance(entries, list):
            raise TypeError(f"{key} must be a list")
        if tables := [each for each in entries if not isinstance(each, str)]:
            options[key] = tables
        return {each: place for each in entries if isinstance(each, str)}

    no_binary = part.get("no-binary", False)  # A list under `[pip]`.
    sources_only = [
        *part.get("no-binary-package", ()),
        *(no_binary if isinstance(no_binary, list) else ()),
    ]
    wheels_only = [*part.get("no-build-package", ()), *part.get("only-binary", ())]
    return Policy(
        only_binary=_packages(wheels_only, every=bool(part.get("no-build"))),
        no_binary=_packages(sources_only, every=no_binary is True),
        require_hashes=bool(part.get("require-hashes")),
        constraints=requirements("constraint-dependencies"),
        overrides=requirements("override-dependencies"),
        excludes=tuple(map(canonicalize_name, requirements("exclude-dependencies"))),
        options=options,
    )


def _of_pip(pip: Mapping[str, Setting]) -> Sources:
    values = {name: setting.value for name, setting in pip.items()}
    unset = Setting("", "")
    cutoff = values.get("uploaded-prior-to")
    policy = Policy(
        require_hashes=is_set(values, "require-hashes"),
        options={"exclude-newer": _as_instant(cutoff)} if cutoff else {},
    )
    for name in (name for name in values if name in ("only-binary", "no-binary")):
        policy = policy.after_option(values[name], binary=name == "only-binary")
    default = pip.get("index-url", unset)
    return _default(Url(default.value) if default.value else None, default.place) | Sources(
        extra=tuple(present(pip.get("extra-index-url", unset))),
        links=tuple(present(pip.get("find-links", unset))),
        no_index=is_set(values, "no-index"),
        policy=policy,
    )


def _as_instant(cutoff: str) -> str:
    """A date is the start of that day to pip, and its end to uv. Both take a duration alike."""
    with contextlib.suppress(ValueError):
        return datetime.fromisoformat(cutoff).astimezone().isoformat()
    return cutoff


def _default(url: Url | None, place: str) -> Sources:
    return Sources(default=url, default_named_in=place) if url else Sources()


def _packages(named: Iterable[str], *, every: bool) -> frozenset[str]:
    return (
        Policy()
        .after_option(" ".join([*([ALL] if every else []), *named]), binary=True)
        .only_binary
    )


def _from(folder: Path, location: str) -> str:
    return location if "://" in location or location.startswith("file:") else str(folder / location)


def _unnamed(index: str, variables: Mapping[str, str]) -> Url:
    """The URL of `name=URL`, with the credentials that uv would look up under that name."""
    name, equals, url = index.partition("=")
    is_named = equals and "/" not in name and ":" not in name
    return Url(with_login_of(name, url, variables) if is_named else index)
