"""Each ink's own mask on drawn pages: `python tests/benchmarks/inks.py [--true-strokes] [SEED]`.

Lines are two pixels wide under a blur of σ = 1. With `--true-strokes` the inks are given the true
stroke mask, which scores them alone. Otherwise the masks are those that `layers` writes.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

import streamseg as ss
from streamseg.documents import inks

sys.path.insert(0, str(Path(__file__).parents[1] / "helpers"))
from drawn_inks import KINDS, PAPER, page_of, scores_of

PAGES = 6
SCANS = {"lossless": {}, "JPEG 85": {"quality": 85}, "opaque": {"opaque": True}}


def from_true_strokes(page):
    found = inks.learn(inks.measure(page.flat, page.strokes))
    _, bits = inks.separate(page.flat, page.strokes, found)
    return {name: bits >> k & 1 > 0 for k, name in enumerate(inks.names_of(found, PAPER / 255))}


def from_layers(page):
    with tempfile.TemporaryDirectory() as folder:
        ss.layers(page.pixels, mask=f"{folder}/{{ink}}.png", workers=1)
        return {
            path.stem.replace("-", " "): ~np.array(Image.open(path))
            for path in Path(folder).glob("*.png")
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seed", type=int, nargs="?", default=300)
    parser.add_argument("--true-strokes", action="store_true")
    options = parser.parse_args()
    masks_of = from_true_strokes if options.true_strokes else from_layers
    print("| Page | Scan | Inks and names right | IoU, mean | least | Crossings, mean | least |")
    print("|---|---|---|---|---|---|---|")
    for kind in KINDS:
        for scan, settings in SCANS.items():
            right, scores = 0, []
            for seed in range(options.seed, options.seed + PAGES):
                page = page_of(kind, seed, **settings)
                masks = masks_of(page)
                right += set(masks) == set(page.masks)
                scores += scores_of(page, list(masks.values())).values()
            figures = (f"{of.mean():.2f} | {of.min():.2f}" for of in np.transpose(scores))
            print(f"| {kind} | {scan} | {right} of {PAGES} | {' | '.join(figures)} |")


if __name__ == "__main__":
    main()
