"""The public functions. The command line is a thin skin over them."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from streamseg.clean_options import Cleaning
from streamseg.clustering.ic.method import IC
from streamseg.components.table import Regions
from streamseg.documents.layers import Layers
from streamseg.errors import UsageError
from streamseg.jobs import measuring, tracing
from streamseg.jobs.cleaning import CleanedPage, clean_image
from streamseg.jobs.fitting import learn
from streamseg.jobs.labelling import Pipeline
from streamseg.jobs.preparing import demand_of
from streamseg.locations import Location, is_path
from streamseg.metrics.scores import Scores
from streamseg.options import Evaluating, Labelling, Layering, Measuring, Reading, Reporting
from streamseg.pages import is_folder_of_images
from streamseg.pdf_options import Binding
from streamseg.readers import count_pages
from streamseg.result import Result
from streamseg.review.report import write_report
from streamseg.segmenter import Method, Model, Segmenter
from streamseg.viewer.options import Viewing
from streamseg.viewer.running import Viewer

if TYPE_CHECKING:
    from streamseg.jobs.volume.run import Volume


def segment(
    image: Any, output: Location | None = None, method: Segmenter | None = None, **options: Any
) -> Result:
    """Cluster an image's pixels.

    `image` is a path, a URL, a Pillow image, or an array of rows × columns (× channels).
    `output` ends in .tif, .zarr or .png; without it, the labels last as long as the result.
    `method` is `IC()` by default. With a model in its place, nothing is learned.
    `options` are those of `streamseg.options.Labelling`, such as `memory="512MB"`.
    A folder of images is mirrored in the folder `output`, and gives a `FolderResult`.
    """
    return _label(image, output, _checked(method), Labelling.of(options))


def layers(
    image: Any,
    output: Location | None = None,
    method: Segmenter | None = None,
    *,
    polarity: str | None = None,
    **options: Any,
) -> Result:
    """Split a scanned document into 0 for paper, 1 and up for the rest, and 255 outside it.

    `image` and `output` are as for `segment`. With a model as `method`, inks take its classes.
    Each of the result's classes has a `kind`: "paper", "ink", "fill" or "picture".
    `polarity` is "positive" or "negative", to overrule what the page looks like.
    `options` are those of `streamseg.options.Layering`, such as `mask="ink.tif"`.
    """
    return _label(image, output, _checked_layers(method, polarity), Layering.of(options))


def clean(
    image: Any,
    output: Location | None = None,
    method: Segmenter | None = None,
    *,
    polarity: str | None = None,
    **options: Any,
) -> CleanedPage:
    """Put a scanned page on even, white paper, with its strokes' own colours and soft edges.

    `image`, `method` and `polarity` are as for `layers`. `output` ends in .tif, .png, .jpg or
    .zarr; without it, the page lasts as long as the result, whose `pixels` give it as an array.
    `options` are those of `streamseg.clean_options.Cleaning`, such as `drop="red"` or `crop=True`.
    """
    settings = Cleaning.of(options)
    page = settings.main_output(image)
    return _label(image, output, _checked_layers(method, polarity), settings, clean_image, **page)


def pdf(
    images: Any,
    output: Location,
    method: Segmenter | None = None,
    *,
    polarity: str | None = None,
    **options: Any,
) -> Volume:
    """Bind a list of images, PDFs and folders, or one of them, as a small layered PDF.

    `output` ends in .pdf. `method` and `polarity` are as for `layers`. If a page fails, there is
    no PDF: an `InputError` lists the `failures`, and the same call later goes on from the rest.
    `options` are those of `streamseg.pdf_options.Binding`, such as `ocr="eng"` or `quality=80`.
    """
    from streamseg.jobs.volume.run import bind

    settings = Binding.of(options)
    _check_output(output or "")
    return bind(list(_several(images)), output, _checked_layers(method, polarity), settings)


def _label(
    image: Any,
    output: Location | None,
    method: Segmenter,
    options: Labelling,
    run: Callable[..., Any] = Pipeline.run,
    **main: Any,
) -> Any:
    _check_output(output)
    with options.resources() as resources:
        pipeline = Pipeline(method, options, resources, **main)
        if is_folder_of_images(image):
            from streamseg.jobs.folder.run import run_folder

            return run_folder(pipeline, image, output)
        if options.shard:
            raise UsageError("shard needs a folder as the input")
        return run(pipeline, image, output)


def fit(
    images: Any,
    output: Location | None = None,
    method: Segmenter | None = None,
    **options: Any,
) -> Model:
    """Learn one model from a list of images and folders, in their order, or from one of them.

    With a model as `method`, learning continues from it. With an `output`, the model is saved
    there and an interrupted fit resumes. `options` are those of `streamseg.options.Reading`.
    """
    settings = Reading.of(options)
    _check_output(output)
    if output is not None and not os.fspath(output).lower().endswith(".json"):
        raise UsageError(f"{output}: a model's name must end in .json")
    method = _checked(method)
    with settings.resources() as resources:
        return learn(_several(images), output, method, settings, resources)


def regions(labels: Any, table: Location | None = None, **options: Any) -> Regions:
    """Find and measure the connected regions of every class.

    `labels` is a path, a URL, an array or a result's labels. `table` ends in .csv; without it, the
    rows last as long as what is returned. `options` are those of `streamseg.options.Measuring`,
    such as `image="scan.tif"`, `ids="ids.tif"` or `connectivity=4`.
    """
    return measuring.regions(labels, table, Measuring.of(options))


def trace(labels: Any, output: Location, **options: Any) -> tracing.Vectors:
    """Trace classes into polygons, or with `lines=True` into centre lines, for a GIS.

    `labels` is a path, a URL, an array or a result. `output` ends in .gpkg, .geojson or .svg.
    `options` are those of `streamseg.jobs.tracing.Tracing`, such as `classes=[1, "blue"]` or
    `simplify=0`.
    """
    _check_output(output or "")
    return tracing.trace(labels, output, tracing.Tracing.of(options))


def evaluate(labels: Any, truths: Any, **options: Any) -> Scores:
    """Score labels against one truth or a list of them.

    Each is a path, a URL, an array or a result's labels. A truth may also be a BSDS .mat file.
    `options` are those of `streamseg.options.Evaluating`, such as `ink=[1, 3]`.
    """
    return measuring.evaluate(labels, truths, Evaluating.of(options))


def report(image: Any, output: Location, html: Location, **options: Any) -> str:
    """Write one self-contained HTML page about a result, and return its path.

    `image` and `output` are what `segment` or `layers` was given: an image and its labels, or two
    folders. `options` are those of `streamseg.options.Reporting`, such as `overwrite=True`.
    """
    return write_report(image, output, html, Reporting.of(options))


def view(image: Any, output: Location, **options: Any) -> Viewer:
    """Serve a page on which to zoom, judge and correct a result, at the viewer's `url`.

    `image` and `output` are as for `report`. This returns at once; `wait` or `close` the viewer.
    `options` are those of `streamseg.viewer.options.Viewing`, such as `port=8000`.
    """
    return Viewer(image, output, Viewing.of(options))


def info(image: Any, method: Segmenter | None = None, **options: Any) -> dict[str, Any]:
    """What an image holds, and the plan by which `segment` would go through it."""
    settings, method = Reading.of(options), _checked(method)
    pages = count_pages(image) if is_path(image) and not settings.select else 1
    page = settings.page or (1 if pages > 1 else None)
    with (
        settings.open(image, page) as source,
        settings.resources() as resources,
    ):
        header = source.header
        demand = demand_of(settings, method, header)
        plan = resources.plan_ahead(source, demand)
        return {
            "input": source.name,
            "format": header.format,
            "pages": pages,
            "height": header.shape[0],
            "width": header.shape[1],
            "channels": header.channels,
            "dtype": header.dtype.name,
            "chunks": header.chunks,
            "masked": header.masked,
            "resolution": header.metadata.resolution,
            "georeferenced": bool(header.metadata.geotags),
            "budget": resources.budget,
            "plan": dataclasses.asdict(plan),
        }


def _several(images: Any) -> Any:
    is_one = is_path(images) or hasattr(images, "shape") or hasattr(images, "getbands")
    return [images] if is_one else images


def _check_output(output: object) -> None:
    if output is not None and not (is_path(output) and str(output)):
        hint = "; give a method as method=" if isinstance(output, Method | Model) else ""
        raise UsageError(f"output must be a path or a URL, not {output!r:.60}{hint}")


def _checked(method: Segmenter | None) -> Segmenter:
    if not isinstance(method, Method | Model | None):
        raise UsageError(f"method must be a method such as IC(), or a model, not {method!r}")
    return method or IC()


def _checked_layers(method: Segmenter | None, polarity: str | None) -> Segmenter:
    method = _checked(method or Layers())
    if not isinstance(method.method, Layers):
        raise UsageError(f"layers needs a model of layers, not of {method.method.name}")
    if polarity is None:
        return method
    return method.with_method(dataclasses.replace(method.method, polarity=polarity))
