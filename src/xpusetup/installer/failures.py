"""What to tell the user when uv or an index fails."""

from collections.abc import Sequence

from xpusetup import frameworks
from xpusetup.installer.output import Failure, FailureKind
from xpusetup.model.catalog import finding
from xpusetup.model.errors import OperationError, RequestError, WheelUnavailableError, XpusetupError
from xpusetup.model.findings import Finding
from xpusetup.model.text import matches

NETWORK_HINT = (
    "Check the network and HTTPS_PROXY. Behind a company proxy, point SSL_CERT_FILE at its "
    "certificate. `--index-pytorch` and `--index-intel` name a mirror."
)
LOGIN_HINT = "Check the index's URL, and put your user name and password in it."
HASH_HINT = (
    "This index is known to replace files under the same name. If you trust the new file, "
    "run `xpusetup lock --upgrade-package NAME`."
)
_HEADLINES: dict[FailureKind, tuple[str, str]] = {
    "hash-mismatch": ("A file does not match its hash", HASH_HINT),
    "index-refused": ("An index refused the request", LOGIN_HINT),
    "unreachable": ("An index cannot be reached", NETWORK_HINT),
    "stack-package-absent": (
        "The index lacks a package of the stack",
        "If it is a mirror, it may be incomplete. Otherwise try another `--torch`.",
    ),
    "conflict": (
        "The requirements cannot be met together",
        "Loosen or drop one of the requirements that are named above.",
    ),
    "bad-requirement": ("uv cannot use a requirement", "Correct it, and try again."),
    "build-failed": (
        "A package could not be built",
        "That package has no wheel for this Python. Try another version of it, or another `--python`.",
    ),
    "unknown": ("uv failed", "Check the free disk space. `--verbose` shows each uv command."),
}


class ConflictError(RequestError):
    """uv found no set of packages that meets the requirements."""

    def __init__(
        self, message: str, hint: str, *, failure: Failure, findings: Sequence[Finding] = ()
    ) -> None:
        super().__init__(message, hint, findings=findings)
        self.failure = failure


def error_for(failure: Failure, findings: Sequence[Finding] = ()) -> XpusetupError:
    """`findings` are the causes that uv's output proves."""
    if failure.kind == "file-refused":
        return refused_file(failure.subject, failure.status)
    if failure.kind == "package-unknown":
        hint = "Check its spelling, or add the index that has it."
        if failure.subject.endswith("-txt"):  # The name of a file, normalised as a package's.
            hint = "Name a file with `-r`."
        return ConflictError(
            f"No index has a package named {failure.subject}", hint, failure=failure
        )
    headline, hint = _HEADLINES[failure.kind]
    message = f"{headline}.\n{failure.said}"
    if failure.kind == "conflict":
        return ConflictError(message, hint, failure=failure, findings=findings)
    if failure.kind == "bad-requirement":
        return RequestError(message, hint)
    if failure.kind == "hash-mismatch":
        return OperationError(message, hint)
    return OperationError(message, hint, findings=findings)


def no_xpu_build(failure: Failure) -> ConflictError:
    assert failure.other_build
    needer, pin = failure.other_build
    hint = "Take the label after `+` off that pin, in the package's own metadata."
    return ConflictError(f"{needer} asks for {pin}, which is no XPU build", hint, failure=failure)


def no_python(python: str, failure: Failure) -> XpusetupError:
    message = f"Python {python} is not installed, and uv could not fetch it.\n{failure.said}"
    hint = f"Install Python {python}, or name another with `--python`."
    is_bad_input = failure.kind in ("package-unknown", "conflict", "bad-requirement")
    return RequestError(message, hint) if is_bad_input else OperationError(message, hint)


def refused_file(filename: str, status: int) -> OperationError:
    summary = f"The index lists {filename}, but the file answers {status}"
    hint = "Try again later, or another `--torch`, or a mirror. A proxy must allow the file's host too."
    for framework in frameworks.ALL:
        extension = framework.extension
        if matches(filename, extension.withdrawn_files):
            hint = extension.withdrawn_hint
    return WheelUnavailableError(
        summary, hint, findings=[finding("wheel-unavailable", "error", summary)]
    )
