"""What hints and taught classes do to one tile."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from streamseg.documents.corrections.darkness import Darkness, faintest_mark
from streamseg.documents.corrections.lesson import Lesson, Painted
from streamseg.documents.corrections.outline import inside
from streamseg.documents.features import BLOCK
from streamseg.documents.grids import nearest
from streamseg.documents.hints import USUAL_SENSITIVITY
from streamseg.documents.morphology import dilated
from streamseg.documents.page import NO_MARK, Page
from streamseg.documents.strokes import Strokes, find_strokes
from streamseg.engine.tile_pass import Tile
from streamseg.geometry import Box, round_up

MOST_BIAS = 2.0  # logits, at either end of the sensitivity
FLANK, FLANK_RADIUS = 0.55, 3  # A mark ends at this share of the darkest pixel within so many.
EDGE_LOGIT = 4  # for each such share, so that the outline can be interpolated
STRONG = 0.8  # of the page's contrast; at the least sensitivity, paler marks go


class Corrections(NamedTuple):
    sensitivity: float = USUAL_SENSITIVITY
    outline: np.ndarray | None = None
    lesson: Lesson | None = None
    in_pictures: bool = False  # whether dropped marks are brought back from there too

    @property
    def taught_classes(self) -> int:
        return len(self.lesson.classes) if self.lesson else 0

    def valid(self, tile: Tile) -> np.ndarray | None:
        """Which pixels of the tile's own box belong to the page, or None if all do."""
        valid = None if tile.valid is None else tile.valid[tile.core]
        if self.outline is None:
            return valid
        return inside(self.outline, tile.box) & (True if valid is None else valid)

    def revise(self, page: Page, strokes: Strokes) -> Painted | None:
        """Change the logits, and find the taught classes if there are any."""
        is_usual = self.sensitivity == USUAL_SENSITIVITY or page.bitonal
        if is_usual and not self.lesson:
            return None
        darkness = Darkness.of(strokes)
        doubt = nearest(page.doubt, page.layout_side, strokes.box, BLOCK * page.scale)
        doubt = doubt.repeat(BLOCK, 0).repeat(BLOCK, 1)
        if not is_usual:
            self._sense(page, darkness.soft, strokes.logits, doubt == 0)
        if not self.lesson:
            return None
        may_return = doubt < NO_MARK if self.in_pictures else doubt == 0
        return self.lesson.applied(darkness, strokes.logits, may_return, page.scale)

    def _sense(self, page: Page, soft: np.ndarray, logits: np.ndarray, sheet: np.ndarray) -> None:
        """The network is too sure of itself for a bias alone, so the marks' depth counts too."""
        style, lean = page.zones[0].style, 2 * self.sensitivity - 1
        logits += np.float32(MOST_BIAS * lean)
        peaks = dilated(soft, FLANK_RADIUS)
        if lean < 0:
            np.minimum(
                logits, -MOST_BIAS, out=logits, where=peaks < -lean * STRONG * style.contrast
            )
            return
        least = style.contrast ** (1 - lean) * faintest_mark(style) ** lean
        plain = EDGE_LOGIT * (soft / np.maximum(FLANK * peaks, faintest_mark(style)) - 1)
        np.maximum(logits, plain, out=logits, where=sheet & (peaks > least))


def strokes_of(page: Page, planes: np.ndarray, box: Box) -> Strokes:
    """As `find_strokes`, and for a bitonal page too, whose black pixels are its strokes."""
    if not page.bitonal:
        return find_strokes(page, planes, box)
    spare = [(0, round_up(size, BLOCK) - size) for size in box.shape]
    planes = np.pad(~planes if page.negative else planes, [(0, 0), *spare], "edge")
    rows, columns = planes.shape[1:]
    ground = np.full((3, rows // BLOCK, columns // BLOCK), 255, np.float32)
    logits = np.where(planes[0], np.float32(-NO_MARK), np.float32(NO_MARK))
    return Strokes(Box.of((rows, columns)).moved(box.top, box.left), planes, ground, logits)
