"""Pixels through GDAL, with its memory bounded and its warnings of damage made errors."""

from __future__ import annotations

import logging
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import rasterio
from rasterio.session import DummySession

from streamseg.geometry import Box, Grid
from streamseg.readers.base import Header, Patch, Pieces
from streamseg.readers.files import MIB, File
from streamseg.readers.host import Shared, ignoring, listening
from streamseg.readers.stored import STREAM_THREADS, Encoding, Stored, band_shape, blame

CACHE_BYTES = 8 * MIB
OPTIONS = {
    "GDAL_DISABLE_READDIR_ON_OPEN": "TRUE",  # A folder may hold 100,000 pages.
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": "NO",  # It skips the checksums.
    "GDAL_ERROR_ON_LIBJPEG_WARNING": "TRUE",
}
# The decoders fill in what is lost, and only warn.
DAMAGE = re.compile(r"Premature|Bad code|Line length mismatch|Corrupt JPEG|Not enough|CRC error")


class _Complaints(logging.Handler):
    """What GDAL has said in this thread."""

    def emit(self, record: logging.LogRecord) -> None:
        if _local.__dict__.get("complaints") == [] and DAMAGE.search(record.getMessage()):
            _local.complaints.append(record.getMessage())


_local = threading.local()


@contextmanager
def _process_settings() -> Iterator[None]:
    cache_bytes = rasterio.env.get_gdal_config("GDAL_CACHEMAX")
    rasterio.env.set_gdal_config("GDAL_CACHEMAX", CACHE_BYTES)
    try:
        with (
            listening("rasterio", _Complaints()),
            ignoring(rasterio.errors.NotGeoreferencedWarning),
        ):
            yield
    finally:
        rasterio.env.set_gdal_config("GDAL_CACHEMAX", cache_bytes)


_PROCESS_SETTINGS = Shared(_process_settings)


@contextmanager
def environment(threads: int = 1) -> Iterator[None]:
    complaints: list[str] = []
    _local.complaints = complaints
    try:
        with (
            _PROCESS_SETTINGS,
            rasterio.Env(session=DummySession(), GDAL_NUM_THREADS=str(threads), **OPTIONS),
        ):
            yield
    except rasterio.errors.RasterioError as error:
        cause: BaseException = error
        while cause.__cause__:  # The outer ones say only that a read failed.
            cause = cause.__cause__
        raise OSError(str(cause)) from error
    if complaints:
        raise OSError(re.sub(r"^CPLE_\w+( in |:)", "", complaints[0]))


def open_dataset(path: Any, driver: str, **options: Any) -> Any:
    return rasterio.open(path, driver=driver, **options)


class GdalSource(Stored):
    """`header` gives the shape, samples and metadata. How it is best read is settled here."""

    def __init__(self, file: File, path: str, driver: str, header: Header, encoding: Encoding):
        self.name, self.file, self.encoding = file.name, file, encoding
        self._path, self._driver = path, driver
        with environment(), self._open() as dataset:
            block = dataset.block_shapes[0]
            if dataset.shape != header.shape or dataset.count < header.channels:
                raise ValueError("the header contradicts itself")
        height, width = header.shape
        if block[1] >= width:
            chunks = band_shape(header.shape, header.pixel_bytes, block[0])
        else:
            rows, columns = (side * max(1, 1024 // side) for side in block)
            chunks = min(rows, height), min(columns, width)
        block_bytes = block[0] * block[1] * header.pixel_bytes
        self.header = replace(
            header,
            chunks=chunks,
            decode_bytes=header.decode_bytes + 2 * block_bytes,
        ).needing({"GDAL"})

    def read(self, box: Box) -> Patch:
        # A dataset serves one thread, and holds its decoder's memory until it is closed.
        with blame(self.name, box), environment(), self._open() as dataset:
            return self._window(dataset, box)

    def pieces(self) -> Pieces:
        with blame(self.name), environment():
            dataset = self._open()
        try:
            for box in Grid(self.header.shape, self.header.chunks).boxes():
                with blame(self.name, box), environment(STREAM_THREADS):
                    patch = self._window(dataset, box)
                yield box, patch
        finally:
            dataset.close()

    def _open(self) -> Any:
        return open_dataset(self._path, self._driver, GEOREF_SOURCES="NONE")

    def _window(self, dataset: Any, box: Box) -> Patch:
        pixels = np.empty((*box.shape, self.header.channels), self.header.dtype)
        window = (box.top, box.bottom), (box.left, box.right)
        bands = list(range(1, self.header.channels + 1))
        dataset.read(bands, window=window, out=pixels.transpose(2, 0, 1))
        return Patch(pixels)
