"""The cleaned page, in the format that the output's suffix names."""

from __future__ import annotations

import importlib
import os
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from streamseg.engine.job import Job
from streamseg.engine.plan import TILE, Demand
from streamseg.engine.planes import Plane
from streamseg.engine.tile_pass import Tile
from streamseg.errors import UsageError
from streamseg.geometry import Box, Grid, Shape
from streamseg.locations import is_url
from streamseg.readers import Header, Patch, Source
from streamseg.readers.base import assemble
from streamseg.segmenter import Outcome, Segmenter
from streamseg.store.codecs import DEFLATE, ZSTD, Codec
from streamseg.store.outputs import Files
from streamseg.store.overviews import FACTOR, needs_overview, reduced
from streamseg.store.receipts import text_digest
from streamseg.store.tiles import TileStore
from streamseg.text import dimensions
from streamseg.writers import framing
from streamseg.writers.base import Made, Writer
from streamseg.writers.choosing import Choice, absent_from, checked_choice
from streamseg.writers.limits import tesseract_flags, tesseract_opens
from streamseg.writers.pictures import bands
from streamseg.writers.placing import placed
from streamseg.writers.planes import CLEANED, cleaned_plane, scratch_codec
from streamseg.writers.shrinking import block_means

COPYING = Demand(pixel_bytes=16, passes=0, whole_tiles=True)
JPEG_SIDE = 65500
MODULES = {  # in `writers.pictures`, imported on demand
    ".tif": "tiff",
    ".tiff": "tiff",
    ".png": "png",
    ".jpg": "jpeg",
    ".jpeg": "jpeg",
    ".zarr": "ome_zarr",
}


class _Storage(NamedTuple):
    codec: Codec
    is_tiled: bool  # in the file too, which then has overviews if it is large


class PageWriter(Writer):
    suffix = ".tif"

    def __init__(
        self,
        location: str,
        segmenter: Segmenter,
        drop: Choice = None,
        grey: bool = False,
        crop: bool = False,
        deskew: bool = False,
    ) -> None:
        super().__init__(location, segmenter)
        suffix = os.path.splitext(location.rstrip("/"))[1].lower()
        if suffix not in MODULES:
            raise UsageError(f"{location}: the output's name must end in .tif, .png, .jpg or .zarr")
        if is_url(location) and suffix != ".zarr":
            raise UsageError(f"{location}: only .zarr can be written to remote storage")
        self._module, self._drop = MODULES[suffix], checked_choice(drop, segmenter.class_names)
        self._grey, self._crop, self._deskew = grey, crop, deskew

    def planes(self, header: Header) -> list[Plane]:
        if not self._crop:
            self._check_size(header.shape)
        plane = cleaned_plane(header, self._grey, self._drop)
        return [replace(plane, codec=self._storage(header.shape, plane.channels).codec)]

    def demand(self, header: Header) -> Demand:
        demand, metadata = bands.demand(header) | COPYING, header.metadata
        is_framed = self._crop or self._deskew
        if metadata.geotags and (is_framed or metadata.orientation != 1):
            demand = demand.but(libraries=frozenset({"GDAL"}))
        return demand | framing.DEMAND if is_framed else demand

    def measure(self, made: Made) -> dict[str, Any]:
        self._frame = framing.find_frame(made, self._crop, self._deskew)
        self._loses_place = bool(made.legend.metadata.geotags) and self._module != "tiff"
        self._check_size(self._frame.shape)
        return {"frame": self._frame.as_json()}

    def flags(self, outcome: Outcome) -> list[str]:
        channels = outcome.planes[CLEANED].header.channels
        flags = [f"no {ink} to drop" for ink in absent_from(self._drop, outcome)]
        flags += ["only .tif keeps the georeferencing"] * self._loses_place
        if self._module != "ome_zarr":
            flags += tesseract_flags("page", self._frame.shape, channels)
        return flags

    def files(self, made: Made) -> Files:
        page, frame = made.planes[CLEANED], self._frame
        codec, is_tiled = self._storage(frame.shape, page.header.channels)
        if not frame.is_whole:
            page = _stored(
                made.job, "deskewing" if frame.degrees else "cropping", frame.view(page), codec
            )
        levels = [page]
        while is_tiled and needs_overview(levels[-1].header.shape, len(levels) > 1):
            levels.append(_stored(made.job, f"overview {len(levels)}", _Mean(levels[-1]), codec))
        module = importlib.import_module(f".pictures.{self._module}", __package__)
        metadata = placed(made.legend.metadata, frame)
        write = partial(module.write, made.job) if self._module == "ome_zarr" else module.write
        return {self.location: partial(write, levels, metadata)}

    def _storage(self, shape: Shape, channels: int) -> _Storage:
        if self._module == "ome_zarr":
            return _Storage(ZSTD, True)
        if self._module == "tiff" and not tesseract_opens(shape, channels):
            return _Storage(DEFLATE, True)
        return _Storage(scratch_codec(shape), False)

    def _check_size(self, shape: Shape) -> None:
        if self._module == "jpeg" and max(shape) > JPEG_SIDE:
            raise UsageError(
                f"{self.location}: JPEG holds at most {JPEG_SIDE:,} pixels a side, and the page "
                f"has {dimensions(shape)}: write it as .tif"
            )


class _PngPageWriter(PageWriter):
    suffix = ".png"


class _JpegPageWriter(PageWriter):
    suffix = ".jpg"


class _ZarrPageWriter(PageWriter):
    suffix = ".zarr"


FOLDER_WRITERS = {
    "tif": PageWriter,
    "png": _PngPageWriter,
    "jpg": _JpegPageWriter,
    "zarr": _ZarrPageWriter,
}


def _stored(job: Job, stage: str, source: Source, codec: Codec) -> TileStore:
    """Under a name that a rerun finds only if it would store the same."""
    name = text_digest(str(source.identity()))[:12]
    plane = Plane(name, np.uint8, source.header.channels, codec=codec)
    with job.tile_pass(stage, source, COPYING) as tile_pass:
        return tile_pass.write(stage, [plane], _pixels)[name]


def _pixels(tile: Tile) -> list[np.ndarray]:
    return [tile.pixels]


class _Mean(Source):
    """The next overview of a picture."""

    def __init__(self, store: TileStore) -> None:
        self._store, self.name = store, store.name
        self.header = replace(store.header, shape=reduced(store.header.shape), chunks=(TILE, TILE))
        self._grid = Grid(self.header.shape, reduced(store.grid.cell))

    def identity(self) -> str:
        return self.name

    def read(self, box: Box) -> Patch:
        def part(number: int) -> tuple[Box, Patch]:
            tile = self._store.read(self._store.grid.box(number)).pixels
            return self._grid.box(number), Patch(block_means(tile, FACTOR))

        return assemble(box, self.header, map(part, self._grid.covering(box)))
