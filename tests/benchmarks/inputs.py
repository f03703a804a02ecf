"""The benchmarks' input files: real scans, mirrored out to any size."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import imagecodecs
import numpy as np
import tifffile

DATA = Path(os.environ.get("STREAMSEG_DATA", Path(__file__).parents[3] / "shared" / "data"))
TILE = 512
SIDE = 32768
# Name: the scan, and the standard deviation of the sensor noise added to it.
SCANS = {
    "map": ("map_usgs_hesperia_1902.jpg", 0),
    "noisy": ("manuscript_red_black_ink.jpg", 3),
}


def scan(name):
    path = DATA / "scans" / SCANS[name][0]
    if not path.exists():
        raise SystemExit(f"skipped: {path} is absent; set STREAMSEG_DATA")
    return imagecodecs.imread(path)


def mirrored(picture, top, left, height, width):
    """A window of the endless plane that is tiled with the picture and its mirror images."""

    def fold(start, count, size):
        places = np.arange(start, start + count) % (2 * size)
        return np.minimum(places, 2 * size - 1 - places)

    rows = picture.take(fold(top, height, picture.shape[0]), axis=0)
    return rows.take(fold(left, width, picture.shape[1]), axis=1)


def tiled_tiff(folder, name, side=SIDE):
    """The path of a square RGB TIFF in 512-pixel tiles at Deflate level 1, made if absent."""
    path = Path(folder) / f"{name}-{side}.tif"
    if path.exists():
        return path
    picture, noise = scan(name), SCANS[name][1]

    def tile(top, left):
        pixels = mirrored(picture, top, left, TILE, TILE)
        if noise:
            grain = np.random.default_rng([top, left]).standard_normal(pixels.shape, np.float32)
            pixels = np.clip(np.rint(pixels + noise * grain), 0, 255).astype(np.uint8)
        return pixels

    return write_tiles(path, (side, side), tile)


def write_tiles(path, shape, tile):
    """A TIFF at Deflate level 1, of the 512-pixel tiles that `tile(top, left)` gives."""

    def encoded(top, left):
        return imagecodecs.deflate_encode(np.ascontiguousarray(tile(top, left)), level=1)

    def tiles():
        lefts = range(0, shape[1], TILE)
        with ThreadPoolExecutor() as pool:
            for top in range(0, shape[0], TILE):
                yield from pool.map(encoded, [top] * len(lefts), lefts)

    first = tile(0, 0)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".part")
    tifffile.imwrite(
        draft,
        tiles(),
        shape=(*shape, *first.shape[2:]),
        dtype=first.dtype,
        tile=(TILE, TILE),
        compression="zlib",
        photometric="rgb" if first.shape[2:] == (3,) else "minisblack",
        planarconfig="contig" if first.ndim == 3 else None,
        bigtiff=True,
    )
    return draft.rename(path)
