"""Runs inside the inspected Python, from 3.8 on, and imports nothing from its environment."""

import os
import site
import sys
import sysconfig

paths = sysconfig.get_paths()
here = os.path.dirname(os.path.abspath(__file__))
answer = {
    "executable": sys.executable,
    "version": "{}.{}.{}".format(*sys.version_info),
    "implementation": sys.implementation.name,
    "architecture": sysconfig.get_platform(),
    "bits": 64 if sys.maxsize > 2**32 else 32,
    "free_threaded": bool(sysconfig.get_config_var("Py_GIL_DISABLED")),
    "windows": os.name == "nt",
    "prefix": sys.prefix,
    "base_prefix": sys.base_prefix,
    "paths": paths,
    "path": [os.path.abspath(entry) for entry in sys.path if entry and entry != here],
    "user_base": site.getuserbase(),
    "user_site": site.getusersitepackages() if site.ENABLE_USER_SITE else None,
    "hook": getattr(sys.modules.get("xpusetup_hook"), "SETTINGS", {}),
}
print("@xpusetup " + ascii(answer))
