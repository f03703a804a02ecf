"""One image's way from its source, through a method, to published outputs."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import add, or_
from typing import Any, NamedTuple

import msgspec
import numpy as np

from streamseg.components import specks
from streamseg.engine import machine
from streamseg.engine.job import Job
from streamseg.engine.levels import Range, stated_range
from streamseg.engine.plan import TILE, is_better_alone
from streamseg.engine.planes import LABELS
from streamseg.engine.ranges import guess_in_words
from streamseg.engine.resources import Need, Resources
from streamseg.jobs import surveys
from streamseg.jobs.flags import flags_of_colours, flags_of_shares
from streamseg.jobs.hinting import HintFinder, origin_of
from streamseg.jobs.preparing import chosen_range, demand_of, flattened_if_asked, recorded_range
from streamseg.locations import Location, is_path, public_name
from streamseg.options import AskedOutput, Hinting, Labelling
from streamseg.readers import Header, Source
from streamseg.readers.labelled_arrays import coordinates_of
from streamseg.result import ClassShare, Labels, Result, RunSummary
from streamseg.segmenter import Outcome, Segmenter
from streamseg.store.destination import Destination, overlap
from streamseg.store.input_digest import input_digest
from streamseg.store.legend import Legend, new_record
from streamseg.store.outputs import Output
from streamseg.store.paths import temporary_folder
from streamseg.store.published import Published
from streamseg.store.workspace import Workspace
from streamseg.version import __version__
from streamseg.writers.base import Made, Writer
from streamseg.writers.labels import LabelWriter, TemporaryLabelWriter


class TooLarge(Exception):
    """A page should have the whole budget and all the workers, not a share."""


class Finished(NamedTuple):
    summary: RunSummary
    outcome: Outcome
    set_aside: list[str]
    digest: str  # of the first writer's file


@dataclass(frozen=True)
class Pipeline:
    segmenter: Segmenter
    options: Labelling
    resources: Resources
    review: bool = False  # whether to read the page again, for colours that a model lacks
    shared: bool = False  # whether other pages run beside this one
    # What OUTPUT holds, and the settings of that writer.
    main_writer: type[Writer] = LabelWriter
    main_settings: dict[str, Any] = field(default_factory=dict)

    @property
    def settings(self) -> dict[str, Any]:
        """All that decides the labels, beside the pixels."""
        chosen = ("page", "select", "dpi", "range", "flatten", "min_area")
        options = {name: getattr(self.options, name) for name in chosen}
        return dict(json.loads(json.dumps(self.segmenter.settings | options)))

    def main_output(self, location: Location) -> AskedOutput:
        return AskedOutput(LABELS, os.fspath(location), self.main_writer, self.main_settings)

    def hint_finder(self, output: Location | None, images: Sequence[Any] = ()) -> HintFinder:
        """Labels have only their own hints. Other outputs also use those of labels nearby."""
        if not isinstance(self.options, Hinting):
            return HintFinder(None, None)
        lenders = () if issubclass(self.main_writer, LabelWriter) else (*images, output)
        return HintFinder(self.options.hints, output, lenders)

    def run(self, image: Any, output: Location | None) -> Result:
        pipeline = replace(self, main_writer=TemporaryLabelWriter) if output is None else self
        summary, outcome, file = pipeline.deliver(image, output)
        header = outcome.planes[LABELS].header
        labels = Labels(file, header.shape, header.dtype, summary.as_json())
        return Result(
            **vars(summary), labels=labels, model=outcome.model, coordinates=coordinates_of(image)
        )

    def deliver(self, image: Any, output: Location | None) -> tuple[RunSummary, Outcome, Published]:
        """Write one image's outputs. With no name, the main one is a temporary file."""
        started, pipeline, scratch = time.perf_counter(), self, None
        if output is None:  # A cluster's workers could not reach this machine's temporary folder.
            pipeline = replace(self, resources=self.resources.locally())
            scratch = temporary_folder()
            output = f"{scratch.name}/labels.tif"
        home = None if scratch else os.fspath(output)
        finder = self.hint_finder(home, [image])
        segmenter = finder.hinted(self.segmenter, image, self.options.page, home)
        pipeline = replace(pipeline, segmenter=segmenter)
        asked = (self.main_output(output), *self.options.asked_outputs)
        writers = [ask.writer(ask.option, segmenter) for ask in asked]
        summary, outcome, _, digest = pipeline.produce(image, writers[0].location, writers)
        destination = Destination(writers[0].location)
        shown, seconds = None if scratch else destination.location, time.perf_counter() - started
        summary = replace(summary, output=shown, seconds=seconds, peak_memory=machine.peak_memory())
        return summary, outcome, Published(destination.absolute, digest, scratch)

    def produce(
        self, image: Any, main: str, writers: Sequence[Writer], outputs: Sequence[Output] = ()
    ) -> Finished:
        """Feed the writers from one labelling, with the scratch beside `main`.

        A folder run gives each writer's `outputs`, since its receipts outlast the run.
        """
        started, options = time.perf_counter(), self.options
        with options.open(image) as source:
            identity = source.identity()
            self.check(source, writers)
            key = identity and f"{__version__} {identity} {self.settings}"
            workspace = Workspace(Destination(main, [image]), key, options.overwrite, [image])
            outputs = outputs or [
                workspace.output(*destinations_of(w, image, main)) for w in writers
            ]
            with (
                workspace.opened(outputs),
                Job(self.resources, workspace.folder, writers[0].codec, options.progress) as job,
            ):
                job.expect("image", identity)
                outcome, value_range = self._label(job, source, writers)
                legend = Legend(outcome.model.swatches, metadata=source.header.metadata)
                made = Made(job, outcome.planes, outcome.model, legend, outcome.flags)
                figures = reduce(or_, (writer.measure(made) for writer in writers))
                asked = [flag for writer in writers for flag in writer.flags(outcome)]
                outcome = outcome._replace(flags=(*outcome.flags, *asked))
                summary = self._summary(job, source, main, outcome, value_range, started)
                summary = replace(summary, figures=summary.figures | figures)
                record = self._record(summary, outcome)
                made = made._replace(legend=replace(legend, record=record))
                for output in outputs:
                    output.about["run"] = record["run"]
                files = [writer.files(made) for writer in writers]
                set_aside = workspace.publish(list(zip(outputs, files, strict=True)))
        if outcome.study and isinstance(writers[0], LabelWriter):
            surveys.remember(record, outcome.study)
        return Finished(
            replace(summary, planned_memory=job.projected_bytes),
            outcome,
            set_aside,
            outputs[0].digest,
        )

    def check(self, source: Source, writers: Sequence[Writer]) -> None:
        """Refuse an image that does not suit the method or the budget, by its header alone."""
        self.segmenter.check(source)
        needs = self.needs(source.name, source.header, writers)
        if not self.shared:
            self.resources.require(needs)
            return
        demand, resources = needs[0].demand, self.resources
        if not resources.fits(needs) or is_better_alone(
            source.header, demand, resources.plan_ahead(source, demand)
        ):
            raise TooLarge

    def needs(self, name: str, header: Header, writers: Sequence[Writer]) -> list[Need]:
        """The pass over the image, with the writers' planes and their writing, and any after it."""
        planes = (plane.demand for writer in writers for plane in writer.planes(header))
        demand = reduce(add, planes, demand_of(self.options, self.segmenter, header))
        demand = reduce(or_, (writer.demand(header) for writer in writers), demand)
        needs = [Need(name, header, demand.but(passes=demand.passes + self._seeks_colours))]
        if self.options.min_area > 1:
            labels = Header(header.shape, 1, np.dtype(f"u{demand.label_bytes}"), (TILE, TILE))
            needs.append(Need(name, labels, specks.demand(labels)))
        return needs

    @property
    def _seeks_colours(self) -> bool:
        return self.review and self.segmenter.known_colours is not None

    def _label(
        self, job: Job, source: Source, writers: Sequence[Writer]
    ) -> tuple[Outcome, Range | None]:
        options, segmenter, header = self.options, self.segmenter, source.header
        demand, given = (
            self.needs(source.name, source.header, writers)[0].demand,
            chosen_range(options, segmenter, header),
        )
        wanted = tuple(plane for writer in writers for plane in writer.planes(header))
        with job.normalised_pass(
            "image", source, demand, given, segmenter.method.is_for_documents
        ) as tile_pass:
            tile_pass = replace(tile_pass, wanted=wanted)
            seen = flattened_if_asked(options, segmenter, tile_pass)
            outcome = segmenter.segment(seen)
            model, flags = outcome.model, outcome.flags
            planes = {**outcome.planes, **tile_pass.finish_fed()}
            if tile_pass.value_range and not (
                given or stated_range(header) or segmenter.method.is_for_documents
            ):
                flags += guess_in_words(header.dtype, tile_pass.value_range)
            if self._seeks_colours:
                flags += flags_of_colours(model, seen)
        if options.min_area > 1:
            planes[LABELS] = specks.absorb_specks(job, planes[LABELS], options.min_area)
        if model is not segmenter and model.range is None:  # It has just been learned.
            found = recorded_range(options, segmenter, header, tile_pass)
            model = msgspec.structs.replace(model, range=found, flatten=options.flatten)
        return outcome._replace(model=model, planes=planes, flags=flags), tile_pass.value_range

    def _summary(
        self,
        job: Job,
        source: Source,
        main: str,
        outcome: Outcome,
        value_range: Range | None,
        started: float,
    ) -> RunSummary:
        model, labels = outcome.model, outcome.planes[LABELS]
        counts, area = labels.counts, labels.header.area
        classes = tuple(
            ClassShare(label, name, colour, counts[label], counts[label] / area, kind)
            for label, (name, colour, kind) in model.swatches.items()
        )
        risk, reasons = outcome.assessment or (None, ())
        return RunSummary(
            input=source.name,
            output=main,
            shape=labels.header.shape,
            method=model.method.name,
            range=value_range,
            figures=model.figures | origin_of(self.segmenter),
            classes=classes,
            flags=(*flags_of_shares(model, classes), *outcome.flags),
            risk=risk,
            reasons=reasons,
            seconds=time.perf_counter() - started,
            planned_memory=job.projected_bytes,
            peak_memory=machine.peak_memory(),
        )

    def _record(self, summary: RunSummary, outcome: Outcome) -> dict[str, Any]:
        """What the output says of how it was made. `review/record.py` reads it."""
        names = {"input": public_name(summary.input), "output": public_name(summary.output or "")}
        return new_record(
            model=outcome.model.as_json(),
            run=summary.as_json() | names,
            settings=self.settings,
            reading={
                "page": self.options.page,
                "select": self.options.select,
                "range": summary.range,
                "digest": input_digest(summary.input),
            },
        )


def destinations_of(writer: Writer, image: Any, main: str) -> list[Destination]:
    """A place that only may be written to matters only if it is, so it may be the input's."""
    spared = [os.fspath(image), main] if is_path(image) else [main]
    others = (p for p in writer.other_locations() if not any(overlap(p, path) for path in spared))
    return [Destination(writer.location, [image]), *map(Destination, others)]
