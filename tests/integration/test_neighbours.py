"""What packages.toml does to each command. tests/system/test_neighbours.py has the real wheels."""

import tomllib
from pathlib import Path

import pytest

from standin import Wheel
from standin.native import library
from support.in_process import Env, xpusetup
from support.projects import project, sdist
from support.shell import SMALL, snapshot, uv
from support.tools import PYTHON, linux

pytestmark = [linux, pytest.mark.usefixtures("gcc")]
GPU = ["--gpu", "arc-a770", "--python", PYTHON]


def torchcodec(version, *needs):
    name = "libtorchcodec_core7.so"
    native = library(name, needs=dict.fromkeys(["libavutil.so.959", *needs], ()))
    return Wheel(
        "torchcodec", version, files={"torchcodec/__init__.py": "", f"torchcodec/{name}": native}
    )


@pytest.fixture
def codecs(private, index):
    private(torchcodec("0.5"), torchcodec("0.9.1"), torchcodec("0.17.0", "libc10_cuda.so"))
    index.publish("cpu", [torchcodec("0.17.0+cpu")])


@pytest.fixture
def ffmpeg(tmp_path, monkeypatch):
    (tmp_path / "libavutil.so.959").write_bytes(library("libavutil.so.959"))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))


def runtimes(*names):
    return [Wheel(name, files={"onnxruntime/__init__.py": f"build = {name!r}"}) for name in names]


def test_torchcodec_follows_the_stack_and_ffmpeg_is_named(env, codecs):
    added = env.add("torchcodec")
    assert added.changes == {"torchcodec": (None, "0.5")}
    assert "FFmpeg" in added.finding("library-missing")["summary"]
    assert "apt install ffmpeg" in env.doctor().finding("library-missing")["fix"]
    assert (
        "repair env --torch 2.9.1" in env.add("torchcodec==0.9.1", status=2).json["error"]["hint"]
    )
    assert env.repair("--torch", "2.15").changes["torchcodec"] == ("0.5", "0.17.0+cpu")


def test_a_cuda_torchcodec_is_named_and_replaced(codecs, ffmpeg, private):
    private(Wheel("datasets", requires=["torchcodec"]))
    env = Env.create(*GPU, "--with", "datasets")
    assert (env.installed["torchcodec"], env.created.ids()) == ("0.17.0+cpu", [])
    for mend in (env.repair, lambda: env.add("torchcodec")):
        env.install("--reinstall", "torchcodec==0.17.0")
        found = env.doctor().finding("package-wrong-build")
        assert (found["severity"], found["fix"]) == ("error", "xpusetup repair env")
        assert mend().changes == {"torchcodec": ("0.17.0", "0.17.0+cpu")}
        assert env.doctor().ids() == []


def test_a_pin_of_torchcodec_chooses_the_stack(codecs):
    assert Env.create(*GPU, "--with", "torchcodec==0.9.1").installed["torch"] == "2.9.1+xpu"


def test_a_build_of_the_users_own_is_not_held_to_the_table(env, codecs, ffmpeg):
    added = env.add(project("torchcodec", "0.18.0a0"))
    assert (added.changes, added.ids()) == ({"torchcodec": (None, "0.18.0a0")}, [])
    assert "torchcodec" not in (env.path / ".xpusetup/constraints.txt").read_text()


def test_torchaudio_says_that_it_needs_torchcodec(codecs, ffmpeg):
    env = Env.create(*GPU, "--torch", "2.9", "--with", "torchaudio")
    assert env.created.ids() == env.doctor().ids() == ["torchcodec-missing"]
    assert env.created.finding("torchcodec-missing")["fix"] == "xpusetup add torchcodec --env env"
    assert env.add("torchcodec").ids() == []


def test_a_lock_takes_torchcodec_from_the_index_that_each_system_needs(
    codecs, ffmpeg, index, monkeypatch
):
    xpusetup("lock", *GPU, "--with", "torchcodec")
    lock = tomllib.loads(Path("pylock.toml").read_text())
    locked = {
        each["version"]: each["marker"] for each in lock["packages"] if each["name"] == "torchcodec"
    }
    assert ("linux" in locked["0.17.0+cpu"], "win32" in locked["0.17.0"]) == (True, True)
    assert lock["tool"]["xpusetup"]["indexes"]["pytorch-cpu"] == index.url("cpu")

    empty = index.url("nightly")
    monkeypatch.setenv("XPUSETUP_INDEX_PYTORCH_CPU", empty)
    assert f"The mirror {empty} does not list" in xpusetup("sync", "--python", PYTHON, status=3).err
    xpusetup("sync", "env", "--python", PYTHON, "--index", f"pytorch-cpu={index.url('cpu')}")
    assert Env("env").installed["torchcodec"] == "0.17.0+cpu"


@pytest.mark.parametrize(
    ("value", "said"),
    [
        ("https://a.invalid/?x=1", "takes NAME=URL"),
        ("cpu=https://a.invalid", "pytorch-cpu"),
        ("intel=here", "not a URL"),
    ],
)
def test_a_wrong_index_option_is_refused(value, said):
    assert said in xpusetup("create", *SMALL, "--dry-run", "--index", value, status=2).err


def test_init_routes_torchcodec_and_advises_on_the_rest(codecs, private):
    text = '[project]\nname = "app"\nversion = "1"\ndependencies = ["torch", "torchcodec"{}]\n'
    Path("pyproject.toml").write_text(text.format(', "vllm", "cupy"'))
    fix = xpusetup("init", *GPU, "--json", "--dry-run").finding("cuda-only-package")["fix"]
    assert ("dpnp" in fix, "vllm-openai-xpu" in fix) == (True, True)

    Path("pyproject.toml").write_text(text.format(""))
    xpusetup("init", *GPU)
    assert not xpusetup("init", *GPU, "--json").json["changed"]
    uv("sync", "--python", PYTHON)
    assert Env(".venv").installed["torchcodec"] == "0.17.0+cpu"


def test_init_reads_uvs_lock_for_what_the_dependencies_bring(codecs, private):
    private(*runtimes("onnxruntime", "onnxruntime-gpu"), Wheel("cupy"))
    private(Wheel("speech", requires=["torchcodec"]), Wheel("arrays", requires=["cupy"]))
    private(Wheel("rembg", requires=["onnxruntime-gpu; extra == 'gpu'"]))
    path = Path("pyproject.toml")
    path.write_text(
        '[project]\nname = "App"\nversion = "1"\ndependencies = ["speech", "rembg[gpu]"]\n'
        'optional-dependencies.nvidia = ["arrays"]\n'
        '[tool.uv]\nconstraint-dependencies = ["torchcodec!=0.16"]\n'
    )
    assert "uv.lock" in xpusetup("init", *GPU).out
    uv("lock", "--python", PYTHON)
    again = xpusetup("init", *GPU, "--json")
    found = [each for each in again.json["findings"] if each["id"] == "cuda-only-package"]
    assert [each["summary"] for each in found] == [
        "rembg brings onnxruntime-gpu, which works only with CUDA"
    ]
    assert "uv add onnxruntime" in found[0]["fix"]
    uv("sync", "--python", PYTHON)
    assert Env(".venv").installed["torchcodec"] == "0.17.0+cpu"
    assert not xpusetup("init", *GPU, "--json").json["changed"]

    Path("uv.lock").write_text("<<<<<<< a merge conflict")
    xpusetup("init", *GPU, "--torch", "2.9")
    limits = tomllib.loads(path.read_text())["tool"]["uv"]["constraint-dependencies"]
    assert [each for each in limits if "codec" in each] == [
        "torchcodec!=0.16",
        "torchcodec>=0.8,<0.10",
    ]


def test_dpctl_matches_the_runtime_for_add_pip_and_repair(env, private, index):
    private(*(Wheel("dpctl", each) for each in ("0.18.3", "0.20.2")))
    env.pip("install", "dpctl", "--extra-index-url", index.url("private"))
    assert env.installed["dpctl"] == "0.18.3"
    env.install("dpctl==0.20.2")
    assert env.doctor().finding("package-wrong-build")["evidence"] == [
        "What fits is dpctl>=0.18,<0.19"
    ]
    assert env.repair().changes == {"dpctl": ("0.20.2", "0.18.3")}
    assert env.add("-U", "dpctl").changes == {}


def test_what_was_written_for_the_older_torchaudio_gets_a_stack_that_has_it(private):
    private(Wheel("pyannote-audio", "3.4.0"), Wheel("pyannote-audio", "4.2.0"))
    private(Wheel("whisperx", "3.4.2", ["pyannote-audio"]))
    private(Wheel("whisperx", "3.8.6", ["pyannote-audio>=4", "torch~=2.8.0"]))
    assert "--torch 2.8.0" in Env.create(*GPU).add("whisperx", status=2).json["error"]["hint"]
    pinned = Env.create(*GPU, "--with", "pyannote.audio==3.4.0", path="pinned")
    assert pinned.installed["torch"] == "2.8.0+xpu"


def test_a_release_that_only_lacks_the_gpu_may_be_asked_for(private):
    private(
        Wheel("bitsandbytes", "0.45.5"),
        Wheel("bitsandbytes", "0.51"),
        Wheel("app", requires=["bitsandbytes==0.45.5"]),
    )
    env = Env.create(*GPU, "--with", "app")
    assert (env.installed["torch"], env.created.ids()) == ("2.15.0+xpu", ["package-wrong-build"])
    env.uninstall("intel-sycl-rt")
    assert env.repair().changes.keys() == {"intel-sycl-rt"}
    env.uninstall("app")
    assert env.repair().changes == {"bitsandbytes": ("0.45.5", "0.51")}


def test_vllm_is_refused_with_the_way_to_its_xpu_build(env, private):
    private(
        Wheel("vllm", "0.2.5"),
        Wheel("vllm", "0.36", ["torch==2.14.0"]),
        Wheel("trainer", requires=["vllm"]),
    )
    before = snapshot(env)
    for name in ("vllm", "trainer"):
        assert "VLLM_TARGET_DEVICE=xpu" in env.add(name, status=2).json["error"]["hint"]
    assert "no build of vllm" in xpusetup("lock", *SMALL, "--with", "vllm", status=2).err
    assert snapshot(env) == before
    private(Wheel("vllm", "0.37+xpu"))
    assert env.add("trainer").changes["vllm"] == (None, "0.37+xpu")


def test_onnxruntime_gpu_is_replaced_and_only_one_build_is_ever_there(env, private):
    private(*runtimes("onnxruntime", "onnxruntime-gpu", "onnxruntime-openvino"))
    private(
        Wheel("rembg", requires=["onnxruntime-gpu; extra == 'gpu'"]),
        Wheel("faces", requires=["onnxruntime"]),
    )
    added = env.add("rembg[gpu]")
    assert added.changes.keys() == {"rembg", "onnxruntime"}
    assert "onnxruntime-openvino" in added.finding("package-replaced")["fix"]

    assert env.add("onnxruntime-openvino").changes == {
        "onnxruntime": ("1.0", None),
        "onnxruntime-openvino": (None, "1.0"),
    }
    added = env.add("faces", "onnxruntime-gpu")
    assert added.changes.keys() == {"faces"}
    assert "add onnxruntime-directml" not in added.out
    assert (
        env.execute("import onnxruntime; print(onnxruntime.build)").out == "onnxruntime-openvino\n"
    )
    assert env.doctor().ids() == []


def test_repair_replaces_an_onnxruntime_gpu_that_wrote_over_the_plain_one(env, private):
    plain, gpu = runtimes("onnxruntime", "onnxruntime-gpu")
    gpu.files["onnxruntime/libproviders.so"] = library(
        "libproviders.so", needs={"libcublas.so.99": ()}
    )
    private(plain, gpu)
    env.install("onnxruntime")
    env.install("onnxruntime-gpu")
    assert env.doctor().ids() == ["package-wrong-build"]
    assert env.repair().changes == {"onnxruntime": ("1.0", "1.0"), "onnxruntime-gpu": ("1.0", None)}
    assert env.execute("import onnxruntime; print(onnxruntime.build)").out == "onnxruntime\n"


def test_each_cuda_only_package_gets_its_alternative(env):
    alternatives = {
        "xformers": "scaled_dot_product_attention",
        "flash-attn": "sdpa",
        "sageattention": "scaled_dot_product_attention",
        "cupy-cuda12x": "dpnp",
        "tensorrt": "openvino",
        "nvidia-cudnn-cu12": "Intel's own runtime",
    }
    added = env.add(*alternatives)
    found = [each for each in added.json["findings"] if each["id"] == "cuda-only-package"]
    assert {each["summary"].split()[0] for each in found} == alternatives.keys()
    for each in found:
        assert alternatives[each["summary"].split()[0]] in each["fix"]
    assert (added.changes, set(added.ids())) == ({}, {"cuda-only-package"})


def test_advice_and_build_settings_come_from_the_table(env, private):
    check = "import os\nassert os.environ['DS_BUILD_OPS'] == '0'\n"
    private(sdist("llama-cpp-python"), sdist("deepspeed", first=check))
    added = env.add("llama-cpp-python", "deepspeed")
    advice = " ".join(
        each["fix"] for each in added.json["findings"] if each["id"] == "package-advice"
    )
    assert all(word in advice for word in ("uses the CPU", "GGML_SYCL", "vulkan", "icpx"))
    assert added.ids() == []


def test_oneccl_is_refused_with_what_replaces_it():
    env = Env.create(*GPU, "--torch", "2.13")
    hint = env.add("oneccl_bind_pt", status=2).json["error"]["hint"]
    assert "2.15" not in hint
    assert ("drop `oneccl_bind_pt`" in hint, "`xccl`" in hint) == (True, True)


def test_plain_jax_beside_torch_is_an_ordinary_package(env, private):
    private(Wheel("jaxlib", "1"), Wheel("jax", "1", ["jaxlib==1"]))
    assert "--framework jax" in env.add("jax").finding("package-advice")["fix"]
    private(Wheel("jaxlib", "2"), Wheel("jax", "2", ["jaxlib==2"]))
    assert env.add("-U", "jax").changes == {"jax": ("1", "2"), "jaxlib": ("1", "2")}
    assert "jax" not in (env.path / ".xpusetup/constraints.txt").read_text()
