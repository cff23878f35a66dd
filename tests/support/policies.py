"""Seeded packages, requirements and settings, in which one name has many different files."""

import random
from pathlib import Path

from standin import Wheel
from support.machines import write
from support.projects import saved, sdist

NAMES = ("ant", "bee", "cat", "dog")
WRONG = "0" * 64


class Draw:
    """Each file's module says where the file came from. `for_uv` and `for_us` are variables."""

    def __init__(self, seed, public, company):
        self.chance = random.Random(seed)
        self.public, self.company = public, company
        self.files = {}  # By name and version, each with its address.
        self.options, self.table = [], []
        self.for_uv, self.for_us = {}, {}
        self._publish()
        self._sources()
        self._limits()
        self.lines = [*self.options, *map(self._line, self.chance.sample(NAMES, 2))]
        write(Path(), {"r.txt": "\n".join(self.lines), "uv.toml": "\n".join(self.table)})

    def maybe(self, share):
        return self.chance.random() < share

    def _publish(self):
        Path("links").mkdir()
        for position, name in enumerate(NAMES):
            for version in "123":
                later = [each for each in NAMES[position + 1 :] if self.maybe(0.35)]
                requires = [each + self.chance.choice(["", "", "<3", ">=2"]) for each in later]
                for place, share in (("public", 1), ("company", 0.2), ("links", 0.2)):
                    if self.maybe(share):
                        self._release(place, name, version, requires)

    def _release(self, place, name, version, requires):
        for kind in self.chance.choice([["wheel"], *[["wheel", "source"]] * 3, ["source"]]):
            code = f"# {place} {kind} {version}"
            if kind == "wheel":
                uploaded = f"202{version}-06-01T00:00:00Z"
                file = Wheel(name, version, requires, {f"{name}.py": code}, uploaded=uploaded)
            else:
                file = sdist(name, version, requires, code=code)
            if place == "links":
                address = saved(file, "links").as_uri()
            else:
                server = self.public if place == "public" else self.company
                server.publish("private", [file])
                address = server.file_url("private", file.filename)
            self.files.setdefault((name, version), []).append((file, address))

    def _set(self, *, line=None, table=None, uv=None, pip=None):
        """In one of the places that can hold it. uv is given its own form of a setting of pip's."""
        places = {"line": line, "table": table, "uv": uv, "pip": pip}
        place = self.chance.choice([each for each in places if places[each]])
        if place == "line":
            self.options.append(line)
        elif place == "table":
            self.table.append(table)
        else:
            self.for_uv |= uv
            self.for_us |= places[place]

    def _sources(self):
        if self.maybe(0.5):
            url = self.company.url("private")
            self._set(
                line=f"--extra-index-url {url}",
                table=f'extra-index-url = ["{url}"]',
                uv={"UV_EXTRA_INDEX_URL": url},
                pip={"PIP_EXTRA_INDEX_URL": url},
            )
            if "PIP_EXTRA_INDEX_URL" in self.for_us:  # pip never stops at the first index.
                self.for_uv["UV_INDEX_STRATEGY"] = "unsafe-first-match"
        if self.maybe(0.5):
            self._set(
                line="-f links",
                table='find-links = ["links"]',
                uv={"UV_FIND_LINKS": "links"},
                pip={"PIP_FIND_LINKS": "links"},
            )

    def _limits(self):
        name, version = self.chance.choice(NAMES), self.chance.choice("23")
        if self.maybe(0.35):
            write(Path(), {"c.txt": f"{name}<{version}"})
            self._set(
                line="-c c.txt",
                table=f'constraint-dependencies = ["{name}<{version}"]',
                uv={"UV_CONSTRAINT": "c.txt"},
                pip={"PIP_CONSTRAINT": "c.txt"},
            )
        if self.maybe(0.2):
            override = f"{self.chance.choice(NAMES[1:])}=={self.chance.choice('123')}"
            write(Path(), {"o.txt": override})
            self._set(table=f'override-dependencies = ["{override}"]', uv={"UV_OVERRIDE": "o.txt"})
        if self.maybe(0.25):
            day = f"202{version}-01-01T00:00:00Z"
            self._set(
                table=f'exclude-newer = "{day}"',
                uv={"UV_EXCLUDE_NEWER": day},
                pip={"PIP_UPLOADED_PRIOR_TO": day},
            )
        if self.maybe(0.3):
            self._set(line="--only-binary :all:", table="no-build = true")
        elif self.maybe(0.4):
            option, key = self.chance.choice([("only", "no-build"), ("no", "no-binary")])
            self._set(line=f"--{option}-binary {name}", table=f'{key}-package = ["{name}"]')

    def _line(self, name):
        version = self.chance.choice("123")
        files = self.files.get((name, version))
        if not files or self.maybe(0.55):
            return name + self.chance.choice(["", "", f"<={version}", f">={version}"])
        if self.maybe(0.35):
            file, address = self.chance.choice(files)
            return f"{name} @ {address}#sha256={WRONG if self.maybe(0.2) else file.sha256}"
        digests = [WRONG] if self.maybe(0.2) else [file.sha256 for file, _ in files]
        return " ".join([f"{name}=={version}", *(f"--hash=sha256:{each}" for each in digests)])


def origins(env):
    return {name: path.read_text() for name in NAMES if (path := env.site / f"{name}.py").exists()}
