"""The pictures of one page: its scan, its labels, and what the labels discard."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from streamseg.engine.levels import Normalised, Range, frozen
from streamseg.geometry import Box
from streamseg.readers import Source
from streamseg.review.record import Share
from streamseg.store.legend import rgb_of
from streamseg.store.overviews import FACTOR
from streamseg.viewer.access import Access
from streamseg.viewer.painting import Painter, Style
from streamseg.viewer.pyramid import FIRST_STORED, Builders, Place, Pyramid, Raster
from streamseg.writers.shrinking import as_rgb, block_means

FRINGE_INCHES, LEAST_FRINGE, MOST_FRINGE = 0.01, 2, 6  # The blur around a kept mark is no loss.


class View:
    """A pyramid, and how its tiles become RGB."""

    def __init__(self, raster: Raster, builders: Builders, first_stored: int = FIRST_STORED):
        self.raster, self.builders = raster, builders
        self.pyramid = Pyramid(raster, builders, first_stored)

    def picture(self, place: Place, style: Style) -> np.ndarray:
        self.pyramid.wait_for(place, math.inf)
        with self.builders.serving():
            return self._painted(self.pyramid.tile(place), place.step, style)

    def close(self) -> None:
        self.pyramid.close()

    def _painted(self, tile: np.ndarray, step: int, style: Style) -> np.ndarray:
        return tile


def scan_view(scan: Access, value_range: Range, builders: Builders) -> View:
    levels = Normalised(scan, value_range)
    raster = Raster(scan.header.shape, lambda box: as_rgb(levels.read(box)), block_means, scan.has)
    return View(raster, builders)


class LabelView(View):
    def __init__(
        self,
        labels: Access,
        classes: Sequence[Share],
        builders: Builders,
        overviews: Sequence[Source] = (),
        first_stored: int = FIRST_STORED,
    ) -> None:
        """`overviews` are those that are stored with the labels, from fine to coarse."""
        self.painter = painter = Painter(classes, labels.header.dtype)
        self.labels, self._overviews = labels, overviews

        def read(box: Box) -> np.ndarray:
            return painter.entries(labels.read(box).pixels)

        raster = Raster(labels.header.shape, read, painter.summarise, labels.has)
        super().__init__(raster, builders, first_stored)

    def draft(self, place: Place, style: Style) -> np.ndarray | None:
        """At once, from a stored overview. That holds every nth pixel, so thin lines are broken."""
        # The first view has few tiles, so it can afford to average a finer overview.
        finest = place.step // 2 if 2 * place.step >= self.pyramid.top.step else place.step
        depth = min(int(math.log2(max(finest, 1)) / math.log2(FACTOR)), len(self._overviews))
        if not depth or place.step > FACTOR ** (depth + 1):
            return None
        box = place.box(self.raster.shape).reduced(FACTOR**depth)
        with self.builders.serving():
            self.pyramid.check_open()
            entries = self.painter.entries(self._overviews[depth - 1].read(box).pixels)
            return block_means(self.painter.paint(entries, 1, style), place.step // FACTOR**depth)

    def label_at(self, x: int, y: int) -> int | None:
        """None where it has yet to be read."""
        if not self.labels.has(box := Box(y, x, y + 1, x + 1)):
            return None
        with self.builders.serving():
            self.pyramid.check_open()
            return int(self.labels.read(box).pixels.item())

    def _painted(self, tile: np.ndarray, step: int, style: Style) -> np.ndarray:
        return self.painter.paint(tile, step, style)


def discarded_view(scan: View, labels: LabelView, dpi: float, is_negative: bool) -> View:
    shape, painter = scan.raster.shape, labels.painter
    fringe = int(np.clip(round(dpi * FRINGE_INCHES), LEAST_FRINGE, MOST_FRINGE))
    paper = np.array(rgb_of(painter.background.colour), np.float32)
    paper = 255 - paper if is_negative else paper

    def has(box: Box) -> bool:
        return scan.raster.has(box) and labels.raster.has(box.with_halo(fringe, shape))

    def read(box: Box) -> np.ndarray:
        from streamseg.documents.morphology import dilated
        from streamseg.viewer.kernels import wiped

        outer = box.with_halo(fringe, shape)
        kept = dilated(painter.is_kept.take(labels.raster.read(outer)[..., 0]), fringe)
        return wiped(frozen(scan.raster.read(box)), frozen(kept[box.within(outer)]), paper)

    def shrink(fine: np.ndarray, factor: int) -> np.ndarray:
        """A plain mean would hide a lost hairline as soon as one zoomed out."""
        from streamseg.viewer.kernels import emphasise

        small = np.empty((*Box.of(fine.shape[:2]).reduced(factor).shape, 3), np.uint8)
        emphasise(frozen(fine), factor, is_negative, small)
        return small

    return View(Raster(shape, read, shrink, has), scan.builders)
