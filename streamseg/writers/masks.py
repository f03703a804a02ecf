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
        inks = mask_inks.split(",") if isinstance(mask_inks, str) else mask_inks or ()
        self._wanted, self._names = [str(ink).strip() for ink in inks], segmenter.class_names
        for ink in self._wanted:
            if not ink.isdecimal() and _stem(ink) not in map(_stem, self._names):
                known = ", ".join(self._names)
                raise UsageError(f"no ink is called {ink!r}: use a label, or one of {known}")

    @classmethod
    def in_folder(cls, option: str, page: str) -> tuple[str, str]:
        each = f"-{EACH_INK}" * option.endswith(EACH_INK)
        return option.removesuffix(EACH_INK), f"{page}{each}{cls.suffix}"

    def demand(self, header: Header) -> Demand:
        return bitonal.demand(header, self.location)

    def other_locations(self) -> list[str]:
        likely = (name for name in self._names if not self._wanted or self._is_wanted(name))
        return list({*map(self._location_of, likely)} - {self.location})

    def planes(self, header: Header) -> list[Plane]:
        return [UNDERLYING] if self._wanted or EACH_INK in self.location else []

    def flags(self, outcome: Outcome) -> list[str]:
        counts = outcome.planes[LABELS].counts
        names = {label: s.name for label, s in outcome.model.swatches.items() if counts[label]}
        found = {*map(str, names), *names.values(), *map(_stem, names.values())}
        return [f"no {ink} for the mask" for ink in self._wanted if ink not in found]

    def files(self, made: Made) -> Files:
        chosen: dict[str, list[int]] = {} if EACH_INK in self.location else {self.location: []}
        classes = made.legend.classes
        inks = [label for label, swatch in classes.items() if swatch.kind == "ink"]
        for label, swatch in classes.items():
            is_wanted = str(label) in self._wanted or self._is_wanted(swatch.name)
            if is_wanted if self._wanted else label in inks:
                chosen.setdefault(self._location_of(swatch.name), []).append(label)
        write = partial(bitonal.write, made.labels)
        return {
            location: partial(
                write, partial(_black, made, labels, inks), made.legend.metadata, location
            )
            for location, labels in chosen.items()
        }

    def _is_wanted(self, name: str) -> bool:
        return name in self._wanted or _stem(name) in self._wanted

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


def _stem(name: str) -> str:
    """A choice of "blue" takes in "blue 2"."""
    return name.rstrip("0123456789 ")
