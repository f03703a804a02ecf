"""Segment a map far larger than the memory allowed, and write a report on it.

python examples/gigapixel_map.py [FOLDER] [SIDE]
"""

import sys
from pathlib import Path

import numpy as np
import tifffile

import streamseg as ss

folder = Path(sys.argv[1] if len(sys.argv) > 1 else "example-map")
side = int(sys.argv[2]) if len(sys.argv) > 2 else 32768  # 3.2 GB of pixels
TILE = 512
SEA, FIELD, FOREST, CONTOUR = (90, 150, 210), (236, 226, 184), (96, 160, 90), (120, 60, 30)
# The colour of the land at each of 256 heights, with a contour line at every twelfth.
COLOURS = np.repeat(np.uint8([SEA, FIELD, FOREST]), (100, 80, 76), axis=0)
COLOURS[100::12] = CONTOUR


def tiles():
    """The map, a tile at a time, so that making it takes no memory either."""
    places = np.arange(side, dtype=np.float32) * (12 / side)
    for top in range(0, side, TILE):
        y = places[top : top + TILE, None]
        for left in range(0, side, TILE):
            x = places[left : left + TILE]
            height = 128 + 70 * np.sin(x) * np.cos(0.8 * y) + 50 * np.cos(0.4 * x) * np.sin(y / 3)
            yield COLOURS.take(height.astype(np.uint8), axis=0)


folder.mkdir(parents=True, exist_ok=True)
scan, labels = folder / "map.tif", folder / "labels.tif"
layout = {"tile": (TILE, TILE), "compression": "zlib", "compressionargs": {"level": 1}}
tifffile.imwrite(scan, tiles(), shape=(side, side, 3), dtype="uint8", maxworkers=1, **layout)

result = ss.segment(scan, labels, method=ss.AKM(), memory="512MB", overwrite=True)
print(f"{result.labels.size:,} pixels in {result.seconds:.1f} s")
print(f"At most {result.planned_memory / 1e6:.0f} MB of memory")
for entry in result.classes:
    print(entry.label, entry.colour, f"{entry.share:.1%}")
print("The top left corner:", result.labels[:2, :4].tolist())  # Only this much is read.
print("Open", ss.report(scan, labels, folder / "report.html", memory="512MB", overwrite=True))
