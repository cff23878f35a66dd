"""How `explain` reads its input."""

from pathlib import Path

import pytest

from support.in_process import xpusetup

SITE = r"D:\ai\venv\Lib\site-packages"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "gbk"])
def test_a_file_in_any_encoding_is_quoted(encoding):
    line = f'OSError: [WinError 126] 找不到指定的模块。 Error loading "{SITE}\\torch\\lib\\c10_xpu.dll" or one of its dependencies.'
    Path("error.txt").write_text(
        f"Traceback (most recent call last):\n{line}\n", encoding=encoding, newline="\r\n"
    )
    first = xpusetup("explain", "error.txt", "--json").json["findings"][0]
    assert (first["id"], first["evidence"], first["fix"]) == (
        "runtime-missing",
        [line],
        "`xpusetup repair` installs it.\nTo confirm: xpusetup doctor",
    )


def test_nothing_recognised_is_said_plainly():
    for data in (b"", b"hello", bytes(range(256))):
        assert "Nothing in this text" in xpusetup("explain", stdin=data).out


@pytest.mark.parametrize("split", [str.split, str.splitlines])
def test_the_text_can_be_the_argument(split):
    words = split("AssertionError: Torch not compiled with XPU enabled")
    assert xpusetup("explain", "--json", *words).ids()[0] == "torch-wrong-build"
