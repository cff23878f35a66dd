"""What a project's uv.lock shows of the packages that its dependencies bring."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomli
from packaging.utils import canonicalize_name

from xpusetup.files import peek


@dataclass(frozen=True, kw_only=True)
class Locked:
    from_an_index: frozenset[str]  # For any of the project's extras and groups.
    brought: Mapping[str, str]  # What its plain dependencies bring, each with one that asks for it.
    needs: Mapping[str, frozenset[str]]  # What each package asks for, in any of its builds.


def read_uv_lock(path: Path, project: str) -> Locked | None:
    """None if there is none that uv wrote. uv itself reports a damaged one."""
    try:
        packages = tomli.loads(peek(path))["package"]
        return Locked(
            from_an_index=frozenset(
                each["name"] for each in packages if "registry" in each["source"]
            ),
            brought=_brought(packages, canonicalize_name(project)),
            needs=_needs(packages),
        )
    except (tomli.TOMLDecodeError, KeyError, TypeError, AttributeError):
        return None


def _needs(packages: Sequence[Mapping[str, Any]]) -> dict[str, frozenset[str]]:
    needs: dict[str, frozenset[str]] = {}
    for package in packages:
        names = frozenset(each["name"] for each in package.get("dependencies", ()))
        needs[package["name"]] = names.union(needs.get(package["name"], ()))
    return needs


def _brought(packages: Sequence[Mapping[str, Any]], project: str) -> dict[str, str]:
    brought: dict[str, str] = {}
    queue = [(project, "")]
    for name, extra in queue:
        for package in (each for each in packages if each["name"] == name):
            lists = {
                **package.get("optional-dependencies", {}),
                "": package.get("dependencies", ()),
            }
            for needed in lists.get(extra, ()):
                if name != project:
                    brought.setdefault(needed["name"], name)
                wanted = [(needed["name"], each) for each in ("", *needed.get("extra", ()))]
                queue += [each for each in wanted if each not in queue]
    return brought
