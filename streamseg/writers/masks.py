"""The ink as one 1-bit file, or as one for each ink."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from functools import partial, reduce

import numpy as np

from streamseg.engine.plan import Demand
from streamseg.engine.planes import LABELS, UNDERLYING, Plane
from streamseg.errors import UsageError
from streamseg.geometry import Box
from streamseg.readers import Header
from streamseg.segmenter import Outcome, Segmenter
from streamseg.store.outputs import Files
from streamseg.writers import bitonal
from streamseg.writers.base import Made, Writer
from streamseg.writers.choosing import absent_from, checked_choice, chosen_labels, is_chosen
from streamseg.writers.limits import tesseract_flags

EACH_INK = "{ink}"


class MaskWriter(Writer):
    suffix = ".tif"

    def __init__(
        self, location: str, segmenter: Segmenter, mask_inks: str | Sequence[str | int] | None
    ) -> None:
        super().__init__(location, segmenter)
        bitonal.check_suffix(location)
        if EACH_INK in os.path.dirname(location):
            raise UsageError(f"{location}: {EACH_INK} must be in the file's own name")
        self._names = segmenter.class_names
        self._wanted = checked_choice(mask_inks, self._names)

    @classmethod
    def in_folder(cls, option: str, page: str) -> tuple[str, str]:
        each = f"-{EACH_INK}" * option.endswith(EACH_INK)
        return option.removesuffix(EACH_INK), f"{page}{each}{cls.suffix}"

    def demand(self, header: Header) -> Demand:
        return bitonal.demand(header, self.location)

    def other_locations(self) -> list[str]:
        likely = (name for name in self._names if not self._wanted or is_chosen(self._wanted, name))
        return list({*map(self._location_of, likely)} - {self.location})

    def planes(self, header: Header) -> list[Plane]:
        return [UNDERLYING] if self._wanted or EACH_INK in self.location else []

    def flags(self, outcome: Outcome) -> list[str]:
        absent = absent_from(self._wanted, outcome)
        flags = tesseract_flags("mask", outcome.planes[LABELS].header.shape)
        return [*(f"no {ink} for the mask" for ink in absent), *flags]

    def files(self, made: Made) -> Files:
        chosen: dict[str, list[int]] = {} if EACH_INK in self.location else {self.location: []}
        classes = made.legend.classes
        inks = [label for label, swatch in classes.items() if swatch.kind == "ink"]
        for label in chosen_labels(self._wanted, classes) if self._wanted else inks:
            chosen.setdefault(self._location_of(classes[label].name), []).append(label)
        write = partial(bitonal.write, made.labels)
        return {
            location: partial(
                write, partial(_black, made, labels, inks), made.legend.metadata, location
            )
            for location, labels in chosen.items()
        }

    def _location_of(self, ink: str) -> str:
        return self.location.replace(EACH_INK, re.sub(r"\W+", "-", ink))


def _black(made: Made, labels: Sequence[int], inks: Sequence[int], box: Box) -> np.ndarray:
    """Where these classes are, under other inks too, unless `--min-area` has removed those."""
    top = made.labels.read(box).pixels[..., 0]
    black = _among(top, labels)
    if UNDERLYING.name in made.planes:
        under = _among(made.planes[UNDERLYING.name].read(box).pixels, labels)
        black |= reduce(np.logical_or, np.moveaxis(under, -1, 0)) & _among(top, inks)
    return black


def _among(values: np.ndarray, labels: Sequence[int]) -> np.ndarray:
    """For so few labels, this is many times faster than `np.isin`."""
    return reduce(np.logical_or, (values == k for k in labels), np.zeros(values.shape, bool))
