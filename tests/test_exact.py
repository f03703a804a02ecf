"""IC and AKM equal their plain loops, however the image is stored, cut up or shared out."""

import dask.array
import numpy as np
import plain
import pytest
from pictures import KINDS, force_plan, picture, save

import streamseg as ss
from streamseg.clustering.centres import seeds
from streamseg.engine import ranges
from streamseg.geometry import Box
from streamseg.readers import Source, open_source


def labels_of(result):
    labels = np.asarray(result.labels)
    return np.where(labels == np.iinfo(labels.dtype).max, plain.NONE, labels.astype(int))


def random_case(seed, monkeypatch):
    """An awkward image, its levels and its valid pixels, under a plan of small tiles."""
    rng = np.random.default_rng(seed)
    shape = int(rng.integers(9, 110)), int(rng.integers(9, 300))
    pixels = picture(seed, shape, int(rng.choice([1, 1, 2, 3, 3, 5])), KINDS[seed % len(KINDS)])
    image, top = pixels, 255
    if seed % 3 == 0:
        image, top = pixels * np.uint16(256) + rng.integers(0, 256, pixels.shape, np.uint16), 65535
    in_levels, valid = image / (top / 255), None
    if seed % 4 == 0:
        valid = rng.random(shape) > 0.01
        valid[: shape[0] // 4, : shape[1] // 2] = False
        valid[-9:, -9:] = True
        image = np.ma.masked_array(image, np.broadcast_to(~valid[..., None], image.shape))
    rows, columns = int(rng.choice([16, 32, 128])), int(rng.choice([16, 48, 512]))
    force_plan(
        monkeypatch,
        tile=(rows, columns),
        band=rows * int(rng.integers(1, 3)),
        panel=columns * int(rng.integers(1, 9)),
        run=int(rng.integers(1, 9)),
        workers=int(rng.integers(1, 4)),
        cache_bytes=int(rng.choice([0, 5000, 10**7])),
        spool=[None, None, "memory", "disk"][rng.integers(4)],
    )
    return rng, image, in_levels, valid, {"range": (0, top)}


@pytest.mark.parametrize("seed", range(60))
def test_ic_equals_the_plain_loop(seed, monkeypatch):
    rng, image, in_levels, valid, options = random_case(seed, monkeypatch)
    method = ss.IC(
        frame=int(rng.choice([1, 3, 3, 5, 9])),
        sigma=float(rng.choice([0.5, 3])),
        threshold=float(rng.choice([0, 10, 20, 40, 300])),
        max_clusters=int(rng.choice([1, 2, 5, 5, 11, 32])),
        relabel=bool(rng.integers(4) == 0),
    )
    expected, frames = plain.ic([in_levels], method, valid)
    result = ss.segment(image, method=method, **options)
    np.testing.assert_array_equal(labels_of(result), expected)
    np.testing.assert_allclose([c.frame for c in result.model.classes], frames, atol=1e-8)


@pytest.mark.parametrize("kind", KINDS)
def test_ic_equals_the_plain_loop_on_long_rows_of_old_clusters(kind):
    pixels = picture(7, (70, 17000), 3, kind)
    pixels[30:40, :9000] = 255  # The most that the kernel's 16-bit sums can be asked to hold.
    expected, _ = plain.ic([pixels.astype(float)], ss.IC())
    np.testing.assert_array_equal(ss.segment(pixels).labels, expected)


@pytest.mark.parametrize("seed", range(40))
def test_akm_equals_the_plain_version(seed, monkeypatch):
    rng, image, in_levels, valid, options = random_case(seed, monkeypatch)
    method = ss.AKM(
        frame=int(rng.choice([3, 7, 10, 50])),
        gap=float(rng.choice([10, 20, 25, 60])),
        merge="mean" if seed % 7 == 0 else "gap",
    )
    if seed % 2:  # So few means are kept that seeding takes several passes.
        monkeypatch.setattr(seeds, "MEANS_BYTES", 400)
    expected, centres = plain.akm([in_levels], method, valid)
    result = ss.segment(image, method=method, **options)
    np.testing.assert_allclose(result.model.centres, centres, atol=1e-8)
    np.testing.assert_array_equal(labels_of(result), expected)


def test_ic_by_hand():
    # 50 is 50 from 0 and founds a cluster; 25 ties and joins the first; 90 is exactly 40 from 50.
    row = np.array([[0, 50, 25, 90, 200]], np.uint8)
    result = ss.segment(row, method=ss.IC(frame=1, max_clusters=3))
    assert np.asarray(result.labels).tolist() == [[0, 1, 0, 1, 2]]
    assert [c.frame[0][0][0] for c in result.model.classes] == [12.5, 70, 200]


def test_labels_widen_past_eight_bits(tmp_path):
    pixels, method = picture(1, (40, 50), 3, "noise"), ss.IC(threshold=1, max_clusters=300)
    result = ss.segment(pixels, tmp_path / "wide.tif", method)
    assert result.labels.dtype == np.uint16
    np.testing.assert_array_equal(result.labels, plain.ic([pixels.astype(float)], method)[0])


STORED = {
    "tiles": lambda p, path: save(path / "a.tif", p, tile=(48, 80), compression="zlib"),
    "strips": lambda p, path: save(path / "a.tif", p, rowsperstrip=7, bigtiff=True),
    "zarr 2": lambda p, path: save(path / "a.zarr", p, chunks=(100, 33, 3), zarr_format=2),
    "zarr 3": lambda p, path: save(path / "a.zarr", p, chunks=(300, 700, 1)),
    "dask": lambda p, _: dask.array.from_array(p, chunks=(257, 190, 3)),
    "16 bits": lambda p, _: p * np.uint16(257),
    "float": lambda p, _: (p / 255).astype(np.float32),
    "float levels": lambda p, _: p.astype(float),
    "signed": lambda p, _: (p.astype(int) * 257 - 32768).astype(np.int16),
}


@pytest.mark.parametrize("method", [ss.IC(), ss.IC(relabel=True), ss.AKM()], ids=repr)
@pytest.mark.parametrize("stored", STORED)
def test_storage_budget_and_workers_change_no_label(stored, method, tmp_path):
    pixels = picture(3, (531, 1030))
    number = list(STORED).index(stored)
    output = tmp_path / ["out.tif", "out.zarr"][number % 2]
    options = {"memory": ["330MB", "2GB"][number // 2 % 2], "workers": [1, 2, 5][number % 3]}
    result = ss.segment(STORED[stored](pixels, tmp_path), output, method, **options)
    np.testing.assert_array_equal(result.labels, ss.segment(pixels, method=method).labels)


class Counting(Source):
    def __init__(self, pixels):
        self.inner = open_source(pixels)
        self.name, self.header, self.boxes = "counted", self.inner.header, []

    def read(self, box):
        self.boxes.append(box)
        return self.inner.read(box)

    @property
    def passes(self):
        return sum(box.area for box in self.boxes) / Box.of(self.header.shape).area


@pytest.mark.parametrize(("method", "passes"), [(ss.IC(), 1), (ss.AKM(), 2)], ids=repr)
def test_reads_of_the_input(method, passes, monkeypatch):
    force_plan(monkeypatch, cache_bytes=0, band=512)
    source = Counting(picture(4, (1100, 1200)))
    ss.segment(source, method=method)
    assert source.passes == passes


def test_akm_is_the_same_without_room_to_count_colours(monkeypatch):
    pixels = picture(5, (200, 300))
    counted = ss.segment(pixels, method=ss.AKM())
    force_plan(monkeypatch, granted_bytes=20000, cache_bytes=0)
    source = Counting(pixels)
    assert ss.segment(source, method=ss.AKM()).model == counted.model
    assert source.passes > 2


@pytest.mark.parametrize(("method", "reference"), [(ss.IC(), plain.ic), (ss.AKM(), plain.akm)])
def test_a_collection_is_one_stream(method, reference):
    pages = [picture(seed, (41 + seed, 95 - seed)) for seed in range(3)]
    _, expected = reference([page.astype(float) for page in pages], method)
    model = ss.fit(pages, method=method)
    learned = [c.frame if isinstance(method, ss.IC) else c.centre for c in model.classes]
    np.testing.assert_allclose(learned, expected, atol=1e-8)


def test_ic_continues_from_a_saved_model_as_if_it_had_not_stopped(tmp_path):
    pages = [picture(seed, (60, 70)) for seed in range(3)]
    ss.fit(pages[:1], tmp_path / "first.json", ss.IC(max_clusters=9))
    continued = ss.fit(pages[1:], method=ss.load_model(tmp_path / "first.json"))
    whole = ss.fit(pages, method=ss.IC(max_clusters=9))
    assert [(c.count, c.frame) for c in continued.classes] == [
        (c.count, c.frame) for c in whole.classes
    ]


@pytest.mark.parametrize(
    ("dtype", "least", "most", "expected"),
    [
        ("uint16", 100, 4000, (0, 4095)),
        ("uint16", 0, 60000, (0, 65535)),
        ("int16", 0, 30000, (0, 32767)),
        ("int16", -30000, 100, (-32768, 32767)),
        ("int16", -100, 3000, (-100, 3000)),
        ("float32", -0.01, 1.02, (-0.01, 1.02)),
        ("float32", 3, 240, (0, 255)),
        ("float32", 1e-6, 2e-5, (1e-6, 2e-5)),
        ("float64", -5, 5, (-5, 5)),
    ],
)
def test_the_range_found_from_the_extremes(dtype, least, most, expected):
    assert ranges.likely_range(np.dtype(dtype), least, most) == expected


@pytest.mark.parametrize("granted", [3_000, 100_000, 10**8])
def test_keeping_borderline_pixels_saves_reads_and_changes_nothing(granted, monkeypatch):
    rng = np.random.default_rng(0)
    pixels = np.cumsum(rng.normal(0, 900, (150, 200, 3)), axis=1) + 32768
    pixels, method = pixels.clip(0, 65535).astype(np.uint16), ss.AKM(gap=15)
    force_plan(monkeypatch, granted_bytes=granted, cache_bytes=0, tile=(64, 64), run=2)
    source = Counting(pixels)
    result = ss.segment(source, method=method)
    expected, centres = plain.akm([pixels / 257], method)
    np.testing.assert_allclose(result.model.centres, centres, atol=1e-8)
    np.testing.assert_array_equal(result.labels, expected)
    assert result.model.objective == pytest.approx(((pixels / 257 - centres[expected]) ** 2).mean())
    assert granted < 10**8 or source.passes < result.model.iterations / 2


@pytest.mark.parametrize(
    ("where", "value"), [(np.s_[5, 5], 1e6), (np.s_[:40], -9999), (np.s_[:, 7], -3.4e38)]
)
def test_stray_floats_do_not_decide_the_range(where, value):
    pixels = (picture(1, (90, 200)) / 255).astype(np.float32)
    pixels[where] = value
    assert ss.segment(pixels).model == ss.segment(pixels.clip(0, 1)).model
