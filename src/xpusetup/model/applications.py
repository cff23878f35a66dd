"""applications.toml, and a folder that holds one of its applications."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from xpusetup.model.terms import Confidence, SpecifierText
from xpusetup.model.versions import Platform


@dataclass(frozen=True, kw_only=True)
class Application:
    """Its paths start from its own folder. One that comes in two layouts has a row for each."""

    slug: str
    title: str
    marks: tuple[str, ...]  # A folder that has all of these holds it.
    start: tuple[str, ...]
    environments: tuple[str, ...] = (".venv",)  # Where it looks for one. The first is made.
    portable: str = ""  # The name of its folder inside a portable build.
    python: SpecifierText | dict[Platform, SpecifierText] | None = None
    requirements: tuple[str, ...] = ()  # Files.
    packages: tuple[str, ...] = ()  # What it needs besides, each as a line of such a file.
    needs: dict[str, str] = field(default_factory=dict)  # Files, each with how to get it.
    add_ons: tuple[str, ...] = ()  # Patterns for the requirements files of what users add to it.
    add_ons_off: tuple[str, ...] = ()  # Patterns for the folders of those that are switched off.
    variables: dict[str, str] = field(default_factory=dict)  # For its start.
    intel: Literal["supported", "outdated", "none"] = "supported"
    advice: str = ""
    confidence: Confidence = "inferred"
    source: str = ""

    def python_on(self, platform: Platform) -> str:
        if isinstance(self.python, dict):
            return self.python.get(platform, "")
        return self.python or ""


@dataclass(frozen=True, kw_only=True)
class ApplicationTable:
    application: tuple[Application, ...] = ()


@dataclass(frozen=True)
class Checkout:
    application: Application
    folder: Path

    @property
    def title(self) -> str:
        return self.application.title

    def is_add_on_file(self, file: Path) -> bool:
        """Whether an add-on's requirements lie there, or once did."""
        patterns = self.application.add_ons
        return any(map(file.match, patterns))
