"""`repair` mends a few damaged files without their whole wheel."""

import dataclasses
import os
import random
import shutil
import stat
import subprocess
from pathlib import Path

import pytest

from standin import catalog
from standin.wheels import RealWheel
from support.in_process import Env
from support.shell import XPUSETUP, replace, snapshot
from support.tools import wait_for

BALLAST = random.Random(1).randbytes(8_000_000)
MORE = {
    "torch/ballast.bin": BALLAST,
    "torch/taken/away.dll": b"taken" * 20_000,
    "torch-2.7.1+xpu.data/data/lib/beside.so": b"beside" * 100,
    **{f"torch/many/{number}.py": f"n = {number}" for number in range(60)},
}


def publish(index, **changed):
    def with_more(wheel):
        return dataclasses.replace(wheel, files=lambda: {**wheel.files(), **MORE, **changed})

    wheels = catalog.xpu_release(catalog.PUBLISHED["torch"][2])
    index.publish("pytorch", [with_more(each) for each in wheels if each.name == "torch"])


def empty_cache():
    shutil.rmtree("uv-cache")


@pytest.fixture
def env(index, small_runtime, monkeypatch):
    monkeypatch.setenv("UV_CACHE_DIR", str(Path("uv-cache").absolute()))
    publish(index)
    env = Env.create()
    index.downloads.clear()
    index.link.sent = 0
    return env


def installed_wheel(index):
    (path,) = {each for each in index.requests if "/torch-" in each and each.endswith(".whl")}
    return index.wheels["pytorch"][Path(path).name]


def contents(env):
    assert env.doctor("--deep").ids() == []
    return (env.site / "torch/taken/away.dll").read_bytes()


def test_a_file_that_is_taken_away_costs_under_a_twentieth_of_its_wheel(env, index):
    empty_cache()
    shutil.rmtree(env.site / "torch/taken")
    (env.path / "lib/beside.so").unlink()
    before = snapshot(env, state=False)
    assert env.repair().changes == {"torch": ("2.7.1+xpu", "2.7.1+xpu")}
    assert index.link.sent < len(BALLAST) / 20
    assert contents(env) == MORE["torch/taken/away.dll"]
    after = snapshot(env, state=False)
    assert {Path(name).name for name in after.keys() - before} == {"taken", "away.dll", "beside.so"}
    assert {name: after[name] for name in before} == before
    env.undo()
    assert snapshot(env, state=False) == before


def test_uvs_cache_comes_first(env, index):
    (env.site / "torch/ballast.bin").unlink()
    env.repair()
    assert index.link.sent < len(BALLAST) / 20
    assert (env.site / "torch/ballast.bin").read_bytes() == BALLAST


def test_damage_that_has_reached_the_cache_is_mended_and_is_passed_on_to_nobody(env, index):
    (env.site / "torch/taken/away.dll").write_bytes(b"other" * 20_000)
    env.repair("--deep")
    assert index.downloads == []
    assert contents(env) == contents(Env.create(path="next")) == MORE["torch/taken/away.dll"]


def test_a_file_of_the_right_size_beside_the_damaged_one_is_mended_too(env):
    empty_cache()
    (env.site / "torch/many/1.py").unlink()
    replace(env.site / "torch/taken/away.dll", b"other" * 20_000)
    env.repair()
    assert contents(env) == MORE["torch/taken/away.dll"]


def test_the_rest_of_a_repair_goes_on_beside_it(env, index):
    empty_cache()
    (env.site / "torch/taken/away.dll").unlink()
    env.install("--reinstall", "torchvision==0.21.0", index=index.url("cpu"))
    index.downloads.clear()
    assert env.repair().changes.keys() == {"torch", "torchvision"}
    assert [name.partition("-")[0] for name in index.downloads] == ["torchvision"]
    assert contents(env) == MORE["torch/taken/away.dll"]


def test_a_program_can_be_run_again(env, index):
    wheel = installed_wheel(index)
    # The mode is in the upper half of the attributes, 8 bytes before the name in the directory.
    at = wheel.content.rindex(b"torch/taken/away.dll") - 6
    content = wheel.content[:at] + (0o100755).to_bytes(2, "little") + wheel.content[at + 2 :]
    index.publish("pytorch", [RealWheel("torch", wheel.filename, content, wheel.metadata)])
    empty_cache()
    (env.site / "torch/taken/away.dll").unlink()
    env.repair()
    assert (env.site / "torch/taken/away.dll").stat().st_mode & stat.S_IXUSR


def no_ranges(env, index):
    index.ranges = False


def another_hash(env, index):
    publish(index, **{"torch/taken/away.dll": b"built again"})


def a_wrong_hash_on_record(env, index):
    (record,) = env.site.glob("torch-*/RECORD")
    replace(record, record.read_bytes().replace(b"away.dll,sha256=", b"away.dll,sha256=A"))


def no_cache_of_ours(env, index):
    Path(os.environ["XPUSETUP_CACHE_DIR"]).touch()


def too_many(env, index):
    shutil.rmtree(env.site / "torch/many")


def no_record(env, index):
    (record,) = env.site.glob("torch-*/RECORD")
    replace(record, bytes(100))


@pytest.mark.parametrize(
    "obstacle",
    [no_ranges, another_hash, a_wrong_hash_on_record, no_cache_of_ours, too_many, no_record],
)
def test_the_whole_wheel_is_the_way_out(env, index, obstacle):
    empty_cache()
    (env.site / "torch/taken/away.dll").unlink()
    obstacle(env, index)
    ballast = (env.site / "torch/ballast.bin").stat().st_ino
    env.repair()
    assert contents(env)
    assert (env.site / "torch/ballast.bin").stat().st_ino != ballast


def test_bytes_that_are_spoilt_on_the_way_are_never_put_in(env, index):
    wheel = installed_wheel(index)
    content = wheel.content.replace(b"takentaken", b"spoiltbyte", 1)
    index.publish("pytorch", [RealWheel("torch", wheel.filename, content, wheel.metadata)])
    empty_cache()
    (env.site / "torch/taken/away.dll").unlink()
    before = snapshot(env)
    env.repair(status=3)
    assert snapshot(env) == before


def test_a_kill_during_the_fetch_leaves_nothing(env, index):
    empty_cache()
    (env.site / "torch/taken/away.dll").unlink()
    before = snapshot(env, state=False)
    index.requests.clear()
    index.stalled.add("torch")
    with subprocess.Popen([*XPUSETUP, "repair", env, "--yes"], stderr=subprocess.DEVNULL) as child:
        wait_for(lambda: any(each.endswith(".whl") for each in index.requests))
        child.kill()
    index.stalled.clear()
    assert "was cut off" in env.xpusetup("undo", env, "--yes").out
    assert snapshot(env, state=False) == before
    env.repair()
    assert contents(env) == MORE["torch/taken/away.dll"]
