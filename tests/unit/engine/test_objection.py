"""When uv refuses a repair, the packages that want another core are named."""

from support.facts import INTERPRETER
from xpusetup.engine.repair.evidence import objection
from xpusetup.model.environment import Environment
from xpusetup.model.inventory import CoreCopy, Distribution, Inventory
from xpusetup.stacks.stack import Pin, Pins

PICKY = Distribution(name="picky", version="1", requires=("torch>=2.7,<2.8",))


def environment(*distributions, cores=()):
    inventory = Inventory(
        platform="linux", python="3.11.7", distributions=distributions, cores=cores
    )
    return Environment(interpreter=INTERPRETER, inventory=inventory)


def test_the_nearest_core_that_suits_is_offered(matrix):
    cpu = CoreCopy(name="torch", version="2.7.1", build="CPU")
    pins = Pins(packages=(Pin("torch", "2.15.0+xpu"),))
    error = objection(pins, environment(PICKY, cores=(cpu,)), matrix)
    assert "picky 1 needs torch<2.8,>=2.7" in error.message
    assert "--torch 2.7.1" in error.hint


def test_a_need_of_another_frameworks_core_is_no_objection(matrix):
    extension = Distribution(name="intel-extension-for-tensorflow", version="2.15.0.3")
    pins = Pins(packages=(Pin("tensorflow", "2.15.1"),))
    assert objection(pins, environment(PICKY, extension), matrix) is None
