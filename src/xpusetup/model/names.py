"""The packages that play a fixed part. Their versions and indexes are in the matrix."""

TORCH = "torch"
TORCHVISION = "torchvision"
COMPANIONS = (TORCHVISION, "torchaudio")
IPEX = "intel-extension-for-pytorch"
IPEX_LLM = "ipex-llm"
TORCH_CCL = "oneccl-bind-pt"
TENSORFLOW = "tensorflow"
ITEX = "intel-extension-for-tensorflow"
ITEX_LIBRARY = "intel-extension-for-tensorflow-lib"
SYCL_RUNTIME = "intel-sycl-rt"

# Members of a stack that are installed only when something asks for them.
OPTIONAL = (*COMPANIONS, TORCH_CCL)
# These write the same `triton/` folder as the XPU triton.
OTHER_TRITONS = ("triton", "triton-windows")
# The local version label of XPU builds, and of the guard's empty stand-ins for other tritons.
XPU_LABEL = "xpu"
PLACEHOLDER_LABEL = "xpusetup"

# Inside an environment: our own folder, and where the TensorFlow extension looks for its runtime.
STATE_FOLDER = ".xpusetup"
TENSORFLOW_LINK = "_solib_local/_U_S_Sitex_Score_Skernels_Clibitex_Ucommon___Uitex_Score_Skernels"


def is_xpu_triton(name: str) -> bool:
    return name.endswith("triton-xpu")


def module_of(name: str) -> str:
    return name.replace("-", "_")
