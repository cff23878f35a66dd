"""What the command line says about itself."""

import xpusetup as package
from support.in_process import xpusetup

COMMANDS = [
    "create",
    "add",
    "run",
    "driver",
    "doctor",
    "repair",
    "undo",
    "explain",
    "lock",
    "sync",
    "bundle",
    "init",
    "gpus",
    "stacks",
]


def test_help_groups_the_commands_and_gives_an_example_for_each(monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    overview = xpusetup().out
    assert "Diagnose and repair" in overview
    for name in COMMANDS:
        assert f"xpusetup {name}" in overview
        assert f"Example: xpusetup {name}" in xpusetup(name, "--help").out


def test_the_version_and_the_only_export(matrix):
    assert (
        xpusetup("--version").out.strip()
        == f"xpusetup {package.__version__} (matrix {matrix.header.revision})"
    )
    assert package.__all__ == ["__version__"]
