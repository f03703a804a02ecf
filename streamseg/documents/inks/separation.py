"""Which inks lie on each stroke pixel of a tile."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from streamseg.documents.inks.features import features_of, recipes_of
from streamseg.documents.inks.fringes import clear_fringes
from streamseg.documents.inks.ink import Ink
from streamseg.documents.inks.links import ALIGNMENT, pyramid
from streamseg.documents.inks.network import PRESENT, TOPMOST, logits_of
from streamseg.documents.inks.plain import plain_inks
from streamseg.geometry import Box, round_up
from streamseg.jit import kernel

HALO = 32
WORKING_BYTES = 32 << 20  # beside the whole tile's planes, of about ten bytes a pixel
PIXEL_BYTES, NODE_BYTES = 16, 120  # while a block is worked on
STATE_BYTES = 270  # for each ink of each node
SURE = 2.8  # the logit that keeps a pixel on the side of a stroke

_recipes_of = lru_cache(maxsize=4)(recipes_of)  # Every tile of a page needs the same.


def separate(
    flat: np.ndarray, strokes: np.ndarray, inks: Sequence[Ink]
) -> tuple[np.ndarray, np.ndarray]:
    """The topmost ink of each stroke pixel, from 1, and a bit set of all the inks on it.

    On a page with several inks, the set is empty on the fringe that blur adds to a stroke, so that
    each ink's lines have their true width. Everywhere else it holds the topmost ink.

    A pixel's result depends only on what lies within `HALO` of the aligned cell that holds it.
    """
    if len(inks) < 2:
        return strokes.astype(np.uint8), strokes.astype(np.uint16)
    from scipy import ndimage

    flat, strokes = np.array(flat, order="C"), np.array(strokes, bool, order="C")
    plain = plain_inks(flat, strokes, inks)
    top = _spread(plain, strokes.shape) * strokes
    bits = np.left_shift(top > 0, top - 1, dtype=np.uint16)
    doubtful, empty = strokes & (top == 0), np.zeros_like(strokes)
    # Strokes beyond the network's reach of any doubt cannot change its answers.
    cells = np.zeros(plain.shape, bool)
    cells[
        *(place // ALIGNMENT for place in np.divmod(np.flatnonzero(doubtful), strokes.shape[1]))
    ] = True
    nodes = strokes & _spread(
        ndimage.maximum_filter(cells, 2 * HALO // ALIGNMENT + 1), strokes.shape
    )
    for block in _blocks(doubtful, nodes, len(inks)):
        outer = block.with_halo(HALO, nodes.shape)
        levels = pyramid(nodes[outer.slices])
        features = features_of(flat[:, *outer.slices], levels[0].places, _recipes_of(tuple(inks)))
        places = levels[0].places + np.array([outer.top, outer.left], np.int32)
        _decide(logits_of(features, levels), places, tuple(block), doubtful, top, bits, empty)
        del levels, features, places  # before the next block's are made
    if sum(ink.depths is not None for ink in inks) > 1:  # A model's further inks change no stroke.
        depths = np.array([ink.darkness.mean() for ink in inks])
        clear_fringes(flat, top, depths, doubtful, empty, bits)
    return top, bits


def _spread(cells: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return cells.repeat(ALIGNMENT, 1)[:, : shape[1]].repeat(ALIGNMENT, 0)[: shape[0]]


def _blocks(doubtful: np.ndarray, nodes: np.ndarray, inks: int) -> Iterator[Box]:
    """Boxes that hold the doubtful pixels, each small enough for the working memory."""
    pending = [Box.of(nodes.shape)]
    while pending:
        block = pending.pop()
        if doubtful[block.slices].any():
            held = nodes[block.with_halo(HALO, nodes.shape).slices]
            needed = np.count_nonzero(held) * (NODE_BYTES + STATE_BYTES * inks)
            if held.size * PIXEL_BYTES + needed > WORKING_BYTES and max(block.shape) > ALIGNMENT:
                pending += _halves(block)
            else:
                yield block


def _halves(block: Box) -> list[Box]:
    height, width = block.shape
    if height >= width:
        middle = block.top + round_up(height // 2, ALIGNMENT)
        return [block._replace(bottom=middle), block._replace(top=middle)]
    middle = block.left + round_up(width // 2, ALIGNMENT)
    return [block._replace(right=middle), block._replace(left=middle)]


@kernel
def _decide(
    logits: np.ndarray,
    places: np.ndarray,
    block: tuple[int, int, int, int],
    doubtful: np.ndarray,
    top: np.ndarray,
    bits: np.ndarray,
    empty: np.ndarray,
) -> None:
    first_row, first_column, bottom, right = block
    for node in range(len(places)):
        y, x = places[node, 0], places[node, 1]
        if first_row <= y < bottom and first_column <= x < right and doubtful[y, x]:
            topmost, present, surest = 0, 0, -np.inf
            for ink in range(logits.shape[1]):
                present |= (logits[node, ink, PRESENT] > 0) << ink
                surest = max(surest, logits[node, ink, PRESENT])
                if logits[node, ink, TOPMOST] > logits[node, topmost, TOPMOST]:
                    topmost = ink
            top[y, x], bits[y, x] = 1 + topmost, present | 1 << topmost
            empty[y, x] = surest < SURE
