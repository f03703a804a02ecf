"""`trace` against rasterio and scikit-image: speed on a gigapixel, and the lines of a real map."""

import argparse
import sys
from functools import partial
from pathlib import Path

import inputs
import numpy as np
import tifffile
from scipy import ndimage
from timing import print_head, print_row, streamseg, timed

PITCH = 64  # pixels between the turns of the winding line


def peer(name, path):
    """Neither writes anything, and `skeletonize` takes all inks at once and makes no lines."""
    labels = tifffile.imread(path)
    is_marked = (labels > 0) & (labels < 255)
    if name == "shapes":
        from rasterio.features import shapes

        sum(1 for _ in shapes(labels, is_marked))
    else:
        from skimage.morphology import skeletonize

        skeletonize(is_marked)


def layers_of(scan, path):
    if not path.exists():
        streamseg("layers", scan(), path)
    return path


def print_run(labels, output, options, rival=None):
    seconds, run = streamseg("trace", labels, output, *options, "--memory", "512MB")
    print_row(
        " ".join([output.suffix, *options]),
        f"{run['lines']:,}",
        f"{run['polygons']:,}",
        f"{seconds:.1f}",
        f"{seconds / rival:.2f}" if rival else "",
        f"{run['peak_memory'] / 1e6:.0f}",
        f"{output.stat().st_size / 1e6:.0f}",
    )
    output.unlink()


def speed(name, folder):
    labels = layers_of(partial(inputs.tiled_tiff, folder, "map"), folder / "map-layers.tif")
    rival = timed(__file__, folder, "--peer", name, labels).seconds
    print_head("Output", "Lines", "Polygons", "Seconds", f"Of {name}'s {rival:.1f}", "Peak", "MB")
    for options in [[], ["--simplify", "0"]] if name == "shapes" else [["--lines"]]:
        print_run(labels, folder / "out.gpkg", options, rival)


def winding(folder):
    """One wavy line, two pixels wide, that runs to and fro over a gigapixel."""

    def tile(top, left):
        y, x = np.ogrid[top : top + inputs.TILE, left : left + inputs.TILE]
        y = y - 8 - np.round(4 * np.sin(x / 40)).astype(int)
        turn, last = y // PITCH, (inputs.SIDE - 16) // PITCH - 1
        side = np.where(turn % 2, 8, inputs.SIDE - 10)
        is_run = (y % PITCH < 2) & (turn <= last) & (x >= 8) & (x < inputs.SIDE - 8)
        is_turn = (x >= side) & (x < side + 2) & (turn < last)
        return ((is_run | is_turn) & (turn >= 0)).astype(np.uint8)

    if not (labels := folder / "winding.tif").exists():
        inputs.write_tiles(labels, (inputs.SIDE,) * 2, tile)
    print_head("Winding", "Lines", "Polygons", "Seconds", "", "Peak", "MB")
    for options in (["--lines"], [], ["--simplify", "0"]):
        print_run(labels, folder / "out.gpkg", options)


def skeleton_lengths(ink):
    """Of the branches of a skeleton, between its ends and junctions."""
    from skimage.morphology import skeletonize

    skeleton = np.pad(skeletonize(ink), 1)
    y, x = np.nonzero(skeleton)
    links, lengths = np.zeros(len(y), int), np.zeros(len(y))
    for dy, dx in set(np.ndindex(3, 3)) - {(1, 1)}:
        is_linked = skeleton[y + dy - 1, x + dx - 1]
        if dy != 1 and dx != 1:  # A staircase is no junction.
            is_linked &= ~skeleton[y + dy - 1, x] & ~skeleton[y, x + dx - 1]
        links, lengths = links + is_linked, lengths + is_linked * np.hypot(dy - 1, dx - 1) / 2
    is_inner = (links == 1) | (links == 2)
    skeleton[y, x] = is_inner
    branches = ndimage.label(skeleton, np.ones((3, 3)))[0][y, x]
    return np.bincount(branches[is_inner], lengths[is_inner])[1:]


def usgs(folder):
    import pyogrio

    scan = inputs.DATA / "scans" / inputs.SCANS["map"][0]
    labels, output = layers_of(lambda: scan, folder / "usgs.tif"), folder / "usgs.gpkg"
    print_head(
        "Ink", "Method", "Lines", "Median length", "Half of all length is in lines over", "In all"
    )
    for each in streamseg("trace", labels, output, "--lines").printed["classes"]:
        if not each["lines"]:
            continue
        (ours,) = pyogrio.raw.read(output, layer=each["name"], columns=["length"])[3]
        theirs = skeleton_lengths(tifffile.imread(labels) == each["label"])
        methods = {
            "trace": ours,
            "skeleton": theirs,
            "skeleton, from 10 pixels": theirs[theirs >= 10],
        }
        for method, lengths in methods.items():
            weighted = np.quantile(lengths, 0.5, weights=lengths, method="inverted_cdf")
            figures = len(lengths), np.median(lengths), weighted, lengths.sum()
            print_row(each["name"], method, *(f"{figure:,.0f}" for figure in figures))


PARTS = {
    "outlines": partial(speed, "shapes"),
    "lines": partial(speed, "skeletonize"),
    "winding": winding,
    "usgs": usgs,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--peer", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.peer:
        sys.exit(peer(*arguments.peer))
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for part in arguments.only:
        PARTS[part](arguments.folder)
