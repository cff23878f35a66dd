"""The shipped steps that add a repository, on the real apt and curl, with a state of their own."""

import hashlib
import re
from pathlib import Path

import pytest

from support.files import serving
from support.machines import write
from support.shell import run
from support.tools import program
from xpusetup.model.tables import words_of
from xpusetup.stacks.matrix.load import load_driver_steps

ROWS = [row for row in load_driver_steps().system if "signed-by" in "".join(row.prepare)]
PACKAGES = "Package: libze1\nVersion: 99\nArchitecture: amd64\nFilename: a.deb\nSize: 1\n"


@pytest.fixture
def gpg(tmp_path_factory):
    home = tmp_path_factory.mktemp("gpg")
    yield lambda *words: run(program("gpg"), "--homedir", home, "--batch", *words).out
    run("gpgconf", "--homedir", home, "--kill", "all")


def new_key(gpg, name):
    gpg("--passphrase", "", "--quick-generate-key", name, "rsa3072", "sign", "never")
    return re.search(r"fpr:+(\w+)", gpg("--with-colons", "--list-keys", name))[1]


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.distributions[0])
@pytest.mark.parametrize("signer", ["the makers", "an impostor"])
def test_apt_trusts_the_pinned_key_and_no_other_in_the_file(gpg, row, signer):
    keys = {name: new_key(gpg, name) for name in ("the makers", "an impostor")}
    here, (address, suite) = Path.cwd(), row.apt_source
    download, add = row.prepare[-2:]
    component = re.search(r"(\w+) >", add)[1]
    listed = f"{component}/binary-amd64/Packages"
    digest = hashlib.sha256(PACKAGES.encode()).hexdigest()
    release = f"Codename: {suite}\nSHA256:\n {digest} {len(PACKAGES)} {listed}\n"
    dist = write(here / "served/dists" / suite, {listed: PACKAGES, "Release": release})
    gpg("-u", keys[signer], "-o", dist / "InRelease", "--clearsign", dist / "Release")
    write(here, {"served/key": gpg("--armor", "--export"), "parts/.keep": "", "status": ""})
    (here / "lists/partial").mkdir(parents=True)

    with serving(here / "served") as server:
        download = re.sub(r"https://\S+", f"{server.url}/key", download)
        add = re.sub("[0-9A-F]{40}", keys["the makers"], add.replace(address, server.url))
        for step in (download, add):
            step = step.replace("/usr/share/keyrings", str(here))
            run(*words_of(step.replace("/etc/apt/sources.list.d", str(here / "parts"))))
        folders = {"Etc::sourcelist": "status", "Etc::sourceparts": "parts", "Cache": "."}
        folders |= {"State::lists": "lists", "State::status": "status"}
        options = [f"-oDir::{key}={here / name}" for key, name in folders.items()]
        options += ["-oAPT::Sandbox::User=root", "-oAcquire::http::Proxy=DIRECT"]
        run(program("apt-get"), *options, "update", status=0 if signer == "the makers" else 100)
    offered = run("apt-cache", *options, "policy", "libze1").out
    assert ("Candidate: 99" in offered) == (signer == "the makers")
