"""The `layers` method and its model.

A model holds only inks. Paper, polarity and bed are found anew on every page, and so are the
page's own inks, which then take the classes of the model's inks that they match.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import msgspec
import numpy as np

from streamseg.documents.inks import NAMES, OWN_INK, Ink, match, names_of
from streamseg.engine.plan import Demand
from streamseg.engine.planes import LABELS
from streamseg.engine.tile_pass import Images, TilePass
from streamseg.errors import InputError
from streamseg.parameters import parameter
from streamseg.readers import Header, Source
from streamseg.segmenter import Class, Method, Model, Outcome, colour_of
from streamseg.store.checkpoints import Totals

if TYPE_CHECKING:
    from streamseg.documents.page import Page

Coordinate = Annotated[float, msgspec.Meta(ge=-1, le=1)]
LAST_LABEL = 254
# The columns of the table that a fit carries from page to page, with a row for each ink.
HUE, DARKNESS, PAPER_COLOUR, PAGES = slice(0, 2), slice(2, 5), slice(5, 8), 8


class Layer(Class, frozen=True, kw_only=True):
    label: Annotated[int, msgspec.Meta(ge=0, le=LAST_LABEL)]
    hue: tuple[Coordinate, Coordinate] | None = None  # None for the paper
    pages: Annotated[int, msgspec.Meta(ge=1, le=1 << 48)] = 1  # that the hue is the mean of


class LayersModel(Model, frozen=True, kw_only=True):
    classes: Annotated[tuple[Layer, ...], msgspec.Meta(min_length=1, max_length=1024)]

    def __post_init__(self) -> None:
        for number, layer in enumerate(self.classes):
            if layer.hue is None and layer.label:
                raise ValueError(f"`classes[{number}].hue` is missing; only paper, 0, has none")

    @property
    def inks(self) -> tuple[Layer, ...]:
        return tuple(layer for layer in self.classes if layer.hue)

    def check(self, source: Source) -> None:
        """Grey and colour pages can share a model."""

    def demand(self, header: Header) -> Demand:
        return self.method.demand(header)

    def segment(self, tile_pass: TilePass) -> Outcome:
        return self.label(tile_pass, *self.method.study(tile_pass))

    def label(self, tile_pass: TilePass, page: Page, found: Sequence[Ink]) -> Outcome:
        from streamseg.documents import labelling
        from streamseg.documents.palette import palette_of

        if found and not self.inks:
            raise InputError(f"{tile_pass.source.name} has ink, but the model has none")
        known = [np.array(layer.hue) for layer in self.inks]
        matches = match([ink.hue for ink in found], known)
        inks, numbers = list(found), []
        for number, ink in enumerate(found):
            nearest = np.argmin([np.hypot(*(ink.hue - hue)) for hue in known])
            numbers.append(matches.get(number, int(nearest)))
        # A dot of a known ink may be too small for the page to show it as an ink of its own.
        for number, hue in enumerate(known if found and tile_pass.channels > 1 else ()):
            if min(np.hypot(*(ink.hue - hue)) for ink in found) > OWN_INK:
                inks.append(Ink(hue))
                numbers.append(number)
        palette = palette_of(inks, [self.inks[number].label for number in numbers])
        assign = partial(labelling.label, page, palette)
        labels = tile_pass.write_labels("labels", assign, np.uint8, labelling.halo_of(page))
        flags = {"negative": page.negative, "unseen colour": len(matches) < len(found)}
        return Outcome(
            self, {LABELS: labels}, tuple(flag for flag, holds in flags.items() if holds)
        )


@dataclass(frozen=True)
class Layers(Method):
    """Paper and inks, for scanned documents."""

    name: ClassVar[str] = "layers"
    model_type: ClassVar[type[Model]] = LayersModel
    class_names: ClassVar[Sequence[str]] = NAMES
    kernel_sets: ClassVar[int] = 2
    needs_same_channels: ClassVar[bool] = False

    polarity: str = parameter(
        "auto",
        "Dark ink on light paper is positive; light on dark, as on microfilm, is negative",
        choices=("auto", "positive", "negative"),
    )

    def demand(self, header: Header) -> Demand:
        from streamseg.documents import labelling, study

        return study.demand(header) | labelling.DEMAND

    def study(self, tile_pass: TilePass) -> tuple[Page, list[Ink]]:
        from streamseg.documents.study import find_inks, survey_page

        negative = None if self.polarity == "auto" else self.polarity == "negative"
        page, marks = survey_page(tile_pass, negative)
        return page, find_inks(tile_pass, page, marks)

    def fit(self, images: Images, start: LayersModel | None = None) -> LayersModel:
        def step(tile_pass: TilePass, before: Totals | None) -> Totals:
            return _with_page(before, start, *self.study(tile_pass))

        return self._model(images.fold("finding the inks", step), start, images.channels)

    def segment(self, tile_pass: TilePass) -> Outcome:
        page, inks = self.study(tile_pass)
        model = self._model(_with_page(None, None, page, inks), None, tile_pass.channels)
        return model.label(tile_pass, page, inks)

    def _model(self, totals: Totals, start: LayersModel | None, channels: int) -> LayersModel:
        """The classes of `start` keep their labels, names and colours. New ones follow them."""
        table, paper = totals
        classes = (
            list(start.classes)
            if start
            else [Layer(label=0, name="paper", colour=colour_of(paper))]
        )
        places = [place for place, layer in enumerate(classes) if layer.hue]
        for place, row in zip(places, table, strict=False):
            classes[place] = msgspec.structs.replace(classes[place], **_learned(row))
        new, taken = table[len(places) :], [layer.name for layer in classes]
        names = names_of(new[:, DARKNESS], new[:, PAPER_COLOUR], taken)
        free = range(1 + max(layer.label for layer in classes), LAST_LABEL + 1)
        for label, name, row in zip(free, names, new, strict=False):
            colour = colour_of(row[PAPER_COLOUR] * (1 - row[DARKNESS]))
            classes.append(Layer(label=label, name=name, colour=colour, **_learned(row)))
        return LayersModel(method=self, channels=channels, classes=tuple(classes))


def _learned(row: np.ndarray) -> dict[str, Any]:
    return {"hue": tuple(row[HUE].round(4).tolist()), "pages": int(row[PAGES])}


def _with_page(
    before: Totals | None, start: LayersModel | None, page: Page, inks: Sequence[Ink]
) -> Totals:
    """The table of inks with a page's inks averaged in or added, and the first page's paper."""
    if before is None:
        rows = [[*ink.hue, *[0] * 6, ink.pages] for ink in (start.inks if start else ()) if ink.hue]
        before = np.array(rows, float).reshape(-1, PAGES + 1), page.paper
    table = before[0].copy()
    matches = match([ink.hue for ink in inks], table[:, HUE])
    for number, ink in enumerate(inks):
        seen = np.array([*ink.hue, *ink.darkness, *page.paper, 1])
        if number in matches:
            row = table[matches[number]]
            row[PAGES] += 1
            row[:PAGES] += (seen - row)[:PAGES] / row[PAGES]
        else:
            table = np.vstack([table, seen])
    return table, before[1]
