"""`doctor` checks, and `repair` mends, the packages around the stack too."""

import random
import re
import shutil
from pathlib import Path

import pytest

from standin import Wheel
from support import shell
from support.comfy import add_ons, comfy, commands_in, follow, module, node, opencv, start
from support.in_process import Env, xpusetup
from support.projects import saved, sdist
from support.shell import SMALL, replace, snapshot
from support.tools import linux

pytestmark = [linux, pytest.mark.usefixtures("gcc", "own_cache")]
UNMET, DAMAGED = "requirement-unmet", "files-damaged"


@pytest.fixture(autouse=True)
def published(private):
    """`models` fails with an old `hub`, and `jit` with a new `array`."""
    private(
        *(module("hub", each) for each in "123"),
        module("models", "1", requires=["hub<2"]),
        module("models", "2", "import hub\nif hub.version < '2': raise ImportError", ["hub>=2"]),
        module(
            "jit", "1", "import array_\nif array_.version > '2': raise ImportError", ["array<3"]
        ),
        *(module("array", each, imported_as="array_") for each in "123"),
        module("recent", requires=["array>=3"]),
        *opencv("4"),
        *opencv("5"),
        module("faces", code="import cv2", requires=["opencv-contrib-python"]),
        module("augment", code="import cv2", requires=["opencv-python-headless>=4"]),
    )


def said(found):
    return "\n".join([found["summary"], *found["evidence"]])


@pytest.mark.parametrize("seed", range(4))
def test_doctor_finds_what_pip_check_finds(seed):
    chance, names = random.Random(seed), [f"p{number}" for number in range(8)]
    endings = ["", "<2", ">=2", "==1.*", "!=3; os_name == 'posix'", ">9; os_name == 'nt'"]
    endings += [">9; extra == 'more'", "[more]>=1", "<2; os_name == 'posix' or extra == 'more'"]
    wheels = []
    for name in chance.sample(names, 6):
        requires = [each + chance.choice(endings) for each in chance.sample(names, 3)]
        wheels.append(Wheel(name, chance.choice(["1.0", "2.0", "3.0rc1"]), requires))
    env = Env.empty()
    env.install("--no-deps", "pip", *map(saved, wheels))
    (egg := env.site / "old-1.0.egg-info").mkdir()
    (egg / "PKG-INFO").write_text("Metadata-Version: 1.1\nName: old\nVersion: 1.0\n")
    (egg / "requires.txt").write_text("p0>5\n\n[more]\np1>5\n")
    checked = env.pip("check", status=1).out
    by_pip = re.findall(r"(?m)^(\w+) \S+ (?:requires|has requirement) (\w+)", checked)
    by_us = re.findall(
        r"(?m)^(\w+) \S+ needs (\w+)", "\n".join(map(said, env.doctor().json["findings"]))
    )
    assert set(by_us) == set(by_pip)


def test_our_own_substitutions_are_no_unmet_requirements(env, private):
    requires = ["xformers", "triton", "onnxruntime-gpu", "opencv-python-headless", "opencv-python"]
    private(module("greedy", requires=requires), module("onnxruntime"), module("onnxruntime-gpu"))
    env.add("greedy")
    assert "xformers" in env.pip("check", status=1).out
    assert env.doctor().ids() == []


@pytest.mark.parametrize(
    ("wanted", "stray", "changes"),
    [
        ("models", "hub==1", {"hub": ("1", "3")}),
        ("jit", "array==3", {"array": ("3", "2")}),
    ],
)
def test_repair_moves_the_version_that_is_wrong(env, wanted, stray, changes):
    env.add(wanted, "array")
    env.install("--no-deps", stray)
    before, found = snapshot(env, state=False), env.doctor()
    assert (found.status, found.ids(), found.finding(UNMET)["fix"]) == (
        1,
        [UNMET],
        "xpusetup repair env",
    )
    assert env.repair().changes == changes
    env.execute(f"import {wanted}")
    env.undo()
    assert snapshot(env, state=False) == before


def test_or_the_one_package_that_would_drag_others_down(env, private):
    private(module("jit", "2", requires=["array"]), module("recent", "0.1", requires=["array"]))
    env.install("--no-deps", "jit==1", "recent", "array==3")
    assert env.repair().changes == {"jit": ("1", "2")}


def test_an_old_fault_fails_no_addition(env):
    env.install("--no-deps", "models==1", "hub==3")
    added = env.add("six")
    assert (added.ids("warning"), added.ids("error")) == ([UNMET], [])


@pytest.mark.parametrize("way", [0, 1])
@pytest.mark.parametrize("between", ["packages", "add-ons", "a request", "an add-on's package"])
def test_where_two_disagree_either_can_be_kept(between, way):
    comfy()
    if between == "add-ons":
        node("old", requires="array<3")
    elif between == "an add-on's package":
        node("old", requires="jit")
    env = Env.create(*SMALL, path=".venv")
    if between == "packages":
        env.install("--no-deps", "jit", "recent", "array==3")
    elif between == "a request":
        env.add("array==3")
        env.install("--no-deps", "jit")
    else:
        node("new", requires="array>=3")
    repaired = env.repair(status=None)
    found = repaired.finding(UNMET)
    assert "No versions suit both" in said(found)
    assert re.search(r"needs array<3", said(found))
    assert re.search(r"needs array(>=|==)3", said(found))
    assert repaired.changes == {}
    assert env.doctor().finding(UNMET)["fix"].startswith(found["fix"])
    follow(commands_in(found["fix"])[way])
    assert env.doctor().ids() == []


def test_an_add_ons_versions_count_and_one_that_cannot_be_had_costs_no_other(private):
    private(sdist("unbuildable", first="raise SystemExit('no compiler')\n"))
    comfy()
    node("a", "import hub; assert hub.version > '1'", "hub==1")
    env = Env.create(*SMALL, path=".venv")
    env.install("array")
    node("a", "import hub; assert hub.version > '1'", "hub>=2\narray<2")
    node("b", "import unbuildable", "unbuildable")
    node("c", "import six", "six\nnowhere-to-be-had; os_name == 'nt'")
    assert "The add-on a needs hub>=2, but 1 is installed" in said(env.doctor().finding(UNMET))
    repaired = env.repair()
    assert repaired.changes.keys() == {"hub", "array", "six"}
    assert add_ons(repaired) == start(env)[1] == {"a": True, "b": False, "c": True}
    assert "xpusetup remove --node b" in repaired.finding("application-incomplete")["fix"]


@pytest.mark.parametrize("is_down", [False, True])
def test_an_add_on_whose_versions_break_another_does_not_cost_the_repair(private, is_down):
    private(module("array", "3", "new = 1", imported_as="array_"))
    comfy(imports="import sympy")
    node("user", "from array_ import new")
    env = Env.create(*SMALL, path=".venv")
    env.install("array")
    node("stale", requires="array<2")
    node("good", "import six", "six")
    if is_down:
        shutil.rmtree(env.site / "sympy")
    repaired = env.repair()
    assert repaired.changes.keys() - {"sympy"} == {"six"}
    assert "user no longer loaded" in said(repaired.finding(UNMET))


@pytest.mark.parametrize("command", ["repair", "sync", "add", "add --reinstall"])
def test_a_package_whose_modules_are_gone_is_named_and_restored(env, command):
    xpusetup("lock", "--from", env, "--gpu", "a770")
    shutil.rmtree(env.site / "sympy")
    found = env.doctor()
    assert (found.status, found.ids()) == (1, [DAMAGED])
    assert "sympy" in xpusetup("sync", env, "--check", status=1).out
    assert env.add("jinja2", status=1).ids() == [DAMAGED]
    words = {"repair": [env, "-y"], "sync": [env]}.get(command, ["sympy", "--env", env])
    assert xpusetup(*command.split(), *words, "--json").changes == {"sympy": ("1.14.0", "1.14.0")}
    assert env.doctor("--deep").ids() == []


def test_a_lost_file_is_found_by_the_import_that_needs_it(env, private):
    private(Wheel("parts", files={"parts/__init__.py": "from . import a", "parts/a.py": "1"}))
    env.add("parts")
    (env.site / "parts/a.py").unlink()
    assert (env.doctor().ids(), env.doctor("--deep").ids()) == ([], [DAMAGED])
    assert env.repair().changes == {"parts": ("1.0", "1.0")}


@pytest.mark.parametrize("content", [None, b"x = 1\0\0\0"])
def test_run_finds_the_damaged_file_that_only_its_program_imports(env, private, content):
    private(
        Wheel(
            "parts",
            files={"parts/__init__.py": "def f(): import parts.a", "parts/a.py": "x = 1234"},
        )
    )
    env.add("parts")
    file = env.site / "parts/a.py"
    replace(file, content) if content else file.unlink()
    command = ["run", "--env", env, "--", "python", "-c", "import parts; parts.f()"]
    fix = shell.xpusetup(*command, status=1).err.partition("Fix: ")[2]
    follow(commands_in(fix)[0])
    shell.xpusetup(*command)


@pytest.mark.parametrize("by", ["repair", "the fix"])
def test_a_version_that_nobody_has_ruled_out_is_taken_down_again(env, private, by):
    private(module("hub", "2", "old = 1"), module("user", "1", "from hub import old", ["hub"]))
    env.add("user", "hub!=3")
    env.install("hub==3")
    fix = env.doctor("--run").finding("import-failed")["fix"]
    follow([["xpusetup", "repair", env]] if by == "repair" else commands_in(fix)[0])
    assert (env.installed["hub"], env.doctor("--run").ids()) == ("2", [])


def test_deep_finds_an_edit_and_reinstall_takes_it_back(env):
    env.add("hub==2")
    replace(env.site / "hub/__init__.py", b"version = '9'\n\n")
    assert env.doctor().ids() == []
    found = env.doctor("--deep").finding(DAMAGED)
    assert found["severity"] == "warning"
    follow(commands_in(found["fix"])[0])
    assert env.execute("import hub; print(hub.version)").out == "2\n"
    assert env.add("--reinstall", "torch").changes == {"torch": ("2.7.1+xpu", "2.7.1+xpu")}


def test_reinstall_from_a_files_own_source_replaces_a_public_namesake(env):
    env.add("hub==1")
    Path("r.txt").write_text("--find-links links\nhub==1")
    Path("links").mkdir()
    saved(module("hub", "1", "ours = True"), "links")
    env.add("--reinstall", "-r", "r.txt", env={"UV_INDEX": None})
    env.execute("from hub import ours")


def test_a_damaged_package_is_never_replaced_by_a_namesake(env, index):
    index.publish("cpu", [module("hub", "1", "ours = True"), module("models", "1", "ours = True")])
    env.install("hub==1", index=index.url("cpu"), env={"UV_INDEX": None})
    env.install("--no-deps", saved(module("models", "1", "ours = True")))
    for name in ("hub", "models"):
        shutil.rmtree(env.site / name)
    repaired = env.repair(status=1)
    assert repaired.changes.keys() == {"models"}
    assert "xpusetup repair" not in repaired.finding(DAMAGED)["fix"]
    env.execute("from models import ours")
    assert not (env.site / "hub").exists()


@pytest.mark.parametrize(
    ("asked", "build"),
    [
        (["opencv-python-headless"], "python-headless"),
        (["opencv-python-headless", "opencv-python"], "python"),
        (["opencv-python", "opencv-contrib-python-headless"], "contrib-python"),
        (["augment", "opencv-python", "faces"], "contrib-python"),
    ],
)
@pytest.mark.parametrize("together", [True, False])
def test_one_build_of_opencv_serves_everybody(env, asked, build, together):
    for names in [asked] if together else [[each] for each in asked]:
        env.add(*names)
    assert [name for name in env.installed if "opencv" in name] == [f"opencv-{build}"]
    assert env.execute("import cv2; print(cv2.build)").out == f"{build}\n"
    assert env.add(*asked).changes == {}
    assert env.doctor("--deep").ids() == []


def test_a_limit_on_one_build_holds_for_the_one_that_serves(env):
    assert env.add("faces", "opencv-python<5").changes["opencv-contrib-python"] == (None, "4")
    assert env.add("-U", "opencv-contrib-python").changes == {}
    assert (
        "needed by faces" in xpusetup("remove", "opencv-contrib-python", "--env", env, status=2).err
    )


def test_three_builds_are_repaired_into_one_and_one_can_be_removed(env):
    env.install("faces")
    env.install("opencv-python", "augment")
    assert env.doctor().finding("packages-overlap")["fix"] == "xpusetup repair env"
    for command in (["repair", env, "-y"], ["remove", "opencv-python-headless", "--env", env]):
        assert xpusetup(*command, "--json").changes == {
            "opencv-contrib-python": ("5", "5"),
            "opencv-python": ("5", None),
            "opencv-python-headless": ("5", None),
        }
        assert env.execute("import cv2; print(cv2.build)").out == "contrib-python\n"
        env.undo()


def old_hub(env):
    env.install("--no-deps", "hub==1")


def new_array(env):
    env.install("--no-deps", "array==3")


def unlisted_import(env):
    comfy(requires="models\njit", imports="import models, jit, sympy, six")


def higher_minimum(env):
    node("versions", "import jinja2, psutil", "jinja2>=3\npsutil")


def lower_maximum(env):
    node("capped", "import array_; assert array_.version == '1'", "array<2")


def second_opencv(env):
    env.install("--no-deps", "opencv-python")


def emptied_cv2(env):
    env.install("--no-deps", "--reinstall", "opencv-python-headless")
    env.uninstall("opencv-python-headless")


def deleted_folder(env):
    shutil.rmtree(env.site / "sympy")


def uninstalled(env):
    env.uninstall("hub")


def forgetful_node(env):
    node("forgetful", "import packaging")


BREAKS = [
    *(old_hub, new_array, unlisted_import, higher_minimum, lower_maximum),
    *(second_opencv, emptied_cv2, deleted_folder, uninstalled, forgetful_node),
]


def test_the_printed_fix_ends_its_finding_and_the_application_loads(seed):
    """Each seed takes one way to break it in turn, and up to two more by chance."""
    comfy(requires="models\njit", imports="import models, jit, sympy")
    node("pictures", "import faces, augment", "faces\naugment")
    env = Env.create(*SMALL, path=".venv")
    chance = random.Random(seed)
    for damage in dict.fromkeys([BREAKS[-seed % len(BREAKS)], *chance.sample(BREAKS, seed % 3)]):
        damage(env)

    def findings():
        found = env.doctor("--run").json["findings"]
        return [each for each in found if each["scope"] != "machine" and each["severity"] != "note"]

    first, *_ = findings()
    follow(commands_in(first["fix"])[0])
    if Path(
        "custom_nodes/capped"
    ).exists():  # Whether it takes a package down is a choice of its own.
        for other in findings()[:1]:
            follow(commands_in(other["fix"])[0])
    assert findings() == []
    status, loads = start(env)
    assert (status, all(loads.values())) == (0, True)
    assert "pictures" in loads
