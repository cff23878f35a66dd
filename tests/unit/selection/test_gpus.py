import pytest

from xpusetup.selection.gpus import find_gpus, status
from xpusetup.selection.stacks import windows_minimum


@pytest.mark.parametrize(
    ("text", "slugs"),
    [
        ("A770", "arc-a770"),
        ("Intel(R) Arc(TM) A770M Graphics", "arc-a770m"),
        ("Intel(R) Arc(TM) 140V GPU (16GB)", "arc-140v"),
        ("arc_b580", "arc-b580"),
        ("B60", "arc-pro-b60"),
        ("0x56A0", "arc-a770"),
        ("8086:64a0", "arc-130v arc-140v"),
        (r"PCI\VEN_8086&DEV_E20B&REV_00", "arc-b580"),
        ("Intel(R) Data Center GPU Max 1100", "max-1100"),
        ("UHD Graphics 630", "uhd-gen9"),
        ("ffff", "0xffff"),
    ],
)
def test_gpus_are_found_as_people_write_them(matrix, text, slugs):
    assert [gpu.slug for gpu in find_gpus(text, matrix)] == slugs.split()


def test_every_slug_and_name_finds_its_gpu(matrix):
    for gpu in matrix.gpus.gpu:
        assert find_gpus(gpu.slug, matrix) == (gpu,)
        assert all(gpu in find_gpus(name, matrix) for name in gpu.names if "(" not in name)


def test_what_is_unknown_is_inherited(matrix):
    (a770,), (lunar,) = find_gpus("a770", matrix), find_gpus("140v", matrix)
    assert status(a770, "2.8.0", None, "wsl", matrix) == "validated"  # From 2.7.
    assert status(lunar, "2.6.0", None, "linux", matrix) == "validated"  # From 2.7, which is later.
    assert status(a770, "3.0.0", None, "linux", matrix) == "validated"
    assert windows_minimum("2.10.0", matrix) == windows_minimum("2.8.0", matrix) == "32.0.101.6739"
    assert windows_minimum("2.7.1", matrix) is None
