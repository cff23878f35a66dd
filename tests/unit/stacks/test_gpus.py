import re

import pytest

from xpusetup.model.errors import RequestError
from xpusetup.model.machine import Device
from xpusetup.stacks import frameworks
from xpusetup.stacks.gpus import device_name, find_gpus
from xpusetup.stacks.stack import Pin
from xpusetup.stacks.support import windows_minimum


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


@pytest.mark.parametrize(
    ("pci_id", "reported", "name"),
    [
        ("56a0", "Intel(R) Graphics [0x56a0]", "Arc A770"),
        ("64a0", "Intel(R) Arc(TM) 140V GPU (16GB)", "Arc 140V"),
        ("ffff", "Intel(R) Arc(TM) Z999 Graphics", "Intel(R) Arc(TM) Z999 Graphics"),
    ],
)
def test_a_device_has_the_matrixs_name_or_else_the_drivers(matrix, pci_id, reported, name):
    device = Device(pci_id=pci_id, name=reported, integrated=False, driver="1.3.24595")
    assert device_name(device, matrix) == name


def test_what_is_unknown_is_inherited(matrix):
    def status(name, torch, system):
        (gpu,) = find_gpus(name, matrix)
        return frameworks.named("torch").gpu_status(gpu, {"torch": torch}, system, matrix)

    def driver(torch):
        return windows_minimum(Pin("torch", torch), matrix)

    assert status("a770", "2.8.0", "wsl") == "validated"  # From 2.7.
    assert status("140v", "2.6.0", "linux") == "validated"  # From 2.7, which is later.
    assert status("a770", "3.0.0", "linux") == "validated"
    assert driver("2.10.0") == driver("2.8.0") == "32.0.101.6739"
    assert driver("2.7.1") is None


@pytest.mark.parametrize(
    ("text", "slug"),
    [
        ("Ultra 7 258V", "arc-140v"),
        ("Intel(R) Core(TM) Ultra 7 258V", "arc-140v"),
        ("Intel® Core™ Ultra 5 226V Processor", "arc-130v"),
        ("core-ultra-9-288v", "arc-140v"),
        ("ultra7258v", "arc-140v"),
        ("258v", "arc-140v"),
        ("Core Ultra 7 155H", "arc-meteor-lake"),
        ("Ultra 7 155U", "graphics-meteor-lake-u"),
        ("Ultra 9 285H", "arc-140t"),
        ("Ultra 9 285K", "graphics-arrow-lake-s"),
        ("Ultra 9 275HX", "graphics-arrow-lake-s"),
        ("Core Ultra X7 358H", "arc-b390"),
        ("11th Gen Intel(R) Core(TM) i7-1165G7 @ 2.80GHz", "iris-xe-tiger-lake"),
    ],
)
def test_a_processor_stands_for_its_gpu(matrix, text, slug):
    assert [gpu.slug for gpu in find_gpus(text, matrix)] == [slug]


@pytest.mark.parametrize("text", ["Ultra 7 265KF", "Core i5-12400F", "Ultra 7", "Ryzen 7 255H"])
def test_no_gpu_is_made_up_for_a_processor(matrix, text):
    with pytest.raises(RequestError):
        find_gpus(text, matrix)


@pytest.mark.parametrize(
    ("text", "slugs"),
    [
        ("Gunnir Arc A750 Photon 8G OC", "arc-a750"),
        ("b580 asrock", "arc-b580"),
        ("ASRock Intel Arc B570 Challenger 10GB OC", "arc-b570"),
        ("Acer Predator BiFrost Intel® Arc™ A770 OC 16 GB", "arc-a770"),
        ("Sparkle A380 ELF 6G", "arc-a380"),
        ("Intel Arc A770 Limited Edition", "arc-a770"),
        ("A770LE", "arc-a770"),
        ("A770-16G", "arc-a770"),
        ("MAXSUN Arc Pro B60 Dual 48G Turbo", "arc-pro-b60"),
        ("Arc Pro B390 graphics card", "arc-pro-b390"),
        ("arc750", "arc-a750"),
        ("Intel Arc 770 16GB", "arc-a770"),
        ("DG2 [Arc A380]", "arc-a380"),
        (
            "03:00.0 VGA compatible controller: Intel Corporation DG2 [Arc A770] (rev 08)",
            "arc-a770",
        ),
        ("Intel Corporation Battlemage G21 [Arc B580] (prog-if 00 [VGA controller])", "arc-b580"),
        ("Intel Corporation Device e20b", "arc-b580"),
        ("DG2 [Arc Pro A40/A50]", "arc-pro-a40 arc-pro-a50"),
        ("Lunar Lake [Intel Arc Graphics 130V / 140V] (rev 04)", "arc-130v arc-140v"),
        ("Meteor Lake-P [Intel Arc Graphics]", "arc-meteor-lake"),
        ("TigerLake-LP GT2 [Iris Xe Graphics]", "iris-xe-tiger-lake"),
        ("CoffeeLake-S GT2 [UHD Graphics 630]", "uhd-gen9"),
        ("Mesa Intel(R) Arc(tm) A770 Graphics (DG2)", "arc-a770"),
        ("Mesa Intel(R) Arc(tm) B580 Graphics (BMG G21)", "arc-b580"),
        ("Ultra 7 155 H", "arc-meteor-lake"),
        ("Ultra 7 265 K", "graphics-arrow-lake-s"),
        ("Core i7-12700K with an Arc A770", "arc-a770"),
        ("Ryzen 5 5600, AMD board, Arc B580", "arc-b580"),
        ("NUC12 Arc A770 M 16G", "arc-a770m"),
        ("Arc A770 Laptop GPU", "arc-a770m"),
        ("Arc 140V laptop", "arc-140v"),
    ],
)
def test_a_model_is_found_among_the_words_that_people_copy(matrix, text, slugs):
    assert [gpu.slug for gpu in find_gpus(text, matrix)] == slugs.split()


@pytest.mark.parametrize(
    "text",
    [
        *("arc580", "arc 370", "Arc 140", "Gunnir Arc A790", "Gunnir Arc A7500", "Arc A750 M"),
        *("NVIDIA A40", "PNY A40 48GB", "GeForce GTX 770", "Radeon RX 580", "ASRock B550 Pro4"),
        "Adreno A750",
        *(
            "Ultra 7 265 KF",
            "Mesa Intel(R) Arc(tm) Graphics (LNL)",
            "Battlemage G31 [Intel Graphics]",
        ),
    ],
)
def test_no_gpu_is_taken_for_another(matrix, text):
    with pytest.raises(RequestError):
        find_gpus(text, matrix)


def test_words_around_a_name_never_change_its_gpu(matrix):
    for gpu in matrix.gpus.gpu:
        for name in (name for name in gpu.names if re.fullmatch(r"[\w ]+ \w?\d+\w*", name)):
            assert find_gpus(f"Gunnir {name} Photon 8G OC", matrix) == find_gpus(name, matrix), name
