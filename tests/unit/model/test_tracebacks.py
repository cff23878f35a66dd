import traceback

import pytest

from xpusetup.model.tracebacks import tracebacks_in


def printed(code):
    try:
        exec(compile(code, "/env/lib/site-packages/user/part.py", "exec"), {})
    except Exception:
        return traceback.format_exc()


WRAPPED = "try:\n import rare\nexcept ImportError as error:\n raise RuntimeError('no') from error"
SECOND_TRY = "try:\n import rare\nexcept ImportError:\n import rarer"
FORMS = {
    "plain": lambda text: text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "timed": lambda text: "".join(f"[2026-05-01 10:00:00.123] {x}" for x in text.splitlines(True)),
    "quoted": lambda text: "".join(f"> {line}" for line in text.splitlines(True)),
    "coloured": lambda text: text.replace("Error", "Error\x1b[0m"),
    "among others": lambda text: f"Starting: now\n{text}Goodbye: all\n",
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("code", "missing", "mismatched"),
    [
        ("import rare", "rare", ""),
        ("import json.gone", "json.gone", "json"),
        ("from json import gone", "", "json"),
        ("import json; json.gone", "", "json"),
        (WRAPPED, "rare", ""),
        (SECOND_TRY, "rarer", ""),
        ("class Odd(Exception): pass\nraise Odd('two\\nlines')", "", ""),
    ],
)
def test_an_error_is_read_as_python_printed_it(form, code, missing, mismatched):
    (found,) = tracebacks_in(FORMS[form](printed(code)))
    assert (found.missing_module, found.mismatched_module) == (missing, mismatched)
    assert found.raised_in == "user.part"


def test_each_of_a_logs_errors_is_its_own():
    log = f"{printed('import one')}\nsome line\n{printed('import two')}"
    assert [each.missing_module for each in tracebacks_in(log)] == ["one", "two"]
