"""How long a small job takes to start, and what a second core gives."""

import argparse
import time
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
BRIEF = ("border", "overview")  # passes of a few hundredths of a second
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
        run = partial(stages, large, output, METHODS[name]())
        rounds = [(run(workers=1), run(workers=2)) for _ in range(4)]
        for stage in (stage for stage in rounds[0][0] if not stage.startswith(BRIEF)):
            one, two = (min(pair[side][stage] for pair in rounds) for side in (0, 1))
            print_row(f"{name}, {stage}", f"{one:.2f}", f"{two:.2f}", f"{one / two:.2f}")


def stages(*arguments, workers):
    """The seconds of each pass, and of the whole run."""
    started, seconds = {}, {}

    def note(stage, *_):
        now = time.perf_counter()
        seconds[stage] = now - started.setdefault(stage, now)

    result = ss.segment(*arguments, workers=workers, overwrite=True, memory="512MB", progress=note)
    return seconds | {"whole run": result.seconds}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    main(parser.parse_args().folder)
