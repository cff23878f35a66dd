"""Commands in the folder of an application."""

import json
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from standin import Wheel
from support import shell
from support.applications import PROGRAM, application
from support.in_process import Env, xpusetup
from support.machines import write
from support.projects import project, sdist
from support.shell import SMALL, snapshot
from support.tools import PYTHON, linux

pytestmark = linux
IPEX = "intel-extension-for-pytorch"
INCOMPLETE = "application-incomplete"
HERE = ["--gpu", "arc-a770", "--python", PYTHON]


def started(*arguments, **options):
    folder, words, no_user_site, variables = json.loads(
        shell.xpusetup("run", *arguments, **options).out
    )
    return Path(folder), words, no_user_site, variables


@pytest.mark.parametrize(
    ("slug", "place", "pythons", "stack", "command"),
    [
        ("comfyui", ".venv", "3.10 3.11 3.12 3.13 3.14", "torchaudio", "python main.py"),
        ("sdnext", "venv", "3.10 3.11 3.12 3.13", "torchvision", "python launch.py --use-ipex"),
        ("forge", "venv", "3.10", IPEX, "python launch.py --use-ipex"),
        ("automatic1111", "venv", "3.10", IPEX, "python launch.py --use-ipex"),
        ("fooocus", "fooocus_env", "3.10", IPEX, "python launch.py"),
        ("kohya-ss", "venv", "3.11", "torch", "python kohya_gui.py --use-ipex --noverify"),
        ("invokeai", ".venv", "3.11 3.12", "torch", "invokeai-web"),
    ],
)
def test_each_is_recognised_planned_and_started(slug, place, pythons, stack, command):
    application(slug)
    plan = xpusetup("create", "--gpu", "b580", "--platform", "windows", "--dry-run", "--json")
    assert (plan.json["application"], plan.json["environment"]) == (
        slug,
        str(Path(place).absolute()),
    )
    assert plan.json["stack"]["python"] in pythons.split()
    assert stack in plan.versions
    assert (IPEX in plan.versions) == (stack == IPEX)
    assert "--drop-ipex" not in plan.out
    assert xpusetup("run", "--dry-run").out == f"{Path(place, 'bin').absolute()}/{command}\n"
    assert "xpusetup create" in xpusetup("run", status=2).err


def test_apps_lists_them_and_says_which_has_no_support():
    listed = {each["slug"]: each for each in xpusetup("apps", "--json").json["applications"]}
    assert len(listed) == 9
    assert listed["fooocus"]["intel"] == "none"
    application("fooocus")
    assert (
        "Fooocus has no Intel GPU support" in xpusetup("create", "--gpu", "a770", "--dry-run").out
    )


def test_one_is_set_up_and_started_from_outside_its_folder():
    folder = application("kohya-ss", "kohya ss")
    project("library", folder=folder / "sd-scripts")
    created = xpusetup("create", "kohya ss", *HERE)
    env = Env(folder / "venv")
    assert (env.installed["torch"], env.installed["library"]) == ("2.7.1+xpu", "1.0")
    assert env.doctor().ids() == ([] if sys.version_info < (3, 12) else ["application-python"])
    _, *arguments = shlex.split(created.out.partition("To start")[2].splitlines()[1])[1:]
    where, words, _, variables = started(*arguments, "--", "--listen", "a b")
    assert (where, words) == (
        folder,
        ["kohya_gui.py", "--use-ipex", "--noverify", "--listen", "a b"],
    )
    assert variables["PYTORCH_ENABLE_XPU_FALLBACK"] == "1"
    assert variables["UV_CONSTRAINT"] == (env.path / ".xpusetup/constraints.txt").as_uri()
    assert "xpusetup repair" in xpusetup("create", *HERE, cwd=folder, status=2).err


def test_a_clone_without_its_submodule_is_told_so():
    shutil.rmtree(application("kohya-ss") / "sd-scripts")
    assert "git submodule update" in xpusetup("create", *HERE, status=2).err


def test_app_names_one_or_ignores_it():
    application("forge")
    plan = xpusetup("create", "--gpu", "a770", "--dry-run", "--json", "--app", "None").json
    assert "application" not in plan
    assert plan["environment"].endswith(".venv")
    Path("modules_forge").rename("renamed")
    for name, slug in {"Forge": "forge", "automatic1111": "automatic1111"}.items():
        plan = xpusetup("create", "--gpu", "a770", "--dry-run", "--json", "--app", name).json
        assert plan["application"] == slug
    assert "comfyui" in xpusetup("doctor", "--app", "comfy", status=2).err


def test_one_bad_add_on_costs_no_other(private):
    private(
        *(Wheel(name) for name in ("good", "stubborn", "unwanted")),
        Wheel("stubborn", "0.1"),
        Wheel("pinned", "1"),
        Wheel("pinned", "2"),
        sdist("unbuildable", first="raise SystemExit('no compiler')\n"),
    )
    nodes = {
        "a/requirements.txt": "unbuildable\n",
        "b/requirements.txt": "torch==2.1.0+cu121\nxformers\ngood\n",
        "c/requirements.txt": "pinned==1\nstubborn\n",
        "c2/requirements.txt": "stubborn<1\n",
        "c3/requirements.txt": "stubborn>=1\n",
        "d/requirements.txt": "not a requirement\n",
        "e.disabled/requirements.txt": "unwanted\n",
    }
    write(application("comfyui") / "custom_nodes", nodes)
    Path("requirements.txt").write_text("torch\npinned==2\n")
    created = xpusetup("create", *SMALL)
    env = Env(".venv")
    assert {"good", "stubborn"} <= env.installed.keys()
    assert (env.installed["torch"], env.installed["pinned"]) == ("2.7.1+xpu", "2")
    assert env.installed.keys().isdisjoint(["unwanted", "xformers"])
    for said in ("what the add-on a would need", "the add-on c needs pinned==1", "custom_nodes/d"):
        assert said in created.out
    assert env.installed["stubborn"] == "0.1"
    for said in ("the add-on c3 needs stubborn>=1", "torch==2.1.0+cu121", "xformers"):
        assert said in created.out
    assert created.out.count("No versions suit both the add-on c and") == 1
    assert "may not work" in created.out
    assert "no backup" in env.undo(status=2).out


def test_doctor_gives_the_command_for_a_new_add_on(private):
    private(Wheel("good"))
    application("comfyui")
    xpusetup("create", *SMALL)
    assert "No problems" in xpusetup("doctor", "--skip-machine").out
    write(Path("custom_nodes"), {"new/requirements.txt": "torch==1.13\ngood>=1\n"})
    fix = xpusetup("doctor", "--skip-machine", "--json").finding(INCOMPLETE)["fix"]
    xpusetup(*shlex.split(fix)[1:], "--yes")
    assert "No problems" in xpusetup("doctor", "--skip-machine").out


def test_repair_finishes_what_the_applications_own_installer_began(index):
    application("forge")
    env = Env.empty(path="venv")
    env.install("torch==2.7.1", index=index.url("cuda"))
    before = snapshot(env.path, state=False)
    assert INCOMPLETE in env.doctor().ids("error")
    repaired = xpusetup("repair", "--yes", "--gpu", "a770")
    assert {IPEX, "torchvision", "six"} <= env.installed.keys()
    assert (env.installed["torch"], env.installed[IPEX]) == ("2.7.0+xpu", "2.7.10+xpu")
    looked = env.doctor()
    assert looked.json["application"] == "forge"
    assert INCOMPLETE not in looked.ids()
    assert "--drop-ipex" not in repaired.text + looked.out
    assert "--drop-ipex" in env.doctor("--app", "none").out
    assert "imports IPEX" in env.repair("--drop-ipex", status=2).out
    assert "needed by Forge" in xpusetup("remove", "six", status=2).err
    env.undo()
    assert snapshot(env.path, state=False) == before


def test_repair_heeds_the_index_and_the_constraints_of_the_applications_files(index):
    index.publish("private", [Wheel("in-house", "1"), Wheel("in-house", "2")])
    application("sdnext")
    env = Env.create(*SMALL, path="venv")
    lines = f"--extra-index-url {index.url('private')}\n-c limits.txt\nin-house\n"
    write(Path(), {"requirements.txt": lines, "limits.txt": "in-house<2\ntorch<2\n"})
    assert env.repair().changes == {"in-house": (None, "1")}


def test_a_requirement_that_cannot_be_met_does_not_stop_a_repair(index):
    application("comfyui")
    env = Env.create(path=".venv")
    env.install("--reinstall", "torch==2.7.1", index=index.url("cpu"))
    Path("requirements.txt").write_text("torch\nnowhere-to-be-had\n")
    assert env.repair().ids() == [INCOMPLETE, "requirement-left-out"]
    assert env.installed["torch"] == "2.7.1+xpu"


def test_a_wrong_python_and_a_missing_guard_are_reported(own_matrix):
    row = '[[application]]\nslug = "mine"\ntitle = "Mine"\nmarks = ["mine.py"]\nstart = ["python", "mine.py"]\n'
    (own_matrix / "applications.toml").write_text(f'{row}python = "<3.9"\n')
    Path("mine.py").write_text(PROGRAM)
    env = Env.create(*SMALL, "--no-guard", path=".venv")
    assert env.doctor().ids("warning", "note") == ["application-python", "guard-missing"]
    assert started()[1] == ["mine.py"]
    assert len(xpusetup("apps", "--json").json["applications"]) == 10
    (own_matrix / "applications.toml").write_text(row.replace('["mine.py"]', "[]"))
    assert "`application[0].marks` is empty" in xpusetup("apps", status=2).err


def test_a_portable_build_is_found_from_both_folders_and_keeps_its_s(index):
    env = Env.empty("--system-site-packages", path="top/python_embeded")
    env.add("torch==2.7.1", "--gpu", "a770")
    user_site = env.execute("import site; print(site.getusersitepackages())").out.strip()
    env.install("--target", user_site, "torchaudio==2.7.1", index=index.url("cpu"))
    folder = application("comfyui", "top/ComfyUI")
    assert "user-site-leak" in env.doctor().ids()
    Path("top/run_gpu.bat").write_text(".\\python_embeded\\bin\\python.exe -s ComfyUI\\main.py\r\n")
    for arguments, cwd in [([], "top"), ([], folder), (["top"], ".")]:
        looked = xpusetup("doctor", *arguments, "--json", "--skip-machine", cwd=cwd, status=None)
        assert Path(looked.json["environment"]).resolve() == env.path
        assert looked.json["application"] == "comfyui"
        assert "user-site-leak" not in looked.ids()
    assert started(cwd="top")[:3] == (folder, ["main.py"], 1)


def test_an_environment_elsewhere_is_the_applications_until_that_has_its_own():
    folder = application("fooocus", "app")
    xpusetup("create", "../outside", *HERE, cwd=folder)
    outside = Env("outside")
    outside.uninstall(IPEX)
    active = {"cwd": folder, "env": {"VIRTUAL_ENV": outside.path}}
    looked = xpusetup("doctor", "--json", "--skip-machine", status=1, **active)
    xpusetup(*shlex.split(looked.finding(INCOMPLETE)["fix"])[1:], "--yes", cwd=folder)
    assert IPEX in outside.installed

    xpusetup("create", *HERE, **active)
    assert xpusetup("run", "--dry-run", **active).out.startswith(str(folder / "fooocus_env"))
    assert "application" not in outside.doctor(**active).json


def test_a_cuda_torch_is_no_clean_bill_where_no_gpu_shows(index):
    application("sdnext")
    env = Env.empty(path="venv")
    env.install("torch==2.7.1", "torchvision==0.22.1", index=index.url("cuda"))
    env.install("six")
    assert "torch-wrong-build" in env.doctor().ids()
    xpusetup("repair", "--yes")
    assert env.installed["torch"] == "2.7.1+xpu"


def test_it_is_found_from_an_add_ons_folder_and_named_from_above():
    folder = application("comfyui", "ComfyUI-master")
    assert "create ComfyUI-master" in xpusetup("create", "--gpu", "a770", "--dry-run").out
    Env.empty(path=folder / ".venv")
    node = write(folder / "custom_nodes/a", {"requirements.txt": "six"})
    added = xpusetup("add", "-r", "requirements.txt", "--json", cwd=node, status=None)
    assert (added.json["environment"], added.changes.keys()) == (str(folder / ".venv"), {"six"})


def test_a_team_needs_one_file_and_a_wrong_python_gets_no_download():
    row = '[[application]]\nslug = "a"\ntitle = "A"\nmarks = ["a.py"]\nstart = ["python", "a.py"]\n'
    write(
        Path(),
        {"team/applications.toml": f'{row}python = "<3.9"\npackages = ["torch"]', "a.py": ""},
    )
    Env.empty(path=".venv")
    assert "A needs Python<3.9" in xpusetup("repair", "--matrix", "team", "--yes", status=2).err


def test_repair_takes_a_torch_that_the_pins_accept_or_names_it(index, private):
    private(Wheel("picky", requires=["torch<2.8"]))
    write(application("sdnext"), {"requirements.txt": "picky\n"})
    env = Env.empty(path="venv")
    env.install("torch==2.8.0", index=index.url("cuda"))
    env.repair()
    assert (env.installed["torch"], "picky" in env.installed) == ("2.7.1+xpu", True)

    xpusetup("remove", "picky", "--app", "none")
    env.repair("--torch", "2.8", "--app", "none")
    Path("requirements.txt").write_text("picky\nsix\n")
    stuck = env.repair(status=1)
    assert env.installed["torch"] == "2.8.0+xpu"
    command = stuck.finding("requirement-left-out")["fix"].splitlines()[-1]
    xpusetup(*shlex.split(command)[1:], "--yes")
    assert env.doctor().ids() == []


def test_lock_and_sync_say_what_the_application_would_lack():
    application("comfyui")
    locked = xpusetup("lock", *SMALL, "--with", "torch", "--json")
    assert locked.finding(INCOMPLETE)["evidence"] == ["torchaudio and six"]
    assert "may not work" in xpusetup("sync").out
    fix = shlex.split(locked.finding(INCOMPLETE)["fix"])[1:]
    assert xpusetup(*fix, "--gpu", "a770", "--json").ids() == []
    assert xpusetup("sync", "--json").ids() == []


def test_run_warns_of_a_cpu_torch_and_goes_on(env, index):
    command = ["run", "--env", env, "--", "python", "-c", "print(1)"]
    assert shell.xpusetup(*command).err == ""
    env.install("--reinstall", "torch==2.7.1", index=index.url("cpu"))
    done = shell.xpusetup(*command)
    assert done.out == "1\n"
    assert "is the CPU build" in done.err
    assert "xpusetup repair env" in done.err
