"""Read a matrix folder, and check what its files say of each other."""

import dataclasses
import datetime
import os
import re
from collections import ChainMap
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import TypeVar

from xpusetup.files import read_toml
from xpusetup.model.errors import RequestError
from xpusetup.model.matrix import (
    Drivers,
    GpuTable,
    Header,
    Libraries,
    Matrix,
    Product,
    Results,
    Support,
)
from xpusetup.model.tables import (
    Application,
    ApplicationTable,
    CondaNames,
    DriverSteps,
    LoadCheck,
    PackageTable,
)
from xpusetup.model.text import listing
from xpusetup.model.urls import Url
from xpusetup.stacks import frameworks
from xpusetup.stacks.matrix import indexes
from xpusetup.stacks.matrix.decode import DecodeError, decode
from xpusetup.stacks.matrix.signatures import Signatures

T = TypeVar("T")
SCHEMA = 1
_PACKAGE = Path(__file__).parents[2]
# The wheel holds the matrix inside the package; a checkout holds it at the top.
_IN_CHECKOUT = _PACKAGE.parent.name == "src"
SHIPPED = (_PACKAGE.parents[1] if _IN_CHECKOUT else _PACKAGE) / "matrices"
_APPLICATIONS = "applications.toml"
_HINT = (
    "Correct the file (docs/formats.md describes it), or leave out `--matrix` and XPUSETUP_MATRIX."
)


def load_matrix(folder: Path | None = None) -> Matrix:
    """Any file but `matrix.toml` that a team's folder lacks comes from the shipped matrix."""
    folder = folder or SHIPPED
    header = load_header(folder)
    if folder != SHIPPED:
        header = _with_shipped_indexes(header)

    path_of = partial(_own_or_shipped, folder)
    products = {}
    for member in frameworks.MEMBERS:
        if member.product:
            products[member.name] = _load(Product, path_of(member.product)).including()
    matrix = Matrix(
        header=header,
        age=datetime.date.today() - header.date,
        products=products,
        plugins=frozenset(member.name for member in frameworks.in_role("plugin")),
        gpus=_load(GpuTable, path_of("gpus.toml")),
        support=_load(Support, path_of("support.toml")),
        drivers=_load(Drivers, path_of("drivers.toml")),
        libraries=_load(Libraries, path_of("libraries.toml")),
        packages=_load(PackageTable, path_of("packages.toml")),
        conda=_load(CondaNames, path_of("conda.toml")),
        results=_load(Results, path_of("results.toml")),
    )
    for file, key, problem in broken_references(matrix):
        raise RequestError(f"{path_of(file)}: `{key}` {problem}", _HINT)
    return matrix


def load_header(folder: Path | None = None) -> Header:
    path = (folder or SHIPPED) / "matrix.toml"
    if not os.path.lexists(path) and os.path.lexists(path.with_name(_APPLICATIONS)):
        path = SHIPPED / path.name  # A team that only adds its own application needs no other file.
    data = read_toml(path, _HINT)
    if isinstance(schema := data.get("schema"), int) and schema > SCHEMA:
        message = f"{path} has `schema` {schema}, and this xpusetup reads {SCHEMA}"
        raise RequestError(message, "Upgrade xpusetup.")
    return _decoded(Header, data, path)


def load_applications(folder: Path | None = None) -> tuple[Application, ...]:
    """A team's rows come first, and take the place of the shipped ones with the same slug."""
    own: tuple[Application, ...] = ()
    if folder and os.path.lexists(path := folder / _APPLICATIONS):
        own = _load(ApplicationTable, path).application
        for key, problem in broken_applications(own):
            raise RequestError(f"{path}: `{key}` {problem}", _HINT)
    slugs = {each.slug for each in own}
    shipped = _load(ApplicationTable, SHIPPED / _APPLICATIONS).application
    return (*own, *(each for each in shipped if each.slug not in slugs))


def load_driver_steps(folder: Path | None = None) -> DriverSteps:
    return _load(DriverSteps, _own_or_shipped(folder or SHIPPED, "driver-steps.toml"))


def load_signatures() -> Signatures:
    folder = frameworks.SYMPTOMS
    parts = [
        read_toml(folder / name, _HINT) for name in ("clues.toml", "signatures.toml", "advice.toml")
    ]
    return _decoded(Signatures, dict(ChainMap(*parts)), folder)


def _own_or_shipped(folder: Path, file: str) -> Path:
    return folder / file if os.path.lexists(folder / file) else SHIPPED / file


def _with_shipped_indexes(header: Header) -> Header:
    shipped, main = load_header().indexes, frameworks.MAIN_INDEX
    beside = indexes.mirrors_beside(Url(header.indexes.get(main, "")), main, shipped)
    lacking = {
        name: beside[name].reveal() if name in beside else url
        for name, url in shipped.items()
        if name not in indexes.REQUIRED
    }
    return dataclasses.replace(header, indexes=lacking | header.indexes)


def _load(kind: type[T], path: Path) -> T:
    return _decoded(kind, read_toml(path, _HINT), path)


def _decoded(kind: type[T], data: object, path: Path) -> T:
    try:
        return decode(kind, data)
    except DecodeError as error:
        raise RequestError(f"{path}: {error}", _HINT) from None


def broken_references(matrix: Matrix) -> Iterator[tuple[str, str, str]]:
    """The file, the key and the problem of each."""
    for index in indexes.REQUIRED:
        if index not in matrix.header.indexes:
            yield "matrix.toml", f"indexes.{index}", "is missing"
    default = frameworks.DEFAULT.core
    if not matrix.products[default.name].release:
        yield default.product, "release", "is missing"
    yield from _gpus(matrix)
    yield from _bases(matrix)
    yield from _packages(matrix)


def broken_applications(rows: Sequence[Application]) -> Iterator[tuple[str, str]]:
    """The key and the problem of each."""
    for number, row in enumerate(rows):
        lists = {"marks": row.marks, "start": row.start, "environments": row.environments}
        for key, values in lists.items():
            if not (values and all(values)):
                yield f"application[{number}].{key}", "is empty"
        if any(not each or PureWindowsPath(each).anchor for each in row.add_ons):
            yield f"application[{number}].add_ons", "must start from the application's folder"
        try:
            re.compile(row.releases), re.compile(row.check.started if row.check else "")
        except re.error as error:
            yield (
                f"application[{number}]",
                f"has a pattern that is no valid regular expression: {error}",
            )
        if row.check:
            for key, problem in _broken_check(row.check):
                yield f"application[{number}].check.{key}", problem


def _broken_check(check: LoadCheck) -> Iterator[tuple[str, str]]:
    if not (check.command and check.command[0].endswith(".py")):
        yield "command", "must start with a Python script"
    for key in ("add_on_loads", "add_on_fails", "add_on_error"):
        groups = ["path", "error"] if key == "add_on_error" else ["path"]
        try:
            pattern = re.compile(getattr(check, key))
        except re.error as error:
            yield key, f"is not a valid regular expression: {error}"
            continue
        if pattern.pattern and not pattern.groupindex.keys() >= set(groups):
            yield key, f"lacks the named group {listing(groups, word='or')}"


def _gpus(matrix: Matrix) -> Iterator[tuple[str, str, str]]:
    slugs = set()
    for number, gpu in enumerate(matrix.gpus.gpu):
        if gpu.slug in slugs:
            yield "gpus.toml", f"gpu[{number}].slug", "is used twice"
        slugs.add(gpu.slug)
        if not gpu.names:
            yield "gpus.toml", f"gpu[{number}].names", "is empty"
        if gpu.torch not in matrix.support.torch:
            yield "gpus.toml", f"gpu[{number}].torch", "names no row of support.toml"
        if gpu.ipex not in matrix.support.ipex:
            yield "gpus.toml", f"gpu[{number}].ipex", "names no row of support.toml"


def _bases(matrix: Matrix) -> Iterator[tuple[str, str, str]]:
    for member in frameworks.MEMBERS:
        if not member.sits_on:
            continue
        for number, release in enumerate(matrix.products[member.name].release):
            if not any(isinstance(release.packages.get(base), str) for base in member.sits_on):
                key = f"release[{number}].packages.{member.sits_on[0]}"
                yield member.product, key, "is missing"


def _packages(matrix: Matrix) -> Iterator[tuple[str, str, str]]:
    for number, row in enumerate(matrix.packages.package):
        if row.no_xpu_build and not row.advice:
            yield "packages.toml", f"package[{number}].advice", "is missing"
    for number, fit in enumerate(matrix.packages.fit):
        for platform, index in fit.index.items():
            if index not in matrix.header.indexes:
                key = f"fit[{number}].index.{platform}"
                yield "packages.toml", key, "names no index of matrix.toml"
