"""The writer that turns one image's planes into a finished page."""

from __future__ import annotations

import json
from collections.abc import Sequence
from functools import partial
from typing import BinaryIO

from streamseg.engine.plan import MB, TILE, Demand, kernels
from streamseg.engine.planes import Plane
from streamseg.geometry import Box
from streamseg.readers import Header, Metadata
from streamseg.readers.text.words import Bounds, Word, apart_from, moved
from streamseg.segmenter import Segmenter
from streamseg.store.outputs import Files
from streamseg.store.paths import StorePath
from streamseg.writers import framing
from streamseg.writers.base import Made, Writer
from streamseg.writers.pdf import page_file, recipe, tesseract
from streamseg.writers.pdf.layer import Layer
from streamseg.writers.pdf.turned import framed_labels
from streamseg.writers.planes import CLEANED, PIXELS, cleaned_plane, pixels_plane

LEAST_DPI = 10  # Programs write 1 where they mean that they do not know.
LEAST_MARGIN_INCHES = 1 / 72  # Less is only the rounding of a page's size.
NO_RESOLUTION = f"no resolution, so {recipe.USUAL_DPI} dpi was assumed"
BACKGROUND_PIXEL_BYTES = 17  # its colours, their weights, and one component's wavelets
BAND_PIXEL_BYTES = 8
LABEL_TILE_BYTES = 8 * MB  # what a plan adds for each worker
MASKS = 4  # that a panel is likely to hold at most, at a bit for each pixel


class PdfPageWriter(Writer):
    def __init__(
        self,
        location: str,
        segmenter: Segmenter,
        *,
        quality: int,
        bitonal: bool,
        crop: bool,
        deskew: bool,
        ocr: str | None,
        dpi: float | None = None,
        words: Sequence[Word] = (),
        bounds: Bounds | None = None,
    ) -> None:
        """`dpi` overrules the image's own. A PDF's page comes with `words` and `bounds`."""
        super().__init__(location, segmenter)
        self._quality, self._bitonal, self._ocr = quality, bitonal, ocr
        self._crop, self._deskew, self._dpi, self._words = crop, deskew, dpi, words
        self._bounds = bounds

    def planes(self, header: Header) -> list[Plane]:
        cleaned = [cleaned_plane(header, grey=True)] * bool(self._bitonal or self._ocr)
        return [*cleaned, *[pixels_plane(header)] * (not self._bitonal)]

    def demand(self, header: Header) -> Demand:
        # Panels are coded when the labelling is over, and have a plan of their own.
        demand = self._panel_demand(header)
        demand = demand.but(worker_bytes=0, idle_bytes=demand.worker_bytes + LABEL_TILE_BYTES)
        if self._crop or self._deskew:
            demand |= framing.DEMAND
        return demand | tesseract.demand(header) if self._ocr else demand

    def files(self, made: Made) -> Files:
        return {self.location: partial(self._write, made)}

    def _write(self, made: Made, path: StorePath) -> None:
        frame = framing.find_frame(made, self._crop, self._deskew)
        resolution = self._resolution(made.legend.metadata)
        flags = [*made.flags, *[NO_RESOLUTION] * (not resolution)]
        resolution = resolution or (recipe.USUAL_DPI, recipe.USUAL_DPI)
        outline = page_file.Outline(frame.shape, resolution, frame.scan, frame.inverse, flags)
        outline = outline._replace(margins=self._margins(frame, min(resolution)))
        run = (made.legend.record or {})["run"]
        outline = outline._replace(risk=run["risk"], reasons=json.dumps(run["reasons"]))
        with open(path.path, "wb") as file:
            page_file.put(file, outline)
            self._put_layers(made, frame, min(resolution), file)
            words = moved(self._words, frame.inverse)
            if self._ocr:
                cleaned = frame.view(made.planes[CLEANED])
                found = tesseract.read(made.job, cleaned, self._ocr, min(resolution))
                words += apart_from(words, found)
            page_file.put(file, words)

    def _put_layers(self, made: Made, frame: framing.Frame, dpi: float, file: BinaryIO) -> None:
        from streamseg.writers.pdf.panels import Panels

        counts, classes = made.labels.counts, made.legend.classes
        present = sorted((k for k in classes if counts[k]), key=lambda label: -counts[label])
        inks, pictures, fills = (
            [label for label in present if classes[label].kind == kind]
            for kind in ("ink", "picture", "fill")
        )
        labels = framed_labels(frame, made.labels, [fills * self._bitonal, pictures, inks])
        pixels = frame.view(made.planes[CLEANED if self._bitonal else PIXELS])
        chosen = recipe.Recipe.of(frame.scan, dpi, self._quality, bool(pictures))
        panels = Panels(pixels, labels, inks, pictures, fills, chosen)
        code = panels.bitonal if self._bitonal else panels.in_colour
        boxes = list(chosen.panels(frame.shape).boxes())
        waiting, done = iter(boxes), 0

        def take(layers: list[Layer]) -> None:
            nonlocal done
            for layer in layers:
                page_file.put(file, layer)
            done += next(waiting).area
            made.job.progress("coding", done, Box.of(frame.shape).area)

        demand = self._panel_demand(made.labels.header)
        with made.job.tile_pass("coding", made.labels, demand) as tile_pass:
            tile_pass.runner.run((partial(code, box) for box in boxes), take)

    def _resolution(self, metadata: Metadata) -> tuple[float, float] | None:
        stated = (self._dpi, self._dpi) if self._dpi else metadata.resolution
        is_sure = self._dpi or self._bounds
        return stated if stated and (is_sure or min(stated) >= LEAST_DPI) else None

    def _margins(self, frame: framing.Frame, dpi: float) -> Bounds:
        if self._crop or not self._bounds:
            return 0, 0, 0, 0
        (left, top, right, bottom), (height, width) = self._bounds, frame.scan
        sides = -left, -top, right - width, bottom - height
        left, top, right, bottom = (side * (side > LEAST_MARGIN_INCHES * dpi) for side in sides)
        return left, top, right, bottom

    def _panel_demand(self, header: Header) -> Demand:
        background = min(header.area, recipe.MOST_BACKGROUND_PIXELS) * (not self._bitonal)
        band = TILE * min(header.shape[1], recipe.MOST_PANEL_SIDE)
        masks = min(header.area, recipe.MOST_PANEL_PIXELS) * MASKS // 8
        # The bands are done with before the wavelets are made.
        working = max(BACKGROUND_PIXEL_BYTES * background, 5 * background + BAND_PIXEL_BYTES * band)
        return Demand(
            worker_bytes=working + masks + 2 * MB,
            shared_bytes=2 * framing.CACHE_BYTES * (self._crop or self._deskew),
            passes=0,
            libraries=kernels("PDF", 1),
        )
