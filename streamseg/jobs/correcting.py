"""Correcting a result: a preview of any part under new hints, and the page done again."""

from __future__ import annotations

import os
import threading
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, Self, cast

import msgspec
import numpy as np

from streamseg.catalogue import model_from_json
from streamseg.documents import labelling
from streamseg.documents.findings import Findings, Scheme
from streamseg.documents.hints import NO_HINTS, Hints, location_for
from streamseg.documents.layers import CORRECTING, Layers, LayersModel
from streamseg.documents.study import survey_of
from streamseg.engine.cache import Cached
from streamseg.engine.job import Job
from streamseg.engine.plan import MB, TILE, Demand
from streamseg.engine.resources import Resources
from streamseg.engine.tile_pass import Progress, read_tile
from streamseg.errors import InputError, UsageError
from streamseg.geometry import Box, Grid
from streamseg.jobs import surveys
from streamseg.jobs.folder.run import redo_one
from streamseg.jobs.hinting import Hinted, Subject
from streamseg.jobs.labelling import Pipeline
from streamseg.locations import Location
from streamseg.manifest import Row
from streamseg.options import Layering, Running
from streamseg.readers import Header, Patch, Source, open_source
from streamseg.readers.base import assemble
from streamseg.readers.record import read_record
from streamseg.result import Result
from streamseg.store.codecs import DEFLATE
from streamseg.store.outputs import changed_by_someone
from streamseg.store.paths import StorePath, temporary_folder

RECORDED_OPTIONS = ("page", "select", "dpi", "range", "min_area")
CACHE_BYTES = 16 * MB
WIDEST_CHUNK = 16384  # A window of wider strips costs too much to decode, so they are copied.


class Relabelled(Source):
    """The labels that some hints would give, made when they are read."""

    def __init__(self, source: Source, scheme: Scheme, turns: threading.Semaphore) -> None:
        self._turns = turns
        self.name, self._source, self._scheme = source.name, source, scheme
        self.header = Header(source.header.shape, 1, np.dtype(np.uint8), (TILE, TILE))
        first = {layer.label: layer.swatch for layer in reversed(scheme.classes)}
        self.swatches, self.reasons = dict(sorted(first.items())), scheme.reasons

    def read(self, box: Box) -> Patch:
        page, _, labels, _ = self._scheme
        grid = Grid(self.header.shape, self.header.chunks)

        def made(part: Box) -> tuple[Box, Patch]:
            tile = read_tile(self._source, part, labelling.halo_of(page))
            return part, Patch(labelling.label(page, labels, False, None, None, tile)[0][..., None])

        with self._turns:
            return assemble(box, self.header, map(made, map(grid.box, grid.covering(box))))


class Preview:
    """One result's page, ready for any hints. It equals what `redo` gives, but for `min_area`.

    A large sheet also keeps its inks under a new outline or polarity, as they take seconds to find.
    """

    def __init__(
        self,
        source: Source,
        record: dict[str, Any],
        resources: Resources,
        progress: Progress | None = None,
    ) -> None:
        """This may read the whole image. `record` is that of the labels."""
        segmenter = segmenter_of(record)
        self._known = segmenter.classes if isinstance(segmenter, LayersModel) else ()
        self._polarity, self._lock = cast(Layers, segmenter.method).polarity, threading.Lock()
        self._last: tuple[Any, Findings] | None = None
        with ExitStack() as stack:
            scratch = StorePath.at(stack.enter_context(temporary_folder()))
            job = Job(resources.locally(), scratch, DEFLATE, progress)
            if source.header.chunks[1] > WIDEST_CHUNK:
                source = stack.enter_context(job.spooled("copy", source))
            elif not source.header.forward_only:
                source = Cached(source, CACHE_BYTES)
            value_range = record["run"].get("range")
            self._tile_pass = stack.enter_context(
                job.normalised_pass(
                    "image",
                    source,
                    self.demand(source.header),
                    value_range and tuple(value_range),
                    own_white=True,
                )
            )
            self._turns = threading.Semaphore(self._tile_pass.plan.workers)  # within the budget
            self._study = surveys.recall_study(record)
            self._survey = self._study.survey if self._study else survey_of(self._tile_pass)
            self._record, self._stack = record, stack.pop_all()

    @staticmethod
    def demand(header: Header) -> Demand:
        """Windows are read here and there, so the plan is not for whole passes."""
        demand = (Layers().demand(header) | CORRECTING) + Demand(shared_bytes=CACHE_BYTES)
        return demand.but(passes=0, slack_bytes=0)

    def with_hints(self, hints: Hints = NO_HINTS) -> Relabelled:
        hints.check(self._survey.shape, "hints")
        with self._lock:
            key = hints.polarity or self._polarity, hints.page
            if self._last is None or self._last[0] != key:
                self._last = None  # Only one page's description is held at a time.
                tile_pass = replace(self._tile_pass, scope=repr(key))
                findings = Findings(tile_pass, self._survey, self._polarity, hints, self._study)
                if not self._study and surveys.is_large(self._survey):
                    self._study = findings.study
                    surveys.remember(self._record, findings.study)
                self._last = key, findings
            scheme = self._last[1].scheme(self._known, hints)
            return Relabelled(self._tile_pass.source, scheme, self._turns)

    def close(self) -> None:
        self._stack.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def redo(image: Any, output: Location, hints: Hints, running: Running) -> Result:
    """Keep the hints, and replace one result by what its own settings give with them."""
    record = read_record(output := os.fspath(output))
    segmenter, options = _keep(image, output, record, hints, running)
    if _is_edited(output, record):
        raise changed_by_someone(output)
    with options.resources() as resources:
        return Pipeline(segmenter, replace(options, overwrite=True), resources).run(image, output)


def redo_page(root: Location, results: Location, row: Row, hints: Hints, running: Running) -> Row:
    """As `redo`, for a row of a folder's manifest. Returns the row that replaces it."""
    image, output = os.path.join(root, row["input"]), os.path.join(results, row["output"])
    segmenter, options = _keep(image, output, read_record(output), hints, running)
    with options.resources() as resources:
        options = replace(options, page=None if row["page"] else options.page)
        return redo_one(Pipeline(segmenter, options, resources), root, results, row)


def segmenter_of(record: dict[str, Any]) -> Layers | LayersModel:
    """What a run was given, from the model that it recorded, which has the page's classes too."""
    try:
        model = model_from_json(record.get("model"))
    except (ValueError, msgspec.ValidationError) as error:
        raise InputError(f"the record of the labels is damaged: {error}") from error
    if not isinstance(model, LayersModel):
        raise UsageError(f"only results of layers can be corrected, not of {model.method.name}")
    if not (digest := record.get("settings", {}).get("model")):
        return model.method
    for count in range(len(model.classes), 0, -1):
        for value_range in model.range, None:
            given = msgspec.structs.replace(model, classes=model.classes[:count], range=value_range)
            if given.settings["model"] == digest:
                return given
    return model


def _keep(
    image: Any, output: str, record: dict[str, Any], hints: Hints, running: Running
) -> tuple[Layers | LayersModel, Layering]:
    """Save the hints before any work, and give the run's own segmenter and options."""
    segmenter, settings = segmenter_of(record), record.get("settings", {})
    recorded = {name: settings[name] for name in RECORDED_OPTIONS if name in settings}
    now = {name: getattr(running, name) for name in ("memory", "workers", "scheduler", "progress")}
    options = Layering(**recorded, **now)
    shape = record["run"]["height"], record["run"]["width"]
    hints.check(shape, "hints")
    subject = Subject.of(image, options.page)
    hints = msgspec.structs.replace(hints, scan=None)  # They were made on the scan as it is now.
    Hinted(segmenter, hints, "", subject, location_for(output)).keep(shape)
    return segmenter, options


def _is_edited(output: str, record: dict[str, Any]) -> bool:
    """One image keeps no receipt, but its record says how many pixels each class had."""
    counts = np.zeros(256, np.int64)
    with open_source(output, page=1, raw=True) as labels:
        for _, patch in labels.pieces():
            counts += np.bincount(patch.pixels.ravel(), minlength=256)[:256]
    return any(counts[entry["label"]] != entry["pixels"] for entry in record["run"]["classes"])
