"""New files that nobody may read who could not read the one that they replace or copy."""

import contextlib
import ctypes
import os
import shutil
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO

_ACCESS_LIST = 4  # DACL_SECURITY_INFORMATION
_LARGEST_DESCRIPTOR = 2**17


@contextlib.contextmanager
def created(path: Path, *, like: Path) -> Iterator[BinaryIO]:
    """It has the permissions of `like`, where that exists, before anything is written to it."""
    has_a_model = like.is_file()
    path.unlink(missing_ok=True)
    with open(path, "xb", opener=partial(os.open, mode=0o600 if has_a_model else 0o666)) as stream:
        if has_a_model:
            _copy_permissions(like, path)
        yield stream


def _copy_permissions(source: Path, target: Path) -> None:
    if sys.platform == "win32":
        system, size = ctypes.windll.advapi32, ctypes.c_ulong()
        descriptor = ctypes.create_string_buffer(_LARGEST_DESCRIPTOR)
        # Both fail on a file system that has no access lists, such as that of a USB stick.
        if system.GetFileSecurityW(
            str(source), _ACCESS_LIST, descriptor, len(descriptor), ctypes.byref(size)
        ):
            system.SetFileSecurityW(str(target), _ACCESS_LIST, descriptor)
    else:
        about = source.stat()
        with contextlib.suppress(OSError):  # Only root can give a file away.
            os.chown(target, -1, about.st_gid)
            os.chown(target, about.st_uid, -1)
        with contextlib.suppress(OSError):  # Some file systems have one mode for all.
            shutil.copystat(source, target)
            os.utime(target)
            if target.stat().st_gid != about.st_gid:  # Its group's rights are not for another.
                others = about.st_mode & 0o007
                target.chmod(about.st_mode & (0o707 | others << 3))
