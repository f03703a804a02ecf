"""Spots: points along the middles of strokes, kept or dropped, with what the stroke is like there.

Models hold these traits, so a change to their meaning needs a new version of the model file.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from streamseg.documents.corrections.darkness import Darkness
from streamseg.documents.flatten import WHITE
from streamseg.documents.inks.colour import hue_of
from streamseg.geometry import Box, Grid
from streamseg.jit import inlined, kernel

CELL = 3  # pixels; each has one spot at most
# Strength and width are logarithms. Texture is the unevenness along the stroke, over its depth.
STRENGTH, ACROSS, UP, WIDTH, TEXTURE, STRAIGHTNESS = range(TRAITS := 6)
SPREADS = np.array([0.12, 0.04, 0.04, 0.12, 0.03, 0.2], np.float32)  # within one kind of mark
ALIKE = np.array([0.4, 0.25, 0.25, 0.7, np.inf, 0.9], np.float32)  # within one stroke, at most
POOL_RADIUS = 4  # cells
SUMMIT = 0.85  # of its darkest neighbour; a paler pixel is on the side of a stroke
HALF_WIDTH = 16  # pixels; a broader mark counts as this broad
RUN, RUN_DEPTH = 48, 0.5  # A ruled line keeps this much of its depth for so many pixels.
ALONG_ROW, ALONG_COLUMN = 1, 2
DIRECTIONS = ((0, 1), (1, 0), (1, 1), (1, -1))  # Each pair lies at right angles.


class Spots(NamedTuple):
    places: np.ndarray  # the row and the column of each, in its window
    depths: np.ndarray
    widths: np.ndarray  # in the window's pixels
    courses: np.ndarray  # ALONG_ROW or ALONG_COLUMN for a ruled line, and else 0
    is_kept: np.ndarray  # by the stroke network
    traits: np.ndarray  # spots × TRAITS, averaged along the stroke
    cells: np.ndarray  # the number of each cell's spot, or -1

    @classmethod
    def of(cls, darkness: Darkness, kept: np.ndarray, faintest: float, scale: int) -> Spots:
        """Those on `kept` pixels, and on any others that are darker than `faintest`."""
        grid = Grid(kept.shape, (CELL, CELL))
        cells = np.full((grid.rows, grid.columns), -1, np.int32)
        places = _find(darkness.soft, kept, np.float32(faintest), cells)
        traits, colours = (np.empty((len(places), n), np.float32) for n in (TRAITS, 3))
        courses = _measure(darkness.flat, darkness.soft, places, traits, colours)
        depths, widths = traits[:, STRENGTH].copy(), traits[:, WIDTH].copy()
        traits[:, STRENGTH], traits[:, WIDTH] = np.log(depths), np.log(widths * scale)
        traits[:, ACROSS : UP + 1] = hue_of(colours)
        for _ in range(2):
            traits = _pooled(traits, places, cells, 1 / ALIKE)
        return cls(places, depths, widths, courses, kept[*places.T], traits, cells)

    def within(self, box: Box) -> np.ndarray:
        return np.asarray(((self.places >= box[:2]) & (self.places < box[2:])).all(axis=1))


@kernel
def _find(soft: np.ndarray, kept: np.ndarray, faintest: float, cells: np.ndarray) -> np.ndarray:
    """The darkest pixel of each cell that is on the ridge of a stroke."""
    places, count = np.empty((cells.size, 2), np.int32), 0
    for row in range(cells.shape[0]):
        for column in range(cells.shape[1]):
            darkest = np.float32(0.01)
            for y in range(CELL * row, min(CELL * row + CELL, soft.shape[0])):
                for x in range(CELL * column, min(CELL * column + CELL, soft.shape[1])):
                    here = soft[y, x]
                    if here > darkest and (here > faintest or kept[y, x]) and _is_ridge(soft, y, x):
                        darkest, cells[row, column] = here, count
                        places[count, 0], places[count, 1] = y, x
            count += cells[row, column] >= 0
    return places[:count].copy()


@inlined
def _at(plane: np.ndarray, y: int, x: int) -> np.float32:
    row, column = min(max(y, 0), plane.shape[0] - 1), min(max(x, 0), plane.shape[1] - 1)
    return np.float32(plane[np.uint64(row), np.uint64(column)])


@inlined
def _is_ridge(soft: np.ndarray, y: int, x: int) -> bool:
    """Whether it is the darkest in the direction in which darkness falls off most."""
    here, steepest, is_top = soft[y, x], -np.inf, False
    for down, right in DIRECTIONS:
        before, after = _at(soft, y - down, x - right), _at(soft, y + down, x + right)
        if SUMMIT * max(before, after) > here:
            return False
        fall = (2 * here - before - after) / (down * down + right * right)
        if fall > steepest:
            steepest, is_top = fall, here >= max(before, after)
    return is_top


@kernel
def _measure(
    flat: np.ndarray, soft: np.ndarray, places: np.ndarray, traits: np.ndarray, colours: np.ndarray
) -> np.ndarray:
    middle, courses = flat[len(flat) // 2], np.zeros(len(places), np.uint8)
    for spot in range(len(places)):
        y, x = places[spot, 0], places[spot, 1]
        depth, width, along = soft[y, x], np.inf, 0
        for number in range(len(DIRECTIONS)):
            down, right = DIRECTIONS[number]
            span = _to_half(soft, y, x, down, right) + _to_half(soft, y, x, -down, -right)
            span *= np.sqrt(down * down + right * right)
            if span < width:
                width, along = span, number ^ 1
        down, right = DIRECTIONS[along]
        roughness = 0.0
        for step in range(-1, 2):
            row, column = y + step * down, x + step * right
            sides = _at(middle, row - down, column - right) + _at(
                middle, row + down, column + right
            )
            roughness += abs(_at(middle, row, column) - sides / 2)
        level, upright = _run(soft, y, x, 0, 1), _run(soft, y, x, 1, 0)
        run = max(level, upright)
        if run == RUN and level != upright:
            courses[spot] = ALONG_ROW if level > upright else ALONG_COLUMN
        traits[spot, STRENGTH], traits[spot, WIDTH] = depth, width
        traits[spot, TEXTURE] = roughness / (3 * WHITE * depth)
        traits[spot, STRAIGHTNESS] = (run / RUN) ** 2
        for channel in range(3):  # Over 5 × 5, since scanners and JPEG smear colour.
            plane, total = flat[min(channel, len(flat) - 1)], np.float32(0)
            for row in range(y - 2, y + 3):
                for column in range(x - 2, x + 3):
                    total += WHITE - _at(plane, row, column)
            colours[spot, channel] = total
    return courses


@inlined
def _to_half(soft: np.ndarray, y: int, x: int, down: int, right: int) -> float:
    """The steps that it takes to fall to half the darkness."""
    half, last = soft[y, x] / 2, soft[y, x]
    for step in range(1, HALF_WIDTH + 1):
        here = _at(soft, y + step * down, x + step * right)
        if here < half:
            return step - (half - here) / (last - here)
        last = here
    return HALF_WIDTH


@inlined
def _run(soft: np.ndarray, y: int, x: int, down: int, right: int) -> int:
    """How far the stroke goes on along a row or a column. It may drift, as on a skewed page."""
    least, length = RUN_DEPTH * soft[y, x], 0
    for sign in (-1, 1):
        drift = 0
        for step in range(2, RUN + 1, 2):
            row, column = y + sign * step * down, x + sign * step * right
            if length == RUN or not (0 <= row < soft.shape[0] and 0 <= column < soft.shape[1]):
                break
            if _at(soft, row + drift * right, column + drift * down) < least:
                before = _at(soft, row + (drift - 1) * right, column + (drift - 1) * down)
                after = _at(soft, row + (drift + 1) * right, column + (drift + 1) * down)
                drift += 1 if after > before else -1
                if max(before, after) < least or 12 * abs(drift) > step:
                    break
            length += 2
    return length


@kernel
def _pooled(
    traits: np.ndarray, places: np.ndarray, cells: np.ndarray, gains: np.ndarray
) -> np.ndarray:
    """Each spot's mean with those nearby that are like it, so that a crossing stroke has no say."""
    pooled, weights = traits.copy(), np.ones(len(traits), np.float32)
    for spot in range(len(traits)):
        row, column = places[spot, 0] // CELL, places[spot, 1] // CELL
        left, right = max(column - POOL_RADIUS, 0), min(column + POOL_RADIUS + 1, cells.shape[1])
        for y in range(row, min(row + POOL_RADIUS + 1, cells.shape[0])):
            for x in range(left, right):
                other = cells[y, x]
                if other > spot:
                    weight = np.float32(1)
                    for k in range(TRAITS):
                        weight -= ((traits[spot, k] - traits[other, k]) * gains[k]) ** 2
                    if weight > 0:
                        weights[spot] += weight
                        weights[other] += weight
                        for k in range(TRAITS):
                            pooled[spot, k] += weight * traits[other, k]
                            pooled[other, k] += weight * traits[spot, k]
    for spot in range(len(traits)):
        for k in range(TRAITS):
            pooled[spot, k] /= weights[spot]
    return pooled
