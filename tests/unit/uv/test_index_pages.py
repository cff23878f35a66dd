from support.tools import shared
from xpusetup.model.matrix import on_platform
from xpusetup.model.wheels import fits
from xpusetup.uv.index.client import parse_page
from xpusetup.uv.index.discovery import coverage, xpu_builds


def test_the_real_pages_agree_with_the_matrix(matrix):
    def page(project):
        return parse_page(
            shared(f"index-pages/{project}/index.html").read_text(), "https://index.invalid/"
        )

    builds = xpu_builds(page("torch"))
    assert list(builds) == [
        f"2.{each}+xpu" for each in ("6.0", "7.0", "7.1", "8.0", "9.0", "9.1", "10.0")
    ]
    for version, files in builds.items():
        release = matrix.products["torch"].find(version)
        assert coverage(files) == (list(release.python), ["linux", "windows"])
        for platform in ("linux", "windows"):
            for name, pin in on_platform(release.packages, platform).items():
                listed = page(name)
                for python in release.python:
                    assert any(fits(each.name, platform, python, release=pin) for each in listed), (
                        name,
                        pin,
                        python,
                    )
