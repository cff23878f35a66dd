"""A small application that loads its add-ons, and logs that, as ComfyUI does."""

import shlex
from pathlib import Path

from standin import Wheel
from support.applications import application
from support.in_process import xpusetup
from support.machines import write
from support.shell import run

MAIN = """\
import os, runpy, sys, traceback
import torch
{imports}
folder, lines = os.path.abspath("custom_nodes"), []
for name in sorted(os.listdir(folder)):
    path, remark = os.path.join(folder, name), ""
    if name.endswith(".disabled") or not os.path.isdir(path):
        continue
    try:
        runpy.run_path(os.path.join(path, "__init__.py"))
    except Exception as error:
        print(traceback.format_exc(), file=sys.stderr)
        print(f"Cannot import {{path}} module for custom nodes: {{error}}", file=sys.stderr)
        remark = " (IMPORT FAILED)"
    lines.append(f"   0.0 seconds{{remark}}: {{path}}")
print("Import times for custom nodes:", *lines, sep="\\n", file=sys.stderr)
"""


def comfy(*, requires="", imports=""):
    folder = application("comfyui")
    (folder / "custom_nodes").mkdir(exist_ok=True)
    files = {"main.py": MAIN.format(imports=imports), "requirements.txt": f"torch\n{requires}"}
    return write(folder, files)


def node(name, code="", requires=""):
    write(Path("custom_nodes", name), {"__init__.py": code, "requirements.txt": requires})


def start(env):
    """Its status, and whether each add-on loads, by its own log."""
    done = run(env.python, "-B", "main.py", status=None)
    lines = [line for line in done.err.splitlines() if " seconds" in line]
    return done.status, {Path(line).name: "FAILED" not in line for line in lines}


def add_ons(result):
    return {each["name"]: each["loads"] for each in result.json["add_ons"]}


def module(name, version="1", code="", requires=(), *, imported_as=None):
    file = f"{imported_as or name.replace('-', '_')}/__init__.py"
    return Wheel(name, version, requires, {file: f"version = {version!r}\n{code}\n"})


def opencv(version="4"):
    names = ("python", "python-headless", "contrib-python", "contrib-python-headless")
    return [
        module(f"opencv-{name}", version, f"build = {name!r}", imported_as="cv2") for name in names
    ]


def commands_in(fix):
    """Those of each way that a fix offers."""
    ways = [[]]
    for line in fix.splitlines():
        if line.startswith("xpusetup "):
            ways[-1].append(shlex.split(line))
        else:
            ways.append([])
    return [way for way in ways if way]


def follow(commands):
    for _, *words in commands:
        xpusetup(*words, *(["--yes"] if words[0] == "repair" else []), status=None)
