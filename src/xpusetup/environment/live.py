"""The live test: really import the framework, in a child process."""

from pathlib import Path

from xpusetup.machine import process
from xpusetup.model import names
from xpusetup.model.environment import Environment, LiveResult

_SCRIPT = Path(__file__).with_name("live_script.py")
# A first run compiles kernels for the GPU, which can take minutes.
TIMEOUT = 300


def live_test(environment: Environment, timeout: float = TIMEOUT) -> LiveResult:
    installed = environment.inventory.by_name
    arguments = [names.TENSORFLOW] if names.ITEX in installed else [names.TORCH]
    if arguments == [names.TORCH] and names.IPEX in installed:
        arguments.append(names.module_of(names.IPEX))
    # Unbuffered, because IPEX leaves through os._exit, which loses what it has just printed.
    command = [str(environment.interpreter.executable), "-B", "-u", str(_SCRIPT), *arguments]
    finished = process.run(command, timeout)
    answer = finished.answer
    status = finished.status
    ended = "hung" if status is None else "failed" if 0 <= status < 256 else "crashed"
    exit_line = "" if "outcome" in answer or status is None else f"\nexit status {status}"
    return LiveResult(
        answer.get("outcome", ended),
        answer.get("step", "start-up"),
        tuple(answer.get("devices", ())),
        finished.noise + exit_line,
    )
