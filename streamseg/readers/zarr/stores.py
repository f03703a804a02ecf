"""Finds the image in a Zarr store: a bare array, one inside groups, or OME-Zarr's full level."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import zarr
from zarr.core.sync import sync

from streamseg.errors import InputError, UsageError, option
from streamseg.locations import is_url
from streamseg.readers.base import Axis, Metadata
from streamseg.readers.host import Shared, ignoring
from streamseg.readers.labelled_arrays import nodata_in
from streamseg.readers.zarr.remote import RemoteStore, is_forbidden

MOST_LISTED = 12
INCHES = {"nanometer": 1e-6, "micrometer": 1e-3, "millimeter": 1, "centimeter": 10, "meter": 1e3}
INCHES = {unit: millimetres / 25.4 for unit, millimetres in INCHES.items()} | {"inch": 1}


class _Root(NamedTuple):
    location: str
    store: Any


class Image(NamedTuple):
    path: str
    array: zarr.Array
    multiscale: dict[str, Any] | None = None  # OME's description of the pyramid that it is in
    is_ours: bool = False  # streamseg writes every chunk, so one that is missing has been lost

    @property
    def axes(self) -> list[str | None] | None:
        if self.multiscale is None:
            names = getattr(self.array.metadata, "dimension_names", None)
            return names or self.array.attrs.get("_ARRAY_DIMENSIONS")  # type: ignore[return-value]
        axes = self.multiscale.get("axes", "tczyx")  # Fixed before OME-Zarr 0.3.
        return [axis if isinstance(axis, str) else _axis_name(axis) for axis in axes]

    @property
    def nodata(self) -> tuple[float] | None:
        """xarray and GDAL keep it in the fill value of Zarr v2. Others leave that at 0."""
        attributes, fill = self.array.attrs, self.array.fill_value
        dimensions: Any = attributes.get("_ARRAY_DIMENSIONS")
        if not dimensions or fill is None or self.multiscale:
            return nodata_in(attributes)
        is_map = (
            bool({"_CRS", "grid_mapping", "coordinates"} & attributes.keys()) or "X" in dimensions
        )
        return (float(fill),) if fill != 0 or is_map else nodata_in(attributes)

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


def find_image(name: str, root: Any, path: str) -> Image:
    if isinstance(root, str):
        root = _Root(root.rstrip("/"), _store_at(root.rstrip("/")))
    images = list(islice(_images(root, path), MOST_LISTED + 1))
    if len(images) == 1:
        return images[0]._replace(array=_with_true_separator(images[0].array))
    if refusal := getattr(getattr(root, "store", None), "refusal", None) if not images else None:
        raise refusal
    if images:
        raise UsageError(f"{name} holds several images: pick one with {_choices(images)}")
    if path and (others := list(islice(_images(root, ""), MOST_LISTED + 1))):
        raise UsageError(f"{name} has no image at {path}: pick one with {_choices(others)}")
    hint = (
        f"; where a server lists no folders, name one with {option('select')}"
        if is_url(name)
        else ""
    )
    raise InputError(f"{name}: a folder with no Zarr array of two or more axes, not an image{hint}")


def _choices(images: list[Image]) -> str:
    listed = [f"{i.path or '/'} ({'×'.join(map(str, i.array.shape))})" for i in images]
    more = ", …" if len(images) > MOST_LISTED else ""
    return f"{option('select', 'NAME')}, from {', '.join(listed[:MOST_LISTED])}{more}"


def _images(root: Any, path: str) -> Iterator[Image]:
    node = _node(root, path)
    if isinstance(node, zarr.Array):
        if node.ndim >= 2:
            yield Image(path, node, _pyramid_around(root, path))
    elif node is not None and (multiscale := _multiscale(node)):
        full = node[multiscale["datasets"][0]["path"]]
        assert isinstance(full, zarr.Array), "the pyramid's first level is not an array"
        yield Image(path, full, multiscale, "streamseg" in node.attrs)
    else:
        for child in _children(root, path, node):
            yield from _images(root, posixpath.join(path, child))


def _store_at(location: str) -> Any:
    """A plain path would be taken for a chain of URLs if its name held two colons."""
    return (
        RemoteStore.at(location)
        if is_url(location)
        else zarr.storage.LocalStore(location, read_only=True)
    )


def _node(root: Any, path: str) -> zarr.Array | zarr.Group | None:
    if isinstance(root, zarr.Group):
        return root.get(path) if path else root
    if isinstance(root, zarr.Array):
        return None if path else root
    try:
        return zarr.open(root.store, path=path, mode="r")
    except FileNotFoundError:
        return None


def _children(root: Any, path: str, group: zarr.Group | None) -> list[str]:
    if isinstance(root, _Root) and not is_url(root.location):  # A group may lack its metadata.
        folder = os.path.join(root.location, path)
        _, folders, _ = next(os.walk(folder), ("", [], []))
        return sorted(name for name in folders if not os.path.islink(os.path.join(folder, name)))
    try:
        return [] if group is None else sorted(group.keys())
    except Exception as error:
        if not is_forbidden(error):
            raise
        return []


def _with_true_separator(array: zarr.Array) -> zarr.Array:
    """OME-Zarr 0.2 nested its chunks in folders before Zarr had a way to say so."""
    if getattr(array.metadata, "dimension_separator", None) != ".":
        return array
    if isinstance(array.store, zarr.storage.LocalStore):
        with os.scandir(array.store.root / array.path) as entries:
            is_nested = next(
                (entry.is_dir() for entry in entries if entry.name[0].isdigit()), False
            )
    else:
        is_nested = sync((array.store_path / "/".join("0" * array.ndim)).get()) is not None
    if not is_nested:
        return array
    nested = replace(array.metadata, dimension_separator="/")  # type: ignore[arg-type]
    return zarr.Array(zarr.AsyncArray(nested, array.store_path))  # type: ignore[arg-type]


def _multiscale(group: zarr.Group) -> dict[str, Any] | None:
    attributes: Any = group.attrs.get("ome", group.attrs)
    return (attributes.get("multiscales") or [None])[0]


def _pyramid_around(root: Any, path: str) -> dict[str, Any] | None:
    """The multiscale entry of the parent, where the user has pointed at one of its levels."""
    if path:
        parent, level = _node(root, posixpath.dirname(path)), path
    elif isinstance(root, _Root) and ".zarr/" in (level := root.location.replace(os.sep, "/")):
        above = posixpath.dirname(level)
        parent = _node(_Root(above, _store_at(above)), "")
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
