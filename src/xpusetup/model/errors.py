"""The failures that a user sees, and the exit status of each."""

from collections.abc import Sequence

from xpusetup.model.findings import Finding
from xpusetup.model.text import Command


class XpusetupError(Exception):
    status: int
    states_its_findings = False  # The message says all that they do.

    def __init__(
        self,
        message: str,
        hint: str,
        *,
        commands: Sequence[Command] = (),
        findings: Sequence[Finding] = (),
    ) -> None:
        super().__init__(message)
        self.message = message
        self.plain_message = message  # For people, where the message quotes uv's proof.
        self.commands = tuple(commands)  # Those that the message speaks of.
        self.hint = hint
        self.findings = tuple(findings)


class RolledBackError(XpusetupError):
    """A change brought a new error, so it was taken back."""

    status = 1


class RequestError(XpusetupError):
    """The request is wrong or cannot be met. Nothing was changed."""

    status = 2


class OperationError(XpusetupError):
    """The network, the disk or an install failed. Nothing was changed."""

    status = 3


class LoginError(OperationError):
    """An index wants a login, or another than it got."""


class WheelUnavailableError(OperationError):
    """An index lists a file, and does not serve it."""

    states_its_findings = True


class InterruptedByUserError(XpusetupError):
    status = 130
