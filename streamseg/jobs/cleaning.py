"""One image's way to a cleaned page."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from streamseg.geometry import Box
from streamseg.jobs.labelling import Pipeline
from streamseg.locations import Location
from streamseg.readers import open_source
from streamseg.result import RunSummary
from streamseg.segmenter import Model
from streamseg.store.published import Published


@dataclass(frozen=True)
class CleanedPage(RunSummary):
    """What `clean` gives back. Its `shape` and `classes` are those of the scan."""

    model: Model = field(repr=False)
    file: Published = field(repr=False)

    @property
    def frame(self) -> dict[str, Any]:
        """The page's `height` and `width`, its `skew`, and the matrix `to_input`."""
        return dict(self.figures["frame"])

    @property
    def pixels(self) -> np.ndarray:
        """The whole page, read from its file: rows × columns, and × 3 if it is in colour."""
        self.file.check()
        with open_source(self.file.location) as source:
            pixels = source.read(Box.of(source.header.shape)).pixels
        return np.array(pixels[..., 0] if pixels.shape[2] == 1 else pixels)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.pixels, dtype)


def clean_image(pipeline: Pipeline, image: Any, output: Location | None) -> CleanedPage:
    summary, outcome, file = pipeline.deliver(image, output)
    return CleanedPage(**vars(summary), model=outcome.model, file=file)
