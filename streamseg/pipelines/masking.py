"""The 1-bit files that a run of `layers` writes beside its labels."""

from __future__ import annotations

import os
import re
from functools import partial
from typing import Any

from streamseg.documents.inks import NAMES
from streamseg.errors import UsageError
from streamseg.methods.base import Method, Model
from streamseg.options import Layering
from streamseg.outputs import masks
from streamseg.outputs.destination import Destination
from streamseg.pipelines.labelling import Companion, Finished

EACH_INK = "{ink}"


def mask_companions(options: Layering, method: Method | Model, *files: Any) -> list[Companion]:
    """`files` are the run's input and output, which no mask may replace."""
    if options.mask is None:
        return []
    location = os.fspath(options.mask)
    masks.check_suffix(location)
    if EACH_INK in os.path.dirname(location):
        raise UsageError(f"{location}: {EACH_INK} must be in the file's own name")
    inks = options.mask_inks or ()
    wanted = [str(ink).strip() for ink in (inks.split(",") if isinstance(inks, str) else inks)]
    is_model = isinstance(method, Model)
    names = [name for name, _ in method.swatches.values()] if isinstance(method, Model) else NAMES
    for ink in wanted:
        numbered = not is_model and ink.rstrip("0123456789 ") in names
        if not (ink.isdecimal() or numbered or any(_is_called(name, ink) for name in names)):
            raise UsageError(f"no ink is called {ink!r}: use a label, or one of {', '.join(names)}")
    destination = Destination(location, options.overwrite, files[:1])
    return [Companion(destination, partial(_write, wanted, files))]


def _is_called(name: str, choice: str) -> bool:
    """A choice of "blue" takes in "blue 2"."""
    return choice in (name, name.rstrip("0123456789 "))


def _write(wanted: list[str], files: Any, finished: Finished, destination: Destination) -> None:
    model, labels, _ = finished.outcome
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
            Destination(named(name), destination.overwrite, files): classes
            for name, classes in by_name.items()
        }
    for target in targets:
        target.check()
    for target, classes in targets.items():
        with target.publishing() as draft:
            resolution = finished.source.header.metadata.resolution
            masks.write(labels, classes, resolution, target.location, draft.path)
