"""Vectors as a GIS reads them: formats, coordinates, classes and names."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
import tifffile
from affine import Affine
from PIL import Image
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from rasterio.transform import GCPTransformer
from rasterio.warp import transform as reproject
from vectors import burnt, read_all, read_layer

import streamseg as ss

pytestmark = pytest.mark.usefixtures("in_tmp_path")

NORTH_UP = Affine(2, 0, 470_000, 0, -2, 3_810_000)
TRANSFORMS = {
    "north up": NORTH_UP,
    "rotated": NORTH_UP @ Affine.rotation(33) @ Affine.shear(5),
    "south up": NORTH_UP @ Affine.scale(1, -1.5),
}
UTM, OWN = "EPSG:32611", "+proj=poly +lat_0=34 +lon_0=-117 +ellps=clrk66 +units=us-ft"
SVG = "{http://www.w3.org/2000/svg}"
LABELS = np.zeros((60, 90), np.uint8)
LABELS[5:45, 10:70], LABELS[15:25, 20:40], LABELS[52:55, 5:85] = 1, 0, 2


def geotiff(pixels=LABELS, path="in.tif", **place):
    bands = np.moveaxis(np.atleast_3d(pixels), 2, 0)
    count, height, width = bands.shape
    with rasterio.open(
        path, "w", "GTiff", width, height, count, dtype=pixels.dtype, **place
    ) as file:
        file.write(bands)
    return path


def polygons(labels, **options):
    return read_all(
        ss.trace(labels, "out.gpkg", simplify=0, overwrite=True, **options).output, "Polygon"
    )


@pytest.mark.parametrize("crs", [UTM, OWN, None])
@pytest.mark.parametrize("name", TRANSFORMS)
def test_a_geopackage_lies_where_its_raster_does(name, crs):
    transform = TRANSFORMS[name]
    found = polygons(geotiff(transform=transform, crs=crs))
    np.testing.assert_array_equal(burnt(found, LABELS.shape, transform), LABELS)
    np.testing.assert_allclose(found["area"], np.array([2200, 240]) * abs(transform.determinant))
    assert shapely.is_ccw(shapely.get_exterior_ring(found["shape"])).all()
    theirs = pyogrio.read_info("out.gpkg", "class 1")["crs"]
    with rasterio.open("in.tif") as raster:
        assert (theirs and CRS.from_user_input(theirs)) == raster.crs


@pytest.mark.parametrize("name", TRANSFORMS)
def test_geojson_is_in_longitude_and_latitude(name):
    found = polygons(geotiff(transform=TRANSFORMS[name], crs=UTM))
    assert ss.trace("in.tif", "out.geojson", simplify=0).crs == "EPSG:4326"
    assert pyogrio.read_info("out.geojson")["crs"] == "EPSG:4326"
    assert "crs" not in json.loads(Path("out.geojson").read_text())
    ours = read_layer("out.geojson")
    assert shapely.is_ccw(shapely.get_exterior_ring(ours["shape"])).all()
    assert not shapely.is_ccw(ours["shape"][0].interiors[0])
    back = shapely.transform(
        ours["shape"], lambda p: np.transpose(reproject("EPSG:4326", UTM, *p.T))
    )
    assert shapely.hausdorff_distance(back, found["shape"]).max() < 0.001
    np.testing.assert_allclose(ours["area"], found["area"], rtol=1e-3)


def test_sizes_are_in_metres_where_coordinates_are_degrees():
    geotiff(transform=Affine(1e-5, 0, -117, 0, -1e-5, 60), crs="EPSG:4326")
    ss.trace("in.tif", "out.gpkg", lines=True, classes=2)
    found = read_all("out.gpkg", "LineString")
    x, y = reproject("EPSG:4326", UTM, *shapely.get_coordinates(found["shape"]).T)
    assert found["length"] == pytest.approx([shapely.LineString(np.c_[x, y]).length], rel=1e-3)
    assert found["width"] == pytest.approx(
        [3 * 1.114], rel=0.01
    )  # Pixels are twice as tall as wide.


@pytest.mark.parametrize("count", [3, 12])
def test_control_points_place_vectors_and_regions_as_gdal_does(count):
    points = np.random.default_rng(0).uniform(0, (90, 60), (count, 2))
    gcps = [
        GroundControlPoint(y, x, *NORTH_UP @ (x + y * y / 400, y + x * y / 900)) for x, y in points
    ]
    found = polygons(geotiff(gcps=gcps, crs=UTM))
    regions = ss.regions("in.tif")
    with GCPTransformer(gcps) as gdal:
        corners = np.transpose(gdal.xy([5, 5, 45, 45], [10, 70, 10, 70], offset="ul"))
        centres = gdal.xy(regions["centroid_y"], regions["centroid_x"])
    assert shapely.distance(shapely.points(corners), found["shape"][0].exterior).max() < 0.001
    np.testing.assert_allclose([regions["map_x"], regions["map_y"]], centres, atol=0.001, rtol=0)
    assert pyogrio.read_info("out.gpkg", "class 1")["crs"] == UTM


def test_a_long_straight_edge_bends_with_its_control_points():
    labels = np.pad(np.ones((20, 3000), np.uint8), 5)
    grid = [(x, y) for x in (0, 1000, 2000, 3010) for y in (0, 15, 30)]
    gcps = [GroundControlPoint(y, x, *NORTH_UP @ (x, y + (x - 1500) ** 2 / 5e4)) for x, y in grid]
    (found,) = polygons(geotiff(labels, gcps=gcps, crs=UTM))["shape"]
    true = [NORTH_UP @ (x, 5 + (x - 1500) ** 2 / 5e4) for x in range(5, 3005, 50)]
    # It bows by 90 metres, and has a point on each seam.
    assert shapely.distance(shapely.points(true), found.exterior).max() < 3


def test_a_world_file_counts():
    Image.fromarray(LABELS).save("in.png")
    Path("in.pgw").write_text("2\n0\n0\n-2\n470001\n3809999\n")
    np.testing.assert_array_equal(burnt(polygons("in.png"), LABELS.shape, NORTH_UP), LABELS)
    assert ss.regions("in.png")[1]["map_area"] == 4 * 2200


def test_regions_have_map_coordinates_only_on_a_map():
    transform = TRANSFORMS["rotated"]
    regions = ss.regions(geotiff(transform=transform, crs=UTM), "table.csv")
    centres = transform @ (regions["centroid_x"] + 0.5, regions["centroid_y"] + 0.5)
    np.testing.assert_allclose([regions["map_x"], regions["map_y"]], centres, atol=1e-5, rtol=0)
    np.testing.assert_allclose(regions["map_area"], 4 * regions["area"])
    assert "map_x" not in ss.regions(LABELS).columns


def test_the_spatial_index_finds_every_feature():
    labels = np.random.default_rng(0).integers(0, 2, (260, 260), np.uint8)
    everything = polygons(labels)["shape"]
    assert len(everything) > 51 * 51  # for three levels
    assert pyogrio.read_info("out.gpkg")["capabilities"]["fast_spatial_filter"]
    for window in [(10.5, -40.5, 33.5, -7.5), (200.5, -259.5, 259.5, -250.5)]:
        expected = shapely.intersects(everything, shapely.box(*window)).sum()
        assert len(read_layer("out.gpkg", bbox=window)["shape"]) == expected
    with closing(sqlite3.connect("out.gpkg")) as database:
        assert database.execute("SELECT rtreecheck('rtree_class 1_geom')").fetchall() == [("ok",)]


def test_svg_has_the_classes_colours_at_true_size():
    picture = Image.fromarray(LABELS)
    picture.putpalette([255, 255, 255, 200, 30, 30, 0, 0, 250])
    picture.save("in.png", dpi=(254, 127))
    ss.trace("in.png", "out.svg", lines=True, max_width=5)
    root = ElementTree.parse("out.svg").getroot()
    assert [root.get(key) for key in ("width", "height", "viewBox")] == [
        "9.0000mm",
        "12.0000mm",
        "0 0 90 60",
    ]
    areas, lines = root.findall(f"{SVG}g")
    assert (areas.get("fill"), lines.get("stroke")) == ("#c81e1e", "#0000fa")
    assert areas[0].get("d").count("M") == 2
    assert float(lines[0].get("stroke-width")) == pytest.approx(3, abs=0.1)
    assert float(lines[0].get("data-length")) == pytest.approx(79, abs=2)


@pytest.mark.parametrize("name", ["a\"b'; --", "<b>&amp;</b>", "gpkg_contents", "Höhe {0} %s \\"])
def test_names_stay_text(name):
    model = ss.fit(LABELS * 100, "model.json", ss.AKM(frame=1, gap=0))
    stored = json.loads(Path("model.json").read_text())
    for entry in stored["classes"]:
        entry["name"] = name
    Path("model.json").write_text(json.dumps(stored))
    labels = ss.segment(LABELS * 100, "labels.tif", ss.load_model("model.json"))
    for output in ("out.gpkg", "out.geojson", "out.svg"):
        ss.trace(labels, output)
    assert len(pyogrio.list_layers("out.gpkg")) == len(model.classes) == 3
    paths = ElementTree.parse("out.svg").iter(f"{SVG}path")
    assert {path.get("data-name") for path in paths} == {name}
    assert {*read_all("out.gpkg", "Polygon")["name"], *read_layer("out.geojson")["name"]} == {name}


MASKS = {
    "bool": lambda ink: ink,
    "black on white": lambda ink: np.uint8(255) * ~ink,
    "white on black": lambda ink: np.uint8(255) * ink,
    "colour": lambda ink: np.where(ink[..., None], np.uint8([200, 0, 0]), np.uint8(255)),
    "one bit": lambda ink: Image.fromarray(~ink).save("in.png") or "in.png",
    "nodata for paper": lambda ink: geotiff(np.uint8(255) * ink, nodata=0, transform=NORTH_UP),
    "floats": lambda ink: np.where(ink, 7.0, np.nan),
    "with a surround": lambda ink: np.where(LABELS == 2, 255, ink).astype(np.uint8),
}


@pytest.mark.parametrize("kind", MASKS)
def test_the_ink_of_any_mask_is_traced(kind):
    (found,) = polygons(MASKS[kind](LABELS == 1))["shape"]
    assert found.area / found.envelope.area == pytest.approx(2200 / 2400)


def test_layers_of_a_map_go_by_name_and_their_masks_stack():
    scan = np.full((300, 400, 3), (240, 232, 215), np.uint8)
    for place in range(30, 280, 30):
        scan[place : place + 3, 20:190], scan[20:280, place // 2 + 220 : place // 2 + 223] = (
            30,
            (40, 80, 200),
        )
    result = ss.layers(geotiff(scan, transform=NORTH_UP, crs=UTM), "labels.tif")
    labels, vectors = np.asarray(result.labels), ss.trace(result, "all.gpkg", lines=True)
    assert {each.name: each.lines for each in vectors.classes} == {"black": 9, "blue": 9}
    assert sorted(pyogrio.list_layers("all.gpkg")[:, 0]) == ["black", "blue"]
    blue = polygons("labels.tif", classes="blue")
    is_blue = labels == blue["class"][0]
    np.testing.assert_array_equal(burnt(blue, labels.shape, NORTH_UP) > 0, is_blue)
    mask = "blue.tif"
    ss.layers("in.tif", "again.tif", mask=mask, mask_inks="blue")
    with rasterio.open(mask) as raster:
        np.testing.assert_array_equal(raster.read_masks(1) > 0, is_blue)
    np.testing.assert_array_equal(burnt(polygons(mask), labels.shape, NORTH_UP) > 0, is_blue)


def test_many_classes_share_one_layer():
    labels = np.arange(1, 401, dtype=np.uint16).reshape(20, 20).repeat(4, 0).repeat(4, 1)
    tifffile.imwrite("in.tif", labels)
    np.testing.assert_array_equal(burnt(polygons("in.tif"), labels.shape), labels)
    assert len(pyogrio.list_layers("out.gpkg")) == 1


@pytest.mark.parametrize("lines", [False, True])
def test_a_blank_page_gives_empty_files(lines):
    for output in ("out.gpkg", "out.geojson", "out.svg"):
        assert ss.trace(np.zeros((1, 1), np.uint8), output, lines=lines).classes == ()
    assert [len(read_layer(path)["shape"]) for path in ("out.gpkg", "out.geojson")] == [0, 0]
    assert not len(ElementTree.parse("out.svg").getroot())
