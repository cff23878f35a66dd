import os
import shutil
import subprocess
from pathlib import Path

import pytest

from standin import Wheel, catalog
from standin.native import library
from support import shell
from support.in_process import Env, xpusetup
from support.machines import fake_level_zero, write
from support.shell import SMALL, XPUSETUP, replace, run, snapshot, uv
from support.tools import PYTHON, linux

pytestmark = [linux, pytest.mark.usefixtures("gcc")]


def by_hand(env, index, *pins):
    Path("uv-by-hand.toml").write_text(
        f'[[index]]\nurl = "{index.url("pytorch")}"\nignore-error-codes = [403]\n'
    )
    env.install("--config-file", "uv-by-hand.toml", *pins)


def test_an_empty_environment_is_told_so():
    result = Env.empty().doctor()
    assert (result.status, result.ids()) == (0, ["no-stack"])
    assert result.finding("no-stack")["fix"] == "xpusetup add torch --env env"


def test_a_cpu_torch_with_no_sign_of_an_intel_gpu_is_a_note(index):
    env = Env.empty()
    env.install("torch==2.7.1", index=index.url("cpu"))
    result = xpusetup("doctor", env, "--json")
    assert result.ids(machine=True) == []
    assert "torch-wrong-build" in result.ids("note")
    assert "What you could still do is given above" in xpusetup("repair", env).out
    assert env.repair("--gpu", "a770").changes["torch"] == ("2.7.1", "2.7.1+xpu")


def test_environments_made_by_pip_and_by_uv_are_clean(index):
    run(PYTHON, "-m", "venv", "pip")
    Env("pip").pip(
        "install",
        "torch==2.7.1+xpu",
        "torchvision==0.22.1+xpu",
        "--extra-index-url",
        index.url("pytorch"),
    )
    by_hand(Env.empty(), index, "torch==2.7.1+xpu")
    assert Env("pip").doctor("--deep").ids() == Env("env").doctor("--deep").ids() == []


def test_a_torch_newer_than_the_matrix_is_judged_by_its_own_metadata(index):
    release = {**catalog.PUBLISHED["torch"][2], "version": "9.0.0+xpu"}
    index.publish("pytorch", catalog.xpu_release(release))
    by_hand(env := Env.empty(), index, "torch==9.0.0+xpu", "torchaudio==2.11.0+xpu")
    assert (env.doctor().ids("error"), env.doctor().ids("note")) == ([], ["stack-untested"])
    env.uninstall("intel-sycl-rt", "torchaudio")
    assert env.doctor().ids() == ["runtime-missing"]
    assert env.repair().changes.keys() == {"intel-sycl-rt"}


def test_ipex_with_its_documented_runtime_override_is_clean():
    env = Env.create("--gpu", "a770", "--ipex", "--torch", "2.6", "--python", PYTHON)
    assert env.installed["intel-sycl-rt"] == "2025.0.4"
    assert (env.created.ids(), env.created.ids("note")) == ([], ["project-archived"])
    assert env.doctor().ids("note") == ["ipex-not-needed"]
    env.execute("import intel_extension_for_pytorch")


def test_a_project_that_does_not_route_triton(env, index):
    routing = f'[tool.uv.sources]\ntorch = {{ index = "x" }}\n[[tool.uv.index]]\nname = "x"\nurl = "{index.url("pytorch")}"\nexplicit = true\n'
    Path("pyproject.toml").write_text(
        f'[project]\nname = "m"\nversion = "1"\ndependencies = ["torch==2.7.1"]\n{routing}'
    )
    assert "triton-xpu" in uv("lock", "--python", PYTHON, status=1).err
    assert env.doctor().ids() == ["index-misconfigured"]
    xpusetup("init", "--gpu", "a770")
    assert env.doctor().ids() == []


def test_the_chain_and_the_package_are_named(env):
    env.uninstall("intel-cmplr-lib-rt")
    found = env.doctor().finding("runtime-missing")
    text = "\n".join([found["summary"], *found["evidence"]])
    assert "_C.so needs libc10_xpu.so, which needs libsycl.so.8, which needs lib" in text
    assert "The package intel-cmplr-lib-rt ships it" in text


def test_an_adapter_that_cannot_load_is_found(env):
    env.uninstall("umf")
    env.execute("import torch")  # Nothing shows, except that there would be no device.
    assert "libur_adapter_level_zero.so.0 needs libumf" in env.doctor().out.replace(", which", "")


def test_other_libraries_on_the_library_path_raise_no_alarm(env):
    Path("cuda").mkdir()
    Path("cuda/libOpenCL.so.1").write_bytes(library("libOpenCL.so.1"))
    assert (
        env.doctor(env={"LD_LIBRARY_PATH": f"{env.path}/lib:{Path('cuda').absolute()}"}).ids() == []
    )


def test_same_size_damage_needs_deep(env):
    path = env.site / "torch/version.py"
    replace(path, path.read_bytes().replace(b"None", b"True"))
    assert (env.doctor().ids(), env.doctor("--deep").ids()) == ([], ["files-damaged"])
    assert env.repair("--deep").changes.keys() == {"torch"}


def test_the_live_test_passes_where_there_is_a_device(env):
    result = env.doctor("--run", env=fake_level_zero(Path("ze").absolute()))
    assert result.json["areas"][-1] == {
        "name": "Live test",
        "state": "ok",
        "text": "a matrix product on Stand-in device matches the CPU's. This release lacks what it "
        "takes to try a plain kernel, an FFT, a backward pass, half precision or attention",
    }


@pytest.mark.parametrize(
    ("code", "cause", "words"),
    [
        ("import os; os.abort()", "live-test-failed", "crashed at import torch"),
        ("import os; print('gone'); os._exit(0)", "live-test-failed", "gone"),
        (
            "import os; print('needs to work with PyTorch 2.6'); os._exit(127)",
            "ipex-torch-mismatch",
            "needs to work",
        ),
        (
            "Tensor.to = lambda t, d: Tensor([[x + (d == 'xpu') for x in r] for r in t.rows])",
            "live-test-failed",
            "differs",
        ),
    ],
)
def test_the_live_test_survives_what_the_framework_does(index, code, cause, words):
    files = catalog.torch_files("2.7.1+xpu", "none")
    files["torch/__init__.py"] += f"xpu.device_count = lambda: 1\n{code}\n"
    write((env := Env.empty()).site, files)
    result = shell.Env(env).doctor("--run")
    assert result.ids(machine=True) == [cause]
    assert words in result.out


def test_the_report_names_no_user_and_no_password():
    home = Path("home/mwangi").absolute()
    env = Env.create(path=home / "env")
    env.uninstall("umf")
    variables = {
        "HOME": home,
        "USER": "mwangi",
        "PYTHONPATH": "/home/mwangi/x:https://a:hunter2@h/",
    }
    report = shell.xpusetup("doctor", env, "--report", env=variables, status=1).out
    assert report.startswith("## xpusetup doctor")
    assert "### error: runtime-missing" in report
    assert "torch==2.7.1+xpu" in report
    assert "mwangi" not in report
    assert "hunter2" not in report


@pytest.mark.parametrize("encoding", ["cp1252", "gbk"])
def test_odd_names_stay_text_on_any_console(encoding):
    env = Env.empty(path="[bold]环境é\x1b[2J")
    variables = {"PYTHONIOENCODING": encoding, "PYTHONUTF8": "1"}
    output = subprocess.run(
        [*XPUSETUP, "doctor", env], env=os.environ | variables, capture_output=True
    ).stdout
    assert b"\x1b" not in output
    assert "[bold]" in output.decode(encoding)
    assert "\\x1b[2J" in output.decode(encoding)


def test_a_healthy_environment_fits_one_screen_and_is_left_untouched(env, index):
    before, _ = snapshot(env), index.requests.clear()
    lines = shell.xpusetup("doctor", env, "--skip-machine", "--deep").out.splitlines()
    assert len(lines) < 12
    assert lines[-1] == "No problems found."
    assert (snapshot(env), index.requests) == (before, [])


def test_which_environment_is_meant():
    def meant(**variables):
        return Path(
            xpusetup("doctor", "--json", "--skip-machine", env=variables).json["environment"]
        ).name

    for name in ("active", "on-path"):
        Env.empty(path=name)
    assert meant(PATH=Path("on-path/bin").absolute()) == "on-path"
    assert meant(VIRTUAL_ENV=Path("active").absolute()) == "active"
    Env.empty(path=".venv")
    assert meant() == meant(VIRTUAL_ENV=Path("active").absolute()) == ".venv"


def test_paths_that_are_no_environment():
    write(Path(), {"file.txt": "text", "folder/.venv/x": ""})
    shutil.copytree(Env.empty().path, "gone", symlinks=True)
    Path("gone/bin/python").unlink()
    Path("gone/bin/python").symlink_to("/nowhere/python")
    expected = {
        "absent": "does not exist",
        "file.txt": "is not a Python",
        "folder": "Did you mean",
        "gone": "no longer exists",
        "/bin/true": "is not a Python",
        shutil.copy("/bin/true", "python3"): "not a working Python",
    }
    for path, words in expected.items():
        assert words in xpusetup("doctor", path, status=2).err


def test_an_addon_for_another_runtime_is_a_warning(env, index):
    def addon(year, sycl):
        name = f"libbitsandbytes_xpu{year}.so"
        return {
            f"bitsandbytes/{name}": library(
                name, needs={f"libsycl.so.{sycl}": [catalog.GET_PLATFORMS["linux"]]}
            )
        }

    index.publish("private", [
        Wheel("bitsandbytes", "1", files=addon(2025, 8) | addon(2026, 9)),
        Wheel("bitsandbytes", "2", files=addon(2025, 9)),
    ])  # fmt: skip
    env.install("bitsandbytes==1", index=index.url("private"))
    assert env.doctor().ids() == []
    env.install("bitsandbytes==2", index=index.url("private"))
    assert (env.doctor().status, env.doctor().ids()) == (0, ["runtime-mismatch"])


def test_a_sourced_toolkit_is_caught_and_run_avoids_it(env):
    toolkit = Env.empty(path="toolkit")
    toolkit.install("--no-deps", "intel-cmplr-lib-ur==2025.1.1")
    variables = {"LD_LIBRARY_PATH": f"/kept:{toolkit.path / 'lib'}"}
    assert "libimf.so" in env.execute("import torch", env=variables, status=1).err
    assert env.doctor(env=variables).ids() == ["runtime-shadowed"]
    Path("same").mkdir()
    shutil.copy(env.path / "lib/libur_loader.so.0", "same")
    assert env.doctor(env={"LD_LIBRARY_PATH": "same"}).ids() == ["runtime-shadowed"]
    toolkit.install("--no-deps", "intel-cmplr-lib-rt==2025.1.1")
    assert "LIBUR_LOADER_0.10" in env.execute("import torch", env=variables, status=1).err
    result = env.doctor(env=variables)
    assert result.ids() == ["runtime-shadowed"]
    assert "LIBUR_LOADER_0.10" in result.out
    assert env.repair(env=variables).changes == {}
    code = "import os, torch; print(os.environ['LD_LIBRARY_PATH'])"
    ran = shell.xpusetup("run", "--env", env, "--", "python", "-c", code, env=variables)
    assert ran.out == "/kept\n"
    assert "off LD_LIBRARY_PATH" in ran.err


def zero(path):
    replace(path, bytes(path.stat().st_size))


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (["torch-*/METADATA"], "duplicate-install"),
        (["torch-*/RECORD"], "files-damaged"),
        (["torch/__init__.py"], "files-damaged"),
        (["torch-*/METADATA", "torch-*/RECORD", "torch-*/WHEEL"], "duplicate-install"),
        (["six-*/METADATA"], "metadata-damaged"),
        (["six-*/METADATA", "six-*/WHEEL", "six/__init__.py"], "metadata-damaged"),
    ],
    ids=str,
)
def test_files_that_a_power_cut_filled_with_zeros(files, cause):
    env = Env.create(*SMALL, "--with", "six")
    for pattern in files:
        zero(next(env.site.glob(pattern)))
    assert env.doctor().ids() == [cause]
    assert env.repair().ids() == env.doctor("--deep").ids() == []
    env.execute("import six, torch")


@pytest.mark.parametrize(("system", "words"), [("none", "has none"), ("linux", "none of its")])
def test_an_xpu_torch_that_leaves_nothing_to_follow(index, system, words):
    files = catalog.torch_files("2.7.1+xpu", system)
    index.publish("private", [Wheel("torch", "2.7.1+xpu", files=files)])
    (env := Env.empty()).install("torch", index=index.url("private"))
    result = env.doctor()
    assert result.ids() == ["libraries-unchecked"]
    assert words in result.finding("libraries-unchecked")["summary"]
    assert {"name": "Libraries", "state": "warning"}.items() <= result.json["areas"][2].items()


def test_the_second_of_two_modules_of_one_name_is_followed(env):
    assert (env.site / "torch/_C.so").exists()
    second = env.site / "torchvision/_C.so"
    second.unlink(missing_ok=True)
    second.write_bytes(library("_C.so", needs={"libgone.so.1": []}))
    assert (
        "libgone.so.1"
        in env.execute(f"import ctypes, torch; ctypes.CDLL('{second}')", status=1).err
    )
    result = env.doctor()
    assert result.status == 1
    assert "_C.so needs libgone.so.1, which is missing" in result.out
