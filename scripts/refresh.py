"""Compare the matrix with the indexes, and propose the torch releases and the fits that it lacks.

Only project pages and metadata are read. GPU support and driver minimums are left to a person.
"""

import argparse
import datetime
import difflib
import json
import os
import re
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from refresh_packages import Fits

from xpusetup.cli.console import Console
from xpusetup.cli.groups import matrix_in
from xpusetup.cli.indexes import mirrors_for
from xpusetup.cli.text import show_error
from xpusetup.model.errors import XpusetupError
from xpusetup.model.matrix import Release, on_platform
from xpusetup.model.tables import Fit
from xpusetup.model.text import unique
from xpusetup.model.versions import Platform, allows, platform_of
from xpusetup.model.wheels import fits
from xpusetup.stacks import frameworks
from xpusetup.stacks.known import installable
from xpusetup.stacks.matrix.load import SHIPPED
from xpusetup.stacks.stack import Pin, Stack
from xpusetup.uv.index.discovery import accepted_core, requirements_of, unknown_releases
from xpusetup.uv.installer import Installer


def inline(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {inline(each)}" for key, each in value.items()) + " }"
    return json.dumps(value)


def as_toml(release: Release) -> str:
    values = {key: value for key, value in vars(release).items() if value}
    values["sources"] = {key: vars(source) for key, source in release.sources.items()}
    tables = {key: values.pop(key, {}) for key in ("packages", "runtime", "sources")}
    lines = ["", "[[release]]", *(f"{key} = {inline(value)}" for key, value in values.items())]
    for name, table in tables.items():
        lines += ["", f"[release.{name}]", *(f"{k} = {inline(v)}" for k, v in table.items())]
    return "\n".join(lines) + "\n"


def fit_as_toml(fit: Fit) -> str:
    lines = [f"{key} = {inline(value)}" for key, value in vars(fit).items() if value]
    return "\n".join(["", "[[fit]]", *lines, ""])


def proposal(installer: Installer, folder: Path) -> dict[Path, str]:
    """New releases are appended, so that everything a person wrote stays as it is."""
    found = list(unknown_releases(installer.search.client, installer.indexes, installer.matrix))
    rows = list(
        Fits(installer, installer.matrix.including(frameworks.DEFAULT.name, found)).new_rows()
    )
    appended = {
        "torch.toml": "".join(map(as_toml, found)),
        "packages.toml": "".join(map(fit_as_toml, rows)),
    }
    if not (found or rows):
        return {}
    today = datetime.date.today()
    revision, old = f"{today:%Y.%m.%d}", installer.matrix.header.revision
    if old.startswith(revision):
        revision += f".{int(old.removeprefix(revision).lstrip('.') or 0) + 1}"
    header = folder / "matrix.toml"
    dated = re.sub(r"(?m)^date = .*", f"date = {today}", header.read_text(encoding="utf-8"))
    edits = {header: re.sub(r"(?m)^revision = .*", f'revision = "{revision}"', dated)}
    return edits | {
        folder / name: present(folder / name) + text for name, text in appended.items() if text
    }


def present(path: Path) -> str:
    """A file that a team's matrix lacks starts as the shipped one."""
    return (path if path.exists() else SHIPPED / path.name).read_text(encoding="utf-8")


class Audit:
    """What the matrix claims, and the index does not bear out."""

    def __init__(self, installer: Installer) -> None:
        self.installer, self.client = installer, installer.search.client
        self.page = cache(self.client.files)
        self.status = cache(self.client.status)

    def problems(self) -> Iterator[str]:
        for stack in installable(self.installer.matrix):
            for platform in unique(map(platform_of, stack.available_systems)):
                for pin in stack.pins(platform).values():
                    yield from self.check(stack, pin, platform) if pin.index else ()

    def check(self, stack: Stack, pin: Pin, platform: Platform) -> Iterator[str]:
        assert pin.index
        page = self.page(self.installer.indexes[pin.index], pin.name)
        files = []
        for python in stack.pythons:
            fitting = [
                file for file in page if fits(file.name, platform, python, release=pin.version)
            ]
            files += fitting
            if not fitting:
                yield f"{pin} has no wheel for Python {python} on {platform}"
        if refused := [file for file in files if self.status(file.url) not in (200, 206)]:
            yield from (f"{file.name} answers {self.status(file.url)}" for file in refused)
            return
        read = (requirements_of(self.client, files, platform, python) for python in stack.pythons)
        declared = next((each for each in read if each is not None), {})
        core = stack.core.version or ""
        if frameworks.plays(pin.name, "companion") and not allows(accepted_core(declared), core):
            yield f"{pin} does not accept {stack.framework} {core}"
        if release := stack.release_of(pin.name):
            claimed = on_platform(release.packages | release.runtime, platform)
            for name in claimed.keys() & declared.keys():
                if not allows(declared[name].specifier, claimed[name]):
                    yield f"{pin} needs {name}{declared[name].specifier}, not {claimed[name]}"
            for name in declared.keys() - claimed.keys():
                if frameworks.plays(name, "compiler"):
                    yield f"{pin} needs {name} on {platform}, which the matrix does not pin"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--write", action="store_true", help="apply the diff")
    action.add_argument("--check", action="store_true", help="exit 1 if the matrix is wrong")
    parser.add_argument(
        "--matrix", type=Path, default=os.environ.get("XPUSETUP_MATRIX", SHIPPED), help="its folder"
    )
    for name in ("pytorch", "intel"):
        parser.add_argument(
            f"--index-{name}",
            default=os.environ.get(f"XPUSETUP_INDEX_{name.upper()}"),
            help="a mirror",
        )
    options = parser.parse_args()
    matrix = matrix_in(options.matrix)
    mirrors = mirrors_for(matrix, None, pytorch=options.index_pytorch, intel=options.index_intel)
    installer = Installer(matrix, Console(), mirrors=mirrors)

    if options.check:
        problems = dict.fromkeys(
            [*Audit(installer).problems(), *Fits(installer, installer.matrix).problems()]
        )
        print("\n".join(problems) or "The matrix agrees with the indexes.")
        return 1 if problems else 0
    edits = proposal(installer, options.matrix)
    for path, text in edits.items():
        before = present(path).splitlines(keepends=True)
        sys.stdout.writelines(
            difflib.unified_diff(before, text.splitlines(True), path.name, path.name)
        )
        if options.write:
            path.write_text(text, encoding="utf-8", newline="\n")
    written = "Written." if options.write else "Run again with --write to apply it."
    print(written if edits else "The index has no release that the matrix lacks.")
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except XpusetupError as error:
        show_error(Console().err, error)
        sys.exit(error.status)
