from pathlib import Path

import pytest

from support.machines import write
from xpusetup.model.errors import RequestError
from xpusetup.model.request import Request, Target
from xpusetup.model.sources import Sources
from xpusetup.requirements.pythons import project_python
from xpusetup.requirements.triage import triage
from xpusetup.stacks.choose import select


@pytest.mark.parametrize(
    ("text", "encoding", "version"),
    [
        ("3.11\n", "utf-8", "3.11"),
        ("3.11 \r\n", "utf-16", "3.11"),
        ("# Ours\r\n\r\n3.11.9\r\n3.10\r\n", "utf-8-sig", "3.11.9"),
        ("Python3.11", "utf-8", "3.11"),
        ("cpython@3.11", "utf-8", "3.11"),
        ("cpython-3.11.9-windows-x86_64-none", "utf-8", "3.11.9"),
        ("311", "utf-8", "3.11"),
        ("3.14.0rc1", "utf-8", "3.14.0"),
        ("3.13t", "utf-8", "3.13"),
        ("my-virtualenv", "utf-8", None),
        ("", "utf-8", None),
    ],
)
def test_a_python_version_file_is_read_as_its_tools_write_it(text, encoding, version):
    Path(".python-version").write_text(text, encoding=encoding, newline="")
    assert project_python([], Path()).version == version


def test_a_python_version_file_can_hold_a_range():
    Path(".python-version").write_text(">=3.10,<3.12\n")
    (limit,) = project_python([], Path()).applied_to(Target(systems=("linux",))).python_limits
    assert limit.allowed == ("3.10", "3.11")


def test_the_project_is_that_of_the_requirements_file_up_to_its_top():
    write(Path(), {".python-version": "3.13", "app/.git/HEAD": "", "app/.python-version": "3.10"})
    write(Path(), {"app/needs/gpu.txt": "", "bare/.git/HEAD": ""})
    assert project_python([Path("app/needs/gpu.txt")], Path()).version == "3.10"
    assert project_python([], Path("app")).version == "3.10"
    assert project_python([], Path("bare")).version == "3.13"


@pytest.mark.parametrize(
    ("required", "python", "torch"),
    [
        (">=3.9", "3.12", "2.15.0"),
        (">=3.10,<3.12", "3.11", "2.15.0"),
        ("~=3.10.4", "3.10", "2.14.1"),
        (">=3.8.*, <3.12", "3.11", "2.15.0"),
        (">=3.13", "3.14", "2.15.0"),
    ],
)
def test_requires_python_steers_the_python_and_the_stack(matrix, required, python, torch):
    Path("pyproject.toml").write_text(f'[project]\nrequires-python = "{required}"\n')
    target = project_python([], Path()).applied_to(Target(systems=("linux",)))
    best = select(triage(Request(), [], Sources(), matrix, {}), target, matrix).best
    assert (best.python, best.stack.title) == (python, f"torch {torch}")


def test_an_invalid_range_is_refused_with_its_file():
    Path("pyproject.toml").write_text('[project]\nrequires-python = "three"\n')
    with pytest.raises(RequestError, match=r"pyproject\.toml"):
        project_python([], Path())
