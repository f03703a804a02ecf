"""The labels, in the format that the output's suffix names."""

from __future__ import annotations

import importlib
import os
from functools import partial
from typing import NamedTuple

from streamseg.engine.job import Job
from streamseg.errors import UsageError
from streamseg.locations import is_url
from streamseg.readers import Metadata
from streamseg.segmenter import Segmenter
from streamseg.store.codecs import DEFLATE, ZSTD, Codec
from streamseg.store.legend import Legend
from streamseg.store.outputs import Files, Write
from streamseg.store.tiles import TileStore
from streamseg.writers.base import Made, Writer


class Format(NamedTuple):
    module: str  # has `write(levels, legend, path)`, and is imported on demand
    codec: Codec
    has_overviews: bool
    by_workers: bool = False  # whether `write` first takes the job, whose workers do the writing

    def writing(self, job: Job, labels: TileStore, legend: Legend) -> Write:
        levels = job.pyramid(labels) if self.has_overviews else [labels]
        module = importlib.import_module(self.module, __package__)
        write = partial(module.write, job) if self.by_workers else module.write
        return partial(write, levels, legend)


FORMATS = {
    ".tif": Format(".tiff", DEFLATE, has_overviews=True),
    ".tiff": Format(".tiff", DEFLATE, has_overviews=True),
    ".zarr": Format(".ome_zarr", ZSTD, has_overviews=True, by_workers=True),
    ".png": Format(".png", DEFLATE, has_overviews=False),
}


def format_of(location: str) -> Format:
    suffix = os.path.splitext(location.rstrip("/"))[1].lower()
    if suffix not in FORMATS:
        raise UsageError(f"{location}: the output's name must end in .tif, .zarr or .png")
    if is_url(location) and suffix != ".zarr":
        raise UsageError(f"{location}: only .zarr can be written to remote storage")
    return FORMATS[suffix]


class LabelWriter(Writer):
    suffix = ".tif"

    def __init__(self, location: str, segmenter: Segmenter) -> None:
        super().__init__(location, segmenter)
        self.format = format_of(location)
        self.codec = self.format.codec

    def files(self, made: Made) -> Files:
        return {self.location: self.format.writing(made.job, made.labels, made.legend)}


class TemporaryLabelWriter(LabelWriter):
    """For a result that has no output. Only that result reads it, so it is as plain as can be."""

    def files(self, made: Made) -> Files:
        metadata = made.legend.metadata
        upright = metadata if metadata.orientation == 1 else Metadata()
        plain = self.format._replace(has_overviews=False)
        return {self.location: plain.writing(made.job, made.labels, Legend(metadata=upright))}
