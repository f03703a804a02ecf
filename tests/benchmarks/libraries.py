"""streamseg's k-means beside scikit-learn's and dask-ml's, as whole processes on 17 megapixels.

Each reads the same TIFF, fits five clusters to its pixels at its own defaults, and writes labels.
"""

import argparse
import json
import os
import sys
from functools import partial
from pathlib import Path

import numpy as np
import tifffile

CLUSTERS = 5
LIBRARIES = ("scikit-learn KMeans", "scikit-learn MiniBatchKMeans", "dask-ml KMeans")


def label(library, source, output):
    pixels = tifffile.imread(source)
    rows = pixels.reshape(-1, 3).astype(np.float32)
    package, name = library.split()
    if package == "dask-ml":
        import dask.array
        from dask_ml import cluster

        rows = dask.array.from_array(rows, chunks=(1 << 20, 3))
    else:
        from sklearn import cluster
    labels = getattr(cluster, name)(n_clusters=CLUSTERS, random_state=0).fit(rows).labels_
    labels = np.asarray(labels).astype(np.uint8).reshape(pixels.shape[:2])
    tifffile.imwrite(output, labels, tile=(512, 512), compression=8, compressionargs={"level": 1})
    peak = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    print(json.dumps({"peak_memory": 1024 * int(peak)}))


def squared_error(source, output):
    """The mean squared difference of a value from the mean of its label."""
    labels, pixels = tifffile.imread(output).ravel(), tifffile.imread(source).reshape(-1, 3)
    return sum(
        pixels[labels == label].var(axis=0).mean() * count / len(labels)
        for label, count in zip(*np.unique(labels, return_counts=True), strict=True)
    )


def compare(folder, name, side):
    import inputs
    from timing import print_head, print_row, streamseg, timed

    source, output = inputs.tiled_tiff(folder, name, side), folder / "library-labels.tif"
    ours = partial(streamseg, "segment", source, output, "--method=kmeans", "--clusters", CLUSTERS)
    ours()  # Compiles.
    jobs = {library: partial(timed, __file__, library, source, output) for library in LIBRARIES}
    print_head(f"{name}, {side}²", "Seconds", "CPU seconds", "Peak memory", "Squared error")
    for title, job in ({"streamseg kmeans": ours} | jobs).items():
        before = os.times()
        seconds, printed = job()
        cpu, peak = sum(os.times()[2:4]) - sum(before[2:4]), printed["peak_memory"] / 1e6
        error = squared_error(source, output)
        print_row(title, f"{seconds:.1f}", f"{cpu:.1f}", f"{peak:.0f} MB", f"{error:.2f}")


if __name__ == "__main__" and sys.argv[1:2] and sys.argv[1] in LIBRARIES:
    label(*sys.argv[1:])
elif __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the input, which is kept")
    parser.add_argument("--scan", default="map", choices=["map", "noisy"])
    parser.add_argument("--side", type=int, default=4096)
    options = parser.parse_args()
    compare(options.folder, options.scan, options.side)
