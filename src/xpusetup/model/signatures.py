"""The data with which `explain` reads a text."""

from dataclasses import dataclass

from xpusetup.model.findings import Severity


@dataclass(frozen=True)
class Signature:
    """When every clue in `when` is present and none in `unless`, each cause is possible."""

    when: tuple[str, ...]
    causes: tuple[str, ...]
    unless: tuple[str, ...] = ()
    severity: Severity = "warning"
    weight: int = 1
    summary: str = ""


@dataclass(frozen=True)
class Signatures:
    words: dict[str, tuple[str, ...]]
    phrases: dict[str, tuple[str, ...]]
    patterns: dict[str, str]
    signature: tuple[Signature, ...]
