"""The finding ids of a source tree, from the page that is generated from its code."""

import re
from pathlib import Path


def finding_scopes(source: Path) -> dict[str, str]:
    page = (source / "docs/findings.md").read_text(encoding="utf-8")
    return dict(re.findall(r"(?m)^\| `([a-z0-9-]+)` \| (\w+) \|", page))
