"""The jobs that read labels: `evaluate` and `regions`."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import numpy as np

from streamseg.components import census
from streamseg.components.means import Means
from streamseg.components.table import Regions, csv_header, csv_rows
from streamseg.engine import machine
from streamseg.engine.aligned import aligned_pass, check_aligned, needs_scratch
from streamseg.engine.job import Job
from streamseg.engine.resources import Resources
from streamseg.errors import InputError, UsageError
from streamseg.locations import Location, is_url, public_name
from streamseg.metrics import bsds, contingency
from streamseg.metrics.evaluation import score
from streamseg.metrics.scores import Scores
from streamseg.options import Evaluating, Measuring
from streamseg.readers import Source, open_source
from streamseg.readers import placement as placing
from streamseg.readers.labels import LabelSource, open_labels
from streamseg.result import Labels, Result
from streamseg.store.codecs import DEFLATE
from streamseg.store.destination import Destination, writing
from streamseg.store.legend import Legend, new_record
from streamseg.store.outputs import Files
from streamseg.store.paths import StorePath, temporary_folder
from streamseg.store.published import Published
from streamseg.store.workspace import Workspace
from streamseg.version import __version__
from streamseg.writers.labels import format_of

TEMPORARY_LABELS = "the labels"


def regions(labels: Any, table: Location | None, options: Measuring) -> Regions:
    started = time.perf_counter()
    if table is not None and (is_url(str(table)) or not str(table).lower().endswith(".csv")):
        raise UsageError(f"{table}: the table must be a local file whose name ends in .csv")
    scratch = None if table else temporary_folder()
    location = f"{scratch.name}/rows" if scratch else str(table)
    with ExitStack() as stack:
        sources: list[Source] = [
            stack.enter_context(opened_labels(labels, options.page, options.select))
        ]
        means = None
        if options.image is not None:
            sources.append(stack.enter_context(open_source(options.image, page=options.image_page)))
            means = Means.of(sources[1])
        inputs = [labels, options.image, *(source.name for source in sources)]
        main = Destination(location, inputs)
        ids = Destination(options.ids, inputs) if options.ids else None
        resources = reaching(stack.enter_context(options.resources()), sources, bool(scratch))
        demand = census.demand(sources[0].header.shape, means, bool(ids))
        demand = demand.but(libraries=placing.libraries(sources[0].header))
        check_aligned(resources, sources, demand)
        placement = _on_the_map(sources[0])
        identities = [source.identity() for source in sources]
        described = f"{__version__} regions {identities} {options.connectivity} {options.ids}"
        workspace = Workspace(
            main, described if all(identities) else None, options.overwrite, inputs
        )
        outputs = [workspace.output(destination) for destination in (main, ids) if destination]
        stack.enter_context(workspace.opened(outputs))
        codec = format_of(ids.location).codec if ids else DEFLATE
        job = Job(resources, workspace.folder, codec, options.progress)
        dtype = census.table_type(means, placement)
        rows = f"{job.folder.path}/rows"
        with aligned_pass(job, "regions", sources, demand) as (tile_pass, aligned):
            found = census.Census.take(tile_pass, aligned, options.connectivity, means)
            with open(rows, "wb") as file:
                file.write(b"" if scratch else csv_header(dtype))
                count = found.tabulate(placement, np.asarray if scratch else csv_rows, file.write)
            drawn = found.draw_ids(count) if ids else None
        files: list[Files] = [{main.location: lambda draft: os.replace(rows, draft.path)}]
        if ids and drawn:
            record = new_record(run={"method": "regions", "input": public_name(sources[0].name)})
            legend = Legend({}, record, sources[0].header.metadata)
            files.append({ids.location: format_of(ids.location).writing(job, drawn, legend)})
        workspace.publish(list(zip(outputs, files, strict=True)))
    return Regions(
        count=count,
        dtype=dtype,
        input=sources[0].name,
        table=None if scratch else main.location,
        ids=ids.location if ids else None,
        seconds=time.perf_counter() - started,
        planned_memory=job.projected_bytes,
        peak_memory=machine.peak_memory(),
        file=Published(main.absolute, outputs[0].digest, scratch),
    )


def _on_the_map(labels: Source) -> placing.Placement | None:
    """Georeferencing that places nothing is no reason to withhold the other columns."""
    with suppress(InputError):
        placement = placing.Placement.of(labels.name, labels.header)
        return placement if placement.is_georeferenced else None
    return None


def evaluate(labels: Any, truths: Any, options: Evaluating) -> Scores:
    truths = truths if isinstance(truths, list | tuple) else [truths]
    if not truths:
        raise UsageError("evaluate needs at least one truth")
    with ExitStack() as stack:
        sources = [stack.enter_context(opened_labels(labels, options.page, options.select))]
        for truth in truths:
            if bsds.is_matlab(truth):
                sources += bsds.segmentations(os.fspath(truth))
            else:
                sources.append(stack.enter_context(opened_labels(truth)))
        resources = reaching(stack.enter_context(options.resources()), sources)
        demand = contingency.demand(sources)
        check_aligned(resources, sources, demand)
        if resources.cluster and needs_scratch(resources, sources, demand):
            resources = resources.locally()  # Workers could not reach our temporary folder.
        scratch = stack.enter_context(temporary_folder())
        with writing(scratch):
            job = Job(resources, StorePath.at(scratch), DEFLATE, options.progress)
            return score(job, sources[0], sources[1:], options.ink, options.truth_ink)


@contextmanager
def opened_labels(
    labels: Any, page: int | None = None, select: str | None = None
) -> Iterator[LabelSource]:
    labels = labels.labels if isinstance(labels, Result) else labels
    if isinstance(labels, Labels):
        with LabelSource(labels.open(), labels.run) as source:
            source.name = TEMPORARY_LABELS if labels.file.scratch else source.name
            yield source
    else:
        with open_labels(labels, page, select) as source:
            yield source


def reaching(resources: Resources, sources: Sequence[Source], is_ours: bool = False) -> Resources:
    """Without the cluster, if anything lies in this process's memory or temporary folder."""
    is_ours |= any(
        source.identity() is None or source.name == TEMPORARY_LABELS for source in sources
    )
    return resources.locally() if is_ours else resources
