"""Outcomes as JSON. docs/reference.md describes the keys, which programs rely on."""

import json
from pathlib import Path

from xpusetup.model.errors import XpusetupError
from xpusetup.model.findings import Finding
from xpusetup.model.outcome import Outcome, PackageSummary
from xpusetup.model.plan import Change
from xpusetup.model.urls import redact

SCHEMA = 1


def outcome_json(outcome: Outcome) -> str:
    return json.dumps(_redacted({"schema": SCHEMA, **_keys(outcome)}), indent=2, default=str)


def _keys(outcome: Outcome) -> dict[str, object]:
    result: dict[str, object] = {"ok": outcome.status == 0}
    if outcome.environment:
        result["environment"] = str(Path(outcome.environment).absolute())
    if outcome.findings is not None:
        result["findings"] = [_finding(each) for each in outcome.findings]
    if outcome.stack:
        result["stack"] = vars(outcome.stack)
    if outcome.packages:
        result["packages"] = [_package(each) for each in outcome.packages]
    if outcome.changes is not None:
        result["changes"] = [change_json(each) for each in outcome.changes]
    if outcome.steps:
        result["steps"] = outcome.steps
    if outcome.areas:
        result["areas"] = [vars(area) for area in outcome.areas]
    if outcome.add_ons is not None:
        result["add_ons"] = [
            {"name": name, "loads": loads} for name, loads in outcome.add_ons.items()
        ]
    if outcome.parts:
        result["environments"] = [_keys(each) for each in outcome.parts]
    return {**result, **outcome.data}


def error_json(error: XpusetupError, proposal: Outcome | None) -> str:
    message = "\n".join([error.message, *error.commands])
    data = {"error": {"message": message, "hint": error.hint}}
    findings = error.findings or (proposal.findings if proposal else None)
    return outcome_json(Outcome(status=error.status, findings=findings, data=data))


def _finding(found: Finding) -> dict[str, object]:
    return {
        "id": found.id,
        "severity": found.severity,
        "scope": found.scope,
        "summary": found.summary,
        "evidence": found.evidence,
        "fix": "\n".join(found.fix),
    }


def _package(package: PackageSummary) -> dict[str, object]:
    return {
        "name": package.name,
        "version": package.version,
        "platforms": package.platforms,
        "index": package.index and str(package.index),
    }


def change_json(change: Change) -> dict[str, object]:
    keys: dict[str, object] = {"name": change.name, "from": change.old, "to": change.new}
    if change.reason:
        keys["reason"] = change.reason
    return keys


def _redacted(value: object) -> object:
    if isinstance(value, dict):
        return {key: _redacted(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_redacted(each) for each in value]
    return redact(value) if isinstance(value, str) else value
