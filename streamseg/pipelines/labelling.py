"""One image's way from its source, through a method, to a published output."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import msgspec

from streamseg.engine import machine
from streamseg.engine.job import Job
from streamseg.engine.plan import is_better_alone
from streamseg.engine.resources import Resources
from streamseg.errors import BudgetError
from streamseg.locations import Location
from streamseg.methods.base import Method, Model
from streamseg.options import Labelling
from streamseg.outputs.codecs import DEFLATE
from streamseg.outputs.destination import Destination, writing
from streamseg.outputs.folder import Folder
from streamseg.outputs.formats import format_of
from streamseg.outputs.legend import Legend
from streamseg.outputs.workspace import Workspace, temporary_folder
from streamseg.pipelines.companions import Companion, Finished, companions_of, write_all
from streamseg.pipelines.preparing import chosen_range, demand_of, lit, recorded_range
from streamseg.pipelines.review import flags_of_colours
from streamseg.regions import specks
from streamseg.result import ClassShare, Labels, Result
from streamseg.sources import Source, open_source
from streamseg.version import __version__
from streamseg.views import preview


class TooLarge(Exception):
    """A page should have the whole budget and all the workers, not a share."""


@dataclass(frozen=True)
class Pipeline:
    method: Method | Model
    options: Labelling
    resources: Resources
    review: bool = False  # whether to look for colours that a saved model has not seen
    shared: bool = False  # whether other pages run beside this one

    def run(self, image: Any, output: Location | None) -> Result:
        started, options = time.perf_counter(), self.options
        companions = companions_of(options, self.method, image, output)
        with open_source(image, page=options.page, select=options.select) as source:
            self.check(source)
            if output is None:
                return self._to_scratch(source, companions, started)
            destination = Destination(output, options.overwrite, [image])
            return self._to_file(source, destination, companions, started)

    def check(self, source: Source) -> None:
        """Refuse an image that does not suit the method or the budget, by its header alone."""
        self.method.check(source)
        demand = demand_of(self.options, self.method, source.header)
        demand = demand | preview.DEMAND if self.options.preview else demand
        try:
            plan = self.resources.plan_ahead(source, demand)
            if self.options.min_area > 1:
                specks.check_budget(self.resources, source, demand.label_bytes)
        except BudgetError as error:
            raise TooLarge if self.shared else error from None
        if self.shared and is_better_alone(source.header, demand, plan):
            raise TooLarge

    def _to_scratch(
        self, source: Source, companions: Sequence[Companion], started: float
    ) -> Result:
        for companion in companions:
            companion.destination.check()
        scratch = temporary_folder()
        # A cluster's workers could not reach this machine's temporary folder.
        resources = self.resources.locally() if self.resources.cluster else self.resources
        with writing(scratch.name):
            job = Job(resources, Folder.at(scratch.name), DEFLATE, self.options.progress)
            finished = self._label(job, source)
            write_all(companions, finished)
        canvas = finished.outcome.labels
        labels = Labels(
            partial(open_source, canvas), canvas.grid.image, canvas.header.dtype, scratch
        )
        return _result(finished, labels, None, started)

    def _to_file(
        self, source: Source, output: Destination, companions: Sequence[Companion], started: float
    ) -> Result:
        form = format_of(output.location)
        others = [companion.destination for companion in companions]
        with (
            Workspace(output, self._describe(source), others).opened() as workspace,
            Job(self.resources, workspace.folder, form.codec, self.options.progress) as job,
        ):
            finished = self._label(job, source)
            canvas, model = finished.outcome.labels, finished.outcome.model
            location = output.place.path if output.place.is_local else output.location
            reopen = partial(open_source, location, raw=True)
            labels = Labels(reopen, canvas.grid.image, canvas.header.dtype)
            levels = job.pyramid(canvas, form)
            run = _result(finished, labels, output.location, started)
            legend = Legend(model.swatches, self._record(finished, run), source.header.metadata)
            with workspace.publishing(partial(write_all, companions, finished)) as draft:
                form.write(levels, legend, draft)
        return _result(finished, labels, output.location, started)

    def _record(self, finished: Finished, run: Result) -> dict[str, Any]:
        """What the output says of how it was made. `report/record.py` reads it."""
        picked = {"page": self.options.page, "select": self.options.select}
        return {
            "version": __version__,
            "model": run.model.as_json(),
            "run": run.as_json(),
            "command": self.options.command,
            "reading": picked | {"range": finished.value_range},
        }

    def _label(self, job: Job, source: Source) -> Finished:
        demand = demand_of(self.options, self.method, source.header)
        value_range = chosen_range(self.options, self.method, source.header)
        reviewed = self.review and isinstance(self.method, Model)
        demand = demand.but(passes=demand.passes + reviewed)
        with job.levelled_scan("image", source, demand, value_range) as scan:
            seen = lit(self.options, self.method, scan)
            outcome = self.method.segment(seen)
            if reviewed:
                flags = outcome.flags + flags_of_colours(outcome.model, seen)
                outcome = outcome._replace(flags=flags)
        if (min_area := self.options.min_area) > 1:
            outcome = outcome._replace(labels=specks.absorb_specks(job, outcome.labels, min_area))
        if isinstance(self.method, Method):
            found = recorded_range(self.options, self.method, source.header, scan)
            model = msgspec.structs.replace(
                outcome.model, range=found, flatten=self.options.flatten
            )
            outcome = outcome._replace(model=model)
        return Finished(job, source, scan.value_range, outcome)

    def settings(self) -> str:
        """All that decides the labels, beside the pixels."""
        options = self.options
        chosen = options.range, options.select, options.flatten, options.min_area
        return f"{__version__} {self.method!r} {chosen}"

    def _describe(self, source: Source) -> str | None:
        """What an earlier run must match for its scratch to be used."""
        identity = source.identity()
        return identity and f"{identity} {self.settings()}"


def _result(finished: Finished, labels: Labels, output: str | None, started: float) -> Result:
    model, canvas, flags = finished.outcome
    labels.made_by = model.method.name
    classes = tuple(
        ClassShare(label, *swatch, canvas.counts[label], canvas.counts[label] / labels.size)
        for label, swatch in model.swatches.items()
    )
    return Result(
        labels=labels,
        model=model,
        classes=classes,
        input=finished.source.name,
        output=output,
        seconds=time.perf_counter() - started,
        planned_memory=finished.job.projected_bytes,
        peak_memory=machine.peak_memory(),
        flags=flags,
    )
