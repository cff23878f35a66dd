"""Source projects and git repositories, which build in moments and need no index."""

import json
import tarfile
from pathlib import Path

from standin import wheels
from support.machines import write
from support.shell import run
from support.tools import program

_BACKEND = """
import json, pathlib, tomllib
from wheels import Wheel

def build_wheel(folder, config_settings=None, metadata_directory=None):
    files = {path.name: path.read_bytes() for path in pathlib.Path("src").glob("*.py")}
    if config_settings:
        files["settings.json"] = json.dumps(config_settings)
    return _write(folder, files)

def build_editable(folder, config_settings=None, metadata_directory=None):
    return _write(folder, {f"{_project()['name']}.pth": str(pathlib.Path("src").absolute())})

def _project():
    return tomllib.loads(pathlib.Path("pyproject.toml").read_text())["project"]

def _write(folder, files):
    project = _project()
    version = project.get("version") or pathlib.Path("VERSION").read_text()
    wheel = Wheel(project["name"], version, project.get("dependencies", []), files)
    pathlib.Path(folder, wheel.filename).write_bytes(wheel.content)
    return wheel.filename
"""


def project(name, version="1.0", requires=(), *, folder=None, code="", dynamic=False, **build):
    """`build` takes `needs`, the build's requirements, `first`, code that the build runs, and
    `unstated`, with which only a build can tell that it requires nothing.
    """
    required = f"dependencies = {json.dumps(list(requires))}"
    if build.get("unstated"):
        required = 'dynamic = ["dependencies"]'
    stated = 'dynamic = ["version"]' if dynamic else f'version = "{version}"'
    settings = (
        f'[project]\nname = "{name}"\n{stated}\n{required}\n'
        f"[build-system]\nrequires = {json.dumps(build.get('needs', []))}\n"
        'build-backend = "backend"\nbackend-path = ["."]\n'
    )
    files = {
        "pyproject.toml": settings,
        "VERSION": version,
        "backend.py": build.get("first", "") + _BACKEND,
        "wheels.py": Path(wheels.__file__).read_text(),
        f"src/{name.replace('-', '_')}.py": code,
    }
    return write(Path(folder or name).absolute(), files)


def sdist(name, version="1.0", *arguments, **options):
    """A project as an index serves it when it has no wheel."""
    stem = f"{name.replace('-', '_')}-{version}"
    folder = project(name, version, *arguments, folder=Path("sdists", stem), **options)
    path = folder.with_name(f"{stem}.tar.gz")
    with tarfile.open(path, "w:gz") as archive:
        archive.add(folder, stem)
    return wheels.RealWheel(name, path.name, path.read_bytes())


def leaving_a_mark(name, version="1.0", code=""):
    """A source archive that only a build can tell the requirements of. That makes the file `ran`."""
    first = f"open({str(Path('ran').absolute())!r}, 'w')\n"
    return sdist(name, version, first=first, code=code, unstated=True)


def saved(wheel, folder="."):
    path = Path(folder, wheel.filename).absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(wheel.content)
    return path


def commit(folder):
    """Commit all that is in a folder, and give the requirement that installs it."""
    git = [program("git"), "-C", folder, "-c", "user.name=test", "-c", "user.email=t@a.invalid"]
    for step in (["init"], ["add", "."], ["commit", "--allow-empty", "-m", "All"]):
        run(*git, *step)
    return f"git+{Path(folder).absolute().as_uri()}"


def hosted(folder, url):
    """Make git fetch this address from the local folder."""
    run(program("git"), "config", "--global", f"url.{Path(folder).absolute()}.insteadOf", url)
    return f"git+{url}"
