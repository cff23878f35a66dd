"""Read a matrix folder."""

import dataclasses
from pathlib import Path
from typing import Any, TypeVar

import tomli

from xpusetup.files import read_toml
from xpusetup.matrix.decode import DecodeError, decode
from xpusetup.model import names
from xpusetup.model.errors import RequestError
from xpusetup.model.matrix import Header, Matrix, Product
from xpusetup.model.signatures import Signatures
from xpusetup.model.versions import version

T = TypeVar("T")
SCHEMA = 1
_PACKAGE = Path(__file__).parent.parent
# The wheel holds the matrix inside the package; a checkout holds it at the top.
SHIPPED = (
    _PACKAGE / "matrices" if _PACKAGE.parent.name != "src" else _PACKAGE.parents[1] / "matrices"
)
_HINT = (
    "Correct the file (docs/formats.md describes it), or leave out `--matrix` and XPUSETUP_MATRIX."
)


def load_matrix(folder: Path | None = None) -> Matrix:
    folder = folder or SHIPPED
    parts: dict[str, Any] = {"header": load_header(folder)}
    for field in dataclasses.fields(Matrix)[1:]:
        path = folder / f"{field.name.replace('_', '-')}.toml"
        assert isinstance(field.type, type)
        part: object = _decoded(field.type, _read(path), path)
        if isinstance(part, Product):
            releases = sorted(part.release, key=lambda release: version(release.version))
            part = dataclasses.replace(part, release=tuple(releases))
        parts[field.name] = part
    matrix = Matrix(**parts)
    _check_references(matrix, folder)
    return matrix


def load_header(folder: Path | None = None) -> Header:
    path = (folder or SHIPPED) / "matrix.toml"
    data = _read(path)
    if isinstance(schema := data.get("schema"), int) and schema > SCHEMA:
        message = f"{path} has `schema` {schema}, and this xpusetup reads {SCHEMA}"
        raise RequestError(message, "Upgrade xpusetup.")
    return _decoded(Header, data, path)


def load_signatures() -> Signatures:
    path = Path(__file__).with_name("signatures.toml")
    return _decoded(Signatures, _read(path), path)


def _read(path: Path) -> dict[str, Any]:
    # Our own files are known to be UTF-8, and every command starts sooner for not asking.
    ours = path.parent in (SHIPPED, Path(__file__).parent)
    return tomli.loads(path.read_text(encoding="utf-8")) if ours else read_toml(path, _HINT)


def _decoded(kind: type[T], data: object, path: Path) -> T:
    try:
        return decode(kind, data)
    except DecodeError as error:
        raise RequestError(f"{path}: {error}", _HINT) from None


def _check_references(matrix: Matrix, folder: Path) -> None:
    def require(holds: object, file: str, key: str, problem: str) -> None:
        if not holds:
            raise RequestError(f"{folder / file}: `{key}` {problem}", _HINT)

    for index in ("pytorch", "intel"):
        require(index in matrix.header.indexes, "matrix.toml", f"indexes.{index}", "is missing")
    require(matrix.torch.release, "torch.toml", "release", "is missing")
    slugs = [gpu.slug for gpu in matrix.gpus.gpu]
    for n, gpu in enumerate(matrix.gpus.gpu):
        require(slugs.index(gpu.slug) == n, "gpus.toml", f"gpu[{n}].slug", "is used twice")
        require(gpu.names, "gpus.toml", f"gpu[{n}].names", "is empty")
        for table in ("torch", "ipex"):
            known = getattr(gpu, table) in getattr(matrix.support, table)
            require(known, "gpus.toml", f"gpu[{n}].{table}", "names no row of support.toml")
    needs = [
        ("ipex.toml", matrix.ipex, [names.TORCH]),
        ("ipex-llm.toml", matrix.ipex_llm, [names.TORCH, names.IPEX]),
        ("tensorflow.toml", matrix.tensorflow, [names.TENSORFLOW]),
    ]
    for file, product, bases in needs:
        for n, release in enumerate(product.release):
            named = any(isinstance(release.packages.get(base), str) for base in bases)
            require(named, file, f"release[{n}].packages.{bases[0]}", "is missing")
