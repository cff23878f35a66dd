"""One requirement, as a user or a file has written it."""

import dataclasses
import os
import re

from packaging.requirements import InvalidRequirement, Requirement

from xpusetup.applications.local import with_plain_path
from xpusetup.model.errors import RequestError
from xpusetup.model.request import Line
from xpusetup.model.urls import HASH_FRAGMENT, hashes_in, redact, with_password_encoded
from xpusetup.model.variables import expanded

_MOST_BRACKETS = 50
_FILES = (".txt", ".in", ".toml", ".yml", ".yaml", "setup.py", "setup.cfg")
EDITABLE = ("-e", "--editable")
HINT = "Write a requirement as `name`, `name>=1.2`, `name @ URL` or a path."


def parse_argument(text: str, *, option: str = "") -> Line:
    """A requirement on the command line, where the name of a file can be mistaken for one."""
    line = parse_line(text.strip(), option=option)
    is_text_file = text.lower().endswith(".txt") or (text.endswith(_FILES) and os.path.isfile(text))  # noqa: PTH113
    if is_text_file and "://" not in text:
        hint = "Put `-r` before each requirements file."
        raise RequestError(f"{line} names a file, where a package is expected", hint)
    return line


def parse_line(text: str, *, option: str = "", place: str = "", constraint: bool = False) -> Line:
    text = with_password_encoded(expanded(text, os.environ))
    hashes = hashes_in(text)
    if "://" not in text:  # In a path, it would pass for a part of the file's name.
        text = HASH_FRAGMENT.sub("", text)
    line = Line(text, option=option, place=place, constraint=constraint, hashes=hashes)
    if "\n" in text or "\r" in text or text.count("(") > _MOST_BRACKETS:
        raise RequestError(f"{place or 'A requirement'} is not one plain requirement", HINT)
    # uv would quote such a line in pieces, where a password is no longer to be recognised.
    if "://" not in text and "file:" not in text and "@" in text and redact(text) != text:
        raise RequestError(f"{line} has a URL without its scheme", "Start it with https://.")
    target = text.partition(";")[0]
    archive = target.rstrip().endswith((".whl", ".tar.gz", ".zip")) and "@" not in target
    if text.startswith(EDITABLE) or archive:
        return with_plain_path(line)
    try:
        return dataclasses.replace(line, requirement=Requirement(text))
    except InvalidRequirement as error:
        if re.match(r"\.|[^=<>\s]*[/\\]", text) and not text.startswith("-"):
            return with_plain_path(line)
        problem = str(error).splitlines()[0]
        raise RequestError(f"{line} is not a requirement: {problem}", HINT) from None
