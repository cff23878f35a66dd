"""A program that reads a release's `--json` answers can read today's."""

import json

from .compare import losses
from .desk import read_json


def test_the_answer_keeps_its_status_keys_types_and_values(desk, release, case):
    recorded = (release / "answers" / f"{case}.json").read_text(encoding="utf-8")
    released = json.loads(desk.filled(recorded))
    if "findings" in released:  # The machine of the capture had no GPU, and this one may.
        released["findings"] = [
            finding
            for finding in released["findings"]
            if (finding["scope"], finding["severity"]) != ("machine", "error")
        ]
    today = json.loads(desk.play(read_json(release / "cases.json")[case]).stdout)
    assert list(losses(released, today)) == []
