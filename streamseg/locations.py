"""Where an input or an output lies: at a local path, or at a URL that fsspec reaches."""

from __future__ import annotations

import os
import re
from typing import Any, TypeGuard

Location = str | os.PathLike[str]


def is_path(image: object) -> TypeGuard[Location]:
    """Whether this names a place, local or remote, as an array does not."""
    return isinstance(image, str | os.PathLike)


def is_url(location: Location) -> bool:
    """fsspec's chains count, as in simplecache::s3://bucket/scan.tif."""
    return re.match(r"([a-zA-Z][\w+]+::)*[a-zA-Z][\w+]+://", os.fspath(location)) is not None


def is_http(location: str) -> bool:
    return location.startswith(("http://", "https://"))


def absolute(location: str) -> str:
    return location if is_url(location) else os.path.abspath(location)


def filesystem_of(location: str) -> tuple[Any, str]:
    """An fsspec file system, and the path within it."""
    import fsspec

    if not is_url(location):  # fsspec would read :: in a name as a chain.
        return fsspec.filesystem("file"), os.path.abspath(location)
    # A remembered listing would hide that a file has changed.
    return fsspec.url_to_fs(location, use_listings_cache=False)
