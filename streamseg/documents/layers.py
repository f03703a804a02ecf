"""The `layers` method and its model.

A model holds only classes. The parts of a page, its polarity and its own inks are found anew on
every page, and then take the classes that they match.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import msgspec
import numpy as np

from streamseg.documents.inference import Weights
from streamseg.documents.layer import GROUND_NAMES, Layer, check
from streamseg.engine.plan import Demand
from streamseg.engine.planes import LABELS
from streamseg.engine.tile_pass import Images, TilePass
from streamseg.errors import InputError
from streamseg.parameters import parameter
from streamseg.readers import Header, Source
from streamseg.segmenter import Method, Model, Outcome
from streamseg.store.checkpoints import Totals

if TYPE_CHECKING:
    from streamseg.documents.inks import Ink
    from streamseg.documents.page import Page


class LayersModel(Model, frozen=True, kw_only=True):
    classes: Annotated[tuple[Layer, ...], msgspec.Meta(min_length=1, max_length=1024)]

    def __post_init__(self) -> None:
        check(self.classes)

    @property
    def inks(self) -> tuple[Layer, ...]:
        return tuple(layer for layer in self.classes if layer.hue)

    @property
    def class_names(self) -> list[str]:
        """A page may add a fill or a picture."""
        return list(dict.fromkeys([*super().class_names, *GROUND_NAMES]))

    @property
    def figures(self) -> dict[str, Any]:
        return {"weights": Weights.find().version}

    def check(self, source: Source) -> None:
        """Grey and colour pages can share a model."""

    def demand(self, header: Header) -> Demand:
        return self.method.demand(header)

    def segment(self, tile_pass: TilePass) -> Outcome:
        page, found = self.method.study(tile_pass)
        if found and not self.inks:
            raise InputError(f"{tile_pass.source.name} has ink, but the model has none")
        return self.label(tile_pass, page, found, is_own=False)

    def label(self, tile_pass: TilePass, page: Page, found: Sequence[Ink], is_own: bool) -> Outcome:
        """Whatever the page has and the model lacks gets a class after the model's."""
        from streamseg.documents import classes, labelling

        more, labels = classes.assigned(self.classes, page, found, tile_pass.channels > 1)
        stores = labelling.write_planes(tile_pass, page, labels, (*self.classes, *more))
        added = [layer for layer in more if stores[LABELS].counts[layer.label]]
        model = msgspec.structs.replace(self, classes=(*self.classes, *added)) if added else self
        unseen = not is_own and any(layer.hue for layer in added)
        style = page.zones[0].style
        faint = style.is_faint or style.is_stained
        flags = {"negative": page.negative, "faint": faint, "unseen colour": unseen}
        return Outcome(model, stores, tuple(flag for flag, holds in flags.items() if holds))


@dataclass(frozen=True)
class Layers(Method):
    """Paper, inks, fills and pictures, for scanned documents."""

    name: ClassVar[str] = "layers"
    model_type: ClassVar[type[Model]] = LayersModel
    kernel_sets: ClassVar[int] = 4
    depth_kernel_sets: ClassVar[int] = 0
    is_for_documents: ClassVar[bool] = True
    needs_same_channels: ClassVar[bool] = False
    revision: ClassVar[int] = 2

    polarity: str = parameter(
        "auto",
        "Dark ink on light paper is positive; light on dark, as on microfilm, is negative",
        choices=("auto", "positive", "negative"),
    )

    @property
    def class_names(self) -> list[str]:
        from streamseg.documents.inks import NAMES

        return [*NAMES, *GROUND_NAMES]

    @property
    def settings(self) -> dict[str, Any]:
        return super().settings | {"weights": Weights.find().version}

    def demand(self, header: Header) -> Demand:
        from streamseg.documents import labelling, study

        return study.demand(header) | labelling.DEMAND

    def study(self, tile_pass: TilePass) -> tuple[Page, list[Ink]]:
        from streamseg.documents.study import find_inks, survey_page

        negative = None if self.polarity == "auto" else self.polarity == "negative"
        page, survey = survey_page(tile_pass, negative)
        return page, find_inks(tile_pass, page, survey)

    def fit(self, images: Images, start: LayersModel | None = None) -> LayersModel:
        """The classes of `start` keep their labels, names and colours. New ones follow them."""
        from streamseg.documents import classes

        def step(tile_pass: TilePass, before: Totals | None) -> Totals:
            known = _decoded(before) if before else start.classes if start else ()
            learned = classes.with_page(known, *self.study(tile_pass))
            return (np.frombuffer(msgspec.json.encode(learned), np.uint8),)

        learned = _decoded(images.fold("finding the inks", step))
        return LayersModel(method=self, channels=images.channels, classes=learned)

    def segment(self, tile_pass: TilePass) -> Outcome:
        from streamseg.documents import classes

        page, found = self.study(tile_pass)
        bare = LayersModel(method=self, channels=tile_pass.channels, classes=(classes.paper(page),))
        return bare.label(tile_pass, page, found, is_own=True)


def _decoded(totals: Totals) -> tuple[Layer, ...]:
    return msgspec.json.decode(totals[0].tobytes(), type=tuple[Layer, ...])
