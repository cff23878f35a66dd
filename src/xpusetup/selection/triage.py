"""Sort the user's requirements: for the resolver, for uv, or to be left out."""

import contextlib
import dataclasses
import re
from collections.abc import Iterable, Iterator
from urllib.parse import unquote

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from xpusetup.model import names
from xpusetup.model.catalog import finding
from xpusetup.model.errors import RequestError
from xpusetup.model.findings import Finding
from xpusetup.model.matrix import Matrix
from xpusetup.model.request import Line, Request, Sources, Wishes
from xpusetup.model.versions import public

TORCH_OPTION = "--torch "
_WHEEL = re.compile(r"(?:^|[/\\])([\w.]+)-(\d[^-/\\]*)-[^/\\]*\.whl(?:[#?].*)?$")


def name_of(line: Line) -> str:
    return canonicalize_name(line.requirement.name) if line.requirement else ""


def triage(request: Request, lines: Iterable[Line], sources: Sources, matrix: Matrix) -> Wishes:
    given = [_as_release(line, matrix) for line in lines]
    asked = {name_of(line) for line in given if not line.constraint}
    options = list(_option_lines(request, asked))
    tensorflow = names.ITEX in asked | set(map(name_of, options))
    stack, others, left_out = options, [], []
    for line in given:
        name = name_of(line)
        if name in names.OTHER_TRITONS:
            left_out.append(f"{line}: the stack brings the XPU triton, which this would overwrite")
        elif matrix.is_cuda_only(name):
            left_out.append(f"{line}: it works only with CUDA")
        elif name in matrix.runtime_names:
            stack.append(line)
            others.append(line)
        elif _is_member(line, tensorflow, matrix):
            stack.append(line)
        elif name != names.ITEX_LIBRARY:  # The extension names its own.
            others.append(line)
    urls = [url for url in (sources.default, *sources.extra, *sources.links) if url]
    foreign = [url for url in urls if matrix.is_foreign_index(url)]
    left_out += [f"{url}: xpusetup chooses the index for torch and IPEX itself" for url in foreign]
    return Wishes(tuple(stack), tuple(others), usable(sources, matrix), left_out_note(left_out))


def usable(sources: Sources, matrix: Matrix) -> Sources:
    def kept(urls: Iterable[str | None]) -> tuple[str, ...]:
        return tuple(url for url in urls if url and not matrix.is_foreign_index(url))

    default = next(iter(kept([sources.default])), None)
    return dataclasses.replace(
        sources, default=default, extra=kept(sources.extra), links=kept(sources.links)
    )


def left_out_note(reasons: list[str]) -> tuple[Finding, ...]:
    summary = "Left out what does not belong beside an Intel GPU stack"
    return (finding("requirement-left-out", "note", summary, reasons),) if reasons else ()


def _option_lines(request: Request, asked: set[str]) -> Iterator[Line]:
    def line(text: str, option: str) -> Line:
        return Line(text, option, requirement=Requirement(text))

    if request.torch:
        yield line(f"torch{torch_specifier(request.torch)}", TORCH_OPTION + request.torch)
    if request.ipex:
        yield line(names.IPEX, "--ipex")
    if request.framework == "torch":
        yield line(names.TORCH, "--framework torch")
    implied = names.TENSORFLOW in asked and not asked & {names.TORCH, names.IPEX, *names.COMPANIONS}
    if request.framework == "tensorflow" or (implied and not (request.framework or request.torch)):
        yield line(names.ITEX, "--framework tensorflow")


def torch_specifier(text: str) -> SpecifierSet:
    release = public(text.strip())
    try:
        if re.fullmatch(r"\d+(\.\d+)?", release):
            return SpecifierSet(f"=={release}.*")
        return SpecifierSet(f"=={release}" if release[:1].isalnum() else release)
    except ValueError:
        hint = "Give a release as MAJOR.MINOR or in full. `xpusetup stacks` lists them."
        raise RequestError(f"`--torch {text}` is not a version", hint) from None


def _is_member(line: Line, tensorflow: bool, matrix: Matrix) -> bool:
    name = name_of(line)
    if name == names.IPEX_LLM and line.requirement:
        extras = set(map(canonicalize_name, line.requirement.extras))
        return any(extras & set(release.extras) for release in matrix.ipex_llm.release)
    if name == names.TENSORFLOW:
        return tensorflow
    return name in matrix.member_names and name != names.ITEX_LIBRARY


def _as_release(line: Line, matrix: Matrix) -> Line:
    """Read another build of a stack package, by label or by wheel, as a wish for that release."""
    requirement = line.requirement
    wheel = _WHEEL.search(unquote((requirement.url or "") if requirement else line.text))
    name = name_of(line) or (canonicalize_name(wheel[1]) if wheel else "")
    unwanted = name in names.OTHER_TRITONS or matrix.is_cuda_only(name)
    if not unwanted and name not in matrix.member_names - {names.IPEX_LLM, names.TENSORFLOW}:
        return line
    release = Requirement(name)
    release.marker = requirement.marker if requirement else None
    pins = [f"=={wheel[2]}"] if wheel else map(str, requirement.specifier if requirement else ())
    with contextlib.suppress(ValueError):
        release.specifier = SpecifierSet(",".join(public(pin).replace("===", "==") for pin in pins))
    return dataclasses.replace(line, requirement=release)
