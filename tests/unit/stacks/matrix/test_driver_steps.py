"""What no step of the shipped matrix may do, and the steps on Windows."""

import re

import pytest

from support.in_process import xpusetup
from xpusetup.machine.computer import Computer
from xpusetup.model.errors import RequestError
from xpusetup.model.machine import Adapter, Device, Host, LevelZero, Machine
from xpusetup.model.tables import words_of
from xpusetup.stacks.matrix.load import load_driver_steps

SYSTEMS = load_driver_steps().system
COMMANDS = [words_of(each) for row in SYSTEMS for each in (*row.prepare, *row.install)]


def test_each_system_has_a_source_and_something_to_say():
    names = [name for row in SYSTEMS for name in row.distributions if not row.gpus]
    assert len(names) == len(set(names))
    for row in SYSTEMS:
        assert row.source
        assert bool(row.install and row.origin) != bool(row.by_hand)


def test_no_step_removes_a_package_or_touches_the_kernel():
    forbidden = r"remove|purge|erase|autoremove|.*-upgrade|dup|-S[yu]+|-R.*|--allowerasing|linux-.*|kernel.*|.*dkms"
    for words in COMMANDS:
        assert not [word for word in words if re.fullmatch(forbidden, word)], words
        if words[:2] == ("apt-get", "install"):
            assert "--no-remove" in words
        if "upgrade" in words:  # With no package named, it would take the whole system along.
            assert [word for word in words[2:] if not word.startswith("-")]


def test_the_only_download_is_a_key_that_apt_holds_to_its_fingerprint():
    for row in SYSTEMS:
        text = "\n".join([*row.prepare, *row.install])
        assert not re.search(r"trusted=|unauthenticated|nogpgcheck|no-gpg|http://|\.deb|\|", text)
        for key in re.findall(r"curl .*-o (\S+)", text):
            assert re.search(
                rf"signed-by={key}(,[0-9A-F]{{40}})+\] {' '.join(row.apt_source)} ", text
            )


@pytest.mark.parametrize("command", ["", "sh -c 'open"])
def test_a_step_that_is_no_command_is_refused(own_matrix, command):
    row = f'distributions = []\nconfidence = "inferred"\nsource = ""\ninstall = ["{command}"]'
    (own_matrix / "driver-steps.toml").write_text(f"[[system]]\n{row}\n")
    with pytest.raises(RequestError, match=r"`system\[0\].install\[0\]` is not a valid command"):
        load_driver_steps(own_matrix)


@pytest.mark.parametrize(
    ("adapter", "status", "words"),
    [
        (
            Adapter("56a0", windows_driver="32.0.101.8626"),
            0,
            ["8626", "9033 for torch", "/785597/"],
        ),
        (Adapter("56a0"), 1, ["has no Intel driver", "/785597/", "restart the computer"]),
        (Adapter("46a6"), 1, ["no minimum is known", "/864990/"]),
        (Adapter("56a0", windows_driver="32.0.101.9033"), 0, ["The driver is ready"]),
    ],
)
def test_on_windows_the_step_is_intels_installer(monkeypatch, adapter, status, words):
    device = Device(pci_id=adapter.pci_id, name="", integrated=False, driver="1.3.39500")
    probe = LevelZero("ok", loader="1.32.0", devices=(device,))
    host = Host("windows", description="Windows", shell="cmd")
    monkeypatch.setattr(Computer, "host", host)
    monkeypatch.setattr(Computer, "machine", Machine(host, adapters=(adapter,), level_zero=probe))
    shown = xpusetup("driver", status=status, env={"PATH": ""}).out
    assert [each for each in words if each not in shown] == []
    assert xpusetup("driver", "--json", status=status, env={"PATH": ""}).json["commands"] == []
