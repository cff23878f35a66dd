"""What an application and its add-ons require, and how much of that an environment has."""

import contextlib
import dataclasses
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from xpusetup.apps.add_ons import add_ons_in
from xpusetup.files import absolute
from xpusetup.model.environment import AddOn, Environment, Needs
from xpusetup.model.errors import RequestError
from xpusetup.model.inventory import Inventory
from xpusetup.model.matrix import Matrix
from xpusetup.model.moves import Move
from xpusetup.model.request import RequirementLine
from xpusetup.model.tables import Checkout
from xpusetup.model.text import matches
from xpusetup.model.versions import allows
from xpusetup.requirements.files import Gathered, gather
from xpusetup.requirements.formats.pyproject import is_a_package, read_pyproject
from xpusetup.requirements.formats.reading import requirements_file
from xpusetup.requirements.lines import (
    editable,
    installed_from,
    local_path,
    parse_line,
    starting_from,
)
from xpusetup.stacks import frameworks
from xpusetup.stacks.builds import as_served, serving

Previews = Mapping[Path, Path | None]  # As in a `Move`, by the folder that each stands for.


def requirements_of(checkout: Checkout, matrix: Matrix, preview: Path | None = None) -> Gathered:
    application, folder = checkout.application, checkout.folder
    besides = Gathered(lines=_besides(checkout))
    gathered = _gather(folder, application.requirements, matrix, preview, after=besides)
    for name, remedy in application.needs.items():
        if not (folder / name).exists():
            raise RequestError(f"{checkout.title} lacks {folder / name}", remedy)
    return dataclasses.replace(gathered, remarks=())  # The row has chosen among the extras.


def _gather(
    folder: Path,
    files: Iterable[str],
    matrix: Matrix,
    preview: Path | None,
    *,
    after: Gathered | None = None,
) -> Gathered:
    """A preview's lines read as the folder's own. A path that is not there yet cannot be resolved."""
    paths = [(preview or folder) / name for name in files]
    gathered = gather((), paths, matrix.conda, after=after, working_folder=folder)
    if not preview:
        return gathered

    def in_place(line: RequirementLine) -> RequirementLine:
        if not (line.file and line.file.is_relative_to(absolute(preview))):
            return line
        file = absolute(folder) / line.file.relative_to(absolute(preview))
        place = os.path.normpath(line.place.replace(str(preview), str(folder), 1))
        return dataclasses.replace(line, file=file, place=place)

    def can_be_resolved(line: RequirementLine) -> bool:
        path = local_path(line)
        return not path or (path.exists() and not path.is_relative_to(preview.resolve()))

    lines = list(map(in_place, filter(can_be_resolved, gathered.lines)))
    return dataclasses.replace(gathered, lines=lines)


def project_requirements(
    folder: Path, checkout: Checkout | None
) -> tuple[tuple[str, ...], tuple[Path, ...]]:
    """The lines and the files that ask for all that a folder's application or project needs."""
    if checkout:
        files = tuple(checkout.folder / name for name in checkout.application.requirements)
        return tuple(line.text for line in _besides(checkout)), files
    file = requirements_file(folder)
    itself = (editable(str(folder)),) if is_a_package(folder / "pyproject.toml") else ()
    return itself, (file,) if file else ()


def _besides(checkout: Checkout) -> list[RequirementLine]:
    place = f"needed by {checkout.title}"
    lines = (parse_line(text, place=place) for text in checkout.application.packages)
    folder = absolute(checkout.folder)  # It stands for the file that these lines lack.
    return [dataclasses.replace(starting_from(folder, line), file=folder) for line in lines]


def _add_on_files(checkout: Checkout, previews: Previews) -> list[list[Path]]:
    """Those of each add-on. One that lies in the application's own folder is an add-on by itself."""
    application, top = checkout.application, checkout.folder
    by_add_on: dict[Path, list[Path]] = {}
    for pattern in application.add_ons:
        parent, _, name = pattern.rpartition("/")
        coming = [each for each in previews if parent and each != top and each.match(parent)]
        for folder in sorted({*top.glob(parent), *coming}) if parent else [top]:
            source = previews.get(folder, folder)
            if source and not matches(folder.name, application.add_ons_off):
                for file in (folder / each.name for each in sorted(source.glob(name))):
                    by_add_on.setdefault(file if folder == top else folder, []).append(file)
    return list(by_add_on.values())


def read_add_on(files: Sequence[Path], matrix: Matrix, preview: Path | None = None) -> Gathered:
    """The first file has the last word on a package, as the others are often not kept up.

    The stack is the application's affair, so an add-on's pins of it are dropped.
    """
    first, *others = files
    gathered = _stated_in(first, matrix, preview)
    for file in others:
        with contextlib.suppress(RequestError):
            known = {line.name or line.text for line in gathered.lines}
            more = _stated_in(file, matrix, preview)
            new = [line for line in more.lines if (line.name or line.text) not in known]
            gathered = Gathered(
                lines=[*gathered.lines, *new], sources=gathered.sources | more.sources
            )
    lines = [
        line.in_any_version() if _is_of_the_stack(line, matrix) else line for line in gathered.lines
    ]
    dropped = [
        f"The version in {old}: the application chooses the stack"
        for old, new in zip(gathered.lines, lines, strict=True)
        if old is not new and (old.specifier or not old.is_for_an_index)
    ]
    return dataclasses.replace(gathered, lines=lines, remarks=dropped)


def _stated_in(file: Path, matrix: Matrix, preview: Path | None) -> Gathered:
    """An add-on is never built, and its pyproject.toml may say nothing but its name."""
    if file.name == "pyproject.toml":
        declared = read_pyproject((preview or file.parent) / file.name, "Check the path.")
        if not declared or declared.needs_a_build:
            return Gathered()
    return _gather(file.parent, [file.name], matrix, preview)


def needs_of(
    checkout: Checkout, inventory: Inventory, matrix: Matrix, moves: Iterable[Move] = ()
) -> Needs:
    """With `moves`, as they will be after those."""
    previews = {move.path: move.preview for move in moves}
    problems, add_ons = [], []
    try:
        gathered = requirements_of(checkout, matrix, previews.get(checkout.folder))
    except RequestError as error:
        gathered = Gathered(lines=_besides(checkout))
        problems.append(f"{error.message}. {error.hint}")
    for files in _add_on_files(checkout, previews):
        try:
            stated = read_add_on(files, matrix, previews.get(files[0].parent))
            add_ons.append(_add_on(files[0], stated, checkout, inventory, matrix))
        except RequestError as error:
            problems.append(f"{error.message}. {error.hint}")
    applicable = [line for line in gathered.lines if line.applies(inventory.markers)]
    lines = [line for line in applicable if not line.constraint]
    constraints = [line for line in applicable if line.constraint]
    script = checkout.application.add_on_script
    scripts = [folder / script for folder in add_ons_in(checkout).values()] if script else []
    return Needs(
        checkout=checkout,
        lines=tuple(lines),
        constraints=tuple(line for line in constraints if not _is_of_the_stack(line, matrix)),
        sources=gathered.sources,
        missing=tuple(missing(lines, inventory, matrix)),
        in_another_version=tuple(in_another_version(lines, inventory, matrix)),
        add_ons=tuple(add_ons),
        scripts=tuple(filter(os.path.isfile, scripts)),
        unreadable=tuple(problems),
    )


def previewed(environment: Environment, moves: Sequence[Move], matrix: Matrix) -> Environment:
    """With its application's needs as they will be after these moves."""
    if not (moves and environment.checkout):
        return environment
    needs = needs_of(environment.checkout, environment.inventory, matrix, moves)
    return dataclasses.replace(environment, application=needs)


def _add_on(
    file: Path, stated: Gathered, checkout: Checkout, inventory: Inventory, matrix: Matrix
) -> AddOn:
    bare_urls = [line for line in stated.lines if not (line.name or local_path(line))]
    return AddOn(
        file=file,
        folder=None if file.parent == checkout.folder else file.parent,
        lines=tuple(stated.lines),
        sources=stated.sources,
        missing=tuple(missing(stated.lines, inventory, matrix)),
        in_another_version=tuple(in_another_version(stated.lines, inventory, matrix)),
        unchecked=tuple(line for line in bare_urls if not installed_from([line], inventory)),
        remarks=tuple(stated.remarks),
    )


def missing(
    lines: Iterable[RequirementLine], inventory: Inventory, matrix: Matrix
) -> Iterator[RequirementLine]:
    """A line that gives only a URL does not tell which package to look for, and is passed over."""
    for line in _that_count(lines, inventory, matrix):
        if line.name:
            is_missing = not serving(line.name, inventory, matrix)
        else:
            is_missing = bool(local_path(line)) and not installed_from([line], inventory)
        if is_missing:
            yield line


def in_another_version(
    lines: Iterable[RequirementLine], inventory: Inventory, matrix: Matrix
) -> Iterator[RequirementLine]:
    """The stack's release may be the user's own choice."""
    for stated in _that_count(lines, inventory, matrix):
        line = as_served(stated, inventory, matrix)
        installed = inventory.version(line.name)
        if (
            installed
            and not _is_of_the_stack(line, matrix)
            and not allows(line.specifier, installed)
        ):
            yield line


def _that_count(
    lines: Iterable[RequirementLine], inventory: Inventory, matrix: Matrix
) -> Iterator[RequirementLine]:
    """Less those that are left out beside a stack, or that the stack chooses itself."""
    for line in lines:
        name, is_left_out = line.name, matrix.is_left_out(line.name)
        is_chosen = frameworks.overwritten_by(name) or frameworks.plays(name, "compiler")
        if line.applies(inventory.markers) and not (line.constraint or is_left_out or is_chosen):
            yield line


def _is_of_the_stack(line: RequirementLine, matrix: Matrix) -> bool:
    return matrix.in_stack(line.name) and not frameworks.is_ordinary(line.name)
