"""What the live test's result means."""

from collections.abc import Iterator, Sequence

from xpusetup.model.catalog import finding
from xpusetup.model.environment import LiveResult
from xpusetup.model.findings import Finding, Scope, errors
from xpusetup.model.text import listing


def live_findings(result: LiveResult, explained: Sequence[Finding]) -> Iterator[Finding]:
    """`explained` is what `explain` made of the test's output."""
    if result.outcome == "passed":
        return
    yield from errors(explained)
    evidence = [line.strip() for line in result.output.splitlines() if line.strip()][-4:]
    if guesses := [each.id for each in explained if each.severity == "warning"]:
        evidence.append(f"Possible causes: {listing(guesses, word='or')}")
    summary = {
        "no-device": "The framework lists no GPU",
        "wrong-result": "A matrix product on the GPU differs from the CPU's",
        "failed": f"The live test failed at {result.step}",
        "crashed": f"Python crashed at {result.step}",
        "hung": f"The live test hung at {result.step}",
    }[result.outcome]
    # Once the framework is imported, what is left to go wrong is the GPU and its driver.
    scope: Scope = "machine" if result.imported else "environment"
    fix = "For a bug report, run: xpusetup doctor --run --report"
    yield finding("live-test-failed", "error", summary, evidence=evidence, fix=fix, scope=scope)
