"""The exact commands for this user's system and shell."""

from xpusetup.model.environment import Interpreter
from xpusetup.model.machine import Host
from xpusetup.model.matrix import InstallCommands, Matrix
from xpusetup.model.text import quote


def command(verb: str, interpreter: Interpreter, *options: str) -> str:
    path = quote(interpreter.address, interpreter.windows)
    place = ["--env", path] if verb.split()[0] in ("add", "run") else [path]
    return " ".join(["xpusetup", verb, *place, *options])


def unset(variable: str, host: Host) -> str:
    return {
        "posix": f"unset {variable}",
        "fish": f"set -e {variable}",
        "powershell": f"Remove-Item Env:{variable}",
        "cmd": f"set {variable}=",
    }[host.shell]


def install_driver(host: Host, matrix: Matrix) -> str:
    if host.system == "windows":
        return windows_driver(matrix)
    commands = _commands(host, matrix)
    general = "Install the Level Zero loader, and Intel's Level Zero and OpenCL GPU drivers."
    return "\n".join(commands.driver) if commands else general


def windows_driver(matrix: Matrix) -> str:
    return f"Install Intel's newest Windows driver, then restart: {matrix.drivers.windows_download}"


def install_compiler(host: Host, matrix: Matrix) -> str:
    if host.system == "windows":
        return (
            "Install Visual Studio's C++ build tools and the Level Zero SDK, set "
            "LEVEL_ZERO_V1_SDK_PATH, and start from a Developer Command Prompt."
        )
    commands = _commands(host, matrix)
    return "\n".join(commands.compiler) if commands else "Install g++ and the Level Zero headers."


def visual_cpp(matrix: Matrix) -> str:
    return f"Install the Visual C++ Redistributable: {matrix.drivers.visual_cpp_download}"


def _commands(host: Host, matrix: Matrix) -> InstallCommands | None:
    entries = matrix.drivers.install
    return next(
        (e for name in host.distributions for e in entries if name in e.distributions), None
    )
