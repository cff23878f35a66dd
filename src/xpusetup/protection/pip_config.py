"""The guard's setting in pip's own file. The text is edited, so that the user's comments survive."""

import re
from typing import Literal

from xpusetup.model.names import GUARD_URL

# pip has one value for each setting. So where the user has a `constraint`, ours comes in through
# a `requirement`: a file that holds nothing but `-c constraints.txt`.
Setting = Literal["constraint", "requirement"]
CONSTRAINTS = "constraints.txt"
FILES: dict[Setting, str] = {"constraint": CONSTRAINTS, "requirement": "guard.txt"}
_SECTION = re.compile(r"(?ms)^\[install\][^\n]*\n?(.*?)(?=^\[|\Z)")


def guard_url(config: str) -> str | None:
    match = re.search(GUARD_URL, config)
    return match[0] if match else None


def has_constraint(config: str) -> bool:
    return bool(_find("constraint", _install_section(config)))


def with_guard(config: str, setting: Setting, url: str) -> str:
    section = _install_section(config)
    if not section:
        return f"{config.rstrip()}\n\n[install]\n{setting} = {url}\n".lstrip()
    if present := _find(setting, section):
        edited = section.replace(present, f"{present}\n    {url}", 1)
    else:
        header, _, body = section.partition("\n")
        edited = f"{header}\n{setting} = {url}\n{body}"
    return config.replace(section, edited, 1)


def without_guard(config: str) -> str:
    whole_line = rf"(?m)^(constraint|requirement)\s*=\s*{GUARD_URL}[ \t]*(\n(?![ \t]+\S)|\Z)"
    config = re.sub(whole_line, "", config)
    config = re.sub(rf"\s*{GUARD_URL}", "", config)
    return re.sub(r"(?m)\n?^\[install\]\s*(?=^\[|\Z)", "", config)


def _find(setting: Setting, section: str) -> str | None:
    match = re.search(rf"(?m)^{setting}\s*[=:].*(?:\n[ \t]+\S.*)*", section)
    return match[0] if match else None


def _install_section(config: str) -> str:
    section = _SECTION.search(config)
    return section[0] if section else ""
