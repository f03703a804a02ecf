"""Finds the image in a Zarr store: a bare array, one inside groups, or OME-Zarr's full level."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import zarr

from streamseg.errors import InputError, UsageError
from streamseg.locations import is_url
from streamseg.readers.base import Axis, Metadata
from streamseg.readers.host import Shared, ignoring

MOST_LISTED = 12
INCHES = {"nanometer": 1e-6, "micrometer": 1e-3, "millimeter": 1, "centimeter": 10, "meter": 1e3}
INCHES = {unit: millimetres / 25.4 for unit, millimetres in INCHES.items()} | {"inch": 1}


class Image(NamedTuple):
    path: str
    array: zarr.Array
    multiscale: dict[str, Any] | None = None  # OME's description of the pyramid that it is in

    @property
    def axes(self) -> list[str | None] | None:
        if self.multiscale is None:
            names = getattr(self.array.metadata, "dimension_names", None)
            return names or self.array.attrs.get("_ARRAY_DIMENSIONS")  # type: ignore[return-value]
        axes = self.multiscale.get("axes", "tczyx")  # Fixed before OME-Zarr 0.3.
        return [axis if isinstance(axis, str) else _axis_name(axis) for axis in axes]

    @property
    def metadata(self) -> Metadata:
        if self.multiscale is None or not {"y", "x"} <= set(self.axes or ()):
            return Metadata()
        y, x = (_placement(self.multiscale, name) for name in "yx")
        width, height = (axis.scale * INCHES.get(axis.unit or "", 0) for axis in (x, y))
        known = width > 0 and height > 0
        resolution = (float(f"{1 / width:.9g}"), float(f"{1 / height:.9g}")) if known else None
        return Metadata(resolution, axes=(y, x))


# zarr remarks on stray files and on codecs outside the standard. Neither concerns a reader.
QUIET_ZARR = Shared(partial(ignoring, zarr.errors.ZarrUserWarning))


def find_image(name: str, root: str | zarr.Array | zarr.Group, path: str) -> Image:
    images = list(islice(_images(root, path), MOST_LISTED + 1))
    if len(images) == 1:
        return images[0]
    if images:
        raise UsageError(f"{name} holds several images: pick one with {_choices(images)}")
    if path and (others := list(islice(_images(root, ""), MOST_LISTED + 1))):
        raise UsageError(f"{name} has no image at {path}: pick one with {_choices(others)}")
    hint = "; where a server lists no folders, name one with --select" if is_url(name) else ""
    raise InputError(f"{name}: a folder with no Zarr array of two or more axes, not an image{hint}")


def _choices(images: list[Image]) -> str:
    listed = [f"{i.path or '/'} ({'×'.join(map(str, i.array.shape))})" for i in images]
    more = ", …" if len(images) > MOST_LISTED else ""
    return f"--select NAME, from {', '.join(listed[:MOST_LISTED])}{more}"


def _images(root: str | zarr.Array | zarr.Group, path: str) -> Iterator[Image]:
    node = _node(root, path)
    if isinstance(node, zarr.Array):
        if node.ndim >= 2:
            yield Image(path, node, _pyramid_around(root, path))
    elif node is not None and (multiscale := _multiscale(node)):
        full = node[multiscale["datasets"][0]["path"]]
        assert isinstance(full, zarr.Array), "the pyramid's first level is not an array"
        yield Image(path, full, multiscale)
    else:
        for child in _children(root, path, node):
            yield from _images(root, posixpath.join(path, child))


def _node(root: str | zarr.Array | zarr.Group, path: str) -> zarr.Array | zarr.Group | None:
    if isinstance(root, zarr.Group):
        return root.get(path) if path else root
    if isinstance(root, zarr.Array):
        return None if path else root
    try:
        return zarr.open(root.rstrip("/"), path=path, mode="r")
    except FileNotFoundError:
        return None


def _children(root: Any, path: str, group: zarr.Group | None) -> list[str]:
    if isinstance(root, str) and not is_url(root):  # Some writers leave out a group's metadata.
        _, folders, _ = next(os.walk(os.path.join(root, path)), ("", [], []))
        return sorted(f for f in folders if not os.path.islink(os.path.join(root, path, f)))
    return [] if group is None else sorted(group.keys())


def _multiscale(group: zarr.Group) -> dict[str, Any] | None:
    attributes: Any = group.attrs.get("ome", group.attrs)
    return (attributes.get("multiscales") or [None])[0]


def _pyramid_around(root: Any, path: str) -> dict[str, Any] | None:
    """The multiscale entry of the parent, where the user has pointed at one of its levels."""
    if path:
        parent, level = _node(root, posixpath.dirname(path)), path
    elif isinstance(root, str) and ".zarr/" in root.rstrip("/"):
        parent, level = _node(posixpath.dirname(root.rstrip("/")), ""), root.rstrip("/")
    else:
        return None
    multiscale = _multiscale(parent) if isinstance(parent, zarr.Group) else None
    for dataset in multiscale["datasets"] if multiscale else ():
        if multiscale and f"/{level}".endswith(f"/{dataset['path']}"):
            return multiscale | {"datasets": [dataset]}
    return None


def _placement(multiscale: dict[str, Any], name: str) -> Axis:
    """The first level's transformations along one axis, followed by the whole pyramid's."""
    for number, axis in enumerate(multiscale.get("axes", ())):
        if isinstance(axis, dict) and axis["name"] == name:
            scale, translation = 1.0, 0.0
            for owner in (multiscale["datasets"][0], multiscale):
                for step in owner.get("coordinateTransformations") or ():
                    factor = step["scale"][number] if "scale" in step else 1
                    shift = step["translation"][number] if "translation" in step else 0
                    scale, translation = scale * factor, translation * factor + shift
            return Axis(scale, translation, axis.get("unit"))
    return Axis()


def _axis_name(axis: dict[str, str]) -> str:
    return "c" if axis.get("type") == "channel" else axis["name"]
