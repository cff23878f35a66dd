import dataclasses
import sys
import tomllib
from pathlib import Path

import pytest
import survey

from standin import Wheel, catalog
from support.machines import fake_level_zero
from support.shell import Env, run, snapshot, xpusetup
from support.tools import PYTHON, ROOT, linux

GPU = ["--gpu", "arc-a770", "--python", PYTHON]
NEXT = {
    **catalog.PUBLISHED["torch"][2],
    "version": "9.1.0+xpu",
    "linux": "manylinux_2_28_x86_64",
    "torchvision": ["7.0.0+xpu", "torch==9.1.0"],
    "torchaudio": ["0.0.1+xpu", "torch==1"],
    "triton": ["future-triton-xpu", "8.0.0"],
}
NEXT["requires"] = [*NEXT["requires"][:-1], "future-triton-xpu~=8.0.0"]


def script(name, *arguments, **options):
    return run(sys.executable, ROOT / "scripts" / f"{name}.py", *arguments, **options)


@pytest.mark.parametrize("metadata", [True, False], ids=["PEP 658", "ranges"])
def test_the_refresh_alone_makes_create_choose_the_next_release(index, own_matrix, metadata):
    index.metadata = metadata
    index.publish("pytorch", catalog.xpu_release(NEXT))
    before, written = snapshot(own_matrix), (own_matrix / "torch.toml").read_text(encoding="utf-8")
    assert '+version = "9.1.0+xpu"' in script("refresh").out
    assert snapshot(own_matrix) == before
    script("refresh", "--write")
    assert not index.downloads
    text = (own_matrix / "torch.toml").read_text(encoding="utf-8")
    assert text.startswith(written)
    release = tomllib.loads(text)["release"][-1]
    assert release["packages"] == {
        "torchvision": "7.0.0+xpu",
        "torchaudio": "2.11.1+xpu",
        "future-triton-xpu": "8.0.0",
    }
    assert release["runtime"]["intel-sycl-rt"] == {"linux": "2025.0.4", "windows": "2025.0.5"}
    assert (release["sources"]["torchaudio"]["confidence"], release["glibc"]) == (
        "inferred",
        ">=2.28",
    )
    assert "windows_driver" not in release
    assert "no release that the matrix lacks" in script("refresh").out
    env = Env.create(*GPU)
    assert (env.installed["torch"], env.created.ids()) == ("9.1.0+xpu", [])
    env.execute("import torchvision")


def test_check_finds_what_the_index_does_not_bear_out(index, own_matrix):
    path = own_matrix / "torch.toml"
    text = path.read_text(encoding="utf-8").split('[[release]]\nversion = "2.8.0')[0]
    path.write_text(text, encoding="utf-8")
    (own_matrix / "ipex.toml").write_text(
        'package = "intel-extension-for-pytorch"\ntitle = "IPEX"\n'
    )
    (own_matrix / "packages.toml").write_text("")
    script("refresh", "--check")
    for old, new in {
        '"0.22.1+xpu"': '"0.23.0+xpu"',
        '"0.10.1"': '"0.10.9"',
        '"3.13"]': '"3.13", "3.14"]',
    }.items():
        text = text.replace(old, new)
    path.write_text(text, encoding="utf-8")
    index.forbidden = {"torchaudio"}
    problems = script("refresh", "--check", status=1).out
    assert "torchvision==0.23.0+xpu has no wheel for Python 3.14 on linux" in problems
    assert "torchaudio-2.7.1+xpu-cp312-cp312-win_amd64.whl answers 403" in problems
    assert "torchvision==0.23.0+xpu does not accept torch 2.7.1+xpu" in problems
    assert "needs intel-pti==0.10.1, not 0.10.9" in problems


FIT = """
[[fit]]
package = "kernels"
beside = { torch = "==2.14.*" }
take = "==1.0.*"
confidence = "verified"
source = "its README"
"""


def test_the_refresh_keeps_the_table_of_packages_current(private, own_matrix):
    table = own_matrix / "packages.toml"
    table.write_text(FIT)
    private(
        Wheel("kernels", "1.1.2", ["intel-sycl-rt>=2026.1"]),
        Wheel("kernels", "1.2", ["intel-sycl-rt>=2027"]),
    )
    problems = script("refresh", "--check", status=1).out
    assert "No row says which kernels fits torch 2.15.0" in problems
    assert "kernels==1.0.* has no release for linux" in problems

    script("refresh", "--write")
    assert table.read_text().startswith(FIT)
    new = tomllib.loads(table.read_text())["fit"][-1]
    assert (new["beside"], new["take"], new["confidence"]) == (
        {"torch": "==2.15.*"},
        "==1.1.*",
        "inferred",
    )
    assert "no release that the matrix lacks" in script("refresh").out


def test_the_survey_counts_only_a_warning_about_the_package_as_having_said_so():
    def result(failure, *findings):
        answer = {"changes": [{"name": "app", "to": "1"}], "findings": findings}
        return survey.judged("app", answer, failure).result

    def found(id, severity, summary):
        return {"id": id, "severity": severity, "summary": summary, "scope": "environment"}

    assert result(None) == "imports"
    assert (
        result("No", found("package-wrong-build", "error", "app 1 is for CUDA"))
        == "fails, and `add` says so"
    )
    assert result("No") == survey.SILENT
    assert result("No", found("package-advice", "note", "About app")) == survey.SILENT
    assert result("No", found("package-downgraded", "warning", "app is old")) == survey.SILENT
    assert result("No", found("package-wrong-build", "error", "lib is for CUDA")) == survey.SILENT


def test_a_release_newer_than_the_matrix_needs_its_flag(index):
    index.publish("pytorch", catalog.xpu_release(NEXT))
    assert "--allow-untested" in xpusetup("create", *GPU, "--torch", "9.1", status=2).err
    options = [*GPU, "--torch", "9.1", "--allow-untested"]
    env = Env.create(*options)
    assert (env.installed["future-triton-xpu"], env.created.json["stack"]["untested"]) == (
        "8.0.0",
        True,
    )
    assert "(untested)" in xpusetup("lock", *options).out
    assert tomllib.loads(Path("pylock.toml").read_text())["tool"]["xpusetup"]["untested"]
    assert (
        "has no XPU build"
        in xpusetup("create", *GPU, "--torch", "9.2", "--allow-untested", status=2).err
    )


@linux
def test_the_hardware_script_writes_results_that_stacks_shows(index, own_matrix):
    broken = [
        w for w in index.wheels["pytorch"].values() if (w.name, w.version) == ("torch", "2.7.0+xpu")
    ]
    index.publish(
        "pytorch",
        [dataclasses.replace(w, files={"torch/__init__.py": "raise OSError"}) for w in broken],
    )
    script(
        "hardware",
        "--gpu",
        "a770",
        "--only",
        "torch 2.7",
        env=fake_level_zero(Path("ze").absolute()),
    )
    text = Path("xpusetup-results.toml").read_text()
    assert "/" not in text
    assert "No results from real GPUs" in xpusetup("stacks").out
    with (own_matrix / "results.toml").open("a") as results:
        results.write(text)
    shown = xpusetup("stacks").out
    assert "torch 2.7.1 passed on arc-a770, Linux" in shown
    assert "torch 2.7.0 failed on arc-a770, Linux" in shown


def test_the_demo():
    shown = script("demo").out
    assert "STAND-IN" in shown
    assert (
        shown.index("[torch-wrong-build]")
        < shown.index("Changes:")
        < shown.index("No problems found.")
    )
