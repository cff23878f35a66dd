"""Names that play a fixed part in every stack. Those of a framework are in `frameworks`."""

SYCL_RUNTIME = "intel-sycl-rt"
# No part of a stack, but old stacks fail with their newer releases.
CAPPED = ("numpy", "setuptools")
# The local version label of XPU builds, and of the guard's empty placeholders.
XPU_LABEL = "xpu"
PLACEHOLDER_LABEL = "xpusetup"
# Our own folder inside an environment.
STATE_FOLDER = ".xpusetup"
MANIFEST = f"{STATE_FOLDER}/manifest.json"
# How a setting names the guard: by a file URL, because pip splits the setting at spaces.
GUARD_URL = r"file:\S*/\.xpusetup/(?:constraints|guard)\.txt"
REQUIREMENTS_FILES = ("requirements.txt", "requirements.in", "environment.yml", "environment.yaml")


def module_of(name: str) -> str:
    return name.replace("-", "_")


# A new venv has some of these. A release that is older than a Python often does not start on it.
TOOLS = ("pip", "setuptools", "wheel")
