"""The files of `clean`, read back by other libraries, and where their pixels lie."""

import io
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import rasterio
import simplejpeg
import tifffile
import zarr
from drawn_pages import BLACK, RED, Sheet
from hard_pages import words
from pictures import files, run_process, save
from PIL import Image
from rasterio.control import GroundControlPoint
from scipy import ndimage

import streamseg as ss
from streamseg import cli
from streamseg.writers import limits
from streamseg.writers.pictures import bands
from streamseg.writers.shrinking import block_means

pytestmark = pytest.mark.usefixtures("in_tmp_path")


@pytest.fixture(scope="module")
def scan():
    """Lines of words, and one red ring to measure places by."""
    sheet = Sheet((603, 701))
    return sheet.lay(BLACK, words(sheet)).stamp(RED, (45, 50), 16).scan(falloff=0.1)


def on_a_bed(scan, degrees):
    return np.asarray(
        Image.fromarray(np.pad(scan, [(70, 50), (40, 90), (0, 0)], constant_values=15)).rotate(
            degrees, Image.Resampling.BICUBIC, fillcolor=(15, 15, 15)
        )
    )


def ring_in(pixels):
    """Its x and y, from the corner of the first pixel."""
    red = pixels[..., 0].astype(int) - pixels[..., 1] > 80
    return np.add(ndimage.center_of_mass(red)[::-1], 0.5)


@pytest.mark.parametrize("grey", [False, True])
@pytest.mark.parametrize("name", ["page.tif", "page.png", "page.jpg"])
def test_a_file_holds_the_page_at_its_resolution(scan, name, grey, monkeypatch):
    monkeypatch.setattr(bands, "STRIP_BYTES", 20_000)
    monkeypatch.setattr(bands, "BAND_BYTES", 100_000)
    save("scan.tif", scan, resolution=(400, 200), resolutionunit="inch")
    ss.clean("scan.tif", name, grey=grey)
    expected = ss.clean(scan, grey=grey).pixels
    if name == "page.jpg":
        colours = ("GRAY", "Gray") if grey else ("RGB", "444")
        whole = simplejpeg.encode_jpeg(np.atleast_3d(expected), 90, *colours)
        expected = np.asarray(Image.open(io.BytesIO(whole)))
    with Image.open(name) as page:
        assert page.info["dpi"] == pytest.approx((400, 200), abs=0.02)
        np.testing.assert_array_equal(page, expected)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["page.tif", "page.png", "page.jpg"])
def test_tesseract_opens_it(scan, name):
    ss.clean(scan[:200], name)
    environment = os.environ | {"OMP_THREAD_LIMIT": "1"}
    assert len(subprocess.check_output(["tesseract", name, "-"], env=environment).split()) >= 6


def test_zarr_holds_the_page_and_can_be_replaced(scan):
    for grey in (False, True):
        result, expected = (ss.clean(scan, o, grey=grey, overwrite=True) for o in ("a.zarr", None))
        stored = zarr.open_group("a.zarr")["0"][:]
        np.testing.assert_array_equal(stored if grey else np.moveaxis(stored, 0, 2), expected)
        np.testing.assert_array_equal(result, expected)


def test_what_is_too_large_for_tesseract_is_noted_and_gets_tiles(scan):
    strip = np.tile(scan[40:100, :, 1], (1, 47))
    assert strip.shape[1] > limits.TESSERACT_SIDE
    result = ss.clean(strip, "page.tif", mask="mask.tif")
    assert {"page too large for Tesseract", "mask too large for Tesseract"} <= {*result.flags}
    with tifffile.TiffFile("page.tif") as file:
        page, overview = (level.asarray() for level in file.pages[:2])
        assert file.pages.first.is_tiled
    factor = round(page.shape[1] / overview.shape[1])
    np.testing.assert_array_equal(overview, block_means(page[..., None], factor)[..., 0])


def test_a_page_too_large_for_jpeg_is_refused_before_the_work():
    with pytest.raises(ss.UsageError, match="JPEG holds at most 65,500"):
        ss.clean(np.zeros((2, 70_000), np.uint8), "page.jpg")
    assert not files()


@pytest.mark.parametrize("degrees", [-3.7, -0.6, 0, 2.4])
def test_crop_and_deskew_give_back_the_sheet(scan, degrees):
    askew = on_a_bed(scan, degrees)
    result = ss.clean(askew, crop=True, deskew=True)
    assert result.frame["skew"] == pytest.approx(degrees, abs=0.1)
    assert result.pixels.shape[:2] == pytest.approx(scan.shape[:2], abs=20)
    found = np.array(result.frame["to_input"]) @ [*ring_in(result.pixels), 1]
    assert found == pytest.approx(ring_in(ss.clean(askew).pixels), abs=0.3)


def test_crop_alone_changes_no_pixel_and_loses_no_mark(scan):
    whole, cropped = (ss.clean(on_a_bed(scan, 2), crop=crop) for crop in (False, True))
    (left, top), (height, width) = (
        np.int64(cropped.frame["to_input"])[:, 2],
        cropped.pixels.shape[:2],
    )
    assert height * width < 0.85 * whole.pixels[..., 0].size
    np.testing.assert_array_equal(cropped, whole.pixels[top : top + height, left : left + width])
    assert (cropped.pixels < 128).sum() == (whole.pixels < 128).sum()


def test_deskew_alone_keeps_the_marks_in_the_corners():
    sheet = Sheet((900, 900)).text(BLACK, (0, 0, 900, 900))
    scan = ndimage.rotate(sheet.scan(), 4, reshape=False, order=1)[100:-100, 100:-100]
    before, after = (ss.clean(scan, deskew=deskew) for deskew in (False, True))
    assert after.frame["skew"] == pytest.approx(4, abs=0.1)
    assert (255.0 - after.pixels).sum() == pytest.approx((255.0 - before.pixels).sum(), rel=0.01)


@pytest.mark.parametrize("framed", [False, True])
@pytest.mark.parametrize("by", ["transform", "gcps"])
def test_the_georeferencing_follows(scan, by, framed):
    askew, to_map = on_a_bed(scan, 3), rasterio.Affine(2, 0.3, 4000, 0.2, -2, 9000)
    corners = [(0, 0), (800, 0), (0, 700), (800, 700)]
    points = [
        GroundControlPoint(y, x, *rasterio.transform.xy(to_map, y, x, offset="ul"))
        for x, y in corners
    ]
    place = {"crs": "EPSG:32611", by: to_map if by == "transform" else points}
    layout = {"height": askew.shape[0], "width": askew.shape[1], "count": 3, "dtype": "uint8"}
    with rasterio.open("map.tif", "w", **layout, **place) as file:
        file.write(np.moveaxis(askew, 2, 0))
    x, y = ring_in(ss.clean("map.tif", "page.tif", crop=framed, deskew=framed).pixels)
    with rasterio.open("page.tif") as file:
        where, crs = (file.transform, file.crs) if by == "transform" else file.gcps
    assert crs == "EPSG:32611"
    expected = np.reshape(to_map, (3, 3))[:2] @ [*ring_in(askew), 1]
    to_map = rasterio.transform.from_gcps(where) if by == "gcps" else where
    assert np.reshape(to_map, (3, 3))[:2] @ [x, y, 1] == pytest.approx(expected, abs=1)


@pytest.mark.parametrize("orientation", [3, 6, 7])
def test_a_turned_file_comes_out_upright_and_in_its_place(scan, orientation):
    save("scan.tif", scan, extratags=[(274, "H", 1, orientation)])
    Path("scan.tfw").write_text("2\n0\n0\n-2\n401\n899\n")
    page = ss.clean("scan.tif", "page.tif").pixels
    assert page.shape[:2] == scan.shape[:2][:: 1 if orientation == 3 else -1]
    with rasterio.open("page.tif") as file:
        found = np.reshape(file.transform, (3, 3))[:2] @ [*ring_in(page), 1]
    assert found == pytest.approx(ring_in(scan) * [2, -2] + [400, 900], abs=1)


def test_a_format_that_cannot_hold_the_georeferencing_says_so(scan):
    save("scan.tif", scan[:99])
    Path("scan.tfw").write_text("2\n0\n0\n-2\n401\n899\n")
    assert "only .tif keeps the georeferencing" in ss.clean("scan.tif", "page.png").flags


@pytest.mark.parametrize("format", ["tif", "jpg", "zarr"])
def test_a_folder_is_mirrored_and_a_rerun_does_what_is_left(scan, format, capsys):
    def run(*options):
        status = cli.run(["clean", "in", "out", "--format", format, "--json", *options])
        printed = json.loads(capsys.readouterr().out)
        return status, printed["done"], printed["skipped"]

    Path("in/box").mkdir(parents=True)
    save("in/1.tif", scan[:200])
    Path("in/box/2.tif").write_bytes(Path("in/1.tif").read_bytes()[:5000])
    assert run() == (1, 1, 0)
    save("in/box/2.tif", scan[200:400])
    assert run() == (0, 1, 1)
    assert run("--grey") == (0, 2, 0)
    assert run("--grey") == (0, 0, 2)
    ss.clean("in/box/2.tif", f"alone.{format}", grey=True)
    part = "/0/c/0/0" * (format == "zarr")
    assert (
        Path(f"out/box/2.{format}{part}").read_bytes() == Path(f"alone.{format}{part}").read_bytes()
    )


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the peak is read from /proc")
def test_the_least_budget_holds(scan):
    save("scan.tif", on_a_bed(np.tile(scan, (2, 16, 1)), 1), tile=(512, 512))
    with pytest.raises(ss.BudgetError) as refusal:
        ss.clean("scan.tif", "page.png", drop="red", crop=True, deskew=True, memory="100MB")
    budget = str(refusal.value).split('memory="')[1].split("MB")[0]
    options = "--drop", "red", "--crop", "--deskew", "--memory", f"{budget}MB"
    result = run_process("clean", "scan.tif", "page.png", *options)
    assert result["peak_memory"] <= result["planned_memory"] <= int(budget) * 1e6
