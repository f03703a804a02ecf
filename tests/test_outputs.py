"""Outputs, as other tools see them."""

import json

import numpy as np
import pytest
import rasterio
import tifffile
import zarr
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps
from rasterio.control import GroundControlPoint
from source_files import picture

import streamseg as ss
from streamseg.readers import open_source
from streamseg.store import overviews
from streamseg.writers import png

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
RGB = picture(600, 1100)
ROTATED = rasterio.Affine(2, 0.5, 400_000, 0.25, -2, 5_000_000)


@pytest.fixture(scope="module")
def expected():
    result = ss.segment(RGB)
    return np.asarray(result.labels), result.model


@pytest.fixture(scope="module")
def by_colour():
    """Labels that each pixel's own colour decides, so they turn as the picture does."""
    model = ss.segment(RGB[:60, :90], method=ss.AKM()).model
    return np.asarray(ss.segment(RGB, method=model).labels), model


@pytest.fixture
def small_pages(monkeypatch):
    """The test picture is large enough for overviews, and for many bands of PNG."""
    monkeypatch.setattr(overviews, "LARGEST_WITHOUT", 1000)
    monkeypatch.setattr(overviews, "SMALLEST", 100)
    monkeypatch.setattr(png, "BAND_BYTES", 100_000)


def colours_of(model):
    return [list(swatch.rgb) for swatch in model.swatches.values()]


def same_json(recorded, model):
    return recorded["model"] == json.loads(json.dumps(model.as_json()))


@pytest.mark.parametrize("suffix", [".tif", ".png"])
@pytest.mark.parametrize("resolution", [(400, 200), None])
def test_pillow_and_gdal(tmp_path, expected, suffix, resolution):
    labels, model = expected
    tifffile.imwrite(tmp_path / "in.tif", RGB, resolution=resolution)
    ss.segment(tmp_path / "in.tif", output := tmp_path / f"out{suffix}")
    with Image.open(output) as image:
        assert (image.mode, getattr(image, "n_frames", 1)) == ("P", 1)
        assert_array_equal(image, labels)
        assert_array_equal(image.convert("RGB"), np.array(colours_of(model))[labels])
        assert image.info.get("dpi") == (resolution and pytest.approx(resolution, abs=0.02))
        text = image.info["Description"] if suffix == ".png" else image.tag_v2[270]
    assert same_json(json.loads(text)["streamseg"], model)
    with rasterio.open(output) as dataset:
        assert_array_equal(dataset.read(1), labels)
        assert (dataset.nodata, dataset.crs, dataset.overviews(1)) == (None, None, [])
    assert open_source(output).header.metadata.resolution == resolution


@pytest.mark.parametrize("orientation", range(2, 9))
def test_an_output_overlays_its_input_whether_or_not_the_tag_is_honoured(
    tmp_path, small_pages, by_colour, orientation
):
    (stored, model), path = by_colour, tmp_path / "in.tif"
    image = Image.fromarray(stored)
    image.getexif()[274] = orientation
    upright = np.asarray(ImageOps.exif_transpose(image))
    tifffile.imwrite(path, RGB, resolution=(400, 200), extratags=[(274, "H", 1, orientation)])
    for name in ("out.tif", "out.png", "out.zarr"):
        assert_array_equal(ss.segment(path, tmp_path / name, method=model).labels, upright)
    with tifffile.TiffFile(tmp_path / "out.tif") as file:
        assert_array_equal(file.asarray(), stored)
        assert {page.tags[274].value for page in file.pages} == {orientation}
        assert file.pages.first.resolution == (400, 200)
    with Image.open(tmp_path / "out.png") as image:
        assert_array_equal(image, upright)
        assert round(image.info["dpi"][0]) == (400 if orientation < 5 else 200)
    assert_array_equal(zarr.open(tmp_path / "out.zarr")["0"], upright)


@pytest.mark.parametrize("kind", ["transform", "points", "world file"])
def test_georeferencing_and_overviews(tmp_path, small_pages, expected, kind):
    points = [GroundControlPoint(*p) for p in [(0, 0, 5, 50), (9, 90, 6, 51), (70, 3, 4, 49)]]
    place = {
        "transform": {"transform": ROTATED, "crs": "+proj=laea +lat_0=52 +lon_0=11 +ellps=GRS80"},
        "points": {"gcps": points, "crs": "EPSG:4326"},
        "world file": {"transform": ROTATED, "profile": "BASELINE", "tfw": "YES"},
    }[kind]
    path, output = tmp_path / "in.tif", tmp_path / "out.tif"
    with rasterio.open(path, "w", "GTiff", 1100, 600, 3, dtype="uint8", **place) as dataset:
        dataset.write(RGB.transpose(2, 0, 1))
    ss.segment(path, output)
    with rasterio.open(path) as given, rasterio.open(output) as written:
        assert (written.transform, written.crs) == (given.transform, given.crs)
        assert [(p.row, p.col, p.x, p.y) for p in written.gcps[0]] == [
            (p.row, p.col, p.x, p.y) for p in place.get("gcps", [])
        ]
        assert written.gcps[1] == given.gcps[1]
        assert written.overviews(1) == [4, 16]
    with rasterio.open(output, overview_level=1) as overview:
        assert_array_equal(overview.read(1), expected[0][::16, ::16])


def validated(path):
    # Both need pydantic, which Wine cannot load.
    pytest.importorskip("yaozarrs", exc_type=ImportError).validate_zarr_store(str(path))
    models = pytest.importorskip("ome_zarr_models.v05.image_label")
    group = zarr.open_group(path, mode="r")
    return group, models.ImageLabel.from_zarr(group).ome_attributes


def test_ome_zarr(tmp_path, small_pages, expected):
    labels, model = expected
    ss.segment(RGB, tmp_path / "out.zarr")
    group, ome = validated(tmp_path / "out.zarr")
    for depth, dataset in enumerate(ome.multiscales[0].datasets):
        assert_array_equal(group[dataset.path], labels[:: 4**depth, :: 4**depth])
        assert list(dataset.coordinateTransformations[0].scale) == [4**depth] * 2
    assert depth == 2
    assert [list(colour.rgba[:3]) for colour in ome.image_label.colors] == colours_of(model)
    assert same_json(group.attrs["streamseg"], model)
    chunk = tmp_path / "out.zarr/0/c/0/0"
    chunk.write_bytes(chunk.read_bytes()[:-1] + bytes([chunk.read_bytes()[-1] ^ 1]))
    with pytest.raises(RuntimeError, match="checksum"):
        group["0"][:]


def test_ome_zarr_lies_where_its_input_does(tmp_path):
    group = zarr.open_group(tmp_path / "in.zarr", mode="w")
    group.create_array("full", data=RGB[:50, :60, 0])
    axes = [{"name": name, "type": "space", "unit": "nanometer"} for name in "yx"]
    steps = [{"type": "scale", "scale": [3, 2]}, {"type": "translation", "translation": [7, -1]}]
    level = {"path": "full", "coordinateTransformations": steps}
    group.attrs["ome"] = {"version": "0.5", "multiscales": [{"axes": axes, "datasets": [level]}]}
    ss.segment(tmp_path / "in.zarr", tmp_path / "out.zarr")
    written = validated(tmp_path / "out.zarr")[0].attrs["ome"]["multiscales"][0]
    assert (written["axes"], written["datasets"][0]["coordinateTransformations"]) == (axes, steps)


def test_nodata_is_transparent(tmp_path):
    holes = RGB[..., 0] > 200
    image = np.where(holes[..., None], np.nan, RGB)
    for name in ("out.tif", "out.png"):
        ss.segment(image, tmp_path / name)
        with rasterio.open(tmp_path / name) as dataset:
            assert_array_equal(dataset.dataset_mask() == 0, holes)
    ss.segment(image, tmp_path / "out.zarr")
    last = validated(tmp_path / "out.zarr")[1].image_label.colors[-1]
    assert (last.label_value, last.rgba[3]) == (255, 0)


def test_wide_labels(tmp_path, small_pages):
    image, method = RGB[:200, :300], ss.IC(threshold=3, max_clusters=300)
    labels = np.asarray(ss.segment(image, method=method).labels)
    assert labels.max() > 255
    for name in ("out.tif", "out.png", "out.zarr"):
        assert_array_equal(ss.segment(image, tmp_path / name, method=method).labels, labels)
    for name in ("out.tif", "out.png"):
        assert_array_equal(Image.open(tmp_path / name), labels)
    assert_array_equal(validated(tmp_path / "out.zarr")[0]["0"], labels)
