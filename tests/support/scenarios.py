"""Ways to break an environment. `doctor` must name each, and `repair` must mend it."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass

from standin import catalog
from standin.native import library
from support.in_process import Env, xpusetup
from support.shell import SMALL, replace, snapshot
from support.tools import PYTHON

IPEX = "intel-extension-for-pytorch"
SCENARIOS = []


def with_ipex():
    return Env.create("--gpu", "arc-a770", "--ipex", "--torch", "2.7", "--python", PYTHON)


def with_audio():
    return Env.create(*SMALL, "--with", "torchaudio")


@dataclass
class Scenario:
    cause: str
    damage: Callable
    build: Callable = Env.create
    code: str = "import torch, torchvision; torch.rand(1, 1).to('xpu')"
    fails: bool = True  # Whether the code really fails here.
    touches: str | None = None  # The only packages that the repair may change.
    of_runtime: bool = False  # Whether tests/system plays it again on Intel's real runtime.

    def __str__(self):
        return self.damage.__name__


def play(case, index):
    """From the healthy twin, through `doctor` and `repair`, to `undo`."""
    env = case.build()
    healthy = env.installed
    assert env.created.ids() == []
    env.execute(case.code)

    case.damage(env, index)
    attempt = env.execute(case.code, status=None)
    assert (attempt.status != 0) == case.fails
    broken = snapshot(env)
    diagnosis = env.doctor()
    assert diagnosis.ids()[0] == case.cause
    assert len(diagnosis.ids("error")) <= 1, "a consequence belongs in the evidence"
    assert diagnosis.finding(case.cause)["fix"] == "xpusetup repair env"
    assert snapshot(env) == broken
    # From the text alone, it may be unsure but never confidently wrong.
    explained = xpusetup("explain", "--json", stdin=attempt.text.encode())
    assert set(explained.ids("error")) <= {case.cause}

    repaired = env.repair()
    assert repaired.ids() == []
    env.execute(case.code)
    assert env.installed.keys() == healthy.keys()
    assert env.installed["torch"] == healthy["torch"]
    if case.touches is not None:
        assert repaired.changes.keys() == set(case.touches.split())

    mended = snapshot(env)
    assert env.repair().changes == {}
    assert snapshot(env) == mended

    env.undo(env={"UV_OFFLINE": 1})
    assert snapshot(env) == broken


def scenario(cause, **settings):
    return lambda damage: SCENARIOS.append(Scenario(cause, damage, **settings))


TRITON = "from triton._C.libtriton import intel"
WITH_IPEX = {"build": with_ipex, "code": "import intel_extension_for_pytorch"}


@scenario("torch-wrong-build", touches="torch")
def cpu_torch_of_the_same_release(env, index):
    env.install("--reinstall", "torch==2.7.1", index=index.url("cpu"))


@scenario("torch-wrong-build", touches="torch triton pytorch-triton-xpu")
def newer_cuda_torch_with_its_triton(env, index):
    env.install("torch==2.15.0", "triton==3.9.0", index=index.url("cuda"))


@scenario("torch-wrong-build", touches="torch", **WITH_IPEX)
def cpu_torch_under_ipex(env, index):
    env.install("--reinstall", "torch==2.7.0", index=index.url("cpu"))


@scenario("torch-missing", touches="torch")
def torch_uninstalled(env, index):
    env.uninstall("torch")


@scenario("duplicate-install", fails=False, touches="torch")
def two_dist_infos(env, index):
    copy = shutil.copytree(
        env.site / "torch-2.7.1+xpu.dist-info", env.site / "torch-2.6.0+xpu.dist-info"
    )
    (copy / "METADATA").write_text("Metadata-Version: 2.1\nName: torch\nVersion: 2.6.0+xpu\n")


@scenario("duplicate-install", touches="torchvision")
def half_removed(env, index):
    (env.site / "torchvision-0.22.1+xpu.dist-info/RECORD").unlink()
    shutil.rmtree(env.site / "torchvision")


@scenario("duplicate-install", fails=False, touches="torchvision")
def no_metadata(env, index):
    (env.site / "torchvision-0.22.1+xpu.dist-info/METADATA").unlink()


@scenario("duplicate-install", fails=False, touches="")
def pip_was_interrupted(env, index):
    shutil.copytree(env.site / "torch", env.site / "~orch")


@scenario("companion-mismatch", touches="torchvision")
def torchvision_for_another_torch(env, index):
    env.install("torchvision==0.23.0+xpu", index=index.url("pytorch"))


@scenario("companion-mismatch", build=with_audio, code="import torchaudio", touches="torchaudio")
def stale_torchaudio(env, index):
    env.install("torchaudio==2.6.0", index=index.url("cpu"))


@scenario("triton-conflict", code=TRITON, touches="triton pytorch-triton-xpu")
def triton_written_over(env, index):
    env.install("--reinstall", "triton==3.3.1", index=index.url("cuda"))


@scenario("triton-conflict", code=TRITON, touches="triton-windows pytorch-triton-xpu")
def triton_windows_written_over(env, index):
    env.install("triton-windows==3.4.0", index=index.url("cuda"))


@scenario("files-damaged", code=TRITON, touches="pytorch-triton-xpu")
def triton_installed_and_removed(env, index):
    env.install("--reinstall", "triton==3.3.1", index=index.url("cuda"))
    env.uninstall("triton")


@scenario("triton-missing", code=TRITON, touches="pytorch-triton-xpu")
def triton_uninstalled(env, index):
    env.uninstall("pytorch-triton-xpu")


@scenario("runtime-missing", touches="intel-sycl-rt", of_runtime=True)
def sycl_uninstalled(env, index):
    env.uninstall("intel-sycl-rt")


@scenario("runtime-mismatch", of_runtime=True)
def runtime_of_another_year(env, index):
    env.install("intel-sycl-rt==2026.1.2")


@scenario("runtime-mismatch", of_runtime=True)
def runtime_mixed_within_a_year(env, index):
    env.install("--no-deps", "intel-cmplr-lib-ur==2025.1.1")


@scenario("files-damaged", touches="intel-cmplr-lib-rt", of_runtime=True)
def library_deleted(env, index):
    (env.path / "lib/libimf.so").unlink()


@scenario("files-damaged", touches="torch")
def library_cut_short(env, index):
    path = env.site / "torch/lib/libc10_xpu.so"
    replace(path, path.read_bytes()[:40])


@scenario("library-off-path", touches="", of_runtime=True)
def torch_cannot_reach_the_runtime(env, index):
    """As where site-packages is not four folders below the runtime."""
    needs = {"libsycl.so.8": [catalog.GET_PLATFORMS["linux"]]}
    replace(env.site / "torch/lib/libc10_xpu.so", library("libc10_xpu.so", ["xpu_count"], needs))
    record = env.site / "torch-2.7.1+xpu.dist-info/RECORD"
    rows = (row for row in record.read_text().splitlines(True) if "c10_xpu" not in row)
    replace(record, "".join(rows).encode())


@scenario(
    "guard-stale",
    code="import pip._internal.cli.main as p; exit(p.main(['install', '-q', 'pip']))",
    touches="",
)
def guard_file_deleted(env, index):
    (env.path / ".xpusetup/constraints.txt").unlink()


@scenario("ipex-torch-mismatch", touches=IPEX, **WITH_IPEX)
def ipex_for_another_torch(env, index):
    env.install(f"{IPEX}==2.8.10+xpu", index=index.url("intel"))


@scenario(
    "ipex-wrong-build",
    touches=IPEX,
    build=with_ipex,
    code="import intel_extension_for_pytorch as i; assert '+xpu' in i.__version__",
)
def ipex_cpu_line(env, index):
    files = {"intel_extension_for_pytorch/__init__.py": "__version__ = '2.7.0+cpu'"}
    index.publish("private", [catalog.Wheel(IPEX, "2.7.0", files=files)])
    env.install(f"{IPEX}==2.7.0", index=index.url("private"))


@scenario("setuptools-too-new", touches="setuptools", **WITH_IPEX)
def setuptools_without_pkg_resources(env, index):
    env.install("setuptools>=82")
