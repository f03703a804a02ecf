"""streamseg beside the floors and the peer, on two gigapixel scans, under --memory 512MB."""

import argparse
import sys
import time
from functools import partial
from pathlib import Path

import inputs
import numpy as np
from timing import best_of, print_head, print_row, rival, streamseg

sys.path.append(str(Path(__file__).parents[1] / "helpers"))

OURS = {
    "ic": ["segment"],
    "akm": ["segment", "--method", "akm"],
    "kmeans": ["segment", "--method", "kmeans", "--clusters", 5],
    "layers": ["layers"],
}


def compare(folder, name, side, repeats, methods):
    source, output = inputs.tiled_tiff(folder, name, side), folder / "labels.tif"
    jobs = {
        f"{kind}, {encoder}": partial(rival, kind, source, output, encoder)
        for kind in ("one-pass floor", "two-pass floor", "faiss")
        for encoder in ("libdeflate", "isal")
    }
    for method in methods:
        streamseg(*OURS[method], inputs.tiled_tiff(folder, name, 9216), output)  # Compiles.
        jobs[method] = partial(streamseg, *OURS[method], source, output, "--memory", "512MB")
    runs = best_of(repeats, jobs)
    peers = runs["faiss, libdeflate"].seconds, runs["faiss, isal"].seconds
    print_head(f"{name}, {side}²", "Seconds", "× faiss, libdeflate", "× faiss, isal", "Peak, plan")
    for job, (seconds, printed) in runs.items():
        memory = [f"{printed[key] / 1e6:.0f}" for key in printed if key.endswith("_memory")][::-1]
        ratios = (f"{peer / seconds:.2f}" for peer in peers)
        print_row(job, f"{seconds:.1f}", *ratios, ", ".join(memory) + " MB" * bool(memory))


def compare_kernels(name):
    """IC's kernel beside the plain compiled loop, on one core and on the same 17 megapixels."""
    import plain

    import streamseg as ss
    from streamseg.clustering.ic.state import State
    from streamseg.engine.bands import ALL_WHOLE
    from streamseg.engine.planar import into_band, new_band

    def ours(pixels):
        planes = new_band(pixels.shape[:2], 3, np.uint8)
        into_band(pixels, planes, 0)
        labels = np.zeros((len(pixels) - 2, pixels.shape[1]), np.uint8)
        State(ss.IC(), 3).advance(planes, ALL_WHOLE, labels)
        return labels[:, 1:-1]

    def theirs(pixels):
        return plain.ic([pixels], ss.IC())[0][1:-1, 1:-1]

    pixels, speeds, results = inputs.mirrored(inputs.scan(name), 0, 0, 4096, 4096), [], []
    for kernel in (ours, theirs):
        kernel(pixels[:9].copy())
        started = time.perf_counter()
        results.append(kernel(pixels))
        speeds.append(4096**2 / 1e6 / (time.perf_counter() - started))
    assert np.array_equal(*results)
    print(f"\nIC's kernel: {speeds[0]:.0f} Mpx/s, {speeds[0] / speeds[1]:.0f} × the plain loop")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for 5 GB of inputs, which are kept")
    parser.add_argument("--side", type=int, default=inputs.SIDE)
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--methods", nargs="+", default=list(OURS), choices=list(OURS))
    options = parser.parse_args()
    for scan in inputs.SCANS:
        compare(options.folder, scan, options.side, options.repeats, options.methods)
        compare_kernels(scan)
