"""Feeds every reader seeded truncations and byte flips: `python source_fuzz.py ROUNDS [FILE...]`.

It prints each fault and nothing else. Run it with NUMBA_BOUNDSCHECK=1 and an empty NUMBA_CACHE_DIR
to check the kernels' indices too.
"""

import io
import sys
import tempfile
import time
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
import tifffile
import zarr
from pdfs import scanned
from PIL import Image
from source_files import encoded, picture

from streamseg.engine.machine import peak_memory
from streamseg.errors import InputError, UsageError
from streamseg.readers import count_pages, open_source
from streamseg.readers.tiff import reader as tiff

BUDGET, MOST_MEMORY, MOST_SECONDS = 100 << 20, 700 << 20, 5


def seeds():
    rgb = picture(48, 64)

    def tiff_of(data=rgb, **options):
        tifffile.imwrite(buffer := io.BytesIO(), data, **options)
        return buffer.getvalue()

    for compression in (None, "lzw", "zlib", "packbits", "zstd", "jpeg"):
        yield f"tiles-{compression}", tiff_of(compression=compression, tile=(32, 32))
        yield f"streamed-{compression}", tiff_of(compression=compression, rowsperstrip=32)
    yield "pages", tiff_of(rgb.transpose(2, 0, 1), photometric="minisblack", bigtiff=True)
    yield "palette", encoded(rgb, "TIFF", "P", compression="tiff_lzw")
    for compression in ("group3", "group4"):
        yield compression, encoded(rgb, "TIFF", "1", compression=compression)
    for format in ("PNG", "JPEG", "JPEG2000", "BMP", "PPM", "WEBP", "AVIF", "GIF"):
        yield format, encoded(rgb, format)
    yield "plain PNM", b"P2 64 48 255\n" + " ".join(map(str, rgb[..., 0].ravel())).encode() + b"\n"
    yield "animated GIF", encoded(rgb, "GIF", save_all=True, append_images=[Image.fromarray(~rgb)])
    yield "JPEG XL", imagecodecs.jpegxl_encode(rgb, lossless=True)
    yield "boxed JPEG XL", imagecodecs.jpegxl_encode(rgb, usecontainer=True)
    yield "profiled", encoded(rgb, "PNG", icc_profile=imagecodecs.cms_profile("adobergb"))
    for coding in ("flate", "jpeg", "jp2", "raw"):
        yield f"PDF in {coding}", scanned(rgb, ~rgb, coding=coding)
    yield "restarts", encoded(rgb, "JPEG", restart_marker_blocks=2, optimize=True)
    yield "progressive", encoded(rgb, "JPEG", progressive=True)
    yield "one-tile codestream", encoded(rgb, "JPEG2000", no_jp2=True)
    yield "JPEG 2000 with alpha", encoded(rgb, "JPEG2000", "RGBA", tile_size=(32, 32))
    yield "tiled JPEG 2000", encoded(rgb, "JPEG2000", tile_size=(32, 32))
    yield "codestream", encoded(rgb, "JPEG2000", no_jp2=True, tile_size=(32, 32))


def digest(path):
    """A checksum of every page, or None where the memory plan would refuse one."""
    total = 0
    for page in range(1, count_pages(path) + 1):
        with open_source(path, page=page) as source:
            header = source.header
            size = header.shape[0] * header.shape[1] * header.pixel_bytes
            if size + header.decode_bytes > BUDGET:
                return None
            for _, patch in source.pieces():
                total = zlib.crc32(patch.pixels.tobytes(), total)
    return total


def faults(name, image, victim, rounds):
    """Damage the file `victim`, which is `image` or a part of it, again and again."""
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    data, expected = victim.read_bytes(), digest(image)
    for number in range(rounds):
        damaged, truncated = bytearray(data), number % 3 == 0
        if truncated:
            del damaged[rng.integers(len(data)) :]
        else:  # Headers lie at the ends, and deserve most of the blows.
            for _ in range(rng.integers(1, 4)):
                at = rng.choice([rng.integers(-200, 300), rng.integers(len(data))]) % len(data)
                damaged[at] = rng.choice(
                    [0, 255, rng.integers(256), data[at] ^ 1 << rng.integers(8)]
                )
        victim.write_bytes(damaged)
        start = time.process_time()
        try:
            if digest(image) != expected and truncated:
                yield f"{name} {number}: a truncation to {len(damaged)} bytes passed"
        except (InputError, UsageError) as error:
            if "\n" in str(error) or image.name not in str(error):
                yield f"{name} {number}: a poor message: {error}"
        except Exception as error:
            yield f"{name} {number}: {error!r}"
        if time.process_time() - start > MOST_SECONDS:
            yield f"{name} {number}: too slow"
        if peak_memory() > MOST_MEMORY:
            sys.exit(f"{name} {number}: too much memory")
    victim.write_bytes(data)


def run(folder, rounds, files):
    usual, path = tiff.LARGE_STRIP_BYTES, folder / "victim"
    for name, data in [(file.name, file.read_bytes()) for file in files] or seeds():
        tiff.LARGE_STRIP_BYTES = 0 if name.startswith("streamed") else usual
        path.write_bytes(data)
        yield from faults(name, path, path, rounds)
    stores = {"v2": {"zarr_format": 2}, "v3": {}, "sharded": {"shards": (48, 64, 3)}}
    for name, options in {} if files else stores.items():
        zarr.create_array(folder / name, data=picture(48, 64), chunks=(24, 64, 3), **options)
        for part in sorted((folder / name).rglob("*")):
            if part.is_file():
                yield from faults(f"{name} {part.name}", folder / name, part, rounds // 2)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for fault in run(Path(folder), int(sys.argv[1]), [*map(Path, sys.argv[2:])]):
            print(fault)
