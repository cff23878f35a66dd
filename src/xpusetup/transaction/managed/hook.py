"""The start-up hook, which makes packages and libraries findable without activation."""

import dataclasses
import os
from collections.abc import Collection, Iterable
from pathlib import Path

from xpusetup.model.environment import Environment
from xpusetup.model.findings import Finding, ids_of
from xpusetup.model.interpreter import Hook, Interpreter
from xpusetup.model.plan import ManagedFiles
from xpusetup.model.text import unique
from xpusetup.stacks import frameworks

_MODULE = "xpusetup_hook"


def with_user_site_last(interpreter: Interpreter) -> Interpreter:
    """This interpreter, as it will be once its per-user packages come last."""
    path = sorted(interpreter.path, key=lambda entry: entry == interpreter.user_site)
    hook = dataclasses.replace(interpreter.hook, user_site_last=True)
    return dataclasses.replace(interpreter, path=tuple(path), hook=hook)


def with_preloads(hook: Hook, packages: Collection[str]) -> Hook:
    """The hook, with the libraries that these packages always need opened for them."""
    extensions = [each.extension for each in frameworks.ALL if each.extension.name in packages]
    needed = [f"lib/{name}" for extension in extensions for name in extension.preload]
    return dataclasses.replace(hook, preload=unique([*hook.preload, *needed]))


def hook_for(environment: Environment, faults: Iterable[Finding], *, new_stack: bool) -> Hook:
    """The present hook, with what it takes to reach the libraries that are out of reach."""
    interpreter, ids = environment.interpreter, ids_of(faults)
    if new_stack:  # It brings its own runtime.
        return Hook(user_site_last=interpreter.hook.user_site_last)
    folders, preload = list(interpreter.hook.folders), list(interpreter.hook.preload)
    overridden = ids & {"runtime-shadowed", "user-site-leak"}

    def stored(path: Path) -> str:
        root = interpreter.root
        return str(path.relative_to(root) if path.is_relative_to(root) else path)

    for problem in environment.link_problems:
        if not problem.found or problem.entry_point.owner == "addon":
            continue
        place = problem.found.place
        has_a_link = place == "environment" and frameworks.linked(
            [problem.entry_point.package or ""]
        )
        id = "oneapi-not-activated" if place == "toolkit" else "library-off-path"
        if problem.kind == "off-path" and id in ids and not has_a_link:
            if interpreter.windows:
                folders.append(stored(problem.found.path.parent))
            else:
                preload.append(stored(problem.found.path))
        elif problem.own and place != "variable" and overridden:
            preload.append(stored(problem.own))
    return dataclasses.replace(interpreter.hook, folders=unique(folders), preload=unique(preload))


def hook_files(interpreter: Interpreter, hook: Hook) -> ManagedFiles:
    site, root = interpreter.sites[0], interpreter.root
    module, starter = site / f"{_MODULE}.py", site / f"{_MODULE}.pth"
    if hook == interpreter.hook:
        return ManagedFiles()
    if hook == Hook():
        return ManagedFiles(
            remove=(module, starter),
            steps=("Remove the start-up file that changed where libraries and packages are found",),
        )
    settings = {**dataclasses.asdict(hook), "root": os.path.relpath(root, site)}
    # ascii() keeps any path text, whichever encoding this Python reads .pth files in.
    line = f"import {_MODULE}; {_MODULE}.install({settings!a})\n"
    places = unique([*hook.folders, *(str(Path(each).parent) for each in hook.preload)])
    steps = [f"Load libraries from {root / place} first" for place in places]
    if hook.user_site_last:
        steps.append("Put per-user packages behind the environment's own")
    files = {module: frameworks.HOOK_SCRIPT.read_bytes(), starter: line.encode()}
    return ManagedFiles(files=files, steps=tuple(steps))
