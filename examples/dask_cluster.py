"""Run on a Dask cluster, and get the labels that one machine gives. Needs the `distributed` extra.

python examples/dask_cluster.py [FOLDER] [MEGAPIXELS]
"""

import sys
from pathlib import Path

import numpy as np
from distributed import Client, LocalCluster

import streamseg as ss
from streamseg.demo.drawing import draw

if __name__ == "__main__":  # The workers import this file.
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else "example-cluster")
    folder.mkdir(parents=True, exist_ok=True)
    scan = folder / "scan.tif"
    draw(scan, megapixels=float(sys.argv[2]) if len(sys.argv) > 2 else 50)

    # For a real cluster, use Client("tcp://scheduler:8786"). Workers read and write their own
    # tiles, so they must all see `folder`.
    loopback = {"host": "127.0.0.1", "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None, **loopback) as pool,
        Client(pool),
    ):
        # The active client is used, and the budget is each worker's.
        shared = ss.segment(scan, folder / "labels.zarr", ss.AKM(), memory="512MB", overwrite=True)
    print(f"{len(shared.classes)} clusters in {shared.seconds:.1f} s on the cluster")

    alone = ss.segment(scan, method=ss.AKM())
    print("The same labels as on one machine:", np.array_equal(shared.labels, alone.labels))
