"""Checks the images of a PDF page, since PDFium draws what it can of a damaged one in silence."""

from __future__ import annotations

import io
from typing import Any, NamedTuple

import pypdfium2.raw as raw

from streamseg.readers import streams
from streamseg.readers.files import MIB, File
from streamseg.readers.jpeg import markers
from streamseg.readers.pdf.layout import Picture

MOST_CACHED_BYTES = 60_000_000  # PDFium decodes a larger image line by line, and keeps none of it.
GREY_SPACES = (raw.FPDF_COLORSPACE_DEVICEGRAY, raw.FPDF_COLORSPACE_CALGRAY)
JPEG_2000_START, JPEG_2000_SAMPLE_BYTES = b"\xff\x4f\xff\x51", 7
COMPONENTS_AT = 40  # in a JPEG 2000 codestream


class Needs(NamedTuple):
    is_grey: bool
    decode_bytes: int


def inspect(picture: Picture) -> Needs:
    filters = picture.handle.get_filters()
    stored_bytes = raw.FPDFImageObj_GetImageDataRaw(picture.handle, None, 0)
    area, held = picture.shape[0] * picture.shape[1], 3 * stored_bytes
    last = filters[-1] if filters else ""
    if last in ("DCTDecode", "JPXDecode"):
        content = bytes(picture.handle.get_data(decode_simple=len(filters) > 1))
        if markers.EOI not in content[-MIB:]:
            raise EOFError("an image's data ends early")
    if last == "JPXDecode":  # Asking PDFium about this would decode it.
        components = int.from_bytes(content[content.index(JPEG_2000_START) + COMPONENTS_AT :][:2])
        return Needs(components == 1, held + JPEG_2000_SAMPLE_BYTES * components * area)
    described = picture.handle.get_metadata()
    if not (bits := described.bits_per_pixel):
        raise ValueError("an image cannot be decoded")
    size = area * bits // 8
    if last == "DCTDecode":
        frame = markers.frame_of(list(markers.read_markers(io.BytesIO(content).read)))
        held += 2 * size * (frame.kind not in markers.SEQUENTIAL)
    elif not filters and stored_bytes < area * min(bits, 8) // 8:
        raise EOFError("an image's data ends early")
    held += size * (last == "JBIG2Decode") + size * (size < MOST_CACHED_BYTES)
    # A mask that belongs to the image is decoded whole, and nothing tells whether there is one.
    held += min(area, MOST_CACHED_BYTES) * (bits > 1)
    is_profiled_grey = bits <= 8 and described.colorspace == raw.FPDF_COLORSPACE_ICCBASED
    return Needs(is_profiled_grey or described.colorspace in GREY_SPACES, held)


def deflated_data(pictures: list[Picture]) -> list[memoryview]:
    handles = (picture.handle for picture in pictures)
    return [memoryview(h.get_data()) for h in handles if h.get_filters()[:1] == ["FlateDecode"]]


def check_deflated(contents: list[memoryview]) -> None:
    """Such data ends with a checksum, which PDFium does not test."""
    for content in contents:
        blocks = (content[start : start + MIB].tobytes() for start in range(0, len(content), MIB))
        for _ in streams.inflate(blocks):
            pass


def check_blank(file: File, index: int) -> None:
    """PDFium also finds nothing on a page whose content or image is lost."""
    import pypdf

    stored = pypdf.PdfReader(file.stream(), strict=True).pages[index]
    contents = stored.get_contents()
    operators = {operator for _, operator in contents.operations} if contents is not None else set()
    resources: Any = stored["/Resources"] if "/Resources" in stored else {}  # noqa: SIM401
    lacks_contents = not operators and "/XObject" in resources and resources["/XObject"]
    if (
        lacks_contents
        or operators & {b"Do", b"INLINE IMAGE"}
        or ("/Contents" in stored and contents is None)
    ):
        raise ValueError("its content is missing or damaged")
