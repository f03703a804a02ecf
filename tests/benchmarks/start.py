"""How long a small job takes to start, and what a second core gives."""

import argparse
from functools import partial
from pathlib import Path

import inputs
import tifffile
from timing import best_of, print_head, print_row, streamseg, timed

import streamseg as ss
from streamseg.catalogue import METHODS

BARE = """
import imagecodecs, numba, numpy, tifffile
numba.njit(cache=True)(lambda values: values.sum())(numpy.zeros(3))
"""
VERBS = {"ic": ["segment"], "akm": ["segment", "--method", "akm"], "layers": ["layers"]}


def main(folder):
    page, output, bare = folder / "small.tif", folder / "labels.tif", folder / "bare.py"
    tifffile.imwrite(page, inputs.scan("map")[2000:3000, 2000:2800], compression="zlib")
    bare.write_text(BARE)
    jobs = {"Python, one cached kernel and the readers": partial(timed, bare)}
    jobs |= {name: partial(streamseg, *verb, page, output) for name, verb in VERBS.items()}
    jobs["Importing the command line, as --help does"] = partial(
        timed, "-c", "import streamseg.cli"
    )
    print_head("Start, on 800 × 1000 pixels", "Seconds")
    for name, run in best_of(4, jobs).items():
        print_row(name, f"{run.seconds:.2f}")

    large = inputs.tiled_tiff(folder, "map", 16384)
    print_head("16384², in a warm process", "One worker, s", "Two, s", "Gain")
    for name in VERBS:
        run = partial(ss.segment, large, output, METHODS[name](), overwrite=True, memory="512MB")
        run()
        seconds = [min(run(workers=count).seconds for _ in range(2)) for count in (1, 2)]
        print_row(name, *(f"{each:.1f}" for each in seconds), f"{seconds[0] / seconds[1]:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    main(parser.parse_args().folder)
