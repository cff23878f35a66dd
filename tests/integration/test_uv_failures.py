"""Each failure of uv that xpusetup explains, provoked from the real uv.

CI runs these with the newest uv that pyproject.toml allows, and again with the oldest.
"""

import dataclasses
import socket
import typing
from pathlib import Path

import pytest

from standin import Wheel, catalog
from standin.wheels import RealWheel
from support.in_process import Env, xpusetup
from support.machines import write
from support.projects import project, saved, sdist
from support.shell import SMALL, TINY, XPUSETUP, run, snapshot
from support.tools import PYTHON, linux, need, program
from xpusetup.uv import build_environments, installer, investigation, output

pytestmark = linux
CASES = []


@dataclasses.dataclass
class Scene:
    index: object
    env: Env

    def publish(self, *wheels):
        self.index.publish("private", wheels)

    def add(self, *arguments, **variables):
        return self.env.add(*arguments, env=variables, status=None)


def case(kind, status, headline, hint):
    def register(provoke):
        CASES.append(pytest.param(provoke, kind, status, headline, hint, id=provoke.__name__))

    return register


@pytest.fixture(autouse=True)
def impatient(private, monkeypatch):
    monkeypatch.setenv("UV_CACHE_DIR", str(Path("cache").absolute()))
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")


@case("package-unknown", 2, "No index has a package named netwrokx", "spelling")
def a_misspelt_name(scene):
    return scene.add("netwrokx")


@case("conflict", 2, "cannot be met together", "without its version")
def a_version_of_networkx_that_does_not_exist(scene):
    return scene.add("networkx==99")


@case("conflict", 2, "cannot be met together", "without its version")
def two_packages_that_disagree(scene):
    scene.publish(Wheel("timeout-error", requires=["numpy<2"]), Wheel("dns", requires=["numpy>2"]))
    return scene.add("timeout-error", "dns")


@case("conflict", 2, "cannot be met together", "without its version")
def two_files_of_one_package(scene):
    return scene.add(saved(Wheel("mine", "1")), saved(Wheel("mine", "2")))


@case("build-failed", 3, "with torch, and this stack has none", "xpusetup add torch")
def torch_sparse_does_not_build(scene):
    scene.publish(sdist("torch-sparse", dynamic=True, first="import torch\n"))
    result = scene.add("torch-sparse")
    assert "No module named 'torch'" in result.json["error"]["message"]
    return result


@case("build-failed", 3, "could not be built", "build's own words")
def a_build_that_speaks_of_a_network_and_a_disk(scene):
    said = "  cause: error sending request (os error 28)\\nerror: Failed to parse"
    return scene.add(project("mine", first=f"raise SystemExit('{said}')\n"))


@case("build-failed", 3, "could not be built", "build's own words")
def a_build_that_needs_what_no_index_has(scene):
    return scene.add(project("mine", dynamic=True, needs=["absent"]))


@case("bad-requirement", 2, "cannot use a requirement", "Correct it")
def a_file_that_is_not_there(scene):
    return scene.add("./mine-1-py3-none-any.whl")


@case("bad-requirement", 2, "cannot use a requirement", "Correct it")
def a_folder_that_is_no_project(scene):
    return scene.add(write(Path("notes").absolute(), {"todo": ""}))


@case("bad-requirement", 2, "cannot use a requirement", "Correct it")
def a_wheel_that_the_browser_renamed(scene):
    return scene.add(saved(Wheel("mine")).rename("mine (1).whl").absolute())


@case("bad-requirement", 2, "cannot use a requirement", "Correct it")
def a_wheel_that_is_no_archive(scene):
    return scene.add(saved(RealWheel("mine", "mine-1-py3-none-any.whl", b"<html>")))


@case("bad-requirement", 2, "cannot use a requirement", "Correct it")
def a_wheel_for_another_system(scene):
    return scene.add(saved(Wheel("mine", tag="py3-none-win_amd64")))


@case("bad-requirement", 2, "cannot use a requirement", "Correct it")
def a_line_that_uv_cannot_parse(scene):
    return scene.add("svn+https://svn.invalid/mine")


@case("file-refused", 3, "mine-1.0-py3-none-any.whl cannot be fetched", "Try again later")
def a_listed_file_that_answers_403(scene):
    scene.publish(Wheel("mine"))
    scene.index.forbidden = {"mine"}
    return scene.add("mine")


@case("file-refused", 3, "its server answers 401", "password")
def a_url_that_wants_a_password(scene):
    scene.publish(wheel := Wheel("mine"))
    scene.index.password, scene.index.locked_files = "me:hunter2", True
    return scene.add(scene.index.file_url("private", wheel.filename))


@case("index-refused", 3, "An index refused the request", "password")
def an_index_that_wants_a_password(scene):
    scene.index.password = "me:hunter2"
    return scene.add("mine")


@case("index-refused", 3, "An index refused the request", "password")
def an_index_that_answers_403(scene):
    return scene.add("mine", UV_INDEX=scene.index.url("private") + "/closed")


@case("unreachable", 3, "cannot be reached", "HTTPS_PROXY")
def a_closed_port(scene):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        return scene.add("mine", UV_INDEX=f"http://127.0.0.1:{closed.getsockname()[1]}/simple")


@case("unreachable", 3, "cannot be reached", "HTTPS_PROXY")
def a_server_error(scene):
    scene.index.failing = 100
    return scene.add("mine")


@case("unreachable", 3, "cannot be reached", "HTTPS_PROXY")
def a_download_that_is_cut(scene):
    scene.publish(Wheel("mine", files={"mine.bin": bytes(100_000)}))
    scene.index.truncated = {"mine"}
    return scene.add("mine")


@case("offline", 3, "uv works offline", "UV_OFFLINE")
def offline_with_an_empty_cache(scene):
    return scene.add("six", UV_OFFLINE=1)


@case("stack-package-absent", 3, "lacks a package of the stack", "mirror")
def a_mirror_without_the_release(scene):
    wheels = scene.index.wheels["pytorch"]
    scene.index.wheels["pytorch"] = {name: wheels[name] for name in wheels if "2.7.1" not in name}
    return scene.add("torch==2.7.1", "--gpu", "a770")


@case("hash-lacking", 2, "Hashes are required", "--hash")
def a_requirement_without_a_hash(scene):
    return scene.add("six", UV_REQUIRE_HASHES=1)


@case("build-forbidden", 2, "has to be built", "--no-binary")
def a_folder_where_builds_are_forbidden(scene):
    return scene.add(project("mine", unstated=True), UV_NO_BUILD=1)


@case("hash-mismatch", 3, "does not match its hash", "Keep the hash")
def a_file_that_was_replaced_after_the_lock(scene):
    scene.index.publish("pytorch", catalog.xpu_release(TINY))
    xpusetup("lock", *SMALL)
    replaced = [dataclasses.replace(each, files={"x": "x"}) for each in catalog.xpu_release(TINY)]
    scene.index.publish("pytorch", replaced)
    return xpusetup("sync", scene.env, "--json", status=None)


@case("unknown", 3, "uv failed", "Its own words are above")
def a_repository_that_is_not_there(scene):
    result = scene.add(f"git+{Path('absent').absolute().as_uri()}")
    assert "does not appear to be a git repository" in result.json["error"]["message"]
    return result


@case("unknown", 3, "uv failed", "Its own words are above")
def a_setting_that_uv_refuses(scene):
    result = scene.add("six", UV_LINK_MODE="network")
    assert "invalid value 'network'" in result.json["error"]["message"]
    return result


@pytest.mark.parametrize(("provoke", "kind", "status", "headline", "hint"), CASES)
def test_it_is_named_and_changes_nothing(index, monkeypatch, provoke, kind, status, headline, hint):
    seen = []

    def spying(*arguments):
        seen.append(output.read_failure(*arguments))
        return seen[-1]

    for module in (installer, investigation, build_environments):
        monkeypatch.setattr(module, "read_failure", spying)
    scene = Scene(index, Env.empty())
    before = snapshot(scene.env)
    result = provoke(scene)
    error = result.json["error"]
    assert (seen[-1].kind, result.status) == (kind, status), error
    assert headline in error["message"].splitlines()[0]
    assert hint in error["hint"]
    assert snapshot(scene.env) == before


def test_every_kind_is_provoked():
    provoked = {each.values[1] for each in CASES} | {"disk-full"}
    assert provoked == set(typing.get_args(output.FailureKind))


@pytest.mark.parametrize("megabytes", [1, 2])
def test_a_full_disk_is_called_that_and_the_cache_is_kept(private, megabytes):
    """The environment lies on a small file system of its own."""
    private(Wheel("big", files={f"big/{number}.bin": bytes(900_000) for number in range(3)}))
    alone = [program("unshare"), "--map-root-user", "--mount"]
    need(run(*alone, "true", status=None).status == 0, "user namespaces")
    Path("disk").mkdir()
    script = (
        f"mount -t tmpfs -o size={megabytes}m none disk"
        f' && "{PYTHON}" -m venv --without-pip disk/env && "$@"'
    )
    command = [*XPUSETUP, "add", "--env", "disk/env", "big", "--json", "--verbose"]
    result = run(*alone, "sh", "-c", script, "sh", *command, status=3)
    assert result.json["error"]["message"].startswith("The disk is full")
    assert result.err.count("$ uv pip install") == 1
    assert "cache clean" not in result.err


def test_a_failed_install_runs_once(private):
    private(sdist("mine", first="raise SystemExit('No compiler')\n"))
    result = Env.empty().add("mine", "--verbose", status=3)
    assert result.err.count("$ uv pip install") <= 1
    assert result.text.count("No compiler") == 1
