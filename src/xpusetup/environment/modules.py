"""The modules that a distribution brings, and whether they are still there."""

import os
import re
from collections import Counter
from collections.abc import Iterator

from xpusetup.disk import long_text
from xpusetup.files import children, peek
from xpusetup.model import names
from xpusetup.model.environment import DamagedFile
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.inventory import Distribution
from xpusetup.model.text import any_of

# In a RECORD: a package's __init__.py, a module at the top, or a compiled one.
_ENDING = re.compile(r"(?:/__init__\.py|\.pyd|\.so),")
_TOP_MODULE = re.compile(r"\n(\w+\.py),")
# Wheels bring these by mistake, and images are made smaller by deleting them.
_NOT_FOR_USERS = any_of(
    ["test", "tests", "test_*", "conftest", "setup", "example*", "bench*", "doc", "docs", "scripts"]
)


def module_files(distribution: Distribution) -> list[str]:
    """The few of its files whose loss shows that a module is gone, from site-packages."""
    assert distribution.info
    record = "\n" + peek(distribution.info / "RECORD")
    # Searching for their endings is several times as fast as splitting every row.
    files = [
        record[record.rfind("\n", 0, ending.start()) + 1 : ending.end() - 1]
        for ending in _ENDING.finditer(record)
    ]
    return [
        file
        for file in (*files, *_TOP_MODULE.findall(record))
        if file[0].isidentifier()
        and not _NOT_FOR_USERS.match(_module_of(file).partition(".")[0])
        and "/test" not in file
    ]


def missing_modules(distribution: Distribution, files: list[str]) -> Iterator[DamagedFile]:
    assert distribution.info
    site = f"{distribution.info.parent}{os.sep}"
    for file in files:
        path = site + file.replace("/", os.sep)
        if not os.access(long_text(path), os.F_OK):
            yield DamagedFile(path=path, problem="is missing", missing=True)


def top_modules(
    distribution: Distribution, files: list[str], interpreter: Interpreter
) -> tuple[str, ...]:
    """What a program imports of it. The first is the one of its own name, or else its largest."""
    if distribution.direct and distribution.direct.kind == "editable":
        return _of_an_editable(distribution, interpreter)
    # A library that lies in no package is opened by its path, and is no module.
    importable = [file for file in files if file.endswith(".py") or _is_a_top_extension(file)]
    sizes: Counter[str] = Counter()
    for module in sorted(map(_module_of, importable)):
        outermost = (top for top in sizes if module.startswith(f"{top}."))
        sizes[next(outermost, module)] += 1
    modules = [each for each in sizes if all(part.isidentifier() for part in each.split("."))]
    own = names.module_of(distribution.name)

    def rank(module: str) -> tuple[bool, bool, int]:
        return module.lower().replace(".", "_") != own, module.startswith("_"), -sizes[module]

    return tuple(sorted(modules, key=rank))


def _of_an_editable(distribution: Distribution, interpreter: Interpreter) -> tuple[str, ...]:
    """Its RECORD lists only what leads to its folder."""
    assert distribution.info
    own = names.module_of(distribution.name)
    listed = peek(distribution.info / "top_level.txt").split()
    entries = (name for folder in interpreter.path for name in children(folder))
    return (own,) if own in listed or not {own, f"{own}.py"}.isdisjoint(entries) else ()


def _is_a_top_extension(file: str) -> bool:
    return "/" not in file and (file.count(".") > 1 or file.endswith(".pyd"))


def _module_of(file: str) -> str:
    *folders, name = file.split("/")
    stem = name.partition(".")[0]
    return ".".join(folders if stem == "__init__" else [*folders, stem])
