"""Seconds until a screenful of a large result is relabelled under new hints, within 512 MB.

The arguments are a scan and the labels that `layers` made of it.
"""

import sys
import time

import numpy as np

from streamseg.documents.hints import Hints, Sample
from streamseg.engine.machine import peak_memory
from streamseg.geometry import Box
from streamseg.jobs.correcting import Preview
from streamseg.options import Running
from streamseg.readers import open_source
from streamseg.readers.record import read_record

SCREEN = Box(0, 0, 900, 1400)


def main(scan, labels):
    def timed(title, work, *arguments):
        started, used = time.perf_counter(), time.process_time()
        made = work(*arguments)
        seconds, cpu = time.perf_counter() - started, time.process_time() - used
        print(f"| {title} | {seconds:.2f} | {cpu:.2f} |", flush=True)
        return made

    def shown(hints):
        return preview.with_hints(hints).read(screen).pixels[..., 0]

    def sample_on(name, label):
        points = np.argwhere(before == label)[:, ::-1] + (screen.left, screen.top)
        return Sample(name=name, points=tuple(map(tuple, points[:: len(points) // 8].tolist())))

    print("| Step | Seconds | Of CPU |\n|---|---|---|")
    with Running(memory="512MB").resources() as resources, open_source(scan) as source:
        height, width = source.header.shape
        screen = SCREEN.moved(height // 2 + 100, width // 2 + 100)
        with timed("Opening", Preview, source, read_record(labels), resources) as preview:
            before = timed("No hints", shown, Hints())
            first, second = sample_on("first", 1), sample_on("second", 2)
            corners = (100, 100), (width - 100, 100), (width - 100, height - 100), (0, height)
            for title, hints in {
                "Sensitivity": Hints(sensitivity=0.8),
                "Eight points of a class": Hints(samples=(first,)),
                "Eight more, of another": Hints(samples=(first, second)),
                "An outline": Hints(page=corners),
                "Polarity": Hints(polarity="negative"),
            }.items():
                timed(title, shown, hints)
    print(f"Peak memory: {peak_memory() / 1e6:.0f} MB")


if __name__ == "__main__":
    main(*sys.argv[1:])
