"""A page's reasons for doubt, each with its own risk."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from streamseg.documents.grids import nearest
from streamseg.documents.ground import grey
from streamseg.documents.layout import CELL
from streamseg.documents.morphology import closed, dilated, eroded
from streamseg.documents.page import SHARPENING, Page, Survey
from streamseg.documents.risk.doubts import Doubts
from streamseg.documents.risk.places import densest, largest
from streamseg.documents.thumbnail import thumbnail_of
from streamseg.geometry import Box
from streamseg.segmenter import BLANK, NOTABLE, Reason
from streamseg.writers.skew import skew_of

MARGIN = 0.03  # of the longer side; boards and the edges of other leaves lie within it
GUTTER_LENGTH, GUTTER_WIDTH = 0.4, 0.2  # of the page, at least and at most
GUTTER_ENDS = 0.5  # for each pixel of its sides, at most
SPARSE = 0.001  # of the page is added to its ink, so that a few doubtful pixels are not all of it
# At these, a reason has half of its greatest risk. The first four are shares of the ink.
UNSURE, NEARLY, DARK, SPECKS = 0.35, 0.7, 0.8, 0.12
AT_EDGE = 0.12  # of the length of one side
PICTURE, BLUR, SKEW = 0.05, 0.9, 1.5  # of the page; edge over stroke width; degrees
SHARP_EDGE = 2.0  # steps
UNSURE_POLARITY = 0.3  # of the layout's belief is against the choice


def graded(value: float, half: float, most: float = 1.0) -> float:
    """Slow to rise, so that the small flaws of every scan add up to little."""
    return float(most * value**3 / (value**3 + half**3))


@dataclass(frozen=True)
class Evidence:
    page: Page
    survey: Survey
    doubts: Doubts
    side: int  # of their cells
    knows_polarity: bool  # whether a person has given it

    @cached_property
    def area(self) -> int:
        """Of the page within the image."""
        return max(Box.of(self.survey.shape).area - int(self.doubts.outside.sum()), 1)

    @cached_property
    def body(self) -> np.ndarray:
        """The cells of the page, without those along its edges or down its gutter."""
        margin = int(MARGIN * max(self.survey.shape) / self.side + 0.5)
        sheet = np.pad(2 * self.doubts.outside < self.side**2, 1)
        inner = eroded(sheet, margin)[1:-1, 1:-1]
        return inner & ~self._gutter(inner) if inner.any() else np.ones_like(inner)

    @cached_property
    def is_blank(self) -> bool:
        return not self.page.picture and bool(self.doubts.ink[self.body].sum() <= BLANK * self.area)

    @cached_property
    def is_mostly_ink(self) -> bool:
        return bool(2 * self.doubts.ink.sum() > self.area)

    def _gutter(self, inner: np.ndarray) -> np.ndarray:
        """The columns of a long, narrow mark. A column of writing is none, as its strokes end."""
        lengths = dilated((self.doubts.ink > 0) & inner, 1).sum(axis=0)
        columns = dilated((lengths > GUTTER_LENGTH * inner.any(axis=1).sum())[None], 1)
        sides, ends = (own[inner & columns].sum() for own in (self.doubts.sides, self.doubts.ends))
        return columns & (columns.mean() < GUTTER_WIDTH) & (ends < GUTTER_ENDS * sides)

    def reasons(self) -> Iterator[Reason]:
        yield from self._of_marks()
        yield from self._of_parts()
        yield from self._of_scanning()

    def _counted(
        self, flag: str, text: str, counts: np.ndarray, half: float, most: float = 1.0
    ) -> Reason:
        kept, ink, counts = (own * self.body for own in (self.doubts.kept, self.doubts.ink, counts))
        marks = max(kept.sum(), ink.sum()) + SPARSE * self.area
        return self._placed(flag, text, graded(counts.sum() / marks, half, most), counts)

    def _placed(self, flag: str, text: str, risk: float, counts: np.ndarray) -> Reason:
        places = densest(counts, self.side, self.survey.shape) if risk >= NOTABLE else ()
        return Reason(flag, text, risk, places)

    def _of_marks(self) -> Iterator[Reason]:
        doubts, style = self.doubts, self.page.zones[0].style
        text = "Ink is hard to tell from its ground, so strokes may be broken or too bold."
        yield self._counted("unsure", text, doubts.unsure, UNSURE)
        text = "Some marks were nearly kept. They may be faint writing, or only show-through."
        yield self._counted("nearly kept", text, doubts.nearly, NEARLY, 0.7)
        text = "Marks as dark as the ink were taken for stains, shadows or show-through."
        yield self._counted("dark marks dropped", text, doubts.dark, DARK, 0.6)
        text = "Many specks were kept as ink."
        yield self._counted("speckle", text, doubts.specks, SPECKS, 0.6)
        text = "Ink reaches the page's edge. Writing may be cut off, or the edge taken for ink."
        touched = 0 if self.is_blank else np.count_nonzero(doubts.cut) * self.side / self.area**0.5
        yield self._placed("ink at the edge", text, graded(touched, AT_EDGE, 0.25), doubts.cut)
        if (style.is_faint or style.is_stained) and not self.is_blank:
            text = "All marks are pale and soft, and hard to tell from show-through and foxing."
            yield self._placed("faint", text, 0.45, doubts.unsure)
        if self.is_mostly_ink:
            share = doubts.ink.sum() / self.area
            text = f"{share:.0%} of the page is ink. Its polarity or its outline may be wrong."
            yield Reason("mostly ink", text, 0.8)

    def _of_parts(self) -> Iterator[Reason]:
        page, shape = self.page, self.survey.shape
        if page.picture and (cells := page.picture.offset > 0.5).any():
            share = min(cells.sum() * page.layout_side**2 / self.area, 1)
            text = (
                f"{share:.0%} of the page was taken for a picture, where only clear marks are ink."
            )
            risk = NOTABLE + graded(share, PICTURE, 0.2)
            yield Reason("picture", text, risk, largest(cells, page.layout_side, shape))
        if self.knows_polarity or page.bitonal:
            return
        if len(page.zones) > 1:
            text = "Parts of the page were read with the opposite polarity to the rest."
            places = largest(page.zones[1].cells, page.survey_side, shape)
            yield Reason("polarity", text, 0.35, places)
        else:
            read = "light marks on a dark" if page.negative else "dark marks on a light"
            text = f"The page was read as {read} ground, but may be the reverse."
            against = abs(page.negative_belief - page.negative)
            yield Reason("polarity", text, graded(against, UNSURE_POLARITY, 0.9))

    def _of_scanning(self) -> Iterator[Reason]:
        if self.is_blank:
            return
        page, doubts = self.page, self.doubts
        edge = page.zones[0].style.edge * page.scale**SHARPENING
        width = np.pi * doubts.ink.sum() / max(doubts.sides.sum() + doubts.ends.sum(), 1)
        if edge > SHARP_EDGE and width:
            text = f"Strokes are blurred: their edges are about {2 * edge:.0f} pixels wide."
            yield self._placed("blur", text, graded(2 * edge / width, BLUR, 0.45), doubts.unsure)
        if (skew := skew_of(self._marks())).is_sure:
            way = "anticlockwise" if skew.degrees > 0 else "clockwise"
            text = f"The lines are turned {abs(skew.degrees):.1f}° {way}."
            yield Reason("skew", text, graded(abs(skew.degrees), SKEW, 0.3))

    def _marks(self) -> np.ndarray:
        """The thumbnail's fine detail on the sheet."""
        levels = grey(thumbnail_of(self.survey.sums, self.survey.shape))
        levels = 255 - levels if self.page.negative else levels
        image, side = Box.of(self.survey.shape), self.page.layout_side // CELL
        sheet = nearest(self.page.written, self.page.survey_side, image, side)
        return (closed(levels, 2) - levels) * sheet
