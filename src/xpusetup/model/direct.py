"""Where a package comes from when that is no index (PEP 610)."""

from dataclasses import dataclass
from typing import Literal
from urllib.parse import urlsplit

from xpusetup.model.urls import Url


@dataclass(frozen=True, kw_only=True)
class Direct:
    kind: Literal["archive", "folder", "editable", "repository"]
    url: Url
    vcs: str | None = None
    commit: str | None = None
    subdirectory: str | None = None
    sha256: str | None = None  # Of an archive, where it is known.

    @property
    def is_a_wheel(self) -> bool:
        return self.kind == "archive" and urlsplit(self.url.reveal()).path.endswith(".whl")

    def requirement(self, name: str) -> str:
        """The line that installs exactly this. It holds the URL's secrets."""
        url = self.url.reveal()
        if self.kind == "editable":
            return f"-e {url}"
        if self.kind == "repository":
            url = f"{self.vcs}+{url}@{self.commit}"
        if self.subdirectory and "subdirectory=" not in url:
            url += f"{'&' if '#' in url else '#'}subdirectory={self.subdirectory}"
        return f"{name} @ {url}"

    def is_same(self, other: "Direct") -> bool:
        """As far as the records tell. What lies at a local path can have changed since."""
        if (self.kind, self.subdirectory) != (other.kind, other.subdirectory):
            return False
        if self.kind == "repository":
            return self.commit == other.commit
        if self.sha256 and other.sha256:
            return self.sha256 == other.sha256
        return self.url.place == other.url.place
