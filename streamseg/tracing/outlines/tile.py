"""From a tile's ranks to the chains of its outlines."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from streamseg.geometry import Box, Shape
from streamseg.tracing.chains import Chains
from streamseg.tracing.columns import OUTSIDE

HALO = 1
PIXEL_BYTES = 24
MOST_CRACKS = 100_000  # A block with more is traced in halves, which bounds its memory.
CRACK_BYTES = 340  # as arcs, as two chains, and as these are stored
WIDEST_GATE = 0.998  # Outlines stay just clear of pixels' centres, and so of each other.
GATE_ERROR = math.sqrt(0.5)  # the farthest that this lets them stray from the pixels' edges


def is_exact(tolerance: float) -> bool:
    """Whether even cutting one pixel's corner would stray too far."""
    return tolerance <= GATE_ERROR / 2


def outlines(
    ranks: np.ndarray, outer: Box, box: Box, image: Shape, tolerance: float
) -> Iterator[Chains]:
    """`ranks` covers `outer`. A tile has the corners above and left of its pixels, and the last
    tiles have those on the image's edge too."""
    bottom, right = box.bottom + (box.bottom == image[0]), box.right + (box.right == image[1])
    wanted = Box(box.top - 1, box.left - 1, bottom, right)
    block, known = np.full(wanted.shape, OUTSIDE, np.uint16), wanted & outer
    block[known.within(wanted)] = ranks[known.within(outer)]
    return _traced(block, (box.left, box.top), image[1], tolerance)


def _traced(
    block: np.ndarray, origin: tuple[int, int], image_width: int, tolerance: float
) -> Iterator[Chains]:
    east, below = np.zeros(block.shape, bool), block[1:] != block[:-1]
    np.not_equal(block[:, 1:], block[:, :-1], out=east[:, :-1])
    if np.count_nonzero(east) + np.count_nonzero(below) > MOST_CRACKS:
        half = len(block) // 2
        yield from _traced(block[: half + 1], origin, image_width, tolerance)
        yield from _traced(block[half:], (origin[0], origin[1] + half), image_width, tolerance)
    else:
        cracks = np.flatnonzero(east), np.flatnonzero(below)
        yield _chains(block, *cracks, origin, image_width, tolerance)


def _chains(
    block: np.ndarray,
    uprights: np.ndarray,
    levels: np.ndarray,
    origin: tuple[int, int],
    image_width: int,
    tolerance: float,
) -> Chains:
    from streamseg.tracing.outlines import arc_kernel, coarse_kernel

    ranks, stride, cracks = block.reshape(-1), block.shape[1], len(uprights) + len(levels)
    gate = -1.0 if is_exact(tolerance) else min(2 * tolerance / GATE_ERROR - 1, WIDEST_GATE)
    owners = np.full((block.size if cracks else 0, 2), -1, np.int32)
    points, starts = np.empty((3 * cracks, 2), np.int32), np.empty(cracks + 1, np.int32)
    sides = np.empty((2 * cracks, arc_kernel.SIDE_COLUMNS), np.uint16)
    arcs = arc_kernel.find_arcs(
        ranks, stride, uprights, levels, gate, owners, points, starts, sides
    )
    starts, sides = starts[: arcs + 1], sides[: 2 * arcs]
    if tolerance > 1:
        on_edge = (sides[:, arc_kernel.RANK] == OUTSIDE).reshape(-1, 2).any(axis=1)
        coarse_kernel.coarsen(points, starts, on_edge, block.shape, tolerance - GATE_ERROR)
    parents = np.arange(2 * arcs + 2, dtype=np.int32)
    arc_kernel.find_regions(ranks, stride, uprights, owners, parents)
    chains, column = Chains.room(len(parents), 2 * starts[-1]), block[:, 0].copy()
    return chains.first(
        arc_kernel.make_chains(points, starts, sides, parents, column, origin, image_width, *chains)
    )
