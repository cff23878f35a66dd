"""The packages that were installed for another minor version of Python than the one that starts."""

import dataclasses
import re
from collections.abc import Iterator
from pathlib import Path

from xpusetup.environment.distributions import take_inventory
from xpusetup.environment.files import recorded
from xpusetup.files import children, peek
from xpusetup.model import names
from xpusetup.model.environment import Stranded
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.inventory import Distribution, Inventory
from xpusetup.model.text import matches
from xpusetup.model.versions import minor, version
from xpusetup.stacks import frameworks

# As venv, virtualenv and uv write it in pyvenv.cfg.
_MADE_WITH = re.compile(r"(?m)^(version(?:_info)?[ \t]*=[ \t]*)(\d+\.\d+)\S*")
_TAG = re.compile(r"(?m)^Tag: *\w+-(\w+)-(\w+)")
_NOT_THE_USERS = ("__pycache__", "_virtualenv.*", "xpusetup_*", "README.txt")


def find_stranded(interpreter: Interpreter, inventory: Inventory) -> Stranded | None:
    """Windows keeps them where they were. Elsewhere each version has a folder of its own."""
    if interpreter.kind not in ("venv", "conda", "embedded"):
        return None
    settings = peek(interpreter.prefix / "pyvenv.cfg")
    made_with = _MADE_WITH.search(settings)
    has_moved = bool(made_with and made_with[2] != minor(interpreter.version))
    stranded = _in_another_folder(interpreter, inventory, has_moved=has_moved)
    stranded = stranded or _in_place(interpreter, inventory, has_moved=has_moved)
    if not (stranded and has_moved):
        return stranded
    current = _MADE_WITH.sub(rf"\g<1>{interpreter.version}", settings)
    return dataclasses.replace(stranded, settings=current)


def _in_another_folder(
    interpreter: Interpreter, inventory: Inventory, *, has_moved: bool
) -> Stranded | None:
    sites = {each.resolve() for each in interpreter.root.glob("lib/python3.*/site-packages")}
    present = {each.name for each in inventory.own}
    is_bare = present.issubset(names.TOOLS)
    for site in sorted(sites.difference(interpreter.sites), key=_newest_first):
        there = take_inventory(dataclasses.replace(interpreter, sites=(site,), path=(site,)), {})
        packages = tuple(each for each in there.own if each.name not in present)
        # An environment that has been set up anew may still have the old folder.
        is_in_use = has_moved or is_bare or (_cores(there) and not _cores(inventory))
        if is_in_use and any(each.name not in names.TOOLS for each in packages):
            stranded = _stranded(_python_of(site), there, packages)
            return dataclasses.replace(stranded, loose=tuple(_loose(site, there)))
    return None


def _loose(site: Path, inventory: Inventory) -> Iterator[Path]:
    """What no package has a record of, such as the link that `setup.py develop` leaves."""
    owned = set()
    for info in filter(None, (each.info for each in inventory.own)):
        inside = [row.path.removeprefix(f"{site}/") for row in recorded(info)]
        owned |= {info.name, *(path.partition("/")[0] for path in inside)}
    for name in children(site):
        if name not in owned and not matches(name, _NOT_THE_USERS):
            yield site / name


def _in_place(
    interpreter: Interpreter, inventory: Inventory, *, has_moved: bool
) -> Stranded | None:
    def built_for_another(distribution: Distribution) -> str | None:
        pythons = [f"3.{abi[3:]}" for abi, _ in _tags(distribution) if re.fullmatch(r"cp3\d+", abi)]
        return pythons[0] if pythons and minor(interpreter.version) not in pythons else None

    if not (has_moved or any(map(built_for_another, _cores(inventory)))):
        return None
    misfits = {each: python for each in inventory.own if (python := built_for_another(each))}
    return _stranded(max(misfits.values()), inventory, tuple(misfits)) if misfits else None


def _stranded(python: str, inventory: Inventory, packages: tuple[Distribution, ...]) -> Stranded:
    compiled = [each for each in packages if any(where != "any" for _, where in _tags(each))]
    return Stranded(
        python=python,
        inventory=inventory,
        packages=packages,
        compiled=frozenset(each.name for each in compiled),
    )


def _cores(inventory: Inventory) -> list[Distribution]:
    return [each for each in inventory.own if frameworks.plays(each.name, "core", "base")]


def _tags(distribution: Distribution) -> list[tuple[str, str]]:
    """The ABI and the platform of each."""
    return _TAG.findall(peek(distribution.info / "WHEEL")) if distribution.info else []


def _python_of(site: Path) -> str:
    return site.parent.name.removeprefix("python")


def _newest_first(site: Path) -> int:
    return -version(_python_of(site).removesuffix("t")).minor
