"""The small copy of a large scan that `layers` leaves in the cache. The first view shows it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from PIL import Image

from streamseg.documents.thumbnail import thumbnail_grid, thumbnail_of
from streamseg.geometry import Shape
from streamseg.jobs import surveys
from streamseg.readers.record import read_record
from streamseg.viewer.pyramid import Place

MOST_ENLARGED = 8


class Thumbnail(NamedTuple):
    picture: Image.Image
    shape: Shape  # of the scan

    @classmethod
    def of(cls, output: str) -> Thumbnail | None:
        if (survey := surveys.recall(read_record(output))) is None:
            return None
        levels = thumbnail_of(survey.sums, survey.shape).transpose(1, 2, 0)
        return cls(Image.fromarray(np.rint(levels).astype(np.uint8)), survey.shape)

    def draft(self, place: Place) -> np.ndarray | None:
        side, box = thumbnail_grid(self.shape).cell[0], place.box(self.shape)
        if side > MOST_ENLARGED * place.step:
            return None
        height, width = box.reduced(place.step).shape
        part = box.left / side, box.top / side, box.right / side, box.bottom / side
        return np.asarray(self.picture.resize((width, height), Image.Resampling.BICUBIC, part))
