"""The exact commands for this user's system and shell."""

from xpusetup.model.interpreter import Interpreter
from xpusetup.model.machine import Host
from xpusetup.model.matrix import InstallCommands, Matrix
from xpusetup.model.text import Command, quote

CREATE = Command("xpusetup create")
DOCTOR = Command("xpusetup doctor")
LIVE_TEST = Command("xpusetup doctor --run")


def command(verb: str, interpreter: Interpreter, *options: str) -> Command:
    """A command that takes its environment as an argument."""
    return Command(" ".join(["xpusetup", verb, _address(interpreter), *options]))


def add(requirements: list[str], interpreter: Interpreter) -> Command:
    quoted = " ".join(quote(each, interpreter.shell) for each in requirements)
    return Command(f"xpusetup add {quoted} --env {_address(interpreter)}")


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


def install_driver(host: Host, matrix: Matrix) -> list[str]:
    if host.system == "windows":
        return [windows_driver(matrix)]
    if commands := _install_commands(host, matrix):
        return [Command(line) for line in commands.driver]
    return ["Install the Level Zero loader, and Intel's Level Zero and OpenCL GPU drivers."]


def windows_driver(matrix: Matrix) -> str:
    return f"Install Intel's newest Windows driver, then restart: {matrix.drivers.windows_download}"


def install_compiler(host: Host, matrix: Matrix) -> list[str]:
    if host.system == "windows":
        return [
            "Install Visual Studio's C++ build tools and the Level Zero SDK, set "
            "LEVEL_ZERO_V1_SDK_PATH, and start from a Developer Command Prompt."
        ]
    if commands := _install_commands(host, matrix):
        return [Command(line) for line in commands.compiler]
    return ["Install g++ and the Level Zero headers."]


def visual_cpp(matrix: Matrix) -> str:
    return f"Install the Visual C++ Redistributable: {matrix.drivers.visual_cpp_download}"


def _address(interpreter: Interpreter) -> str:
    return quote(interpreter.address, interpreter.shell)


def _install_commands(host: Host, matrix: Matrix) -> InstallCommands | None:
    for distribution in host.distributions:
        for commands in matrix.drivers.install:
            if distribution in commands.distributions:
                return commands
    return None
