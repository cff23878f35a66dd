"""The rows of packages.toml, on the default index's real wheels, each of which is then imported.

The torch is the real CPU build, made to pass for the XPU one. Nothing here runs on a GPU.
llama-cpp-python has no wheel there, and takes minutes to build, so only its stand-in is tested.
"""

import sys

import pytest
from packaging.version import Version

from standin import real_torch
from support.shell import SMALL, Env
from support.tools import conda_create, linux

pytestmark = [linux, pytest.mark.usefixtures("gcc")]
ROUND_TRIP = """
import torch, torchaudio
torchaudio.save("tone.wav", torch.zeros(1, 800), 8000)
wave, rate = torchaudio.load("tone.wav")
print(list(wave.shape), rate)
"""


@pytest.fixture
def env(on_real_torch):
    return on_real_torch


def test_torchcodec_and_torchaudio(env, tmp_path):
    assert env.add("torchaudio").ids() == ["torchcodec-missing"]
    assert "TorchCodec is required" in env.execute(ROUND_TRIP, status=1).err

    env.install("torchcodec==0.15.0")
    assert "libnvrtc" in env.execute("import torchcodec", status=1).err
    assert env.doctor().ids("error") == ["package-wrong-build"]
    repaired = env.repair()
    assert repaired.changes == {"torchcodec": ("0.15.0", f"{real_torch.TORCHCODEC}+cpu")}
    has_ffmpeg = env.execute("import torchcodec", status=None).status == 0
    assert repaired.ids() == ([] if has_ffmpeg else ["library-missing", "import-failed"])

    # This wheel also wants a libpython, which a static Python lacks.
    folders = [conda_create(tmp_path / "ffmpeg", "ffmpeg=7") / "lib", f"{sys.base_prefix}/lib"]
    ffmpeg = {"LD_LIBRARY_PATH": ":".join(map(str, folders))}
    assert "library-missing" not in env.doctor(env=ffmpeg).ids()
    assert env.execute(ROUND_TRIP, env=ffmpeg).out == "[1, 800] 8000\n"


def test_dpctl_and_dpnp_match_an_old_runtime(gigabytes):
    env = Env.create(*SMALL)
    env.install("dpctl==0.20.2")
    assert "undefined symbol" in env.execute("import dpctl", status=1).err
    assert env.doctor().finding("runtime-mismatch")["fix"] == "xpusetup repair env"
    assert env.repair().changes == {"dpctl": ("0.20.2", "0.18.3")}
    assert env.add("dpnp").changes["dpnp"] == (None, "0.16.3")
    on_the_cpu = {"OCL_ICD_FILENAMES": env.path / "lib/libintelocl.so"}
    assert env.execute("import dpnp; print(dpnp.arange(4).sum())", env=on_the_cpu).out == "6\n"
    assert env.doctor().ids() == []


def test_what_is_refused_or_left_out(env):
    assert "VLLM_TARGET_DEVICE" in env.add("vllm", status=2).json["error"]["hint"]
    assert "xccl" in env.add("oneccl_bind_pt", status=2).json["error"]["hint"]
    added = env.add("xformers", "flash-attn", "sageattention", "cupy-cuda12x", "tensorrt", "triton")
    assert (added.changes, set(added.ids())) == ({}, {"cuda-only-package"})
    env.execute("import triton.language")


def test_rembg_gets_an_onnxruntime_that_imports(env):
    assert env.add("rembg[gpu]").finding("package-replaced")
    env.execute("import rembg")
    assert env.add("onnxruntime-openvino").changes["onnxruntime"][1] is None
    providers = env.execute("import onnxruntime; print(onnxruntime.get_available_providers())")
    assert "OpenVINOExecutionProvider" in providers.out
    assert env.doctor().ids() == []


def test_one_build_of_opencv_is_installed_and_restored(env):
    env.add("opencv-python-headless", "opencv-contrib-python-headless")
    assert [name for name in env.installed if "opencv" in name] == [
        "opencv-contrib-python-headless"
    ]
    env.install("--no-deps", "opencv-python-headless")
    env.uninstall("opencv-python-headless")
    assert env.doctor().ids() == ["files-damaged"]
    assert env.repair().ids() == []
    env.execute("import cv2; cv2.ximgproc")


def test_packages_with_optional_cuda_code_import_and_raise_no_alarm(env):
    env.add("bitsandbytes", "torchao", "deepspeed", "dpnp")
    env.execute("import bitsandbytes, torchao.quantization, deepspeed, dpnp")
    assert env.doctor().ids() == []


def test_optimum_intel_keeps_datasets_and_says_what_goes_down(env):
    env.add("datasets", "transformers")
    before = env.installed
    added = env.add("optimum-intel[openvino]")
    assert env.installed["datasets"].split(".")[0] == before["datasets"].split(".")[0]
    assert int(env.installed["optimum-intel"].split(".")[0]) >= 2
    told = {
        each["summary"].split()[0]
        for each in added.json["findings"]
        if each["id"] == "package-downgraded"
    }
    assert told == {
        name for name, (old, new) in added.changes.items() if old and Version(new) < Version(old)
    }
    env.execute("import openvino; from optimum.intel import OVModelForCausalLM")
    assert env.doctor().ids() == []


def test_gptqmodel_is_built_with_the_environments_torch(env):
    env.add("gptqmodel==2.2.0")
    env.execute("import gptqmodel")
    assert env.installed["torch"] == f"{real_torch.RELEASE}+xpu"


def test_unsloth_does_without_xformers_and_the_plain_triton(env):
    added = env.add("unsloth")
    assert {"xformers", "triton"}.isdisjoint(added.changes)
    assert "cuda-only-package" in added.ids("note")
    env.execute("import unsloth")
    assert env.doctor().ids() == []


def test_basicsr_is_reported_until_the_advice_is_followed(env):
    added = env.add("realesrgan", status=1)
    assert "functional_tensor" in added.finding("import-failed")["evidence"][0]
    assert "functional_tensor" in env.execute("import realesrgan", status=1).err
    assert "basicsr/data/degradations.py" in env.doctor().finding("import-failed")["fix"]
    file = env.site / "basicsr/data/degradations.py"
    text = file.read_text()
    file.unlink()  # It is a link into uv's cache.
    file.write_text(text.replace("functional_tensor", "functional"))
    env.execute("import realesrgan")
    assert env.doctor().ids() == []
