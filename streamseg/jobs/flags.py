"""Reasons for a person to look at a page."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from streamseg.engine.levels import frozen, steps_per_level
from streamseg.engine.tile_pass import Tile, TilePass
from streamseg.result import ClassShare
from streamseg.segmenter import BLANK, Model
from streamseg.store.checkpoints import Totals, added
from streamseg.store.legend import rgb_of

DARK = 110  # the mean level under which a cluster counts as ink
STRIDE = 6  # between the pixels whose colours are looked at
UNSEEN_DISTANCE = 32  # levels, RMS
UNSEEN_SHARE = 0.0003
MOST_MIXED = 16  # So many classes cover the colours between them anyway.


def flags_of_shares(model: Model, classes: Sequence[ClassShare]) -> list[str]:
    """Of clusters: the largest stands for the paper, and dark ones for ink."""
    if model.method.is_for_documents:  # It has its own.
        return []
    pixels = sum(entry.pixels for entry in classes)
    marks = pixels - max(entry.pixels for entry in classes)
    ink = sum(c.pixels for c in classes if sum(rgb_of(c.colour)) < 3 * DARK)
    found = {"blank": marks <= BLANK * pixels, "mostly ink": ink > pixels / 2}
    return [flag for flag, holds in found.items() if holds]


def flags_of_colours(model: Model, tile_pass: TilePass) -> tuple[str, ...]:
    """Whether the page has a colour far from the model's, and from their blends at edges."""
    known = model.known_colours
    assert known is not None
    if len(known) <= MOST_MIXED:
        shares = np.linspace(0, 1, 9)[:, None, None]
        first, second = (known[ends] for ends in np.triu_indices(len(known)))
        blends = (shares * first + (1 - shares) * second).reshape(-1, known.shape[1])
        known = np.concatenate([np.unique(blends, axis=0), known])
    ((strangers, seen),) = tile_pass.reduce("reviewing", partial(_strangers, known), added)
    return ("unseen colour",) if strangers > max(2, UNSEEN_SHARE * seen) else ()


def _strangers(known: np.ndarray, tiles: Iterable[Tile]) -> Totals:
    from streamseg.clustering.centres.centre_kernel import keep_apart

    counts = np.zeros(2, np.int64)
    for tile in tiles:
        sample = np.s_[-tile.box.top % STRIDE :: STRIDE, -tile.box.left % STRIDE :: STRIDE]
        values = (
            tile.pixels[sample] if tile.valid is None else tile.pixels[sample][tile.valid[sample]]
        )
        levels = (values // steps_per_level(values)).astype(np.uint8).reshape(-1, known.shape[1])
        far = np.empty(len(levels), bool)
        keep_apart(frozen(levels), known.copy(), len(known), float(UNSEEN_DISTANCE), far)
        counts += [int(far.sum()), len(far)]
    return (counts,)
