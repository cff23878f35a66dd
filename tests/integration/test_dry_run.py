"""What `create --dry-run` chooses, and why. It asks uv for the installed Pythons."""

import datetime
import re

import pytest

from support.in_process import xpusetup
from xpusetup.stacks.matrix.load import load_matrix

IPEX = "intel-extension-for-pytorch"
NEWEST = load_matrix().products["torch"].newest.version


def plan(options, status=0):
    words = options.split()
    defaults = [] if "--gpu" in words else ["--gpu", "arc-a770"]
    defaults += [] if "--platform" in words else ["--platform", "linux"]
    return xpusetup("create", "--dry-run", "--json", *defaults, *words, status=status)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", {"torch": NEWEST}),
        (
            "--torch 2.15",
            {"torch": "2.15.0+xpu", "torchvision": "0.29.2+xpu", "triton-xpu": "3.9.0"},
        ),
        ("--ipex", {IPEX: "2.8.10+xpu", "torch": "2.8.0+xpu"}),
        ("--ipex --torch 2.6", {IPEX: "2.6.10+xpu", "intel-sycl-rt": "2025.0.4"}),
        ("--ipex --torch 2.7", {"torch": "2.7.0+xpu"}),
        ("--ipex --torch 2.5", {"torch": "2.5.1+cxx11.abi"}),
        ("--ipex --gpu flex-170", {IPEX: "2.6.10+xpu"}),
        ("--platform windows --driver 32.0.101.8801", {"torch": "2.14.1+xpu"}),
        ("--platform windows --driver 32.0.101.8801 --torch 2.15", {"torch": "2.15.0+xpu"}),
        ("--platform windows --torch 2.7", {"intel-sycl-rt": "2025.0.5"}),
        ("--python 3.10", {"torch": "2.14.1+xpu"}),
        ("--python 3.14.1", {"torch": "2.14.0+xpu"}),
        (
            "--with torch==2.7.1+cu121 --with torchaudio",
            {"torch": "2.7.1+xpu", "torchaudio": "2.7.1+xpu"},
        ),
        ("--with Torch<2.10", {"torch": "2.9.1+xpu"}),
        ("--with torchvision==0.23.0", {"torch": "2.8.0+xpu"}),
        ("--with intel-sycl-rt==2025.1.1", {"torch": "2.8.0+xpu"}),
        ("--torch 2.15 --with torchvision==0.29.1", {"torchvision": "0.29.1+xpu"}),
        ("--with torch==2.6.0;sys_platform=='darwin'", {"torch": NEWEST}),
        (
            "--with https://example.invalid/torch-2.8.0%2Bcu128-cp312-cp312-linux_x86_64.whl",
            {"torch": "2.8.0+xpu"},
        ),
        ("--with tensorflow", {"intel-extension-for-tensorflow": "2.15.0.3"}),
        ("--with tensorflow==2.15.0", {"tensorflow": "2.15.0"}),
        *(
            (f"--with {s}", {"torch": "2.6.0+xpu", "ipex-llm": "2.2.0"})
            for s in ("ipex-llm[xpu_2.6]", "IPEX_LLM[XPU-2-6]")
        ),
    ],
)
def test_the_choice(options, expected, index):
    result = plan(options)
    assert expected.items() <= result.versions.items()
    assert not index.requests


@pytest.mark.parametrize(
    ("options", "message", "hint"),
    [
        (
            "--ipex --torch 2.15",
            "`--ipex` and `--torch 2.15` clash",
            "--ipex --platform linux --torch 2.8",
        ),
        ("--ipex --python 3.14", "`--ipex` works with Python 3.9 to 3.13", "--python 3.13"),
        ("--gpu iris-xe", "No stack can support the Iris Xe", "--allow-unsupported-gpu"),
        (
            "--gpu iris-xe --platform windows",
            "No stack can support the Iris Xe",
            "--allow-unsupported-gpu",
        ),
        (
            "--framework tensorflow --platform windows",
            "cannot run on native Windows",
            "--platform wsl",
        ),
        ("--gpu arc-a707", "not a GPU that xpusetup knows", "`arc-a770`"),
        ("--gpu A707", "not a GPU that xpusetup knows", "`arc-a770`"),
        ("--with torch==2.3.1", "No stack has", "--torch 2.6"),
        ("--torch 9.1", "No stack has", "--allow-untested"),
        ("--torch new", "is not a version", "xpusetup stacks"),
        ("--ipex --torch 2.1", "needs the oneAPI 2024.2.1 toolkit", "--torch 2.5"),
        ("--ipex --torch 2.5 --platform windows", "conda's libuv", "--torch 2.6"),
        ("--with ipex-llm[xpu_arc]", "built on IPEX 2.3.110", "ipex-llm[xpu-2-6]"),
        ("--framework tensorflow --ipex", "cannot coexist", "drop `--ipex`"),
    ],
)
def test_a_clash_is_told_with_the_nearest_request(options, message, hint):
    error = plan(options, status=2).json["error"]
    assert message in error["message"]
    assert hint in error["hint"]


def test_the_output_says_what_held_the_stack_back():
    result = plan("--platform windows --driver 32.0.101.8801")
    assert "32.0.101.8801 holds it back" in result.json["stack"]["reasons"][-1]
    assert "32.0.101.9033" in result.finding("driver-too-old")["summary"]
    assert plan("--ipex").ids("note").count("project-archived") == 1


@pytest.mark.parametrize("options", ["", "--torch 2.7", "--torch 2.15", "--ipex"])
def test_a_warning_about_the_driver_speaks_only_of_the_chosen_torch(options):
    result = plan(f"--platform windows --driver 32.0.101.8801 {options}")
    chosen = result.versions["torch"].removesuffix("+xpu")
    warnings = [each for each in result.json["findings"] if each["id"] == "driver-too-old"]
    assert bool(warnings) == (options in ("", "--torch 2.15"))
    for warning in warnings:
        assert re.findall(r"torch ([\d.]+\d)", warning["summary"]) == [chosen]


def test_warnings_about_the_gpu_and_its_driver():
    for options in ("--gpu flex-170", "--gpu 0xffff", "--framework tensorflow"):
        assert plan(options).ids(machine=True) == ["gpu-untested"]
    assert set(plan("--gpu uhd-770 --allow-unsupported-gpu").ids(machine=True)) == {
        "gpu-unsupported"
    }
    assert "driver-known-bad" in plan("--platform windows --driver 31.0.101.4885").ids(machine=True)
    assert "driver-too-old" in plan("--gpu b580 --driver 23.43.27642").ids(machine=True)


def test_packages_outside_the_matrix_make_the_choice_provisional():
    assert plan("--with numpy").json["stack"]["provisional"]
    assert not plan("--with torchaudio").json["stack"]["provisional"]


def test_torch_overrides_a_pin_and_says_so():
    result = plan(
        "--torch 2.8 --with torch==2.3.1 --with torchaudio==2.3.1 --with intel-sycl-rt==2024.2.1"
    )
    assert result.versions["torchaudio"] == "2.8.0+xpu"
    assert len(result.finding("pin-overridden")["evidence"]) == 3


def edit(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new, 1), encoding="utf-8")


@pytest.mark.parametrize(("days", "told"), [(90, False), (91, True)])
def test_an_old_matrix_says_so(own_matrix, matrix, days, told):
    day = datetime.date.today() - datetime.timedelta(days)
    edit(own_matrix / "matrix.toml", f"date = {matrix.header.date}", f"date = {day}")
    for command in (["stacks"], ["create", "--dry-run", "--gpu", "a770"]):
        assert (f"The list of releases is {days} days old" in xpusetup(*command).out) == told
