"""Shrinks an image in one pass. The picture does not depend on the tiling."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from streamseg.engine.plan import Demand
from streamseg.engine.tile_pass import Tile, TilePass
from streamseg.geometry import Box, Shape, ceil_div, round_up
from streamseg.readers import Patch

Paint = Callable[[Patch], np.ndarray]  # to rows × columns × channels of small whole numbers
SAMPLES = 4  # along each side of a pixel of the picture; more would cost as much as decoding
TILE_PIXEL_BYTES = 16
PICTURE_PIXEL_BYTES = 12  # the sums, the parts on their way to them, and the picture


def step_for(shape: Shape, side: int) -> int:
    """The least reduction that fits an image into a square."""
    return ceil_div(max(shape), side)


def shrinking_demand(side: int, held_bytes: int = 0) -> Demand:
    shared = PICTURE_PIXEL_BYTES * side**2 + held_bytes
    return Demand(pixel_bytes=TILE_PIXEL_BYTES, shared_bytes=shared)


def as_rgb(patch: Patch) -> np.ndarray:
    """Levels as 8-bit colours, by the rule of the swatches. Invalid pixels are white."""
    pixels = patch.pixels[..., :3]
    if pixels.dtype != np.uint8:
        pixels = (pixels >> 8).astype(np.uint8)
    if pixels.shape[2] == 2:
        pixels = pixels.mean(axis=2, keepdims=True).astype(np.uint8)
    if pixels.shape[2] == 1:
        pixels = pixels.repeat(3, axis=2)
    return pixels if patch.valid is None else np.where(patch.valid[..., None], pixels, 255)


def in_palette(palette: np.ndarray, patch: Patch) -> np.ndarray:
    return palette.take(patch.pixels[..., 0], axis=0)


def block_means(pixels: np.ndarray, side: int) -> np.ndarray:
    """The mean of each block of 8-bit pixels, up to 16 a side. The edges fill partial blocks."""
    if side == 1:
        return pixels
    if any(margins := [-size % side for size in pixels.shape[:2]]):
        pixels = np.pad(pixels, [*((0, margin) for margin in margins), (0, 0)], "edge")
    rows = pixels.reshape(len(pixels) // side, side, -1).sum(axis=1, dtype=np.uint16)
    blocks = rows.reshape(len(rows), -1, side, pixels.shape[2])
    sums = reduce(np.add, (blocks[:, :, column] for column in range(side)))
    return ((sums + side**2 // 2) // side**2).astype(np.uint8)


def shrink(tile_pass: TilePass, stage: str, step: int, paint: Paint = as_rgb) -> np.ndarray:
    """An RGB picture, each pixel of which is the mean of samples from `step` × `step`."""
    samples = min(step, SAMPLES)
    sums = _summed(tile_pass, stage, step, samples, paint, channels=3)
    sums += samples**2 // 2
    sums //= samples**2
    return sums.astype(np.uint8)


def every_nth(tile_pass: TilePass, stage: str, step: int) -> np.ndarray:
    """`labels[::step, ::step]`."""
    return _summed(tile_pass, stage, step, 1, _as_stored, channels=1)[..., 0]


class _Axis(NamedTuple):
    places: np.ndarray  # of the samples in the image
    samples: int  # for each pixel of the picture

    @classmethod
    def of(cls, size: int, step: int, samples: int) -> _Axis:
        places = np.arange(ceil_div(size, step) * samples) * step // samples
        return cls(np.minimum(places, size - 1), samples)

    def between(self, start: int, stop: int) -> tuple[np.ndarray, int]:
        """The places in a stretch, counted from its start, and the number of the first."""
        first, last = self.places.searchsorted((start, stop)).tolist()
        return self.places[first:last] - start, first


def _summed(
    tile_pass: TilePass, stage: str, step: int, samples: int, paint: Paint, channels: int
) -> np.ndarray:
    down, across = (_Axis.of(size, step, samples) for size in tile_pass.header.shape)
    sums = np.zeros(
        (len(down.places) // samples, len(across.places) // samples, channels), np.uint16
    )

    def add(parts: list[tuple[Box, np.ndarray]]) -> None:
        for box, part in parts:
            sums[box.slices] += part

    tile_pass.map(stage, partial(_parts, down, across, paint), add)
    return sums


def _parts(
    down: _Axis, across: _Axis, paint: Paint, tiles: Iterable[Tile]
) -> list[tuple[Box, np.ndarray]]:
    parts, samples = [], down.samples
    for tile in tiles:
        rows, first_row = down.between(tile.box.top, tile.box.bottom)
        columns, first_column = across.between(tile.box.left, tile.box.right)
        valid = None if tile.valid is None else tile.valid.take(rows, 0).take(columns, 1)
        painted = paint(Patch(tile.pixels.take(rows, 0).take(columns, 1), valid))
        # A pixel of the picture may straddle tiles. Zeros stand in for the others' samples.
        (top, above), (left, before) = divmod(first_row, samples), divmod(first_column, samples)
        height, width = above + len(rows), before + len(columns)
        block = np.zeros(
            (round_up(height, samples), round_up(width, samples), painted.shape[2]), np.uint16
        )
        block[above:height, before:width] = painted
        for _ in "yx":
            block = reduce(np.add, (block[n::samples] for n in range(samples))).swapaxes(0, 1)
        parts.append((Box(top, left, top + block.shape[0], left + block.shape[1]), block))
    return parts


def _as_stored(patch: Patch) -> np.ndarray:
    return patch.pixels
