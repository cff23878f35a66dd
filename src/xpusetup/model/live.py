"""What happened when the framework was really run."""

from dataclasses import dataclass
from typing import Literal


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
