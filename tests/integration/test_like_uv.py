"""On a messy environment, `add` ends where `uv pip install` does. `--seeds 0:400` tries more."""

import json
import shutil
from importlib.metadata import distributions
from pathlib import Path
from urllib.parse import unquote

from packaging.requirements import Requirement
from packaging.version import Version

from support.in_process import Env
from support.messes import Mess
from support.shell import snapshot
from support.tools import linux

pytestmark = linux


def packages(env):
    """Each with its version and its source. The guard's empty stand-ins are left out."""
    found = {}
    for each in distributions(path=[str(env.site)]):
        source = unquote(json.loads(each.read_text("direct_url.json") or "{}").get("url", ""))
        if "+xpusetup" not in each.version:
            found[each.name] = (each.version, source)
    return found


def unmet(env):
    versions = {name: version for name, (version, _) in packages(env).items()}
    return {
        (each.name, str(needed))
        for each in distributions(path=[str(env.site)])
        for needed in map(Requirement, each.requires or ())
        if needed.name not in versions
        or not needed.specifier.contains(versions[needed.name], prereleases=True)
    }


def downgraded(env, had):
    now = packages(env)
    return {
        name for name in now.keys() & had.keys() if Version(now[name][0]) < Version(had[name][0])
    }


def test_add_does_what_uv_does(seed, private, index, tiny, monkeypatch, record_property):
    monkeypatch.setenv("UV_CACHE_DIR", str(Path("cache").absolute()))
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", index.url("private"))
    mess = Mess(seed, private)
    env = mess.environment()
    twin = Env(shutil.copytree(env, "twin", symlinks=True))
    arguments, named = mess.request()
    upgraded = named if mess.chance.random() < 0.25 and len(named) == len(arguments) else []
    print(*mess.history, packages(env), arguments, upgraded, sep="\n")
    before, unmet_before, had = snapshot(env), unmet(env), packages(env)

    by_uv = twin.install(*arguments, *(f"-P{name}" for name in upgraded), status=None)
    arguments += ["--upgrade"] * bool(upgraded)
    if by_uv.status:
        record_property("outcome", "uv fails")
        if env.add(*arguments, status=None).status:
            assert snapshot(env) == before
        return

    added = env.add(*arguments)
    if packages(env) == packages(twin):
        record_property("outcome", "same" if added.changes else "same, with nothing to do")
    else:  # The differences that are meant: uv breaks or downgrades, where that can be avoided.
        kept = downgraded(twin, had) - downgraded(env, had)
        record_property("outcome", "kept a version" if kept else "spared a bystander")
        assert kept or unmet(twin) - unmet_before, (packages(env), packages(twin))
        assert not unmet(env) - unmet_before
        from_no_index = {name: each for name, each in packages(twin).items() if each[1]}
        assert from_no_index.items() <= packages(env).items()

    after = snapshot(env)
    assert env.add(*arguments).changes == {}
    assert snapshot(env) == after
    if added.changes:
        env.undo()
    # An earlier backup gives way to a newer one, and a request that changes nothing is remembered.
    ours = (".xpusetup/1",) if added.changes else (".xpusetup/manifest.json",)
    assert _without(snapshot(env), ours) == _without(before, ours)


def _without(files, places):
    return {name: files[name] for name in files if not name.startswith(places)}
