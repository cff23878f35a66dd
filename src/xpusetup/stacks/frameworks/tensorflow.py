"""TensorFlow, which reaches an Intel GPU through Intel's extension."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence

from xpusetup.model import names
from xpusetup.model.catalog import finding
from xpusetup.model.findings import Finding
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.inventory import Distribution, Inventory
from xpusetup.model.matrix import Gpu, Matrix, Status
from xpusetup.model.request import Request, RequirementLine, asked_for
from xpusetup.model.versions import System, allows, applicable, minor
from xpusetup.stacks.frameworks.interface import (
    Checks,
    EntryPoints,
    Extension,
    Framework,
    Loading,
    Member,
)
from xpusetup.stacks.frameworks.pytorch import members as pytorch

TENSORFLOW = "tensorflow"
ITEX = "intel-extension-for-tensorflow"
ITEX_LIBRARY = "intel-extension-for-tensorflow-lib"
_PLUGIN_FILES = (
    "tensorflow-plugins/libitex_gpu.so",
    "intel_extension_for_tensorflow/libitex_gpu_internal.so",
)
# TensorFlow has these open before it loads a plug-in.
_OWN_LIBRARIES = ("_pywrap_tensorflow_internal.so", "libtensorflow_")


def pairing(inventory: Inventory, matrix: Matrix) -> Iterator[Finding]:
    itex = inventory.by_name.get(ITEX)
    if not itex:
        return
    needed = inventory.requirements(itex).get(TENSORFLOW)
    installed = inventory.version(TENSORFLOW) or inventory.version("tensorflow-cpu")
    if needed and inventory.fails(needed, installed):
        found = f"TensorFlow {installed} is installed" if installed else "it is not installed"
        summary = f"Intel's extension {itex.version} needs {needed}, but {found}"
        yield finding("tensorflow-mismatch", "error", summary, packages=[TENSORFLOW])

    # The extension's extras choose a library whose version is the extension's and one digit.
    with_extra = {**inventory.markers, "extra": names.XPU_LABEL}
    library = dict(applicable(itex.requires, with_extra)).get(ITEX_LIBRARY)
    installed = inventory.version(ITEX_LIBRARY)
    if library and not (installed and allows(library.specifier, installed)):
        summary = f"Intel's extension {itex.version} lacks its XPU library, {library.specifier}"
        yield finding("tensorflow-mismatch", "error", summary, packages=[ITEX_LIBRARY])


class TensorFlow(Framework):
    title = "TensorFlow"
    core = Member(name=TENSORFLOW, role="core")
    extension = Extension(
        name=ITEX,
        title="Intel's TensorFlow extension",
        extras=(names.XPU_LABEL,),
        product="tensorflow.toml",
        sits_on=(TENSORFLOW,),
        option="--framework tensorflow",
        required=True,
        declares_runtime=False,
        # The plug-in searches this folder, which its wheel lacks.
        runtime_link="_solib_local/_U_S_Sitex_Score_Skernels_Clibitex_Ucommon___Uitex_Score_Skernels",
    )
    others = (Member(name=ITEX_LIBRARY, role="plugin"),)
    checks = Checks(packages=[pairing])
    stack_faults = frozenset(["tensorflow-mismatch", "runtime-missing", "runtime-mismatch"])

    def option_lines(
        self, request: Request, given: Sequence[RequirementLine]
    ) -> Iterator[RequirementLine]:
        asked = asked_for(given)
        beside_torch = not {pytorch.TORCH, pytorch.IPEX, *pytorch.COMPANIONS}.isdisjoint(asked)
        chosen = request.framework or request.torch
        implied = TENSORFLOW in asked and not beside_torch and not chosen
        if request.framework == TENSORFLOW or implied:
            yield RequirementLine.of(ITEX, option=self.extension.option)

    def gpu_status(
        self, gpu: Gpu, versions: Mapping[str, str], system: System, matrix: Matrix
    ) -> Status:
        return "unknown"  # Intel publishes no list of GPUs for its releases.

    def runs_on_xpu(self, inventory: Inventory) -> bool:
        return ITEX in inventory.by_name

    def signs(self, inventory: Inventory, matrix: Matrix) -> list[Distribution]:
        return [inventory.by_name[ITEX]] if ITEX in inventory.by_name else []

    def loading(self, interpreter: Interpreter, inventory: Inventory, matrix: Matrix) -> Loading:
        library = inventory.by_name.get(ITEX_LIBRARY)
        if not (library and library.info):
            return Loading(already_open=_OWN_LIBRARIES)
        site = library.info.parent
        plugin = EntryPoints(folder=site, patterns=_PLUGIN_FILES, owner="core", package=ITEX)
        return Loading(entry_points=[plugin], already_open=_OWN_LIBRARIES)

    def complete_listing(self, listed: Inventory, matrix: Matrix) -> Inventory:
        distributions = []
        for each in listed.distributions:
            if each.name == ITEX and (release := matrix.products[ITEX].find(each.version)):
                series = minor(str(release.packages[TENSORFLOW]))
                each = dataclasses.replace(each, requires=(f"{TENSORFLOW}=={series}.*",))
            distributions.append(each)
        return dataclasses.replace(listed, distributions=tuple(distributions))
