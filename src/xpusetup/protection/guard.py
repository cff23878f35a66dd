"""The pip guard: a constraints file that the environment's own pip reads without activation."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from xpusetup import frameworks
from xpusetup.files import path_of, peek
from xpusetup.frameworks.interface import Member
from xpusetup.installer.settings import PIP_CONFIG, pip_settings
from xpusetup.model import names
from xpusetup.model.environment import Guard
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.inventory import Inventory
from xpusetup.model.matrix import Matrix
from xpusetup.model.plan import Fittings
from xpusetup.model.stack import as_requirements
from xpusetup.model.versions import public
from xpusetup.protection.pip_config import (
    CONSTRAINTS,
    OUR_URL,
    guard_url,
    has_constraint,
    with_guard,
    without_guard,
)

_HEADER = "# Written by xpusetup, so that pip keeps the Intel GPU stack. `--no-guard` removes it."


def observe_guard(interpreter: Interpreter, variables: Mapping[str, str]) -> Guard | None:
    url = guard_url(peek(interpreter.root / PIP_CONFIG))
    if not url:
        return None
    own = interpreter.state / CONSTRAINTS
    text = peek(own)
    included = [own, *map(path_of, re.findall(r"(?m)^-c (file:\S+)", text))]
    return Guard(
        constraints=own if url == own.as_uri() else path_of(url),
        pins=dict(re.findall(r"(?m)^([\w.-]+)==(\S+)", text)),
        missing=tuple(path for path in included if not path.exists()),
        masked=tuple(
            each for each in _inherited(interpreter, variables) if f"-c {each}" not in text
        ),
    )


def guard_fittings(
    interpreter: Interpreter,
    inventory: Inventory,
    matrix: Matrix,
    *,
    versions: Mapping[str, str],
    variables: Mapping[str, str],
) -> Fittings:
    """The guard for an environment that is about to hold these versions."""
    if interpreter.kind not in ("venv", "conda"):
        return Fittings()
    lines = list(as_requirements(_pins(versions, matrix)))
    files: dict[Path, str] = {}
    for rival, member, version in _absent_rivals(versions):
        if interpreter.platform in member.rivals[rival]:
            # An empty distribution satisfies the packages that ask for it.
            labelled = f"{public(version)}+{names.PLACEHOLDER_LABEL}"
            lines.append(f"{rival}=={labelled}")
            files |= _placeholder(interpreter.sites[0], rival, labelled, member)
        else:
            lines.append(f"{rival}<0")
    lines += [f"-c {url}" for url in _inherited(interpreter, variables)]

    constraints, config = interpreter.state / CONSTRAINTS, interpreter.root / PIP_CONFIG
    files[constraints] = "\n".join([_HEADER, *lines, ""])
    files[config] = with_guard(without_guard(peek(config)), constraints.as_uri())
    stale = tuple(info for info in _placeholders(inventory) if info / "RECORD" not in files)
    changed = {path: _encoded(text) for path, text in files.items() if peek(path) != text}
    if not changed and not stale:
        return Fittings()
    return Fittings(
        files=changed, remove=stale, steps=("Set pip's guard, so that it keeps the stack",)
    )


def guard_removal(interpreter: Interpreter, inventory: Inventory) -> Fittings:
    config = interpreter.root / PIP_CONFIG
    if not guard_url(peek(config)):
        return Fittings()
    remove = (interpreter.state / CONSTRAINTS, *_placeholders(inventory))
    steps = ("Remove pip's guard",)
    users_own = without_guard(peek(config))
    if users_own.strip():
        return Fittings(files={config: _encoded(users_own)}, remove=remove, steps=steps)
    return Fittings(remove=(*remove, config), steps=steps)


def _pins(versions: Mapping[str, str], matrix: Matrix) -> dict[str, str]:
    # pip knows no overrides, so pinning those packages would make every install fail.
    overridden = frameworks.overrides(versions, matrix)
    return {
        name: versions[name]
        for name in sorted(versions.keys() - overridden.keys())
        if matrix.in_stack(name) or frameworks.plays(name, "compiler")
    }


def _absent_rivals(versions: Mapping[str, str]) -> Iterator[tuple[str, Member, str]]:
    """Each with the member that it would overwrite, and that member's version."""
    for member in frameworks.MEMBERS:
        installed = [versions[name] for name in versions if frameworks.member(name) is member]
        for rival in member.rivals:
            if installed and rival not in versions:
                yield rival, member, installed[0]


def _inherited(interpreter: Interpreter, variables: Mapping[str, str]) -> list[str]:
    """Our setting replaces the constraints that the user set more widely, so include their URLs."""
    if has_constraint(without_guard(peek(interpreter.root / PIP_CONFIG))):
        return []  # The environment's own setting replaced them already.
    for prefix in (interpreter.root, None):
        values = pip_settings(variables, prefix).get("constraint", "").split()
        if not any(re.fullmatch(OUR_URL, value) for value in values):
            return [_as_url(value) for value in values]
    return []


def _as_url(location: str) -> str:
    is_url = ":/" in location[2:]  # Past a drive letter.
    return location if is_url else Path(location).absolute().as_uri()


def _placeholder(site: Path, name: str, version: str, member: Member) -> dict[Path, str]:
    info = site / f"{names.module_of(name)}-{version}.dist-info"
    summary = f"Summary: An empty stand-in from xpusetup. The {member.title} provides the code."
    files = {
        "METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{summary}\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "INSTALLER": "xpusetup\n",
    }
    files["RECORD"] = "".join(f"{info.name}/{file},,\n" for file in [*files, "RECORD"])
    return {info / file: text for file, text in files.items()}


def _placeholders(inventory: Inventory) -> list[Path]:
    return [each.info for each in inventory.own if each.placeholder and each.info]


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
