import pytest

from xpusetup.model.text import quote


@pytest.mark.parametrize(
    ("text", "cmd", "powershell"),
    [
        (r"C:\env", r"C:\env", r"C:\env"),
        ("R&D (1)", '"R&D (1)"', '"R&D (1)"'),
        ("torch>=2", '"torch>=2"', '"torch>=2"'),
        ("a,b", '"a,b"', '"a,b"'),
        ("my env\\", r'"my env\\"', r'"my env\\"'),
        ("Ann's $env", '"Ann\'s $env"', "'Ann''s $env'"),
        ("%TEMP%", '""^%"TEMP"^%""', '"%TEMP%"'),
    ],
)
def test_an_argument_is_quoted_for_the_users_shell(text, cmd, powershell):
    assert (quote(text, "cmd"), quote(text, "powershell")) == (cmd, powershell)
