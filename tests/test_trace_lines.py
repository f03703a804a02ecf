"""Drawn strokes come back as the lines that they were drawn along."""

import numpy as np
import pytest
import shapely
import shapely.affinity
from scipy import ndimage
from vectors import burnt, contours, draw, force_tiles, read_all, segment, spiral, winding

import streamseg as ss
from streamseg.tracing.lines.tile import MOST_INK

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def traced(labels, **options):
    ss.trace(labels, "out.gpkg", lines=True, overwrite=True, **options)
    return read_all("out.gpkg", "LineString")


def distance(one, other):
    """Hausdorff's."""
    return max(
        shapely.distance(shapely.points(shapely.get_coordinates(a.segmentize(5))), b).max()
        for a, b in ((one, other), (other, one))
    )


def assert_lines(found, drawn, width=None, within=1):
    assert len(found["shape"]) == len(drawn)
    for line in drawn:
        place = shapely.hausdorff_distance(found["shape"], line.simplify(1)).argmin()
        ours = found["shape"][place]
        assert distance(ours, line) <= within
        assert found["length"][place] == pytest.approx(line.length, rel=0.02)
        assert ours.is_closed == np.allclose(line.coords[0], line.coords[-1])
        if width:
            assert found["width"][place] == pytest.approx(width, abs=0.3, rel=0.05)


@pytest.mark.parametrize("width", [1.2, 2, 3, 6, 11, 20])
def test_rings_and_spirals(width):
    labels = np.zeros((1100, 2100), np.uint8)
    shapes = [spiral(512, 512, radius) for radius in (40, 200.3, 480)]
    shapes.append(spiral(1560, 540, 60, pitch=100, turns=4))
    drawn = [draw(labels, shape, width) for shape in shapes]
    assert_lines(traced(labels), drawn, width)


@pytest.mark.parametrize("width", [1.2, 3, 4, 9])
@pytest.mark.parametrize("angle", [25, 45, 60, 90])
def test_lines_run_through_crossings(width, angle):
    labels, drawn = np.zeros((1100, 1700), np.uint8), []
    for number, (x, y) in enumerate([(512, 512), (1030, 250.5), (1400.3, 505), (1000, 860)]):
        for turn in np.radians([4 + 37 * number, 4 + 37 * number + angle]):
            dx, dy = 200 * np.cos(turn), 200 * np.sin(turn)
            drawn.append(draw(labels, segment(x - dx, y - dy, x + dx, y + dy), width))
    assert_lines(traced(labels), drawn, width)


def test_rings_that_cross_and_three_lines_through_one_point():
    labels = np.zeros((700, 1300), np.uint8)
    shapes = [spiral(300, 350, 200), spiral(520, 400, 220)]
    shapes += [
        segment(1024 - dx, 512 - dy, 1024 + dx, 512 + dy)
        for dx, dy in ((150, 9), (80, 140), (80, -140))
    ]
    drawn = [draw(labels, shape, 3) for shape in shapes]
    assert_lines(traced(labels), drawn, 3)


@pytest.mark.parametrize("width", [1, 3, 8])
def test_lines_end_on_one_point_at_a_junction(width):
    labels = np.zeros((700, 700), np.uint8)
    tips = [(300.5, 510.5), (680.5, 510.5), (430, 200)]
    drawn = [draw(labels, segment(510.5, 510.5, *tip), width) for tip in tips]
    found = traced(labels)
    assert_lines(found, drawn)
    assert shapely.intersection_all(shapely.boundary(found["shape"])).geom_type == "Point"


@pytest.mark.parametrize("cap", ["round", "flat"])
def test_a_line_is_as_long_as_the_pen_went(cap):
    labels = np.zeros((300, 400), np.uint8)
    shapes = [segment(30, 40, 350, 40), segment(30, 90, 330, 250)]
    drawn = [draw(labels, shape, 10, cap=cap) for shape in shapes]
    assert_lines(traced(labels), drawn, 10)


def test_spurs_stipple_and_pinholes_are_left_out():
    labels, rng = np.zeros((300, 900), np.uint8), np.random.default_rng(0)
    line = draw(labels, segment(20, 50.5, 880, 50.5), 5)
    for x in range(60, 860, 47):
        draw(labels, segment(x, 50, x + rng.integers(-2, 3), 50 + rng.choice([-7, -4, 5, 7])), 2)
        labels[50, x + 20] = 0
    for x, y in np.ndindex(80, 18):
        top, left, size = (
            100 + 10 * y + rng.integers(4),
            20 + 10 * x + rng.integers(4),
            rng.integers(1, 5),
        )
        labels[top : top + size, left : left + size] = 1
    assert_lines(traced(labels), [line], within=1.5)


@pytest.mark.parametrize("classes", [None, [1]])
def test_a_line_runs_under_another_ink_and_across_small_gaps_only(classes):
    labels = np.zeros((400, 1100), np.uint8)
    line = draw(labels, segment(20, 100, 1080, 300), 3)
    roads = [
        draw(labels, segment(x, 20, x + 60, 380), width, 2) for x, width in ((200, 4), (480, 20))
    ]
    labels[:, 700:706] = labels[:, 1020:1027] = 0
    assert_lines(traced(labels, classes=classes), [line] if classes else [line, *roads])
    labels[:, 800:825] = 0
    assert len(traced(labels, classes=[1])["shape"]) == 2


@pytest.mark.parametrize(
    ("seed", "spacing", "width"), [(1, 3.5, 1.2), (2, 4, 1.5), (3, 6, 2.5), (4, 5, 1.2)]
)
def test_dense_contours_are_mended_and_never_jump(seed, spacing, width):
    labels, heights = contours(seed, 640, spacing, width)
    whole, rng = len(traced(labels)["shape"]), np.random.default_rng(seed)
    for _ in range(5):
        draw(labels, segment(*rng.uniform(0, 640, 4)), rng.uniform(2, 8), 2)
    labels[ndimage.binary_dilation(rng.random(labels.shape) < 0.001, iterations=2)] = 0
    broken, lines = (
        ndimage.label(labels == 1, np.ones((3, 3)))[1],
        traced(labels, classes=[1])["shape"],
    )
    assert len(lines) - whole < 0.15 * (broken - whole)
    for line in lines:
        x, y = shapely.get_coordinates(line).T
        assert (
            np.ptp(ndimage.map_coordinates(heights, [-y - 0.5, x - 0.5], order=1, mode="nearest"))
            < 0.7
        )


def test_wide_areas_stay_polygons_with_their_corners():
    labels = np.zeros((700, 1100), np.uint8)
    labels[400:600, 450:560] = 1
    lake = draw(labels, segment(900, 500, 900.1, 500), 120).buffer(60)
    draw(labels, segment(560, 500.5, 850, 500.5), 3)
    (river,) = traced(labels)["shape"]
    assert distance(river, segment(560, 500.5, 840, 500.5)) < 3
    block, pond = sorted(read_all("out.gpkg", "Polygon")["shape"], key=lambda shape: shape.bounds)
    assert distance(block.boundary, shapely.box(450, -600, 560, -400).boundary) < 3
    assert distance(pond.boundary, lake.boundary) < 3


def test_max_width_says_what_is_a_line():
    labels = np.zeros((200, 600), np.uint8)
    line = draw(labels, segment(50, 100, 550, 100), 40)
    assert len(traced(labels)["shape"]) == 0
    assert_lines(traced(labels, max_width=50), [line], 40)


def test_a_solid_blob_is_a_polygon_and_no_stipple():
    labels = np.zeros((200, 1200), np.uint8)
    labels[20:32, 1018:1030] = labels[60:70, 100:130] = labels[100:104, 100:104] = 1
    draw(labels, segment(300, 100, 312, 109), 16)
    dash = draw(labels, segment(500, 100, 540, 100), 16)
    assert_lines(traced(labels), [dash], 16)
    labels[100:104, 100:104] = labels[:, 480:560] = 0
    np.testing.assert_array_equal(burnt(read_all("out.gpkg", "Polygon"), labels.shape), labels)


@pytest.mark.parametrize("width", [1, 3, 7, 13])
def test_square_corners_stay_square_and_round_ones_round(width):
    labels, box = np.zeros((400, 1000), np.uint8), shapely.box(50.5, -300.5, 250.5, -80.5)
    turned = shapely.affinity.translate(shapely.affinity.rotate(box, 31), 320)
    rounded = shapely.affinity.translate(box, 660).buffer(width + 5)
    drawn = [draw(labels, shape.exterior, width + 0.2) for shape in (box, turned, rounded)]
    assert_lines(traced(labels), drawn)


def test_contours_that_touch_at_a_bend_stay_apart():
    labels = np.zeros((200, 300), np.uint8)
    bent = shapely.LineString([(20, -40), (150, -98.2), (250, -20)])
    drawn = [draw(labels, shape, 2) for shape in (bent, segment(20, 100, 280, 100))]
    assert_lines(traced(labels), drawn, within=2)


def test_thick_lines_that_cross_make_no_area():
    labels = np.zeros((500, 500), np.uint8)
    drawn = [
        draw(labels, shape, 20)
        for shape in (segment(40, 200, 460, 300), segment(300, 40, 200, 460))
    ]
    assert_lines(traced(labels), drawn, 20)
    assert not len(read_all("out.gpkg", "Polygon")["shape"])


def test_a_line_of_one_pixel_winds_through_every_tile():
    labels = np.zeros((1100, 2200), np.uint8)
    corners = winding(labels.shape, 40)
    drawn = draw(labels, shapely.LineString(corners * (1, -1)), 1)
    assert_lines(traced(labels), [drawn], within=1.2)  # A corner beside a seam stays blunt.


@pytest.mark.parametrize("seed", range(3))
def test_seams_change_no_area(seed, monkeypatch):
    labels, rng = np.zeros((300, 400), np.uint8), np.random.default_rng(seed)
    for length in rng.choice([5, 20, 200], 30):
        start = rng.uniform(0, (400, 300))
        line = segment(*start, *start + rng.normal(size=2) * length)
        draw(labels, line, rng.uniform(4, 32), int(rng.integers(1, 3)))

    def areas():
        traced(labels, simplify=0)
        return burnt(read_all("out.gpkg", "Polygon"), labels.shape)

    whole = areas()
    force_tiles(monkeypatch, 53, 71)
    assert whole.any()
    np.testing.assert_array_equal(areas(), whole)


def test_a_tile_full_of_ink_is_traced_in_parts_to_the_same_lines():
    y, x = np.indices((900, 1000)) + 0.5
    radii = np.hypot(x - 500, y - 450)
    labels = ((radii % 6 < 4) & (radii > 24) & (radii < 438)).astype(np.uint8)
    assert labels.sum() > MOST_INK
    lengths = np.sort(traced(labels)["length"])
    np.testing.assert_allclose(lengths, 2 * np.pi * np.arange(26, 438, 6), rtol=0.01)


@pytest.mark.parametrize("seed", range(4))
def test_seams_change_no_line(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    noise = ndimage.gaussian_filter(rng.normal(size=(2, 200, 260)), (0, 1 + seed, 1 + seed))
    labels = np.where(np.abs(noise[0]) < noise.std() / 4, 1, 2 * (noise[1] > noise.std()))
    whole = traced(labels, simplify=0)
    force_tiles(monkeypatch, 37, 61)
    cut = traced(labels, simplify=0)
    assert len(whole["shape"]) > 20
    np.testing.assert_allclose(np.sort(cut["length"]), np.sort(whole["length"]), atol=0.3)
