"""Made-up facts about an environment, for the code that only decides."""

from pathlib import Path

from xpusetup.doctor.diagnose import diagnose
from xpusetup.doctor.verdict import root_causes
from xpusetup.model.environment import Environment
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.inventory import CoreCopy, Inventory

HERE = Path("env")
INTERPRETER = Interpreter(
    executable=HERE,
    address=HERE,
    version="3.12.1",
    platform="linux",
    kind="venv",
    prefix=HERE,
    base_prefix=HERE,
    root=HERE,
    sites=(),
    scripts=HERE,
    path=(),
)


def with_torch(version):
    torch = CoreCopy(name="torch", version=version, build="XPU")
    return Inventory(platform="linux", python=INTERPRETER.version, cores=(torch,))


def judge(machine, matrix, torch="2.15.0+xpu", *, notes=False):
    """The errors and warnings for an XPU torch on this machine, by id."""
    environment = Environment(interpreter=INTERPRETER, inventory=with_torch(torch))
    found = root_causes(diagnose(environment, machine.host, machine, matrix))
    return {each.id: each for each in found if notes or each.severity != "note"}
