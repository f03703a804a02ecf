"""Draws a large synthetic scan, and puts it through the whole product."""

from __future__ import annotations

import time
from dataclasses import dataclass
from typing import Any, NamedTuple

from streamseg import api
from streamseg.clustering.ic.method import IC
from streamseg.demo.folder import DemoFolder
from streamseg.documents.layers import Layers
from streamseg.engine import machine
from streamseg.engine.resources import Need, Resources
from streamseg.jobs.preparing import less_kernels
from streamseg.locations import Location
from streamseg.options import Labelling, Running
from streamseg.parameters import parameter
from streamseg.result import Result
from streamseg.store.destination import Destination
from streamseg.writers.preview import PreviewWriter

FILES = {
    "report.html": "the layers, with a slider, switches and close-ups",
    "preview.png": "the scan and its layers, side by side",
    "scan.tif": "the scan",
    "clusters.tif": "its clusters, from `streamseg segment`",
    "layers.tif": "its paper and inks, from `streamseg layers`",
}


@dataclass(frozen=True, kw_only=True)
class Demonstrating(Running):
    memory: str | int | None = parameter(
        "400MB", "Most memory for the whole process", metavar="SIZE"
    )
    megapixels: float = parameter(100.0, "The size of the scan", least=1, most=1000)


class Demonstration(NamedTuple):
    clusters: Result
    layers: Result
    files: dict[str, str]  # what each path holds
    seconds: float
    peak_memory: int | None


def _check_budget(options: Demonstrating) -> None:
    """Refuse before anything is drawn."""
    from streamseg.demo.drawing import header_for

    header = header_for(options.megapixels)
    previewing = PreviewWriter("preview.png", Layers())
    layering = Layers().demand(header) + previewing.planes(header)[0].demand | previewing.demand(
        header
    )
    needs = [Need("the demo", header, demand) for demand in (layering, IC().demand(header))]
    less_kernels(Resources(options.budget, workers=1), Labelling(), Layers()).require(needs)


def run_demo(directory: Location, options: Demonstrating) -> Demonstration:
    from streamseg.demo.drawing import draw

    started, folder = time.perf_counter(), DemoFolder(directory, FILES)
    _check_budget(options)
    page, preview, scan, clusters, layers = map(folder.path, FILES)
    shared: dict[str, Any] = {"memory": options.memory, "workers": options.workers}
    shared |= {"progress": options.progress, "overwrite": True}
    with folder.making(scan), Destination(scan).saving(overwrite=True) as draft:
        draw(draft.path, options.megapixels, options.progress)
    with folder.making(clusters):
        clustered = api.segment(scan, clusters, **shared)
    with folder.making(layers, preview):
        layered = api.layers(scan, layers, preview=preview, **shared)
    with folder.making(page):
        api.report(scan, layers, page, **shared)
    files = {folder.path(name): meaning for name, meaning in FILES.items()}
    seconds = time.perf_counter() - started
    return Demonstration(clustered, layered, files, seconds, machine.peak_memory())
