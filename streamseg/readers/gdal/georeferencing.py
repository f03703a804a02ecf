"""Georeferencing from any source, as the GeoTIFF tags that an output will carry."""

from __future__ import annotations

import io
from typing import Any

import numpy as np

from streamseg.readers.files import File

GeoTags = tuple[tuple[int, int, int, Any], ...]

# Pixel scale, tie points, transformation, keys with their numbers and text, and RPCs.
GEO_CODES = (33550, 33922, 34264, 34735, 34736, 34737, 50844)


def geotags_of_page(page: Any) -> GeoTags:
    tags = [page.tags[code] for code in GEO_CODES if code in page.tags]
    return tuple(
        (tag.code, int(tag.dtype), tag.count, _text(tag) if tag.dtype == 2 else _numbers(tag.value))
        for tag in tags
    )


def geotags_of_dataset(dataset: Any) -> GeoTags:
    return geotags_of_place(_place_of(dataset))


def geotags_of_place(place: dict[str, Any]) -> GeoTags:
    """GDAL knows how to say its georeferencing in tags, so let it write a GeoTIFF of one pixel."""
    if not place:
        return ()
    import rasterio
    import tifffile

    from streamseg.readers.gdal.source import environment

    with environment(), rasterio.MemoryFile() as memory:
        memory.open(driver="GTiff", width=1, height=1, count=1, dtype="uint8", **place).close()
        return geotags_of_page(tifffile.TiffFile(io.BytesIO(memory.read())).pages.first)


def georeferencing_of(geotags: GeoTags) -> dict[str, Any]:
    """The other way: what rasterio takes to write these tags."""
    import tifffile

    from streamseg.readers.gdal.source import environment, open_dataset

    file = io.BytesIO()
    tifffile.imwrite(file, shape=(1, 1), dtype="u1", extratags=[(*tag, True) for tag in geotags])
    file.seek(0)
    with environment(), open_dataset(file, "GTiff") as dataset:
        return _place_of(dataset)


def _place_of(dataset: Any) -> dict[str, Any]:
    points, points_crs = dataset.gcps
    place = {"rpcs": dataset.rpcs} if dataset.rpcs else {}
    if points:
        return place | {"gcps": points, "crs": points_crs}
    is_placed = dataset.crs or not dataset.transform.is_identity
    return place | ({"transform": dataset.transform, "crs": dataset.crs} if is_placed else {})


def annotations_of(file: File, driver: str) -> tuple[GeoTags, tuple[float, ...] | None]:
    """The georeferencing and the nodata values that GDAL finds in a file or beside it."""
    from streamseg.readers.gdal.source import environment, open_dataset

    with environment(), open_dataset(file.local_path, driver) as dataset:
        return geotags_of_dataset(dataset), nodata_of(dataset)


def nodata_of(dataset: Any) -> tuple[float, ...] | None:
    return None if None in dataset.nodatavals else dataset.nodatavals


def _text(tag: Any) -> bytes:
    """As stored: keys point into the text by position, and tifffile trims it."""
    tag.parent.filehandle.seek(tag.valueoffset)
    return tag.parent.filehandle.read(tag.count)


def _numbers(value: Any) -> tuple[Any, ...]:
    return tuple(np.ravel(value).tolist())
