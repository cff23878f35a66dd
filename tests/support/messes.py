"""Seeded environments that pip and uv have left in a mess, and requests to make of them."""

import random
import sys
from pathlib import Path

from standin import Wheel
from support.in_process import Env
from support.projects import commit, project, saved, sdist
from support.shell import run
from support.tools import PYTHON

INDEXED = [f"p{number}" for number in range(8)]
BUILD_TOOLS = INDEXED[:2]
VERSIONS = ["1.0", "2.0", "3.0"]


class Mess:
    def __init__(self, seed, publish):
        self.chance = random.Random(seed)
        self.has_stack = self.chance.random() < 0.4
        for name in INDEXED:
            publish(*(self._release(name, version) for version in VERSIONS))
        self.direct = list(self._direct_sources())
        self.history = []

    def environment(self):
        if self.chance.random() < 0.5:
            run(PYTHON, "-m", "venv", "--without-pip", "env")
        else:
            Env.empty()
        env = Env("env")
        if self.has_stack:
            env.add("torch==2.7.1", "--gpu", "a770")
        for _ in range(self.chance.randint(2, 5)):
            site = env.site
            self._disturb(env)
            site.mkdir(parents=True, exist_ok=True)  # pip deletes it with its last package.
        return env

    def request(self):
        """Arguments that `uv pip install` takes too, and the packages that they name."""
        arguments, named = [], []
        for name in self.chance.sample(INDEXED, self.chance.randint(0, 2)):
            arguments.append(name + self._specifier())
            named.append(name)
        if not arguments or self.chance.random() < 0.4:
            arguments += self.chance.choice(self.direct)
        return arguments, named

    def _disturb(self, env):
        """A step may fail, as users' do."""
        tool = self.chance.choice(["pip", "uv"])
        if self.chance.random() < 0.15 and env.installed.keys() & INDEXED:
            step = ["uninstall", self.chance.choice(sorted(env.installed.keys() & INDEXED))]
        else:
            alone = self.has_stack or self.chance.random() < 0.3
            step = ["install", *["--no-deps"] * alone, *self.request()[0]]
        self.history.append([tool, *step])
        if tool == "uv":
            env.install(*step[1:], status=None) if step[0] == "install" else env.uninstall(step[1])
        else:
            pip = [sys.executable, "-m", "pip", "--python", env.python]
            run(*pip, *step, *["--yes"] * (step[0] == "uninstall"), status=None)

    def _release(self, name, version):
        if name in BUILD_TOOLS or self.chance.random() < 0.85:
            return self._wheel(name, version)
        needs = self._requirements(INDEXED[: INDEXED.index(name)])
        return sdist(name, version, needs, **self._build())

    def _build(self):
        """A build needs some of the packages that the environment may have too."""
        tools = self.chance.sample(BUILD_TOOLS, self.chance.randint(0, 2))
        return {"dynamic": self.chance.random() < 0.5, "needs": tools}

    def _wheel(self, name, version):
        code = f"origin = '{name} {version}'\ndef main(): pass\n"
        layouts = [
            {f"{name}.py": code},
            {f"{name}/__init__.py": code, f"{name}/v{version[0]}/data.txt": code},
            {f"space/{name}/__init__.py": code},
            {f"{name}/__init__.py": code, "common/__init__.py": code, "README.txt": code},
            {f"{name}.py": code, f"{name}-{version}.data/data/share/{name}/file": code},
        ]
        scripts = f"[console_scripts]\n{self.chance.choice([name, 'tool'])} = {name}:main\n"
        return Wheel(
            name,
            version,
            self._requirements(INDEXED[: INDEXED.index(name)] if name in INDEXED else INDEXED),
            self.chance.choice(layouts),
            entry_points=scripts if self.chance.random() < 0.3 else "",
        )

    def _direct_sources(self):
        def source(kind):
            """Half of them pass for a package of the index."""
            name = self.chance.choice([kind, self.chance.choice(INDEXED[4:])])
            version = self.chance.choice([*VERSIONS, "2.5.dev0", "2.0+mine"])
            return name, version

        for kind in ("wheel", "other"):
            yield [str(saved(self._wheel(*source(kind)), Path(kind)))]

        def built(kind):
            needs = self._requirements(INDEXED[:4])
            return project(*source(kind), needs, folder=kind, **self._build())

        yield [commit(built("git"))]
        yield [str(built("folder"))]
        yield ["-e", str(built("edited"))]

    def _requirements(self, names):
        chosen = self.chance.sample(names, min(len(names), self.chance.randint(0, 2)))
        on_torch = self.has_stack and len(names) >= len(BUILD_TOOLS) and self.chance.random() < 0.2
        return [name + self._specifier() for name in chosen] + ["torch>=2"] * on_torch

    def _specifier(self):
        return self.chance.choice(["", "", "", ">=2", "<3", "<2", "==2.0"])
