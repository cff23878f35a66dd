import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from xpusetup.model.urls import Url, redact

MARK = "s3cr3t"
passwords = (
    st.text("ab1/ :@#?%+=&!$é", max_size=6)
    .filter(lambda text: not re.search(r"@\w+:\d", text))  # That is a host and a port to anyone.
    .map(lambda text: f"{MARK}{text}{MARK}")
)
tokens = st.text("ab1-_.~%+/", max_size=6).map(lambda text: f"{MARK}{text}{MARK}==")
hosts = st.sampled_from(["host.invalid", "host:8080", "127.0.0.1:80", "[::1]:80"])
schemes = st.sampled_from(["https://", "HTTP://", "git+https://", "socks5://", ""])
urls = st.one_of(
    st.builds("{}me:{}@{}/simple".format, schemes, passwords, hosts),
    st.builds("https://{}@{}/simple".format, tokens.filter(lambda text: "/" not in text), hosts),
    st.builds(
        "{}{}/a.whl?{}{}".format, schemes, hosts, st.sampled_from(["sig=", "v=1&t=", ""]), tokens
    ),
)


@given(urls)
def test_no_way_of_printing_a_url_shows_its_secret(text):
    url = Url(text)
    assert MARK not in f"{url} {url!r} {url!s:>9} {[url]} {url.page('torch')}"
    assert MARK in url.reveal()


@given(urls.filter(lambda text: "://" in text))
def test_nor_does_the_form_that_is_stored_or_another_programs_message(text):
    assert MARK not in Url(text).public + Url(text).place
    assert MARK not in redact(f"error: Failed to fetch `{text}` (twice)")


@pytest.mark.parametrize(
    ("text", "password", "host"),
    [
        ("https://me:P@ss word@host.invalid/simple", "P@ss word", "host.invalid"),
        ("git+https://me:P@ss/word@host.invalid/a.git@v1", "P@ss/word", "host.invalid"),
        ("https://me:P@ss/word@nexus:8081/simple", "P@ss/word", "nexus"),
        ("git+https://me:word@gitlab/a.git@fix.it/now", "word", "gitlab"),
        ("https://me:word@nexus/simple/a@b.whl", "word", "nexus"),
    ],
)
def test_the_password_ends_at_the_likeliest_host(text, password, host):
    assert (Url(text).login, Url(text).host) == (("me", password), host)


@pytest.mark.parametrize(
    "text",
    [
        "mine @ git+https://host.invalid/mine.git@v1#subdirectory=x",
        "https://host.invalid:8080/a.whl?download=1",
        "Is it installed? Write to me@host.invalid",
        r"C:\Users\me@work\env",
        "lacks ?get_platforms@platform@_V1@sycl@@",
        "undefined symbol: urAdapterGet@LIBUR_LOADER_0.10",
    ],
)
def test_what_holds_no_secret_is_left_alone(text):
    assert redact(text) == text
