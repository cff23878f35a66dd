import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.specifiers import SpecifierSet

from support.shell import xpusetup
from xpusetup.install.requirements import gather
from xpusetup.matrix.load import load_matrix
from xpusetup.records.errors import RequestError
from xpusetup.records.request import Request, Target
from xpusetup.resolver.choose import choose
from xpusetup.resolver.gpus import stack_status
from xpusetup.resolver.stacks import all_stacks
from xpusetup.resolver.triage import triage

MATRIX = load_matrix()
IPEX = "intel-extension-for-pytorch"
NEWEST = MATRIX.torch.release[-1].version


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
        ("--gpu arc-a707", "not a GPU that the matrix knows", "`arc-a770`"),
        ("--gpu A707", "not a GPU that the matrix knows", "`arc-a770`"),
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


TORCHES = ["==2.6.*", "==2.7.1", "<2.9", ">=2.13", "==2.5.1", "==2.3.1", "!=2.15.0", ">2.8,<2.12"]


@given(
    gpus=st.lists(st.sampled_from(MATRIX.gpus.gpu), min_size=1, max_size=2),
    systems=st.sampled_from([("linux",), ("windows",), ("wsl",), ("linux", "windows")]),
    python=st.sampled_from([None, "3.8", "3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.15"]),
    glibc=st.sampled_from([None, "2.27", "2.36", "2.41"]),
    driver=st.sampled_from([None, "32.0.101.6000", "32.0.101.8801"]),
    torch=st.sampled_from([None, *TORCHES]),
    extension=st.sampled_from([None, IPEX, "intel-extension-for-tensorflow"]),
)
def test_each_answer_meets_every_demand_and_a_refusal_means_none_does(
    gpus, systems, python, glibc, driver, torch, extension
):
    def suits(stack):
        version = stack.version("torch")
        return (
            stack.product.package == (extension or "torch")
            and all(system in stack.systems and not stack.unavailable(system) for system in systems)
            and (not python or python in stack.pythons)
            and (
                not glibc or all(glibc in SpecifierSet(each.glibc or "") for each in stack.releases)
            )
            and (
                not torch
                or bool(version and SpecifierSet(torch).contains(version, prereleases=True))
            )
            and not {stack_status(gpu, stack, system, MATRIX) for gpu in gpus for system in systems}
            & {"unsupported", "jit_partial", "dropped"}
        )

    request = Request(packages=tuple(filter(None, [torch and f"torch{torch}", extension])))
    wishes = triage(request, *gather(request), MATRIX)
    target = Target(systems, tuple(gpus), python, glibc=glibc, driver=driver)
    try:
        choices = list(choose(request, wishes, target, MATRIX))
    except RequestError as refusal:
        choices = []
        assert refusal.message and refusal.hint
    assert all(suits(each.stack) and each.python in each.stack.pythons for each in choices)
    assert {each.stack.title for each in choices} == {
        s.title for s in all_stacks(MATRIX) if suits(s)
    }
