"""The jobs that read labels: `evaluate` and `regions`."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import numpy as np

from streamseg.engine import machine
from streamseg.engine.job import Job
from streamseg.engine.resources import Resources
from streamseg.engine.together import check_together, needs_scratch, scan_together
from streamseg.errors import UsageError
from streamseg.locations import Location, is_url
from streamseg.metrics import bsds, contingency
from streamseg.metrics.evaluation import score
from streamseg.metrics.scores import Scores
from streamseg.options import Evaluating, Measuring
from streamseg.outputs.canvas import Canvas
from streamseg.outputs.codecs import DEFLATE
from streamseg.outputs.destination import Destination, writing
from streamseg.outputs.folder import Folder
from streamseg.outputs.formats import format_of
from streamseg.outputs.legend import Legend
from streamseg.outputs.workspace import Workspace, temporary_folder
from streamseg.regions import census
from streamseg.regions.means import Means
from streamseg.regions.table import Regions, csv_header, csv_rows
from streamseg.result import Labels, Result
from streamseg.sources import Source, open_source
from streamseg.sources.labels import LabelSource, open_labels
from streamseg.version import __version__


def regions(labels: Any, table: Location | None, options: Measuring) -> Regions:
    started = time.perf_counter()
    if table is not None and (is_url(str(table)) or not str(table).lower().endswith(".csv")):
        raise UsageError(f"{table}: the table must be a local file whose name ends in .csv")
    scratch = None if table else temporary_folder()
    location = f"{scratch.name}/rows" if scratch else str(table)
    with ExitStack() as stack:
        sources: list[Source] = [stack.enter_context(_opened(labels, options.page, options.select))]
        means = None
        if options.image is not None:
            sources.append(stack.enter_context(open_source(options.image, page=options.image_page)))
            means = Means.of(sources[1])
        inputs = [labels, options.image, *(source.name for source in sources)]
        output = Destination(location, options.overwrite, inputs)
        ids = Destination(options.ids, options.overwrite, inputs) if options.ids else None
        resources = _reaching(stack.enter_context(options.resources()), sources, bool(scratch))
        demand = census.demand(sources[0].header.shape, means, bool(ids))
        check_together(resources, sources, demand)
        identities = [source.identity() for source in sources]
        described = f"{__version__} regions {identities} {options.connectivity} {options.ids}"
        workspace = Workspace(output, described if all(identities) else None, [ids] if ids else [])
        stack.enter_context(workspace.opened())
        codec = format_of(ids.location).codec if ids else DEFLATE
        job = Job(resources, workspace.folder, codec, options.progress)
        dtype = census.table_type(means)
        rows = f"{job.folder.path}/rows"
        with scan_together(job, "regions", sources, demand) as (scan, together):
            found = census.Census.take(scan, together, options.connectivity, means)
            with open(rows, "wb") as file:
                file.write(b"" if scratch else csv_header(dtype))
                count = found.tabulate(np.asarray if scratch else csv_rows, file.write)
            drawn = [(found.draw_ids(count), ids)] if ids else []
        with workspace.publishing(partial(_write_ids, job, drawn, sources[0])) as draft:
            os.replace(rows, draft.path)
    return Regions(
        count=count,
        dtype=dtype,
        input=sources[0].name,
        table=None if scratch else output.location,
        ids=ids.location if ids else None,
        seconds=time.perf_counter() - started,
        planned_memory=job.projected_bytes,
        peak_memory=machine.peak_memory(),
        path=output.place.path,
        owner=scratch,
    )


def _write_ids(job: Job, drawn: list[tuple[Canvas, Destination]], labels: Source) -> None:
    record = {"version": __version__, "run": {"method": "regions", "input": labels.name}}
    for canvas, destination in drawn:
        form = format_of(destination.location)
        levels = job.pyramid(canvas, form)
        with destination.publishing() as draft:
            form.write(levels, Legend({}, record, labels.header.metadata), draft)


def evaluate(labels: Any, truths: Any, options: Evaluating) -> Scores:
    truths = truths if isinstance(truths, list | tuple) else [truths]
    if not truths:
        raise UsageError("evaluate needs at least one truth")
    with ExitStack() as stack:
        sources = [stack.enter_context(_opened(labels, options.page, options.select))]
        for truth in truths:
            if bsds.is_matlab(truth):
                sources += bsds.segmentations(os.fspath(truth))
            else:
                sources.append(stack.enter_context(_opened(truth)))
        resources = _reaching(stack.enter_context(options.resources()), sources)
        demand = contingency.demand(sources)
        check_together(resources, sources, demand)
        if resources.cluster and needs_scratch(resources, sources, demand):
            resources = resources.locally()  # Workers could not reach our temporary folder.
        scratch = stack.enter_context(temporary_folder())
        with writing(scratch):
            job = Job(resources, Folder.at(scratch), DEFLATE, options.progress)
            return score(job, sources[0], sources[1:], options.ink, options.truth_ink)


@contextmanager
def _opened(
    labels: Any, page: int | None = None, select: str | None = None
) -> Iterator[LabelSource]:
    labels = labels.labels if isinstance(labels, Result) else labels
    if isinstance(labels, Labels):  # Its source stays open for its owner.
        source = LabelSource(labels.source, labels.made_by)
        source.name = "the labels" if isinstance(labels.source, Canvas) else source.name
        yield source
    else:
        with open_labels(labels, page, select) as source:
            yield source


def _reaching(resources: Resources, sources: Sequence[Source], is_ours: bool = False) -> Resources:
    """Without the cluster, if anything lies in this process's memory or temporary folder."""
    is_ours |= any(
        source.identity() is None or isinstance(getattr(source, "source", None), Canvas)
        for source in sources
    )
    return resources.locally() if resources.cluster and is_ours else resources
