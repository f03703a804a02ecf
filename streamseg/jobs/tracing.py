"""The job that turns labels into vectors."""

from __future__ import annotations

import os
import sqlite3
import time
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from streamseg.engine import machine
from streamseg.engine.job import Job
from streamseg.engine.resources import Need
from streamseg.errors import OutputError, UsageError
from streamseg.jobs.measuring import opened_labels, reaching
from streamseg.locations import Location, without_secrets
from streamseg.options import Picking
from streamseg.parameters import parameter
from streamseg.readers import Header
from streamseg.readers import placement as placing
from streamseg.readers.labels import LabelSource
from streamseg.store.codecs import DEFLATE
from streamseg.store.destination import Destination
from streamseg.store.workspace import Workspace
from streamseg.tracing import assembling, survey, tiles
from streamseg.tracing.classes import Classes, classes_of
from streamseg.tracing.formats import format_of
from streamseg.tracing.formats.base import Sheet
from streamseg.tracing.lines.tile import Limits
from streamseg.version import __version__

USUAL_WIDTH, USUAL_DPI, MOST_WIDTH = 24, 300, 100  # That is 2 mm.


@dataclass(frozen=True, kw_only=True)
class Tracing(Picking):
    """What `trace` takes."""

    lines: bool = parameter(False, "Give strokes as centre lines, and only wide areas as polygons")
    classes: str | int | Sequence[str | int] | None = parameter(
        None,
        "The classes to trace, such as 1,blue  [default: all but paper and the surround]",
        kind=str,
        metavar="CLASSES",
    )
    simplify: float = parameter(
        1.0, "How far vectors may stray from the pixels; 0 is exact", least=0, metavar="PIXELS"
    )
    max_width: int | None = parameter(
        None,
        "The widest stroke that becomes a line  [default: 24, or 2 mm if that is more]",
        kind=int,
        least=1,
        most=MOST_WIDTH,
        metavar="PIXELS",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.max_width and not self.lines:
            raise UsageError("max_width applies only with lines")
        if self.classes is not None and not (self.choice and all(self.choice)):
            raise UsageError(
                f"classes must be labels or names, such as 1,blue, not {self.classes!r}"
            )

    @property
    def choice(self) -> list[str]:
        given = self.classes.split(",") if isinstance(self.classes, str) else self.classes
        items = () if given is None else given if isinstance(given, Iterable) else [given]
        return [str(item).strip() for item in items]

    def limits(self, header: Header) -> Limits | None:
        dpi = max(header.metadata.resolution or [USUAL_DPI])
        usual = min(round(USUAL_WIDTH * max(dpi / USUAL_DPI, 1)), MOST_WIDTH)
        return Limits(self.max_width or usual) if self.lines else None


class TracedClass(NamedTuple):
    label: int
    name: str
    colour: str
    polygons: int
    area: float
    lines: int
    length: float


@dataclass(frozen=True)
class Vectors:
    """What `trace` wrote. Areas and lengths are in the units of the features' own."""

    input: str
    output: str
    crs: str | None  # of the file's coordinates
    classes: tuple[TracedClass, ...]
    seconds: float = field(repr=False)
    planned_memory: int = field(repr=False)
    peak_memory: int | None = field(repr=False)

    @property
    def polygons(self) -> int:
        return sum(each.polygons for each in self.classes)

    @property
    def lines(self) -> int:
        return sum(each.lines for each in self.classes)

    def __fspath__(self) -> str:
        return self.output

    def as_json(self) -> dict[str, Any]:
        return {
            "input": without_secrets(self.input),
            "output": self.output,
            "crs": self.crs,
            "polygons": self.polygons,
            "lines": self.lines,
            "classes": [each._asdict() for each in self.classes],
            "seconds": round(self.seconds, 3),
            "planned_memory": self.planned_memory,
            "peak_memory": self.peak_memory,
        }


def trace(labels: Any, output: Location, options: Tracing) -> Vectors:
    started, kind = time.perf_counter(), format_of(os.fspath(output))
    with ExitStack() as stack:
        source = stack.enter_context(opened_labels(labels, options.page, options.select))
        header, inputs = source.header, [labels, source.name]
        main, limits = Destination(output, inputs), options.limits(header)
        resources = reaching(stack.enter_context(options.resources()), [source])
        demand = tiles.demand(header.shape, limits)
        libraries = demand.libraries | placing.libraries(header)
        demand = demand.but(idle_bytes=assembling.LEAST_BYTES, libraries=libraries)
        resources.require(Need(source.name, header, each) for each in (demand, survey.DEMAND))
        placement = placing.Placement.of(source.name, header)
        settings = options.choice, options.simplify, limits
        identity = source.identity()
        described = identity and f"{__version__} trace {identity} {settings}"
        workspace = Workspace(main, described, options.overwrite, inputs)
        published = workspace.output(main)
        stack.enter_context(workspace.opened([published]))
        kind.check_free(main.location)
        job = stack.enter_context(Job(resources, workspace.folder, DEFLATE, options.progress))
        job.expect("labels", identity)

        classes = classes_of(source, options.choice, lambda: _surveyed(job, source, options))
        sheet = Sheet(source.name, classes, placement, header.metadata.resolution, options.lines)
        coordinates = kind.coordinates(sheet)
        with job.tile_pass("labels", source, demand.but(idle_bytes=0)) as tile_pass:
            tracer = tiles.Tracer.of(classes, options.simplify, limits)
            traced = tiles.TracedTiles.make(tile_pass, tracer)
        del tile_pass  # It may hold a copy of the image.
        machine.release_freed_memory()

        (drafts := workspace.folder / "drafts").remove()
        os.makedirs(drafts.path)
        draft, room = (drafts / "vectors").path, resources.spare_bytes - header.resident_bytes
        try:
            with closing(kind(draft, sheet, coordinates)) as file:
                tally = assembling.assemble(
                    traced, file, options.simplify, demand.halo, room, job.progress
                )
        except sqlite3.OperationalError as error:
            raise OutputError(f"{main.location}: cannot write: {error}") from error
        kind.check_free(main.location)
        workspace.publish([(published, {main.location: lambda to: os.replace(draft, to.path)})])
    return Vectors(
        input=source.name,
        output=main.location,
        crs=coordinates.crs and coordinates.crs.to_string(),
        classes=_tallied(classes, tally),
        seconds=time.perf_counter() - started,
        planned_memory=max(job.projected_bytes, resources.budget - room + tally.most_bytes),
        peak_memory=machine.peak_memory(),
    )


def _surveyed(job: Job, source: LabelSource, options: Tracing) -> survey.Values:
    is_trusted = bool(source.made_by or (options.choice and not source.is_colour))
    with job.tile_pass("labels", source, survey.DEMAND) as tile_pass:
        return survey.survey(tile_pass, source, is_trusted)


def _tallied(classes: Classes, tally: assembling.Tally) -> tuple[TracedClass, ...]:
    return tuple(
        TracedClass(
            *classes[rank][:3],
            polygons=tally.features[rank, False],
            area=float(tally.sizes[rank, False]),
            lines=tally.features[rank, True],
            length=float(tally.sizes[rank, True]),
        )
        for rank in sorted({*classes.expected, *(rank for rank, _ in tally.features)})
    )
