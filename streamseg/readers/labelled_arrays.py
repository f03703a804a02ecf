"""The place on the map and the nodata value of an xarray array, or of one that xarray stored."""

from __future__ import annotations

import base64
import struct
from collections.abc import Mapping
from typing import Any

import numpy as np

from streamseg.readers.axes import name_axes
from streamseg.readers.base import Header


def nodata_in(attributes: Mapping[str, Any]) -> tuple[float] | None:
    value = next(
        (attributes[key] for key in ("_FillValue", "missing_value") if key in attributes), None
    )
    if isinstance(value, str):  # How xarray stores a float in Zarr v3.
        return struct.unpack("<d", base64.standard_b64decode(value))
    return None if value is None else (float(value),)


def geotags_of_array(array: Any) -> Any:
    """Where rioxarray has placed it."""
    if not hasattr(array, "rio") or array.rio.grid_mapping not in array.coords:
        return ()
    from streamseg.readers.gdal.georeferencing import geotags_of_place

    return geotags_of_place({"transform": array.rio.transform(recalc=True), "crs": array.rio.crs})


def coordinates_of(image: Any) -> tuple[tuple[str, ...], dict[str, Any]] | None:
    """The names of an xarray array's rows and columns, and the coordinates that need no others."""
    if not hasattr(image, "coords"):
        return None
    axes = name_axes(image.shape, image.dims, most_channels=16)
    kept = tuple(image.dims[axes.index(axis)] for axis in "yx")
    return kept, {name: c.variable for name, c in image.coords.items() if set(c.dims) <= set(kept)}


def map_coordinates(header: Header) -> dict[str, Any]:
    """Georeferencing, as rioxarray keeps it."""
    if not header.metadata.geotags or header.metadata.orientation != 1:
        return {}
    from streamseg.readers.gdal.georeferencing import georeferencing_of

    place = georeferencing_of(header.metadata.geotags)
    if not (transform := place.get("transform")):
        return {}
    described = {"GeoTransform": " ".join(map(str, transform.to_gdal()))}
    if place["crs"]:
        described["crs_wkt"] = place["crs"].to_wkt()
    coordinates: dict[str, Any] = {"spatial_ref": ((), 0, described)}
    if not (transform.b or transform.d):  # A rotated grid has no one x for a column.
        rows, columns = (np.arange(side) + 0.5 for side in header.shape)
        coordinates |= {
            "y": transform.f + transform.e * rows,
            "x": transform.c + transform.a * columns,
        }
    return coordinates
