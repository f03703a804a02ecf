"""Times `streamseg segment` on one picture in every input layout.

A layout's allowance is the time that a library takes to decode it whole, plus all that the tiled
TIFF's run spends beside decoding. The ratio is the run's time over that allowance.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

import imagecodecs
import numpy as np
import pypdfium2
import tifffile
import zarr
from inputs import mirrored, scan
from PIL import Image
from timing import print_head, print_row, streamseg

sys.path.append(str(Path(__file__).parents[1] / "helpers"))

from pdfs import scanned

Image.MAX_IMAGE_PIXELS = None
CORES = len(os.sched_getaffinity(0))
DEFLATE = {"compression": "zlib", "compressionargs": {"level": 1}}
TILED = {"tile": (512, 512), **DEFLATE}
ONE_STRIP = {"rowsperstrip": 1 << 30}
JP2 = {"irreversible": True, "quality_layers": [20], "mct": 1}


def tiff(convert=np.asarray, **options):
    return lambda path, rgb: tifffile.imwrite(path, convert(rgb), **options)


def pillow(mode="RGB", **options):
    return lambda path, rgb: Image.fromarray(rgb).convert(mode, dither=0).save(path, **options)


def store(**options):
    return lambda path, rgb: zarr.create_array(path, data=rgb, **options)


def coded(encode, **options):
    return lambda path, rgb: path.write_bytes(encode(rgb, **options))


def planes(rgb):
    return rgb.transpose(2, 0, 1)


LAYOUTS = {
    "tiled.tif": tiff(**TILED),
    "tiled-jpeg.tif": tiff(tile=(256, 256), compression="jpeg"),
    "tiled-planes.tif": tiff(planes, photometric="rgb", planarconfig="separate", **TILED),
    "tiled-turned.tif": tiff(extratags=[(274, "H", 1, 6)], **TILED),
    "tiled-16-bit.tif": tiff(lambda rgb: rgb * np.uint16(257), **TILED),
    "tiled-profile.tif": tiff(iccprofile=imagecodecs.cms_profile("adobergb"), **TILED),
    "strips-raw.tif": tiff(rowsperstrip=1),
    "strips-lzw.tif": tiff(rowsperstrip=1, compression="lzw", predictor=True),
    "strips-deflate.tif": tiff(rowsperstrip=64, **DEFLATE),
    "strips-jpeg.tif": tiff(rowsperstrip=16, compression="jpeg"),
    "strips-palette.tif": pillow("P", compression="tiff_lzw"),
    "strips-cmyk.tif": pillow("CMYK", compression="tiff_lzw"),
    "one-strip-raw.tif": tiff(**ONE_STRIP),
    "one-strip-lzw.tif": tiff(compression="lzw", **ONE_STRIP),
    "one-strip-deflate.tif": tiff(**ONE_STRIP, **DEFLATE),
    "one-strip-packbits.tif": tiff(compression="packbits", **ONE_STRIP),
    "one-strip-g4.tif": pillow("1", compression="group4", strip_size=1 << 30),
    "baseline.jpg": pillow(quality=90),
    "plain.png": pillow(compress_level=1),
    "tiled.jp2": pillow(tile_size=(1024, 1024), **JP2),
    "one-tile.jp2": pillow(**JP2),
    "plain.bmp": pillow(),
    "plain.ppm": pillow(),
    "lossy.webp": pillow(quality=80, method=3),
    "lossy.avif": pillow(quality=90, speed=10),
    "lossy.jxl": coded(imagecodecs.jpegxl_encode, distance=1, effort=3, numthreads=CORES),
    "plain.gif": pillow("P"),
    "jpeg.pdf": coded(scanned, dpi=600, coding="jpeg"),
    "flate.pdf": coded(scanned, dpi=600),
    "chunks.zarr": store(chunks=(1024, 1024, 3)),
    "shards.zarr": store(chunks=(128, 128, 3), shards=(2048, 2048, 3)),
}


def decode(path):
    """The whole picture, by the usual library, on as many cores as that can use."""
    if path.suffix == ".zarr":
        return zarr.open_array(path)[:]
    if path.suffix == ".tif":
        pixels = tifffile.imread(path, maxworkers=CORES)
        if "profile" not in path.name:
            return pixels
        profiles = map(imagecodecs.cms_profile, ("adobergb", "srgb"))
        return imagecodecs.cms_transform(pixels, *profiles, colorspace="rgb", outcolorspace="rgb")
    if path.suffix == ".pdf":
        with pypdfium2.PdfDocument(path) as document:
            return next(document[0].get_objects()).get_bitmap().to_numpy().copy()
    if path.suffix == ".jxl":
        return imagecodecs.jpegxl_decode(path.read_bytes(), numthreads=CORES)
    if path.suffix in (".bmp", ".ppm"):
        return np.asarray(Image.open(path))
    if path.suffix == ".jp2":
        return imagecodecs.jpeg2k_decode(path.read_bytes(), numthreads=CORES)
    return imagecodecs.imread(path)


def best(repeats, function, *arguments):
    """The least wall time and the least CPU time, and the last result."""
    times = []
    for _ in range(repeats):
        start = np.array([time.perf_counter(), sum(os.times()[:4])])
        result = function(*arguments)
        times.append([time.perf_counter(), sum(os.times()[:4])] - start)
    return np.min(times, axis=0), result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="parts of the layouts' names; all by default")
    parser.add_argument("--side", type=int, default=10_000)
    parser.add_argument("--method", default="ic")
    parser.add_argument("--memory", default="512MB")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--folder", type=Path, default=Path(tempfile.gettempdir()) / "layouts")
    given = parser.parse_args()
    options = ["--method", given.method, "--memory", given.memory]
    folder = given.folder / str(given.side)
    folder.mkdir(parents=True, exist_ok=True)
    rgb, other = mirrored(scan("map"), 0, 0, given.side, given.side), None
    print_head("Layout", "Decoding, s", "Run, s", "Peak, MB", "Planned, MB", "Ratio", "In CPU time")
    for name, make in LAYOUTS.items():
        if other is not None and given.names and not any(part in name for part in given.names):
            continue
        if not (path := folder / name).exists():
            make(draft := path.with_name(f"draft-{os.getpid()}-{name}"), rgb)
            draft.rename(path)
        decoding = best(given.repeats, decode, path)[0]
        spent, run = best(given.repeats, streamseg, "segment", path, folder / "out.tif", *options)
        other = spent - decoding if other is None else other
        memory = (round(run.printed[f"{kind}_memory"] / 1e6) for kind in ("peak", "planned"))
        ratios = (f"{ratio:.2f}" for ratio in spent / (decoding + other))
        print_row(name, f"{decoding[0]:.2f}", f"{spent[0]:.2f}", *memory, *ratios)


if __name__ == "__main__":
    main()
