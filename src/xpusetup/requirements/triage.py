"""Sort the user's requirements: for the choice of a stack, for uv, or to be left out."""

import contextlib
import dataclasses
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import filterfalse
from urllib.parse import unquote

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from xpusetup.model import names
from xpusetup.model.catalog import CATALOG, finding
from xpusetup.model.errors import RequestError
from xpusetup.model.findings import Finding, Severity
from xpusetup.model.matrix import Matrix
from xpusetup.model.request import Request, RequirementLine, Requirements, asked_for
from xpusetup.model.sources import Sources
from xpusetup.model.tables import IndexName
from xpusetup.model.text import listing, unique
from xpusetup.model.urls import Url
from xpusetup.model.versions import public, without_labels
from xpusetup.stacks import frameworks

_MOST_LINES = 30
_EDITABLE_REPOSITORY = re.compile(r"^(--editable|-e)[\s=]*(?=git\+)")
_WHEEL = re.compile(r"(?:^|[/\\])([\w.]+)-(\d[^-/\\]*)-[^/\\]*\.whl(?:[#?].*)?$")


def triage(
    request: Request,
    lines: Iterable[RequirementLine],
    sources: Sources,
    matrix: Matrix,
    indexes: Mapping[IndexName, Url],
) -> Requirements:
    lines = _without_repeats(lines)
    given = [_as_release(_as_copy(line), matrix) for line in lines]
    stack = frameworks.option_lines(request, given)
    asked = asked_for([*stack, *given])
    others, left_out, cuda_only = [], [], []
    for line in given:
        if member := frameworks.overwritten_by(line.name):
            why = f"the stack brings the {member.title}, which this would overwrite"
            left_out.append(f"{line}: {why}")
        elif matrix.is_left_out(line.name):
            left_out.append(f"{line}: it works only with CUDA")
            cuda_only.append(line)
        elif matrix.is_cuda_only(line.name):  # Another package will take its place.
            others.append(dataclasses.replace(line, text=str(line.requirement)))
        elif line.name in matrix.runtime_names:
            stack.append(line)
            others.append(line)
        elif line.name in matrix.plugins:
            continue  # The extension names its own.
        elif _steers_the_stack(line, asked, matrix):
            stack.append(line)
        else:
            others.append(line)
    _require_few(stack)
    hashed, replaced = sort_hashes(given)
    is_foreign = partial(serves_a_framework, indexes=indexes, matrix=matrix)
    left_out += map(index_left_out, filter(is_foreign, sources.locations))
    left_out += [
        index_left_out(each.url) for each in sources.by_package if _is_routed(each.package)
    ]
    return Requirements(
        stack=tuple(stack),
        others=tuple(others),
        sources=without_indexes(sources, is_foreign),
        hashed=hashed,
        exact=request.exact,
        allow_untested=request.allow_untested,
        findings=(
            *left_out_note(unique(left_out)),
            *_alternatives(cuda_only, matrix),
            *_copies_warning(lines),
            *_hashes_warning(replaced),
        ),
    )


def steering(
    constraints: Iterable[RequirementLine], asked: Collection[str], matrix: Matrix
) -> list[RequirementLine]:
    """Those of them that have a say in the choice of a stack."""
    return [
        _as_release(line, matrix)
        for line in constraints
        if line.name in matrix.runtime_names
        or (line.name not in matrix.plugins and _steers_the_stack(line, asked, matrix))
    ]


def serves_a_framework(url: Url, indexes: Mapping[IndexName, Url], matrix: Matrix) -> bool:
    """Whether that is certain: by its host, or as it is one of our mirrors or lies beside one."""
    if matrix.is_foreign_index(url):
        return True
    ours = [index.address for index in indexes.values()]
    beside = url.address.startswith(tuple(each.rpartition("/")[0] + "/" for each in ours))
    return url.address in ours or (beside and matrix.looks_foreign(url))


def without_indexes(sources: Sources, unwanted: Callable[[Url], bool]) -> Sources:
    return dataclasses.replace(
        sources,
        default=None if sources.default and unwanted(sources.default) else sources.default,
        extra=tuple(filterfalse(unwanted, sources.extra)),
        links=tuple(filterfalse(unwanted, sources.links)),
        by_package=tuple(
            each
            for each in sources.by_package
            if not (unwanted(each.url) or _is_routed(each.package))
        ),
    )


def index_left_out(url: Url) -> str:
    routed = listing(member.title for member in frameworks.routed())
    return f"{url}: xpusetup chooses the index for {routed} itself"


def left_out_note(reasons: Sequence[str]) -> tuple[Finding, ...]:
    if not reasons:
        return ()
    summary = "Left out what does not belong beside an Intel GPU stack"
    return (finding("requirement-left-out", "note", summary, evidence=reasons),)


def not_taken_note(remarks: Sequence[str]) -> tuple[Finding, ...]:
    """For the parts of a project's file that have nothing to do with the stack."""
    if not remarks:
        return ()
    summary = "Left out, or read in another way, some of the project's file"
    fix = "Nothing, unless your program needs one of these."
    return (finding("requirement-left-out", "note", summary, evidence=remarks, fix=fix),)


def cuda_only_finding(name: str, severity: Severity, matrix: Matrix) -> Finding:
    row = matrix.packages.row(name)
    advice = row.advice if row else ""
    summary = f"{name} works only with CUDA, so it is left out"
    return finding("cuda-only-package", severity, summary, fix=advice or ())


def _alternatives(lines: Iterable[RequirementLine], matrix: Matrix) -> Iterator[Finding]:
    """One that the user typed is worth a warning. A file's are only what its authors' machines had."""
    told = set()
    for line in lines:
        found = cuda_only_finding(line.name, "note" if line.place else "warning", matrix)
        if not line.constraint and (not line.place or found.fix not in told):
            told.add(found.fix)
            yield found


def _without_repeats(lines: Iterable[RequirementLine]) -> list[RequirementLine]:
    first: dict[object, RequirementLine] = {}
    for line in lines:
        first.setdefault(
            (line.requirement or line.text, line.constraint, line.build_settings, line.hashes), line
        )
    return list(first.values())


def _as_copy(line: RequirementLine) -> RequirementLine:
    """`pip freeze` writes `-e git+URL`, which uv refuses."""
    text = _EDITABLE_REPOSITORY.sub("", line.text)
    return line if text == line.text else dataclasses.replace(line, text=text)


def _copies_warning(lines: Iterable[RequirementLine]) -> tuple[Finding, ...]:
    copies = [str(line) for line in lines if _as_copy(line) is not line]
    if not copies:
        return ()
    summary = "Left out `-e`, as uv installs a repository only as a copy"
    fix = "To use its files in place, clone it and run `xpusetup add -e FOLDER`."
    return (finding("requirement-left-out", "warning", summary, evidence=copies, fix=fix),)


def sort_hashes(
    lines: Iterable[RequirementLine],
) -> tuple[tuple[RequirementLine, ...], list[RequirementLine]]:
    """The lines whose hashes can hold, and those whose file gives way to the XPU build."""
    hashed = [line for line in lines if line.hashes]
    replaced = [line for line in hashed if _is_another_build(line)]
    return tuple(line for line in hashed if line not in replaced), replaced


def _is_another_build(line: RequirementLine) -> bool:
    has_one_build = frameworks.plays(line.name, "compiler")
    is_for_xpu = has_one_build or f"+{names.XPU_LABEL}" in unquote(line.text)
    return _is_routed(line.name) and not is_for_xpu


def _is_routed(package: str) -> bool:
    member = frameworks.member(package)
    return bool(member and member.index)


def _hashes_warning(replaced: Sequence[RequirementLine]) -> tuple[Finding, ...]:
    if not replaced:
        return ()
    summary = "These hashes cannot hold, as the XPU build takes the place of their files"
    fix = f"{CATALOG['setting-not-applied'].remedy}."
    return (
        finding("setting-not-applied", "warning", summary, evidence=map(str, replaced), fix=fix),
    )


def _require_few(stack: Iterable[RequirementLine]) -> None:
    """Telling which of them clash takes a time that grows with the cube of their number."""
    for name, number in Counter(line.name for line in stack).items():
        if number > _MOST_LINES:
            message = f"{number:,} different lines ask for {name}, and the limit is {_MOST_LINES}"
            raise RequestError(message, "Keep the one that is meant.")


def _steers_the_stack(line: RequirementLine, asked: Collection[str], matrix: Matrix) -> bool:
    if frameworks.plays(line.name, "library"):
        releases = matrix.products[line.name].release
        return any(line.extras.intersection(release.extras) for release in releases)
    return line.name in matrix.member_names and not frameworks.is_ordinary(line.name, asked)


def _as_release(line: RequirementLine, matrix: Matrix) -> RequirementLine:
    """Read another build of a stack package, by label or by wheel, as a request for that release."""
    location = (line.requirement.url or "") if line.requirement else line.text
    wheel = _WHEEL.search(unquote(location))
    name = line.name or (canonicalize_name(wheel[1]) if wheel else "")
    if not _build_is_ours_to_choose(name, matrix):
        return line
    release = Requirement(name)
    if line.requirement:
        release.marker = line.requirement.marker
    clauses = f"=={public(wheel[2])}" if wheel else without_labels(line.specifier)
    with contextlib.suppress(ValueError):
        release.specifier = SpecifierSet(clauses.replace("===", "=="))
    return dataclasses.replace(line, requirement=release)


def _build_is_ours_to_choose(name: str, matrix: Matrix) -> bool:
    if frameworks.overwritten_by(name) or matrix.is_cuda_only(name):
        return True
    also_ordinary = frameworks.plays(name, "library") or frameworks.is_ordinary(name)
    return name in matrix.member_names and not also_ordinary
