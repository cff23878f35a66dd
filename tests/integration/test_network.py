"""Company certificates and proxies, for uv's requests (`create`) and for our own (`lock`)."""

import ssl
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from standin import Index, Wheel, catalog
from support.shell import SMALL, TINY, run, xpusetup
from support.tools import program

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


@pytest.mark.parametrize("setting", ["SSL_CERT_FILE", "cert"])
def test_a_company_certificate(setting):
    new = [program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2"]
    run(
        *new,
        "-subj",
        "/CN=Company",
        "-keyout",
        "ca.key",
        "-out",
        "ca.pem",
        "-addext",
        "keyUsage=keyCertSign",
    )
    leaf = ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:false"]
    run(
        *new,
        "-subj",
        "/CN=index",
        "-CA",
        "ca.pem",
        "-CAkey",
        "ca.key",
        "-keyout",
        "key",
        "-out",
        "crt",
        *leaf,
    )
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("crt", "key")
    with Index(tls) as index:
        variables = self_contained(index)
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
