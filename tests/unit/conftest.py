"""A unit test starts no process and opens no connection, so it has no uv and no compiler."""

import sys

import pytest

_FORBIDDEN = {
    "os.exec",
    "os.fork",
    "os.forkpty",
    "os.posix_spawn",
    "os.spawn",
    "os.system",
    "subprocess.Popen",
    "socket.bind",
    "socket.connect",
    "socket.getaddrinfo",
    "socket.gethostbyname",
    "socket.sendto",
}


class Seal:
    """An audit hook cannot be removed, so this one is switched on for each unit test."""

    def __init__(self):
        self.closed = False
        self.attempts = []

    def audit(self, event, arguments):
        if self.closed and event in _FORBIDDEN:
            self.attempts.append(f"{event} {arguments[:2]}")
            raise RuntimeError(f"{event} is not allowed in a unit test")


@pytest.fixture(scope="session")
def seal():
    seal = Seal()
    sys.addaudithook(seal.audit)
    return seal


@pytest.fixture(autouse=True)
def sealed(seal):
    """Fail a test that tries, even if the code under test swallows the refusal."""
    seal.attempts.clear()
    seal.closed = True
    yield
    seal.closed = False
    assert not seal.attempts, "this test belongs in tests/integration"


@pytest.fixture(autouse=True)
def index():
    """Replaces the fixture that would start the stand-in index."""
