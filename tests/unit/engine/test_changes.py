"""What a change does to an environment, decided from facts alone."""

import pytest

from xpusetup.environment.changes import broken_by
from xpusetup.model.inventory import CoreCopy, Distribution, Inventory
from xpusetup.model.plan import FROM_ITS_SOURCE, Change
from xpusetup.stacks.installed import displaced, installed_pins
from xpusetup.stacks.stack import Pin, Pins


def inventory(*distributions, torch=None):
    cores = (CoreCopy(name="torch", version=torch, build="XPU"),) if torch else ()
    return Inventory(platform="linux", python="3.12.1", distributions=distributions, cores=cores)


def installed(pin, *requires):
    name, version = pin.split("==")
    return Distribution(name=name, version=version, requires=requires)


@pytest.mark.parametrize(
    ("new", "broken"), [("1.5", False), ("2", True), (None, True), (FROM_ITS_SOURCE, False)]
)
def test_a_change_breaks_the_packages_that_need_the_old_version(new, broken):
    before = inventory(installed("base==1"), installed("user==1", "base<2"))
    found = broken_by([Change("base", old="1", new=new)], before)
    assert [user.name for user, _ in found] == (["user"] if broken else [])


def test_the_installed_stack_is_held_with_a_spare_for_the_companion_that_it_lacks(matrix):
    before = inventory(
        installed("torch==2.7.1+xpu", "pytorch-triton-xpu==3.3.1"),
        installed("torchvision==0.23.0+xpu"),
        torch="2.7.1+xpu",
    )
    pins = installed_pins(before, matrix, misfits=["torchvision"])
    assert pins.versions == {
        "torch": "2.7.1+xpu",
        "pytorch-triton-xpu": "3.3.1",
        "torchvision": "0.22.1+xpu",
    }
    assert pins.constraints == (Pin("torchaudio", "2.7.1+xpu", index="pytorch"),)


def test_a_stack_displaces_other_tritons_and_an_extension_that_it_lacks():
    present = ["triton==3", "pytorch-triton-xpu==3", "intel-extension-for-pytorch==2", "six==1"]
    before = inventory(*map(installed, present))
    pins = Pins(packages=(Pin("torch", "2.15.0+xpu"), Pin("triton-xpu", "3.9.0")))
    assert list(displaced(pins, before)) == [
        "triton",
        "pytorch-triton-xpu",
        "intel-extension-for-pytorch",
    ]
    assert displaced(Pins(packages=(Pin("tensorflow", "2.15.1"),)), before) == {}
