"""Draws a large synthetic scan, and puts it through the whole product."""

from __future__ import annotations

import shlex
import time
from dataclasses import dataclass
from typing import Any, NamedTuple

from streamseg import api
from streamseg.demo.folder import DemoFolder
from streamseg.documents.layers import Layers
from streamseg.engine import machine
from streamseg.engine.plan import make_plan
from streamseg.locations import Location
from streamseg.methods.ic import IC
from streamseg.options import Running
from streamseg.outputs.destination import Destination
from streamseg.parameters import parameter
from streamseg.result import Result
from streamseg.views.preview import DEMAND as PREVIEW_DEMAND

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
    for demand in (Layers().demand(header) | PREVIEW_DEMAND, IC().demand(header)):
        make_plan(header, demand, options.budget, workers=1)


def run_demo(directory: Location, options: Demonstrating) -> Demonstration:
    from streamseg.demo.drawing import draw

    started, folder = time.perf_counter(), DemoFolder(directory, FILES)
    _check_budget(options)
    page, preview, scan, clusters, layers = map(folder.path, FILES)
    shared: dict[str, Any] = {"memory": options.memory, "workers": options.workers}
    shared |= {"progress": options.progress, "overwrite": True}
    with folder.making(scan), Destination(scan, overwrite=True).publishing() as draft:
        draw(draft.path, options.megapixels, options.progress)
    with folder.making(clusters):
        clustered = api.segment(scan, clusters, **shared)
    with folder.making(layers, preview):
        words = "layers", scan, layers, "--preview", preview, "--memory", str(options.memory)
        command = shlex.join(["streamseg", *words])
        layered = api.layers(scan, layers, preview=preview, command=command, **shared)
    with folder.making(page):
        api.report(scan, layers, page, **shared)
    files = {folder.path(name): meaning for name, meaning in FILES.items()}
    seconds = time.perf_counter() - started
    return Demonstration(clustered, layered, files, seconds, machine.peak_memory())
