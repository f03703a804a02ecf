"""The 1-bit files that a run of `layers` writes beside its labels."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from functools import partial
from typing import Any

from streamseg.documents.inks import NAMES
from streamseg.errors import UsageError
from streamseg.methods.base import Method, Model, Outcome
from streamseg.outputs import masks
from streamseg.outputs.destination import Destination
from streamseg.sources.base import Metadata

EACH_INK = "{ink}"


def wanted_inks(
    location: str, inks: str | Sequence[str | int], method: Method | Model
) -> list[str]:
    """The inks asked for, once they and the mask's name are checked. An empty list means all."""
    masks.check_suffix(location)
    if EACH_INK in os.path.dirname(location):
        raise UsageError(f"{location}: {EACH_INK} must be in the file's own name")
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


def write(
    outcome: Outcome,
    wanted: list[str],
    metadata: Metadata,
    destination: Destination,
    kept: Sequence[Any],
) -> None:
    """`kept` are the run's input and output, which no mask may replace."""
    model, labels, _ = outcome
    chosen = {
        label: name
        for label, (name, _) in model.swatches.items()
        if (any(ink == str(label) or _is_called(name, ink) for ink in wanted) if wanted else label)
    }
    targets = {destination: list(chosen)}
    if EACH_INK in destination.location:
        by_name: dict[str, list[int]] = {}
        for label, name in chosen.items():
            by_name.setdefault(re.sub(r"\W+", "-", name), []).append(label)
        named = partial(destination.location.replace, EACH_INK)
        targets = {
            Destination(named(name), destination.overwrite, kept): classes
            for name, classes in by_name.items()
        }
    for target in targets:
        target.check()
    for target, classes in targets.items():
        with target.publishing() as draft:
            masks.write(labels, classes, metadata, target.location, draft.path)
