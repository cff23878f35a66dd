"""The guard: a constraints file that the environment's own pip and uv read without activation."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Literal

from xpusetup.files import path_of, peek
from xpusetup.model import names
from xpusetup.model.environment import Guard
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.inventory import Inventory
from xpusetup.model.matrix import Matrix
from xpusetup.model.names import GUARD_URL
from xpusetup.model.plan import ManagedFiles
from xpusetup.model.text import unique
from xpusetup.model.urls import Url
from xpusetup.model.versions import allows, is_valid, label, public
from xpusetup.requirements.setting_sources import listed
from xpusetup.requirements.settings import PIP_CONFIG, pip_settings
from xpusetup.stacks import frameworks
from xpusetup.stacks.frameworks.interface import Member
from xpusetup.stacks.installed import companion_pins
from xpusetup.stacks.stack import as_requirements

_HEADER = "# Written by xpusetup, so that pip and uv keep the stack. `--no-guard` removes it."
# An empty folder: the user has asked for no guard.
_DECLINED = "no-guard"
_SCRIPT = Path(__file__).with_name("guard_script.py")
_MODULE = "xpusetup_guard"
# Other programs start as fast as before.
_STARTER = (
    'import sys; {{"install", "sync"}} & set(getattr(sys, "argv", ())[1:])'
    ' and __import__("{module}").hold(**{settings!a})\n'
)
# pip has one value for each setting. So where the user has a `constraint`, ours comes in through
# a `requirement`: a file that holds nothing but `-c constraints.txt`.
Setting = Literal["constraint", "requirement"]
CONSTRAINTS = "constraints.txt"
FILES: dict[Setting, str] = {"constraint": CONSTRAINTS, "requirement": "guard.txt"}
_SECTION = re.compile(r"(?ms)^\[install\][^\n]*\n?(.*?)(?=^\[|\Z)")


def observe_guard(interpreter: Interpreter, variables: Mapping[str, str]) -> Guard | None:
    url = guard_url(peek(interpreter.root / PIP_CONFIG))
    if not url:
        return None
    own, named = interpreter.state / CONSTRAINTS, interpreter.state / url.rpartition("/")[2]
    text = peek(own)
    # The first release copied the user's own constraints into the file, by their URLs.
    copied = re.findall(r"(?m)^-c (\S+)", text)
    needed = unique([own, named, *(path_of(each) for each in copied if each.startswith("file:"))])
    hidden = _wider_constraints(interpreter, variables) if named == own else []
    return Guard(
        constraints=own if url == named.as_uri() else path_of(url),
        pins=dict(re.findall(r"(?m)^([\w.-]+)==(\S+)", text)),
        missing=tuple(path for path in needed if not path.exists()),
        masked=tuple(Url(each) for each in hidden if each not in copied),
        holds_a_secret=any(Url(each).has_secret for each in copied),
        holds_uv=all(path.exists() for path in _start_up_files(interpreter)),
    )


def holding_uv(interpreter: Interpreter, variables: Mapping[str, str]) -> dict[str, str]:
    """The variable that holds a uv which is started as a program of its own."""
    constraints = interpreter.state / CONSTRAINTS
    if not constraints.exists():
        return {}
    given = variables.get("UV_CONSTRAINT", "").split()
    users_own = [each for each in given if not re.fullmatch(names.GUARD_URL, each)]
    return {"UV_CONSTRAINT": " ".join([*users_own, constraints.as_uri()])}


def is_declined(interpreter: Interpreter) -> bool:
    return (interpreter.state / _DECLINED).is_dir()


def declining(interpreter: Interpreter, *, declined: bool) -> ManagedFiles:
    """What makes later commands remember whether the guard is wanted."""
    mark = interpreter.state / _DECLINED
    if declined == is_declined(interpreter) or not interpreter.can_be_guarded:
        return ManagedFiles()
    return ManagedFiles(folders=(mark,)) if declined else ManagedFiles(remove=(mark,))


def guard_files(
    interpreter: Interpreter,
    inventory: Inventory,
    matrix: Matrix,
    *,
    versions: Mapping[str, str],
    variables: Mapping[str, str],
) -> ManagedFiles:
    """The guard for an environment that is about to hold these versions."""
    if not interpreter.can_be_guarded:
        return ManagedFiles()
    lines = list(as_requirements(_pins(versions, interpreter, matrix)))
    lines += _neighbours(versions, matrix)
    files: dict[Path, str] = {}
    for rival, member, version in _absent_rivals(versions):
        if interpreter.platform in member.rivals[rival]:
            # An empty distribution satisfies the packages that ask for it.
            labelled = f"{public(version)}+{names.PLACEHOLDER_LABEL}"
            lines.append(f"{rival}=={labelled}")
            files |= _placeholder(interpreter.sites[0], rival, labelled, member)
        else:
            lines.append(f"{rival}<0")

    config = interpreter.root / PIP_CONFIG
    users_own = without_guard(peek(config))
    has_own = has_constraint(users_own) or _wider_constraints(interpreter, variables)
    setting: Setting = "requirement" if has_own else "constraint"
    named = interpreter.state / FILES[setting]
    files[named] = f"{_HEADER}\n-c {CONSTRAINTS}\n"
    files[interpreter.state / CONSTRAINTS] = "\n".join([_HEADER, *lines, ""])
    files[config] = with_guard(users_own, setting, named.as_uri())
    module, starter = _start_up_files(interpreter)
    state = os.path.relpath(interpreter.state, module.parent)
    settings = {"state": state, "setting": setting, "url": named.as_uri()}
    files[module] = _SCRIPT.read_text(encoding="utf-8")
    files[starter] = _STARTER.format(module=_MODULE, settings=settings)
    stale = tuple(info for info in _placeholders(inventory) if info / "RECORD" not in files)
    changed = {path: _encoded(text) for path, text in files.items() if peek(path) != text}
    if not changed and not stale:
        return ManagedFiles()
    return ManagedFiles(
        files=changed, remove=stale, steps=("Set the guard, so that pip and uv keep the stack",)
    )


def guard_removal(interpreter: Interpreter, inventory: Inventory) -> ManagedFiles:
    config = interpreter.root / PIP_CONFIG
    if not guard_url(peek(config)):
        return ManagedFiles()
    own_files = [interpreter.state / name for name in FILES.values()]
    remove = (*own_files, *_start_up_files(interpreter), *_placeholders(inventory))
    steps = ("Remove the guard",)
    users_own = without_guard(peek(config))
    if users_own.strip():
        return ManagedFiles(files={config: _encoded(users_own)}, remove=remove, steps=steps)
    return ManagedFiles(remove=(*remove, config), steps=steps)


def _start_up_files(interpreter: Interpreter) -> tuple[Path, Path]:
    site = interpreter.sites[0]
    return site / f"{_MODULE}.py", site / f"{_MODULE}.pth"


def _pins(versions: Mapping[str, str], interpreter: Interpreter, matrix: Matrix) -> dict[str, str]:
    """Also of the companions that are not installed, as the default index has other builds."""
    versions = companion_pins(versions, interpreter.platform, matrix) | dict(versions)
    # pip knows no overrides, so pinning those packages would make every install fail.
    overridden = frameworks.overrides(versions, matrix)
    return {
        name: versions[name]
        for name in sorted(versions.keys() - overridden.keys())
        if is_valid(versions[name])
        and (matrix.in_stack(name) or frameworks.plays(name, "compiler"))
        and not frameworks.is_ordinary(name, versions)
    }


def _neighbours(versions: Mapping[str, str], matrix: Matrix) -> Iterator[str]:
    """The releases that fit the stack. pip cannot be told of the index that has the right build."""
    for name, fit in matrix.packages.fits(versions).items():
        installed = versions.get(name, "")
        # With a release outside the range, as a build of the user's own can be, pip could do nothing.
        is_outside = installed and not allows(fit.take, installed)
        if fit.take and not (fit.soft or is_outside or matrix.in_stack(name)):
            yield f"{name}=={installed}" if label(installed) else f"{name}{fit.take}"


def _absent_rivals(versions: Mapping[str, str]) -> Iterator[tuple[str, Member, str]]:
    """Each with the member that it would overwrite, and that member's version."""
    for member in frameworks.MEMBERS:
        installed = [versions[name] for name in versions if frameworks.member(name) is member]
        for rival in member.rivals:
            if installed and is_valid(installed[0]) and rival not in versions:
                yield rival, member, installed[0]


def _wider_constraints(interpreter: Interpreter, variables: Mapping[str, str]) -> list[str]:
    """The URLs of those of the user's that a `constraint` in the environment's file would hide."""
    if has_constraint(without_guard(peek(interpreter.root / PIP_CONFIG))):
        return []  # The environment's own setting replaced them already.
    for prefix in (interpreter.root, None):
        setting = pip_settings(variables, prefix).get("constraint")
        values = listed(setting.value) if setting else []
        if not any(re.fullmatch(names.GUARD_URL, value) for value in values):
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


def guard_url(config: str) -> str | None:
    match = re.search(GUARD_URL, config)
    return match[0] if match else None


def has_constraint(config: str) -> bool:
    return bool(_find("constraint", _install_section(config)))


def with_guard(config: str, setting: Setting, url: str) -> str:
    section = _install_section(config)
    if not section:
        return f"{config.rstrip()}\n\n[install]\n{setting} = {url}\n".lstrip()
    if present := _find(setting, section):
        edited = section.replace(present, f"{present}\n    {url}", 1)
    else:
        header, _, body = section.partition("\n")
        edited = f"{header}\n{setting} = {url}\n{body}"
    return config.replace(section, edited, 1)


def without_guard(config: str) -> str:
    whole_line = rf"(?m)^(constraint|requirement)\s*=\s*{GUARD_URL}[ \t]*(\n(?![ \t]+\S)|\Z)"
    config = re.sub(whole_line, "", config)
    config = re.sub(rf"\s*{GUARD_URL}", "", config)
    return re.sub(r"(?m)\n?^\[install\]\s*(?=^\[|\Z)", "", config)


def _find(setting: Setting, section: str) -> str | None:
    match = re.search(rf"(?m)^{setting}\s*[=:].*(?:\n[ \t]+\S.*)*", section)
    return match[0] if match else None


def _install_section(config: str) -> str:
    section = _SECTION.search(config)
    return section[0] if section else ""
