"""Intel's real driver, listing a GPU that is not there. Kernels do not run on it."""

import platform
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from standin.native import CACHE
from support.tools import REAL_VARIABLES, ROOT, alone, need, program

HOME = CACHE / "simulated-gpu"


@dataclass(frozen=True)
class Gpu:
    name: str
    family: str  # The driver's word for it.
    pci_id: str


ARC_A770 = Gpu("Arc A770", "dg2", "56a0")
IRIS_XE = Gpu("Iris Xe Graphics (12th Gen Core)", "adlp", "46a6")
MAX_1550 = Gpu("Data Center GPU Max 1550", "pvc", "0bd5")


@pytest.fixture(scope="session")
def simulated_gpu():
    """A function that gives the variables under which a process sees `count` of a GPU."""
    need(_is_debian_12(), "Debian 12 on x86_64")
    program("micromamba")
    if _has_real_gpu():
        pytest.skip("this machine's own Intel GPU would be found first")
    with alone(HOME.name):
        script = ROOT / "scripts/setup-simulated-gpu.sh"
        subprocess.run([script, HOME], check=True, env=REAL_VARIABLES, timeout=900)
    lines = (HOME / "variables").read_text().splitlines()
    driver = dict(line.split("=", 1) for line in lines)

    def variables(gpu=ARC_A770, *, count=1):
        return {
            **driver,
            "ProductFamilyOverride": gpu.family,
            "ForceDeviceId": f"0x{gpu.pci_id}",
            "CreateMultipleRootDevices": str(count),
        }

    return variables


def _is_debian_12():
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        return False
    return platform.freedesktop_os_release().get("VERSION_CODENAME") == "bookworm"


def _has_real_gpu():
    for device in Path("/sys/bus/pci/devices").glob("*"):
        is_intel = (device / "vendor").read_text().strip() == "0x8086"
        if is_intel and (device / "class").read_text().startswith("0x03"):
            return True
    return False
