"""The guard's setting in pip's own file. The text is edited, so that the user's comments survive."""

import re

from xpusetup.model import names

CONSTRAINTS = "constraints.txt"
# A file URL, because pip splits the setting at spaces.
OUR_URL = rf"file:\S*/{re.escape(names.STATE_FOLDER)}/{re.escape(CONSTRAINTS)}"
_SECTION = re.compile(r"(?ms)^\[install\][^\n]*\n?(.*?)(?=^\[|\Z)")
_SETTING = re.compile(r"(?m)^constraint\s*[=:].*(?:\n[ \t]+\S.*)*")


def guard_url(config: str) -> str | None:
    match = re.search(OUR_URL, config)
    return match[0] if match else None


def has_constraint(config: str) -> bool:
    return bool(_SETTING.search(_install_section(config)))


def with_guard(config: str, url: str) -> str:
    section = _install_section(config)
    if not section:
        return f"{config.rstrip()}\n\n[install]\nconstraint = {url}\n".lstrip()
    if setting := _SETTING.search(section):
        edited = section.replace(setting[0], f"{setting[0]}\n    {url}", 1)
    else:
        header, _, body = section.partition("\n")
        edited = f"{header}\nconstraint = {url}\n{body}"
    return config.replace(section, edited, 1)


def without_guard(config: str) -> str:
    config = re.sub(rf"(?m)^constraint\s*=\s*{OUR_URL}[ \t]*(\n(?![ \t]+\S)|\Z)", "", config)
    config = re.sub(rf"\s*{OUR_URL}", "", config)
    return re.sub(r"(?m)\n?^\[install\]\s*(?=^\[|\Z)", "", config)


def _install_section(config: str) -> str:
    section = _SECTION.search(config)
    return section[0] if section else ""
