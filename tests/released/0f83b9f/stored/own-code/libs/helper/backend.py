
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
    wheel = Wheel(project["name"], version, project["dependencies"], files)
    pathlib.Path(folder, wheel.filename).write_bytes(wheel.content)
    return wheel.filename
