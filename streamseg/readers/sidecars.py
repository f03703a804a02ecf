"""What world files, and GDAL's .aux.xml and .msk, add to the picture that they lie beside."""

from __future__ import annotations

from dataclasses import replace

from streamseg.readers.files import File
from streamseg.readers.gdal.georeferencing import annotations_of
from streamseg.readers.masked import Masked
from streamseg.readers.registry import format_of
from streamseg.readers.stored import Stored
from streamseg.readers.tiff import reader as tiff

DRIVERS = {"TIFF": "GTiff", "JPEG 2000": "JP2OpenJPEG", "PNG": "PNG", "JPEG": "JPEG", "BMP": "BMP"}


def with_sidecars(stored: Stored, file: File) -> Stored:
    masks = [path for path in file.sidecars if path.endswith(".msk")]
    if (driver := DRIVERS.get(format_of(file).name)) and len(file.sidecars) > len(masks):
        geotags, nodata = annotations_of(file, driver)
        stored.amend(geotags=geotags or stored.header.metadata.geotags)
        stored.header = stored.header.needing({"GDAL"})
        stored.encoding = replace(stored.encoding, nodata=nodata or stored.encoding.nodata)
    for path in masks:
        mask = tiff.open_page(File(path), 0)
        if mask.header.shape != stored.header.shape:
            raise ValueError(f"its mask, {path}, has another size")
        stored = Masked(stored, mask)
    return stored
