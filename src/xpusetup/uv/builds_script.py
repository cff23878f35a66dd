"""Runs as `sitecustomize` in a build's Python, from 3.8 on: gives it another environment's core."""

from __future__ import annotations

import functools
import json
import os
import re
import sys
from collections.abc import Iterable
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

HERE = os.path.dirname(os.path.abspath(__file__))
with open(os.path.join(HERE, "build.json"), encoding="ascii") as stream:
    BUILD = json.load(stream)


def provide() -> None:
    """The build's own packages stay in front of the provider's."""
    with open(os.path.join(HERE, "asked"), "a"):
        pass
    sys.dont_write_bytecode = True  # The provider is only to be read.
    sys.path += [site for site in BUILD["sites"] if site not in sys.path]
    if sys.platform == "win32" and os.path.isdir(BUILD["dlls"]):
        os.add_dll_directory(BUILD["dlls"])
        os.environ["PATH"] = BUILD["dlls"] + os.pathsep + os.environ.get("PATH", "")


def declared() -> None:
    """The build requires the core, so it must not go on as if there were none."""
    provide()
    if not BUILD["sites"]:
        os._exit(1)


@functools.lru_cache(maxsize=None)
def setup_imports_it() -> bool:
    """Then the build was written for a whole environment, and may import numpy from it first."""
    try:
        with open("setup.py", encoding="latin-1") as script:
            return bool(
                re.search(
                    rf"(?m)^\s*(import|from)\b.*\b({'|'.join(BUILD['modules'])})\b", script.read()
                )
            )
    except OSError:
        return False


class LastResort:
    """For a build that wants the core without declaring it."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if path or not (name in BUILD["modules"] or setup_imports_it()):
            return None
        provide()
        return PathFinder.find_spec(name)

    @staticmethod
    def find_distributions(context: Any = None) -> Iterable[object]:
        if getattr(context, "name", None) not in BUILD["modules"]:
            return ()
        from importlib import metadata

        provide()
        search = metadata.DistributionFinder.Context(name=context.name, path=BUILD["sites"])
        return metadata.MetadataPathFinder.find_distributions(search)


sys.meta_path.append(LastResort)
