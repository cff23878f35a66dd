"""What a release left inside an environment opens whole: journals, backups, guard and hook."""

import pytest

from .desk import files_in

HOOK_FAULTS = {"library-off-path", "user-site-leak"}
USE_THE_HOOK = """\
import torch
try:
    import intel_extension_for_pytorch
except ImportError:
    print(torch.__version__, "without IPEX")
"""


def ids(answer):
    return {finding["id"] for finding in answer["findings"]}


def doctor(desk, *arguments, status=0):
    return ids(desk.answer("doctor", "--skip-machine", *arguments, status=status))


def test_undo_restores_every_byte_from_the_backup(desk):
    folder = desk.restore("changed")
    desk.xpusetup("undo", "--yes")
    assert files_in(folder) == desk.stored_files("created")


def test_undo_still_sees_a_later_edit_by_the_journals_times(desk):
    folder = desk.restore("changed")
    (file,) = folder.glob("lib/*/site-packages/torch/__init__.py")
    file.write_bytes(file.read_bytes().replace(b"1.0", b"2.0"))
    before = files_in(folder)
    desk.xpusetup("undo", "--yes", status=2)
    assert files_in(folder) == before


def test_undo_discards_the_backup_and_nothing_else(desk):
    folder = desk.restore("changed")
    desk.xpusetup("undo", "--discard", "--yes")
    stored = desk.stored_files("changed")
    kept = {name: data for name, data in stored.items() if not name.startswith(".xpusetup/1/")}
    assert files_in(folder) == kept


def test_a_killed_change_is_reported_and_taken_back_and_the_backup_before_it_stays(desk):
    folder = desk.restore("killed")
    assert "operation-unfinished" in doctor(desk, status=1)
    desk.xpusetup("undo", "--yes")
    assert files_in(folder) == desk.stored_files("changed")
    desk.xpusetup("undo", "--yes")
    assert files_in(folder) == desk.stored_files("created")


@pytest.mark.parametrize("arguments", ["repair --yes", "run -- python -V"])
def test_other_commands_take_a_killed_change_back_too(desk, arguments):
    desk.restore("killed")
    desk.xpusetup(*arguments.split())
    code = "import torch, triton; print(torch.__version__, triton.version)"
    assert desk.run(".venv/bin/python", "-c", code).stdout == "2.11.0+xpu 3.7.0\n"
    assert "operation-unfinished" not in doctor(desk, "--deep")


def test_a_killed_create_is_reported_and_can_be_run_again(desk):
    desk.restore("unfinished")
    assert "operation-unfinished" in doctor(desk, status=1)
    desk.xpusetup("create", "--gpu", "arc-a770", "--torch", "2.10.0", "--python", "@PYTHON@")
    assert "operation-unfinished" not in doctor(desk)


def test_the_guard_is_removed_whole_and_the_users_own_settings_stay(desk):
    folder = desk.restore("guarded")
    desk.xpusetup("repair", "--no-guard", "--yes")
    desk.xpusetup("undo", "--discard", "--yes")
    assert files_in(folder) == desk.stored_files("unguarded")


def test_the_guard_fits_until_its_environment_moves_and_repair_then_rewrites_it(desk):
    folder = desk.restore("guarded")
    assert "guard-stale" not in doctor(desk)
    moved = folder.rename(desk.work / "moved")
    assert "guard-stale" in doctor(desk, "moved", status=None)
    desk.xpusetup("repair", "moved", "--yes")
    config = (moved / "pip.conf").read_text()
    assert moved.as_uri() in config
    assert folder.as_uri() not in config


def test_doctor_counts_on_the_hook_and_repair_keeps_it_working(desk):
    desk.restore("hooked")
    desk.restore("per-user")
    assert not HOOK_FAULTS & doctor(desk)
    desk.xpusetup("repair", "--yes")
    assert desk.run(".venv/bin/python", "-c", USE_THE_HOOK).stdout == "2.10.0+xpu without IPEX\n"


def test_without_the_hook_that_environment_has_both_faults(desk):
    """The control for the test above."""
    (starter,) = desk.restore("hooked").glob("lib/*/site-packages/xpusetup_hook.pth")
    starter.unlink()
    assert "library-off-path" in doctor(desk, status=1)
    desk.restore("per-user")
    assert "user-site-leak" in doctor(desk, status=1)


@pytest.mark.stored("killed-add")
def test_an_add_that_was_killed_after_its_last_rename_is_taken_back(desk):
    folder = desk.restore("killed-add")
    assert "operation-unfinished" in doctor(desk, status=1)
    desk.xpusetup("undo", "--yes")
    assert files_in(folder) == desk.stored_files("before-killed-add")


@pytest.mark.stored("before-killed-add")
def test_the_guard_beside_a_constraint_of_the_users_fits_and_is_removed_whole(desk):
    folder = desk.restore("before-killed-add")
    assert "guard-stale" not in doctor(desk)
    desk.xpusetup("repair", "--no-guard", "--yes")
    desk.xpusetup("undo", "--discard", "--yes")
    assert [name for name in files_in(folder) if "xpusetup" in name] == []
    assert (folder / "pip.conf").read_text().split()[1:] == [
        "constraint",
        "=",
        (folder / "mine.txt").as_uri(),
    ]
