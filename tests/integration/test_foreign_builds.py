"""Packages that no table knows. What `doctor` says of each is held against a real import."""

import pytest

from standin import Wheel, catalog
from standin.native import library
from support.in_process import Env
from support.projects import saved
from support.shell import SMALL, snapshot
from support.tools import linux

pytestmark = [linux, pytest.mark.usefixtures("gcc")]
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
        ("error", "CUDA", package("direct", "from . import _C", _C=CUDA)),
        (
            "error",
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
            "error",
            "CUDA",
            package("opened", OPEN + LOAD, libops={"libtorch_cuda.so": ()}, libfine={}),
        ),
        ("error", "another torch", package("stale", OPEN + LOAD, libops=another_torch)),
        ("error", "another oneAPI", package("newer", OPEN + LOAD, libops={"libsycl.so.9": ()})),
        (
            "error",
            "another torch",
            package("checking", OPEN + CHECKING, libops=another_torch, libfine={}),
        ),
        ("warning", "CUDA", package("variants", OPEN + VARIANTS, libops1=CUDA, libops2=CUDA)),
        ("warning", "CUDA", package("strict", OPEN + STRICT.format("not optional"), libops=CUDA)),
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
    env.install(*(saved(wheel) for _, _, wheel in wrong()))
    found = {each["summary"].split()[0]: each for each in env.doctor().json["findings"]}
    for severity, made_for, wheel in wrong():
        env.execute(f"import {wheel.name}", status=1)
        finding = found.pop(wheel.name)
        assert (finding["id"], finding["severity"]) == ("package-wrong-build", severity), wheel.name
        assert f"built for {made_for}" in finding["summary"]
    assert found == {}
    repaired = env.repair(status=1)
    assert (repaired.changes, "package-wrong-build" in repaired.ids()) == ({}, True)


def test_an_optional_library_raises_no_alarm(env):
    env.install(*map(saved, healthy()))
    env.execute("import " + ", ".join(wheel.name for wheel in healthy()))
    assert env.doctor().ids("error", "warning", "note") == []


def test_a_submodule_that_cannot_load_is_a_warning(env):
    env.install(saved(package("shapes", "", ops="from shapes import _C", _C=CUDA)))
    env.execute("import shapes.ops", status=1)
    assert env.doctor().ids("warning") == ["package-wrong-build"]


def test_add_checks_what_it_has_installed_and_does_not_say_done(env, private):
    private(package("direct", "from . import _C", _C=CUDA))
    added = env.xpusetup("add", "direct", "six", "--env", env, status=1)
    assert "direct 1.0 was built for CUDA, and cannot be imported" in added.out
    assert "_C.so needs libcudart.so.99, which is missing" in added.out
    assert "Done" not in added.out
    assert {"direct", "six"} <= env.installed.keys()
    assert env.add("direct").ids() == ["package-wrong-build"]
    env.undo()
    assert env.doctor().ids() == []


def test_a_package_that_cannot_do_without_what_was_left_out(env, private):
    def needing(name, code):
        return Wheel(name, requires=["cupy"], files={f"{name}/__init__.py": code})

    private(
        Wheel("cupy"), needing("firm", "import cupy"), needing("soft", "def f():\n    import cupy")
    )
    assert env.add("soft").ids() == []
    assert "Done" not in env.xpusetup("add", "firm", "--env", env).out
    env.uninstall("firm")
    assert env.add("firm").ids() == env.doctor().ids() == ["cuda-only-package"]
    assert "firm 1.0 cannot be imported, as it lacks cupy" in env.doctor().out


def test_the_source_of_a_compiled_module_is_not_taken_for_it(env, private):
    private(
        Wheel(
            "video",
            files={
                **package("video", "from . import _core", _core={}).files,
                "video/_core.py": "import cython",
            },
        )
    )
    assert env.add("video").ids() == []


def test_add_notices_an_import_that_nothing_supplies(env, private):
    private(Wheel("forgetful", files={"forgetful.py": "import os, six"}))
    assert "lacks six" in env.add("forgetful").finding("package-broken")["summary"]


@pytest.mark.parametrize(
    ("modules", "fix"),
    [
        ("pkg_resources, yaml", "xpusetup add 'setuptools<81' pyyaml --env env"),
        ("rare", "It does not ask for that. Add the package that has rare."),
    ],
)
def test_the_package_to_add_is_named_only_where_it_is_known(env, private, modules, fix):
    private(Wheel("forgetful", files={"forgetful.py": f"import {modules}"}))
    env.uninstall("setuptools")
    assert env.add("forgetful").finding("package-broken")["fix"] == fix


def test_doctor_goes_on_reporting_it_until_it_is_mended(env, private):
    private(Wheel("forgetful", files={"forgetful.py": "import six"}))
    before = snapshot(env)
    env.add("forgetful")
    env.undo()
    assert snapshot(env) == before
    env.add("forgetful")
    assert env.doctor().ids() == ["package-broken"]
    assert env.add("six").ids() == env.doctor().ids() == []
    env.undo()
    assert env.doctor().ids() == ["package-broken"]
    assert Env.create(*SMALL, "--with", "forgetful", path="new").doctor().ids() == [
        "package-broken"
    ]


@pytest.mark.parametrize(
    ("start", "ids"),
    [
        ("", ["package-broken"]),
        ("Setup().run()", []),
        ("from plugins.paths import extend as other\nother()", []),
    ],
)
def test_a_change_of_the_search_path_counts_only_if_the_import_makes_it(env, private, start, ids):
    paths = (
        "import os, sys\n"
        "def extend():\n    sys.path.append(os.path.dirname(__file__))\n"
        "class Setup:\n    def run(self):\n        extend()\n"
    )
    code = f"from plugins.paths import Setup\n{start}\nimport inner"
    private(package("plugins", code, paths=paths, inner=""))
    assert env.add("plugins").ids() == ids
    env.execute("import plugins", status=len(ids))


def test_add_notices_a_submodule_that_another_package_has_dropped(env, private):
    files = {
        "images/__init__.py": "",
        "images/filters/__init__.py": "",
        "images/filters/new.py": "",
    }
    dated = {"dated.py": "from images.filters.old import blur"}
    private(Wheel("images", files=files), Wheel("dated", requires=["images"], files=dated))
    added = env.xpusetup("add", "dated", "--env", env)
    env.execute("import dated", status=1)
    assert "dated 1.0 cannot be imported, as it lacks images.filters.old" in added.out
    assert "another release of images" in added.out
    assert "Done" not in added.out


def test_a_submodule_that_has_no_file_of_its_own_raises_no_alarm(env, private):
    alias = "import json, sys\nsys.modules[__name__ + '.alias'] = json"
    code = (
        "import os.path, single.alias, aliasing.alias, spread.part\n"
        "from plain import number\n"
        "try:\n    import plain.gone\nexcept ImportError:\n    pass"
    )
    files = {
        "aliasing/__init__.py": alias,
        "plain/__init__.py": "number = 1",
        "single.py": f"__path__ = []\n{alias}",
        "spread/part.py": "",
    }
    private(
        Wheel("parts", files=files),
        Wheel("varied", requires=["parts"], files={"varied.py": code}),
    )
    assert env.add("varied").ids() == []
    env.execute("import varied")
