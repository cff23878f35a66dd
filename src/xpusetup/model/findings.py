"""What a diagnosis says."""

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

Severity = Literal["error", "warning", "note"]
Scope = Literal["environment", "shell", "machine"]
# What the system lacks, of the things for which `driver` has steps.
Need = Literal["linux driver", "windows driver", "kernel", "access", "passing on"]


@dataclass(frozen=True, kw_only=True)
class Finding:
    id: str
    severity: Severity
    scope: Scope
    summary: str
    evidence: tuple[str, ...] = ()
    fix: tuple[str, ...] = ()  # Its lines: prose, or a `Command`.
    packages: tuple[str, ...] = ()  # The distributions that it is about.
    beyond_repair: bool = False  # Although `repair` fixes others of its id.
    need: Need | None = None


def errors(findings: Iterable[Finding], *, scope: Scope | None = None) -> list[Finding]:
    return [each for each in findings if each.severity == "error" and scope in (None, each.scope)]


def serious(findings: Iterable[Finding]) -> list[Finding]:
    return [each for each in findings if each.severity != "note"]


def with_severity(findings: Iterable[Finding], id: str, severity: Severity) -> list[Finding]:
    """The same findings, with those of one id given another severity."""
    return [
        dataclasses.replace(each, severity=severity) if each.id == id else each for each in findings
    ]


def without_fixes(findings: Iterable[Finding]) -> list[Finding]:
    return [dataclasses.replace(each, fix=()) for each in findings]


def with_id(findings: Iterable[Finding] | None, id: str) -> list[Finding]:
    return [each for each in findings or () if each.id == id]


def ids_of(findings: Iterable[Finding]) -> set[str]:
    return {each.id for each in findings}
