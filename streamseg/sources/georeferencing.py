"""Georeferencing from any source, as the GeoTIFF tags that an output will carry."""

from __future__ import annotations

import io
from typing import Any

import numpy as np

from streamseg.sources.files import MIB, File

GeoTags = tuple[tuple[int, int, int, Any], ...]

GDAL_BYTES = 55 * MIB  # rasterio, GDAL and PROJ, loaded and in use
# Pixel scale, tie points, transformation, keys with their numbers and text, and RPCs.
GEO_CODES = (33550, 33922, 34264, 34735, 34736, 34737, 50844)


def geotags_of_page(page: Any) -> GeoTags:
    tags = [page.tags[code] for code in GEO_CODES if code in page.tags]
    return tuple(
        (tag.code, int(tag.dtype), tag.count, _text(tag) if tag.dtype == 2 else _numbers(tag.value))
        for tag in tags
    )


def geotags_of_dataset(dataset: Any) -> GeoTags:
    """GDAL knows how to say its georeferencing in tags, so let it write a GeoTIFF of one pixel."""
    points, points_crs = dataset.gcps
    if points:
        place = {"gcps": points, "crs": points_crs}
    elif dataset.crs or not dataset.transform.is_identity:
        place = {"transform": dataset.transform, "crs": dataset.crs}
    else:
        return ()
    import rasterio
    import tifffile

    with rasterio.MemoryFile() as memory:
        memory.open(driver="GTiff", width=1, height=1, count=1, dtype="uint8", **place).close()
        return geotags_of_page(tifffile.TiffFile(io.BytesIO(memory.read())).pages.first)


def sidecar_geotags(file: File, driver: str) -> GeoTags:
    """From a world file or GDAL's .aux.xml. Without one, GDAL is not loaded."""
    return annotations_of(file, driver)[0] if file.sidecars else ()


def annotations_of(file: File, driver: str) -> tuple[GeoTags, tuple[float, ...] | None]:
    """The georeferencing and the nodata values that GDAL finds in a file or beside it."""
    from streamseg.sources.gdal import environment, open_dataset

    with environment(), open_dataset(file.local_path, driver) as dataset:
        return geotags_of_dataset(dataset), nodata_of(dataset)


def nodata_of(dataset: Any) -> tuple[float, ...] | None:
    return None if None in dataset.nodatavals else dataset.nodatavals


def sidecar_bytes(file: File) -> int:
    return GDAL_BYTES * bool(file.sidecars)


def _text(tag: Any) -> bytes:
    """As stored: keys point into the text by position, and tifffile trims it."""
    tag.parent.filehandle.seek(tag.valueoffset)
    return tag.parent.filehandle.read(tag.count)


def _numbers(value: Any) -> tuple[Any, ...]:
    return tuple(np.ravel(value).tolist())
