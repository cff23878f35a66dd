"""A diagnosis as Markdown for a bug report, with nothing that names the user."""

import re
from collections.abc import Sequence

from xpusetup import __version__
from xpusetup.model import names
from xpusetup.model.environment import Environment
from xpusetup.model.findings import Finding
from xpusetup.model.machine import Host
from xpusetup.model.matrix import Matrix
from xpusetup.model.outcome import Area
from xpusetup.model.text import matches
from xpusetup.model.urls import redact
from xpusetup.stacks import frameworks

_VARIABLES = ("ZE_*", "SYCL_*", "ONEAPI_*", "OCL_ICD_*", "UR_*", "LD_LIBRARY_PATH", "PYTHONPATH")


def report(
    environment: Environment,
    host: Host,
    areas: Sequence[Area],
    findings: Sequence[Finding],
    matrix: Matrix,
) -> str:
    listed = []
    for each in environment.inventory.distributions:
        if (
            matrix.in_stack(each.name)
            or frameworks.overwritten_by(each.name)
            or each.name in names.CAPPED
        ):
            listed.append(f"{each.name}=={each.version}")
    shown = sorted(name for name in host.variables if matches(name, _VARIABLES))
    variables = [f"{name}={host.variables[name]}" for name in shown]
    summary = [
        f"xpusetup {__version__}, matrix {matrix.header.revision}",
        f"System: {host.description} {host.kernel}".rstrip(),
        f"Environment: {environment.interpreter.address}",
        *(f"{area.name} ({area.state}): {area.text}" for area in areas),
    ]
    sections = [("## xpusetup doctor", summary)]
    for found in findings:
        sections.append((f"### {found.severity}: {found.id}", [found.summary, *found.evidence]))
    sections += [("### Packages", listed), ("### Variables", variables)]
    parts = (f"{title}\n\n{_fenced(_anonymous(lines, host))}" for title, lines in sections if lines)
    return "\n\n".join(parts)


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"


def _anonymous(lines: Sequence[str], host: Host) -> str:
    text = redact("\n".join(lines))
    for home in filter(None, map(host.variables.get, ("HOME", "USERPROFILE"))):
        if len(home) > 3:  # Not the root of a drive.
            text = re.sub(rf"(?i){re.escape(home)}\b", "~", text)
    text = re.sub(r"(?i)([/\\](?:home|users)[/\\]+)[^/\\\n:;]+", r"\1<user>", text)
    for name in filter(None, map(host.variables.get, ("USER", "USERNAME", "LOGNAME"))):
        text = re.sub(rf"(?i)(?<![a-z<]){re.escape(name)}(?![a-z])", "<user>", text)
    return text
