"""Installed by xpusetup, so that this Python finds the right packages and libraries.

xpusetup_hook.pth, beside this file, calls `install` at start-up. To remove the hook, delete both.
"""

from __future__ import annotations

import os
import site
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

SETTINGS: dict[str, Any] = {}
IPEX = "intel_extension_for_pytorch"
FRAMEWORKS = ("torch", IPEX, "tensorflow", "jax")


class BeforeFramework:
    """An import finder that finds nothing, so that other programs start as fast as before."""

    def __init__(self, root: str) -> None:
        self.root = root
        self.done = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name in FRAMEWORKS and not self.done:
            self.done = True
            folders, preload = (
                [os.path.join(self.root, each) for each in SETTINGS[key]]
                for key in ("folders", "preload")
            )
            prepare([folder for folder in folders if os.path.isdir(folder)], preload)


def prepare(folders: list[str], preload: list[str]) -> None:
    import ctypes

    if sys.platform == "win32":
        for folder in folders:
            os.add_dll_directory(folder)
        # The runtime opens some of its parts through PATH.
        os.environ["PATH"] = os.pathsep.join([*folders, os.environ.get("PATH", "")])

    def opens(path: str) -> bool:
        if sys.platform == "win32":
            return bool(
                ctypes.WinDLL("kernel32").LoadLibraryExW(os.path.normpath(path), None, 0x1100)
            )
        # ctypes.CDLL would bind every symbol at once, which oneMKL's parts cannot do alone.
        dlopen = ctypes.CDLL(None).dlopen
        dlopen.restype = ctypes.c_void_p
        return bool(dlopen(os.fsencode(path), os.RTLD_LAZY | os.RTLD_GLOBAL))

    while preload:  # Each opens once those that it needs are open.
        waiting = [path for path in preload if not opens(path)]
        preload = waiting if len(waiting) < len(preload) else []


def install(settings: dict[str, Any]) -> None:
    if SETTINGS:  # A venv reads its .pth files twice.
        return
    SETTINGS.update(settings)
    here = os.path.dirname(os.path.realpath(__file__))
    if settings["user_site_last"]:
        user = os.path.normcase(os.path.abspath(site.getusersitepackages()))
        sys.path.sort(key=lambda entry: os.path.normcase(entry).startswith(user))
        # A per-user IPEX belongs to the per-user torch, and would load itself into this one.
        if [os.path.isdir(os.path.join(each, IPEX)) for each in (here, user)] == [False, True]:
            sys.modules[IPEX] = None  # type: ignore[assignment]
            os.environ.setdefault("TORCH_DEVICE_BACKEND_AUTOLOAD", "0")
    if settings["folders"] or settings["preload"]:
        sys.meta_path.insert(
            0, BeforeFramework(os.path.normpath(os.path.join(here, settings["root"])))
        )
