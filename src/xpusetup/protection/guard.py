"""The pip guard: a constraints file that the environment's own pip reads without activation."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from xpusetup.files import path_of, peek
from xpusetup.installer.settings import PIP_CONFIG, pip_settings
from xpusetup.model import names
from xpusetup.model.environment import Guard, Interpreter, Inventory
from xpusetup.model.matrix import Matrix
from xpusetup.model.plan import Fittings
from xpusetup.model.versions import public

_FILE = "constraints.txt"
# A file URL, because pip splits the setting at spaces.
_OURS = rf"file:\S*/{re.escape(names.STATE_FOLDER)}/{re.escape(_FILE)}"
_SECTION = re.compile(r"(?ms)^\[install\][^\n]*\n?(.*?)(?=^\[|\Z)")
_SETTING = re.compile(r"(?m)^constraint\s*[=:].*(?:\n[ \t]+\S.*)*")
_HEADER = "# Written by xpusetup, so that pip keeps the Intel GPU stack. `--no-guard` removes it."


def observe(python: Interpreter, variables: Mapping[str, str]) -> Guard | None:
    url = re.search(_OURS, peek(python.root / PIP_CONFIG))
    if not url:
        return None
    own = python.state / _FILE
    constraints = own if url[0] == own.as_uri() else path_of(url[0])
    text = peek(own)
    included = [own, *map(path_of, re.findall(r"(?m)^-c (file:\S+)", text))]
    pins = dict(re.findall(r"(?m)^([\w.-]+)==(\S+)", text))
    missing = tuple(path for path in included if not path.exists())
    masked = tuple(
        line.removeprefix("-c ") for line in _inherited(python, variables) if line not in text
    )
    return Guard(constraints, pins, missing, masked)


def fittings(
    python: Interpreter,
    inventory: Inventory,
    versions: Mapping[str, str],
    variables: Mapping[str, str],
    matrix: Matrix,
) -> Fittings:
    """The guard for an environment that is about to hold these versions."""
    if python.kind not in ("venv", "conda"):
        return Fittings()
    ipex = matrix.ipex.find(versions.get(names.IPEX, "0"))
    # pip knows no overrides, so pinning those packages would make every install fail.
    held = [n for n in sorted(versions) if matrix.in_stack(n) or names.is_xpu_triton(n)]
    lines = [f"{n}=={versions[n]}" for n in held if not (ipex and n in ipex.overrides)]
    files: dict[Path, str] = {}
    triton = next((versions[name] for name in versions if names.is_xpu_triton(name)), None)
    for name in names.OTHER_TRITONS if triton else ():
        if name in versions or (name != "triton" and not python.windows):
            lines += [] if name in versions else [f"{name}<0"]
        else:  # An empty distribution satisfies the packages that ask for it.
            version = f"{public(triton or '')}+{names.PLACEHOLDER_LABEL}"
            lines.append(f"{name}=={version}")
            files |= _placeholder(python.sites[0], name, version)
    config = _without_guard(peek(python.root / PIP_CONFIG))
    lines += _inherited(python, variables)
    files[python.state / _FILE] = "\n".join([_HEADER, *lines, ""])
    files[python.root / PIP_CONFIG] = _with_guard(config, (python.state / _FILE).as_uri())
    stale = tuple(
        d.info for d in inventory.own if d.placeholder and d.info and d.info / "RECORD" not in files
    )
    changed = {p: t.encode(errors="surrogateescape") for p, t in files.items() if peek(p) != t}
    steps = ("Set pip's guard, so that it keeps the stack",) if changed or stale else ()
    return Fittings(changed, remove=stale, steps=steps)


def removal(python: Interpreter, inventory: Inventory) -> Fittings:
    path = python.root / PIP_CONFIG
    if not re.search(_OURS, peek(path)):
        return Fittings()
    config = _without_guard(peek(path))
    placeholders = tuple(each.info for each in inventory.own if each.placeholder and each.info)
    return Fittings(
        {path: config.encode(errors="surrogateescape")} if config.strip() else {},
        remove=(python.state / _FILE, *placeholders, *([] if config.strip() else [path])),
        steps=("Remove pip's guard",),
    )


def _inherited(python: Interpreter, variables: Mapping[str, str]) -> Iterator[str]:
    """Our setting replaces the constraints that the user set more widely, so include them."""
    if _SETTING.search(_install_section(_without_guard(peek(python.root / PIP_CONFIG)))):
        return  # The environment's own setting replaced them already.
    for prefix in (python.root, None):
        values = pip_settings(variables, prefix).get("constraint", "").split()
        if not any(re.fullmatch(_OURS, value) for value in values):
            yield from (f"-c {v if ':/' in v[2:] else Path(v).absolute().as_uri()}" for v in values)
            return


def _placeholder(site: Path, name: str, version: str) -> dict[Path, str]:
    info = site / f"{names.module_of(name)}-{version}.dist-info"
    summary = "Summary: An empty stand-in from xpusetup. The XPU triton provides the code."
    files = {
        "METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{summary}\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "INSTALLER": "xpusetup\n",
    }
    files["RECORD"] = "".join(f"{info.name}/{file},,\n" for file in [*files, "RECORD"])
    return {info / file: text for file, text in files.items()}


def _install_section(config: str) -> str:
    section = _SECTION.search(config)
    return section[0] if section else ""


def _with_guard(config: str, url: str) -> str:
    """Edit the text itself, so that the user's comments and settings survive."""
    section = _install_section(config)
    if not section:
        return f"{config.rstrip()}\n\n[install]\nconstraint = {url}\n".lstrip()
    if setting := _SETTING.search(section):
        edited = section.replace(setting[0], f"{setting[0]}\n    {url}", 1)
    else:
        header, _, body = section.partition("\n")
        edited = f"{header}\nconstraint = {url}\n{body}"
    return config.replace(section, edited, 1)


def _without_guard(config: str) -> str:
    config = re.sub(rf"(?m)^constraint\s*=\s*{_OURS}[ \t]*(\n(?![ \t]+\S)|\Z)", "", config)
    config = re.sub(rf"\s*{_OURS}", "", config)
    return re.sub(r"(?m)\n?^\[install\]\s*(?=^\[|\Z)", "", config)
