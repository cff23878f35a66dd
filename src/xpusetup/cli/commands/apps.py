"""`apps`"""

from pathlib import Path

from xpusetup.cli import options
from xpusetup.cli.console import running
from xpusetup.model.outcome import Outcome
from xpusetup.model.tables import Application
from xpusetup.model.versions import Platform
from xpusetup.stacks.matrix.load import load_applications

_PLATFORMS: tuple[Platform, ...] = ("linux", "windows")


def apps(
    *,
    matrix_folder: options.MatrixFolder = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """List the applications that xpusetup knows."""
    with running(as_json=as_json, verbose=verbose) as console:
        console.finish(_listed(matrix_folder))


def _listed(matrix_folder: Path | None) -> Outcome:
    first_rows: dict[str, Application] = {}
    for row in load_applications(matrix_folder):
        first_rows.setdefault(row.slug, row)
    rows = [("Application", "Name", "Intel support", "Environment", "Starts with")]
    rows += [
        (each.slug, each.title, each.intel, each.environments[0], " ".join(each.start))
        for each in first_rows.values()
    ]
    data = [
        {
            "slug": each.slug,
            "title": each.title,
            "intel": each.intel,
            "advice": each.advice,
            "environments": each.environments,
            "python": {platform: each.python_on(platform) for platform in _PLATFORMS},
            "start": each.start,
        }
        for each in first_rows.values()
    ]
    doubtful = [each for each in first_rows.values() if each.intel != "supported" and each.advice]
    return Outcome(table=tuple(rows), data={"applications": data}).closing_with(
        *(f"{each.title}: {each.advice}" for each in doubtful),
        "In an application's folder, `xpusetup create` sets it up and `xpusetup run` starts it.",
    )
