"""Real Windows Python, uv, pip and DLLs, under Wine."""

import json
import os
import shutil
from pathlib import Path

import lief
import pytest
import uv as uv_module

from standin import Wheel, catalog
from standin.native import library
from support import shell
from support import wine as windows
from support.applications import application
from support.comfy import add_ons, module
from support.machines import fake_windows_level_zero, write
from support.projects import project, saved, sdist
from support.repositories import git, head, release
from support.shell import installed, replace, snapshot
from support.tools import linux, wait_for
from support.wine import BASE, uv, windows_path, wine, xpusetup

pytestmark = linux
IPEX = "intel-extension-for-pytorch"
WORKS = "import torch; torch.rand(1, 1).to('xpu')"
LOG = {"WINEDEBUG": "-all,warn+module,err+module"}


@pytest.fixture(scope="module", autouse=True)
def running():
    windows.start()
    yield
    windows.stop()


@pytest.fixture(autouse=True)
def user_base(monkeypatch):
    monkeypatch.setenv("PYTHONUSERBASE", windows_path("Roaming/Python"))
    return Path("Roaming/Python").absolute()


class Env:
    def __init__(self, path, python="Scripts/python.exe"):
        self.path = Path(path).absolute()
        self.python, self.site = self.path / python, self.path / "Lib/site-packages"

    @classmethod
    def create(cls, *options):
        assert xpusetup("create", "env", "--json", "--gpu", "arc-a770", *options).ids() == []
        return cls("env")

    @classmethod
    def copy_of_python(cls, conda):
        shutil.copytree(
            BASE.parent, "python", ignore=None if conda else shutil.ignore_patterns("conda-meta")
        )
        return cls("python", "python.exe")

    def install(self, *arguments, index=None):
        source = ["--no-deps", "--default-index", index] if index else []
        uv("pip", "install", "--python", self.python, *source, *arguments)

    def execute(self, code, **options):
        return wine(self.python, "-B", "-c", code, **options)

    def doctor(self, **options):
        return xpusetup("doctor", self.path, "--json", "--skip-machine", status=None, **options)

    def mend(self, code, **options):
        """Repair it, and see that this holds, is final and can be taken back."""
        quiet = {"env": {"PYTHONDONTWRITEBYTECODE": 1, **options.get("env", {})}}
        broken = snapshot(self.path, state=False)
        assert xpusetup("repair", self.path, "--yes", "--json", **quiet).ids("error") == []
        self.execute(code, **options)
        assert xpusetup("repair", self.path, "--json", **quiet).changes == {}
        xpusetup("undo", self.path, "--yes", **quiet)
        assert snapshot(self.path, state=False) == broken


def test_create_gives_the_runtime_and_the_guard(index, gigabytes):
    env = Env.create("--torch", "2.15")
    assert (env.path / "Library/bin/sycl9.dll").exists()
    index.publish("cuda", [Wheel("app", requires=["torch", "triton-windows", "triton"])])
    Path("requirements.txt").write_text("torch\ntriton-windows\napp\n")
    pip = [env.python, "-m", "pip", "install", "--index-url", index.url("cuda")]
    wine(*pip, "--upgrade", "-r", "requirements.txt")
    wine(*pip, "--force-reinstall", "torch", status=1)
    env.execute(f"{WORKS}; from triton._C.libtriton import intel")
    assert env.doctor().ids() == []

    result = xpusetup(
        "run",
        "--env",
        "env",
        "--",
        "python",
        "-c",
        "import sys, torch; print(sys.argv[1]); sys.exit(7)",
        "a b",
        status=7,
    )
    assert result.out == "a b\n"

    (env.path / "Library/bin/libmmd.dll").unlink()
    assert "WinError 126" in env.execute(WORKS, status=1).err
    assert (
        "c10_xpu.dll needs sycl9.dll, which needs libmmd.dll, which is missing" in env.doctor().out
    )
    env.mend(WORKS)


def test_thread_804_a_cpu_torch_under_ipex(index, gigabytes):
    env = Env.create("--ipex", "--torch", "2.6", "--with", "numpy<2")  # Wine cannot load numpy 2.6.
    code = "import intel_extension_for_pytorch"
    env.execute(code)
    env.install("--reinstall", "torch==2.6.0", index=index.url("cpu"))
    failure = env.execute(code, status=1).err
    assert "WinError 126" in failure
    assert "intel-ext-pt-gpu.dll" in failure
    assert env.doctor().ids("error") == ["torch-wrong-build"]
    assert (
        shell.xpusetup("explain", "--json", stdin=failure.encode()).ids()[0] == "torch-wrong-build"
    )
    env.mend(code)


def test_thread_429_a_toolkit_that_is_not_activated(index):
    uv("venv", "--python", BASE, "env")
    env, code = Env("env"), "import intel_extension_for_pytorch"
    old = {**next(r for r in catalog.PUBLISHED["ipex"] if r["sycl"] == 7), "pythons": ["cp312"]}
    index.publish("intel", catalog.intel_release(old))
    env.install(f"torch=={old['torch']}", f"{IPEX}=={old['version']}", index=index.url("intel"))
    env.install("numpy<2", "setuptools<70")
    env.install("--target", "wheels", "intel-sycl-rt==2024.2.1")
    toolkit = Path("oneAPI/compiler/2024.2/bin")
    toolkit.parent.mkdir(parents=True)
    Path("wheels/Library/bin").rename(toolkit)
    variables = {"ONEAPI_ROOT": windows_path("oneAPI")}
    activated = {**variables, "WINEPATH": windows_path(toolkit)}
    env.execute(code, env=activated)
    assert env.doctor(env=activated).ids() == ["requirement-unmet"]  # Of what `install` left out.

    assert "backend_with_compiler.dll" in env.execute(code, env=variables, status=1).err
    assert env.doctor(env=variables).ids("error") == ["oneapi-not-activated", "requirement-unmet"]
    assert "PowerShell" in env.doctor(env=variables).out
    env.mend(code, env=variables)


def test_thread_797_per_user_packages_in_conda(index, user_base, gigabytes):
    env = Env.copy_of_python(conda=True)
    xpusetup("add", "--env", env.path, "--gpu", "a770", "--ipex", "--torch", "2.7")
    code = "import sys, intel_extension_for_pytorch as i; assert i.torch.__file__.startswith(sys.prefix)"
    assert "No implementation for torch_cpu" not in env.execute(code, env=LOG).err
    # A nightly of the same release: IPEX's own check passes, but a symbol that it needs is gone.
    site = user_base / "Python312/site-packages"
    env.install("--target", site, "torch==2.7.0+xpu", index=index.url("pytorch"))
    env.install("--target", site, f"{IPEX}==2.7.10+xpu", index=index.url("intel"))
    replace(site / "torch/lib/torch_cpu.dll", library("torch_cpu.dll"))
    assert "No implementation for torch_cpu.dll._ZN3c10" in env.execute(code, env=LOG, status=1).err
    assert env.doctor().ids("error")[0] == "user-site-leak"
    theirs = snapshot(user_base)
    env.mend(code)
    assert snapshot(user_base) == theirs


def test_thread_125109_real_torch_installed_for_the_user():
    env = Env.copy_of_python(conda=False)
    wine(
        env.python,
        "-m",
        "pip",
        "install",
        "--user",
        "--no-compile",
        "--no-warn-script-location",
        "torch==2.3.0",
    )
    assert "shm.dll" in env.execute("import torch", status=1).err
    assert env.doctor().ids("error") == ["torch-wrong-build"]
    result = xpusetup("doctor", env.path, "--json", status=1)  # With no GPU, a CPU torch may stay.
    assert "library-off-path" in result.ids("error")
    assert "needs torch_cpu.dll, which needs mkl_intel_thread.1.dll" in result.out
    assert r"Python\\Library\\bin" in result.out
    env.mend("import torch; assert (torch.ones(2, 2) @ torch.ones(2, 2)).sum() == 8")


def test_other_packages_are_checked_and_built_with_the_environments_torch():
    def extension(name, needed):
        files = {
            f"{name}/__init__.py": "from . import _C",
            f"{name}/_C.pyd": library("_C.pyd", needs=needed),
        }
        return saved(Wheel(name, files=files))

    env = Env.create("--torch", "2.7")
    built = project("kernels", first="import torch\nassert torch.__version__ == '2.7.1+xpu'\n")
    assert xpusetup("add", "--env", "env", "--json", windows_path(built)).changes.keys() == {
        "kernels"
    }

    fitting = extension("fitting", {"sycl8.dll": [catalog.GET_PLATFORMS["windows"]]})
    env.install(fitting, extension("foreign", {"cudart64_12.dll": ["cudaMalloc"]}))
    assert "DLL load failed" in env.execute("import torch, foreign", status=1).err
    (found,) = env.doctor().json["findings"]
    assert found["summary"] == "foreign 1.0 was built for CUDA"


def test_a_missing_export_and_a_runtime_in_the_per_user_folder(user_base):
    env = Env.create("--torch", "2.7")
    (user_base / "Library/bin").mkdir(parents=True)
    (user_base / "Library/bin/sycl8.dll").write_bytes(library("sycl8.dll"))
    missing = "No implementation for sycl8.dll.?get_platforms"
    assert missing in env.execute(WORKS, env=LOG).err
    assert env.doctor().ids("error") == ["user-site-leak"]
    assert "lacks ?get_platforms" in env.doctor().out
    xpusetup("repair", "env", "--yes")
    assert missing not in env.execute(WORKS, env=LOG).err


@pytest.mark.parametrize(
    ("needed", "cause"),
    [("uv.dll", "libuv-missing"), ("msvcp140_absent.dll", "msvc-runtime-missing")],
)
def test_libraries_that_no_wheel_ships(needed, cause):
    uv("venv", "--python", BASE, "env")
    env = Env("env")
    write(env.site, catalog.torch_files("2.7.1+xpu", "none"))
    (env.site / "torch/lib").mkdir()
    (env.site / "torch/lib/shm.dll").write_bytes(library("shm.dll", needs={needed: ["f"]}))
    assert "WinError 126" in env.execute(WORKS, status=1).err
    assert env.doctor().ids("error", machine=True) == [cause]


def test_an_old_visual_cpp_runtime():
    env = Env.create("--torch", "2.7")
    env.install("--target", "old", "--no-deps", "PyQt5-Qt5==5.15.2")
    shutil.copy("old/PyQt5/Qt5/bin/msvcp140.dll", env.site / "torch/lib")
    assert env.doctor().ids(machine=True) == ["msvc-runtime-old"]


def test_a_missing_driver_is_named_in_plain_words():
    Env.create("--torch", "2.7")
    found = xpusetup("doctor", "env", "--json", status=1).finding("level-zero-missing")
    assert found["evidence"] == [
        "Could not find module 'ze_loader.dll' (or one of its dependencies)."
    ]


@pytest.fixture
def level_zero():
    yield (path := windows.DRIVE / "windows/system32/ze_loader.dll")
    path.unlink(missing_ok=True)


def test_the_real_runtime_is_asked_for_its_gpus(level_zero):
    def doctor(status, **variables):
        return xpusetup("doctor", "env", "--json", status=status, env=variables)

    env = Env.create("--torch", "2.7")
    adapter = lief.parse(env.path / "Library/bin/ur_adapter_level_zero.dll")
    needed = next(each for each in adapter.imports if each.name == level_zero.name)
    fake_windows_level_zero(level_zero, [each.name for each in needed.entries])
    assert doctor(0).json["areas"][-1]["text"].endswith("the environment's runtime with 1 GPU")
    hidden = doctor(1, UR_ADAPTERS_FORCE_LOAD="ur_adapter_opencl.dll")
    assert hidden.ids("error", machine=True) == ["device-hidden"]
    doctor(0, ONEAPI_DEVICE_SELECTOR="level_zero:0")
    filtered = doctor(1, SYCL_DEVICE_ALLOWLIST="DeviceType:cpu")
    assert filtered.ids("error", machine=True) == ["device-hidden"]


def test_files_in_use_are_reported_before_anything_moves(index):
    env = Env.create("--torch", "2.7")
    env.install("--reinstall", "torch==2.7.1", index=index.url("cpu"))
    code = "import ctypes, os, sys, time; ctypes.WinDLL(sys.argv[1]); open('up', 'w')\nwhile not os.path.exists('down'): time.sleep(.1)"
    child = wine(env.python, "-B", "-c", code, env.site / "torch/lib/torch_cpu.dll", wait=False)
    try:
        wait_for(Path("up").exists)
        before = snapshot(env.path, state=False)
        assert "torch_cpu.dll" in xpusetup("repair", "env", "--yes", status=3).err
        assert snapshot(env.path, state=False) == before
    finally:
        Path("down").touch()
        child.wait(60)
    xpusetup("repair", "env", "--yes")


def test_a_relocatable_venv_gets_working_launchers():
    uv("venv", "--relocatable", "--python", BASE, "env")
    xpusetup("add", "--env", "env", "tqdm==4.67.1")
    Path("env").rename("moved")
    assert wine(Path("moved/Scripts/tqdm.exe"), "--version").out == "4.67.1\n"


def test_an_embedded_python_is_mended(index):
    env = Env.copy_of_python(conda=False)
    write(env.path, {"python312._pth": "Lib\nDLLs\n.\nimport site\n"})
    env.install("torch==2.7.1", index=index.url("cpu"))
    assert env.doctor().json["areas"][0]["text"].endswith("(embedded)")
    xpusetup("repair", env.path, "--gpu", "a770", "--yes")
    env.execute(WORKS)


def with_pip_and_uv(env):
    """The real ones. uv's program is not fetched again."""
    env.install("pip")
    shutil.copytree(Path(uv_module.__file__).parent, env.site / "uv")
    (env.path / "Scripts").mkdir(exist_ok=True)
    shutil.copy(windows.DRIVE / "tools/uv.exe", env.path / "Scripts")


def assert_held(env, index):
    installers = {
        "pip install --index-url": ["-U torch", "--force-reinstall torch", "torch==2.8.0"],
        "uv pip install --default-index": ["-U torch", "--reinstall torch", "torch==2.8.0"],
    }
    for installer, attempts in installers.items():
        command = [env.python, "-s", "-m", *installer.split(), index.url("cuda"), "--no-deps"]
        statuses = [wine(*command, *each.split(), status=None).status for each in attempts]
        assert list(map(bool, statuses)) == [False, True, True], installer
        assert installed(env.site)["torch"] == "2.7.1+xpu"
    env.execute(WORKS)


def test_pip_and_uv_cannot_replace_torch_in_a_venv_with_a_space(index):
    xpusetup("create", "a place/env", "--gpu", "arc-a770", "--torch", "2.7")
    env = Env("a place/env")
    with_pip_and_uv(env)
    assert_held(env, index)


def test_an_applications_life_with_no_git(hub, private):
    private(module("tool"))
    app, pack = hub.comfy(), hub.node("Pack", "import tool", "tool")
    wine("cmd", "/c", "git", "--version", status=9009 % 256)
    top = Path("Meine Bilder ü")
    xpusetup("install", "comfyui", top, "--from", app.url, "--gpu", "a770", "--torch", "2.7")
    here = ["--env", top]
    assert add_ons(xpusetup("add", "--node", pack.url, *here, "--json")) == {"Pack": True}
    xpusetup("run", *here, "--make-launcher", "--", "--lowvram")
    assert "--lowvram" in wine("cmd", "/c", top / "start-comfyui.cmd").err
    started = head(top), head(top / "custom_nodes/Pack")

    newest = app.commit(
        {**release("six"), "Models.txt": "", "models/checkpoints/put_them_here": None}, "v0.2.0"
    )
    pack.commit({"__init__.py": "import tool, six"})
    assert xpusetup("update", top, "--yes", "--json").changes.keys() == {"ComfyUI", "Pack", "six"}
    assert (head(top), git(top, "status", "--porcelain", "-uno")) == (newest, "")
    xpusetup("remove", "--node", "Pack", *here)
    xpusetup("undo", top, "--to", "working", "--yes")
    assert (head(top), head(top / "custom_nodes/Pack")) == started
    assert installed(top / ".venv/Lib/site-packages").keys() & {"tool", "six"} == {"tool"}


def test_a_portable_build_is_repaired_held_and_started(index, user_base):
    top = Path("Comfy portable")
    application("comfyui", top / "ComfyUI")
    Env.copy_of_python(conda=False).path.rename(top / "python_embeded")
    env = Env(top / "python_embeded", "python.exe")
    write(env.path, {"python312._pth": "../ComfyUI\nLib\nDLLs\n.\nimport site\n"})
    write(top, {"run_nvidia_gpu.bat": ".\\python_embeded\\python.exe -s ComfyUI\\main.py\n"})
    env.install("torch==2.7.1", index=index.url("cpu"))
    per_user = user_base / "Python312/site-packages"
    env.install("--target", per_user, "torch==2.8.0", index=index.url("cpu"))
    with_pip_and_uv(env)

    repaired = xpusetup("repair", top, "--gpu", "a770", "--yes", "--json")
    assert (repaired.json["application"], repaired.ids("error")) == ("comfyui", [])
    assert "user-site-leak" not in repaired.out
    assert {"torchaudio", "six"} <= installed(env.site).keys()
    shutil.rmtree(per_user)
    folder, words, no_user_site, _ = json.loads(xpusetup("run", "--env", top).out)
    assert (folder, words, no_user_site) == (windows_path(top / "ComfyUI"), ["main.py"], 1)
    write(top, {"ComfyUI/main.py": "import yaml"})
    assert "ComfyUI does not start" in xpusetup("run", "--env", top, status=1).err
    application("comfyui", top / "ComfyUI")
    assert_held(env, index)

    moved = Env(top.rename("another place") / "python_embeded", "python.exe")
    assert_held(moved, index)
    xpusetup("repair", moved.path, "--no-guard", "--yes")
    unguarded = ["uv", "pip", "install", "--default-index", index.url("cuda"), "--no-deps"]
    wine(moved.python, "-s", "-m", *unguarded, "torch==2.8.0")
    assert installed(moved.site)["torch"] == "2.8.0"


def test_a_lock_and_a_bundle_from_linux_install():
    shell.xpusetup("lock", "--gpu", "a770", "--torch", "2.7", "--python", "3.12")
    shell.xpusetup("bundle", "wheels", "--platform", "windows")
    xpusetup("sync", "online")
    xpusetup(
        "sync", "offline", "--lock", r"wheels\pylock.toml", env={"UV_OFFLINE": 1, "UV_NO_CACHE": 1}
    )
    assert installed(Env("online").site) == installed(Env("offline").site)
    Env("offline").execute(WORKS)
    xpusetup("sync", "online", "--check")


def test_a_teams_own_code_goes_from_linux_to_windows_and_back(private):
    private(sdist("old"))
    project("mine", folder="my code")
    options = ["--gpu", "a770", "--torch", "2.7", "--python", "3.12", "--with", "old"]
    shell.xpusetup("lock", *options, "-e", "my code")
    xpusetup("lock", "--check")
    xpusetup("sync", "online")
    xpusetup("sync", "online", "--check")
    project("helper", folder="libs/helper")
    xpusetup("lock", "--with", r".\libs\helper")
    shell.xpusetup("lock", "--check")
    xpusetup("bundle", "wheels")
    xpusetup("sync", "offline", "--lock", "wheels", env={"UV_OFFLINE": 1, "UV_NO_CACHE": 1})
    Env("offline").execute("import helper, mine, old")


def test_a_dll_that_is_gone_from_the_cache_too_is_fetched_alone(index, gigabytes):
    env = Env.create("--torch", "2.7")
    (env.site / "torch/lib/c10_xpu.dll").unlink()
    (twin,) = Path(os.environ["UV_CACHE_DIR"]).glob("windows/archive-*/*/torch/lib/c10_xpu.dll")
    twin.unlink()
    index.downloads.clear()
    env.mend(WORKS)
    assert index.downloads == []


def test_detection_reads_the_present_adapters_and_their_driver():
    display = "{4d36e968-e325-11ce-bfc1-08002be10318}"
    root = r"HKEY_LOCAL_MACHINE\SYSTEM\CurrentControlSet"
    cards = [
        ("VEN_8086&DEV_A780", "32.0.101.7088"),
        ("VEN_8086&DEV_56A0", "32.0.101.8801"),
        ("VEN_10DE&DEV_2684", "32.0.15.6094"),
    ]
    keys = {}
    for n, (device, driver) in enumerate(cards, 90):
        keys[rf"{root}\Enum\PCI\{device}"] = ""
        keys[rf"{root}\Enum\PCI\{device}\1"] = (
            f'"ClassGUID"="{display}"\n"Driver"="{display}\\\\00{n}"'
        )
        keys[rf"{root}\Control\Class\{display}\00{n}"] = (
            f'"DriverVersion"="{driver}"\n"ProviderName"="Vendor"'
        )
    Path("add.reg").write_text(
        "REGEDIT4\n" + "".join(f"\n[{key}]\n{values}\n" for key, values in keys.items())
    )
    Path("remove.reg").write_text("REGEDIT4\n" + "".join(f"\n[-{key}]\n" for key in keys))
    assert "--gpu" in xpusetup("create", "--dry-run", status=2).err
    try:
        wine("reg", "import", "add.reg")
        result = xpusetup("create", "--dry-run", "--json")
    finally:
        wine("reg", "import", "remove.reg")
    assert (result.json["stack"]["gpus"], result.versions["torch"]) == (["arc-a770"], "2.14.1+xpu")
