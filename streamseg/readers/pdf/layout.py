"""What a PDF page holds, and the grid of pixels that suits it."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as raw

from streamseg.geometry import Box, Shape
from streamseg.readers.upright import Turn

POINTS_PER_INCH = 72
USUAL_DPI, MOST_DPI = 300, 1200  # for a page that is not mostly pictures
HIDDEN_TEXT = (raw.FPDF_TEXTRENDERMODE_INVISIBLE, raw.FPDF_TEXTRENDERMODE_CLIP)
UNSEEN_ANNOTATIONS = (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP)
SLACK_POINTS = 1.0  # Writers round a page's size, so an image this near to its edge covers it.
INSET = 0.25  # pixels. PDFium rounds an image's box outwards, and would then stretch the image.


class Picture(NamedTuple):
    handle: Any
    shape: Shape
    placement: np.ndarray  # from its columns and rows to the page as shown, in points, downwards

    @property
    def extent(self) -> np.ndarray:
        """Its width and its height on the page."""
        return np.hypot(*self.placement[:2, :2]) * self.shape[::-1]

    @property
    def dots_per_inch(self) -> np.ndarray:
        return POINTS_PER_INCH / np.hypot(*self.placement[:2, :2])

    def from_page(self, top: int, left: int) -> np.ndarray:
        """To its own columns and rows, counted from this corner."""
        height, width = self.shape
        across, down = (
            [1 - 2 * INSET / width, 0, INSET - left],
            [0, 1 - 2 * INSET / height, INSET - top],
        )
        return [across, down, [0, 0, 1]] @ np.linalg.inv(self.placement)

    @property
    def orientation(self) -> int | None:
        """As TIFF numbers them. None where its rows and columns slant."""
        steps = self.placement[:2, :2] * self.shape[::-1]
        signs = np.sign(steps) * (np.abs(steps) > 0.01)
        if np.count_nonzero(signs) != 2 or not np.linalg.det(signs):
            return None
        across, down = signs.sum(axis=0)
        turn = Turn(bool(down < 0), bool(across < 0), bool(signs[1, 0]))
        return next(number for number in range(1, 9) if Turn.to_upright(number) == turn)


class Raster(NamedTuple):
    shape: Shape
    from_page: np.ndarray  # from the page as shown to our columns and rows
    resolution: tuple[float, float]  # in 72 of the page's units
    orientation: int = 1
    # For one slanting image, which PDFium would misplace by several pixels: `from_page` then leads
    # to that image's own grid, and this leads there from ours.
    slant: np.ndarray | None = None
    inset: float = 0.0  # pixels by which `from_page` draws the edges in
    unit: float = 1.0  # in points

    @property
    def dots_per_inch(self) -> tuple[float, float]:
        return _tidy(self.resolution[0] / self.unit), _tidy(self.resolution[1] / self.unit)

    @property
    def to_upright(self) -> np.ndarray:
        """From the page as shown to our columns and rows, once they are turned upright."""
        if self.slant is not None:
            return np.diag([*np.divide(self.resolution, POINTS_PER_INCH), 1])
        height, width = self.shape
        edges = [[self.inset, side - self.inset] for side in (width, height)]
        corners = (np.linalg.inv(self.from_page) @ [*edges, [1, 1]])[:2]
        size = Turn.to_upright(self.orientation).pair((width, height))
        across, down = size / np.ptp(corners, axis=1)
        left, top = corners.min(axis=1)
        return np.array([[across, 0, -across * left], [0, down, -down * top], [0, 0, 1]])


class Layout:
    def __init__(self, page: pdfium.PdfPage) -> None:
        self.size = np.array(page.get_size())
        self.pictures: list[Picture] = []
        self.is_drawn = any(kind not in UNSEEN_ANNOTATIONS for kind in _annotation_kinds(page))
        for handle, matrix in _objects(page, None, as_shown(page)):
            if isinstance(handle, pdfium.PdfImage):
                width, height = handle.get_px_size()
                if not width or not height:
                    raise ValueError("an image has no size")
                placement = matrix @ [[1 / width, 0, 0], [0, -1 / height, 1], [0, 0, 1]]
                if np.linalg.det(placement):
                    self.pictures.append(Picture(handle, (height, width), placement))
            elif (
                handle.type != raw.FPDF_PAGEOBJ_TEXT
                or raw.FPDFTextObj_GetTextRenderMode(handle) not in HIDDEN_TEXT
            ):
                self.is_drawn = True

    @property
    def is_one_image(self) -> bool:
        return len(self.pictures) == 1 and not self.is_drawn

    def raster(self, dpi: float | None, unit: float) -> Raster:
        return self._raster(dpi and dpi * unit)._replace(unit=unit)

    def _raster(self, dpi: float | None) -> Raster:
        areas = [np.prod(picture.extent) for picture in self.pictures]
        # A stamp or a filler of a few points may have any resolution, and says nothing of the scan.
        pictures = [
            p for p, area in zip(self.pictures, areas, strict=True) if area > max(areas) / 1000
        ]
        finest = max(pictures, key=lambda picture: picture.dots_per_inch.max(), default=None)
        if (
            finest
            and finest.orientation
            and (self.is_one_image or (not dpi and self._is_covered_by(finest)))
        ):
            return self._grid_of(finest)
        if not dpi or self.is_one_image:
            dpi = float(finest.dots_per_inch.max()) if finest else USUAL_DPI
            if 2 * sum(areas) < np.prod(self.size):
                dpi = min(max(dpi, USUAL_DPI), MOST_DPI)
        width, height = (max(1, round(side * dpi / POINTS_PER_INCH)) for side in self.size)
        from_page = np.diag([dpi / POINTS_PER_INCH] * 2 + [1])
        raster = Raster((height, width), from_page, (_tidy(dpi), _tidy(dpi)))
        if finest and self.is_one_image:
            slant = np.linalg.inv(from_page @ finest.placement)
            return raster._replace(from_page=finest.from_page(0, 0), slant=slant)
        return raster

    def _is_covered_by(self, picture: Picture) -> bool:
        height, width = picture.shape
        corners = (picture.placement @ [[0, width], [0, height], [1, 1]])[:2]
        return bool(max(*corners.min(axis=1), *(self.size - corners.max(axis=1))) < SLACK_POINTS)

    def _grid_of(self, picture: Picture) -> Raster:
        """The picture's own pixels in their stored order, as far as the page shows them."""
        to_picture = np.linalg.inv(picture.placement)
        corners = (to_picture @ [[0, self.size[0]], [0, self.size[1]], [1, 1]])[:2]
        (left, right), (top, bottom) = (
            np.rint(np.sort(corners)).clip(-1, 1 << 30).astype(int).tolist()
        )
        box = Box(top, left, bottom, right) & Box.of(picture.shape)
        if not box.area:
            raise ValueError("its image lies outside the page")
        x, y = map(_tidy, picture.dots_per_inch)
        from_page = picture.from_page(box.top, box.left)
        return Raster(box.shape, from_page, (x, y), picture.orientation or 1, inset=INSET)


def _tidy(dots: float) -> float:
    """A page's size is often rounded to whole points, which makes 300 dpi 300.2."""
    return float(round(dots) if math.isclose(dots, round(dots), rel_tol=0.002) else round(dots, 3))


def as_shown(page: pdfium.PdfPage) -> np.ndarray:
    """From the page's own coordinates to those from its top left, once it is turned."""
    left, bottom, right, top = page.get_bbox()
    turns = {
        0: [[1, 0, -left], [0, -1, top]],
        90: [[0, 1, -bottom], [1, 0, -left]],
        180: [[-1, 0, right], [0, 1, -bottom]],
        270: [[0, -1, top], [-1, 0, right]],
    }
    return np.array([*turns[page.get_rotation()], [0, 0, 1]], float)


def _objects(
    page: pdfium.PdfPage, form: Any, outer: np.ndarray
) -> Iterator[tuple[Any, np.ndarray]]:
    for handle in page.get_objects(max_depth=1, form=form):
        if handle.type not in (raw.FPDF_PAGEOBJ_FORM, raw.FPDF_PAGEOBJ_IMAGE):
            yield handle, outer
            continue
        a, b, c, d, e, f = handle.get_matrix().get()
        matrix = outer @ [[a, c, e], [b, d, f], [0, 0, 1]]
        is_form = handle.type == raw.FPDF_PAGEOBJ_FORM
        yield from _objects(page, handle, matrix) if is_form else [(handle, matrix)]


def _annotation_kinds(page: pdfium.PdfPage) -> Iterator[int]:
    for number in range(raw.FPDFPage_GetAnnotCount(page)):
        if annotation := raw.FPDFPage_GetAnnot(page, number):
            kind = raw.FPDFAnnot_GetSubtype(annotation)
            raw.FPDFPage_CloseAnnot(annotation)
            yield kind
