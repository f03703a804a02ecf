"""Size and shape: ten gigapixels, outputs past 4 GB, and measured peaks against budgets."""

import argparse
import itertools
import json
import subprocess
import sys
from functools import partial
from pathlib import Path

import inputs
import numpy as np
import zarr
from timing import print_head, print_row, streamseg, timed

import streamseg as ss
from streamseg.geometry import Box
from streamseg.readers import Header, Patch, Source

BLOCK = 2048


class Repeated(Source):
    """One block of pixels, repeated on the fly to any size."""

    def __init__(self, block, shape):
        self.name, self._plane = "generated", np.tile(block, (2, 2, 1))
        self.header = Header(shape, block.shape[2], block.dtype, (512, 512))

    def read(self, box):
        top, left = box.top % BLOCK, box.left % BLOCK
        return Patch(self._plane[top : top + box.shape[0], left : left + box.shape[1]].copy())


def generated(method, shape, output):
    """Runs as a process of its own, so that its peak is its own."""
    block = np.load(output.with_name("block.npy"))
    chosen = {"ic": ss.IC(), "akm": ss.AKM()}[method]
    result = ss.segment(Repeated(block, shape), output, chosen, memory="512MB", overwrite=True)
    assert sum(entry.pixels for entry in result.classes) == shape[0] * shape[1]
    if method == "ic":
        assert sum(cluster.count for cluster in result.model.classes) == (shape[0] - 2) * (
            shape[1] - 2
        )
    print(json.dumps(result.as_json()))


def ten_times(folder):
    np.save(folder / "block.npy", inputs.mirrored(inputs.scan("map"), 1000, 1000, BLOCK, BLOCK))
    print_head("Method", "Width × height", "Seconds", "Peak, MB", "Largest class, pixels")
    shapes = (inputs.SIDE, inputs.SIDE), (10 * inputs.SIDE, inputs.SIDE), (103622, 103622)
    for method, (height, width) in itertools.product(("ic", "akm"), shapes):
        seconds, run = timed(__file__, folder, "--generate", method, height, width)
        largest = max(entry["pixels"] for entry in run["classes"])
        peak = f"{run['peak_memory'] / 1e6:.0f}"
        print_row(method, f"{width} × {height}", f"{seconds:.1f}", peak, f"{largest:,}")


def past_4_gb(folder):
    """Noise in 250 classes, so that each label is its pixel and does not compress."""
    block = np.random.default_rng(0).integers(0, 250, (BLOCK, BLOCK, 1), np.uint8)
    model = ss.fit(np.arange(250, dtype=np.uint8)[None], method=ss.AKM(frame=1, gap=0))
    source, output = Repeated(block, (33 * BLOCK,) * 2), folder / "x.tif"
    ss.segment(source, output, model, memory="512MB", overwrite=True)
    import rasterio

    with rasterio.open(output) as written:
        corner = Box(*[33 * BLOCK - 700] * 2, *[33 * BLOCK] * 2)
        found = written.read(1, window=((corner.top, corner.bottom), (corner.left, corner.right)))
    assert np.array_equal(found, source.read(corner).pixels[..., 0])
    print(f"\nGDAL reads the last tiles of an output of {output.stat().st_size / 1e9:.1f} GB right")
    output.unlink()


def awkward_inputs(folder):
    picture = inputs.scan("map")
    for name, shape in {"wide.tif": (1024, 262144), "tall.tif": (262144, 1024)}.items():
        if not (folder / name).exists():
            tile = partial(inputs.mirrored, picture, height=inputs.TILE, width=inputs.TILE)
            inputs.write_tiles(folder / name, shape, tile)
        yield folder / name
    for chunk, shape in {8192: (8192, 16384), 16: (2048, 2048)}.items():
        if not (path := folder / f"chunks-{chunk}.zarr").exists():
            pixels = inputs.mirrored(picture, 0, 0, *shape)
            zarr.create_array(path, data=pixels, chunks=(chunk, chunk, 3))
        yield path


def peaks(folder):
    budgets, crews = (320, 512, 2000), (1, 2, 16)
    print_head("Peak MB at 1, 2 and 16 workers", *(f"--memory {budget}MB" for budget in budgets))
    verbs = {"ic": ["segment"], "akm": ["segment", "--method", "akm"], "layers": ["layers"]}
    for path, name in itertools.product(awkward_inputs(folder), verbs):
        cells = []
        for budget in budgets:
            call = [*verbs[name], path, folder / "x.tif", "--memory", f"{budget}MB"]
            try:
                runs = [streamseg(*call, "--workers", crew).printed for crew in crews]
            except subprocess.CalledProcessError as error:
                assert error.returncode == 2
                cells.append("refused")
                continue
            over = any(run["peak_memory"] > run["planned_memory"] for run in runs)
            found = ", ".join(f"{run['peak_memory'] / 1e6:.0f}" for run in runs)
            cells.append(found + " OVER THE PLAN" * over)
        print_row(f"{name}, {path.name}", *cells)


if __name__ == "__main__":
    parts = {"ten-times": ten_times, "past-4-gb": past_4_gb, "peaks": peaks}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="needs 12 GB")
    parser.add_argument("--parts", nargs="+", default=list(parts), choices=list(parts))
    parser.add_argument("--generate", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.generate:
        method, *shape = options.generate
        sys.exit(generated(method, tuple(map(int, shape)), options.folder / "x.tif"))
    options.folder.mkdir(parents=True, exist_ok=True)
    for part in options.parts:
        parts[part](options.folder)
