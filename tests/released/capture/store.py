"""Keep what a release wrote, in the form that `Desk.restore` reads."""

import json
from pathlib import Path

from ..desk import Desk, files_in


def write_json(path: Path, data: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(data, indent=1) + "\n", encoding="utf-8")


def write_portably(desk: Desk, path: Path, data: bytes) -> None:
    for placeholder, value in desk.placeholders.items():
        data = data.replace(value.encode(), placeholder.encode())
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


def store(desk: Desk, name: str, place: str) -> None:
    folder, mtimes = desk.work / place, {}
    for file, data in files_in(folder).items():
        write_portably(desk, desk.release / "stored" / name / file, data)
        mtimes[file] = (folder / file).stat().st_mtime_ns
    empty = [
        path for path in sorted(folder.rglob("*")) if path.is_dir() and not any(path.iterdir())
    ]
    config = folder / "pyvenv.cfg"
    settings = config.read_text() if config.exists() else ""
    about = {
        "place": place,
        "venv": config.exists(),
        "system_site_packages": "include-system-site-packages = true" in settings,
        "empty_folders": [path.relative_to(folder).as_posix() for path in empty],
        "mtimes": mtimes,
    }
    write_json(desk.release / "stored" / f"{name}.json", about)
