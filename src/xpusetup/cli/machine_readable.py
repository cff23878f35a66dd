"""Outcomes as JSON. docs/reference.md describes the keys, which programs rely on."""

import json
from pathlib import Path

from xpusetup.model.errors import XpusetupError
from xpusetup.model.outcome import Outcome
from xpusetup.model.text import redact

SCHEMA = 1


def outcome_json(outcome: Outcome) -> str:
    result: dict[str, object] = {"schema": SCHEMA, "ok": outcome.status == 0}
    if outcome.environment:
        result["environment"] = str(Path(outcome.environment).absolute())
    if outcome.findings is not None:
        keys: tuple[str, ...] = ("id", "severity", "scope", "summary", "evidence")
        result["findings"] = [
            {key: getattr(each, key) for key in keys} | {"fix": "\n".join(each.fix)}
            for each in outcome.findings
        ]
    if outcome.stack:
        result["stack"] = vars(outcome.stack)
    if outcome.packages:
        keys = ("name", "version", "platforms", "index")
        result["packages"] = [
            {key: getattr(each, key) for key in keys} for each in outcome.packages
        ]
    if outcome.changes is not None:
        result["changes"] = [
            {
                "name": each.name,
                "from": each.old,
                "to": each.new,
                **({"reason": each.reason} if each.reason else {}),
            }
            for each in outcome.changes
        ]
    if outcome.steps:
        result["steps"] = outcome.steps
    if outcome.areas:
        result["areas"] = [vars(area) for area in outcome.areas]
    return json.dumps(_redacted({**result, **outcome.data}), indent=2, default=str)


def error_json(error: XpusetupError, plan: Outcome | None) -> str:
    data = {"error": {"message": error.message, "hint": error.hint}}
    findings = error.findings or (plan.findings if plan else None)
    return outcome_json(Outcome(status=error.status, findings=findings, data=data))


def _redacted(value: object) -> object:
    if isinstance(value, dict):
        return {key: _redacted(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_redacted(each) for each in value]
    return redact(value) if isinstance(value, str) else value
