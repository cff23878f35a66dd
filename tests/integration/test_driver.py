"""`driver` on recorded systems. The package managers are stand-ins, and nothing else is on PATH."""

import os
import shutil
from pathlib import Path

import pytest

from support.in_process import xpusetup
from support.machines import DXG, WSL, card, write
from support.shell import snapshot
from support.systems import PROGRAMS, RELEASES, Desk
from support.tools import ROOT, linux
from xpusetup.cli.commands.guide import look_around
from xpusetup.cli.console import Console
from xpusetup.doctor.doctor import Doctor
from xpusetup.doctor.next_step import INSTALL_THE_DRIVER
from xpusetup.machine.computer import Computer
from xpusetup.stacks.matrix.load import load_matrix

pytestmark = linux
NOBODY = 65534
A770 = card("56a0")
PPA, JAMMY = "add-apt-repository -y ppa:kobuk-team/intel-graphics", "gpu/ubuntu jammy unified"


@pytest.fixture
def desk(monkeypatch):
    """Lay a machine out, with an ordinary user at it."""

    def make(release="ubuntu-24.04", *, root=False, **options):
        made = Desk(release, **options)
        monkeypatch.setattr(Computer, "root", made.root)
        monkeypatch.setattr("os.geteuid", lambda: 0 if root else NOBODY)
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            monkeypatch.delenv(name)
        for name, value in made.variables.items():
            monkeypatch.setenv(name, str(value))
        return made

    return make


def lines(result):
    return [" ".join(words) for words in result.json["commands"]]


def install(**options):
    return xpusetup("driver", "--install", "--yes", "--json", **options)


COMMANDS = {
    PPA: "ubuntu-24.04 ubuntu-25.10 ubuntu-26.04 linuxmint-22 pop-24.04",
    JAMMY: "ubuntu-22.04 linuxmint-21 pop-22.04 elementary-7 debian-12 lmde-6",
    "intel-graphics/ubuntu noble main": "debian-13",
    "dnf install": "fedora-43 nobara",
    "pacman -S ": "arch manjaro cachyos",
    "zypper --non-interactive install": "opensuse-tumbleweed opensuse-leap-16.0",
    "apt-get install": "kali",  # Its own packages, with no repository added.
}
BY_HAND = {
    "Upgrade to one that is built on Ubuntu 24.04": "ubuntu-20.04 ubuntu-25.04 zorin-16",
    "Upgrade to Leap 16": "opensuse-leap-15.6",
    "Add Intel's repository": "rocky-9",
    "read-only": "steamos",
    "has no steps for nixos": "nixos",
}


def cases(table):
    return [(name, words) for words, names in table.items() for name in names.split()]


def test_every_recorded_system_is_tested():
    assert {name for name, _ in cases(COMMANDS) + cases(BY_HAND)} == RELEASES.keys()


@pytest.mark.parametrize(("release", "words"), cases(COMMANDS))
def test_the_steps_are_shown_and_then_run_in_that_order(desk, release, words):
    machine = desk(release)
    shown = xpusetup("driver", "--json", status=1)
    assert shown.ids(machine=True) == ["level-zero-missing"]
    assert next(other for other in COMMANDS if other in "\n".join(lines(shown))) == words
    assert all(line.startswith("sudo ") for line in lines(shown))
    assert machine.log == []

    done = install()
    assert machine.log == lines(shown) == lines(done)
    assert done.ids(machine=True) == []
    for position, line in enumerate(machine.log):
        if "apt-get install" in line:
            assert machine.log[position - 1] == "sudo apt-get update"

    assert install().json["commands"] == []
    assert machine.log == lines(shown)


@pytest.mark.parametrize(("release", "words"), cases(BY_HAND))
def test_a_system_that_no_command_can_serve(desk, release, words):
    machine = desk(release)
    result = install(status=1)
    assert words in result.json["steps"][0]
    assert (result.json["commands"], machine.log) == ([], [])


def test_an_image_based_system_is_not_taken_for_its_base(desk):
    desk("fedora-43", files=A770 | {"run/ostree-booted": ""})
    assert "read-only" in xpusetup("driver", status=1).out


def test_what_a_person_reads(desk):
    desk()
    shown = xpusetup("driver", status=1).out
    for words in ("Arc A770", "at least build 22131", "Intel's PPA", f"  sudo {PPA}\n"):
        assert words in shown
    assert shown.endswith("`xpusetup driver --install` runs the commands.\n")
    done = xpusetup("driver", "--install", "--yes")
    assert f"$ sudo {PPA}\n" in done.err
    assert done.out.endswith("The driver is installed, and lists the GPU.\n")
    assert "The driver is ready" in xpusetup("driver").out


def test_a_failure_stops_it_and_the_next_run_goes_on(desk):
    machine = desk("debian-12")
    planned = lines(xpusetup("driver", "--json", status=1))
    error = install(status=3, env={"FAILING": "libze1"}).json["error"]
    assert error["message"] == f"Step 6 of 6 failed with status 100\n  {planned[-1]}"
    assert "an older driver is in the way" in error["hint"]
    install()
    assert machine.log == planned + planned[-2:]  # The repository is not added twice.


def test_nothing_runs_after_a_failure_midway(desk):
    machine = desk()
    assert "Step 3 of 5" in install(status=3, env={"FAILING": "ppa:"}).json["error"]["message"]
    assert machine.log[-1] == f"sudo {PPA}"


def test_steps_that_run_and_do_not_help_are_no_success(desk):
    desk()
    result = xpusetup("driver", "--install", "--yes", env={"FAKE_GPUS": "none"}, status=1)
    assert "[no-device]" in result.out
    assert "what is named above remains" in result.out


def test_xpusetup_alone_says_what_is_left_once_it_has_offered_the_steps(desk):
    desk()
    seen, step = look_around(Doctor(load_matrix(), Console()), None, {INSTALL_THE_DRIVER})
    assert step is None
    assert "upgrade to a newer Linux release" in " ".join(seen.closing)


def test_it_runs_nothing_unasked(desk):
    machine = desk()
    before = snapshot(machine.folder)
    assert "--yes" in xpusetup("driver", "--install", status=2).err
    assert snapshot(machine.folder) == before


def test_without_sudo_a_user_is_told_what_root_has_to_run(desk):
    machine = desk(programs=PROGRAMS)
    assert "Commands to run, as root" in xpusetup("driver", status=1).out
    refused = xpusetup("driver", "--install", "--yes", status=2)
    assert f"  {PPA}\n" in refused.err
    assert machine.log == []


def test_root_needs_no_sudo(desk):
    machine = desk(root=True)
    install()
    assert PPA in machine.log
    assert "sudo" not in "".join(machine.log)


def test_a_program_that_is_missing_is_named(desk):
    desk(root=True, programs=["apt-get"])
    assert "cannot start add-apt-repository" in install(status=3).json["error"]["message"]


def test_sudo_keeps_the_proxy_and_does_not_show_it(desk):
    machine = desk()
    done = install(env={"https_proxy": "http://me:secret@127.0.0.1:9"})
    assert machine.log[0] == "sudo --preserve-env=https_proxy apt-get update"
    assert "secret" not in done.text


@pytest.mark.parametrize(
    ("name", "text", "is_added"),
    [
        ("a.list", "deb [signed-by=/k.gpg] https://repositories.intel.com/gpu/ubuntu/ jammy client", True),
        ("a.sources", "URIs: https://repositories.intel.com/gpu/ubuntu\r\nSuites: jammy\r\n", True),
        ("a.list", "# deb https://repositories.intel.com/gpu/ubuntu jammy unified", False),
        ("a.list.save", "deb https://repositories.intel.com/gpu/ubuntu jammy unified", False),
        ("a.sources", "Enabled: no\nURIs: https://repositories.intel.com/gpu/ubuntu\nSuites: jammy", False),
    ],
)  # fmt: skip
def test_a_repository_that_apt_has_is_not_added_again(desk, name, text, is_added):
    desk("ubuntu-22.04", files=A770 | {f"etc/apt/sources.list.d/{name}": text})
    assert (JAMMY not in xpusetup("driver", status=1).out) == is_added


@pytest.mark.parametrize("release", ["ubuntu-22.04", "ubuntu-24.04"])
def test_a_channel_that_somebody_chose_is_not_mixed_with_another(desk, release):
    entry = "deb https://repositories.intel.com/gpu/ubuntu jammy/lts/2523 unified"
    machine = desk(release, files=A770 | {"etc/apt/sources.list": entry})
    assert "do not mix" in install(status=1).json["steps"][0]
    assert machine.log == []


def test_a_data_center_gpu_gets_intels_repository(desk):
    desk(files=card("0bda"))
    assert "gpu/ubuntu noble unified" in xpusetup("driver", status=1).out


def test_a_driver_that_lists_only_the_other_gpu_is_not_ready(desk):
    desk(driver=True, files=card("e20b", driver="xe") | card("a780", slot=2))
    shown = xpusetup("driver", env={"FAKE_GPUS": "a780:1"}, status=1).out
    assert "does not list the Arc B580, only the UHD Graphics 770" in shown
    assert PPA in shown


@pytest.fixture
def closed_node(monkeypatch):
    real = os.access  # root may open anything.
    monkeypatch.setattr(
        "os.access", lambda path, mode: "renderD" not in str(path) and real(path, mode)
    )
    return lambda group: A770 | {"etc/group": f"{group}:x:{os.getegid()}:\n"}


def test_the_render_group_is_joined_once_and_a_new_login_is_due(desk, closed_node):
    machine = desk(driver=True, files=closed_node("render"))
    for _ in range(2):
        done = xpusetup("driver", "--install", "--yes", env={"FAKE_GPUS": "none"})
        assert done.out.endswith("the group render counts from the next login.\n")
        assert machine.log == ["sudo usermod -aG render nobody"]
    assert xpusetup("driver", "--json", status=1).ids(machine=True) == ["render-permission"]


def test_nobody_is_added_to_a_group_that_gives_more_than_the_gpu(desk, closed_node):
    machine = desk(driver=True, files=closed_node("root"))
    assert "Ask the administrator" in install(env={"FAKE_GPUS": "none"}).json["steps"][0]
    assert machine.log == []


OLD_KERNEL = card("e20b", driver=None, node=False) | {"proc/sys/kernel/osrelease": "6.8.0-50\n"}


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (
            OLD_KERNEL,
            "Install kernel 6.12 or later, and restart the computer. On Ubuntu 24.04: `sudo",
        ),
        (OLD_KERNEL | {"boot/vmlinuz-6.14.0-1-generic": ""}, "6.14.0-1-generic is installed"),
        (OLD_KERNEL | {".dockerenv": ""}, "the container's host"),
        (card("56a0", node=False) | {".dockerenv": ""}, "--device /dev/dri --group-add"),
        (WSL, "wsl --update"),
        (WSL | DXG, "in Windows, outside WSL2"),
        (WSL | {".dockerenv": ""}, "--device /dev/dxg -v /usr/lib/wsl:/usr/lib/wsl"),
    ],
)
def test_what_only_the_user_can_do(desk, files, words):
    desk(driver=True, files=files)
    result = xpusetup("driver", "--json", env={"FAKE_GPUS": "none"}, status=1)
    assert words in "\n".join(result.json["steps"])
    assert result.json["commands"] == []


def test_the_packages_go_in_beside_an_old_kernel_which_is_left_alone(desk):
    machine = desk(files=OLD_KERNEL)
    done = xpusetup("driver", "--install", "--yes", env={"FAKE_GPUS": "none"}, status=1)
    assert f"sudo {PPA}" in machine.log
    assert done.out.splitlines()[-1].startswith("Install kernel 6.12")


def test_a_restart_that_the_system_asks_for_is_passed_on(desk):
    write(desk().folder / "packages/root", {"run/reboot-required": ""})
    assert xpusetup("driver", "--install", "--yes").out.endswith("asks for a restart.\n")


def test_an_image_gets_its_driver_where_there_is_no_gpu(desk):
    machine = desk(root=True, files={".dockerenv": ""})
    done = xpusetup("driver", "--install", "--yes", env={"FAKE_GPUS": "none"})
    assert PPA in machine.log
    assert done.out.endswith("You cannot use the GPU yet.\n")


def test_a_variable_that_hides_the_gpu_is_no_reason_to_install(desk):
    desk(driver=True)
    result = install(env={"FAKE_GPUS": "none", "ZE_AFFINITY_MASK": "1"}, status=1)
    assert (result.ids(), result.json["commands"]) == (["device-hidden"], [])


def test_wsl_gets_the_runtime_inside_and_is_sent_to_windows_for_the_rest(desk):
    machine = desk(files=WSL | DXG)
    machine.put_windows_beside("32.0.101.6104")
    assert "Windows 32.0.101.6104, none inside WSL2" in xpusetup("driver", status=1).out
    done = install(status=1)
    assert f"sudo {PPA}" in machine.log
    assert done.ids(machine=True) == ["driver-too-old"]
    assert "in Windows, outside WSL2" in done.json["steps"][0]


def test_the_driver_is_judged_for_the_environments_own_stack(env, desk):
    machine = desk(driver=True, files=WSL | DXG)
    machine.put_windows_beside("32.0.101.8801")
    elsewhere = machine.folder
    assert xpusetup("driver", "--json", cwd=elsewhere).ids(machine=True) == ["driver-too-old"]
    for result in (
        xpusetup("driver", "--json"),
        xpusetup("driver", "--env", env, "--json", cwd=elsewhere),
    ):
        assert "driver-too-old" not in result.ids(machine=True)


def test_it_is_not_ready_for_an_environment_whose_runtime_is_damaged(env, desk):
    desk(driver=True)
    (sycl,) = env.path.glob("lib/libsycl.so.?")
    sycl.unlink()
    sycl.write_bytes(b"")
    shown = xpusetup("driver", status=None).out
    assert shown.endswith("the environment does not. `xpusetup doctor` says why.\n")


def test_doctor_create_and_explain_point_to_it_and_give_no_steps(env, desk):
    desk()
    outputs = [
        xpusetup("doctor", env, status=1).out,
        xpusetup("create", "other", "--torch", "2.7", status=None).out,
        xpusetup("explain", "libze_loader.so.1: cannot open shared object file").out,
    ]
    for output in outputs:
        assert "xpusetup driver" in output
        assert "libze1" not in output


def test_a_teams_released_lines_are_shown_and_not_run(desk):
    (released,) = ROOT.glob("tests/released/0351dc6/stored/matrix/**/drivers.toml")
    team = write(Path("team"), {"matrix.toml": (ROOT / "matrices/matrix.toml").read_text()})
    shutil.copy(released, team)
    desk("fedora-43")
    result = xpusetup("driver", "--json", "--matrix", team, status=1)
    assert result.json["steps"][-1].startswith("sudo dnf install intel-compute-runtime")
    assert "intel-compute-runtime" not in "".join(lines(result))
