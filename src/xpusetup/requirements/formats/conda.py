"""conda's environment.yml, read as a request for the same packages from a package index."""

import re
from pathlib import Path

import yaml
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from xpusetup.files import read_text
from xpusetup.model.errors import RequestError
from xpusetup.model.tables import CondaNames
from xpusetup.model.text import listing, matches
from xpusetup.requirements.formats.declared import Declared

# channel::name=version=build, or with spaces between them.
_SPECIFICATION = re.compile(
    r"(?:\S+::)?(?P<name>[\w.-]+)\s*"
    r"(?P<version>[<>=!~]*\s*[\w.*+!]+(?:\s*[,|]\s*[<>=!~]*\s*[\w.*+!]+)*)?"
    r"(?:[=\s]\s*(?P<build>\S+))?"
)
# The build of a Python package has `py` in it, as in py310h06a4308_0.
_NATIVE_BUILD = re.compile(r"(?!.*py)\w*h[0-9a-f]{7}_\w+")
_HINT = "An environment.yml has `dependencies:`, and under it a line `- name` for each package."


def read_environment(file: Path, hint: str, names: CondaNames) -> Declared:
    document = _load(file, hint)
    required, native, remarks, python = [], [], [], ""
    for entry in document["dependencies"]:
        if isinstance(entry, dict) and entry.keys() == {"pip"}:
            required += _pip_lines(entry["pip"], file)
            continue
        found = _SPECIFICATION.fullmatch(entry.strip()) if isinstance(entry, str) else None
        if not found:
            shown = entry if isinstance(entry, str) else listing(map(str, _keys(entry)))
            remarks.append(f"`{shown}` ({file}): only conda can read that")
            continue
        name, specifier = canonicalize_name(found["name"]), _specifier(found["version"] or "")
        if name == "python":  # conda's exact release is seldom the one that is installed.
            python = re.sub(r"^==(\d+\.\d+)\..*", r"==\1.*", specifier or "")
        elif matches(name, names.not_python) or (
            name not in names.renamed and _NATIVE_BUILD.fullmatch(found["build"] or "")
        ):
            native.append(found["name"])
        else:
            required.append(names.renamed.get(name, name) + (specifier or ""))
            if specifier is None:
                remarks.append(f"The version in `{entry}` ({file}): only conda can read that")
    if native:
        remarks.append(
            f"{listing(native)} ({file}): these are no Python packages, or come with the stack"
        )
    remarks += [
        f"`{key}` ({file}): for conda alone" for key in ("channels", "variables") if key in document
    ]
    return Declared(file=file, required=required, python=python, remarks=remarks)


def _load(file: Path, hint: str) -> dict[str, list[object]]:
    try:  # This loader leaves every value a text, so that 3.10 does not become 3.1.
        document = yaml.load(read_text(file, hint), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        # Its own message repeats the line, with any password in it.
        mark = getattr(error, "problem_mark", None)
        where = f" in line {mark.line + 1}" if mark else ""
        raise RequestError(f"{file} is not valid YAML{where}", _HINT) from None
    if not (isinstance(document, dict) and isinstance(document.get("dependencies"), list)):
        raise RequestError(f"{file} has no list of `dependencies`", _HINT)
    return document


def _keys(entry: object) -> list[object]:
    return list(entry) if isinstance(entry, dict) else ["a list within the list"]


def _pip_lines(lines: object, file: Path) -> list[str]:
    lines = lines or []
    if not isinstance(lines, list) or not all(isinstance(line, str) for line in lines):
        raise RequestError(f"`pip:` in {file} is not a list of requirements", _HINT)
    return [re.sub(r"^-r\s*file:", "-r ", line) for line in lines]


def _specifier(version: str) -> str | None:
    """None if it has no equal in PEP 440. To conda, `=1.2` means any 1.2."""
    version = version.replace(" ", "")
    if version.strip("=*") == "":
        return ""
    if plain := re.fullmatch(r"(={0,2})(\w[\w.+!]*?)(\.?\*)?", version):
        is_series = plain[3] or (plain[1] != "==" and plain[2].count(".") < 2)
        version = f"=={plain[2]}{'.*' if is_series else ''}"
    try:
        SpecifierSet(version)
    except InvalidSpecifier:
        return None
    return version
