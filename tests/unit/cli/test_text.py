import io

from xpusetup.cli.page import Page
from xpusetup.cli.text import show_error
from xpusetup.model.errors import OperationError
from xpusetup.uv.failures import refused_file


def shown(error):
    show_error(Page(stream := io.StringIO()), error)
    return stream.getvalue()


def test_an_error_that_states_its_finding_is_shown_once():
    error = refused_file("https://index.invalid/torch-2.7.1-py3-none-any.whl", 403)
    assert [each.id for each in error.findings] == ["wheel-unavailable"]
    assert shown(error).count(error.message) == 1


def test_any_other_error_follows_its_findings():
    findings = refused_file("https://index.invalid/a-1-py3-none-any.whl", 403).findings
    text = shown(OperationError("It failed", "Try again.", findings=findings))
    assert text.index("[wheel-unavailable]") < text.index("It failed")
