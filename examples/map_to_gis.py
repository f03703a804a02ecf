"""Turn a scanned map into lines for a GIS, and draw some of them over the scan.

python examples/map_to_gis.py [FOLDER] [SCAN] [LEFT TOP]
"""

import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from PIL import Image, ImageColor, ImageDraw

import streamseg as ss

folder = Path(sys.argv[1] if len(sys.argv) > 1 else "example-gis")
scan = Path(sys.argv[2]) if len(sys.argv) > 2 else folder / "map.png"
left, top = map(int, sys.argv[3:5] or (0, 0))
WIDTH, HEIGHT, ZOOM = 600, 340, 2  # of the window that is drawn

folder.mkdir(parents=True, exist_ok=True)
if len(sys.argv) < 3:  # Draw a hill, with a stream across its contours.
    drawn = Image.new("RGB", (WIDTH, HEIGHT), "#ece4d0")
    pen = ImageDraw.Draw(drawn)
    for inset in range(20, 150, 16):
        pen.ellipse((1.6 * inset, inset, WIDTH - 1.6 * inset, HEIGHT - inset), None, "#a8602c", 2)
    pen.line([(x, 170 + 40 * np.sin(x / 70)) for x in range(10, WIDTH - 10)], "#2858c0", 3)
    drawn.save(scan)

labels = ss.layers(scan, folder / "labels.tif", overwrite=True)
print("Open", ss.trace(labels, folder / "map.gpkg", lines=True, overwrite=True).output, "in a GIS")

# An SVG is always in the scan's pixels. Each line gets a colour of its own, so that breaks show.
svg = ElementTree.parse(ss.trace(labels, folder / "map.svg", lines=True, overwrite=True))
window = Image.open(scan).crop((left, top, left + WIDTH, top + HEIGHT)).convert("RGB")
window = window.resize((ZOOM * WIDTH, ZOOM * HEIGHT))
pen, lengths = ImageDraw.Draw(window), {}
for number, line in enumerate(svg.iterfind(".//{*}path[@data-length]")):
    lengths.setdefault(line.get("data-name"), []).append(float(line.get("data-length")))
    points = np.array(line.get("d")[1:].replace(",", " ").split(), float).reshape(-1, 2)
    colour = ImageColor.getrgb(f"hsv({number * 137 % 360}, 100%, 70%)")
    pen.line(((points - (left, top)) * ZOOM).ravel().tolist(), colour, 2)
window.save(folder / "lines-over-scan.jpg", quality=70)
for name, found in lengths.items():
    print(f"{name}: {len(found):,} lines, with a median length of {np.median(found):.0f}")
