"""From a page's survey, a model and hints to all that is needed to label its tiles."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from streamseg.documents import classes
from streamseg.documents.corrections.darkness import faintest_mark
from streamseg.documents.corrections.examples import Pointed, Pointer, sample_of
from streamseg.documents.corrections.lesson import Lesson, crowd_among
from streamseg.documents.corrections.outline import cells_outside
from streamseg.documents.corrections.revising import Corrections
from streamseg.documents.hints import MOST_CLASSES, PAPER, USUAL_SENSITIVITY, Hints
from streamseg.documents.inference import Weights
from streamseg.documents.inks import BLACK, Ink
from streamseg.documents.labelling import Labels
from streamseg.documents.layer import Layer
from streamseg.documents.page import Page, Survey, describe
from streamseg.documents.study import find_inks
from streamseg.engine.tile_pass import TilePass
from streamseg.segmenter import Reason

MUCH_REMOVED = 0.1


class Scheme(NamedTuple):
    """How one page is labelled."""

    page: Page
    classes: tuple[Layer, ...]  # those that were known, and then those that the page may add
    labels: Labels
    reasons: tuple[Reason, ...]  # about the hints


class Study(NamedTuple):
    """What takes long to learn of a large sheet."""

    survey: Survey
    negative: bool
    inks: Sequence[Ink]


class Findings:
    """A page under one polarity and one outline. Other hints can change without a new look."""

    def __init__(
        self,
        tile_pass: TilePass,
        survey: Survey,
        polarity: str,
        hints: Hints,
        earlier: Study | None = None,
    ) -> None:
        """With an `earlier` study, no inks are sought. In the other polarity, all are black."""
        self.survey, self.polarity = survey, hints.polarity or polarity
        self._tile_pass, self._outline = tile_pass, np.array(hints.page) if hints.page else None
        negative = None if self.polarity == "auto" else self.polarity == "negative"
        if self._outline is None:
            self.page = describe(survey, Weights.find(), negative)
        else:
            outside = partial(cells_outside, self._outline, survey.shape)
            self.page = replace(describe(survey, Weights.find(), negative, outside), surround=None)
        if earlier:
            self.inks = earlier.inks if earlier.negative == self.page.negative else [BLACK]
        else:
            self.inks = find_inks(tile_pass, self.page, survey)
        self._pointer = Pointer(tile_pass, self.page)

    @property
    def study(self) -> Study:
        return Study(self.survey, self.page.negative, self.inks)

    @cached_property
    def sample(self) -> tuple[np.ndarray, np.ndarray]:
        return sample_of(self._tile_pass, self.page, self.survey)

    def scheme(self, known: Sequence[Layer], hints: Hints) -> Scheme:
        page, known = self.page, known or [classes.paper(self.page)]
        more, labels = classes.assigned(known, page, self.inks, self._tile_pass.channels > 1)
        pointed = self._pointer.pointed(hints)
        layers = classes.with_taught([*known, *more], page, pointed)
        if any(len(own.examples) for own in pointed.values()):
            layers = self._with_crowd(layers, labels)
        taught, lesson = classes.taught_among(layers), None
        if taught:
            faintest = faintest_mark(page.zones[0].style)
            lesson = Lesson.of(list(taught.values()), *self.sample, faintest)
        corrections = Corrections(
            USUAL_SENSITIVITY if hints.sensitivity is None else hints.sensitivity,
            self._outline,
            lesson,
            any(layer.in_pictures for layer in layers),
        )
        idle = [name for name in pointed if name != PAPER and not len(pointed[name].examples)]
        reasons = tuple(_idle(name, hints, self.survey) for name in idle)
        if lesson and (share := lesson.removed_share(self.sample[0])) > MUCH_REMOVED:
            text = (
                f"About {share:.0%} of the darker marks are like those named paper, and are gone."
            )
            reasons += (Reason("ink removed", text, 0.5),)
        return Scheme(page, tuple(layers), classes.corrected(labels, taught, corrections), reasons)

    def _with_crowd(self, layers: list[Layer], labels: Labels) -> list[Layer]:
        """Marks that a taught class would swallow become examples of the ink that they have."""
        taught = classes.taught_among(layers)
        crowd = crowd_among(list(taught.values()), self.sample[0])
        if not len(crowd) or len(taught) == MOST_CLASSES:
            return layers
        name = classes.name_of_like(layers, labels, crowd)
        return classes.with_taught(layers, self.page, {name: Pointed(crowd, restores=False)})


def _idle(name: str, hints: Hints, survey: Survey) -> Reason:
    number, sample = next((k, own) for k, own in enumerate(hints.samples) if own.name == name)
    x, y = map(int, sample.points[0])
    place = min(x, survey.shape[1] - 1), min(y, survey.shape[0] - 1), 1, 1
    text = f'No point of "{name}" in `samples[{number}]` lies on a mark, so it taught nothing.'
    return Reason("idle samples", text, 0.5, (place,))
