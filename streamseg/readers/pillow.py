"""What Pillow decodes: WebP, AVIF, GIF, rare kinds of BMP, and a program's own Pillow images.

The frames of an animation are pages.
"""

from __future__ import annotations

import importlib
from dataclasses import replace
from typing import Any

import imagecodecs
import numpy as np

from streamseg.readers.arrays import ArraySource
from streamseg.readers.base import Header, Metadata
from streamseg.readers.files import File
from streamseg.readers.stored import Encoding, Stored, check_room, choose_page
from streamseg.readers.whole import Cut, WholeSource, cuts_of

ORIENTATION = 274
# By how a file starts: the plugin, and the bytes for each pixel that decoding takes.
PLUGINS = {b"RI": ("WebP", 17), b"GI": ("Gif", 10), b"BM": ("Bmp", 6), b"\0\0": ("Avif", 18)}
STILL_WEBP_BYTES = 10  # The result, and for lossless data or alpha a copy of four bytes a pixel.
BEST_LZW_RATIO = 4096
PLAIN_MODES = ("1", "L", "LA", "P", "RGB", "RGBA", "CMYK", "I", "F")
GIF_END = b"\0;"


def count_pages(file: File) -> int:
    return int(getattr(_parsed(file), "n_frames", 1))


def open_page(file: File, index: int) -> Stored:
    image = _parsed(file)
    if image.format == "GIF":
        check_room(image.size, file, BEST_LZW_RATIO)
    # A later frame may show an earlier one through it, in colours outside its palette.
    mode = "RGBA" if index else image.mode
    palette = _encoding_of(image) if mode == image.mode else Encoding(colours=(0, 1, 2), alpha=3)

    is_still_webp = image.format == "WEBP" and image.n_frames == 1

    def decode() -> Cut:
        if is_still_webp:  # Pillow would hold it four times over.
            return cuts_of(imagecodecs.webp_decode(file.read(0, file.size), hasalpha=channels == 4))
        picture = _parsed(file)
        picture.seek(index)
        picture.load()

        def cut(box: Any) -> np.ndarray:
            band = picture.crop((box.left, box.top, box.right, box.bottom))
            return np.asarray(band if band.mode == mode else band.convert(mode))

        return cut

    shape, channels = (image.height, image.width), 4 if index else len(image.getbands())
    pixel_bytes = STILL_WEBP_BYTES if is_still_webp else PLUGINS[file.read(0, 2)][1]
    held = 2 * file.size + pixel_bytes * image.height * image.width
    header = Header(shape, channels, np.dtype(np.uint8), shape, image.format, decode_bytes=held)
    return WholeSource(file, replace(header, metadata=_metadata_of(image)), palette, decode)


def source_of(image: Any, page: int | None, select: str | None) -> Stored:
    """A Pillow image, at the frame that it is on."""
    choose_page("the image", page, 1)
    image.load()
    if image.mode not in PLAIN_MODES and ";" not in image.mode:
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    pixels = np.atleast_3d(np.asarray(image))
    source = ArraySource(pixels, None, select or "axes=yxc")
    source.name, source.encoding = "the image", _encoding_of(image)
    source.header = replace(source.header, metadata=_metadata_of(image))
    return source


def _parsed(file: File) -> Any:
    """By the plugin's own class, since `Image.open` refuses large pictures. We plan for them."""
    name, _ = PLUGINS[file.read(0, 2)]
    if name == "Gif" and not file.read(0, file.size).rstrip(b"\0\r\n").endswith(GIF_END):
        raise EOFError("truncated: the GIF has no end")  # Pillow would show the frames before it.
    plugin = importlib.import_module(f"PIL.{name}ImagePlugin")
    return getattr(plugin, f"{name}ImageFile")(file.stream())


def _encoding_of(image: Any) -> Encoding:
    profile, hidden = image.info.get("icc_profile"), image.info.get("transparency")
    if image.mode == "P":
        mode, entries = image.palette.getdata()
        colours = np.frombuffer(entries, np.uint8).reshape(-1, len(mode))
        palette = np.full((len(colours), 4), 255, np.uint8)
        for channel in set(mode) & set("RGBA"):
            palette[:, "RGBA".index(channel)] = colours[:, mode.index(channel)]
        if isinstance(hidden, bytes):
            palette[: len(hidden), 3] = list(hidden[: len(palette)])
        elif hidden is not None:
            palette[hidden : hidden + 1, 3] = 0
        return Encoding("palette", palette=palette, profile=profile)
    bands = image.getbands()
    return Encoding(
        "CMYK" if image.mode == "CMYK" else "plain",
        bits=1 if image.mode == "1" else None,
        colours=tuple(number for number, band in enumerate(bands) if band != "A"),
        alpha=bands.index("A") if "A" in bands else None,
        nodata=None if hidden is None else tuple(np.ravel(hidden).tolist()),
        profile=profile,
    )


def _metadata_of(image: Any) -> Metadata:
    orientation, dots = image.getexif().get(ORIENTATION), image.info.get("dpi")
    resolution = (float(dots[0]), float(dots[1])) if dots and min(dots) > 1 else None
    return Metadata(resolution, orientation if orientation in range(1, 9) else 1)
