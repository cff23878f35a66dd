"""A source build gets the stack's own core, and never another from an index.

uv builds in a temporary environment. A start-up module there makes the core of a real environment
importable as soon as the build asks for it, and an empty wheel answers a build that declares it.
"""

import dataclasses
import json
import shutil
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from xpusetup.model import names
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.versions import label, public
from xpusetup.stacks import frameworks

LABEL = "+provided"
_SCRIPT = Path(__file__).with_name("builds_script.py")
_CORE = frameworks.DEFAULT.core
_PROVIDED = frameworks.DEFAULT.in_role("core", "companion")


@dataclass(frozen=True, kw_only=True)
class BuildEnvironment:
    versions: Mapping[str, str] = field(default_factory=dict)  # Of the core and its companions.
    provider: Interpreter | None = None  # None until some build turns out to need one.

    @classmethod
    def of(cls, stack: Mapping[str, str | None]) -> "BuildEnvironment":
        """A companion with no label is an index's own, which a provided one could be taken for.

        One that the provider lacks is promised all the same: a build then fails only if it imports it.
        """
        provided = [
            each.name for each in _PROVIDED if each is _CORE or label(stack.get(each.name) or "")
        ]
        return cls(versions={name: version for name in provided if (version := stack.get(name))})

    @property
    def version(self) -> str | None:
        """The core's. None if the stack has none."""
        return self.versions.get(_CORE.name)

    @property
    def constraints(self) -> list[str]:
        """No index has these versions."""
        versions = {_CORE.name: "0", **self.versions}
        return [f"{name}=={public(version)}{LABEL}" for name, version in versions.items()]

    def provided_by(self, provider: Interpreter | None) -> "BuildEnvironment":
        return dataclasses.replace(self, provider=provider)


def write_build_environment(
    build: BuildEnvironment, folder: Path, *, links: Path
) -> dict[str, str]:
    """The variables under which uv's builds find it."""
    folder.mkdir()
    shutil.copyfile(_SCRIPT, folder / "sitecustomize.py")
    provider = build.provider
    settings = {
        "modules": [each.module for each in _PROVIDED],
        "sites": [str(site) for site in provider.sites] if provider else [],
        "dlls": str(provider.root / "Library/bin") if provider else "",
    }
    (folder / "build.json").write_text(json.dumps(settings), encoding="ascii")
    for name, version in build.versions.items():
        _write_wheel(name, f"{public(version)}{LABEL}", links)
    return {"PYTHONPATH": str(folder)}


def was_asked_for(folder: Path) -> bool:
    return (folder / "asked").exists()


def _write_wheel(name: str, version: str, links: Path) -> None:
    stem = f"{names.module_of(name)}-{version}"
    info = f"{stem}.dist-info"
    files = {
        f"xpusetup_provides_{names.module_of(name)}.pth": "import sitecustomize; sitecustomize.declared()\n",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in files)
    with zipfile.ZipFile(links / f"{stem}-py3-none-any.whl", "w") as wheel:
        for path, text in files.items():
            wheel.writestr(path, text)
