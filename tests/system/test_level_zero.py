from support.tools import from_conda, linux
from xpusetup.machine import level_zero


@linux
def test_the_real_loader_with_no_driver():
    probe = level_zero.probe({"LD_LIBRARY_PATH": str(from_conda("level-zero=1.21.2") / "lib")})
    assert (probe.outcome, probe.detail) == ("failed", "zeInit returned 0x78000001")
