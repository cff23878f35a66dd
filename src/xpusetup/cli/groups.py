"""Options that several commands take together. A command names a group in place of its options."""

import dataclasses
import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from xpusetup.apps import checkouts
from xpusetup.apps.finder import Finder
from xpusetup.cli import options
from xpusetup.cli.console import Console, running
from xpusetup.model.matrix import Matrix
from xpusetup.model.outcome import Outcome
from xpusetup.model.request import Request
from xpusetup.model.variables import keep_public
from xpusetup.stacks.matrix.load import load_matrix


@dataclass(frozen=True, kw_only=True)
class General:
    console: Console
    matrix_folder: options.MatrixFolder = None
    as_json: options.Json = False
    verbose: options.Verbose = False

    @cached_property
    def matrix(self) -> Matrix:
        return matrix_in(self.matrix_folder)

    def finder(self, app: str | None = checkouts.NONE) -> Finder:
        return Finder(self.console, self.matrix_folder, app)


@dataclass(frozen=True, kw_only=True)
class StackOptions:
    gpus: options.Gpus = None
    torch: options.Torch = None
    ipex: options.Ipex = False
    allow_unsupported_gpu: options.AllowUnsupportedGpu = False
    allow_untested: options.AllowUntested = False

    @property
    def request(self) -> Request:
        return Request(**{**vars(self), "gpus": tuple(self.gpus or ())})


@dataclass(frozen=True, kw_only=True)
class NewEnvironment:
    stack: StackOptions
    python: options.Python = None
    framework: options.Framework = None
    packages: options.Packages = None
    files: options.Files = None
    platforms: options.Platforms = None
    driver: options.Driver = None

    @property
    def request(self) -> Request:
        return dataclasses.replace(
            self.stack.request,
            python=self.python,
            framework=self.framework,
            packages=tuple(self.packages or ()),
            files=tuple(self.files or ()),
            platforms=options.as_systems(self.platforms),
            driver=self.driver,
        )


def matrix_in(folder: Path | None) -> Matrix:
    matrix = load_matrix(folder)
    keep_public(matrix.foreign_hosts)
    return matrix


def for_typer(command: Callable[..., Outcome], *, aside: bool) -> Callable[..., None]:
    """The command with its options side by side, inside a console that shows how it ends."""

    def invoke(**given: Any) -> None:
        switches = {name: given.get(name, False) for name in ("as_json", "verbose", "yes")}
        with running(**switches, aside=aside) as console:
            console.only_looks = bool(given.get("dry_run") or given.get("check"))
            console.finish(_call(command, {**given, "console": console}))

    flat = [each for each in _parameters(command) if each.name != "console"]
    invoke.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    return invoke


def _parameters(function: Callable[..., object]) -> Iterator[inspect.Parameter]:
    for parameter in inspect.signature(function).parameters.values():
        group = _group_of(parameter)
        yield from _parameters(group) if group else [parameter]


def _call(function: Callable[..., Any], given: Mapping[str, Any]) -> Any:
    arguments = {}
    for name, parameter in inspect.signature(function).parameters.items():
        group = _group_of(parameter)
        arguments[name] = _call(group, given) if group else given[name]
    return function(**arguments)


def _group_of(parameter: inspect.Parameter) -> type | None:
    kind = parameter.annotation
    return kind if isinstance(kind, type) and dataclasses.is_dataclass(kind) else None
