"""Chooses, for each class, a place where it can be seen at full resolution."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from streamseg.engine.tile_pass import Tile, TilePass
from streamseg.geometry import Box, Shape

CROP = (288, 384)


class Spot(NamedTuple):
    """A pixel of a class."""

    row: int
    column: int

    def crop(self, image: Shape) -> Box:
        top, left = (
            max(0, min(place - side // 2, size - side))
            for place, side, size in zip(self, CROP, image, strict=True)
        )
        return Box(top, left, top + CROP[0], left + CROP[1]) & Box.of(image)


def spots_in(overview: np.ndarray, step: int, labels: Iterable[int]) -> dict[int, Spot]:
    """For the classes in `labels[::step, ::step]`: where each is plentiful, among others."""
    cell = [max(4, side // step // 2) for side in CROP]
    starts = [np.arange(0, size, side) for size, side in zip(overview.shape, cell, strict=True)]
    sizes = np.outer(*(np.diff(s, append=n) for s, n in zip(starts, overview.shape, strict=True)))
    taken = np.zeros(sizes.shape, bool)
    spots = {}
    for label in labels:
        members = overview == label
        counts = np.add.reduceat(members, starts[1], 1, np.int32)
        counts = np.add.reduceat(counts, starts[0], 0)
        # Edges between classes show more than the inside of one, and a new place than an old one.
        edges = np.add.reduceat(members != np.roll(members, 1, 1), starts[1], 1, np.int32)
        edges = np.add.reduceat(edges, starts[0], 0)
        merits = np.sqrt(edges * np.minimum(counts, sizes - counts)) + (counts > 0)
        best = np.unravel_index(np.argmax(np.where(taken, merits / 8, merits)), merits.shape)
        if counts[best]:
            taken[max(0, best[0] - 2) : best[0] + 3, max(0, best[1] - 2) : best[1] + 3] = True
            top, left = starts[0][best[0]], starts[1][best[1]]
            row, column = _central(members[top : top + cell[0], left : left + cell[1]])
            spots[label] = Spot(int(top + row) * step, int(left + column) * step)
    return spots


def search(tile_pass: TilePass, scale: int, labels: Iterable[int]) -> dict[int, Spot]:
    """Look for classes in labels that are `scale` times reduced, until all are found."""
    wanted = sorted(labels)
    spots: dict[int, Spot] = {}

    def take(found: dict[int, Spot]) -> None:
        for label, (row, column) in found.items():
            spots.setdefault(label, Spot(row * scale, column * scale))
        if len(spots) == len(wanted):
            raise _AllFound

    if wanted:
        with suppress(_AllFound):
            tile_pass.map("finding rare classes", partial(_first_spots, wanted), take)
    return spots


class _AllFound(Exception):
    pass


def _first_spots(labels: list[int], tiles: Iterable[Tile]) -> dict[int, Spot]:
    spots: dict[int, Spot] = {}
    for tile in tiles:
        for label in labels:
            if label not in spots and (members := tile.pixels[..., 0] == label).any():
                row, column = _central(members)
                spots[label] = Spot(tile.box.top + row, tile.box.left + column)
    return spots


def _central(members: np.ndarray) -> list[int]:
    places = np.argwhere(members)
    return places[np.abs(places - np.median(places, axis=0)).sum(axis=1).argmin()].tolist()
