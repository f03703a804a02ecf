"""Measurements of strokes, one in each small cell that holds the middle of a stroke."""

from __future__ import annotations

import numpy as np

from streamseg.documents.inks.colour import WHITE, hue_of
from streamseg.geometry import Grid
from streamseg.jit import inlined, kernel

CELL = 8
PATCH = 3  # Hue is summed over 3 × 3 patches of this side, since scanners and JPEG smear colour.
NEARBY = 2  # cells
ALIKE_HUE, ALIKE_DEPTH = 0.06, 1.22  # Marks that differ less than this may be of one stroke.
LONGEST_PROFILE = 10  # pixels to each side of a mark
OFF_CENTRE = 1.1  # Beside a pixel this much darker, a pixel is on the edge of a stroke.
FOOT = 0.15  # of a mark's depth: where its profile ends
FAINTEST = 0.02
MIXED, CROSSED = 0.05, 0.1  # the spread of hue beside another ink, and at a plain crossing
CROSSED_SHARE = 0.02  # of a window's marks
STEADY = 2  # like marks nearby, for a mark to speak for an ink
EDGE_PER_BLUR = 2.0  # A stroke's edge, in the σ of the scanner's blur.
# A line's width as scanned, in σ, and the share of its darkness that blur leaves in its middle.
# Narrower lines all look alike, so they are not corrected further.
WIDTHS, KEPT = (2.93, 3.17, 3.46, 4.19, 5.06, 6.0), (0.68, 0.79, 0.87, 0.95, 0.99, 1.0)
ACROSS = ((0, 1), (1, 0), (1, 1), (1, -1))
POOLED = np.dtype([("hue", np.float32, 2), ("depth", np.float32), ("width", np.float32)])
MARK = np.dtype(
    [
        ("y", np.int32),
        ("x", np.int32),
        ("depth", np.float32),  # the darkness, in grey, of the middle of the stroke
        ("width", np.float32),  # the area under its profile, over its depth
        ("edge", np.float32),  # its depth over the steepest step of its profile
        ("hue", np.float32, 2),
        ("mixture", np.float32),  # the spread of hue within the mark, which a crossing raises
        ("in_colour", np.bool_),  # whether the scan is
        ("alike", np.uint8),  # how many marks nearby are like it
        ("unlike", np.uint8),  # how many marks nearby are of another hue
        ("pooled", POOLED),  # averaged with the marks that are like it
    ]
)


def measure(flat: np.ndarray, strokes: np.ndarray) -> np.ndarray:
    """The marks of a window, as an array of `MARK`."""
    grey = 1 - flat.sum(axis=0, dtype=np.uint16) / np.float32(WHITE * len(flat))
    flat, strokes = np.array(flat, order="C"), np.array(strokes, bool, order="C")
    marks = _darkest_marks(flat, grey, strokes, CELL)
    if np.count_nonzero(marks["mixture"] > CROSSED) > CROSSED_SHARE * len(marks):
        marks = _purest(_darkest_marks(flat, grey, strokes, CELL // 2), strokes.shape[1])
    _pool(marks)
    return marks


def _purest(marks: np.ndarray, width: int) -> np.ndarray:
    """One for each cell. Where inks cross, its darkest pixel is a crossing, which is no ink."""
    cells = marks["y"] // CELL * width + marks["x"] // CELL
    order = np.lexsort((-marks["depth"], np.maximum(marks["mixture"], MIXED), cells))
    return marks[order[np.unique(cells[order], return_index=True)[1]]]


def _darkest_marks(
    flat: np.ndarray, grey: np.ndarray, strokes: np.ndarray, side: int
) -> np.ndarray:
    marks = np.zeros(Grid(strokes.shape, (side, side)).size, MARK)
    patches = np.zeros((len(marks), 9, 3), np.float32)
    count = _measure(flat, grey, strokes, side, marks, patches)
    marks, patches = marks[:count].copy(), patches[:count]
    marks["in_colour"] = len(flat) > 1
    marks["hue"] = hue_of(np.einsum("npc->nc", patches))
    weights = np.einsum("npc->np", patches).clip(1e-3, None) ** 2
    strays = hue_of(patches) - marks["hue"][:, None]
    marks["mixture"] = np.sqrt(np.einsum("np,npk,npk->n", weights, strays, strays) / weights.sum(1))
    return marks


def _pool(marks: np.ndarray) -> None:
    """A stroke is a run of like marks. A speck, a crossing or a letter's hairline is none."""
    own = np.column_stack([marks[field] for field in POOLED.names or ()])
    totals = own.copy()
    _compare(marks, own, totals)
    marks["pooled"] = (totals / (1 + marks["alike"][:, None])).view(POOLED)[:, 0]


def blur_of(marks: np.ndarray) -> float:
    """The σ of the scanner's blur, in pixels."""
    return float(np.median(marks["edge"])) / EDGE_PER_BLUR


def strengths_of(marks: np.ndarray, blur: float) -> np.ndarray:
    """The depths that the marks would have without the blur."""
    return np.minimum(marks["depth"] / np.interp(marks["width"] / blur, WIDTHS, KEPT), 1)


@kernel
def _compare(marks: np.ndarray, own: np.ndarray, totals: np.ndarray) -> None:
    for i in range(len(marks)):
        mark = marks[i]
        for j in range(i + 1, len(marks)):
            other = marks[j]
            down = other["y"] // CELL - mark["y"] // CELL
            if down > NEARBY:
                break
            if abs(other["x"] // CELL - mark["x"] // CELL) > NEARBY:
                continue
            across, up = mark["hue"][0] - other["hue"][0], mark["hue"][1] - other["hue"][1]
            if across * across + up * up > ALIKE_HUE**2:
                mark["unlike"] += 1
                other["unlike"] += 1
            elif 1 / ALIKE_DEPTH < mark["depth"] / other["depth"] < ALIKE_DEPTH:
                mark["alike"] += 1
                other["alike"] += 1
                for k in range(own.shape[1]):
                    totals[i, k] += own[j, k]
                    totals[j, k] += own[i, k]


@kernel
def _measure(
    flat: np.ndarray,
    grey: np.ndarray,
    strokes: np.ndarray,
    side: int,
    marks: np.ndarray,
    patches: np.ndarray,
) -> int:
    count = 0
    for top in range(0, grey.shape[0], side):
        for left in range(0, grey.shape[1], side):
            y, x, depth = _darkest(grey, strokes, top, left, side)
            if (
                depth > FAINTEST
                and _darkest(grey, strokes, y - 2, x - 2, 5)[2] < OFF_CENTRE * depth
            ):
                mark = marks[count]
                mark["y"], mark["x"], mark["depth"] = y, x, depth
                mark["width"], mark["edge"] = _profile(grey, y, x)
                _add_darkness(flat, strokes, y, x, patches[count])
                count += 1
    return count


@inlined
def _darkest(
    grey: np.ndarray, strokes: np.ndarray, top: int, left: int, side: int
) -> tuple[int, int, float]:
    row, column, depth = 0, 0, 0.0
    for y in range(max(top, 0), min(top + side, grey.shape[0])):
        for x in range(max(left, 0), min(left + side, grey.shape[1])):
            if strokes[y, x] and grey[y, x] > depth:
                row, column, depth = y, x, grey[y, x]
    return row, column, depth


@inlined
def _profile(grey: np.ndarray, y: int, x: int) -> tuple[float, float]:
    """The width and the edge of the stroke, in the direction in which it is narrowest."""
    depth, width, steepest = grey[y, x], np.inf, 1e-3
    for down, right in ACROSS:
        area, length = depth, np.sqrt(down * down + right * right)
        for side in (-1, 1):
            last = depth
            for step in range(1, LONGEST_PROFILE + 1):
                row, column = y + side * step * down, x + side * step * right
                if not (0 <= row < grey.shape[0] and 0 <= column < grey.shape[1]):
                    break
                here = grey[row, column]
                if last < FOOT * depth or (here > last and last < depth / 2):
                    break
                area, steepest, last = area + here, max(steepest, (last - here) / length), here
        width = min(width, area * length / depth)
    return width, depth / steepest


@inlined
def _add_darkness(
    flat: np.ndarray, strokes: np.ndarray, y: int, x: int, patches: np.ndarray
) -> None:
    """Over the stroke around a pixel, and the ground that touches it."""
    bottom, right, reach = strokes.shape[0] - 1, strokes.shape[1] - 1, 3 * PATCH // 2
    for row in range(max(y - reach, 0), min(y + reach, bottom) + 1):
        for column in range(max(x - reach, 0), min(x + reach, right) + 1):
            beside = strokes[row, max(column - 1, 0)] | strokes[row, min(column + 1, right)]
            above = strokes[max(row - 1, 0), column] | strokes[min(row + 1, bottom), column]
            if strokes[row, column] | beside | above:
                patch = 3 * ((row - y + reach) // PATCH) + (column - x + reach) // PATCH
                for channel in range(3):
                    level = flat[min(channel, len(flat) - 1), row, column]
                    patches[patch, channel] += (WHITE - level) * (1 / WHITE)
