"""The ink as one 1-bit file, or as one for each ink."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from functools import partial

from streamseg.engine.plan import Demand
from streamseg.errors import UsageError
from streamseg.readers import Header
from streamseg.segmenter import Segmenter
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
            if not ink.isdecimal() and _kind(ink) not in map(_kind, self._names):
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

    def files(self, made: Made) -> Files:
        chosen: dict[str, list[int]] = {} if EACH_INK in self.location else {self.location: []}
        for label, swatch in made.legend.classes.items():
            is_wanted = str(label) in self._wanted or self._is_wanted(swatch.name)
            if is_wanted if self._wanted else label:
                chosen.setdefault(self._location_of(swatch.name), []).append(label)
        return {
            location: partial(bitonal.write, made.labels, labels, made.legend.metadata, location)
            for location, labels in chosen.items()
        }

    def _is_wanted(self, name: str) -> bool:
        return name in self._wanted or _kind(name) in self._wanted

    def _location_of(self, ink: str) -> str:
        return self.location.replace(EACH_INK, re.sub(r"\W+", "-", ink))


def _kind(name: str) -> str:
    """A choice of "blue" takes in "blue 2"."""
    return name.rstrip("0123456789 ")
