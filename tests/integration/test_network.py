"""Certificates, proxies and mirrors, for uv's requests (`create`) and for our own (`lock`)."""

import ssl
from collections import Counter
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from standin import Index, Wheel, catalog
from support.in_process import Env, xpusetup
from support.machines import write
from support.projects import saved
from support.shell import SMALL, TINY, run
from support.socks import socks_proxy
from support.tools import program
from xpusetup.requirements.settings import read_settings
from xpusetup.uv.index import session

UNSET = ["SSL_CERT_FILE", "SSL_CERT_DIR", "PIP_CERT", "REQUESTS_CA_BUNDLE"]
UNSET += [
    case(f"{name}_proxy")
    for name in ("http", "https", "all", "no")
    for case in (str.lower, str.upper)
]


def self_contained(index):
    index.publish("pytorch", catalog.xpu_release(TINY))
    index.publish("private", [Wheel("pip", "99")])
    return {
        **dict.fromkeys(UNSET),
        **index.variables,
        "UV_DEFAULT_INDEX": index.url("private"),
        "UV_NO_CACHE": 1,
    }


def told(variables, setting, value):
    if setting.isupper():
        return {**variables, setting: value}
    Path("pip.cfg").write_text(f"[global]\n{setting} = {value}\n")
    return {**variables, "PIP_CONFIG_FILE": "pip.cfg"}


def signed_by(authority):
    """A server's TLS settings. The authority's certificate is left in AUTHORITY.pem."""
    new = [program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2"]
    root = f"-subj /CN={authority} -keyout ca.key -out {authority}.pem -addext keyUsage=keyCertSign"
    leaf = f"-subj /CN=index -CA {authority}.pem -CAkey ca.key -keyout key -out crt"
    leaf += " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:false"
    run(*new, *root.split())
    run(*new, *leaf.split())
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("crt", "key")
    return tls


@pytest.mark.parametrize("setting", ["SSL_CERT_FILE", "cert"])
def test_a_company_certificate(setting):
    with Index(signed_by("ca")) as index:
        variables = {**self_contained(index), "UV_HTTP_RETRIES": 0}
        assert "SSL_CERT_FILE" in xpusetup("create", *SMALL, env=variables, status=3).err
        for command in ("create", "lock"):
            xpusetup(command, *SMALL, env=told(variables, setting, Path("ca.pem").absolute()))


@pytest.mark.parametrize("setting", ["HTTP_PROXY", "proxy"])
def test_a_proxy(index, setting):
    with Index() as proxy:  # It answers for any address, and logs what it is asked.
        variables = told(
            self_contained(index), setting, f"http://{urlsplit(proxy.url('cpu')).netloc}"
        )
        proxy.wheels = index.wheels
        for command in ("create", "lock"):
            xpusetup(command, *SMALL, env=variables)
        assert proxy.downloads
    assert not index.requests


def test_pips_certificate_adds_to_the_roots():
    with Index(signed_by("public")) as index, Index(signed_by("company")) as company:
        company.publish("private", [Wheel("mine")])
        variables = {**self_contained(index), "UV_INDEX": company.url("private")}
        variables["SSL_CERT_FILE"] = Path("public.pem").absolute()
        for command in ("create", "lock"):
            with_pips = told(variables, "cert", Path("company.pem").absolute())
            xpusetup(command, *SMALL, "--with", "mine", env=with_pips)


def test_an_index_and_its_trusted_host_on_one_line():
    with Index(signed_by("unknown")) as index:
        index.publish("private", [Wheel("mine")])
        Path("r.txt").write_text(f"-i {index.url('private')} --trusted-host 127.0.0.1\nmine\n")
        assert Env.empty().add("-r", "r.txt").changes.keys() == {"mine"}


def test_a_socks_proxy(index):
    with socks_proxy() as (url, ports):
        variables = {**self_contained(index), "ALL_PROXY": url}
        xpusetup("lock", *SMALL, env=variables)
        ports.clear()
        xpusetup("bundle", "wheels", env=variables)  # uv has no part in this.
        assert ports


@pytest.mark.parametrize(
    "exempt", ["[::1],127.0.0.1", "::1, 127.0.0.0/8", ".example.invalid,127.0.0.1"]
)
def test_no_proxy_in_each_form_that_uv_takes(index, exempt):
    with Index() as proxy:
        address = f"http://{urlsplit(proxy.url('cpu')).netloc}"
        variables = {**self_contained(index), "HTTP_PROXY": address, "NO_PROXY": exempt}
        xpusetup("lock", *SMALL, env=variables)
        xpusetup("bundle", "wheels", env=variables)
        assert not proxy.requests


@pytest.mark.parametrize(
    ("variables", "requests"), [({}, 4), ({"UV_HTTP_RETRIES": 1}, 2), ({"PIP_RETRIES": 0}, 4)]
)
def test_it_tries_as_often_as_uv(index, tiny, monkeypatch, variables, requests):
    xpusetup("lock", *SMALL)
    monkeypatch.setattr(session, "_FIRST_PAUSE", 0)
    index.failing = 1000
    index.requests.clear()
    xpusetup("bundle", "wheels", env=variables, status=3)
    assert max(Counter(index.requests).values()) == 1 + requests  # The first asks for the size.


@pytest.mark.parametrize(
    ("variables", "seconds"), [({}, 30), ({"UV_HTTP_TIMEOUT": "5"}, 5), ({"PIP_TIMEOUT": "90"}, 90)]
)
def test_it_waits_as_long_as_uv_or_pip(variables, seconds):
    settings = read_settings(variables)
    assert settings.network.patience["UV_HTTP_TIMEOUT"] == seconds
    assert settings.variables["UV_HTTP_TIMEOUT"] == str(seconds)


def test_a_plain_project_does_not_hide_the_uv_toml_above_it(index):
    index.publish("private", [Wheel("mine")])
    env = Env.empty()
    files = {
        "uv.toml": f'[[index]]\nurl = "{index.url("private")}"\n',
        "app/pyproject.toml": '[project]\nname = "app"\nversion = "1"\n',
    }
    write(Path(), files)
    assert env.add("mine", cwd="app").changes.keys() == {"mine"}


@pytest.mark.parametrize("asked", ["six", "pip==24.0"])
def test_a_mirror_of_pips_that_lacks_a_package_is_named(index, asked):
    variables = {**self_contained(index), "UV_DEFAULT_INDEX": None, "PIP_INDEX_URL": None}
    variables = told(variables, "index-url", index.url("private"))
    hint = Env.empty().add(asked, env=variables, status=2).json["error"]["hint"]
    assert f"pip.cfg puts {index.url('private')} in place of the default index" in hint


def test_so_is_one_that_cannot_be_reached(index):
    variables = {"UV_DEFAULT_INDEX": None, "PIP_INDEX_URL": None, "UV_HTTP_RETRIES": 0}
    variables, index.failing = told(variables, "index-url", index.url("private")), 10
    assert "pip.cfg puts" in Env.empty().add("six", env=variables, status=3).json["error"]["hint"]


def test_pips_no_index_holds_unless_uv_has_an_index():
    saved(Wheel("six", "1.15.0"), "links")
    variables = {"PIP_NO_INDEX": 1, "PIP_FIND_LINKS": "missing ~/../work/links"}
    env = Env.empty()
    assert env.add("six", "--dry-run", env=variables).changes["six"][1] == "1.17.0"
    variables["UV_DEFAULT_INDEX"] = None
    assert env.add("six", env=variables).changes["six"][1] == "1.15.0"


def test_a_companys_index_that_only_looks_like_pytorchs_is_kept():
    with Index() as company:
        company.wheels["cpu"] = {}
        company.publish("cpu", [Wheel("mine")])
        Path("r.txt").write_text(f"--extra-index-url {company.url('cpu')}\nmine\n")
        assert Env.empty().add("-r", "r.txt").changes.keys() == {"mine"}


@pytest.mark.parametrize("section", ["intel", "pytorch", "cpu"])
def test_a_line_that_names_a_mirror_of_a_framework_is_left_out(index, section):
    Path("r.txt").write_text(f"--extra-index-url {index.url(section)}/\nsix\n")
    result = Env.empty().add("-r", "r.txt")
    assert result.changes.keys() == {"six"}
    assert index.url(section) in result.finding("requirement-left-out")["evidence"][0]
