import json
import re
import shutil

import pytest

from support.tools import ROOT, shared
from xpusetup.model.errors import RequestError
from xpusetup.stacks.matrix.load import load_matrix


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
            assert (
                matrix.products["intel-extension-for-pytorch"].find(each["ipex"]).packages["torch"]
                == each["torch"]
            )
        elif each["kind"] == "torch" and each["triton"] != "unknown":
            assert (
                matrix.products["torch"].find(each["torch"]).packages["torchvision"]
                == each["torchvision"]
            )


def test_every_release_and_gpu_names_its_sources(matrix):
    assert all(
        release.sources["version"] for each in matrix.products.values() for release in each.release
    )
    assert {name for gpu in matrix.gpus.gpu for name in gpu.sources} <= matrix.gpus.sources.keys()
    assert (
        matrix.products["torch"].find("2.15.0").sources["windows_driver"].confidence == "reported"
    )


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("torch.toml", "sycl = 8", 'sycl = "8"', "`release[2].sycl` is wrong: Expected `int`"),
        ("torch.toml", "sycl = 8", "sicl = 8", "`release[2].sicl` is not a known key (`sycl` is)"),
        (
            "torch.toml",
            '"0.21.0+xpu"',
            '"new"',
            "`release[2].packages.torchvision` is not a valid version",
        ),
        ("ipex.toml", 'title = "IPEX"', "", "missing required field `title`"),
        ("gpus.toml", 'torch = "alchemist"', 'torch = "x"', "`gpu[0].torch` names no row"),
        ("support.toml", '"validated"', '"fine"', "`torch.alchemist[0].linux` must be one of"),
        ("matrix.toml", "schema = 1", "schema = 2", "has `schema` 2"),
        ("packages.toml", 'linux = "pytorch-cpu"', 'linux = "cpu"', "index.linux` names no index"),
        (
            "packages.toml",
            'take = "==0.2.*"',
            'take = "two"',
            ".take` is not a valid version",
        ),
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


def test_a_matrix_in_the_ten_released_files_gets_the_rest_from_the_shipped_one(matrix, tmp_path):
    (released,) = {
        path.parent for path in ROOT.glob("tests/released/0351dc6/stored/matrix/**/torch.toml")
    }
    folder = shutil.copytree(released, tmp_path / "team")
    assert len(list(folder.iterdir())) == 10
    edit(folder / "matrix.toml", '"xformers", ', "")
    team = load_matrix(folder)
    assert team.packages == matrix.packages
    assert team.products["jax-oneapi-plugin"].find("0.11.2")
    assert team.header.indexes.keys() == matrix.header.indexes.keys()
    assert (team.is_cuda_only("xformers"), team.is_cuda_only("cupy")) == (False, True)


def test_a_teams_mirror_stands_in_for_the_indexes_beside_it(own_matrix):
    path = own_matrix / "matrix.toml"
    text = re.sub(r"(?m)^pytorch-.*\n", "", path.read_text(encoding="utf-8"))
    path.write_text(re.sub(r"(?m)^pytorch = .*", 'pytorch = "https://a.invalid/torch/xpu/"', text))
    indexes = load_matrix(own_matrix).header.indexes
    assert indexes["pytorch-cpu"] == "https://a.invalid/torch/cpu"
    assert indexes["pytorch-nightly"] == "https://a.invalid/torch/nightly/xpu"


def test_the_code_holds_no_index_url_or_release_of_the_stack():
    for path in (ROOT / "src").rglob("*.py"):
        code = re.sub(r"#.*", "", path.read_text(encoding="utf-8"))
        assert not re.search(r"pytorch\.org|intel\.com|\d\.\d+\+xpu|[aAbB][3-7][1-8]0\b", code), (
            path
        )
