"""What an application and its add-ons require, and how much of that an environment has."""

import dataclasses
from collections.abc import Iterable, Iterator
from pathlib import Path

from xpusetup.files import absolute
from xpusetup.model.environment import AddOn, Needs
from xpusetup.model.errors import RequestError
from xpusetup.model.inventory import Inventory
from xpusetup.model.matrix import Matrix
from xpusetup.model.request import RequirementLine
from xpusetup.model.tables import Checkout
from xpusetup.model.text import matches
from xpusetup.model.versions import allows
from xpusetup.requirements.files import Gathered, gather
from xpusetup.requirements.formats.pyproject import is_a_package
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


def requirements_of(checkout: Checkout, matrix: Matrix) -> Gathered:
    application, folder = checkout.application, checkout.folder
    files = [folder / name for name in application.requirements]
    besides = Gathered(lines=_besides(checkout))
    gathered = gather((), files, matrix.conda, after=besides, working_folder=folder)
    for name, remedy in application.needs.items():
        if not (folder / name).exists():
            raise RequestError(f"{checkout.title} lacks {folder / name}", remedy)
    return dataclasses.replace(gathered, remarks=())  # The row has chosen among the extras.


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


def add_on_files(checkout: Checkout) -> Iterator[Path]:
    application = checkout.application
    for pattern in application.add_ons:
        for file in sorted(checkout.folder.glob(pattern)):
            if not matches(file.parent.name, application.add_ons_off):
                yield file


def read_add_on(file: Path, matrix: Matrix) -> Gathered:
    """The stack is the application's affair, so an add-on's pins of it are dropped."""
    gathered = gather((), [file], matrix.conda, working_folder=file.parent)
    lines = [
        line.in_any_version() if _is_of_the_stack(line, matrix) else line for line in gathered.lines
    ]
    dropped = [
        f"The version in {old}: the application chooses the stack"
        for old, new in zip(gathered.lines, lines, strict=True)
        if old is not new and (old.specifier or not old.is_for_an_index)
    ]
    return dataclasses.replace(gathered, lines=lines, remarks=dropped)


def needs_of(checkout: Checkout, inventory: Inventory, matrix: Matrix) -> Needs:
    problems, add_ons = [], []
    try:
        gathered = requirements_of(checkout, matrix)
    except RequestError as error:
        gathered = Gathered(lines=_besides(checkout))
        problems.append(f"{error.message}. {error.hint}")
    for file in add_on_files(checkout):
        try:
            add_ons.append(_add_on(file, checkout, inventory, matrix))
        except RequestError as error:
            problems.append(f"{error.message}. {error.hint}")
    applicable = [line for line in gathered.lines if line.applies(inventory.markers)]
    lines = [line for line in applicable if not line.constraint]
    constraints = [line for line in applicable if line.constraint]
    return Needs(
        checkout=checkout,
        lines=tuple(lines),
        constraints=tuple(line for line in constraints if not _is_of_the_stack(line, matrix)),
        sources=gathered.sources,
        missing=tuple(missing(lines, inventory, matrix)),
        in_another_version=tuple(in_another_version(lines, inventory, matrix)),
        add_ons=tuple(add_ons),
        unreadable=tuple(problems),
    )


def _add_on(file: Path, checkout: Checkout, inventory: Inventory, matrix: Matrix) -> AddOn:
    gathered = read_add_on(file, matrix)
    return AddOn(
        file=file,
        folder=None if file.parent == checkout.folder else file.parent,
        lines=tuple(gathered.lines),
        sources=gathered.sources,
        missing=tuple(missing(gathered.lines, inventory, matrix)),
        in_another_version=tuple(in_another_version(gathered.lines, inventory, matrix)),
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
