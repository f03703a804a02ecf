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
from streamseg.pdf_options import Binding
from streamseg.result import Result
from streamseg.segmenter import Segmenter
from streamseg.store.destination import Destination
from streamseg.writers.base import Writer
from streamseg.writers.page import PageWriter
from streamseg.writers.preview import PreviewWriter

FILES = {
    "report.html": "the layers, with a slider, switches and close-ups",
    "preview.png": "the scan and its layers, side by side",
    "scan.tif": "the scan",
    "clusters.tif": "its clusters, from `streamseg segment`",
    "layers.tif": "its paper and inks, from `streamseg layers`",
    "clean.jpg": "the page on white without its stamp, from `streamseg clean --drop green`",
    "book.pdf": "the scan as a small layered PDF, from `streamseg pdf`",
}
STAMP = "green"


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


def _budgets(options: Demonstrating) -> dict[str, int]:
    """For each verb, what is left beside the libraries that only the steps before it loaded.

    It also refuses too small a budget before anything is drawn.
    """
    from streamseg.demo.drawing import header_for
    from streamseg.writers.pdf.page import PdfPageWriter

    header, resources = header_for(options.megapixels), Resources(options.budget, workers=1)
    steps: dict[str, tuple[Segmenter, Writer]] = {
        "segment": (IC(), PreviewWriter("preview.png", IC())),
        "layers": (Layers(), PreviewWriter("preview.png", Layers())),
        "clean": (Layers(), PageWriter("clean.jpg", Layers(), STAMP)),
        "pdf": (Layers(), PdfPageWriter("book.pdf", Layers(), **Binding().page_settings)),
    }
    needs, budgets = [], {}
    for verb, (method, writer) in steps.items():
        own = Resources(options.budget, workers=1)
        own.load(step := Pipeline(method, Labelling(), own).needs("the demo", header, [writer]))
        budgets[verb] = options.budget - library_bytes(resources.libraries - own.libraries)
        resources.load(step)
        needs += step
    resources.require(needs)
    return budgets | {"report": options.budget - library_bytes(resources.libraries)}


def run_demo(directory: Location, options: Demonstrating) -> Demonstration:
    from streamseg.demo.drawing import draw

    started, folder = time.perf_counter(), DemoFolder(directory, FILES)
    budgets = _budgets(options)
    page, preview, scan, clusters, layers, cleaned, book = map(folder.path, FILES)
    shared: dict[str, Any] = {
        "workers": options.workers,
        "progress": options.progress,
        "overwrite": True,
    }
    with folder.making(scan), Destination(scan).saving(overwrite=True) as draft:
        draw(draft.path, options.megapixels, options.progress)
    with folder.making(clusters):
        clustered = api.segment(scan, clusters, memory=budgets["segment"], **shared)
    with folder.making(layers, preview):
        layered = api.layers(scan, layers, preview=preview, memory=budgets["layers"], **shared)
    with folder.making(cleaned):
        api.clean(scan, cleaned, drop=STAMP, memory=budgets["clean"], **shared)
    with folder.making(book):
        api.pdf(scan, book, memory=budgets["pdf"], **shared)
    with folder.making(page):
        api.report(scan, layers, page, memory=budgets["report"], **shared)
    files = {folder.path(name): meaning for name, meaning in FILES.items()}
    seconds = time.perf_counter() - started
    return Demonstration(clustered, layered, files, seconds, machine.peak_memory())
