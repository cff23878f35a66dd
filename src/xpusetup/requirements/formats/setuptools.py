"""setup.cfg and setup.py. The script is read, and never run."""

import ast
import configparser
import warnings
from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path

from xpusetup.files import read_text
from xpusetup.model.errors import RequestError
from xpusetup.model.text import matches
from xpusetup.requirements.formats.declared import Declared, Entries, under

_HINT = "Correct the file."


def read_setup_cfg(file: Path, hint: str) -> Declared | None:
    """None if it lists no requirements."""
    parser = configparser.ConfigParser(interpolation=None, strict=False, delimiters=["="])
    try:
        parser.read_file(read_text(file, hint).splitlines())
    except configparser.Error as error:
        raise RequestError(
            f"{file} is not a valid setup.cfg ({type(error).__name__})", _HINT
        ) from None
    sections = {name.lower(): dict(parser[name]) for name in parser.sections()}
    options = {key.replace("-", "_"): value for key, value in sections.get("options", {}).items()}
    extras = sections.get("options.extras_require", {})
    if "install_requires" not in options and not extras:
        return None
    return _declared(
        file,
        name=sections.get("metadata", {}).get("name", ""),
        required=_listed(options.get("install_requires", "")),
        extras={name: _listed(value) for name, value in extras.items()},
        python=options.get("python_requires", ""),
    )


def _listed(value: str) -> list[str]:
    """On one line, setuptools takes a semicolon for the end of a requirement."""
    if value.strip().startswith("file:"):
        return [f"-r {name.strip()}" for name in value.partition(":")[2].split(",")]
    return value.splitlines() if "\n" in value else value.split(";")


def read_setup_py(file: Path, hint: str) -> Declared | None:
    """None if its call of `setup` says nothing of requirements."""
    script = _Script(file, hint)
    if not script.is_opaque and not script.given.keys() & {"install_requires", "extras_require"}:
        return None
    required, remarks = _entries(script.value("install_requires", [])), []
    if required is None and len(files := script.requirements_files()) == 1:
        required = [f"-r {files[0]}"]
        remarks = [f"{file} computes its requirements, so {files[0]}, which it names, is read"]
    table = script.value("extras_require", {})
    extras = (
        {name: _entries(each) for name, each in table.items()} if isinstance(table, dict) else {}
    )
    known = {str(name): entries for name, entries in extras.items() if entries is not None}
    return _declared(
        file,
        name=str(script.value("name", "") or ""),
        required=required,
        extras=known if isinstance(table, dict) and len(known) == len(table) else None,
        python=str(script.value("python_requires", "") or ""),
        remarks=remarks,
    )


def _entries(value: object) -> list[str] | None:
    if isinstance(value, str):
        return value.splitlines()
    if isinstance(value, list | tuple) and all(isinstance(each, str) for each in value):
        return list(value)
    return None


def _declared(
    file: Path,
    *,
    name: str,
    required: Entries | None,
    extras: Mapping[str, Entries] | None,
    python: str,
    remarks: Entries = (),
) -> Declared:
    lists: defaultdict[str, list[str]] = defaultdict(list, {"": list(required or ())})
    for key, entries in (extras or {}).items():
        extra, _, marker = key.partition(":")  # As in `":python_version < '3.9'"`.
        lists[extra] += [under(marker, entry) for entry in entries if entry.strip()]
    return Declared(
        file=file,
        name=name,
        required=lists.pop(""),
        optional=None if extras is None else lists,
        python=python,
        remarks=remarks,
        needs_a_build=required is None,
    )


def _is_setup(call: ast.Call) -> bool:
    return getattr(call.func, "id", getattr(call.func, "attr", "")) == "setup"


class _Script:
    def __init__(self, file: Path, hint: str) -> None:
        self.file = file
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(read_text(file, hint))
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise RequestError(f"{file} is not valid Python: {error}", _HINT) from None
        self.nodes = list(ast.walk(tree))
        calls = [node for node in self.nodes if isinstance(node, ast.Call) and _is_setup(node)]
        self.given = {each.arg or "**": each.value for call in calls for each in call.keywords}
        self.is_opaque = len(calls) > 1 or "**" in self.given
        self.constants = self._constants(tree)

    def value(self, keyword: str, default: object) -> object:
        """None if only a run can tell."""
        if keyword not in self.given:
            return None if self.is_opaque else default
        try:
            return self._evaluate(self.given[keyword])
        except (KeyError, TypeError, ValueError, RecursionError):
            return None

    def requirements_files(self) -> list[str]:
        texts = {node.value for node in self.nodes if isinstance(node, ast.Constant)}
        names = [each for each in texts if isinstance(each, str) and len(each) < 200]
        named = [each for each in names if matches(each, ["*requirements*.txt"])]
        return sorted(each for each in named if (self.file.parent / each).is_file())

    def _constants(self, tree: ast.Module) -> dict[str, ast.expr]:
        """The names that are assigned once, at the top, and that nothing can have changed since."""
        changes: Counter[str] = Counter()
        for node in self.nodes:
            if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
                changes[node.id] += 1
            is_stored_in = isinstance(node, ast.Subscript) and not isinstance(node.ctx, ast.Load)
            if is_stored_in or isinstance(node, ast.Attribute):  # As in `required.append(...)`.
                changes[getattr(getattr(node, "value", None), "id", "")] += 1
        for node in self.nodes:  # A function that is given one can change it too.
            given = node.args if isinstance(node, ast.Call) and not _is_setup(node) else ()
            changes.update(each.id for each in given if isinstance(each, ast.Name))
        constants = {}
        for statement in tree.body:
            if isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value:
                target = (
                    statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
                )
                if isinstance(target, ast.Name) and changes[target.id] == 1:
                    constants[target.id] = statement.value
        return constants

    def _evaluate(self, node: ast.expr) -> object:
        match node:
            case ast.Name(id=name):
                return self._evaluate(self.constants[name])
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return [self._evaluate(item) for item in items]
            case ast.Dict(keys=keys, values=values) if all(keys):
                pairs = zip(filter(None, keys), values, strict=True)
                return {self._evaluate(key): self._evaluate(value) for key, value in pairs}
            case ast.BinOp(left=left, op=ast.Add(), right=right):
                first, second = self._evaluate(left), self._evaluate(right)
                if isinstance(first, list) and isinstance(second, list):
                    return [*first, *second]
        return ast.literal_eval(node)
