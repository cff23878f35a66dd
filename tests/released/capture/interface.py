"""The names that a release promised, from its command line and its own docs."""

import json
import re
from pathlib import Path

from ..desk import Desk
from ..findings import finding_scopes

EXPORTS = "import json, xpusetup; print(json.dumps(xpusetup.__all__))"


def interface(desk: Desk, source: Path) -> dict:
    reference = (source / "docs/reference.md").read_text(encoding="utf-8")
    script = Path(__file__).with_name("commands_script.py")
    statuses = re.findall(r"(?m)^\| (\d+) \|", _section(reference, "Exit status"))
    return {
        "commands": json.loads(desk.run(desk.python, "-P", script).stdout),
        "variables": re.findall(r"`([A-Z_]+)`", _section(reference, "Variables")),
        "statuses": [int(status) for status in statuses],
        "findings": finding_scopes(source),
        "exports": json.loads(desk.run(desk.python, "-c", EXPORTS).stdout),
    }


def _section(page: str, title: str) -> str:
    return page.partition(f"\n## {title}\n")[2].partition("\n## ")[0]
