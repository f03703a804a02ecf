"""Which inks lie on each stroke pixel of a tile."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from streamseg.documents.inks.features import features_of, recipes_of
from streamseg.documents.inks.fringes import clear_fringes, is_printed_in_colours
from streamseg.documents.inks.ink import Ink
from streamseg.documents.inks.links import ALIGNMENT, pyramid
from streamseg.documents.inks.network import LOGIT_UNIT, PRESENT, TOPMOST, logits_of
from streamseg.documents.inks.plain import plain_inks
from streamseg.documents.morphology import dilated
from streamseg.geometry import Box, round_up
from streamseg.jit import kernel

HALO = 16  # Strokes further off hardly change the network's answer.
WORKING_BYTES = 26 << 20  # beside the whole tile's planes, of about ten bytes a pixel
PIXEL_BYTES, NODE_BYTES = 16, 120  # while a block is worked on
STATE_BYTES = 200  # for each ink of each node
SURE = 2.8  # the logit that keeps a pixel on the side of a stroke

_recipes_of = lru_cache(maxsize=4)(recipes_of)  # Every tile of a page needs the same.


def separate(
    flat: np.ndarray, strokes: np.ndarray, inks: Sequence[Ink], wanted: Box | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The topmost ink of each stroke pixel, from 1, and a bit set of all the inks on it.

    On a page with inks of several colours, the set is empty on the fringe that blur adds to a
    stroke, so that each ink's lines have their true width. Elsewhere it holds the topmost ink.

    Only the `wanted` part is worked out, if one is given. It starts on an aligned cell.
    """
    if len(inks) < 2:
        return strokes.astype(np.uint8), strokes.astype(np.uint16)
    flat, strokes = np.require(flat, None, ["C", "W"]), np.require(strokes, bool, ["C", "W"])
    plain = plain_inks(flat, strokes, inks)
    top, bits = np.empty(strokes.shape, np.uint8), np.empty(strokes.shape, np.uint16)
    doubtful, cells = np.empty_like(strokes), np.zeros(plain.shape, bool)
    _take_plain(strokes, plain, top, bits, doubtful, cells)
    wanted, empty = wanted or Box.of(strokes.shape), np.zeros_like(strokes)
    asked = np.zeros_like(cells)
    asked[wanted.reduced(ALIGNMENT).slices] = True
    nodes = strokes & _spread(dilated(cells & asked, HALO // ALIGNMENT), strokes.shape)
    for block in _blocks(wanted, doubtful, nodes, len(inks)):
        outer = block.with_halo(HALO, nodes.shape)
        levels = pyramid(nodes[outer.slices])
        features = features_of(flat[:, *outer.slices], levels[0].places, _recipes_of(tuple(inks)))
        places = levels[0].places + np.array([outer.top, outer.left], np.int32)
        _decide(logits_of(features, levels), places, tuple(block), doubtful, top, bits, empty)
        del levels, features, places  # before the next block's are made
    if is_printed_in_colours(inks):
        depths = np.array([ink.darkness.mean() for ink in inks])
        clear_fringes(flat, top, depths, doubtful, empty, bits)
    return top, bits


def _spread(cells: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return cells.repeat(ALIGNMENT, 1)[:, : shape[1]].repeat(ALIGNMENT, 0)[: shape[0]]


def _blocks(wanted: Box, doubtful: np.ndarray, nodes: np.ndarray, inks: int) -> Iterator[Box]:
    """Boxes that hold the doubtful pixels, each small enough for the working memory."""
    pending = [wanted]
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
def _take_plain(
    strokes: np.ndarray,
    plain: np.ndarray,
    top: np.ndarray,
    bits: np.ndarray,
    doubtful: np.ndarray,
    cells: np.ndarray,
) -> None:
    """Give strokes the `plain` ink of their cell. The rest are `doubtful`, as are their `cells`."""
    height, width = strokes.shape
    owners, owned = np.empty(width, np.uint8), np.empty(width, np.uint16)
    columns = np.empty(width, np.bool_)
    for row in range(len(plain)):
        for x in range(width):
            owners[x] = plain[row, x // ALIGNMENT]
            owned[x], columns[x] = 1 << owners[x] >> 1, False
        for y in range(row * ALIGNMENT, min((row + 1) * ALIGNMENT, height)):
            inked, numbers, sets, doubted = strokes[y], top[y], bits[y], doubtful[y]
            for x in range(width):
                numbers[x], sets[x] = owners[x] * inked[x], owned[x] * inked[x]
            for x in range(width):
                doubted[x] = inked[x] & (owners[x] == 0)
                columns[x] |= doubted[x]
        for x in range(width):
            cells[row, x // ALIGNMENT] |= columns[x]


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
            topmost, present, surest = 0, 0, 0
            for ink in range(logits.shape[1]):
                present |= (logits[node, ink, PRESENT] > 0) << ink
                surest = max(surest, logits[node, ink, PRESENT])
                if logits[node, ink, TOPMOST] > logits[node, topmost, TOPMOST]:
                    topmost = ink
            top[y, x], bits[y, x] = 1 + topmost, present | 1 << topmost
            empty[y, x] = surest < SURE * LOGIT_UNIT
