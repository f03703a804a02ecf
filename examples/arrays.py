"""NumPy and Dask arrays in and out, with no files to name.

python examples/arrays.py [SIDE]
"""

import sys

import dask.array as da
import numpy as np

import streamseg as ss

side = int(sys.argv[1]) if len(sys.argv) > 1 else 8192
COLOURS = np.uint8([(235, 225, 200), (40, 40, 45), (190, 40, 40)])


def stripes(rows, columns):
    return COLOURS[np.add.outer(rows, columns) // 200 % 3]


# A NumPy array of rows × columns × channels in, and a NumPy array out.
small = stripes(np.arange(600), np.arange(600))
learned = ss.segment(small, method=ss.AKM())
print("Pixels in each class:", np.bincount(np.asarray(learned.labels).ravel()))

# A Dask array in, which is computed a chunk at a time. The model labels it without learning.
places = da.arange(side, chunks=1024)
large = da.blockwise(stripes, "yxc", places, "y", places, "x", new_axes={"c": 3}, dtype=np.uint8)
result = ss.segment(large, method=learned.model, memory="512MB")

# A Dask array out. The labels lie in a temporary folder for as long as they are in use.
labels = da.from_array(result.labels, chunks=2048)
print(f"Share of class 0: {(labels == 0).mean().compute():.2f}")
