"""The further files of a run: its masks, its model and its preview."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from streamseg.engine.job import Job
from streamseg.engine.levels import Range
from streamseg.errors import UsageError
from streamseg.locations import Location
from streamseg.methods.base import Method, Model, Outcome
from streamseg.options import Labelling, Layering
from streamseg.outputs import workspace
from streamseg.outputs.destination import Destination
from streamseg.outputs.legend import Legend
from streamseg.pipelines.masking import Masks
from streamseg.sources import Source
from streamseg.views import preview


class Finished(NamedTuple):
    """A labelled image, before its scratch is removed."""

    job: Job
    source: Source
    value_range: Range | None
    outcome: Outcome


class Companion(NamedTuple):
    """A further file of a run, such as its model. It is checked before the work starts."""

    destination: Destination
    write: Callable[[Finished, Any], None]  # It also gets the destination.


def companions_of(
    options: Labelling, method: Method | Model, image: Any, output: Location | None
) -> list[Companion]:
    companions = []
    if isinstance(options, Layering) and options.mask is not None:
        companions.append(Companion(Masks(options, method, image, output), _save_masks))
    if options.save_model:
        model_file = Destination(options.save_model, options.overwrite, [image])
        companions.append(Companion(model_file, _save_model))
    if options.preview:
        picture = Destination(options.preview, options.overwrite, [image])
        preview.check_name(picture.location)
        companions.append(Companion(picture, _save_preview))
    _refuse_clashes([output, *(companion.destination.location for companion in companions)])
    return companions


def _refuse_clashes(locations: Sequence[Location | None]) -> None:
    paths = [os.path.realpath(location) for location in locations if location is not None]
    if len(set(paths)) < len(paths):
        raise UsageError(f"{max(paths, key=paths.count)} is named for two outputs")
    for inner, outer in itertools.permutations(paths, 2):
        if inner.startswith((outer + os.sep, outer + workspace.SUFFIX + os.sep)):
            raise UsageError(f"{inner} would lie inside another output, {outer}")


def write_all(companions: Sequence[Companion], finished: Finished) -> None:
    for destination, write in companions:
        write(finished, destination)


def _save_masks(finished: Finished, masks: Masks) -> None:
    masks.write(finished.outcome, finished.source.header.metadata)


def _save_preview(finished: Finished, destination: Destination) -> None:
    job, source, value_range, (model, labels, _) = finished
    palette = Legend(model.swatches).palette(labels.header.dtype)
    preview.write(*preview.pair(job, source, value_range, labels, palette), destination)


def _save_model(finished: Finished, destination: Destination) -> None:
    destination.write_text(finished.outcome.model.as_text())
