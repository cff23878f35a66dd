"""The exact commands for this user's system and shell."""

import dataclasses
from pathlib import Path

from xpusetup.model.findings import Finding
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.machine import Host
from xpusetup.model.matrix import Matrix
from xpusetup.model.text import Command, quote, quote_all

CREATE = Command("xpusetup create")
DRIVER = Command("xpusetup driver")
DOCTOR = Command("xpusetup doctor")
LIVE_TEST = Command("xpusetup doctor --run")


def command(verb: str, interpreter: Interpreter, *options: str) -> Command:
    """A command that takes its environment as an argument."""
    return Command(" ".join(["xpusetup", verb, _address(interpreter), *options]))


def add(words: list[str], interpreter: Interpreter | None) -> Command:
    """With no environment to name, it is quoted as every shell takes it."""
    if not interpreter:
        return Command(f"xpusetup add {quote_all(words, 'cmd')}")
    return Command(
        f"xpusetup add {quote_all(words, interpreter.shell)} --env {_address(interpreter)}"
    )


def remove(packages: list[str], interpreter: Interpreter) -> Command:
    quoted = quote_all(packages, interpreter.shell)
    return Command(f"xpusetup remove {quoted} --env {_address(interpreter)}")


def on_add_on(verb: str, add_on: Path, interpreter: Interpreter, *options: str) -> Command:
    """`add` or `remove`, for an add-on that is there."""
    quoted = quote_all(["--node", add_on.name, *options], interpreter.shell)
    return Command(f"xpusetup {verb} {quoted} --env {_address(interpreter)}")


def driver(interpreter: Interpreter) -> Command:
    """Which driver is needed depends on the environment."""
    return DRIVER if interpreter.guessed else Command(f"{DRIVER} --env {_address(interpreter)}")


def pointing_to(driver: Command, found: Finding) -> Finding:
    """The steps for a need are that command's to give."""
    if not found.need or driver in found.fix:
        return found
    return dataclasses.replace(found, fix=(*found.fix, driver))


def run(interpreter: Interpreter) -> Command:
    return Command(f"xpusetup run --env {_address(interpreter)} -- python")


def or_run(interpreter: Interpreter) -> Command:
    return Command(f"Or start through: {run(interpreter)}")


def unset(variable: str, host: Host) -> Command:
    by_shell = {
        "posix": f"unset {variable}",
        "fish": f"set -e {variable}",
        "powershell": f"Remove-Item Env:{variable}",
        "cmd": f"set {variable}=",
    }
    return Command(by_shell[host.shell])


def install_compiler(host: Host, matrix: Matrix) -> list[str]:
    if host.system == "windows":
        return [
            "Install Visual Studio's C++ build tools and the Level Zero SDK, set "
            "LEVEL_ZERO_V1_SDK_PATH, and start from a Developer Command Prompt."
        ]
    if commands := matrix.drivers.install_on(host.distributions):
        return [Command(line) for line in commands.compiler]
    return ["Install g++ and the Level Zero headers."]


def visual_cpp(matrix: Matrix) -> str:
    return f"Install the Visual C++ Redistributable: {matrix.drivers.visual_cpp_download}"


def _address(interpreter: Interpreter) -> str:
    return quote(interpreter.address, interpreter.shell)
