"""`apps`"""

from xpusetup.cli.groups import General
from xpusetup.model.outcome import Outcome
from xpusetup.model.tables import Application
from xpusetup.model.versions import Platform
from xpusetup.stacks.matrix.load import load_applications

_PLATFORMS: tuple[Platform, ...] = ("linux", "windows")


def apps(*, general: General) -> Outcome:
    """List the applications that xpusetup knows."""
    first_rows: dict[str, Application] = {}
    for row in load_applications(general.matrix_folder):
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
            "repository": each.repository,
        }
        for each in first_rows.values()
    ]
    doubtful = [each for each in first_rows.values() if each.intel != "supported" and each.advice]
    return Outcome(table=tuple(rows), data={"applications": data}).closing_with(
        *(f"{each.title}: {each.advice}" for each in doubtful),
        "`xpusetup install NAME` fetches one. In the folder of one that you have, `xpusetup create` sets it up.",
    )
