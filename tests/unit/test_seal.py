"""The fixture that keeps this tier away from processes and the network."""

import socket
import subprocess
import sys

import pytest


def start_a_process():
    subprocess.run([sys.executable, "-c", ""])


def listen_on_the_loopback():
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))


@pytest.mark.parametrize("attempt", [start_a_process, listen_on_the_loopback])
def test_an_attempt_is_refused_and_remembered(seal, attempt):
    with pytest.raises(RuntimeError, match="not allowed in a unit test"):
        attempt()
    assert len(seal.attempts) == 1
    seal.attempts.clear()
