"""A distribution's direct_url.json, and whether its source has changed since it was written."""

import json
import os
from collections.abc import Iterator
from pathlib import Path

from packaging.direct_url import DirectUrl, DirectUrlValidationError

from xpusetup.environment.files import rewrite_recorded
from xpusetup.files import path_of, peek
from xpusetup.model.direct import Direct
from xpusetup.model.inventory import Distribution
from xpusetup.model.urls import Url

RECORD_NAME = "direct_url.json"
_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
_BUILD_PRODUCTS = ("__pycache__", ".egg-info")
_ENVIRONMENT_MARKS = {"pyvenv.cfg", "conda-meta"}


def read_direct(info: Path) -> Direct | None:
    try:
        record = DirectUrl.from_dict(json.loads(peek(info / RECORD_NAME)))
    except (DirectUrlValidationError, ValueError, AttributeError):
        return None
    url, subdirectory = Url(record.url), record.subdirectory
    if vcs := record.vcs_info:
        return Direct(
            kind="repository", url=url, vcs=vcs.vcs, commit=vcs.commit_id, subdirectory=subdirectory
        )
    if folder := record.dir_info:
        return Direct(kind="editable" if folder.editable else "folder", url=url)
    hashes = (record.archive_info and record.archive_info.hashes) or {}
    return Direct(kind="archive", url=url, subdirectory=subdirectory, sha256=hashes.get("sha256"))


def complete_record(info: Path, direct: Direct) -> None:
    """uv writes a URL's secret query into the record, and leaves out an archive's hash."""
    path = info / RECORD_NAME
    record = json.loads(peek(path))
    record["url"] = Url(record["url"]).public
    if direct.sha256:
        record["archive_info"] = {"hashes": {"sha256": direct.sha256}}
    rewrite_recorded([info], {path: json.dumps(record).encode()})


def source_changed(distribution: Distribution) -> bool:
    """Whether the local file or folder that it came from was edited after the install."""
    direct, info = distribution.direct, distribution.info
    if not (direct and info and direct.url.is_local) or direct.commit or direct.sha256:
        return False
    installed, source = _changed_at(info / RECORD_NAME), path_of(direct.url.reveal())
    if direct.kind == "folder":
        return any(_changed_at(path) > installed for path in _project_tree(source))
    # An editable's code is used in place, so only its settings call for a new build.
    watched = [source / name for name in _PROJECT_FILES] if direct.kind == "editable" else [source]
    return any(_changed_at(path) > installed for path in watched)


def _project_tree(root: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(root):
        if _ENVIRONMENT_MARKS.intersection([*folders, *files]):
            folders.clear()
            continue
        folders[:] = filter(_is_source, folders)
        yield from (Path(parent, name) for name in filter(_is_source, files))
        yield Path(parent)  # Only this shows that a file is gone.


def _is_source(name: str) -> bool:
    return not name.startswith(".") and not name.endswith(_BUILD_PRODUCTS)


def _changed_at(path: Path) -> int:
    """A copy keeps its original's time of modification, so the time of the copying counts too."""
    try:
        about = path.stat()
    except OSError:
        return 0
    return max(about.st_mtime_ns, about.st_ctime_ns)
