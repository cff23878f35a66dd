"""The `env` fixture's copies can stand for what `create` builds."""

import shutil

from support.in_process import Env
from support.shell import snapshot
from support.template import Template
from support.tools import linux


def without_bytecode(env):
    """That names the folder in which it was compiled, and Python corrects the name as it loads it."""
    return {name: each for name, each in snapshot(env).items() if not name.endswith(".pyc")}


@linux
def test_a_copy_is_what_create_builds_in_its_place(tmp_path, monkeypatch):
    # Both are short, as uv writes another kind of script where the path is long.
    (first := tmp_path / "a/w").mkdir(parents=True)
    (second := tmp_path / "bb/w").mkdir(parents=True)
    monkeypatch.chdir(first)
    template = Template(Env.create(), tmp_path / "template")
    monkeypatch.chdir(second)
    copy = template.copy()
    copied = without_bytecode(copy)
    shutil.rmtree(copy)
    built = Env.create()
    assert (copied, copy.created.json) == (without_bytecode(built), built.created.json)
