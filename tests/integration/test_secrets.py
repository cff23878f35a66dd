"""A marked secret, in each form and each place that takes a URL, is in no output and no file."""

import os
import random
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from standin import Wheel
from support.in_process import Env, xpusetup
from support.machines import write
from support.projects import commit, hosted, project
from support.shell import SMALL
from support.tools import linux

pytestmark = linux
MARK = "s3cr3t"
PLACES = []
place = PLACES.append


def forms(url, chance):
    def secret(characters):
        return MARK + "".join(chance.sample(characters, len(characters))) + MARK

    scheme, _, rest = url.partition("://")
    yield f"{scheme}://me:{secret('a1-')}@{rest}"
    yield f"{scheme}://me:{secret('a/ @+')}@{rest}"
    yield f"{scheme}://{secret('a1_')}@{rest}"
    yield f"me:{secret('a1/')}@{rest}"
    yield f"{url}?{chance.choice(['token', 'sig', 'X-Amz-Signature'])}={secret('a1=')}"


class Desk:
    """Runs commands, whether they succeed or not, and looks at all that they leave."""

    def __init__(self, index, chance):
        self.index, self.chance, self.own, self.successes = index, chance, set(), 0

    def urls(self, of):
        served = {
            "wheel": self.index.file_url("private", Wheel("mine").filename),
            "lost wheel": self.index.file_url("private", Wheel("lost").filename),
            "proxy": f"http://{urlsplit(self.index.url('cpu')).netloc}",
        }
        for number, url in enumerate(forms(served.get(of) or self.index.url(of), self.chance)):
            os.chdir(write(Path.home() / f"{of}{number}", {"notes": ""}))
            yield url

    def write(self, name, text):
        write(Path(), {name: text})
        self.own.add(Path(name).absolute())
        return Path(name).absolute()

    def run(self, *arguments, **variables):
        options = self.chance.choice([["--json"], []])
        result = xpusetup(*arguments, *options, "--verbose", env=variables, status=None)
        assert MARK not in result.text, arguments
        self.successes += not result.status

    def add(self, *arguments, **variables):
        env = Env("env") if Path("env").exists() else Env.empty()
        self.run("add", "--env", env, *arguments, **variables)

    def lock(self, *arguments, **variables):
        self.run("lock", *SMALL, "--platform", "linux", *arguments, **variables)

    def leaks(self):
        files = (path for path in Path.home().parent.rglob("*") if path.is_file())
        return [
            path for path in files if path not in self.own and MARK.encode() in path.read_bytes()
        ]


@place
def an_argument(desk):
    for url in desk.urls("wheel"):
        desk.add(url)
        desk.run("doctor", "env", "--report", "--skip-machine")
        desk.lock("--with", f"mine @ {url}")
    for url in desk.urls("lost wheel"):
        desk.add(f"lost @ {url}")
        desk.add("-e", url)


@place
def a_repository(desk):
    commit(folder := project("mine"))
    for url in forms("https://git.invalid/mine", desk.chance):
        line = f"mine @ {hosted(folder, url)}"
        desk.own.add(Path.home() / ".gitconfig")
        desk.add(line)
        desk.lock("--with", line)


@place
def a_line_of_requirements(desk):
    for url in desk.urls("wheel"):
        desk.add("-r", desk.write("r.txt", f"mine @ {url}\nxformers @ {url}\n"))
        for line in (f"mine = {url}", f"-r {url}", f"--index={url}"):
            desk.add("-r", desk.write("r.txt", line))


@place
def an_index_in_requirements(desk):
    for url in desk.urls("private"):
        option = desk.chance.choice(["-i", "--extra-index-url"])
        desk.lock("-r", desk.write("r.txt", f"{option} {url}\nmine\n"))
        desk.add("-r", desk.write("r.txt", f"-f {url}\n{option} {url}\nabsent\n"))


@place
def a_mirror(desk):
    for url in desk.urls("pytorch"):
        desk.run("create", *SMALL, "--dry-run", "--index-pytorch", url, "--index-intel", url)
        desk.lock(XPUSETUP_INDEX_PYTORCH=url)
        desk.run("sync", "env", "--index-pytorch", url)
        desk.run("bundle", "wheels", "--index-pytorch", url)
        write(Path(), {"pyproject.toml": '[project]\nname = "a"\nversion = "1"\n'})
        desk.run("init", *SMALL, "--index-pytorch", url)


@place
def a_variable(desk):
    names = [
        "UV_INDEX",
        "UV_DEFAULT_INDEX",
        "PIP_INDEX_URL",
        "PIP_EXTRA_INDEX_URL",
        "UV_FIND_LINKS",
    ]
    for url in desk.urls("private"):
        desk.add("mine", UV_INDEX=url)
        desk.add("absent", **dict.fromkeys(names, url))
        desk.run("doctor", "env", "--report", "--skip-machine", **dict.fromkeys(names, url))


@place
def a_proxy(desk):
    for url in desk.urls("proxy"):
        desk.lock(HTTP_PROXY=url, NO_PROXY=None, no_proxy=None)
        desk.run("bundle", "wheels", ALL_PROXY=url.replace("http", "gopher"))


@place
def a_setting_of_uv(desk):
    for url in desk.urls("private"):
        for text in (f'[[index]]\nurl = "{url}"', f'index-url = "{url}', f'index = "{url}"'):
            desk.write("uv.toml", "")
            env = Env("env") if Path("env").exists() else Env.empty()
            desk.write("uv.toml", text)
            desk.run("add", "--env", env, "mine")


@place
def a_setting_of_pip(desk):
    for url in desk.urls("private"):
        for text in (f"[global]\nindex-url = {url}", f"[global]\n{url}", f"index-url = {url}"):
            named = desk.write("pip.cfg", text)
            desk.add("absent", PIP_CONFIG_FILE=named, PIP_INDEX_URL=None, UV_DEFAULT_INDEX=None)
        named = desk.write("pip.cfg", f"[global]\nconstraint = {url}")
        desk.add("torch==2.7.1", "--gpu", "a770", PIP_CONFIG_FILE=named)
        desk.run("doctor", "env", "--report", "--skip-machine", PIP_CONFIG_FILE=named)


@place
def a_project(desk):
    for url in desk.urls("private"):
        head = f'[project]\nname = "a"\ndependencies = ["torch", "xformers @ {url}"]\n'
        for tail in ("", f'[tool.uv.sources]\ntorch = {{ url = "{url}" }}\n'):
            desk.write("pyproject.toml", head.replace(" @ me", " @ //me") + tail)
            desk.run("init", *SMALL, "--dry-run")


@place
def an_error_text(desk):
    for url in desk.urls("intel"):
        line = f"ERROR: HTTP error 403 while getting {url} intel_extension_for_pytorch-2.8.10.whl"
        desk.run("explain", f"{line}\nAssertionError: Torch not compiled with XPU enabled {url}")


@pytest.mark.parametrize("use", PLACES, ids=lambda use: use.__name__)
def test_it_stays_secret(use, index, tiny, monkeypatch):
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
    index.publish("private", [Wheel("mine"), Wheel("pip", "99")])
    desk = Desk(index, random.Random(use.__name__))
    use(desk)
    assert desk.leaks() == []
    assert desk.successes
