"""uv's words as values. tests/integration provokes the failures from uv itself."""

import pytest

from xpusetup.installer.failures import ConflictError, error_for
from xpusetup.installer.output import read_dry_run, read_failure, read_pins

UNSOLVED = "error: No solution found when resolving dependencies\n  cause: Because {}, it fails."


def test_pins_have_their_needers_and_their_index():
    text = (
        "Filelock==3.18.0  # via torch, xpusetup-request (pyproject.toml)\n"
        "    # from https://index.invalid/simple\n"
        "mine @ file:///mine  # via -r requirements.in\n"
    )
    filelock, mine = read_pins(text)
    assert (filelock.name, filelock.version) == ("filelock", "3.18.0")
    assert (filelock.via[0], filelock.index) == ("torch", "https://index.invalid/simple")
    assert (mine.name, mine.version, mine.line) == ("mine", None, "mine @ file:///mine")


def test_a_dry_run_gives_what_comes_in():
    packages = read_dry_run("Would install 1 package\n - six==1.16.0\n + six==1.17.0\n")
    assert [package.line for package in packages] == ["six==1.17.0"]


@pytest.mark.parametrize(
    ("output", "kind", "status"),
    [
        ("(403 Forbidden) for url (https://a.invalid/torch-2%2Bxpu-py3.whl)", "file-refused", 3),
        ("Hash mismatch for `torch==2`", "hash-mismatch", 3),
        ("An index URL could not be queried", "index-refused", 3),
        ("error: Failed to fetch: `https://a.invalid/`", "unreachable", 3),
        (UNSOLVED.format("there is no version of torch==9"), "stack-package-absent", 3),
        (UNSOLVED.format("sixx was not found in the package registry"), "package-unknown", 2),
        (UNSOLVED.format("picky depends on torch<2"), "conflict", 2),
        ("error: Failed to parse: `a=1`", "bad-requirement", 2),
        ("error: Failed to build `old==1`", "build-failed", 3),
        ("error: Something new", "unknown", 3),
    ],
)
def test_each_failure_has_its_kind_and_status(output, kind, status):
    failure = read_failure(output, routed=["torch"])
    assert (failure.kind, error_for(failure).status) == (kind, status)


def test_a_conflict_tells_who_takes_part_and_which_build_is_pinned():
    error = error_for(read_failure(UNSOLVED.format("app==1.0 depends on torch==2.7.1+cu121")))
    assert isinstance(error, ConflictError)
    assert "app" in error.failure.mentioned
    assert error.failure.other_build == ("app==1.0", "torch==2.7.1+cu121")
