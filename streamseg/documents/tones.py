"""The parts of a cleaned page that keep their tones: fills, pictures and panels in reverse."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from streamseg.documents.flatten import multiply
from streamseg.documents.grids import around, interpolated, nearest, shrunk
from streamseg.documents.ground import DARKEST_GROUND, VEIL, grey
from streamseg.documents.layout import RIM, Region, without_holes
from streamseg.documents.morphology import closed, dilated, eroded, filled, smoothed
from streamseg.documents.page import Page
from streamseg.geometry import Box, Shape, ceil_div
from streamseg.jit import kernel

STEEPEST_GAMMA = 2.0
DARK_TONE = 0.3  # of the paper's light: the tone of a picture that stays as it was scanned
LIGHT_CELLS = 24  # along the page; the light on it is taken to be as smooth as this
LEAST_BARE = 0.02  # of the page; with less bare paper, nothing shows what is white
PAPER_MEAN = 0.97  # of its lightest blocks, which the survey keeps
OWN_HUE = 0.08  # in the logarithm of the light; bare paper keeps this near to its usual hue
HIGHLIGHT = 0.98  # the share of a picture that must not be lighter than white
ALIKE = 0.3  # of a fill's difference from the paper; ground that is nearer to it is more of it
PAPER_TONE, OWN_TONE = 236, 216  # Beside a region, what is darker than paper belongs to it.
NEVER, BESIDE, ALWAYS = range(3)  # where tones are kept, for a label or for a cell


def tone_curve(paper: np.ndarray, tone: float, white: float = 1.0) -> np.ndarray:
    """Levels against a white ground, darkened so that `tone` is as it was on this paper.

    Whitening the paper would otherwise bleach all that is on it.
    """
    tone = max(tone, DARK_TONE)
    gamma = np.log(tone * max(float(grey(paper)), 1) / 255) / np.log(min(tone / white, 0.99))
    levels = np.minimum(np.arange(256) / (255 * white), 1) ** np.clip(gamma, 1, STEEPEST_GAMMA)
    return (255 * levels + 0.5).astype(np.uint8)


def stroke_curves(paper: np.ndarray, tone: float, white: float) -> np.ndarray:
    """A `tone_curve` for red, green and blue, which also gives a strong stroke the hue that it had.

    Ink hides the paper, so black that is divided by a brown ground comes out blue.
    """
    depth = np.minimum((1 - np.arange(256) / 255) / (1 - max(tone, DARK_TONE)), 1)
    cast = (paper / grey(paper))[:, None] ** depth**3
    levels = np.maximum.accumulate(tone_curve(paper, tone, white) * cast, axis=1)
    return (levels + 0.5).clip(0, 255).astype(np.uint8)


class Tones(NamedTuple):
    of_labels: np.ndarray  # for each label of the ground
    side: int  # of a cell of `cells`
    cells: np.ndarray
    gain_side: int
    gains: np.ndarray  # RGB, that make the paper white
    curve: np.ndarray

    @classmethod
    def of(
        cls, page: Page, shape: Shape, of_labels: np.ndarray, fills: np.ndarray, picture: int
    ) -> Tones | None:
        """`fills` has the label of each tint. None if nothing on the page keeps its tones."""
        image, side = Box.of(shape), page.layout_side

        def inside(region: Region | None) -> np.ndarray:
            return region.offset > 0.5 if region else np.zeros(page.tints.shape, bool)

        pictures = inside(page.picture) & (of_labels[picture] == ALWAYS)
        toned = pictures | _whole(
            inside(page.fill) & (of_labels[fills[page.tints]] == ALWAYS), page
        )
        toned |= nearest(~page.zones[0].cells, page.survey_side, image, side)
        if not toned.any():
            return None
        cells = dilated(without_holes(toned), RIM).astype(np.uint8) + eroded(toned, RIM)
        step = ceil_div(max(page.bare.shape), LIGHT_CELLS)
        white = _white(
            page, step, *nearest(np.array([toned, pictures]), side, image, page.survey_side)
        )
        curve = tone_curve(white.mean(axis=(1, 2)), DARK_TONE)
        return cls(of_labels, side, cells, step * page.survey_side, 255 / white, curve)

    def restore(self, out: np.ndarray, scan: np.ndarray, grounds: np.ndarray, box: Box) -> None:
        """Put the tones of `scan`, which is used up, into the cleaned planes `out`."""
        if around(self.cells, self.side, box).any():
            multiply(scan, box, self.gains[: len(scan)], self.gain_side)
            cells = interpolated(self.cells, self.side, box)
            _blend(out, scan, self.of_labels.take(grounds), cells, self.curve)


def _whole(fill: np.ndarray, page: Page) -> np.ndarray:
    """With all that adjoins it in its colour: a part that the layout missed would turn white."""
    if not (core := eroded(fill, 1)).any():
        return fill
    paper = 255 - page.paper if page.negative else page.paper
    tint = np.log((page.unmarked + np.float32(VEIL)) / (paper[:, None, None] + VEIL))
    rows, columns = ndimage.distance_transform_edt(
        ~core, return_distances=False, return_indices=True
    )
    own = tint[:, rows, columns]
    alike = np.abs(tint - own).max(axis=0) < ALIKE * np.abs(own).max(axis=0)
    return ndimage.binary_propagation(fill, mask=fill | closed(alike, 1))  # across bold letters


def _white(page: Page, step: int, toned: np.ndarray, pictures: np.ndarray) -> np.ndarray:
    """What bare paper would look like, for each square of `step` cells of the survey."""
    ground = page.zones[0].ground.astype(np.float32)
    tint = np.log(ground / page.paper[:, None, None])
    bare = eroded(page.bare & ~toned, RIM) & (np.ptp(tint, axis=0) < OWN_HUE)
    shares = shrunk(bare, step)
    if bare.mean() < LEAST_BARE:
        return np.full((3, *shares.shape), 255, np.float32)
    means = shrunk(ground * bare, step) / np.maximum(shares, 1e-6)
    white = smoothed(filled(means, shares >= min(0.2, shares.max())))
    if pictures.any():  # A print that is pasted in may be whiter than the page.
        under = white.repeat(step, 1).repeat(step, 2)[:, *Box.of(bare.shape).slices]
        lighter = np.quantile(ground[:, pictures] / under[:, pictures], HIGHLIGHT, axis=1)
        white *= np.maximum(lighter, 1)[:, None, None]
    return (PAPER_MEAN * white).clip(DARKEST_GROUND, 255).astype(np.float32)


@kernel
def _blend(
    out: np.ndarray, toned: np.ndarray, labelled: np.ndarray, cells: np.ndarray, curve: np.ndarray
) -> None:
    shares = np.empty(cells.shape[1], np.float32)
    zero, one, slope = np.float32(0), np.float32(1), np.float32(1 / (PAPER_TONE - OWN_TONE))
    for y in range(len(cells)):
        red, green, blue = toned[0, y], toned[len(toned) // 2, y], toned[-1, y]
        for x in range(shares.size):
            darkest = np.float32(min(red[x], green[x], blue[x]))
            own = min(max((np.float32(PAPER_TONE) - darkest) * slope, zero), one)
            share = max(cells[y, x] - one, min(cells[y, x], one) * own)
            shares[x] = share if labelled[y, x] == BESIDE else np.float32(labelled[y, x] == ALWAYS)
        for channel in range(len(out)):
            line, tones = out[channel, y], toned[channel, y]
            for x in range(line.size):
                before = np.float32(line[x])
                step = shares[x] * (np.float32(curve[tones[x]]) - before)
                line[x] = np.int32(before + step + np.float32(0.5))
