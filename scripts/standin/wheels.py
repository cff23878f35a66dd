"""Wheels built in memory, byte for byte the same each time."""

import base64
import hashlib
import io
import zipfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

Files = Mapping[str, str | bytes]


@dataclass
class Wheel:
    name: str
    version: str = "1.0"
    requires: Sequence[str] = ()
    files: Files | Callable[[], Files] | None = None
    tag: str = "py3-none-any"
    entry_points: str = ""
    python: str = ""
    uploaded: str = ""  # The index has a date for a wheel that states none.

    @property
    def stem(self) -> str:
        return f"{self.name.replace('-', '_')}-{self.version}"

    @property
    def filename(self) -> str:
        return f"{self.stem}-{self.tag}.whl"

    @property
    def metadata(self) -> bytes:
        lines = ["Metadata-Version: 2.1", f"Name: {self.name}", f"Version: {self.version}"]
        lines += [f"Requires-Python: {self.python}"] if self.python else []
        lines += [f"Requires-Dist: {requirement}" for requirement in self.requires]
        return "".join(f"{line}\n" for line in lines).encode()

    @cached_property
    def content(self) -> bytes:
        given = self.files() if callable(self.files) else self.files
        if given is None:
            given = {f"{self.name.replace('-', '_')}/__init__.py": f"version = {self.version!r}\n"}
        info = f"{self.stem}.dist-info"
        extra: Files = {
            f"{info}/METADATA": self.metadata,
            f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {self.tag}\n",
            **({f"{info}/entry_points.txt": self.entry_points} if self.entry_points else {}),
        }
        buffer, record = io.BytesIO(), ""
        with zipfile.ZipFile(buffer, "w") as archive:
            for path, text in {**given, **extra}.items():
                data = text.encode() if isinstance(text, str) else text
                digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=")
                record += f"{path},sha256={digest.decode()},{len(data)}\n"
                archive.writestr(zipfile.ZipInfo(path), data)
            archive.writestr(zipfile.ZipInfo(f"{info}/RECORD"), f"{record}{info}/RECORD,,\n")
        return buffer.getvalue()

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self.content).hexdigest()


@dataclass
class RealWheel:
    """A wheel that is served as it was published."""

    name: str
    filename: str
    content: bytes
    metadata: bytes = b""  # Installers read it from the file itself.

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self.content).hexdigest()
