"""Which inks lie on each stroke pixel of a tile."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from streamseg.documents.inks.features import features_of, recipes_of
from streamseg.documents.inks.ink import Ink
from streamseg.documents.inks.links import ALIGNMENT, pyramid
from streamseg.documents.inks.network import PRESENT, TOPMOST, logits_of
from streamseg.geometry import Box, round_up

HALO = 32
WORKING_BYTES = 24 << 20
PIXEL_BYTES, NODE_BYTES, STATE_BYTES = (
    32,
    160,
    400,
)  # in a block: a pixel, a node, and each ink of it


def separate(
    flat: np.ndarray, strokes: np.ndarray, inks: Sequence[Ink]
) -> tuple[np.ndarray, np.ndarray]:
    """The topmost ink of each stroke pixel, from 1, and a bit set of all the inks on it.

    A pixel's result depends only on what lies within `HALO` of the aligned cell that holds it.
    """
    if len(inks) < 2:
        return strokes.astype(np.uint8), strokes.astype(np.uint16)
    top, bits = np.zeros(strokes.shape, np.uint8), np.zeros(strokes.shape, np.uint16)
    recipes, tile = recipes_of(inks), Box.of(strokes.shape)
    pending = [tile]
    while pending:
        block = pending.pop()
        if not strokes[block.slices].any():
            continue
        outer = block.with_halo(HALO, tile.shape)
        held = strokes[outer.slices]
        nodes = np.count_nonzero(held) * (NODE_BYTES + STATE_BYTES * len(inks))
        if held.size * PIXEL_BYTES + nodes > WORKING_BYTES and max(block.shape) > ALIGNMENT:
            pending += _halves(block)
            continue
        for whole, part in zip(
            (top, bits), _separated(flat[:, *outer.slices], held, recipes), strict=True
        ):
            whole[block.slices] = part[block.within(outer)]
    return top, bits


def _halves(block: Box) -> list[Box]:
    height, width = block.shape
    if height >= width:
        middle = block.top + round_up(height // 2, ALIGNMENT)
        return [block._replace(bottom=middle), block._replace(top=middle)]
    middle = block.left + round_up(width // 2, ALIGNMENT)
    return [block._replace(right=middle), block._replace(left=middle)]


def _separated(
    flat: np.ndarray, strokes: np.ndarray, recipes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    levels = pyramid(strokes)
    logits = logits_of(features_of(flat, levels[0].places, recipes), levels)
    topmost = logits[..., TOPMOST].argmax(axis=1)
    present = 1 << topmost
    for ink in range(len(recipes)):
        present |= (logits[:, ink, PRESENT] > 0) << ink
    top, bits = np.zeros(strokes.shape, np.uint8), np.zeros(strokes.shape, np.uint16)
    top[strokes], bits[strokes] = 1 + topmost, present
    return top, bits
