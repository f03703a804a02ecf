"""Chooses, for each class, places where it can be seen at full resolution."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from streamseg.engine.tile_pass import Tile, TilePass
from streamseg.geometry import Box, Shape

CROP = (288, 384)
DOUBTED = 0.02  # the weight of a place at the edge of the image or of the page
SEEN = 0.25  # and of one that another close-up shows
TYPICAL = (0.5, 0.7)  # quantiles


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


def spots_in(
    overview: np.ndarray, step: int, labels: Iterable[int], outside: int
) -> dict[int, list[Spot]]:
    """For the classes in `labels[::step, ::step]`: a typical place, and then the busiest.

    The busiest alone would often be an artefact, such as speckle or the shadow at a page's edge.
    """
    cell = [max(4, side // step // 2) for side in CROP]
    starts = [np.arange(0, size, side) for size, side in zip(overview.shape, cell, strict=True)]

    def counted(pixels: np.ndarray) -> np.ndarray:
        return np.add.reduceat(np.add.reduceat(pixels, starts[1], 1, np.int32), starts[0], 0)

    sizes, trust = (
        counted(np.ones_like(overview, bool)),
        np.where(counted(overview == outside), DOUBTED, 1),
    )
    trust[[0, -1]] = trust[:, [0, -1]] = DOUBTED
    spots: dict[int, list[Spot]] = {}
    for label in labels:
        members = overview == label
        counts, edges = counted(members), counted(members != np.roll(members, 1, 1))
        # Edges between classes show more than the inside of one.
        merits = np.sqrt(edges * np.minimum(counts, sizes - counts)) + (counts > 0)
        for choose in (_typical, _busiest):
            if not merits.any():
                break
            row, column = np.unravel_index(choose(merits, trust), merits.shape)
            around = np.s_[max(0, row - 2) : row + 3, max(0, column - 2) : column + 3]
            merits[around] = 0
            trust[around] *= SEEN
            top, left = starts[0][row], starts[1][column]
            down, across = _central(members[top : top + cell[0], left : left + cell[1]])
            spot = Spot(int(top + down) * step, int(left + across) * step)
            spots.setdefault(label, []).append(spot)
    return spots


def _typical(merits: np.ndarray, trust: np.ndarray) -> int:
    """The most trusted of the cells that lie in the middle, when the class is ranked by merit."""
    order = np.argsort(merits, axis=None, kind="stable")
    weights = np.cumsum((merits * trust).flat[order])
    low, high = weights.searchsorted(weights[-1] * np.array(TYPICAL))
    return int(order[low + trust.flat[order[low : high + 1]].argmax()])


def _busiest(merits: np.ndarray, trust: np.ndarray) -> int:
    return int(np.argmax(merits * trust))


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
