"""python -m released.capture COMMIT [--install FOLDER]"""

import argparse
import subprocess
import tempfile
import venv
from pathlib import Path

from ..desk import MINOR, Desk
from ..index import serving
from . import files
from .store import write_json
from .wheels import write_wheels

RELEASED = Path(__file__).parents[1]
WRITERS = (
    files.locks_and_bundle,
    files.own_code,
    files.killed_add,
    files.changes,
    files.unfinished,
    files.guard,
    files.hook,
)


def install(commit: str, folder: Path) -> None:
    source = folder / "src-tree"
    source.mkdir(parents=True)
    archive = subprocess.check_output(["git", "archive", commit], cwd=RELEASED.parents[1])
    subprocess.run(["tar", "-x", "-C", source], input=archive, check=True)
    venv.create(folder / "venv", with_pip=True, symlinks=True)
    subprocess.run([folder / "venv/bin/python", "-m", "pip", "install", "-q", source], check=True)


def capture(release: Path, installed: Path, scratch: Path) -> None:
    source, python = installed / "src-tree", str(installed / "venv/bin/python")
    release.mkdir()
    (release / "ruff.toml").write_text(
        '# These files stay as they were written.\nexclude = ["*"]\n'
    )
    write_json(release / "release.json", {"commit": release.name, "python": MINOR})
    write_wheels(release / "index", python=MINOR)
    with serving(release / "index") as origin:

        def new_desk() -> Desk:
            return Desk(release, Path(tempfile.mkdtemp(dir=scratch)), origin, python)

        files.team_matrix(new_desk(), source / "matrices")
        for write in WRITERS:
            write(new_desk())


def main() -> None:
    parser = argparse.ArgumentParser(description="Record what a release writes.")
    parser.add_argument("commit", help="the release's short hash")
    parser.add_argument("--install", type=Path, help="keep its install here, or use the one here")
    options = parser.parse_args()
    release = RELEASED / options.commit
    if release.exists():
        parser.error(f"{release} exists, and a capture is never made again")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name).resolve()
        installed = (options.install or scratch / "release").absolute()
        if not installed.exists():
            install(options.commit, installed)
        capture(release, installed, scratch)


if __name__ == "__main__":
    main()
