"""A whole file that GDAL decodes from the top."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from streamseg.readers.base import Header, Metadata
from streamseg.readers.files import File
from streamseg.readers.gdal.georeferencing import geotags_of_dataset, nodata_of
from streamseg.readers.gdal.source import GdalSource, environment, open_dataset
from streamseg.readers.stored import Encoding, check_size

Amend = Callable[[Header, Encoding], tuple[Header, Encoding]]


def open_picture(file: File, driver: str, amend: Amend | None = None) -> GdalSource:
    with environment(), open_dataset(file.local_path, driver) as dataset:
        check_size(dataset.shape, dataset.count)
        header = Header(
            shape=dataset.shape,
            channels=dataset.count,
            dtype=np.result_type(*dataset.dtypes),
            chunks=dataset.block_shapes[0],
            format=driver,
            forward_only=True,  # JPEG 2000 too: it is far too slow to decode a tile twice.
            metadata=Metadata(geotags=geotags_of_dataset(dataset)),
        )
        encoding = _encoding_of(dataset)
    if amend:
        header, encoding = amend(header, encoding)
    return GdalSource(file, file.local_path, driver, header, encoding)


def _encoding_of(dataset: Any) -> Encoding:
    roles = [role.name for role in dataset.colorinterp]
    alpha = roles.index("alpha") if "alpha" in roles[1:] else None
    bits = int(dataset.tags(1, ns="IMAGE_STRUCTURE").get("NBITS", 0)) or None
    colours = [sample for sample in range(dataset.count) if sample != alpha]
    if {"red", "green", "blue"} <= set(roles):
        colours = [roles.index(role) for role in ("red", "green", "blue")]
    if roles[0] == "palette":
        palette = np.array(list(dataset.colormap(1).values()), np.uint8)
        return Encoding("palette", bits, (0,), alpha, palette=palette)
    return Encoding("plain", bits, tuple(colours), alpha, nodata=nodata_of(dataset))
