import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from standin import Wheel, catalog
from support import shell
from support.in_process import Env, xpusetup
from support.machines import write
from support.scenarios import IPEX, with_ipex
from support.shell import (
    SMALL,
    TINY,
    XPUSETUP,
    installed,
    replace,
    run,
    snapshot,
    unprivileged,
    uv,
)
from support.thin import WHOLE_PIP
from support.tools import MINOR, PYTHON, linux, wait_for

pytestmark = [linux, pytest.mark.usefixtures("gcc")]


@pytest.fixture
def broken(env, index):
    env.install("torch==2.15.0", index=index.url("cpu"))
    return env


def test_it_shows_its_plan_and_needs_a_yes(broken):
    before = snapshot(broken)
    assert "~ torch 2.15.0 -> 2.7.1+xpu" in xpusetup("repair", broken, "--dry-run").out
    assert "--yes" in xpusetup("repair", broken, status=2).err
    assert snapshot(broken) == before


@pytest.mark.parametrize(("answer", "status", "torch"), [("n", 2, "2.15.0"), ("y", 0, "2.7.1+xpu")])
def test_it_asks_on_a_terminal(broken, answer, status, torch):
    ours, theirs = os.openpty()
    os.write(ours, f"{answer}\n".encode())
    finished = subprocess.run([*XPUSETUP, "repair", broken], stdin=theirs, capture_output=True)
    assert b"Go ahead?" in finished.stderr
    assert (finished.returncode, broken.installed["torch"]) == (status, torch)


def test_it_downloads_only_what_is_at_fault_and_tells_of_the_backup(broken, index):
    index.downloads.clear()
    done = xpusetup("repair", broken, "-y", env={"UV_CACHE_DIR": Path("cache").absolute()}).out
    assert [name.split("-")[0] for name in index.downloads] == ["torch"]
    assert "The backup takes" in done
    assert "xpusetup undo env --discard" in done


def test_a_package_that_must_move_is_given_a_reason(env, private):
    private(
        Wheel("plugin", "1", ["torch==2.7.*"]),
        Wheel("plugin", "2", ["torch==2.6.*"]),
        Wheel("bystander", "1"),
    )
    env.add("plugin", "bystander")
    private(Wheel("bystander", "2"))
    changes = {each["name"]: each for each in env.repair("--torch", "2.6").json["changes"]}
    assert changes["plugin"] == {
        "name": "plugin",
        "from": "1",
        "to": "2",
        "reason": "plugin 1 needs torch==2.7.*",
    }
    assert changes["intel-sycl-rt"]["to"] == "2025.0.2"
    assert "bystander" not in changes
    env.execute("import torchvision")
    env.pip("check")


def test_a_package_that_needs_the_newer_torch_is_named_with_the_way_out(broken, private):
    private(Wheel("eager", requires=["torch>=2.9"]))
    broken.install("--no-deps", "eager")
    error = broken.repair(status=2).json["error"]
    assert "eager 1.0 needs torch>=2.9" in error["message"]
    assert "`xpusetup repair env --torch 2.9.1`" in error["hint"]


def test_moving_to_a_release_whose_triton_has_another_name(env):
    env.repair("--torch", "2.15")
    assert {name: v for name, v in env.installed.items() if "triton" in name} == {
        "triton-xpu": "3.9.0",
        "triton": "3.9.0+xpusetup",
    }
    env.execute("import torchvision; from triton._C.libtriton import intel")
    env.repair("--torch", "2.7")
    assert env.doctor("--deep").ids() == []
    env.pip("check")


def test_drop_ipex_keeps_the_release_and_says_what_to_change():
    env = with_ipex()
    assert "--drop-ipex" in env.repair("--torch", "2.15", status=2).json["error"]["hint"]
    assert (
        "remove `import intel_extension_for_pytorch`"
        in xpusetup("repair", env, "-y", "--drop-ipex").out
    )
    assert (IPEX not in env.installed, env.installed["torch"]) == (True, "2.7.0+xpu")


@pytest.fixture
def toolkit_era(index):
    """IPEX 2.1.40, as if it had been built for the Python that runs the tests."""
    release = next(each for each in catalog.PUBLISHED["ipex"] if each["version"] == "2.1.40+xpu")
    tag = f"cp{MINOR.replace('.', '')}"
    index.publish("intel", catalog.intel_release({**release, "pythons": [tag]}))
    env = Env.empty()
    env.install("torch==2.1.0.post3+cxx11.abi", f"{IPEX}==2.1.40+xpu", index=index.url("intel"))
    env.install("setuptools<70", "numpy<2")
    return env


def test_drop_ipex_moves_a_toolkit_era_environment(toolkit_era):
    env = toolkit_era
    env.execute("import torch", status=1)
    assert "--drop-ipex" in env.doctor().finding("runtime-missing")["fix"]
    env.repair(status=1)
    env.repair("--drop-ipex", "--torch", "2.7")
    env.execute("import torch; torch.rand(1, 1).to('xpu')")
    assert IPEX not in env.installed


def test_an_unactivated_toolkit_is_found_and_reached(toolkit_era):
    env = toolkit_era
    uv(
        "pip",
        "install",
        "--python",
        PYTHON,
        "--target",
        Path.home() / "intel/oneapi/compiler/2024.2",
        "intel-sycl-rt==2024.2.1",
    )
    env.execute("import torch", status=1)
    assert env.doctor().ids("error")[0] == "oneapi-not-activated"
    env.repair()
    env.execute("import intel_extension_for_pytorch")


def test_drop_ipex_is_offered_when_its_wheel_is_gone(index):
    env = with_ipex()
    (env.site / "intel_extension_for_pytorch/__init__.py").unlink()
    before, index.forbidden = snapshot(env), {IPEX}
    failure = env.repair(status=3, env={"UV_CACHE_DIR": Path("cache").absolute()})
    assert "--drop-ipex" in failure.json["error"]["hint"]
    assert snapshot(env) == before


def test_damage_that_is_also_in_the_cache_is_cured(index, monkeypatch):
    monkeypatch.setenv("UV_CACHE_DIR", str(Path("cache").absolute()))
    index.publish(
        "pytorch",
        catalog.xpu_release(TINY),
    )
    env = Env.create()
    path = env.site / "torch/__init__.py"
    assert path.stat().st_nlink > 1
    path.write_text("damaged in place")
    assert "cache holds damaged files" in env.repair().err
    env.execute("import torch")
    path.write_text("damaged again")
    Env.create(path="second").execute("import torch")


def test_a_cut_download_changes_nothing(broken, index):
    before, index.truncated = snapshot(broken), {"torch"}
    broken.repair(status=3, env={"UV_CACHE_DIR": Path("cache").absolute(), "UV_HTTP_RETRIES": 0})
    assert snapshot(broken) == before


def test_a_change_that_brings_a_new_error_is_rolled_back(env, private):
    private(Wheel("vandal", files={"torch/version.py": "__version__ = '2.7.1+cpu'"}))
    before = snapshot(env)
    assert env.add("vandal", status=1).ids()[0] == "torch-wrong-build"
    assert snapshot(env) == before


def test_a_record_cannot_lead_outside_the_environment(broken):
    write(Path(), {"precious.txt": "mine", "outside/linked.txt": "mine"})
    (broken.site / "link").symlink_to(Path("outside").absolute())
    record = broken.site / "torch-2.15.0.dist-info/RECORD"
    rows = f"../../../../precious.txt,,\n{Path('precious.txt').absolute()},,\nlink/linked.txt,,\n..,,\n../../../bin,,\n"
    text = record.read_text()
    record.unlink()
    record.write_text(text + rows)
    broken.repair()
    assert Path("precious.txt").exists()
    assert Path("outside/linked.txt").exists()
    broken.execute("import torch")


def test_a_relocatable_venv_gets_working_scripts(private):
    private(
        Wheel(
            "tool",
            files={"tool.py": "def main(): print('ran')"},
            entry_points="[console_scripts]\ntool = tool:main\n",
        )
    )
    Env.empty("--relocatable").add("tool")
    Path("env").rename("moved")
    assert run("moved/bin/tool").out == "ran\n"


@pytest.fixture
def system_python():
    """A Python of our own that is no venv. Its standard library is the real one, linked."""
    root, standard = Path("system").absolute(), Path(os.__file__).parent
    library = root / "lib" / standard.name
    (library / "site-packages").mkdir(parents=True)
    for path in standard.iterdir():
        if path.name not in ("site-packages", "EXTERNALLY-MANAGED", "__pycache__"):
            (library / path.name).symlink_to(path)
    for path in Path(sys.base_prefix, "lib").glob("*.so*") if sys.base_prefix != "/usr" else ():
        (root / "lib" / path.name).symlink_to(path)
    (root / "bin").mkdir()
    shutil.copy(PYTHON, root / "bin/python")
    return Env(root)


def test_a_system_python_is_mended_without_a_guard(system_python):
    env = system_python
    env.add("torch==2.7.1", "--gpu", "a770")
    env.uninstall("intel-sycl-rt")
    assert env.repair().json["areas"][0]["text"].endswith("(system)")
    env.execute("import torch")
    assert not (env.path / "pip.conf").exists()


def test_a_managed_python_is_refused_with_the_command_that_replaces_it(system_python, index):
    system_python.install("torchvision==0.22.1+xpu", index=index.url("pytorch"))
    (system_python.site.parent / "EXTERNALLY-MANAGED").write_text("[externally-managed]\n")
    assert "`xpusetup create --gpu NAME`" in system_python.repair(status=2).json["error"]["hint"]


@linux
def test_an_unwritable_python_is_refused_too(broken):
    broken.site.chmod(0o555)
    error = unprivileged("repair", broken, "--yes", "--json", status=2).json["error"]
    assert "is not writable" in error["message"]
    assert "xpusetup create" in error["hint"]


def test_a_per_user_torch_is_put_behind_the_environments_own(system_python, index):
    env, user = system_python, Path.home() / ".local"
    env.add("torch==2.7.1", "--gpu", "a770")
    env.install("--prefix", user, "torch==2.8.0", index=index.url("cpu"))
    theirs = snapshot(user)
    assert env.doctor().ids("error")
    env.repair()
    assert env.execute("import torch; print(torch.__version__)").out == "2.7.1+xpu\n"
    assert snapshot(user) == theirs
    assert installed(user / f"lib/python{MINOR}/site-packages") == {"torch": "2.8.0"}


class TestUndo:
    def test_only_the_last_change_has_a_backup(self, broken, private):
        private(Wheel("extra"))
        broken.repair()
        repaired = snapshot(broken, state=False)
        assert broken.add("extra").changes == {"extra": (None, "1.0")}
        assert broken.undo().changes == {"extra": ("1.0", None)}
        assert snapshot(broken, state=False) == repaired
        assert "cannot be had" in broken.undo(status=2).out

    def test_discard_drops_the_backup(self, broken):
        broken.repair()
        assert "--yes" in xpusetup("undo", broken, "--discard", status=2).err
        broken.undo("--discard")
        kept = {path.name for path in (broken.path / ".xpusetup").iterdir()}
        assert kept == {"constraints.txt", "manifest.json", "history.json"}

    def test_a_later_install_is_taken_back_first(self, broken, private):
        private(Wheel("later"))
        broken.repair()
        broken.install("later")
        run(broken.python, "-c", "import torch")  # It writes bytecode.
        assert broken.undo().changes == {"later": ("1.0", None)}
        broken.undo()
        assert broken.installed["torch"] == "2.15.0"

    def test_it_refuses_to_lose_an_edit_of_the_same_size(self, broken):
        broken.repair()
        path = broken.site / "torch/version.py"
        replace(path, path.read_bytes().replace(b"None", b"True"))
        assert "version.py" in broken.undo(status=2).json["error"]["message"]

    @pytest.mark.parametrize("later", ["needy", "squatter", "torch==2.8.0"])
    def test_with_no_history_it_refuses_to_damage_a_later_install(self, broken, index, later):
        wheels = [
            Wheel("needy", requires=["torch<2.8"]),
            Wheel("squatter", files={"torch/plugin.py": ""}),
        ]
        index.publish("cpu", wheels)
        (broken.path / ".xpusetup/history.json").write_text("")
        broken.repair()
        (broken.path / ".xpusetup/history.json").unlink()
        broken.install(later, index=index.url("cpu"))
        before = snapshot(broken)
        broken.undo(status=2)
        assert snapshot(broken) == before


class TestRun:
    def test_arguments_and_the_status_pass_through(self, env):
        code = "import sys; print(sys.prefix, sys.argv[1:], input()); sys.exit(7)"
        result = shell.xpusetup(
            "run",
            "--env",
            env,
            "--",
            "python",
            "-c",
            code,
            "--help",
            "a b",
            "",
            stdin=b"in",
            status=7,
        )
        assert (result.out, result.err) == (f"{env.path} ['--help', 'a b', ''] in\n", "")
        env.install(WHOLE_PIP)  # It says where its code is.
        assert str(env.path) in shell.xpusetup("run", "--env", env, "pip", "--version").out
        assert "python train.py" in shell.xpusetup("run", "--env", env, "train.py", status=2).err

    def test_only_what_shadows_the_stack_is_taken_off(self, env):
        write(Path(), {"bad/torch/__init__.py": "raise SystemExit(9)", "good/mine.py": ""})
        variables = {"PYTHONPATH": "bad:good", "ONEAPI_DEVICE_SELECTOR": "opencl:cpu"}
        code = "import os, mine, torch; print(os.environ['PYTHONPATH'], os.getenv('ONEAPI_DEVICE_SELECTOR'))"
        result = shell.xpusetup("run", "--env", env, "--", "python", "-c", code, env=variables)
        assert result.out == "good None\n"
        assert "Took bad off PYTHONPATH" in result.err

    def test_signals_reach_the_command(self):
        code = "import signal, sys, time; signal.signal(15, lambda *_: sys.exit(42)); open('up', 'w'); time.sleep(60)"
        child = subprocess.Popen([*XPUSETUP, "run", "--env", Env.empty(), "python", "-c", code])
        wait_for(Path("up").exists)
        child.send_signal(signal.SIGTERM)
        assert child.wait() == 42


def test_no_guard_on_create():
    assert not (Env.create(*SMALL, "--no-guard").path / "pip.conf").exists()
