"""The 1-bit files that a run of `layers` writes beside its labels."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import Any

from streamseg.documents.inks import NAMES
from streamseg.errors import UsageError
from streamseg.locations import Location, is_path
from streamseg.methods.base import Method, Model, Outcome
from streamseg.options import Layering
from streamseg.outputs import masks
from streamseg.outputs.destination import Destination
from streamseg.sources.base import Metadata

EACH_INK = "{ink}"


class Masks(Destination):
    """One mask, or with `EACH_INK` in its name one for each ink."""

    def __init__(
        self, options: Layering, method: Method | Model, image: Any, output: Location | None
    ) -> None:
        assert options.mask is not None
        masks.check_suffix(location := os.fspath(options.mask))
        if EACH_INK in os.path.dirname(location):
            raise UsageError(f"{location}: {EACH_INK} must be in the file's own name")
        self._wanted = _wanted_inks(options.mask_inks or (), method)
        self._kept = [image, output]  # No mask may replace these.
        super().__init__(location, options.overwrite, [image])
        if isinstance(method, Model):
            self._likely = list(self._chosen(method).values())
        else:  # Which inks the page has is not known yet.
            self._likely = [name for name in NAMES if name in (self._wanted or NAMES)]

    def check(self) -> None:
        super().check()
        kept = {os.path.realpath(path) for path in self._kept if is_path(path)}
        for location in map(self._location_of, self._likely):
            if os.path.realpath(location) not in kept:  # It matters only if the page has that ink.
                Destination(location, self.overwrite).check()

    def write(self, outcome: Outcome, metadata: Metadata) -> None:
        by_location: dict[str, list[int]] = {} if EACH_INK in self.location else {self.location: []}
        for label, name in self._chosen(outcome.model).items():
            by_location.setdefault(self._location_of(name), []).append(label)
        targets = [Destination(location, self.overwrite, self._kept) for location in by_location]
        for target in targets:
            target.check()
        for target, classes in zip(targets, by_location.values(), strict=True):
            with target.publishing() as draft:
                masks.write(outcome.labels, classes, metadata, target.location, draft.path)

    def _chosen(self, model: Model) -> dict[int, str]:
        def is_wanted(label: int, name: str) -> bool:
            return any(ink == str(label) or _is_called(name, ink) for ink in self._wanted)

        return {
            label: name
            for label, (name, _) in model.swatches.items()
            if (is_wanted(label, name) if self._wanted else label)
        }

    def _location_of(self, ink: str) -> str:
        return self.location.replace(EACH_INK, re.sub(r"\W+", "-", ink))


def _wanted_inks(inks: str | Sequence[str | int], method: Method | Model) -> list[str]:
    """The inks asked for, once they are checked. An empty list means all."""
    wanted = [str(ink).strip() for ink in (inks.split(",") if isinstance(inks, str) else inks)]
    is_model = isinstance(method, Model)
    names = [name for name, _ in method.swatches.values()] if isinstance(method, Model) else NAMES
    for ink in wanted:
        numbered = not is_model and ink.rstrip("0123456789 ") in names
        if not (ink.isdecimal() or numbered or any(_is_called(name, ink) for name in names)):
            raise UsageError(f"no ink is called {ink!r}: use a label, or one of {', '.join(names)}")
    return wanted


def _is_called(name: str, choice: str) -> bool:
    """A choice of "blue" takes in "blue 2"."""
    return choice in (name, name.rstrip("0123456789 "))
