"""What streamseg is timed against. Each runs as a process: `rivals.py NAME INPUT OUTPUT`.

They read a tiled TIFF and write a tiled Deflate TIFF, a row of tiles at a time on all cores.
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import imagecodecs
import numpy as np
import tifffile
from isal import isal_zlib

ENCODERS = {
    "libdeflate": lambda tile: imagecodecs.deflate_encode(tile, level=1),  # what tifffile uses
    "isal": lambda tile: isal_zlib.compress(tile, 1),  # what streamseg uses
}


class Tiles:
    def __init__(self, path):
        self.file = tifffile.TiffFile(path)
        self.page = self.file.pages.first
        self.pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))

    def read(self, number):
        place = self.page.databytecounts[number], self.page.dataoffsets[number]
        return self.page.decode(os.pread(self.file.filehandle.fileno(), *place), number)[0][0]

    def map(self, function):
        numbers = range(len(self.page.dataoffsets))
        for start in range(0, len(numbers), 256):
            yield from self.pool.map(lambda n: function(self.read(n)), numbers[start : start + 256])

    def write(self, path, label, encode):
        tiles = self.map(lambda tile: encode(label(tile)))
        layout = {"shape": self.page.shape[:2], "tile": self.page.chunks[:2], "dtype": "uint8"}
        tifffile.imwrite(path, tiles, compression="zlib", bigtiff=True, **layout)


def threshold(tile):
    return (np.ascontiguousarray(tile[..., -1]) > 128).view(np.uint8)


def one_pass(tiles):
    return threshold


def two_passes(tiles):
    for _ in tiles.map(len):
        pass
    return threshold


def faiss_kmeans(tiles):
    """k = 5, fitted on every 997th pixel, and then assigned tile by tile."""
    import faiss

    channels = tiles.page.samplesperpixel
    sample = np.concatenate(list(tiles.map(lambda tile: tile.reshape(-1, channels)[::997].copy())))
    kmeans = faiss.Kmeans(channels, 5, seed=1, min_points_per_centroid=1)
    kmeans.train(sample.astype(np.float32))

    def assign(tile):
        faiss.omp_set_num_threads(1)
        pieces = np.split(tile.reshape(-1, channels), 16)  # Faster than a whole tile at once.
        nearest = [kmeans.index.search(piece.astype(np.float32), 1)[1] for piece in pieces]
        return np.concatenate(nearest).astype(np.uint8).reshape(tile.shape[:2])

    return assign


RIVALS = {"one-pass floor": one_pass, "two-pass floor": two_passes, "faiss": faiss_kmeans}

if __name__ == "__main__":
    name, source, output, encoder = sys.argv[1:]
    opened = Tiles(source)
    opened.write(output, RIVALS[name](opened), ENCODERS[encoder])
