"""`create` and `lock` take the Python that the project and its packages ask for."""

import tomllib
from pathlib import Path

import pytest

from standin import Wheel
from support.in_process import Env, xpusetup
from support.machines import write
from support.projects import saved, sdist
from support.tools import MINOR

GPU = ["--gpu", "arc-a770"]


def wheels_for(name, *pythons):
    return [Wheel(name, tag=f"cp{each.replace('.', '')}-none-any") for each in pythons]


def locked(*options):
    return xpusetup("lock", *GPU, "--json", "--dry-run", *options).json["stack"]


def test_create_builds_on_the_python_that_a_pinned_package_has_wheels_for(private):
    private(
        *wheels_for("fussy", MINOR),
        sdist("fussy", first="raise SystemExit('no compiler')\n"),
        sdist("plain"),
    )
    env = Env.create(*GPU, "--with", "plain==1.0", "--with", "fussy==1.0")
    assert env.created.json["stack"]["python"] == MINOR
    assert {"fussy", "plain"} <= env.installed.keys()


def test_the_reason_names_the_line_and_several_pins_must_all_fit(private):
    private(
        *wheels_for("first", "3.10", "3.11", "3.13"), *wheels_for("second", "3.10", "3.11", "3.12")
    )
    Path("requirements.txt").write_text("first==1.0\nsecond~=1.0\n")
    stack = locked("-r", "requirements.txt")
    assert (stack["python"], stack["title"]) == ("3.11", "torch 2.15.0")
    assert "`first==1.0` (requirements.txt line 1) has a wheel for it, and none for 3.12" in str(
        stack["reasons"]
    )


def test_a_wheels_own_name_tells_its_python():
    (wheel,) = wheels_for("fussy", "3.10")
    stack = locked("--with", saved(wheel))
    assert (stack["python"], stack["title"]) == ("3.10", "torch 2.14.1")


def test_a_pin_that_comes_through_another_package_counts_too(private):
    private(
        Wheel("wrapper", requires=["fussy==1.0"]), Wheel("fussy", tag="cp310-cp310-linux_x86_64")
    )
    assert locked("--with", "wrapper", "--platform", "linux")["python"] == "3.10"
    assert "`--python 3.10`" in Env.empty().add("wrapper", status=2).json["error"]["hint"]


def test_a_python_that_was_named_stays(private):
    private(*wheels_for("fussy", "3.11"), sdist("fussy"))
    assert locked("--python", "3.12", "--with", "fussy==1.0")["python"] == "3.12"


def test_create_and_lock_follow_the_projects_files():
    Path(".python-version").write_text(f"{MINOR}\n")
    assert Env.create(*GPU).execute("import sys; print(sys.version)").out.startswith(f"{MINOR}.")
    Path(".python-version").write_text("3.13.2\n")
    xpusetup("lock", *GPU)
    assert tomllib.loads(Path("pylock.toml").read_text())["tool"]["xpusetup"]["python"] == "3.13"


@pytest.mark.parametrize(
    ("pinned", "required", "said", "hint"),
    [
        ("3.7", "", "No stack has Python 3.7 (.python-version)", "--python 3."),
        ("", "<3.9", 'No stack has `requires-python = "<3.9"` (pyproject.toml)', "--python 3."),
        (
            "3.12",
            "<3.12",
            ".python-version asks for Python 3.12, which `requires-python",
            "Correct one of the two, or name a Python with `--python`.",
        ),
    ],
)
def test_a_python_that_no_stack_has_is_refused_by_its_file(pinned, required, said, hint):
    Path(".python-version").write_text(pinned)
    Path("pyproject.toml").write_text(f'[project]\nrequires-python = "{required}"\n')
    error = xpusetup("create", *GPU, "--dry-run", "--json", status=2).json["error"]
    assert said in error["message"]
    assert hint in error["hint"]
    xpusetup("create", *GPU, "--dry-run", "--python", "3.12")


@pytest.mark.parametrize(
    ("required", "pinned", "taken"),
    [("==3.11.*", "", "3.11"), (">=3.10", "# ours\n3.13\n3.12\n", "3.13")],
)
def test_init_names_a_python_that_the_project_allows(required, pinned, taken):
    text = f'[project]\nname = "app"\nversion = "1"\nrequires-python = "{required}"\n'
    write(Path.cwd(), {"pyproject.toml": text, ".python-version": pinned})
    assert xpusetup("init", "--gpu", "arc-a770", "--json").json["stack"]["python"] == taken
