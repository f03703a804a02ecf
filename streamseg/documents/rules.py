"""Broad rules and bullets, which the stroke network may take for fills and holes."""

from __future__ import annotations

import numpy as np

from streamseg.documents.features import BLOCK
from streamseg.documents.morphology import components, dilated, eroded
from streamseg.documents.safeguards import FLANK, FLANK_RADIUS
from streamseg.jit import kernel

PLAIN_DARKNESS = 0.33  # of the ground's light
RULE_LENGTH, BULLET_RADIUS = 40, 3  # pixels
EVEN = 0.8  # A bullet is this dark throughout, against its darkest pixel. A stain is not.
STEEP, STEEP_SHARE = 0.3, 0.8  # Within two pixels, a mark fades to this, along so much of its rim.
GROUND_STEP = 0.25  # in halves of the range of levels
PLAIN_LOGIT = 1  # This is too little beyond the page's edge, or in a picture.


def keep_rules_and_bullets(logits: np.ndarray, darkness: np.ndarray, level: np.ndarray) -> None:
    """Make ink of dark, sharp lines and dots.

    `level` is the local ground of each block. Where that steps, a fill's edge looks like a rule.
    """
    dark = darkness > PLAIN_DARKNESS
    darkest = dilated(darkness, FLANK_RADIUS)
    dark &= darkness > FLANK * darkest  # A band with darker lettering on it is no rule.
    parts, rim = components(dark), dark & ~eroded(dark, 1)
    is_steep = (eroded(darkness, 2) < STEEP * darkest)[rim]
    dark &= (np.bincount(parts[rim], is_steep - STEEP_SHARE, parts.max() + 1) > 0)[parts]
    is_level = dilated(level, 1) - eroded(level, 1) < GROUND_STEP
    dark &= is_level.repeat(BLOCK, 0).repeat(BLOCK, 1)
    _raise_long_runs(dark, logits)
    middles = eroded(dark & (darkness > EVEN * darkest), BULLET_RADIUS) & (logits <= PLAIN_LOGIT)
    if middles.any():
        np.maximum(
            logits, PLAIN_LOGIT, out=logits, where=dark & dilated(middles, 2 * BULLET_RADIUS)
        )


@kernel
def _raise_long_runs(dark: np.ndarray, logits: np.ndarray) -> None:
    down = np.zeros(dark.shape[1], np.int32)
    for y in range(len(dark)):
        across = 0
        for x in range(dark.shape[1]):
            across, down[x] = (across + 1) * dark[y, x], (down[x] + 1) * dark[y, x]
            if across >= RULE_LENGTH:
                for back in range(RULE_LENGTH if across == RULE_LENGTH else 1):
                    logits[y, x - back] = max(logits[y, x - back], PLAIN_LOGIT)
            if down[x] >= RULE_LENGTH:
                for back in range(RULE_LENGTH if down[x] == RULE_LENGTH else 1):
                    logits[y - back, x] = max(logits[y - back, x], PLAIN_LOGIT)
