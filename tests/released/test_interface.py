"""A release's commands, options, variables, statuses, finding ids and names are still there.

The replayed cases cover the rest: arguments, defaults, repeats, choices, statuses 0 to 3, and the
variables that name the indexes and the matrix.
"""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

from .findings import finding_scopes

ROOT = Path(__file__).parents[2]


def test_every_option_is_accepted_as_it_was(desk, interface, command):
    """One line holds every spelling. `--help` ends it after it is parsed, and before it runs."""
    words = []
    for parameter in interface["commands"][command]:
        for name in parameter["names"] if parameter["kind"] == "option" else ():
            # `--no-such-option` is refused, unless the word before it takes it for a value.
            if parameter["takes_value"]:
                words += [name, "--no-such-option"]
            elif command:
                words += [name, "--matrix", "--no-such-option"]
            else:
                words += [name]
    shown = desk.xpusetup(*filter(None, [command]), "--help", *words).stdout
    assert f"xpusetup {command}".strip() in shown


def test_every_finding_keeps_its_id_and_scope(interface):
    assert interface["findings"].items() - finding_scopes(ROOT).items() == set()


def test_every_name_is_still_exported(desk, interface):
    code = "from xpusetup import *; print(*dir())"
    assert set(interface["exports"]) <= set(desk.run(desk.python, "-c", code).stdout.split())


def test_version_gives_the_exported_version(desk):
    code = "import xpusetup; print(xpusetup.__version__)"
    assert desk.run(desk.python, "-c", code).stdout.strip() in desk.xpusetup("--version").stdout


def test_run_uses_the_environment_and_returns_the_status_of_its_command(desk):
    folder = desk.restore("created")
    code = "import sys; print(sys.prefix, sys.argv[1]); sys.exit(7)"
    done = desk.xpusetup("run", "--", "python", "-c", code, "--json", status=7)
    assert done.stdout == f"{folder} --json\n"


def test_an_interrupt_exits_with_130(desk):
    with subprocess.Popen(
        [desk.python, "-m", "xpusetup", "explain"],
        env=desk.variables(),
        stdin=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as child:
        child.stdin.write(b"\n" * 2_000_000)  # More than a pipe holds, so it is reading by now.
        child.send_signal(signal.SIGINT)
        child.communicate(timeout=60)
    assert child.returncode == 130


def test_the_cache_variable_names_where_computed_hashes_go(desk):
    stack = ("--gpu", "arc-a770", "--ipex", "--torch", "2.8.0", "--python", "3.11")
    desk.xpusetup("lock", *stack, variables={"XPUSETUP_CACHE_DIR": "@ROOT@/named"})
    assert any(path.is_file() for path in (desk.root / "named").rglob("*"))


def test_no_color_takes_the_colour_from_a_terminal(desk):
    assert b"\x1b[" in _error_on_a_terminal(desk, {})
    assert b"\x1b[" not in _error_on_a_terminal(desk, {"NO_COLOR": "1"})


def _error_on_a_terminal(desk, variables) -> bytes:
    screen, terminal = os.openpty()
    command = [desk.python, "-m", "xpusetup", "stacks", "--gpu", "no-such-card"]
    variables = desk.variables({"TERM": "xterm", **variables})
    subprocess.run(command, env=variables, stdout=terminal, stderr=terminal, timeout=60)
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError):  # How a closed terminal says that it is empty.
        while chunk := os.read(screen, 4096):
            shown += chunk
    os.close(screen)
    assert b"no-such-card" in shown
    return shown
