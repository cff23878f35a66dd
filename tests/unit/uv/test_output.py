"""uv's files as values. tests/integration/test_uv_failures.py provokes its failures."""

import pytest

from xpusetup.model.urls import Url
from xpusetup.uv.output import read_failure, read_pins


def test_pins_have_their_needers_and_their_index_and_other_sources_are_set_apart():
    text = (
        "Filelock==3.18.0  # via torch, xpusetup-request (pyproject.toml)\n"
        "    # from https://index.invalid/simple\n"
        "mine @ file:///mine  # via -r requirements.in\n"
        "-e ./a==1  # via -r requirements.in\n"
    )
    (filelock,), others = read_pins(text)
    assert (filelock.name, filelock.version) == ("filelock", "3.18.0")
    assert (filelock.via[0], filelock.index) == ("torch", Url("https://index.invalid/simple"))
    assert others == ["mine @ file:///mine", "-e ./a==1"]


@pytest.mark.parametrize(
    ("premise", "kind"),
    [
        ("there is no version of lib==3", "conflict"),
        ("lib was not found in the package registry", "index-refused"),
    ],
)
def test_a_403_is_the_cause_only_where_the_proof_rests_on_it(premise, kind):
    report = (
        "error: No solution found when resolving dependencies\n"
        f"  cause: Because {premise} and you require lib==3, we can conclude that your requirements are unsatisfiable.\n"
        "hint: An index (https://a.invalid/simple) returned a 403 Forbidden error.\n"
    )
    assert read_failure(report).kind == kind
