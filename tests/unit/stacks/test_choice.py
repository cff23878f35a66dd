from hypothesis import given
from hypothesis import strategies as st
from packaging.specifiers import SpecifierSet

from xpusetup.model.errors import RequestError
from xpusetup.model.request import Request, Target
from xpusetup.requirements.files import gather
from xpusetup.requirements.triage import triage
from xpusetup.stacks.choose import choose
from xpusetup.stacks.known import all_stacks
from xpusetup.stacks.matrix.load import load_matrix
from xpusetup.stacks.support import stack_status

MATRIX = load_matrix()
IPEX = "intel-extension-for-pytorch"


TORCHES = ["==2.6.*", "==2.7.1", "<2.9", ">=2.13", "==2.5.1", "==2.3.1", "!=2.15.0", ">2.8,<2.12"]


@given(
    gpus=st.lists(st.sampled_from(MATRIX.gpus.gpu), min_size=1, max_size=2),
    systems=st.sampled_from([("linux",), ("windows",), ("wsl",), ("linux", "windows")]),
    python=st.sampled_from([None, "3.8", "3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.15"]),
    glibc=st.sampled_from([None, "2.27", "2.36", "2.41"]),
    driver=st.sampled_from([None, "32.0.101.6000", "32.0.101.8801"]),
    torch=st.sampled_from([None, *TORCHES]),
    extension=st.sampled_from([None, IPEX, "intel-extension-for-tensorflow"]),
)
def test_each_answer_meets_every_demand_and_a_refusal_means_none_does(
    gpus, systems, python, glibc, driver, torch, extension
):
    def suits(stack):
        version = stack.versions.get("torch")
        return (
            stack.product.package == (extension or "torch")
            and all(system in stack.systems and not stack.unavailable(system) for system in systems)
            and (not python or python in stack.pythons)
            and (
                not glibc or all(glibc in SpecifierSet(each.glibc or "") for each in stack.releases)
            )
            and (
                not torch
                or bool(version and SpecifierSet(torch).contains(version, prereleases=True))
            )
            and not {stack_status(gpu, stack, system, MATRIX) for gpu in gpus for system in systems}
            & {"unsupported", "jit_partial", "dropped"}
        )

    request = Request(packages=tuple(filter(None, [torch and f"torch{torch}", extension])))
    gathered = gather(request.packages, request.files, MATRIX.conda)
    requirements = triage(request, gathered.lines, gathered.sources, MATRIX, {})
    target = Target(systems=systems, gpus=tuple(gpus), python=python, glibc=glibc, driver=driver)
    try:
        choices = list(choose(requirements, target, MATRIX))
    except RequestError as refusal:
        choices = []
        assert refusal.message and refusal.hint
    assert all(suits(each.stack) and each.python in each.stack.pythons for each in choices)
    assert {each.stack.title for each in choices} == {
        s.title for s in all_stacks(MATRIX) if suits(s)
    }
