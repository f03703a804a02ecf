"""`layers --mask` against reading, doxapy's ISauvola and writing: `binarising.py INPUT...`.

An input is an image or a folder. Each side runs as a process, and processor time is given beside
the time that passes, since the peer uses one core.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import imagecodecs
import tifffile


def isauvola(source, folder):
    from dibco import by_peer

    for path in sorted(source.glob("*.tif")) if source.is_dir() else [source]:
        mask = by_peer("ISauvola", tifffile.imread(path, maxworkers=1))
        coded = imagecodecs.tiff_encode(mask, compression="ccittfax4", photometric="miniswhite")
        (folder / path.name).write_bytes(coded)


def timed(*arguments):
    """What it prints, its seconds, and its processor seconds."""
    started, before = time.perf_counter(), sum(os.times()[2:4])
    done = subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.PIPE)
    return done.stdout, time.perf_counter() - started, sum(os.times()[2:4]) - before


def main():
    print("| Input | `layers`, s | Processor s | Peak, MB | ISauvola, s | Processor s |")
    print("|---|---|---|---|---|---|")
    for source in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as folder:
            output, mask = (f"{folder}/{name}{Path(source).suffix}" for name in ("labels", "mask"))
            options = "--mask", mask, "--memory", "512MB", "--json", "--quiet"
            printed, *ours = timed("-m", "streamseg", "layers", source, output, *options)
            _, *peer = timed(__file__, "--peer", source, folder)
        figures = *ours, json.loads(printed)["peak_memory"] / 1e6, *peer
        print(f"| {Path(source).name} | {' | '.join(f'{figure:.1f}' for figure in figures)} |")


if __name__ == "__main__":
    isauvola(*map(Path, sys.argv[2:])) if sys.argv[1] == "--peer" else main()
