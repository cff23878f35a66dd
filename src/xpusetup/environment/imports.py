"""What importing a package would import and open, read from its source and never run."""

import ast
import re
import warnings
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from xpusetup.files import peek
from xpusetup.model import names
from xpusetup.model.text import matches

_LOADERS = {"CDLL", "PyDLL", "WinDLL", "LoadLibrary", "load_library", "dlopen"}
_OWN_SEARCH = re.compile(r"sys\.(?:meta_)?path|addsitedir")
_FILE_TEST = re.compile(r"\.(?:exists|is_?file)\(")  # The library is there, so it passes.
_QUOTED = re.compile(r"""['"](\w+)""")
_NOT_FOR_USERS = ("test*", "conftest", "setup", "example*", "bench*", "docs", "scripts", "tools")
_Function = tuple[ast.FunctionDef, "_Module"]


@dataclass(frozen=True, kw_only=True)
class _Module:
    package: tuple[str, ...]  # Where its relative imports start.
    source: str


@dataclass(frozen=True, kw_only=True)
class Opening:
    """A call that opens a library by its path."""

    source: str  # Of the module that makes it.
    certain: bool


def module_name(file: str) -> str:
    """Of a file, by its path from site-packages."""
    *folders, name = file.split("/")
    stem = name.partition(".")[0]
    return ".".join(folders if stem == "__init__" else [*folders, stem])


class ImportTrace:
    """Follows what runs on import. Code that tests first, or survives a failure, is optional."""

    def __init__(self, site: Path, sources: Iterable[str]) -> None:
        self._site = site
        self._sources = {module_name(file): file for file in sources}
        self._functions: dict[str, _Function] = {}
        self._statements: list[ast.stmt] = []  # At the top level of every module that it imports.
        self._mentions_the_search = False
        self.imported: set[str] = set()  # The modules that are certain to be.
        self.required: set[str] = set()  # Less what follows `from ... import`: it may be no module.
        self.openings: list[Opening] = []
        self.made_up: set[str] = set()  # The modules that it may put in place by itself.

    @classmethod
    def of(cls, package: str, site: Path, files: Collection[str]) -> "ImportTrace":
        """Of the module that has the package's name or, if none has, of all its topmost ones."""
        sources = [file for file in files if file.endswith(".py")]
        modules = sorted({module_name(file) for file in sources or files})
        own = [name for name in modules if name.lower() == names.module_of(package)]
        depth = min((name.count(".") for name in modules), default=0)
        topmost = [name for name in modules if name.count(".") == depth]
        trace = cls(site, sources)
        for name in own or [name for name in topmost if not matches(name, _NOT_FOR_USERS)]:
            trace.follow(name)
        return trace

    @property
    def changes_the_search(self) -> bool:
        """If so, it may import what is not on the path."""
        running = _may_run(self._statements) if self._mentions_the_search else ()
        return any(_OWN_SEARCH.search(ast.unparse(statement)) for statement in running)

    def follow(self, name: str) -> None:
        if name in self.imported:
            return
        self.imported.add(name)
        if parent := name.rpartition(".")[0]:
            self.follow(parent)
        if file := self._sources.get(name):
            source, statements = _parsed(self._site / file)
            self._statements += statements
            self._mentions_the_search |= bool(_OWN_SEARCH.search(source))
            self.made_up.update(_QUOTED.findall(source) if "sys.modules" in source else ())
            module = _Module(package=tuple(file.split("/")[:-1]), source=source)
            self._run(statements, module, certain=True)

    def _run(
        self,
        statements: Sequence[ast.stmt],
        module: _Module,
        *,
        certain: bool,
        raises: bool = False,
    ) -> None:
        """`raises` says that the enclosing function gives up with an error of its own."""
        for statement in statements:
            match statement:
                case ast.Import() | ast.ImportFrom() if certain:
                    modules, members = _imported_by(statement, module)
                    self.required.update(modules)
                    for name in (*modules, *members):
                        self.follow(name)
                case ast.FunctionDef():
                    self._functions[statement.name] = statement, module
                case ast.ClassDef() | ast.AsyncFunctionDef():
                    pass
                case ast.Try():
                    if all(isinstance(each.body[-1], ast.Raise) for each in statement.handlers):
                        self._run(statement.body, module, certain=certain, raises=raises)
                    elif raises or any(map(_may_give_up, statement.handlers)):
                        self._run(statement.body, module, certain=False)
                case ast.If():
                    if not _contains(statement.test, ast.Call):
                        branches = [*statement.body, *statement.orelse]
                        self._run(branches, module, certain=False, raises=raises)
                    if _contains(statement, ast.Return) and not _looks_for_a_file(statement.test):
                        return
                case ast.For() | ast.While():
                    self._run(statement.body, module, certain=False, raises=raises)
                case ast.With():
                    survives = "suppress" in ast.unparse(statement.items[0])
                    self._run(
                        [] if survives else statement.body, module, certain=False, raises=raises
                    )
                case _:
                    self._call_all(statement, module, certain=certain)

    def _call_all(self, statement: ast.stmt, module: _Module, *, certain: bool) -> None:
        for node in ast.walk(statement):
            if not isinstance(node, ast.Call):
                continue
            name = _name_of(node.func)
            if isinstance(node.func, ast.Name) and name in self._functions:
                function, home = self._functions.pop(name)  # Once is enough, and ends a recursion.
                raises = isinstance(function.body[-1], ast.Raise)
                self._run(function.body, home, certain=certain, raises=raises)
            elif name in _LOADERS:
                self.openings.append(Opening(source=module.source, certain=certain))


def python_files(record: str) -> list[str]:
    """Those that a RECORD lists in site-packages, less the sources of compiled modules."""
    paths = [row.partition(",")[0] for row in record.splitlines() if not row.startswith("..")]
    compiled = {module_name(path) for path in paths if path.endswith((".so", ".pyd"))}
    return [path for path in paths if path.endswith(".py") and module_name(path) not in compiled]


def mentioning(site: Path, sources: Iterable[str], words: Collection[str]) -> Iterator[str]:
    """The modules whose text has one of these words."""
    for file in sources:
        text = _text(site / file)
        if any(word in text for word in words):
            yield module_name(file)


def _imported_by(
    statement: ast.Import | ast.ImportFrom, module: _Module
) -> tuple[list[str], list[str]]:
    """The modules that it names, and what it takes from them."""
    if isinstance(statement, ast.Import):
        return [each.name for each in statement.names], []
    start = module.package[: len(module.package) + 1 - statement.level] if statement.level else ()
    parent = ".".join([*start, *filter(None, [statement.module])])
    return [parent], [f"{parent}.{each.name}" for each in statement.names]


def _may_run(statements: Iterable[ast.stmt]) -> Iterator[ast.stmt]:
    """All but the functions and classes that nothing which runs refers to."""
    waiting: defaultdict[str, list[ast.stmt]] = defaultdict(list)
    running = []
    for statement in statements:
        if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            waiting[statement.name].append(statement)
        else:
            running.append(statement)
    for statement in running:
        yield statement
        for node in ast.walk(statement):
            renamed = node.name if isinstance(node, ast.alias) and node.asname else ""
            running += waiting.pop(renamed or _name_of(node), ())


def _name_of(node: ast.AST) -> str:
    """The last part of `a` or `a.b`."""
    return getattr(node, "attr", None) or getattr(node, "id", "")


def _may_give_up(handler: ast.ExceptHandler) -> bool:
    """It ends with `if flag: raise`, and that flag is no question to the machine."""
    last = handler.body[-1]
    is_flag = isinstance(last, ast.If) and not _contains(last.test, ast.Call)
    return is_flag and _contains(last, ast.Raise)


def _looks_for_a_file(test: ast.expr) -> bool:
    return bool(_FILE_TEST.search(ast.unparse(test)))


def _contains(node: ast.AST, kind: type[ast.AST]) -> bool:
    return any(isinstance(each, kind) for each in ast.walk(node))


def _text(path: Path) -> str:
    return peek(path).removeprefix("\ufeff")


def _parsed(path: Path) -> tuple[str, list[ast.stmt]]:
    """Nothing is known of a file that is written for a newer Python than ours."""
    source = _text(path)
    try:
        with warnings.catch_warnings(action="ignore"):
            return source, ast.parse(source).body
    except (SyntaxError, ValueError, RecursionError):
        return source, []
