"""Single files out of a wheel on a server, by range requests. The wheel is never downloaded."""

import io
import stat
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from xpusetup.environment.files import record_rows
from xpusetup.model.errors import OperationError
from xpusetup.model.outcome import Reporter

# From a first to a last byte: those bytes, and the length of the whole file.
Range = Callable[[int, int], tuple[bytes, int]]
_LEAST, _MOST = 64 * 1024, 16 * 1024 * 1024  # Bytes in one request.


@contextmanager
def remote_wheel(name: str, fetch: Range) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(io.BufferedReader(_Ranges(fetch), _LEAST)) as wheel:
            yield wheel
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, NotImplementedError) as error:
        hint = "Try again. If it stays so, use another index."
        raise OperationError(f"{name} is not a whole wheel: {error}", hint) from None


def own_file(wheel: zipfile.ZipFile, name: str) -> str:
    """The text of a file in its dist-info, and not in that of a package which it has vendored."""
    tops = (each.partition("/")[0] for each in wheel.namelist())
    info = next((top for top in tops if top.endswith(".dist-info")), ".dist-info")
    return wheel.read(f"{info}/{name}").decode(errors="replace")


def extract(
    wheel: zipfile.ZipFile,
    wanted: Mapping[Path, str],
    reporter: Reporter,
    announce: Callable[[int], None],
) -> None:
    """Write to each path the member for which the wheel's RECORD has this hash, if it has all.

    `announce` is first given the length of the download.
    """
    members = {digest: path for path, digest, _ in record_rows(own_file(wheel, "RECORD"))}
    if not members.keys() >= set(wanted.values()):
        return
    announce(sum(wheel.getinfo(members[digest]).compress_size for digest in wanted.values()))
    for path, digest in wanted.items():
        member = wheel.getinfo(members[digest])
        path.unlink(missing_ok=True)
        with (
            wheel.open(member) as source,
            path.open("wb") as target,
            reporter.download(member.filename, member.compress_size) as advance,
        ):
            while chunk := source.read(_MOST):
                advance(target.write(chunk) * member.compress_size // member.file_size)
        if member.external_attr >> 16 & stat.S_IXUSR:
            path.chmod(path.stat().st_mode | 0o111)


class _Ranges(io.RawIOBase):
    """A remote file that zipfile can seek in."""

    def __init__(self, fetch: Range) -> None:
        self.fetch, self.position = fetch, 0
        self.length = fetch(0, 0)[1]

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self.position = max(0, offset + (0, self.position, self.length)[whence])
        return self.position

    def readinto(self, buffer: Any) -> int:
        end = min(self.position + len(buffer), self.length)
        if end <= self.position:
            return 0
        data = self.fetch(self.position, end - 1)[0][: end - self.position]
        buffer[: len(data)] = data
        self.position += len(data)
        return len(data)
