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


def without_secrets(location: Location) -> str:
    """A URL without its credentials, query and fragment. A path is as it was."""
    if not is_url(location):
        return os.fspath(location)
    return re.sub(r"(?<=://)[^/]*@|[?#].*", "", os.fspath(location), flags=re.DOTALL)


def public_name(location: Location) -> str:
    """What an output may say of a file: its own name, and nothing of where it lay."""
    place = without_secrets(location) if is_url(location) else os.path.abspath(location)
    return os.path.basename(place.rstrip("/"))


def without_folders(message: str, *folders: Location) -> str:
    """A message in which paths start at these folders, and say nothing of where they lie."""
    spellings = (os.fspath, os.path.abspath, os.path.realpath)
    names = {spell(f).rstrip(os.sep): public_name(f) for f in folders for spell in spellings}
    for path in sorted(names, key=len, reverse=True):
        name = names[path].replace("\\", r"\\")
        message = re.sub(rf"(?<!\S){re.escape(path)}(?=[/\\:])", name, message)
    return message


def filesystem_of(location: str) -> tuple[Any, str]:
    """An fsspec file system, and the path within it."""
    import fsspec

    if not is_url(location):  # fsspec would read :: in a name as a chain.
        return fsspec.filesystem("file"), os.path.abspath(location)
    # A remembered listing would hide that a file has changed.
    return fsspec.url_to_fs(location, use_listings_cache=False)
