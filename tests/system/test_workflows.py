from support.shell import run
from support.tools import ROOT, from_conda, linux


@linux
def test_the_workflows_pass_actionlint():
    workflows = list((ROOT / ".github/workflows").glob("*.yml"))
    assert len(workflows) == 2
    run(from_conda("actionlint") / "bin/actionlint", *workflows)
