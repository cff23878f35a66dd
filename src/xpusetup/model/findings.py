"""What a diagnosis says."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

Severity = Literal["error", "warning", "note"]
Scope = Literal["environment", "shell", "machine"]


@dataclass(frozen=True)
class Finding:
    id: str
    severity: Severity
    scope: Scope
    summary: str
    evidence: tuple[str, ...] = ()
    fix: str = ""
    packages: tuple[str, ...] = ()  # The distributions at fault, for `repair`.


def errors(findings: Iterable[Finding], scope: Scope | None = None) -> list[Finding]:
    return [f for f in findings if f.severity == "error" and scope in (None, f.scope)]
