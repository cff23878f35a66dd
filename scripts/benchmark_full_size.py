"""The benchmark's part on a stack of the real size, where people wait."""

import contextlib
import json
import os
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from unittest import mock

from timing import PYTHON, UV, XPUSETUP, Action, Row, medians, peak_megabytes, run, seconds

from standin import Index, full_size, real_torch

_CHOICE = ("--gpu", "arc-a770", "--torch", real_torch.RELEASE, "--python", PYTHON)
_MEGABITS = 100
_CREATE = (XPUSETUP, "create", "new", *_CHOICE, "--no-verify")
_REPAIR = (XPUSETUP, "repair", "ours", "--yes", "--no-verify")
_ADD = (XPUSETUP, "add", "--env", "ours", "six", "--no-verify")


def rows(runs: int, *, slow_link: bool) -> Iterator[Row]:
    """With the real number of files, and then with ten times that."""
    with Index() as index:
        full_size.publish(index)
        variables = {**index.variables, "UV_DEFAULT_INDEX": index.url("default")}
        with mock.patch.dict(os.environ, variables):
            with _Stack(index, runs, slow_link=slow_link) as real:
                yield from real.rows()
            full_size.multiply_files(index, 10)
            with _Stack(index, min(runs, 3), slow_link=slow_link) as larger:
                yield from larger.rows_against(real)


class _Stack(contextlib.ExitStack):
    """A folder with a cache of its own, and two environments: `ours`, and `uvs` for uv alone."""

    def __init__(self, index: Index, runs: int, *, slow_link: bool) -> None:
        super().__init__()
        self.index, self.runs, self.slow_link = index, runs, slow_link
        self.times: dict[str, float] = {}
        folder = Path("full-size").absolute()
        folder.mkdir()
        self.callback(shutil.rmtree, folder)
        self.enter_context(contextlib.chdir(folder))
        self.enter_context(mock.patch.dict(os.environ, UV_CACHE_DIR=str(folder / "cache")))
        plan = json.loads(run(*_CREATE, "--dry-run", "--json"))
        self.pins = {each["name"]: each["version"] for each in plan["packages"] if each["index"]}
        settings = f'[[index]]\nurl = "{index.url("pytorch")}"\nignore-error-codes = [403]\n'
        Path("by-hand.toml").write_text(settings)
        run(XPUSETUP, "create", "ours", *_CHOICE)
        self.create_with_uv("uvs")

    def rows(self) -> Iterator[Row]:
        create, repair, add = (partial(run, *each) for each in (_CREATE, _REPAIR, _ADD))
        doctor = partial(run, XPUSETUP, "doctor", "ours", statuses=(0, 1))
        times = medians(create, self.create_with_uv, runs=self.runs, before=self.make_room)
        yield self.row("`create`, warm cache", "uv", times, "at most 1.3")
        times = medians(repair, self.reinstall_with_uv, runs=self.runs, before=self.cpu_torches)
        yield self.row("`repair` of a CPU torch, warm cache", "uv", times, "at most 1.3")
        times = medians(add, doctor, runs=self.runs, before=self.just_repaired)
        yield self.row("`add six` after a repair", "`doctor`", times, "at most 3")
        self.times["`repair` of one file"], fetched = self.one_file()
        wheels = self.index.wheels["pytorch"].values()
        whole = max(len(each.content) for each in wheels if each.filename.startswith(self.torch))
        yield "`repair` of one file, MB / the wheel's", fetched / 1e6, whole / 1e6, "under 0.05"
        if self.slow_link:
            times = [self.cold(each, self.make_room) for each in (create, self.create_with_uv)]
            yield self.row("`create`, cold cache", "uv", times, "at most 1.05")
            repairs = (repair, self.reinstall_with_uv)
            times = [self.cold(each, self.cpu_torches) for each in repairs]
            yield self.row("`repair` of a CPU torch, cold cache", "uv", times, "at most 1.3")

    def rows_against(self, real: "_Stack") -> Iterator[Row]:
        """xpusetup's times against its own on the real stack, and its memory."""
        peaks: dict[str, float] = {}

        def watched(work: str, command: tuple[str, ...]) -> Action:
            return lambda: peaks.update({work: max(peaks.get(work, 0), peak_megabytes(*command))})

        for work, command, before in (
            ("`create`, warm cache", _CREATE, self.make_room),
            ("`repair` of a CPU torch, warm cache", _REPAIR, self.cpu_torches),
            ("`add six` after a repair", _ADD, self.just_repaired),
        ):
            (self.times[work],) = medians(watched(work, command), runs=self.runs, before=before)
        work = "`repair` of one file"
        self.times[work], _ = self.one_file(watched(work, _REPAIR))
        if self.slow_link:
            work = "`create`, cold cache"
            self.times[work] = self.cold(watched(work, _CREATE), self.make_room)
        for work, time in self.times.items():
            yield f"{work}, ten times the files / once", time, real.times[work], "at most 10"
            yield "of which the largest process in MB / 300", peaks[work], 300, "under 1"

    def row(self, work: str, baseline: str, times: list[float], target: str) -> Row:
        self.times[work] = times[0]
        return f"{work} / {baseline}", times[0], times[1], target

    @property
    def torch(self) -> str:
        return f"torch-{self.pins['torch']}"

    def create_with_uv(self, folder: str = "new") -> None:
        run(UV, "venv", "--python", PYTHON, folder)
        pins = [f"{name}=={version}" for name, version in self.pins.items()]
        run(UV, "pip", "install", "--config-file", "by-hand.toml", "--python", folder, *pins, "pip")

    def reinstall_with_uv(self) -> None:
        self.reinstall("uvs", "pytorch", f"torch=={self.pins['torch']}")

    def reinstall(self, folder: str, section: str, line: str) -> None:
        source = ("--default-index", self.index.url(section))
        run(UV, "pip", "install", "--python", folder, *source, "--reinstall", "--no-deps", line)

    def make_room(self) -> None:
        shutil.rmtree("new", ignore_errors=True)

    def cpu_torches(self) -> None:
        self.drop_the_backup()
        for folder in ("ours", "uvs"):
            self.reinstall(folder, "cpu", "torch")

    def just_repaired(self) -> None:
        self.drop_the_backup()
        run(UV, "pip", "uninstall", "--python", "ours", "six", "--no-verify")
        self.reinstall("ours", "cpu", "torch")
        run(*_REPAIR)

    def drop_the_backup(self) -> None:
        """So that no deletion goes on beside the next turn."""
        run(XPUSETUP, "undo", "ours", "--discard", "--yes", statuses=(0, 2))

    def one_file(self, repair: Action = lambda: run(*_REPAIR)) -> tuple[float, int]:
        """The seconds, and the bytes that were fetched."""

        def take_away() -> None:
            run(*_REPAIR)
            self.drop_the_backup()
            (library,) = Path("ours").glob("lib/*/site-packages/torch/lib/libc10.so")
            library.unlink()

        return self.cold(repair, take_away), self.index.link.sent

    def cold(self, action: Action, before: Action) -> float:
        """One turn, with an empty cache and on the slow link."""
        before()
        link = self.index.link
        link.sent, link.megabits = 0, _MEGABITS
        with mock.patch.dict(os.environ, UV_CACHE_DIR=str(Path("cold").absolute())):
            taken = seconds(action)
        link.megabits = None
        shutil.rmtree("cold")
        return taken
