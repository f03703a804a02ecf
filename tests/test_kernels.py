"""Kernels that take short cuts, against plain NumPy."""

import numpy as np
import plain
import pytest
from numpy.testing import assert_array_equal

from streamseg.clustering.centres import colours
from streamseg.clustering.centres.nearest import nearest
from streamseg.clustering.centres.sample import in_steps
from streamseg.documents import planes
from streamseg.engine.levels import frozen
from streamseg.geometry import Box, Grid
from streamseg.store.codecs import DEFLATE
from streamseg.store.paths import StorePath
from streamseg.store.shards import ShardWriter
from streamseg.store.tiles import Reduced, TileStore


@pytest.mark.parametrize("seed", range(16))
def test_the_screen_leaves_close_calls_to_exact_distances(seed):
    rng = np.random.default_rng(seed)
    channels, (dtype, steps) = (1, 3, 4, 40)[seed % 4], [(np.uint8, 1), (np.uint16, 257)][seed // 8]
    values = frozen(rng.integers(0, 255 * steps + 1, (1000, channels), dtype))
    # Pairs of centres have a pixel all but halfway between them.
    apart = rng.normal(0, 2, (6, channels))
    nudges = rng.normal(size=apart.shape) * 10.0 ** rng.integers(-8, -2, (6, 1)) * (seed % 3 > 0)
    centres = np.vstack([values[:6] / steps + apart, values[:6] / steps - apart + nudges])
    found = nearest(centres, values)

    distances = ((values[:, None] / steps - centres) ** 2).sum(axis=2)
    assert_array_equal(found, (distances <= distances.min(axis=1)[:, None] + plain.TIE).argmax(1))


@pytest.mark.parametrize(("channels", "dtype"), [(1, "u1"), (2, "u1"), (3, "u1"), (1, "u2")])
def test_counted_colours(channels, dtype):
    rng = np.random.default_rng(channels)
    shades = rng.integers(0, np.iinfo(dtype).max + 1, (300, channels), dtype)
    values = frozen(shades[rng.geometric(0.02, 50_001).clip(0, 299)])
    counter = colours.Counter(most=1000)
    counter.add(values)
    counted = counter.result()
    listed = in_steps(colours.values_of(counted, channels))
    found, order = np.unique(listed, axis=0, return_index=True)
    expected, counts = np.unique(in_steps(values), axis=0, return_counts=True)
    assert_array_equal(found, expected)
    assert_array_equal(counted.pixels[order], counts)


@pytest.mark.parametrize(("classes", "dtype"), [(3, "u1"), (256, "u1"), (14, "u2"), (9000, "u2")])
def test_a_tile_store_counts_its_labels_and_holds_its_overview(tmp_path, classes, dtype):
    labels = np.random.default_rng(classes).integers(0, classes, (150, 203), dtype)
    labels[:70], whole = classes - 1, Box.of(labels.shape)
    shard_writer = ShardWriter(
        StorePath.at(str(tmp_path)), Grid(labels.shape, (64, 128)), labels.dtype, DEFLATE, True
    )
    (pack,) = shard_writer.store([(whole, labels)])

    def reopened():
        store = TileStore(shard_writer)
        store.add([shard_writer.reopened(pack.name)])
        return store

    canvas = reopened()
    assert canvas.counts == dict(zip(*np.unique(labels, return_counts=True), strict=True))
    overview = Reduced(canvas)
    assert_array_equal(
        overview.read(Box.of(overview.header.shape)).pixels[..., 0], labels[::4, ::4]
    )

    content = bytearray((tmp_path / pack.name).read_bytes())
    content[pack.records[1].start] ^= 1  # The first tile's small copy.
    (tmp_path / pack.name).write_bytes(content)
    assert [reopened().holds(box) for box in shard_writer.grid.boxes()] == [False] + [True] * 5


@pytest.mark.parametrize("channels", [2, 4, 8, 23, 1024])
def test_many_channels_are_averaged_in_three_bands(channels):
    pixels = np.random.default_rng(channels).integers(0, 256, (9, 70, channels), np.uint8)
    pixels[0] = 255
    expected = [pixels[..., band].sum(axis=2) // len(band) for band in planes.bands_of(pixels)]
    assert_array_equal(planes.planes_of(pixels), expected)
