"""What the live test's result means."""

from collections.abc import Iterable, Iterator, Sequence

from xpusetup.environment.live import LiveResult, LiveStep
from xpusetup.model import fixes
from xpusetup.model.catalog import finding
from xpusetup.model.findings import Finding, Scope, errors
from xpusetup.model.text import listing, unique


def still_open(findings: Iterable[Finding], result: LiveResult) -> list[Finding]:
    """Less the doubts that really running the framework has answered."""
    answered = ["libraries-unchecked", *(["runtime-sees-no-gpu"] if result.devices else [])]
    return [each for each in findings if each.id not in answered]


def fails_on_a_gpu(result: LiveResult | None, findings: Sequence[Finding]) -> bool:
    """And not only for want of one, or of its driver."""
    if not result or result.passed:
        return False
    lacks_one = any(each.need or each.scope == "shell" for each in errors(findings))
    return bool(result.devices) or not lacks_one


def live_findings(result: LiveResult, explained: Sequence[Finding]) -> Iterator[Finding]:
    """`explained` is what `explain` made of the test's output."""
    if result.passed:
        return
    yield from errors(explained)
    summary, *others = _failures(result)
    evidence = [*others, *_last_words(result)]
    if result.worked:
        evidence.append(f"These work: {listing(result.worked)}")
    if guesses := [each.id for each in explained if each.severity == "warning"]:
        evidence.append(f"Possible causes: {listing(guesses, word='or')}")
    # Once the framework is imported, what is left to go wrong is the GPU and its driver.
    scope: Scope = "machine" if result.imported else "environment"
    fix = f"For a bug report, run: {fixes.LIVE_TEST} --report"
    yield finding("live-test-failed", "error", summary, evidence=evidence, fix=fix, scope=scope)


def _failures(result: LiveResult) -> Iterator[str]:
    yield from map(_in_words, result.failed_steps)
    where = f"{result.step}, in {result.layer}" if result.layer else result.step
    ending = {
        "no-device": "The framework lists no GPU",
        "failed": f"The live test failed at {where}",
        "crashed": f"Python crashed at {where}",
        "hung": f"The live test hung at {where}",
    }
    if result.outcome in ending:
        yield ending[result.outcome]


def _in_words(step: LiveStep) -> str:
    if step.outcome == "failed":
        return f"The live test failed at {step.name} on the GPU, in {step.layer}"
    return f"The result of {step.name} on the GPU differs from the CPU's, in {step.layer}"


def _last_words(result: LiveResult) -> list[str]:
    """Each error and, if the test did not get to its end, the end of the output."""
    raised = list(unique(step.error for step in result.failed_steps if step.error))
    printed = [line.strip() for line in result.output.splitlines() if line.strip()]
    return raised if result.outcome == "finished" else [*raised, *printed[-4:]]
