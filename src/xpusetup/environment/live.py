"""The live test: really import the framework, in a child process."""

from dataclasses import dataclass
from typing import Literal

from xpusetup.machine import process
from xpusetup.model.environment import Environment
from xpusetup.stacks import frameworks

# A first run compiles kernels for the GPU, which can take minutes.
TIMEOUT = 600


@dataclass(frozen=True, kw_only=True)
class LiveStep:
    """One computation on the GPU, held against the CPU's."""

    name: str
    layer: str
    outcome: Literal["passed", "skipped", "wrong-result", "failed"]
    error: str = ""


@dataclass(frozen=True, kw_only=True)
class LiveResult:
    outcome: Literal["finished", "no-device", "failed", "crashed", "hung"]
    step: str  # The last that began.
    layer: str = ""
    imported: bool = False
    devices: tuple[str, ...] = ()
    steps: tuple[LiveStep, ...] = ()  # Those that ended.
    output: str = ""

    @property
    def failed_steps(self) -> list[LiveStep]:
        return [step for step in self.steps if step.outcome in ("failed", "wrong-result")]

    @property
    def worked(self) -> list[str]:
        return [step.name for step in self.steps if step.outcome == "passed"]

    @property
    def passed(self) -> bool:
        return self.outcome == "finished" and not self.failed_steps


def live_test(
    environment: Environment, *, compiling: bool = False, timeout: float = TIMEOUT
) -> LiveResult:
    framework = frameworks.main(environment.inventory)
    modules = [framework.core.module]
    if framework.extension.name in environment.inventory.by_name:
        modules.append(framework.extension.module)
    words = [*modules, "--compile"] if compiling else modules
    # Unbuffered, because IPEX leaves through os._exit, which loses what it has just printed.
    python = [*environment.interpreter.command, "-B", "-u"]
    finished = process.run([*python, frameworks.LIVE_SCRIPT, *words], timeout=timeout)
    answer, output = finished.answer, finished.noise
    if "outcome" in answer:
        outcome = answer["outcome"]
    elif finished.status is None:
        outcome = "hung"
    else:
        outcome = "failed" if 0 <= finished.status < 256 else "crashed"
        output += f"\nexit status {finished.status}"
    return LiveResult(
        outcome=outcome,
        step=answer.get("step", "start-up"),
        layer=answer.get("layer", ""),
        steps=tuple(LiveStep(**step) for step in answer.get("results", ())),
        imported=answer.get("imported", False),
        devices=tuple(answer.get("devices", ())),
        output=output,
    )
