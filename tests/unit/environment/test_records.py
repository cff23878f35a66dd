"""What an installer left in a dist-info, whole or damaged."""

import pytest

from xpusetup.environment.distributions import read_direct
from xpusetup.environment.files import record_rows


@pytest.mark.parametrize("damage", ["", "half a row,sha", "a,b,c,d", "x" * 200_000], ids=len)
def test_the_rows_around_a_damaged_one_are_read(damage):
    text = f'a.py,sha256=x,1\n{damage}\n"b,c.py",,\n'
    assert list(record_rows(text)) == [("a.py", "sha256=x", "1"), ("b,c.py", "", "")]


@pytest.mark.parametrize("text", ["", "\0\0", "[]", "null", '{"url": 1}', '{"vcs_info": {}}'])
def test_a_damaged_direct_url_is_passed_over(tmp_path, text):
    (tmp_path / "direct_url.json").write_text(text)
    assert read_direct(tmp_path) is None
