"""Finds the values of black and white, for an image that does not state them.

The range always holds every tone of the image, and depends on nothing but its pixels.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from streamseg.engine.levels import Range
from streamseg.engine.tile_pass import Tile, TilePass
from streamseg.geometry import Box, Shape
from streamseg.store.checkpoints import Totals

SAMPLE_WINDOWS, SAMPLE_SIDE = 8, 128  # along each side
STRAYS = 64  # So few pixels of floats, far from all the others, are faults of the sensor.
FAR = 50  # times the span of the others
USUAL_NODATA, LARGEST = (-9999, -99999), 1e30  # Such values are no tones, even if undeclared.
USUAL_BITS = (8, 10, 12, 14, 16, 24, 32)
USUAL_FLOAT_WHITES, OVERSHOOT = (1, 255, 4095, 65535), 0.15


class _Seen(NamedTuple):
    lowest: np.ndarray  # the least few values, in order
    highest: np.ndarray  # the greatest few, negated
    bits: np.ndarray  # those that any whole number has set
    unlike_bytes: np.ndarray  # whether any value is not one byte written twice


def find_range(tile_pass: TilePass, own_white: bool) -> Range:
    """With `own_white`, no depth is guessed: white is the image's own lightest value."""
    dtype, count = tile_pass.header.dtype, STRAYS * tile_pass.channels + 1
    look, join = partial(_look, count), partial(_join, count)
    if dtype.kind != "f":  # Most such images fill their type, which a sample shows at once.
        parts: list[Totals] = []
        tile_pass.map(
            "sampling", look, parts.append, boxes=_windows(tile_pass.header.shape), run=16
        )
        seen = _Seen(*join(*parts))
        sampled = likely_range(dtype, seen.lowest.min(initial=0), -seen.highest.min(initial=0))
        if is_whole_type(dtype, sampled):
            return sampled
    return _range_of(dtype, _Seen(*tile_pass.reduce("finding the range", look, join)), own_white)


def is_whole_type(dtype: np.dtype, value_range: Range) -> bool:
    if dtype.kind == "f":
        return sorted(value_range) == [0, 1]
    return sorted(value_range) == [np.iinfo(dtype).min, np.iinfo(dtype).max]


def guess_in_words(dtype: np.dtype, value_range: Range) -> tuple[str, ...]:
    """A flag for a found range that the image's type does not settle."""
    black, white = sorted(value_range)
    if is_whole_type(dtype, value_range):
        return ()
    if black == 0 and (bits := np.log2(white + 1)) in USUAL_BITS:
        return (f"taken as {bits:.0f}-bit",)
    return ("range taken from its values",)


def likely_range(dtype: np.dtype, least: float, most: float) -> Range:
    """The usual range that values with these extremes come from, else the extremes."""
    if dtype.kind == "f":
        # Filtering overshoots a little. Data that fills little of a usual range is not in it.
        for white in USUAL_FLOAT_WHITES:
            fills = most > white / 8 or least == most
            if fills and least >= -OVERSHOOT * white and most <= (1 + OVERSHOOT) * white:
                return min(0, least), max(white, most)
    elif dtype.kind == "i" and (dtype.itemsize == 1 or least < np.iinfo(dtype).min / 8):
        return np.iinfo(dtype).min, np.iinfo(dtype).max
    elif least >= 0:
        white = next((2**bits - 1 for bits in USUAL_BITS if most < 2**bits), np.iinfo(dtype).max)
        return 0, min(white, np.iinfo(dtype).max)
    return (least, most) if least < most else (least - 1, least + 1)


def _range_of(dtype: np.dtype, seen: _Seen, own_white: bool) -> Range:
    if not seen.lowest.size:  # Nothing is valid.
        return likely_range(dtype, 0, 0)
    least, most = float(seen.lowest[0]), -float(seen.highest[0])
    if dtype.kind == "f" and (low := float(seen.lowest[-1])) < (high := -float(seen.highest[-1])):
        far = FAR * max(high - low, abs(high), abs(low))
        least = float(seen.lowest[seen.lowest >= low - far][0])
        most = -float(seen.highest[-seen.highest <= high + far][0])
    found = likely_range(dtype, least, most)
    if dtype.kind != "u" or is_whole_type(dtype, found) or not most:
        return found
    step = int(seen.bits) & -int(seen.bits)  # Every value is a multiple of this.
    if dtype == np.uint16 and (not seen.unlike_bytes or step > 255):  # It was an 8-bit picture.
        return 0, 65535 if not seen.unlike_bytes else 255 * 256
    return (0, max(most, 255 * step)) if own_white else found


def _windows(shape: Shape) -> Iterator[Box]:
    rows, columns = (
        np.unique(
            np.linspace(
                0, max(0, side - SAMPLE_SIDE), min(SAMPLE_WINDOWS, 1 + side // SAMPLE_SIDE)
            ).astype(int)
        ).tolist()
        for side in shape
    )
    for top in rows:
        yield from (
            Box(top, left, top + SAMPLE_SIDE, left + SAMPLE_SIDE) & Box.of(shape)
            for left in columns
        )


def _look(count: int, tiles: Iterable[Tile]) -> Totals:
    seen = _Seen(np.zeros(0), np.zeros(0), np.zeros((), np.int64), np.zeros((), bool))
    for tile in tiles:
        values = (tile.pixels if tile.valid is None else tile.pixels[tile.valid]).ravel()
        if values.size and (values.min() <= max(USUAL_NODATA) or float(values.max()) >= LARGEST):
            wide = values.astype(float)
            values = values[(np.abs(wide) < LARGEST) & ~np.isin(wide, USUAL_NODATA)]
        if not values.size:
            continue
        if values.dtype.kind == "f":  # Few values can still be among the extremes.
            is_full = seen.lowest.size == count
            low = values[values < seen.lowest[-1]] if is_full else values
            high = values[values > -seen.highest[-1]] if is_full else values
            part = seen._replace(lowest=low.astype(float), highest=-high.astype(float))
        else:
            bits = np.bitwise_or.reduce(values).astype(np.int64)
            unlike = values.dtype != np.uint16 or seen.unlike_bytes or np.any(values % 257)
            part = _Seen(
                np.array([values.min()], float),
                -np.array([values.max()], float),
                bits,
                np.asarray(unlike),
            )
        seen = _Seen(*_join(count, seen, part))
    return seen


def _join(count: int, *parts: Totals) -> Totals:
    lowest, highest, bits, unlike_bytes = zip(*parts, strict=True)

    def least_few(lists: tuple[np.ndarray, ...]) -> np.ndarray:
        values = np.concatenate(lists)
        return np.sort(np.partition(values, count)[:count] if values.size > count else values)

    return _Seen(
        least_few(lowest),
        least_few(highest),
        np.bitwise_or.reduce(bits),
        np.asarray(np.any(unlike_bytes)),
    )
