"""`add --node` and `remove --node`, and add-ons that came by other means."""

from pathlib import Path

import pytest

from support.comfy import add_ons, comfy, commands_in, follow, module, node, start
from support.in_process import Env, xpusetup
from support.machines import write
from support.repositories import git, is_clean
from support.shell import SMALL, snapshot
from support.tools import linux
from xpusetup.cli.console import Console
from xpusetup.uv.process import Uv

pytestmark = [linux, pytest.mark.usefixtures("gcc", "own_cache")]
STALE = "add-on-stale"


@pytest.fixture
def app(private):
    private(
        *(module("words", each) for each in "45"), module("tool", requires=["part"]), module("part")
    )
    comfy(requires="words")
    return Env.create(*SMALL, "--no-verify", path=".venv")


@pytest.fixture
def answering(monkeypatch):
    """Somebody at the terminal, who gives this answer. It returns the questions."""

    def answer(yes):
        questions = []
        monkeypatch.setattr(Console, "can_ask", True)
        monkeypatch.setattr(Console, "agrees", lambda _, text: questions.append(text) or yes)
        return questions

    return answer


def test_an_add_on_comes_and_goes_with_its_packages(app, hub):
    url = hub.node("Tools", "import tool", "tool\ntorch==2.1.0+cu121\nxformers\nwords").url
    before = snapshot(".")
    assert app.add("--node", url, "--dry-run").changes.keys() == {"Tools", "tool", "part"}
    assert snapshot(".") == before
    added = app.add("--node", f"{url}.git")
    assert add_ons(added) == start(app)[1] == {"Tools": True}
    assert (app.installed["torch"], is_clean("custom_nodes/Tools")) == ("2.7.1+xpu", True)
    assert app.add("--node", url).changes == {}

    removed = xpusetup("remove", "--node", "tools", "--json")
    assert removed.changes.keys() == {"Tools", "tool", "part"}
    assert start(app) == (0, {})
    app.undo()
    assert start(app) == (0, {"Tools": True})


def test_a_folder_is_copied_and_its_pyproject_is_read_too(app):
    project = '[project]\nname = "mine"\nversion = "1.2"\ndependencies = ["tool", "six==0.0"]\n'
    files = {
        "__init__.py": "import tool, six",
        "requirements.txt": "six",
        "pyproject.toml": project,
    }
    source = write(Path("../Mine"), files)
    assert app.add("--node", source).changes["Mine"] == (None, "1.2")
    assert (start(app)[1], (source / "__init__.py").exists()) == ({"Mine": True}, True)
    write(Path("custom_nodes/Mine"), {"ckpts/model.bin": "weights"})
    assert "may hold files of your own" in xpusetup("remove", "--node", "Mine").out
    assert [each.read_text() for each in Path(".xpusetup").rglob("model.bin")] == ["weights"]


def test_undo_brings_back_the_copy_that_was_removed_and_says_where_another_stays(app, hub):
    url = hub.node("Pack").url
    for content in ("first", "second"):
        app.add("--node", url, "--no-verify")
        Path("custom_nodes/Pack/model.bin").write_text(content)
        if content == "first":
            xpusetup("remove", "--node", "Pack", "--no-verify")
    assert "Pack may hold files of your own" in xpusetup("undo", "--yes").out
    app.undo()
    assert Path("custom_nodes/Pack/model.bin").read_text() == "first"


def test_what_others_need_or_the_user_asked_for_stays(app, private):
    private(module("quiet"))
    node("a", requires="tool\nsix\nquiet")
    node("b", "import quiet", "part")
    app.repair()
    app.add("six")
    assert xpusetup("remove", "--node", "a", "--json").changes.keys() == {"a"}
    app.undo()
    node("b", requires="part")
    assert xpusetup("remove", "--node", "a", "--json").changes.keys() == {"a", "tool", "quiet"}


@pytest.mark.parametrize("requires", ["words==4\ntool", "old-friend\ntool"])
def test_a_stale_add_on_takes_nothing_down_unasked_and_its_pins_leave_with_it(
    app, hub, private, requires
):
    private(module("old-friend", requires=["words<5"]))
    added = app.add("--node", hub.node("Old", requires=requires).url)
    found = added.finding(STALE)
    assert "words 5" in found["summary"]
    assert "the add-on Old" in found["summary"]
    assert (app.installed["words"], "tool" in app.installed) == ("5", True)
    assert app.repair().changes == {}
    take_it, do_without = commands_in(found["fix"])
    follow(take_it)
    assert (app.installed["words"], app.doctor().ids()) == ("4", [])
    follow(do_without)
    assert (app.installed["words"], app.doctor().ids()) == ("5", [])


@pytest.mark.parametrize(("yes", "version"), [(True, "4"), (False, "5")])
def test_at_a_terminal_the_user_chooses(app, hub, answering, yes, version):
    questions = answering(yes)
    app.add("--node", hub.node("Old", requires="words==4").url)
    assert ["words down from 5 to 4" in each for each in questions] == [True]
    assert app.installed["words"] == version


def test_a_stale_pin_costs_an_add_on_none_of_its_other_versions(app, private):
    app.install("part")
    private(module("part", "2"))
    node("Old", requires="words==4\npart>=2")
    assert app.repair().changes == {"part": ("1", "2")}


def test_a_stale_add_on_that_fails_gets_the_fix_for_its_own_cause(app, private):
    private(module("old-friend", requires=["words<5"]))
    node("Friendly", "import old_friend", "old-friend")
    node("Scripted", "import its_own_part", "words==4")
    Path("custom_nodes/Scripted/install.py").touch()
    failed = [each for each in app.repair().json["findings"] if each["id"] == "add-on-failed"]
    friendly, scripted = (commands_in(each["fix"])[0][0] for each in failed)
    assert friendly[:4] == ["xpusetup", "add", "-r", "custom_nodes/Friendly/requirements.txt"]
    assert scripted[:5] == ["xpusetup", "add", "--node", "Scripted", "--run-scripts"]


def test_the_pin_of_a_cuda_torch_in_its_file_moves_no_stack(app):
    node("a", requires="torch==2.8.0+cu128\nsix")
    assert app.add("-r", "custom_nodes/a/requirements.txt").changes.keys() == {"six"}


def test_many_are_resolved_together_and_only_those_that_clash_apart(app, private, monkeypatch):
    private(*(module(f"p{number}") for number in range(60)), module("odd", "1"), module("odd", "2"))
    for number in range(60):
        node(f"n{number:02}", requires=f"p{number}\nwords>=4\ntorch")
    node("n10a", requires="odd==1")
    node("n40a", requires="odd==2")
    node("n50a", requires="words==4")
    node("n55a", requires="nowhere-at-all")
    resolutions, resolve = [], Uv.resolve
    monkeypatch.setattr(Uv, "resolve", lambda *a, **k: resolutions.append(1) or resolve(*a, **k))
    repaired = app.repair("--no-verify")
    assert repaired.changes.keys() == {"odd", *(f"p{number}" for number in range(60))}
    assert app.installed["odd"] == "1"
    assert len(resolutions) < 20


SCRIPT = """\
import os, subprocess, sys
open("ran", "w").write(os.environ["COMFYUI_PATH"])
subprocess.run([sys.executable, "-m", "pip", "install", *{words!r}])
"""


def test_a_script_runs_only_after_asking_and_under_the_guard(app, hub, index, answering):
    cuda = ["torch==2.8.0", "--index-url", index.url("cuda")]
    files = {"install.py": SCRIPT.format(words=cuda)}
    url = hub.node("Pack", "open(__file__.replace('__init__.py', 'ran'))", **files).url
    added = app.add("--node", url, status=1)
    assert not Path("custom_nodes/Pack/ran").exists()
    assert "--run-scripts" in added.finding("add-on-script")["fix"]
    questions = answering(True)
    assert add_ons(app.repair()) == {"Pack": True}
    assert "custom_nodes/Pack/install.py" in questions[0]
    assert Path("custom_nodes/Pack/ran").read_text() == str(Path.cwd())
    assert app.installed["torch"] == "2.7.1+xpu"


def test_what_a_script_breaks_is_put_back(app, hub, index):
    node("user", "import words; assert words.version == '5'")
    files = {"install.py": SCRIPT.format(words=["words==4", "-i", index.url("private")])}
    added = app.add("--node", hub.node("Pack", **files).url, "--run-scripts")
    assert "user no longer loaded" in added.finding("add-on-script")["summary"]
    assert (app.installed["words"], start(app)[1]) == ("5", {"Pack": True, "user": True})


def test_what_a_script_changes_is_listed_and_can_be_undone(app, index):
    script = SCRIPT.format(words=["words==4", "-i", index.url("private")])
    write(Path("custom_nodes/Pack"), {"__init__.py": "", "install.py": script})
    found = app.add("--node", "Pack", "--run-scripts").finding("add-on-script")
    assert (found["severity"], found["evidence"]) == ("warning", ["words 5 -> 4"])
    assert app.undo().changes == {"words": ("4", "5")}


def test_one_that_takes_the_application_down_is_taken_back(app, hub):
    url = hub.node("Crash", "import os; os._exit(1)", "six").url
    before = snapshot(app)
    assert "ComfyUI no longer loaded" in app.add("--node", url, status=1).json["error"]["message"]
    assert (snapshot(app), start(app)) == (before, (0, {}))
    assert not list(Path(".xpusetup").rglob("*.py"))


def test_what_is_refused(app, hub):
    git("custom_nodes", "clone", hub.node("Taken").url)
    other = hub.node("elsewhere/Taken").url
    write(Path("custom_nodes"), {"single.py": "", "Off.disabled/__init__.py": ""})
    refusals = {
        ("add", "--node", hub.node("Off").url): "switched off",
        ("remove", "--node", "single.py"): "is a single file",
        ("add", "--node", other): "came from elsewhere",
        ("add", "--node", "nothing"): "is no address",
        ("add", "--node", "."): "holds ComfyUI itself",
        ("add", "--node", other, "six"): "takes no packages",
        ("add", "--node", other, "--app", "none"): "no application here",
        ("remove", "--node", "Take"): "Did you mean `Taken`?",
        ("remove", "--node", ".."): "has no add-on",
    }
    for command, said in refusals.items():
        assert said in xpusetup(*command, status=2).err
