"""The `env` fixture's copies can stand for what `create` builds."""

import shutil

from support.in_process import Env
from support.shell import snapshot
from support.template import Template
from support.tools import linux


@linux
def test_a_copy_is_what_create_builds_in_its_place(tmp_path, monkeypatch):
    template = Template(Env.create(), tmp_path / "template")
    (elsewhere := tmp_path.with_name(f"{tmp_path.name}-and-longer") / "work").mkdir(parents=True)
    monkeypatch.chdir(elsewhere)
    copy = template.copy()
    copied = snapshot(copy)
    shutil.rmtree(copy)
    built = Env.create()
    assert (copied, copy.created.json) == (snapshot(built), built.created.json)
