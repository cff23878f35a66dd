"""Say why uv failed, and what to try."""

import re
from collections.abc import Iterable

from xpusetup.model import names
from xpusetup.model.catalog import finding
from xpusetup.model.errors import ConflictError, OperationError, RequestError, XpusetupError
from xpusetup.model.findings import Finding

NETWORK_HINT = (
    "Check the network and HTTPS_PROXY. Behind a company proxy, point SSL_CERT_FILE at its "
    "certificate. `--index-pytorch` and `--index-intel` name a mirror."
)
LOGIN_HINT = "Check the index's URL, and put your user name and password in it."
HASH_HINT = (
    "This index is known to replace files under the same name. If you trust the new file, "
    "run `xpusetup lock --upgrade-package NAME`."
)
_LONGEST = 30


def from_output(output: str, routed: Iterable[str], findings: Iterable[Finding]) -> XpusetupError:
    said = _tidy(output)
    refused = re.search(r"\b(40[13]) (?:Forbidden|Unauthorized)", output)
    file = re.search(r"[^/\s`]+\.whl", output)
    if refused and file:
        return refused_file(file[0].replace("%2B", "+"), int(refused[1]))
    found = tuple(findings)
    if "Hash mismatch" in output:
        return OperationError(f"A file does not match its hash.\n{said}", HASH_HINT)
    if refused or "could not be queried" in output:
        return OperationError(f"An index refused the request.\n{said}", LOGIN_HINT, found)
    if re.search(r"Failed to fetch|error sending request|[Nn]etwork|Failed to download `", output):
        return OperationError(f"An index cannot be reached.\n{said}", NETWORK_HINT, found)
    if any(is_absent(name, output) for name in routed):
        hint = "If it is a mirror, it may be incomplete. Otherwise try another `--torch`."
        return OperationError(f"The index lacks a package of the stack.\n{said}", hint, found)
    if unknown := re.search(r"(\S+) was not found in the package registry", output):
        hint = (
            "Name a file with `-r`."
            if unknown[1].endswith("-txt")
            else "Check its spelling, or add the index that has it."
        )
        return ConflictError(f"No index has a package named {unknown[1]}", hint)
    if "No solution found" in output or "conflicting" in output:
        hint = "Loosen or drop one of the requirements that are named above."
        return ConflictError(f"The requirements cannot be met together.\n{said}", hint, found)
    if re.search(r"parse|Distribution not found|does not appear to be a Python project", output):
        return RequestError(f"uv cannot use a requirement.\n{said}", "Correct it, and try again.")
    if "Failed to build" in output:
        hint = "That package has no wheel for this Python. Try another version of it, or another `--python`."
        return OperationError(f"A package could not be built.\n{said}", hint, found)
    hint = "Check the free disk space. `--verbose` shows each uv command."
    return OperationError(f"uv failed.\n{said}", hint, found)


def is_absent(name: str, output: str) -> bool:
    return bool(re.search(rf"no version of {name}==| {name} was not found", output))


def refused_file(filename: str, status: int) -> OperationError:
    summary = f"The index lists {filename}, but the file answers {status}"
    hint = "Try again later, or another `--torch`, or a mirror. A proxy must allow the file's host too."
    if filename.startswith(names.module_of(names.IPEX)) or "cxx11" in filename:
        hint = (
            "Intel has withdrawn some IPEX files. Plain torch replaces IPEX: leave out `--ipex`, "
            "or run `xpusetup repair --drop-ipex`."
        )
    return OperationError(summary, hint, [finding("wheel-unavailable", "error", summary)])


def _tidy(output: str) -> str:
    lines = [line.rstrip() for line in output.splitlines() if line.strip()]
    noise = ("Using ", "warning: ", "Resolved ")
    said = "\n".join([line for line in lines if not line.startswith(noise)][-_LONGEST:])
    return said.replace("xpusetup-request", "the request").removeprefix("error: ")
