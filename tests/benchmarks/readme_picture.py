"""Makes docs/result.png: the demo's scan, its layers, and each ink by itself.

python tests/benchmarks/readme_picture.py
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image, ImageDraw, ImageFont

import streamseg as ss
from streamseg.demo.drawing import draw

TARGET = Path(__file__).parents[2] / "docs" / "result.png"
PART = (0.44, 0.46, 1.0, 1.0)  # left, top, right and bottom, as shares of the sheet
WIDTH, GAP, CAPTION = 592, 16, 32
FONT = ImageFont.load_default(17)


def panel(picture, width):
    box = [round(share * size) for share, size in zip(PART, picture.size * 2, strict=True)]
    part = picture.crop(box)
    return part.resize((width, round(width * part.height / part.width)), Image.Resampling.BOX)


def inks_on_white(labels, classes):
    palette = np.full((256, 3), 255, np.uint8)
    for entry in classes:
        palette[entry.label] = list(bytes.fromhex(entry.colour[1:]))
    return Image.fromarray(palette[labels])


def main():
    with TemporaryDirectory() as folder:
        draw(path := Path(folder, "scan.tif"), megapixels=25)
        result = ss.layers(path)
        scan, labels = Image.open(path).convert("RGB"), np.asarray(result.labels)
    inks = result.classes[1:]
    narrow = (2 * WIDTH + GAP - (len(inks) - 1) * GAP) // len(inks)
    both = {"The demo's synthetic scan": scan, "streamseg layers": inks_on_white(labels, inks)}
    rows = [
        {caption: panel(picture, WIDTH) for caption, picture in both.items()},
        {f"{ink.label}: {ink.name}": panel(inks_on_white(labels, [ink]), narrow) for ink in inks},
    ]
    heights = [CAPTION + next(iter(row.values())).height for row in rows]
    sheet = Image.new("RGB", (2 * WIDTH + 3 * GAP, sum(heights) + 3 * GAP // 2), "#f0f1f2")
    pen = ImageDraw.Draw(sheet)
    for row, top in zip(rows, (CAPTION, CAPTION + heights[0] + GAP // 2), strict=True):
        for place, (caption, picture) in enumerate(row.items()):
            left = GAP + place * (picture.width + GAP)
            sheet.paste(picture, (left, top))
            pen.text((left, top - 8), caption, "#1d2226", FONT, anchor="ls")
    # Left to itself, the quantiser would spend its colours on the paper and dull the inks.
    indexed = sheet.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=2)
    # Dithered, or the lighting would show bands.
    indexed.paste(panel(scan, WIDTH).quantize(palette=indexed), (GAP, CAPTION))
    indexed.save(TARGET, optimize=True)
    print(f"{TARGET}: {TARGET.stat().st_size / 1000:.0f} KB")


if __name__ == "__main__":
    main()
