"""A PDF page, drawn by PDFium in bands from the top."""

from __future__ import annotations

import ctypes
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from typing import Any, NamedTuple

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as raw

from streamseg.geometry import Box, Grid
from streamseg.readers.base import Header, Metadata, Patch, Pieces
from streamseg.readers.files import File
from streamseg.readers.host import QUIET_PYPDF
from streamseg.readers.pdf.images import check_blank, check_deflated, deflated_data, inspect
from streamseg.readers.pdf.layout import Layout, as_shown
from streamseg.readers.pdf.text import words_on
from streamseg.readers.pdf.units import user_unit
from streamseg.readers.stored import BAND_BYTES, Forward, band_shape, blame, check_size
from streamseg.readers.text.words import Bounds, Word, moved

_PDFIUM = threading.RLock()  # It may be called by one thread at a time.
TAIL_BYTES = 4096
SLANTED_SIDE = 1024
LOCKED = (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)


def count_pages(file: File) -> int:
    with _document(file) as document, _PDFIUM:
        return len(document)


def open_page(file: File, index: int, dpi: float | None = None) -> PdfPage:
    return PdfPage(file, index, dpi)


class Original(NamedTuple):
    """What a page has beside the upright image that it is read as, in that image's pixels."""

    words: list[Word]
    bounds: Bounds  # of the page, which may have margins around the image


def read_original(location: str, index: int, dpi: float | None) -> Original:
    place = f"the text of page {index + 1}"
    with blame(location, place), closing(File(location)) as file, _document(file) as pages, _PDFIUM:
        page = pages[index]
        width, height = page.get_size()
        to_image = Layout(page).raster(dpi, user_unit(file, index, max(width, height))).to_upright
        (left, right), (top, bottom), _ = (to_image @ [[0, width], [0, height], [1, 1]]).tolist()
        words = moved(words_on(page), to_image @ as_shown(page) @ np.diag([1, -1, 1]))
        return Original(words, (left, top, right, bottom))


class PdfPage(Forward):
    def __init__(self, file: File, index: int, dpi: float | None) -> None:
        self.name, self.file, self.part = file.name, file, index
        with blame(self.name, f"page {index + 1}"), self._page() as page, _PDFIUM:
            layout = Layout(page)
            self._raster = raster = layout.raster(dpi, user_unit(file, index, max(layout.size)))
            needs = [inspect(picture) for picture in layout.pictures]
            if not layout.pictures and not layout.is_drawn:
                with QUIET_PYPDF:
                    check_blank(file, index)
        channels = 1 if all(need.is_grey for need in needs) and not layout.is_drawn else 3
        check_size(raster.shape, channels)
        # Each of an image's pixels is then one of ours, and must not be blended with the next.
        self._flags = raw.FPDF_RENDER_NO_SMOOTHIMAGE * layout.is_one_image | raw.FPDF_ANNOT
        self.header = Header(
            shape=raster.shape,
            channels=channels,
            dtype=np.dtype(np.uint8),
            chunks=band_shape(raster.shape, channels),
            format="PDF, one image" if layout.is_one_image else "PDF, drawn",
            forward_only=True,
            decode_bytes=sum(need.decode_bytes for need in needs) + 8 * BAND_BYTES,
            libraries=frozenset({"PDFium"}),
            metadata=Metadata(raster.dots_per_inch, raster.orientation, has_orientation_tag=False),
        )

    def pieces(self) -> Pieces:
        draw = self._drawn if self._raster.slant is None else self._straightened
        with blame(self.name), self._page() as page, ThreadPoolExecutor(1) as thread:
            with _PDFIUM:
                check = thread.submit(check_deflated, deflated_data(Layout(page).pictures))
            for box in Grid(self.header.shape, self.header.chunks).boxes():
                pixels = draw(page, box)
                if check.done() or box.bottom == self.header.shape[0]:
                    check.result()
                yield box, Patch(pixels)

    @contextmanager
    def _page(self) -> Iterator[pdfium.PdfPage]:
        assert self.file
        with _document(self.file) as document:
            with _PDFIUM:
                page = document[self.part]
            yield page

    def _straightened(self, page: pdfium.PdfPage, band: Box) -> np.ndarray:
        from PIL import Image

        assert self._raster.slant is not None
        pixels, side = np.empty((*band.shape, self.header.channels), np.uint8), SLANTED_SIDE
        for part in Grid(band.shape, (side, side)).boxes():
            slant = self._raster.slant @ [[1, 0, part.left], [0, 1, band.top + part.top], [0, 0, 1]]
            rows, columns = part.shape
            xs, ys, _ = np.floor(
                slant @ [[0, 0, columns, columns], [0, rows, 0, rows], [1] * 4]
            ).astype(int)
            own = Box(ys.min() - 2, xs.min() - 2, ys.max() + 3, xs.max() + 3)
            slant[:2, 2] -= own.left, own.top
            image = Image.fromarray(self._drawn(page, own).squeeze())
            turned = image.transform(
                (columns, rows),
                Image.Transform.AFFINE,
                slant[:2].ravel().tolist(),
                Image.Resampling.BILINEAR,
            )
            pixels[part.slices] = np.atleast_3d(np.asarray(turned))
        return pixels

    def _drawn(self, page: pdfium.PdfPage, box: Box) -> np.ndarray:
        (rows, columns), channels = map(int, box.shape), self.header.channels
        pixels = np.full((rows, columns, channels), 255, np.uint8)
        kind = raw.FPDFBitmap_Gray if channels == 1 else raw.FPDFBitmap_BGR
        address = pixels.ctypes.data_as(ctypes.c_void_p)
        with _PDFIUM:
            bitmap = raw.FPDFBitmap_CreateEx(columns, rows, kind, address, columns * channels)
        if not bitmap:
            raise MemoryError("PDFium cannot draw a band of this size")
        (a, c, e), (b, d, f), _ = self._raster.from_page
        matrix, clip = (
            raw.FS_MATRIX(a, b, c, d, e - box.left, f - box.top),
            raw.FS_RECTF(0, 0, columns, rows),
        )
        flags = self._flags | raw.FPDF_REVERSE_BYTE_ORDER * (channels == 3)
        with _PDFIUM:
            raw.FPDF_RenderPageBitmapWithMatrix(bitmap, page, matrix, clip, flags)
            raw.FPDFBitmap_Destroy(bitmap)
        return pixels


@contextmanager
def _document(file: File) -> Iterator[Any]:
    tail = file.read(max(0, file.size - TAIL_BYTES), min(file.size, TAIL_BYTES))
    _, end, rest = tail.rpartition(b"%%EOF")
    if not end or b"obj" in rest:  # PDFium would show the pages that are left.
        raise EOFError("truncated: the PDF has no end")
    with ExitStack() as stack:
        with _PDFIUM:
            try:
                document = pdfium.PdfDocument(file.local_path)
            except pdfium.PdfiumError as error:
                if raw.FPDF_GetLastError() in LOCKED:
                    raise ValueError(
                        "the PDF is encrypted: save a copy without a password"
                    ) from error
                raise ValueError("the PDF is damaged, or has no pages") from error
        stack.callback(_close, document)
        yield document


def _close(document: pdfium.PdfDocument) -> None:
    with _PDFIUM:
        document.close()
