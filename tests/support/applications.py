"""Small folders with the layout of the applications that the matrix knows."""

from pathlib import Path

from support.machines import write

# It says how it was started.
PROGRAM = """\
import json, os, sys
print(json.dumps([os.getcwd(), sys.argv, sys.flags.no_user_site, dict(os.environ)]))
"""
_WEB_UI = {"launch.py": PROGRAM, "requirements_versions.txt": "torch\nsix\n"}
LAYOUTS = {
    "comfyui": {
        "main.py": PROGRAM,
        "comfy/model_management.py": "",
        "requirements.txt": "torch\ntorchvision\ntorchaudio\nsix\n",
    },
    "sdnext": {
        "launch.py": PROGRAM,
        "installer.py": "",
        "modules/intel/__init__.py": "",
        "requirements.txt": "six\n",
    },
    "forge": {
        **_WEB_UI,
        "modules/xpu_specific.py": "",
        "modules_forge/__init__.py": "",
        "backend/memory_management.py": "",
    },
    "forge-neo": {
        "launch.py": PROGRAM,
        "requirements.txt": "torch\nsix\n",
        "modules_forge/uv_hook.py": "",
        "backend/memory_management.py": "",
    },
    "reforge": {
        **_WEB_UI,
        "requirements_versions_legacy.txt": "",
        "modules/xpu_specific.py": "",
        "modules_forge/__init__.py": "",
        "ldm_patched/__init__.py": "",
    },
    "automatic1111": {**_WEB_UI, "modules/xpu_specific.py": ""},
    "fooocus": {**_WEB_UI, "fooocus_version.py": ""},
    "kohya-ss": {
        "kohya_gui.py": PROGRAM,
        "requirements_ipex_xpu.txt": "torch==2.7.1+xpu\n-r requirements.txt\n",
        "requirements.txt": "six\n-e ./sd-scripts\n",
        "sd-scripts/setup.py": "",
    },
    "invokeai": {
        "invokeai/app/run_app.py": "",
        "pyproject.toml": '[project]\nname = "invokeai"\ndependencies = ["torch"]\n'
        '[project.optional-dependencies]\ncuda = ["torch==2.7.1+cu128"]\nxpu = ["torch==2.13.0+xpu"]\n',
    },
}


def application(slug, folder="."):
    return write(Path(folder).absolute(), LAYOUTS[slug])
