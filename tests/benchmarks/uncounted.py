"""The centre methods where colours cannot be listed, in decodings' time, under --memory 512MB.

A decoding is tifffile's time to decode every tile on all cores. It and the API's time are taken in
this process, once the kernels are compiled. The command and the peer are whole processes.
"""

import argparse
from functools import partial
from pathlib import Path

import matrix
from matrix import seconds_of
from rivals import Tiles
from timing import print_head, print_row, rival, streamseg

import streamseg as ss
from streamseg.catalogue import METHODS

FORMS = ("16-bit", "8 channels", "noise")
MEMORY = "512MB"


def compare(path, form, output, methods, repeats):
    def best(call):
        return min(seconds_of(call) for _ in range(repeats))

    decoding = min(seconds_of(lambda: sum(Tiles(path).map(len))) for _ in range(2))
    peer = rival("faiss", path, output, "libdeflate").seconds
    for name in methods:
        call = partial(ss.segment, path, output, METHODS[name](), memory=MEMORY, overwrite=True)
        arguments = "segment", "--method", name, "--memory", MEMORY, path, output
        run = min((streamseg(*arguments) for _ in range(repeats)), key=lambda run: run.seconds)
        api = best(call)
        print_row(
            f"{name}, {form}",
            *(f"{seconds:.2f}" for seconds in (decoding, api, run.seconds)),
            f"{api / decoding:.1f}",
            f"{peer / run.seconds:.2f}",
            f"{run.printed['peak_memory'] / 1e6:.0f}",
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the inputs, which are kept")
    parser.add_argument("--side", type=int, default=8192)
    parser.add_argument("--repeats", type=int, default=2, help="the first run may compile")
    parser.add_argument("--forms", nargs="+", default=FORMS, choices=FORMS)
    parser.add_argument("--methods", nargs="+", default=["akm", "kmeans"], choices=list(METHODS))
    options = parser.parse_args()
    matrix.SHAPES["sheet"] = options.side, options.side
    times = "Decoding, s", "API, s", "Command, s"
    print_head("Case", *times, "Decodings", "× faiss's speed", "Peak, MB")
    for form in options.forms:
        source = matrix.source(options.folder, "sheet", form)
        compare(source, form, options.folder / "labels.tif", options.methods, options.repeats)
