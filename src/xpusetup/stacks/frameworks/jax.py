"""JAX, which reaches an Intel GPU through its oneAPI plug-in or Intel's older OpenXLA extension."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence

from xpusetup.model.catalog import finding
from xpusetup.model.findings import Finding
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.inventory import Distribution, Inventory
from xpusetup.model.matrix import Gpu, Matrix, Status
from xpusetup.model.request import Request, RequirementLine, asked_for
from xpusetup.model.text import listing
from xpusetup.model.versions import System, version
from xpusetup.stacks.frameworks.interface import (
    Checks,
    EntryPoints,
    Extension,
    Framework,
    Loading,
    Member,
)

JAX, JAXLIB = "jax", "jaxlib"
PLUGIN, PJRT = "jax-oneapi-plugin", "jax-oneapi-pjrt"
OPENXLA = "intel-extension-for-openxla"
_MISMATCH = "jax-mismatch"
_JAXLIB = Member(name=JAXLIB, role="base")


def pairing(inventory: Inventory, matrix: Matrix) -> Iterator[Finding]:
    """Neither plug-in names the jax that it was built for."""
    for plugin in filter(None, map(inventory.by_name.get, (PLUGIN, OPENXLA))):
        for name, versions in _built_for(plugin, matrix).items():
            installed = inventory.version(name)
            if (
                version(installed) not in map(version, versions)
                if installed
                else inventory.complete
            ):
                found = f"{installed} is installed" if installed else "it is not installed"
                summary = f"{plugin} needs {name} {listing(versions, word='or')}, but {found}"
                yield finding(_MISMATCH, "error", summary, packages=[name])


def _built_for(plugin: Distribution, matrix: Matrix) -> dict[str, list[str]]:
    if plugin.name == PLUGIN:
        return {name: [plugin.version] for name in (JAX, JAXLIB, PJRT)}
    release = matrix.products[OPENXLA].find(plugin.version)
    if not release:
        return {}
    return {
        name: [str(release.packages[name]), *release.also.get(name, ())] for name in (JAX, JAXLIB)
    }


class Jax(Framework):
    title = "JAX"
    core = Member(name=JAX, role="core")
    extension = Extension(
        name=PLUGIN,
        title="JAX's oneAPI plug-in",
        extras=("with-oneapi",),
        product="jax.toml",
        sits_on=(JAX,),
        option="--framework jax",
        required=True,
    )
    others: tuple[Member, ...] = (_JAXLIB, Member(name=PJRT, role="plugin"))
    checks = Checks(packages=[pairing])
    stack_faults = frozenset([_MISMATCH, "runtime-missing", "runtime-mismatch"])
    # The package that has its native part, and the libraries there.
    native = PJRT, ("jax_plugins/xla_oneapi/xla_oneapi_plugin.so",)

    def option_lines(
        self, request: Request, given: Sequence[RequirementLine]
    ) -> Iterator[RequirementLine]:
        """Plain `jax` implies nothing, as many programs for torch ask for it."""
        by_extra = [line for line in given if line.name == JAX and "oneapi" in line.extras]
        if request.framework == JAX and OPENXLA not in asked_for(given):
            yield RequirementLine.of(PLUGIN, option=self.extension.option)
        elif by_extra:
            marker = by_extra[0].requirement and by_extra[0].requirement.marker
            line = RequirementLine.of(f"{PLUGIN}; {marker}" if marker else PLUGIN)
            yield dataclasses.replace(by_extra[0], requirement=line.requirement)

    def gpu_status(
        self, gpu: Gpu, versions: Mapping[str, str], system: System, matrix: Matrix
    ) -> Status:
        return "unknown"  # Its makers publish no list of GPUs for its releases.

    def runs_on_xpu(self, inventory: Inventory) -> bool:
        return self.extension.name in inventory.by_name

    def signs(self, inventory: Inventory, matrix: Matrix) -> list[Distribution]:
        return [inventory.by_name[self.extension.name]] if self.runs_on_xpu(inventory) else []

    def loading(self, interpreter: Interpreter, inventory: Inventory, matrix: Matrix) -> Loading:
        name, patterns = self.native
        native = inventory.by_name.get(name)
        if not (native and native.info):
            return Loading()
        site, package = native.info.parent, self.extension.name
        return Loading(
            entry_points=[
                EntryPoints(folder=site, patterns=patterns, owner="core", package=package)
            ]
        )

    def complete_listing(self, listed: Inventory, matrix: Matrix) -> Inventory:
        return listed


class JaxOnOpenXla(Jax):
    """Only a request that names this extension gets it."""

    extension = Extension(
        name=OPENXLA,
        title="Intel's OpenXLA extension",
        product="openxla.toml",
        sits_on=(JAX,),
        option=f"--with {OPENXLA}",
        required=True,
        declares_runtime=False,
        # Its libraries search this folder, which its wheel lacks.
        runtime_link="jax_plugins/_solib_local/_U@local_Uconfig_Usycl_S_Ssycl_Cmkl___Uexternal_Slocal_Uconfig_Usycl_Ssycl_Ssycl_Slib",
        # The runtime's libOpenCL and libccl need these, and have no search path of their own.
        preload=("libintlc.so.5", "libimf.so", "libsvml.so", "libirng.so"),
    )
    others = (_JAXLIB,)
    checks = Checks()
    native = OPENXLA, ("jax_plugins/intel_extension_for_openxla/pjrt_plugin_xpu.so",)

    def option_lines(
        self, request: Request, given: Sequence[RequirementLine]
    ) -> Iterator[RequirementLine]:
        return iter(())
