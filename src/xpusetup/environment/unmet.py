"""Find the packages whose import is certain to fail, for want of a module or a submodule."""

import re
import sys
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from pathlib import Path

from packaging.utils import canonicalize_name

from xpusetup.environment.imports import ImportTrace, python_files
from xpusetup.files import children, peek
from xpusetup.model import names
from xpusetup.model.environment import UnmetImport
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.inventory import Distribution, Inventory
from xpusetup.model.matrix import Matrix
from xpusetup.model.versions import applicable

_AFTER_THE_NAME = re.compile(r"[^\w.-]")
# setuptools supplies it where Python no longer does.
_ALWAYS_THERE = {*sys.stdlib_module_names, "distutils", "__main__"}
_MAKES_UP_MODULES = re.compile(r"sys\.modules|meta_path|__path__")


def unmet_imports(
    interpreter: Interpreter, inventory: Inventory, matrix: Matrix, *, also: Collection[str] = ()
) -> Iterator[UnmetImport]:
    """Reading source is slow, so this is only for the packages that there is cause to doubt.

    Those lack a requirement, or have `imports` in the table, or are among `also`.
    """
    present = {each.name for each in inventory.distributions}
    importable: set[str] = set()
    for name, each in inventory.by_name.items():
        absent = _absent_requirements(each, present, inventory)
        row = matrix.packages.row(name)
        listed = row.imports if row else ()
        if not each.info or matrix.in_stack(name) or not (absent or listed or name in also):
            continue
        trace = ImportTrace.of(name, each.info.parent, python_files(peek(each.info / "RECORD")))
        for module in listed:
            trace.follow(module)
        if trace.changes_the_search and not listed:
            continue
        importable = importable or _importable(interpreter, inventory)
        from_files = [module for module in trace.required if _top(module) not in trace.made_up]
        lacking = {_top(module) for module in from_files} - {"", *importable}
        dropped = [
            module
            for module in from_files
            if _top(module) not in _ALWAYS_THERE and is_missing(module, interpreter.path)
        ]
        if lacking or dropped:
            yield UnmetImport(
                package=name,
                modules=tuple(sorted(lacking)),
                submodules=tuple(sorted(dropped)),
                absent=absent,
            )


def _top(module: str) -> str:
    return module.partition(".")[0]


def _absent_requirements(
    each: Distribution, present: Collection[str], inventory: Inventory
) -> tuple[str, ...]:
    # An environment has thousands of requirements, and parsing one is slow.
    likely = [
        text
        for text in each.requires
        if "extra" not in text.partition(";")[2] and _name_in(text) not in present
    ]
    return tuple(dict(applicable(likely, inventory.markers)))


@cache
def _name_in(requirement: str) -> str:
    return canonicalize_name(_AFTER_THE_NAME.split(requirement, maxsplit=1)[0])


def _importable(interpreter: Interpreter, inventory: Inventory) -> set[str]:
    found = set(_ALWAYS_THERE)
    for folder in interpreter.path:
        found.update(name.partition(".")[0] for name in children(folder))
    for each in inventory.distributions:
        if each.info and each.direct and each.direct.kind == "editable":  # It has its own finder.
            found.update([names.module_of(each.name), *peek(each.info / "top_level.txt").split()])
    return found


def is_missing(module: str, search_path: Iterable[Path]) -> bool:
    """False wherever the package could supply it without a file, as `six.moves` is supplied."""
    top, *parts = module.split(".")
    package = next((folder / top for folder in search_path if (folder / top).is_dir()), None)
    if not package:
        return False
    for part in parts:
        names = children(package)
        if "__init__.py" not in names or _MAKES_UP_MODULES.search(peek(package / "__init__.py")):
            return False
        if part not in {name.partition(".")[0] for name in names}:
            has_native_code = any(name.endswith((".so", ".pyd")) for name in names)
            return not has_native_code
        package /= part
    return False
