"""The `layers` method and its model.

A model holds only classes. The parts of a page, its polarity and its own inks are found anew on
every page, and then take the classes that they match.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import msgspec
import numpy as np

from streamseg.documents.hints import NO_HINTS, Hints
from streamseg.documents.inference import Weights
from streamseg.documents.layer import GROUND_NAMES, Layer, check
from streamseg.engine.plan import Demand, kernels
from streamseg.engine.planes import LABELS
from streamseg.engine.tile_pass import Images, TilePass
from streamseg.errors import InputError
from streamseg.parameters import parameter
from streamseg.readers import Header, Source
from streamseg.segmenter import Assessment, Method, Model, Outcome, Reason
from streamseg.store.checkpoints import Totals

if TYPE_CHECKING:
    from streamseg.documents.findings import Findings
    from streamseg.documents.inks import Ink
    from streamseg.documents.page import Page

CORRECTING = Demand(libraries=kernels("corrections", 2))
RESIDUE = 0.05  # of the taught inks: crossings and specks that are left over are no unseen ink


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
        is_taught = any(layer.examples for layer in self.classes)
        return self.method.demand(header) | (CORRECTING if is_taught else Demand())

    def segment(self, tile_pass: TilePass, hints: Hints = NO_HINTS) -> Outcome:
        findings = self.method.study(tile_pass, hints)
        if findings.inks and not self.inks and not any(layer.examples for layer in self.classes):
            raise InputError(f"{tile_pass.source.name} has ink, but the model has none")
        return self.label(tile_pass, findings, hints, is_own=False)

    def label(self, tile_pass: TilePass, findings: Findings, hints: Hints, is_own: bool) -> Outcome:
        """Whatever the page has and the model lacks gets a class after the model's."""
        from streamseg.documents import labelling
        from streamseg.documents.risk import doubts
        from streamseg.documents.risk.assessing import Evidence

        page, layers, labels, reasons = findings.scheme(self.classes, hints)
        stores = labelling.write_planes(tile_pass, page, labels, layers)
        counts, counted = stores[LABELS].counts, stores.pop(doubts.NAME)
        added = [c for c in layers[len(self.classes) :] if counts[c.label] or c.examples]
        model = msgspec.structs.replace(self, classes=(*self.classes, *added)) if added else self
        unseen = [] if is_own else self._unseen(added, counts)
        if unseen:
            text = f"The page has an ink that the model lacks: {', '.join(unseen)}."
            reasons += (Reason("unseen colour", text, 0.4),)
        is_given = findings.polarity != "auto"
        evidence = Evidence(
            page, findings.survey, doubts.Doubts.read(counted), counted.scale, is_given
        )
        style = page.zones[0].style
        flags = {
            "blank": evidence.is_blank,
            "mostly ink": evidence.is_mostly_ink,
            "negative": page.negative,
            "faint": style.is_faint or style.is_stained,
            "unseen colour": unseen,
        }
        assessment = Assessment.of([*reasons, *evidence.reasons()])
        found = tuple(flag for flag, holds in flags.items() if holds)
        return Outcome(model, stores, found, assessment, findings.study)

    def _unseen(self, added: Sequence[Layer], counts: Mapping[int, int]) -> list[str]:
        taught = {layer.label for layer in self.classes if layer.examples}
        least = RESIDUE * sum(counts[label] for label in taught - {0})
        return [
            c.name for c in added if c.hue and c.label not in taught and counts[c.label] > least
        ]


@dataclass(frozen=True)
class Layers(Method):
    """Paper, inks, fills and pictures, for scanned documents."""

    name: ClassVar[str] = "layers"
    model_type: ClassVar[type[Model]] = LayersModel
    kernel_sets: ClassVar[int] = 3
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
        from streamseg.documents.risk import doubts

        return study.demand(header) | labelling.DEMAND | doubts.demand(header.shape)

    def study(self, tile_pass: TilePass, hints: Hints = NO_HINTS) -> Findings:
        from streamseg.documents.findings import Findings
        from streamseg.documents.study import survey_of

        return Findings(tile_pass, survey_of(tile_pass), self.polarity, hints)

    def fit(self, images: Images, start: LayersModel | None = None) -> LayersModel:
        """The classes of `start` keep their labels, names and colours. New ones follow them."""
        from streamseg.documents import classes

        def step(before: Totals | None, seen: tuple[Page, Sequence[Ink]]) -> Totals:
            known = _decoded(before) if before else start.classes if start else ()
            return (np.frombuffer(msgspec.json.encode(classes.with_page(known, *seen)), np.uint8),)

        learned = _decoded(images.gather("finding the inks", self._page_and_inks, step))
        return LayersModel(method=self, channels=images.channels, classes=learned)

    def _page_and_inks(self, tile_pass: TilePass) -> tuple[Page, Sequence[Ink]]:
        findings = self.study(tile_pass)
        return findings.page, findings.inks

    def segment(self, tile_pass: TilePass, hints: Hints = NO_HINTS) -> Outcome:
        from streamseg.documents import classes

        findings = self.study(tile_pass, hints)
        paper = classes.paper(findings.page)
        bare = LayersModel(method=self, channels=tile_pass.channels, classes=(paper,))
        return bare.label(tile_pass, findings, hints, is_own=True)


def _decoded(totals: Totals) -> tuple[Layer, ...]:
    return msgspec.json.decode(totals[0].tobytes(), type=tuple[Layer, ...])
