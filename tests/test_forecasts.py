"""Where colours cannot be counted, AKM reads the image seldom and still takes the plain path."""

import itertools
from collections import Counter

import numpy as np
import plain
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pictures import force_plan, save

import streamseg as ss
from streamseg.clustering.centres import colour_kernel, colours, members, reads, sketch
from streamseg.clustering.centres.cells import Cells
from streamseg.clustering.centres.forecast import Forecast
from streamseg.clustering.centres.points import ONE_EACH, Pixels
from streamseg.engine.levels import frozen
from streamseg.store import checkpoints
from streamseg.store.paths import StorePath


def scan(seed, channels, ink=0.05, shape=(256, 320)):
    """16-bit paper, with strokes whose colours drift, so that centres go a long way."""
    rng = np.random.default_rng(seed)
    levels = rng.normal(225, 1.5, (*shape, channels))
    for _ in range(int(ink * levels[..., 0].size / 400)):
        top, left = rng.integers(0, shape[0] - 10), rng.integers(0, shape[1] - 40)
        drift = rng.normal(0, 6, (10, 40, channels)).cumsum(axis=1)
        levels[top : top + 10, left : left + 40] = rng.uniform(20, 150, channels) + drift
    return (levels.clip(0, 255) * 257).astype(np.uint16)


@pytest.fixture
def looks(monkeypatch):
    """Makes a small image count as large, and counts the reads of all its pixels by their kind."""
    monkeypatch.setattr(members, "FEW_ROWS", 1000)
    monkeypatch.setattr(members, "SKETCH_SHARE", 1 / 8)
    monkeypatch.setattr(sketch, "PROBE_ROWS", 4096)
    monkeypatch.setattr("streamseg.clustering.centres.cells.CANDIDATES", 128)
    monkeypatch.setattr(reads, "FILE_BYTES", 4000)
    counted, read = Counter(), reads.read

    def counting(points, look, *others):
        counted[look.func.__name__] += isinstance(points, Pixels)
        return read(points, look, *others)

    monkeypatch.setattr(reads, "read", counting)
    return counted


def fitted(monkeypatch, image, granted, method=None, output=None, tile=(128, 128)):
    with monkeypatch.context() as patch:
        force_plan(patch, granted_bytes=granted, cache_bytes=0, tile=tile, run=2)
        return ss.segment(image, output, method or ss.AKM()).model


def sums_of(values, centres):
    found = plain.nearest_centre(values / 257, centres)
    ones = np.column_stack([np.ones(len(values), int), values])
    return np.array([ones[found == number].sum(axis=0) for number in range(len(centres))])


@pytest.mark.parametrize("seed", range(8))
def test_a_forecast_gives_exact_sums_or_none(seed):
    rng = np.random.default_rng(seed)
    channels = (3, 8)[seed % 2]
    values = frozen(scan(seed, channels, 0.5, (41, 99)).reshape(-1, channels))
    path = [values[rng.choice(len(values), 7)] / 257]
    for count in (7, 6, 6, 1)[: 1 + seed // 2]:
        path.append((rng.permutation(path[-1])[:count] + rng.normal(0, 9, channels)).clip(0, 255))
    forecast = Forecast.along(path, values, 0.3)
    width = forecast.stops[-1].width
    cells = Cells.clear_of(path, width, frozen(rng.permutation(values)))
    found = reads.followed(forecast, cells, values, ONE_EACH)
    assert len(found.values) <= 0.3 * len(values)
    assert_array_equal(found.sums, sums_of(values, path[0]))

    held = 0
    for stop, reach in itertools.product(forecast.stops[1:], (0.1, 0.49, 0.7, 3)):
        moves = rng.normal(size=stop.centres.shape)
        moves *= reach * width / np.linalg.norm(moves, axis=1, keepdims=True)
        centres = rng.permutation(stop.centres + moves).clip(0, 255)
        if (sums := forecast.member_sums(found.stop_sums, centres)) is not None:
            sums += cells.member_sums(found.cell_sums, centres) + sums_of(found.values, centres)
            assert_array_equal(sums, sums_of(values, centres))
            held += 1
    assert held


@pytest.mark.parametrize("channels", [3, 8])
def test_cells_hold_only_while_no_border_cuts_them(channels):
    rng = np.random.default_rng(channels)
    values = frozen((rng.normal(128, 12, (3000, channels)) * 257).astype(np.uint16))
    ends = np.full((2, channels), 128.0) + np.array([[0], [90]]) / np.sqrt(channels)
    cells = Cells.clear_of([ends] * 20, 8, values)
    cell_sums, (rest, _) = cells.sifted(values, ONE_EACH)
    assert cell_sums[:, 0].sum() == len(values) - len(rest) > len(values) / 2
    verdicts = []
    for share in np.linspace(1, 0.1, 30):
        centres = np.array([ends[0], ends[0] + share * (ends[1] - ends[0])])
        verdicts.append(cells.hold_for(centres))
        sums = cells.member_sums(cell_sums, centres) + sums_of(rest, centres)
        assert not verdicts[-1] or np.array_equal(sums, sums_of(values, centres))
    assert verdicts[0]
    assert not verdicts[-1]


@pytest.mark.parametrize(("channels", "ink"), [(3, 0.05), (3, 0.3), (8, 0.05), (8, 0.3)])
def test_every_budget_takes_the_plain_path(channels, ink, looks, monkeypatch):
    pixels = scan(channels, channels, ink, (256, 320) if ink < 0.1 else (70, 160))
    _, centres = plain.akm([pixels / 257], ss.AKM())
    model = fitted(monkeypatch, pixels, 10**7)
    assert_allclose(model.centres, centres, atol=1e-8)
    assert looks.total() < model.iterations * (0.4 if ink < 0.1 else 0.9)
    assert fitted(monkeypatch, pixels, 30_000, tile=(64, 512)) == model
    monkeypatch.setattr(members, "MOST_SCRATCH_BYTES", 0)
    assert fitted(monkeypatch, pixels, 200_000) == model


@pytest.mark.parametrize("method", [ss.KMeans(), ss.EarlyStop()], ids=lambda method: method.name)
def test_k_means_needs_one_read_to_converge(method, looks, monkeypatch):
    pixels = scan(1, 3, 0.3, (700, 900))
    model = fitted(monkeypatch, pixels, 10**7, method, tile=(512, 512))
    assert looks.total() == 1 < model.iterations
    assert fitted(monkeypatch, pixels, 0, method, tile=(512, 512)) == model


def test_kept_pixels_that_are_lost_are_read_again(looks, monkeypatch):
    pixels, load, loads = scan(8, 8), StorePath.load, itertools.count()
    expected, reads_before = fitted(monkeypatch, pixels, 10**7), looks.total()
    looks.clear()

    def failing(folder, name):
        is_lost = "kept pixels" in folder.path and next(loads) == 4
        return None if is_lost else load(folder, name)

    monkeypatch.setattr(StorePath, "load", failing)
    assert fitted(monkeypatch, pixels, 10**7) == expected
    assert looks.total() > reads_before
    assert looks["narrowed"]


@pytest.mark.parametrize("after", [0, 100_000, 10**7])
@pytest.mark.parametrize("joins", [2, 7, 9])
def test_a_read_resumes_under_another_budget(joins, after, looks, monkeypatch, tmp_path):
    monkeypatch.setattr(checkpoints, "INTERVAL", 0)
    monkeypatch.setattr(checkpoints, "PATIENCE", 0)
    image, method = save(tmp_path / "in.tif", scan(8, 8)), ss.AKM(max_iterations=12)
    expected = fitted(monkeypatch, image, 10**7, method)
    join, calls = reads._join, itertools.count()

    def stopping(*arguments):
        if next(calls) == joins:
            raise KeyboardInterrupt
        return join(*arguments)

    monkeypatch.setattr(reads, "_join", stopping)
    with pytest.raises(KeyboardInterrupt):
        fitted(monkeypatch, image, 10**7, method, tmp_path / "out.tif")
    assert fitted(monkeypatch, image, after, method, tmp_path / "out.tif") == expected


def test_sixteen_bits_round_to_the_nearest_level():
    values, levels = frozen(np.arange(1 << 16, dtype=np.uint16)), np.empty(1 << 16, np.uint8)
    assert colour_kernel.to_levels(values, levels)
    assert_array_equal(levels, np.rint(values / 257))
    assert not colour_kernel.to_levels(frozen(values[::257]), levels[:256])


def test_too_many_colours_to_list_are_counted_in_a_table(looks, monkeypatch):
    rng = np.random.default_rng(0)
    pixels = rng.integers(0, 256, (256, 512, 3), np.uint8)
    pixels[::2] = rng.integers(0, 8, (128, 512, 3), np.uint8) * 36  # These carry.
    pixels[::16] = 9
    method = ss.AKM(frame=2, gap=60, max_iterations=20)
    expected = fitted(monkeypatch, pixels, 10**8, method)
    monkeypatch.setattr(colours, "TABLE_ENTRIES", 1000)
    for most in (10_000, 40_000):  # One task has too many; only all of them together do.
        monkeypatch.setattr(colours, "most_colours", lambda *_, most=most: most)
        assert fitted(monkeypatch, pixels, 10**8, method) == expected
    assert not looks.total()
