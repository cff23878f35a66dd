"""The indexes that the matrix names, and their mirrors."""

import posixpath
from collections.abc import Mapping

from xpusetup.model.tables import IndexName
from xpusetup.model.urls import Url

# Every matrix names these, and each has an option of its own.
REQUIRED = ("pytorch", "intel")


def variable_for(index: IndexName) -> str:
    return f"XPUSETUP_INDEX_{index.upper().replace('-', '_')}"


def with_mirrors(
    indexes: Mapping[IndexName, str], mirrors: Mapping[IndexName, Url]
) -> dict[IndexName, Url]:
    return {**{name: Url(url) for name, url in indexes.items()}, **mirrors}


def mirrors_beside(
    mirror: Url, mirrored: IndexName, indexes: Mapping[IndexName, str]
) -> dict[IndexName, Url]:
    """A mirror that keeps an index's last folder stands in for the indexes around it too."""
    parent, folder = posixpath.split(indexes[mirrored].rstrip("/"))
    place, mark, query = mirror.reveal().partition("?")
    mirror_parent, mirror_folder = posixpath.split(place.rstrip("/"))
    if mirror_folder != folder:
        return {}
    return {
        name: Url(f"{mirror_parent}{url.removeprefix(parent)}{mark}{query}")
        for name, url in indexes.items()
        if url.startswith(f"{parent}/")
    }
