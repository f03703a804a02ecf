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

    def encoded(top, left):
        tile = mirrored(picture, top, left, TILE, TILE)
        if noise:
            grain = np.random.default_rng([top, left]).standard_normal(tile.shape, np.float32)
            tile = np.clip(np.rint(tile + noise * grain), 0, 255).astype(np.uint8)
        return imagecodecs.deflate_encode(tile, level=1)

    def tiles():
        starts = range(0, side, TILE)
        with ThreadPoolExecutor() as pool:
            for top in starts:
                yield from pool.map(encoded, [top] * len(starts), starts)

    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".part")
    tifffile.imwrite(
        draft,
        tiles(),
        shape=(side, side, 3),
        dtype="uint8",
        tile=(TILE, TILE),
        compression="zlib",
        photometric="rgb",
        bigtiff=True,
    )
    return draft.rename(path)
