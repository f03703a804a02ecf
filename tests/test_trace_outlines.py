"""Outlines burn back to their labels, are valid, and fit together, however the image is cut."""

import numpy as np
import pytest
import rasterio.features
import shapely
from label_maps import KINDS, label_map
from vectors import PIXELS, burnt, force_tiles, read_all

import streamseg as ss
from streamseg.tracing import features, stitching
from streamseg.tracing.outlines import tile

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def outlines(labels, **options):
    return read_all(ss.trace(labels, "out.gpkg", overwrite=True, **options).output, "Polygon")


def awkward(seed, monkeypatch):
    """Labels, the classes to trace, and seams and batches everywhere."""
    rng = np.random.default_rng(seed)
    force_tiles(
        monkeypatch, int(rng.choice([3, 7, 16, 512])), int(rng.choice([13, 48, 512])), seed % 2 + 1
    )
    monkeypatch.setattr(stitching, "BATCH_BYTES", int(rng.choice([2000, 10**6])))
    monkeypatch.setattr(tile, "MOST_CRACKS", int(rng.choice([500, 10**5])))
    monkeypatch.setattr(features, "BLOCK_POINTS", int(rng.choice([150, 10**5])))
    labels = label_map(rng, KINDS[seed % len(KINDS)])[:60, :80].astype(rng.choice(["u1", "i4"]))
    present = np.unique(labels)
    return labels, present if rng.random() < 0.5 else present[::-2]


def assert_a_coverage(found):
    assert shapely.is_valid(found["shape"]).all()
    assert shapely.coverage_is_valid(found["shape"])
    assert shapely.is_ccw(shapely.get_exterior_ring(found["shape"])).all()
    np.testing.assert_allclose(found["area"], shapely.area(found["shape"]))


@pytest.mark.parametrize("seed", range(30))
def test_exact_outlines_equal_gdal(seed, monkeypatch):
    labels, classes = awkward(seed, monkeypatch)
    found, is_chosen = outlines(labels, simplify=0, classes=classes), np.isin(labels, classes)
    assert_a_coverage(found)
    np.testing.assert_array_equal(
        burnt(found, labels.shape, fill=-1), np.where(is_chosen, labels.astype(int), -1)
    )
    theirs = [
        shapely.geometry.shape(s)
        for s, _ in rasterio.features.shapes(labels, is_chosen, transform=PIXELS)
    ]

    def described(shapes):
        return sorted(
            zip(
                shapely.bounds(shapes).tolist(),
                shapely.area(shapes),
                shapely.get_num_interior_rings(shapes),
                strict=True,
            )
        )

    assert described(found["shape"]) == described(theirs)


@pytest.mark.parametrize("seed", range(30))
def test_smooth_outlines_fit_together_and_still_burn_back(seed, monkeypatch):
    labels, classes = awkward(seed, monkeypatch)
    found = outlines(labels, classes=classes, simplify=(1, 1, 0.5)[seed % 5 % 3])
    assert_a_coverage(found)
    expected = np.where(np.isin(labels, classes), labels.astype(int), -1)
    np.testing.assert_array_equal(burnt(found, labels.shape, fill=-1), expected)
    if expected.min() >= 0:
        assert found["area"].sum() == pytest.approx(labels.size)


@pytest.mark.parametrize("seed", range(18))
def test_coarse_outlines_never_cross_and_stay_within_their_tolerance(seed, monkeypatch):
    labels, _ = awkward(seed, monkeypatch)
    tolerance, classes = (0.6, 1, 2, 6)[seed % 4], np.unique(labels)
    found, exact = (outlines(labels, classes=classes, simplify=s) for s in (tolerance, 0))
    assert_a_coverage(found)
    assert found["area"].sum() == pytest.approx(labels.size)
    ours, theirs = (shapely.boundary(each["shape"]) for each in (found, exact))
    for one, other in ((ours, theirs), (theirs, ours)):
        points = shapely.points(shapely.get_coordinates(shapely.segmentize(one, 1)))
        assert (
            shapely.STRtree(other).query_nearest(points, return_distance=True)[1].max() <= tolerance
        )


def test_seams_leave_no_trace_in_exact_outlines(monkeypatch):
    labels = label_map(np.random.default_rng(5), "speckled")
    whole = outlines(labels, simplify=0)
    force_tiles(monkeypatch, 5, 11)
    cut = outlines(labels, simplify=0)
    assert sorted(shapely.to_wkb(shapely.normalize(cut["shape"]))) == sorted(
        shapely.to_wkb(shapely.normalize(whole["shape"]))
    )


def test_a_rectangle_keeps_its_corners_and_a_disc_is_round():
    y, x = np.indices((700, 1300)) + 0.5
    labels = 2 * (np.hypot(x - 1000, y - 400) < 250).astype(np.uint8)
    labels[100:600, 50:700] = 1
    rectangle, disc = outlines(labels)["shape"]
    assert rectangle.normalize().equals_exact(shapely.box(50, -600, 700, -100).normalize(), 0)
    assert disc.length == pytest.approx(2 * np.pi * 250, rel=0.003)
    assert disc.area == pytest.approx(np.pi * 250**2, rel=0.001)
    counts = [
        shapely.get_num_coordinates(outlines(labels, simplify=s)["shape"][1]) for s in (0, 1, 4)
    ]
    assert counts[0] > 5 * counts[1] > 10 * counts[2]


def test_a_thin_diagonal_line_is_one_smooth_polygon():
    assert len(outlines(np.eye(600, dtype=np.uint8))["shape"]) == 1
    assert len(outlines(np.eye(600, dtype=np.uint8), simplify=0)["shape"]) == 600


def test_a_hole_finds_its_shell_across_tiles_that_have_no_outline(monkeypatch):
    force_tiles(monkeypatch, 8, 8)
    labels = np.pad(np.ones((70, 70), np.uint8), 3)
    labels[40:43, 50:60] = labels[66, 66] = 0
    (polygon,) = outlines(labels, simplify=0)["shape"]
    assert sorted(shapely.Polygon(ring).area for ring in polygon.interiors) == [1, 30]
