"""Packages that no table knows. What `doctor` says of each is held against a real import."""

import pytest

from standin import Wheel, catalog
from standin.native import library
from support.projects import saved
from support.tools import linux

pytestmark = [linux, pytest.mark.usefixtures("gcc")]
WRONG = "package-wrong-build"
CUDA = {"libcudart.so.99": ["cudaMalloc"]}
OPEN = "import ctypes, os, torch\nhere = os.path.dirname(__file__)\n"
LOAD = "ctypes.CDLL(os.path.join(here, 'libops.so'))"
SIBLINGS = ["-Wl,-rpath,$ORIGIN"]
VARIANTS = """
def load():
    for number in (2, 1):
        try:
            return ctypes.CDLL(os.path.join(here, f"libops{number}.so"))
        except OSError:
            continue
    raise RuntimeError("none loads")

load()
"""
CHECKING = """
def load(name):
    path = os.path.join(here, name + ".so")
    if not os.path.exists(path):
        return False
    ctypes.CDLL(path)

load("libops")
"""
STRICT = """
def load(name, optional=False):
    try:
        ctypes.CDLL(os.path.join(here, name + ".so"))
    except OSError:
        if {}:
            raise

for name in ["libops"]:
    load(name)
"""


def package(name, code, **files):
    """Each native file is given by what it needs, and each other by its text."""
    made = {f"{name}/__init__.py": code}
    for stem, content in files.items():
        if isinstance(content, str):
            made[f"{name}/{stem}.py"] = content
        else:
            made[f"{name}/{stem}.so"] = library(f"{stem}.so", needs=content, flags=SIBLINGS)
    return Wheel(name, files=made)


def wrong():
    another_torch = {"libtorch_cpu.so": [catalog._abi_symbol("2.9")]}
    return [
        ("CUDA", package("direct", "from . import _C", _C=CUDA)),
        (
            "CUDA",
            package(
                "nested",
                "from .ops import x",
                ops="import nested._C",
                _C={"libk.so": ()},
                libk=CUDA,
            ),
        ),
        (
            "CUDA",
            package("opened", OPEN + LOAD, libops={"libtorch_cuda.so": ()}, libfine={}),
        ),
        ("another torch", package("stale", OPEN + LOAD, libops=another_torch)),
        ("another oneAPI", package("newer", OPEN + LOAD, libops={"libsycl.so.9": ()})),
        (
            "another torch",
            package("checking", OPEN + CHECKING, libops=another_torch, libfine={}),
        ),
        ("CUDA", package("variants", OPEN + VARIANTS, libops1=CUDA, libops2=CUDA)),
        ("CUDA", package("strict", OPEN + STRICT.format("not optional"), libops=CUDA)),
    ]


def healthy():
    this_stack = {
        "libtorch_cpu.so": [catalog._abi_symbol("2.7")],
        "libsycl.so.8": [catalog.GET_PLATFORMS["linux"]],
    }
    return [
        package("fitting", OPEN + LOAD, libops=this_stack),
        package("unused", "", libops=CUDA, _C=CUDA),
        package("guarded", "try:\n    from . import _C\nexcept ImportError:\n    pass", _C=CUDA),
        package(
            "suppressed",
            "import contextlib\nwith contextlib.suppress(ImportError):\n    from . import _C",
            _C=CUDA,
        ),
        package("probing", f"{OPEN}if os.getenv('NVIDIA'):\n    {LOAD}", libops=CUDA),
        package("lazy", f"{OPEN}def on_cuda():\n    return {LOAD}", libops=CUDA),
        package(
            "hopeful",
            f"{OPEN}def f():\n    try:\n        {LOAD}\n    except OSError:\n        return\nf()",
            libops=CUDA,
        ),
        package("lenient", OPEN + STRICT.format("os.getenv('DEBUG_OPS')"), libops=CUDA),
        package("choosy", OPEN + VARIANTS, libops1={}, libops2=CUDA),
        package("backends", "", cuda="from . import _cuda", _cuda=CUDA),
    ]


def test_a_wrong_build_is_reported_for_what_it_is(env):
    env.install(*(saved(wheel) for _, wheel in wrong()))
    suspected = {each["summary"].split()[0] for each in env.doctor().json["findings"]}
    assert suspected == {"direct", "nested", "stale", "newer", "variants", "strict"}
    tried = env.doctor("--run").json["findings"]
    found = {each["summary"].split()[0]: each for each in tried if each["id"] == WRONG}
    failing = " ".join(each["summary"] for each in tried if each["id"] == "import-failed")
    for made_for, wheel in wrong():
        env.execute(f"import {wheel.name}", status=1)
        assert f"built for {made_for}" in found.pop(wheel.name)["summary"]
        assert wheel.name in failing
    assert found == {}
    repaired = env.repair()
    assert (repaired.changes, WRONG in repaired.ids()) == ({}, True)


def test_an_optional_library_is_cleared_by_the_import(env):
    env.install(*map(saved, healthy()))
    env.execute("import " + ", ".join(wheel.name for wheel in healthy()))
    assert env.doctor().finding(WRONG)["fix"].startswith("xpusetup doctor --run")
    assert env.doctor("--run").ids() == env.doctor().ids("error", "warning", "note") == []


def test_add_checks_what_it_has_installed_and_does_not_say_done(env, private):
    private(package("direct", "from . import _C", _C=CUDA))
    added = env.xpusetup("add", "direct", "six", "--env", env, status=1)
    assert "direct 1.0 cannot be imported" in added.out
    assert "direct 1.0 was built for CUDA" in added.out
    assert "_C.so needs libcudart.so.99, which is missing" in added.out
    assert "Done" not in added.out
    assert {"direct", "six"} <= env.installed.keys()
    assert env.add("direct", status=1).ids() == ["import-failed", WRONG]
    env.undo()
    assert env.doctor().ids() == []


def test_a_package_that_cannot_do_without_what_was_left_out(env, private):
    def needing(name, code):
        return Wheel(name, requires=["cupy"], files={f"{name}/__init__.py": code})

    private(
        Wheel("cupy"), needing("firm", "import cupy"), needing("soft", "def f():\n    import cupy")
    )
    assert env.add("soft").ids() == []
    fix = env.add("firm", status=1).finding("import-failed")["fix"]
    assert fix.startswith("cupy works only with CUDA")
    assert fix.endswith("xpusetup remove firm --env env")


def test_a_submodule_that_another_package_has_dropped_is_named(env, private):
    files = {"images/__init__.py": "", "images/filters/__init__.py": ""}
    dated = {"dated.py": "from images.filters.old import blur"}
    private(Wheel("images", files=files), Wheel("dated", requires=["images"], files=dated))
    added = env.xpusetup("add", "dated", "--env", env, status=1)
    assert "dated was written for another release of images than 1.0" in added.out
