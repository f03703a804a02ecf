"""Makes small image files, some in layouts that no library writes, and reads them back."""

import io
import os
import struct
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
from PIL import Image

from streamseg.geometry import Box
from streamseg.readers import open_source
from streamseg.readers.base import assemble

COMPRESSORS = {
    1: bytes,
    5: imagecodecs.lzw_encode,
    8: zlib.compress,
    32773: imagecodecs.packbits_encode,
}


def shared_data(folder):
    root = Path(os.environ.get("STREAMSEG_DATA", Path(__file__).parents[3] / "shared" / "data"))
    if not (root / folder).is_dir():
        pytest.skip(f"no {folder} in {root}; set STREAMSEG_DATA to the test data")
    return root / folder


def picture(height=61, width=83, channels=3, seed=0):
    """Blotches with noise: smooth enough for lossy codecs, and alike under no flip or shift."""
    rng = np.random.default_rng(seed)
    coarse = rng.integers(20, 230, (height // 7 + 1, width // 9 + 1, channels), np.uint8)
    pixels = coarse.repeat(7, 0).repeat(9, 1)[:height, :width]
    return pixels + rng.integers(0, 8, pixels.shape, np.uint8)


def read_all(image, **options):
    """The header and the whole picture, once `pieces` and `read` are seen to agree."""
    with open_source(image, **options) as source:
        header, pieces = source.header, list(source.pieces())
        height, width = header.shape
        assert sum(box.area for box, _ in pieces) == height * width
        for box, patch in pieces:
            assert box.shape[0] <= header.chunks[0] and box.shape[1] <= header.chunks[1]
            assert patch.pixels.shape == (*box.shape, header.channels)
            assert patch.pixels.dtype == header.dtype and header.dtype.isnative
            assert header.masked or patch.valid is None
        whole = assemble(Box.of(header.shape), header, pieces)
        box = Box(height // 3, width // 4, height - height // 5, width - width // 3)
        np.testing.assert_array_equal(source.read(box).pixels, whole.pixels[box.slices])
    return header, whole


def pixels_of(image, **options):
    return read_all(image, **options)[1].pixels


def encoded(pixels, format, mode=None, **options):
    image = Image.fromarray(pixels.squeeze())
    (image.convert(mode) if mode else image).save(buffer := io.BytesIO(), format, **options)
    return buffer.getvalue()


def pack_bits(values, bits):
    """Rows of integers, most significant bit first, each row padded to a byte."""
    rows = values.reshape(len(values), -1).astype(np.int64)
    each = (rows[..., None] >> np.arange(bits - 1, -1, -1)) & 1
    return np.packbits(each.reshape(len(rows), -1).astype(np.uint8), axis=1).tobytes()


def write_tiff(path, shape, strips, order="<", **tags):
    """A TIFF of exactly these strips, which are compressed here, and tags."""
    codes = {
        "bits": 258, "compression": 259, "photometric": 262, "fill_order": 266, "samples": 277,
        "rows": 278, "most": 281, "planar": 284, "sample_format": 339, "subsampling": 530,
    }  # fmt: skip
    if not tags.pop("compressed", False):
        strips = [COMPRESSORS[tags.get("compression", 1)](strip) for strip in strips]
    if tags.get("fill_order") == 2:
        strips = [imagecodecs.bitorder_encode(strip) for strip in strips]
    counts = [len(strip) for strip in strips]
    values = {256: shape[1], 257: shape[0], 258: 8, 262: 1, 279: counts}
    values |= {273: np.cumsum([8, *counts[:-1]])} | {codes[name]: v for name, v in tags.items()}
    body, entries = b"".join(strips), []
    for code, value in sorted(values.items()):
        long = code in (256, 257, 273, 278, 279)
        data = np.array(value, order + ("u4" if long else "u2")).tobytes()
        if len(data) > 4:
            data, body = struct.pack(order + "I", 8 + len(body)), body + data
        entries.append(struct.pack(order + "HHI4s", code, 4 if long else 3, np.size(value), data))
    start = {"<": b"II", ">": b"MM"}[order] + struct.pack(order + "HI", 42, 8 + len(body))
    directory = struct.pack(order + "H", len(entries)) + b"".join(entries) + bytes(4)
    path.write_bytes(start + body + directory)
    return path
