"""Time xpusetup against its baselines, in one run, and print each ratio beside its target.

Linux only. It uses the stand-in index with Intel's real runtime wheels. The part `waiting` has a
stack of the real size, and the others a small torch and a warm cache.
"""

import argparse
import itertools
import json
import os
import shutil
import statistics
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import benchmark_full_size
from timing import PYTHON, UV, XPUSETUP, Action, Row, medians, peak_megabytes, run

from standin import Index


def pad(environment: Path, total: int) -> None:
    """Fill an environment up with distributions of 8 requirements and 200 files each."""
    (site,) = environment.glob("lib/*/site-packages")
    for n in range(len(list(site.glob("*.dist-info"))), total):
        info = site / f"filler{n}-1.0.dist-info"
        info.mkdir()
        requires = "".join(f"Requires-Dist: filler{total - 1 - k}>=1\n" for k in range(8))
        head = f"Metadata-Version: 2.1\nName: filler{n}\nVersion: 1.0\n{requires}"
        (info / "METADATA").write_text(f"{head}\n{'A line of description. ' * 200}")
        (info / "WHEEL").write_text("Wheel-Version: 1.0\nTag: py3-none-any\n")
        (info / "RECORD").write_text(
            "".join(f"filler{n}/m{k}.py,sha256={'A' * 43},1\n" for k in range(200))
        )


class Benchmark:
    def __init__(self, index: Index, runs: int, *, slow_link: bool) -> None:
        self.index, self.runs, self.slow_link = index, runs, slow_link
        self._numbers = itertools.count()
        self.choice = ["--gpu", "arc-a770", "--python", f"3.{sys.version_info.minor}"]

    def medians(
        self, *actions: Action, before: Action = lambda: None, runs: int = 0
    ) -> list[float]:
        return medians(*actions, runs=runs or self.runs, before=before)

    def fresh(self) -> Path:
        return Path(f"env{next(self._numbers)}").absolute()

    def create(self) -> Path:
        run(XPUSETUP, "create", folder := self.fresh(), *self.choice, "--no-verify")
        return folder

    def seeded(self) -> Path:
        run(UV, "venv", "--seed", "--python", PYTHON, folder := self.fresh())
        return folder

    def waiting(self) -> Iterator[Row]:
        return benchmark_full_size.rows(self.runs, slow_link=self.slow_link)

    def creating(self) -> Iterator[Row]:
        plan = json.loads(run(XPUSETUP, "create", "--dry-run", "--json", *self.choice))
        pins = [f"{each['name']}=={each['version']}" for each in plan["packages"] if each["index"]]
        extra = ["--extra-index-url", self.index.url("pytorch")]

        def with_pip() -> None:
            run(PYTHON, "-m", "venv", folder := self.fresh())
            run(
                "env", f"PIP_CONFIG_FILE={os.devnull}", folder / "bin/pip", "install", *extra, *pins
            )
            shutil.rmtree(folder)

        (ours,) = self.medians(self.create)
        yield "`create` / `venv` and `pip install`", ours, self.medians(with_pip, runs=1)[0], "none"

    def diagnosing(self) -> Iterator[Row]:
        small, large = self.create(), self.create()
        pad(small, 300)
        pad(large, 3000)
        ours, many, pip = self.medians(
            lambda: run(XPUSETUP, "doctor", small, statuses=(0, 1)),
            lambda: run(XPUSETUP, "doctor", large, statuses=(0, 1)),
            lambda: run(small / "bin/pip", "check", statuses=(0, 1)),
            runs=4 * self.runs,  # They are close, and brief.
        )
        yield "`doctor` / `pip check`, at 300 distributions", ours, pip, "under 1"
        yield "`doctor` at 3,000 / at 300", many, ours, "at most 10"
        (library,) = small.glob("lib/*/site-packages/torch/lib/libtorch_cpu.so")
        data = library.read_bytes()
        library.unlink()  # It is a hard link into uv's cache.
        library.write_bytes(data)
        os.truncate(library, 2 * 1024**3)
        peak = peak_megabytes(XPUSETUP, "doctor", small, statuses=(0, 1))
        yield "`doctor`'s peak MB with a 2 GB library / 150", peak, 150, "under 1"

    def surveying(self) -> Iterator[Row]:
        folders = [Path("many", str(number)) for number in range(20)]
        for folder in folders:
            run(XPUSETUP, "create", folder, *self.choice, "--no-verify")
            pad(folder, 100)
        # One file in five has CUDA in it.
        plain = "".join(
            f"def f{n}(x, y):\n    z = x * {n} + y\n    return g(z, n={n})\n\n" for n in range(75)
        )
        for number in range(2000):
            file = Path("code", str(number // 50), f"m{number}.py")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(plain + ("" if number % 5 else "model.cuda()\n"))
        one, everywhere, code = self.medians(
            lambda: run(XPUSETUP, "doctor", folders[0], statuses=(0, 1)),
            lambda: run(XPUSETUP, "doctor", "--all", "many", statuses=(0, 1)),
            lambda: run(XPUSETUP, "doctor", folders[0], "--code", "code", statuses=(0, 1)),
        )
        yield "`doctor --all` over 20 environments / `doctor`", everywhere, one, "under 5"
        yield "`doctor --code` on 2,000 files / 5 seconds", code, 5, "under 1"

    def repairing(self) -> Iterator[Row]:
        folder, verifying = self.create(), []
        cpu = ["--default-index", self.index.url("cpu"), "--reinstall", "--no-deps", "torch"]
        faults = {
            "a CPU torch": lambda: run(UV, "pip", "install", "--python", folder, *cpu),
            "a missing SYCL runtime": lambda: run(
                UV, "pip", "uninstall", "--python", folder, "intel-sycl-rt"
            ),
        }

        def repair() -> None:
            result = json.loads(run(XPUSETUP, "repair", folder, "--yes", "--json", "--no-verify"))
            if len(result["changes"]) != 1:
                sys.exit(f"The repair changed more than the package at fault: {result['changes']}")
            verifying.append(result["verify_seconds"])

        for name, fault in faults.items():
            verifying.clear()
            ours, create = self.medians(repair, self.create, before=fault)
            yield f"`repair` of {name} / `create`", ours, create, "at most 2"
            yield (
                "of which verifying the staged files / `repair`",
                statistics.median(verifying),
                ours,
                "none",
            )
            repair()

    def syncing(self) -> Iterator[Row]:
        run(XPUSETUP, "lock", *self.choice)
        run(XPUSETUP, "sync", synced := self.fresh())
        ours, uv = self.medians(
            lambda: run(XPUSETUP, "sync", self.fresh(), "--no-verify"),
            lambda: run(UV, "pip", "sync", "--python", self.seeded(), "pylock.toml"),
        )
        check, doctor = self.medians(
            lambda: run(XPUSETUP, "sync", synced, "--check"),
            lambda: run(XPUSETUP, "doctor", synced, statuses=(0, 1)),
            runs=4 * self.runs,
        )
        yield "`sync` / `uv venv --seed` and `uv pip sync`", ours, uv, "at most 2"
        yield "`sync --check` / `doctor`", check, doctor, "at most 1"

    def explaining(self) -> Iterator[Row]:
        line = "12:00:01 INFO step 41 of torch 2.7.1 on xpu took 0.25 s, see C:\\logs\\run_41.txt"
        for shape, end in (("many lines", "\n"), ("one line", " ")):
            for megabytes in (3, 30):
                text = (line + end) * (megabytes * 10**6 // len(line))
                Path(f"{megabytes}.log").write_text(f"{text}Torch not compiled with XPU enabled")
            large, small = self.medians(
                lambda: run(XPUSETUP, "explain", "30.log"),
                lambda: run(XPUSETUP, "explain", "3.log"),
                runs=3,
            )
            yield f"`explain` on 30 MB / on 3 MB, {shape}", large, small, "at most 15"


def main() -> None:
    parts: tuple[str, ...] = (
        "creating",
        "diagnosing",
        "surveying",
        "repairing",
        "syncing",
        "explaining",
    )
    parts += ("waiting",)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=parts)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--quick", action="store_true", help="no whole wheels on the slow link")
    options = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Users' Pythons keep their bytecode.
    with Index() as index, tempfile.TemporaryDirectory(prefix="xpusetup-benchmark-") as folder:
        os.environ |= index.variables
        os.chdir(folder)
        benchmark = Benchmark(index, options.runs, slow_link=not options.quick)
        print("| Ratio | xpusetup | Baseline | Result | Target |\n| --- | --- | --- | --- | --- |")
        for part in options.only or parts:
            for what, ours, baseline, target in getattr(benchmark, part)():
                print(
                    f"| {what} | {ours:.2f} | {baseline:.2f} | {ours / baseline:.3g} | {target} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
