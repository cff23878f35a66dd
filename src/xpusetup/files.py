"""Reading the files that users write, and replacing ours safely, with the permissions that they had."""

import codecs
import contextlib
import ctypes
import glob
import hashlib
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import unquote, urlsplit

import tomli
from chardet import EncodingEra, detect

from xpusetup.disk import long, move
from xpusetup.model.errors import RequestError

_ACCESS_LIST = 4  # DACL_SECURITY_INFORMATION
_LARGEST_DESCRIPTOR = 2**17
MEGABYTE = 1024 * 1024
UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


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


if sys.platform == "win32":
    from urllib.request import url2pathname


def read_stream(stream: BinaryIO, name: object, *, megabytes: int) -> str:
    data = _limited(stream, name, megabytes)
    eras = EncodingEra.MODERN_WEB | EncodingEra.DOS  # cmd writes in a DOS code page.
    found = detect(data, encoding_era=eras, max_bytes=megabytes * MEGABYTE)
    return data.decode(found["encoding"] or "utf-8", "replace")


def read_text(path: Path, hint: str, *, megabytes: int = 16) -> str:
    with _opened(path, hint) as stream:
        return read_stream(stream, path, megabytes=megabytes)


def read_bytes(path: Path, hint: str) -> bytes:
    with _opened(path, hint) as stream:
        return _limited(stream, path, 16)


def read_utf8(path: Path, hint: str) -> str:
    """For TOML that other tools have to read too. A byte order mark stays in the text."""
    return _as_utf8(read_bytes(path, hint), path)


def read_toml(path: Path, hint: str) -> dict[str, Any]:
    """A lock or a matrix may also be UTF-16 with a byte order mark, as PowerShell writes it."""
    data = read_bytes(path, hint)
    is_utf16 = data.startswith(UTF16_MARKS)
    text = data.decode("utf-16", "replace") if is_utf16 else _as_utf8(data, path)
    return parse_toml(text, path, hint)


def _as_utf8(data: bytes, path: Path) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        is_utf16 = data.startswith(UTF16_MARKS)
        problem = "is saved as UTF-16" if is_utf16 else f"is not UTF-8 in line {line}"
        raise RequestError(f"{path} {problem}", "Save it as UTF-8, as TOML must be.") from None


@contextmanager
def _opened(path: Path, hint: str) -> Iterator[BinaryIO]:
    try:
        with path.open("rb") as stream:
            yield stream
    except OSError as error:
        reason = "it is a folder" if os.path.isdir(path) else error.strerror  # noqa: PTH112
        raise RequestError(f"Cannot read {path}: {reason}", hint) from None


def _limited(stream: BinaryIO, name: object, megabytes: int) -> bytes:
    data = stream.read(megabytes * MEGABYTE + 1)
    if len(data) > megabytes * MEGABYTE:
        hint = "Check that it is the right file, or cut it down to the part that matters."
        raise RequestError(f"{name} is larger than the limit of {megabytes} MB", hint)
    return data


def parse_toml(text: str, path: Path, hint: str) -> dict[str, Any]:
    if "\n<<<<<<< " in f"\n{text}":
        raise RequestError(f"{path} holds merge-conflict markers", hint)
    try:
        return tomli.loads(text.removeprefix("\ufeff"))
    except (tomli.TOMLDecodeError, RecursionError) as error:
        raise RequestError(f"{path} is not valid TOML: {error}", hint) from None


@contextmanager
def well_formed(what: object) -> Iterator[None]:
    """Around code that walks another tool's settings, whose whole schema is not ours to check."""
    try:
        yield
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        message = f"{what} has a setting in a form that uv does not take ({error})"
        raise RequestError(message, "Correct it. Any uv command there names the line.") from None


@contextmanager
def looking_at(path: Path) -> Iterator[None]:
    """Around a first look at a path that the user gave, where a refusal is bad input."""
    try:
        yield
    except OSError as error:
        hint = "Check the path and its permissions."
        raise RequestError(f"Cannot read {path}: {error.strerror}", hint) from None


def peek(path: Path) -> str:
    """The text of a system or package file, or nothing if it cannot be read."""
    try:
        return long(path).read_text(encoding="utf-8", errors="surrogateescape")
    except OSError:
        return ""


def children(folder: Path) -> list[str]:
    try:
        return sorted(os.listdir(long(folder)))  # noqa: PTH208
    except OSError:
        return []


def absolute(path: Path) -> Path:
    """Links are not followed, as an environment may be one."""
    return Path(os.path.normpath(path.absolute()))


def shortened(path: Path) -> Path:
    """Without the working folder at its start, if it lies in that."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def replace_file(path: Path, data: bytes, *, copy_of: Path | None = None) -> None:
    """Write a file so that a failure leaves the old one. It keeps that one's permissions."""
    path = path.resolve()
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with created(draft, like=copy_of or path) as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        move(draft, path)
    except OSError as error:
        error.filename = path  # The user never named the draft.
        raise
    finally:
        draft.unlink(missing_ok=True)
    for killed in path.parent.glob(f".{glob.escape(path.name)}.[0-9]*.tmp"):
        with suppress(OSError):
            killed.unlink()


def file_sha256(path: Path) -> str:
    with long(path).open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def path_of(url: str) -> Path:
    parts = urlsplit(url)
    if sys.platform == "win32":
        return Path(url2pathname(f"//{parts.netloc}{parts.path}" if parts.netloc else parts.path))
    return Path(unquote(parts.path, errors="surrogateescape"))
