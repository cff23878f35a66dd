"""What makes libraries findable without a variable: the start-up hook, and TensorFlow's link."""

import dataclasses
import os
from pathlib import Path

from xpusetup.model import names
from xpusetup.model.environment import Hook, Interpreter
from xpusetup.model.plan import Fittings

_MODULE = "xpusetup_hook"


def hook_fittings(python: Interpreter, hook: Hook) -> Fittings:
    site = python.sites[0]
    module, starter = site / f"{_MODULE}.py", site / f"{_MODULE}.pth"
    if hook == python.hook:
        return Fittings()
    if hook == Hook():
        return Fittings(remove=(module, starter), steps=("Remove the start-up hook",))
    settings = {**dataclasses.asdict(hook), "root": os.path.relpath(python.root, site)}
    # ascii() keeps any path text, whichever encoding this Python reads .pth files in.
    line = f"import {_MODULE}; {_MODULE}.install({settings!a})\n"
    source = Path(__file__).with_name("hook_script.py").read_bytes()
    places = dict.fromkeys([*hook.folders, *(str(Path(each).parent) for each in hook.preload)])
    steps = [f"Load libraries from {python.root / place} before torch" for place in places]
    steps += ["Put per-user packages behind the environment's own"] if hook.user_site_last else []
    return Fittings({module: source, starter: line.encode()}, steps=tuple(steps))


def tensorflow_link(python: Interpreter) -> Fittings:
    """The extension searches a folder that its wheel lacks. A link there leads to the runtime."""
    link, runtime = python.sites[-1] / names.TENSORFLOW_LINK, python.root / "lib"
    if python.windows or os.path.realpath(link) == os.path.realpath(runtime):
        return Fittings()
    step = "Link the TensorFlow extension to its runtime"
    return Fittings(links={link: os.path.relpath(runtime, link.parent)}, steps=(step,))
