import datetime
import json
import re

import pytest

from support.shell import xpusetup
from support.tools import ROOT, shared
from xpusetup.matrix.load import load_matrix
from xpusetup.records.errors import RequestError
from xpusetup.resolver.gpus import find_gpus, status
from xpusetup.resolver.stacks import windows_minimum


def edit(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new, 1), encoding="utf-8")


def test_it_has_every_gpu_and_release_of_the_published_facts(matrix):
    gpus = json.loads(shared("facts/gpus.json").read_text(encoding="utf-8"))["gpus"]
    assert len(gpus) == 77
    ours = {gpu.slug: set(gpu.pci_ids) for gpu in matrix.gpus.gpu}
    assert all({each["id"] for each in gpu["pci_ids"]} <= ours[gpu["slug"]] for gpu in gpus)
    stacks = json.loads(shared("facts/stacks.json").read_text(encoding="utf-8"))["stacks"]
    for each in stacks:
        if each["kind"] == "ipex":
            assert matrix.ipex.find(each["ipex"]).packages["torch"] == each["torch"]
        elif each["kind"] == "torch" and each["triton"] != "unknown":
            assert matrix.torch.find(each["torch"]).packages["torchvision"] == each["torchvision"]


def test_every_release_and_gpu_names_its_sources(matrix):
    assert all(release.sources["version"] for each in matrix.products for release in each.release)
    assert {name for gpu in matrix.gpus.gpu for name in gpu.sources} <= matrix.gpus.sources.keys()
    assert matrix.torch.find("2.15.0").sources["windows_driver"].confidence == "reported"


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("torch.toml", "sycl = 8", 'sycl = "8"', "`release[2].sycl` must be an integer"),
        ("torch.toml", "sycl = 8", "sicl = 8", "`release[2].sicl` is not a known key (`sycl` is)"),
        (
            "torch.toml",
            '"0.21.0+xpu"',
            '"new"',
            "`release[2].packages.torchvision` is not a valid version",
        ),
        ("ipex.toml", 'title = "IPEX"', "", "`title` is missing"),
        ("gpus.toml", 'torch = "alchemist"', 'torch = "x"', "`gpu[0].torch` names no row"),
        ("support.toml", '"validated"', '"fine"', "`torch.alchemist[0].linux` must be one of"),
        ("matrix.toml", "schema = 1", "schema = 2", "has `schema` 2"),
        ("drivers.toml", "[minimum]", "[minimum", "is not valid TOML"),
    ],
)
def test_a_malformed_matrix_is_refused_with_the_file_and_key(own_matrix, file, old, new, message):
    edit(own_matrix / file, old, new)
    with pytest.raises(RequestError) as refusal:
        load_matrix(own_matrix)
    assert file in refusal.value.message
    assert message in refusal.value.message


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig"])
def test_a_matrix_saved_by_a_windows_editor_is_the_same(own_matrix, matrix, encoding):
    for path in own_matrix.iterdir():
        path.write_text(path.read_text(encoding="utf-8"), encoding=encoding, newline="\r\n")
    assert load_matrix(own_matrix).gpus == matrix.gpus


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


def test_gpus_and_stacks_show_it(matrix):
    assert len(xpusetup("gpus", "--json").json["gpus"]) == len(matrix.gpus.gpu)
    listed = xpusetup("stacks").out
    assert re.search(r"torch 2.15.0 +3.11 to 3.14 +Linux, WSL2, Windows +32.0.101.9033", listed)
    assert "IPEX 2.1.40 on torch 2.1.0.post3: It needs the oneAPI 2024.2.1 toolkit" in listed
    titles = [
        each["title"] for each in xpusetup("stacks", "--gpu", "flex-170", "--json").json["stacks"]
    ]
    assert "IPEX 2.6.10 on torch 2.6.0" in titles
    assert "IPEX 2.8.10 on torch 2.8.0" not in titles


@pytest.mark.parametrize(("days", "told"), [(90, False), (91, True)])
def test_an_old_matrix_says_so(own_matrix, matrix, days, told):
    day = datetime.date.today() - datetime.timedelta(days)
    edit(own_matrix / "matrix.toml", f"date = {matrix.header.date}", f"date = {day}")
    for command in (["stacks"], ["create", "--dry-run", "--gpu", "a770"]):
        assert (f"The matrix is {days} days old" in xpusetup(*command).out) == told


def test_the_code_holds_no_index_url_or_release_of_the_stack():
    for path in (ROOT / "src").rglob("*.py"):
        code = re.sub(r"#.*", "", path.read_text(encoding="utf-8"))
        assert not re.search(r"pytorch\.org|intel\.com|\d\.\d+\+xpu|[aAbB][3-7][1-8]0\b", code), (
            path
        )
