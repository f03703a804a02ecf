"""The classes of a label image: their names and colours, and which of them to trace."""

from __future__ import annotations

import colorsys
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from streamseg.errors import UsageError
from streamseg.geometry import Box
from streamseg.metrics.polarity import LIGHT, OUTSIDE
from streamseg.readers import Patch
from streamseg.readers.labels import GROUNDS, LabelSource, labels_at, run_starts
from streamseg.segmenter import colour_of
from streamseg.store.legend import Swatch
from streamseg.tracing.columns import BLANK
from streamseg.tracing.survey import Values
from streamseg.writers.choosing import chosen_labels

MOST_LAYERS = 256
MOST_LISTED = 12  # classes, in a message
GOLDEN_TURN = 0.381966  # Hues this far apart stay distinct for longest.


class Class(NamedTuple):
    label: int
    name: str
    colour: str
    is_stroke: bool  # whether it is drawn in lines, and may hide those of other classes


class Ranking(NamedTuple):
    """Turns labels into the numbers that kernels go by."""

    labels: np.ndarray  # in rising order
    ranks: np.ndarray

    def __call__(self, patch: Patch) -> np.ndarray:
        from streamseg.tracing.rank_kernel import look_up

        pixels = patch.pixels[..., 0]
        if pixels.dtype == np.uint8:
            ranks, flat = np.empty(pixels.shape, np.uint16), pixels.ravel().view()
            flat.flags.writeable = False  # One signature serves them all.
            look_up(flat, self._ranks_of(np.arange(256)), ranks.reshape(-1))
            return ranks if patch.valid is None else np.multiply(ranks, patch.valid, out=ranks)
        starts = run_starts(patch)
        ranks = self._ranks_of(labels_at(patch, starts[:-1]))
        return ranks.repeat(np.diff(starts)).reshape(pixels.shape)

    def _ranks_of(self, labels: np.ndarray) -> np.ndarray:
        if not len(self.labels):
            return np.full(len(labels), BLANK, np.uint16)
        places = self.labels.searchsorted(labels).clip(max=len(self.labels) - 1)
        return self.ranks[places] * (self.labels[places] == labels)


@dataclass(frozen=True)
class Classes:
    chosen: Sequence[Class]  # by rank, from 1; a higher one wins where two cross at a corner
    others: Sequence[Class]
    present: Collection[int]  # the labels that are known to occur

    def __getitem__(self, rank: int) -> Class:
        return self.chosen[rank - 1]

    @property
    def share_a_layer(self) -> bool:
        return len(self.chosen) > MOST_LAYERS

    @property
    def expected(self) -> list[int]:
        """The ranks of the classes that are known to occur."""
        return [rank for rank, each in enumerate(self.chosen, 1) if each.label in self.present]

    def ranking(self, strokes: bool | None = None, other_strokes: int = BLANK) -> Ranking:
        """Of the chosen classes, or only of those that are strokes, or are not."""
        ranks = {each.label: other_strokes for each in self.others if each.is_stroke}
        for rank, each in enumerate(self.chosen, 1):
            ranks[each.label] = rank if strokes in (None, each.is_stroke) else BLANK
        labels = sorted(label for label, rank in ranks.items() if rank != BLANK)
        return Ranking(np.array(labels, int), np.array([ranks[k] for k in labels], np.uint16))


def classes_of(source: LabelSource, choice: Sequence[str], survey: Callable[[], Values]) -> Classes:
    """`choice` has names and labels. Without any, all but paper and the surround are traced."""
    swatches = {
        entry["label"]: Swatch(entry["name"], entry["colour"], entry.get("kind"))
        for entry in source.classes
    }
    present = {entry["label"] for entry in source.classes if entry["pixels"]}
    if swatches and source.header.dtype == np.uint8:
        # Someone may have painted further labels in. It costs nothing to be ready for them all.
        labels = [*range(OUTSIDE)]
    else:
        values = survey()
        labels, present = values.labels.tolist(), set(values.labels.tolist())
        swatches = swatches or _swatches(source, values)
    if source.made_by == "layers" and 0 in swatches:  # Release 0.1.0 wrote no kinds.
        swatches[0] = swatches[0]._replace(kind="paper")
    for item in choice:
        if not chosen_labels([item], swatches):
            listed = [f"{label} ({swatch.name})" for label, swatch in swatches.items()]
            known = ", ".join(listed[:MOST_LISTED]) + ", and more" * (len(listed) > MOST_LISTED)
            raise UsageError(f"{source.name} has no class {item!r}: it has {known or 'none'}")
    named = set(chosen_labels(choice, swatches))
    # The cluster that most of an image has is the ground for the others.
    grounds = {e["label"] for e in source.classes if "kind" not in e and e["share"] > 0.5}
    chosen, others = list[Class](), list[Class]()
    for label in sorted(labels, key=lambda k: k not in swatches or swatches[k].kind != "paper"):
        name, colour, kind = swatches.get(label) or _plain(label)
        is_stroke = kind not in ("paper", *GROUNDS) and label not in grounds
        is_chosen = label in named if choice else kind != "paper"
        (chosen if is_chosen else others).append(Class(label, name, colour, is_stroke))
    return Classes(chosen, others, present)


def _swatches(source: LabelSource, values: Values) -> dict[int, Swatch]:
    """For labels that say nothing of themselves."""
    labels, palette = values.labels.tolist(), source.encoding.palette
    paper, swatches = _paper(source, values), {}
    for label in labels:
        swatch = _plain(label)
        if source.is_colour:
            swatch = Swatch(f"#{label:06x}", f"#{label:06x}")
        elif palette is not None and label < len(palette):
            swatch = swatch._replace(colour=colour_of(palette[label, :3]))
        elif len(labels) - len(paper) == 1:
            swatch = swatch._replace(colour="#000000")
        swatches[label] = swatch._replace(kind="paper") if label in paper else swatch
    return swatches


def _paper(source: LabelSource, values: Values) -> list[int]:
    """The labels that are the paper or the surround."""
    labels, pixels, on_edge = values
    is_all_ink = len(labels) == 1 and pixels[0] < Box.of(source.header.shape).area
    if source.made_by or not len(labels) or is_all_ink:  # A GIS's mask has nodata for paper.
        return []
    lightness = source.lightness(labels)
    is_picture = source.is_colour or (len(labels) <= 2 and lightness.max() >= LIGHT)
    if not is_picture:
        surround = [OUTSIDE] if source.header.dtype == np.uint8 and not source.header.masked else []
        return [label for label in (0, *surround) if label in labels]
    # A mask may be white on black. Then black has both most of the image and most of its edge.
    darkest, lightest = lightness.argmin(), lightness.argmax()
    is_most = 2 * pixels[darkest] > pixels.sum() and 2 * on_edge[darkest] > on_edge.sum()
    if is_most and (lightness[darkest] == 0 or len(labels) == 2):
        return [labels[darkest]]
    return [labels[lightest]] if lightness[lightest] >= LIGHT else []


def _plain(label: int) -> Swatch:
    colour = colorsys.hsv_to_rgb(label * GOLDEN_TURN % 1, 0.75, 0.8)
    return Swatch(f"class {label}", colour_of(np.multiply(colour, 255)))
