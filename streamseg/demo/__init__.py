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
from streamseg.engine.plan import library_bytes
from streamseg.engine.resources import Resources
from streamseg.jobs.labelling import Pipeline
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
        "512MB", "Most memory for the whole process", metavar="SIZE"
    )
    megapixels: float = parameter(100.0, "The size of the scan", least=1, most=1000)


class Demonstration(NamedTuple):
    clusters: Result
    layers: Result
    files: dict[str, str]  # what each path holds
    seconds: float
    peak_memory: int | None


def _budgets(options: Demonstrating) -> list[int]:
    """For IC, `layers` and the report: what the steps before each leave of the budget.

    It also refuses too small a budget before anything is drawn.
    """
    from streamseg.demo.drawing import header_for

    header, resources = header_for(options.megapixels), Resources(options.budget, workers=1)
    needs, budgets = [], [options.budget]
    for method in (IC(), Layers()):
        pipeline = Pipeline(method, Labelling(), resources)
        needs += pipeline.needs("the demo", header, [PreviewWriter("preview.png", method)])
        resources.load(needs)
        budgets.append(options.budget - library_bytes(resources.libraries))
    resources.require(needs)
    return budgets


def run_demo(directory: Location, options: Demonstrating) -> Demonstration:
    from streamseg.demo.drawing import draw

    started, folder = time.perf_counter(), DemoFolder(directory, FILES)
    for_ic, for_layers, for_report = _budgets(options)
    page, preview, scan, clusters, layers = map(folder.path, FILES)
    shared: dict[str, Any] = {
        "workers": options.workers,
        "progress": options.progress,
        "overwrite": True,
    }
    with folder.making(scan), Destination(scan).saving(overwrite=True) as draft:
        draw(draft.path, options.megapixels, options.progress)
    with folder.making(clusters):
        clustered = api.segment(scan, clusters, memory=for_ic, **shared)
    with folder.making(layers, preview):
        layered = api.layers(scan, layers, preview=preview, memory=for_layers, **shared)
    with folder.making(page):
        api.report(scan, layers, page, memory=for_report, **shared)
    files = {folder.path(name): meaning for name, meaning in FILES.items()}
    seconds = time.perf_counter() - started
    return Demonstration(clustered, layered, files, seconds, machine.peak_memory())
