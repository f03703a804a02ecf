"""Mixed raster content: one panel of a page as a background, and each ink through its own mask."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from streamseg.engine.levels import frozen
from streamseg.engine.plan import TILE
from streamseg.engine.runners import stop_if_cancelled
from streamseg.geometry import Box, Grid, ceil_div
from streamseg.readers import Source
from streamseg.writers.pdf import jbig2
from streamseg.writers.pdf.faint import faint_marks
from streamseg.writers.pdf.jpeg2000 import encoder
from streamseg.writers.pdf.layer import Layer
from streamseg.writers.pdf.recipe import PICTURE_STEP, STROKE_STEP, Recipe
from streamseg.writers.pdf.reducing import CLEAR_WEIGHT, fill, grown, stroke_weights, weighted_means

# A mean counts in full if it is of this share of its pixels. Of fewer, it leans on its neighbours.
TRUSTED_PAPER, TRUSTED_INK = 0.5, 0.125
MARK_LEVELS = 3  # of detail, in which the shapes of letters lie
PICTURE_MARGIN = 3  # coefficients, which is about as far as a wavelet reaches
EVEN = 2  # levels; colours that differ by no more are painted as one
PALEST_TONE, DARKEST_TONE = 224, 32  # Without colour, tones between these are dithered.


def _bayer(side: int) -> np.ndarray:
    ranks = 4 * _bayer(side // 2) if side > 2 else np.zeros((1, 1))
    return np.block([[ranks, ranks + 2], [ranks + 3, ranks + 1]])


_RAMP = DARKEST_TONE + (_bayer(8) + 0.5) / 64 * (PALEST_TONE - DARKEST_TONE)
THRESHOLDS = np.tile(_RAMP.astype(np.uint8), (TILE // 8, TILE // 8))


@dataclass(frozen=True)
class Panels:
    """A page's planes, and how to code any panel of them. It pickles."""

    pixels: Source  # the scan, or without colour the cleaned page
    labels: Source
    inks: Sequence[int]  # the commonest first
    pictures: Sequence[int]
    fills: Sequence[int]
    recipe: Recipe

    def in_colour(self, panel: Box) -> list[Layer]:
        recipe, channels = self.recipe, self.pixels.header.channels
        paper = _Reduced(panel, recipe.scale, channels, TRUSTED_PAPER)
        fine = np.zeros(paper.weights.shape, bool)
        inks: dict[int, tuple[_Mask, _Reduced]] = {}
        for box, pixels, labels, lifted in self._tiles(panel):
            if self.pictures:
                pictured = _among(labels, self.pictures)
                fine[box.reduced(recipe.scale).slices] = pictured[:: recipe.scale, :: recipe.scale]
                lifted = lifted & ~pictured
            bare, clear = (~_among(labels, self.inks)).view(np.uint8), (~lifted).view(np.uint8)
            paper.add(box, pixels, bare + np.uint8(CLEAR_WEIGHT - 1) * clear)
            for ink in self.inks:
                if (strokes := labels == ink).any():
                    if ink not in inks:
                        colours = _Reduced(panel, recipe.colour_scale, channels, TRUSTED_INK)
                        inks[ink] = _Mask(panel), colours
                    inks[ink][0].add(box, strokes)
                    inks[ink][1].add(box, pixels, stroke_weights(strokes, pixels))
        layers = [self._background(Box.of(panel.shape), paper, fine)]
        layers += (self._strokes(ink, *inks.pop(ink)) for ink in self.inks if ink in inks)
        return [layer._replace(box=layer.box.moved(panel.top, panel.left)) for layer in layers]

    def _background(self, whole: Box, paper: _Reduced, pictured: np.ndarray) -> Layer:
        """It keeps its scale, and overhangs the page where it must."""
        recipe, means = self.recipe, paper.filled(whole)
        covered = Box(*(recipe.scale * side for side in whole.reduced(recipe.scale)))
        grain = recipe.grain(green := means[len(means) // 2])
        step, finer = recipe.paper_step(grain), None
        marks = faint_marks(green, paper.weights, recipe.reach, recipe.faintest(grain))
        if pictured.any():
            finer = encoder.Fine(pictured | marks, recipe.step(PICTURE_STEP), margin=PICTURE_MARGIN)
        elif marks.any() and (mark_step := recipe.mark_step(step)) < step:
            finer = encoder.Fine(marks, mark_step, MARK_LEVELS + (recipe.reach > 2))
        return _layer(covered, means, step, finer)

    def _strokes(self, ink: int, mask: _Mask, colours: _Reduced) -> Layer:
        """The main ink overlays the scan. Others are trimmed, to spare the viewer."""
        box = mask.whole if ink == self.inks[0] else mask.extent(max(8, self.recipe.colour_scale))
        layer = _layer(box, colours.filled(box), STROKE_STEP * self.recipe.coarseness)
        return layer._replace(mask=mask.coded(box))

    def bitonal(self, panel: Box) -> list[Layer]:
        """Ink is black. Pictures and fills are dithered, clear of any strokes on them."""
        mask = _Mask(panel)
        for box, pixels, labels, lifted in self._tiles(panel):
            is_dark = pixels[..., 0] < THRESHOLDS[Box.of(box.shape).slices]
            toned = _among(labels, self.pictures) | _among(labels, self.fills) & ~lifted
            mask.add(box, _among(labels, self.inks) | toned & is_dark)
        return [Layer(panel, [0], mask=mask.coded(mask.whole))]

    def _tiles(self, panel: Box) -> Iterator[tuple[Box, np.ndarray, np.ndarray, np.ndarray]]:
        """Each one's box in the panel, its pixels and labels, and its strokes with their fringe."""
        page, fringe = self.labels.header.shape, self.recipe.fringe
        for band in Grid(panel.shape, (TILE, panel.shape[1])).boxes():
            stop_if_cancelled()
            own = band.moved(panel.top, panel.left)
            outer = own.with_halo(fringe, page)
            around = self.labels.read(outer).pixels[..., 0]
            lifted = grown(_among(around, self.inks), fringe)[own.within(outer)]
            labels = around[own.within(outer)]
            for box in Grid(band.shape, (TILE, TILE)).boxes():
                pixels = frozen(self.pixels.read(box.moved(own.top, own.left)).pixels)
                yield box.moved(band.top, 0), pixels, labels[box.slices], lifted[box.slices]


class _Reduced:
    """The colours of some of a panel's pixels."""

    def __init__(self, panel: Box, scale: int, channels: int, trusted: float) -> None:
        rows, columns = Box.of(panel.shape).reduced(scale).shape
        self._scale, self._means = scale, np.zeros((channels, rows, columns), np.uint8)
        self.weights = np.zeros((rows, columns), np.uint8)
        self._trusted = CLEAR_WEIGHT * trusted * scale**2

    def add(self, box: Box, pixels: np.ndarray, weights: np.ndarray) -> None:
        where = box.reduced(self._scale).slices
        reduced = weighted_means(pixels, frozen(weights), self._scale, self._trusted)
        self._means[:, *where], self.weights[where] = reduced

    def filled(self, box: Box) -> np.ndarray:
        where = box.reduced(self._scale).slices
        means, weights = map(np.ascontiguousarray, (self._means[:, *where], self.weights[where]))
        fill(means, weights)
        return means


class _Mask:
    def __init__(self, panel: Box) -> None:
        self.whole, (rows, columns) = Box.of(panel.shape), panel.shape
        self._bits = np.zeros((rows, ceil_div(columns, 8)), np.uint8)

    def add(self, box: Box, mask: np.ndarray) -> None:
        self._part(box)[:] = np.packbits(mask, axis=1)

    def extent(self, grain: int) -> Box:
        """The least box of whole squares of this side that holds every set pixel."""
        rows, columns = (np.flatnonzero(self._bits.any(axis)).tolist() for axis in (1, 0))
        tight = Box(rows[0], 8 * columns[0], rows[-1] + 1, 8 * columns[-1] + 8)
        return Box(*(grain * side for side in tight.reduced(grain))) & self.whole

    def coded(self, box: Box) -> bytes:
        return jbig2.encode(self._part(box), box.shape[1])

    def _part(self, box: Box) -> np.ndarray:
        return self._bits[box.top : box.bottom, box.left // 8 : ceil_div(box.right, 8)]


def _layer(box: Box, means: np.ndarray, step: float, fine: encoder.Fine | None = None) -> Layer:
    colour = means[:, 0, 0].tolist()
    if all(np.ptp(plane) <= EVEN for plane in means):
        return Layer(box, colour)
    return Layer(box, colour, encoder.encode(means, step, fine), (means.shape[1], means.shape[2]))


def _among(values: np.ndarray, labels: Sequence[int]) -> np.ndarray:
    return reduce(np.logical_or, (values == k for k in labels), np.zeros(values.shape, bool))
