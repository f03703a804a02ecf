"""How a page is stored changes neither its labels nor the bound on memory."""

import json
import subprocess
import sys

import imagecodecs
import numpy as np
import pytest
import tifffile
import zarr
from numpy.testing import assert_array_equal
from PIL import Image
from source_files import encoded, pack_bits, picture, write_tiff

import streamseg as ss

GREY = picture(90, 120, channels=1)[..., 0]
WIDE, ZERO = GREY.astype("u2"), np.zeros_like(GREY)
TWELVE = np.rint(GREY * (4095 / 255)).astype("u2")


def tiff(data, **options):
    return lambda path: tifffile.imwrite(path, data, **options)


FORMS = {
    "min-is-white": tiff(~GREY, photometric="miniswhite"),
    "palette": tiff(~GREY, colormap=[np.arange(255, -1, -1, "u2") * 257] * 3),
    "rgb planes": tiff(np.stack([GREY] * 3), photometric="rgb", planarconfig="separate"),
    "ycbcr": tiff(np.dstack([GREY, ZERO + 128, ZERO + 128]), photometric="ycbcr"),
    "cmyk": tiff(np.dstack([ZERO, ZERO, ZERO, ~GREY]), photometric="separated"),
    "alpha": tiff(np.dstack([GREY, ~ZERO]), photometric="minisblack", extrasamples=["unassalpha"]),
    "16 bits": tiff(WIDE * 257, byteorder=">"),
    "16 bits, min-is-white": tiff(~(WIDE * 257), photometric="miniswhite"),
    "12 in 16": tiff(TWELVE),
    "12 in 16, min-is-white": tiff(4095 - TWELVE, photometric="miniswhite"),
    "12 bits": lambda path: write_tiff(path, GREY.shape, [pack_bits(TWELVE, 12)], bits=12),
    "32 bits": tiff(GREY.astype("u4") * 0x01010101),
    "signed 8": tiff((GREY ^ 128).view("i1")),
    "signed 16": tiff((WIDE * 257 ^ 32768).view("i2")),
    "float": tiff(GREY / np.float32(255)),
    "turned": tiff(np.rot90(GREY), extratags=[(274, "H", 1, 6)]),
    "png": lambda path: path.write_bytes(encoded(GREY, "PNG")),
    "jp2": lambda path: path.write_bytes(encoded(GREY, "JPEG2000")),
    "zarr": lambda path: zarr.create_array(path, data=GREY, chunks=(16, 16)),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_same_page_gives_the_same_labels(tmp_path, form):
    FORMS[form](path := tmp_path / "page")
    for method in (ss.IC(), ss.AKM()):
        expected = np.asarray(ss.segment(GREY, method=method).labels)
        found = np.asarray(ss.segment(path, method=method).labels)
        if "12" in form:  # 4,095 steps hold 255 only nearly, so a tie may go the other way.
            assert np.mean(found != expected) < 0.01
        else:
            assert_array_equal(found, expected)


def test_a_jpeg_gives_the_labels_of_what_a_viewer_shows(tmp_path):
    (path := tmp_path / "page.jpg").write_bytes(encoded(picture(90, 120), "JPEG"))
    assert_array_equal(ss.segment(path).labels, ss.segment(np.asarray(Image.open(path))).labels)


@pytest.mark.skipif(sys.platform != "linux", reason="peak memory is measured through /proc")
@pytest.mark.parametrize("compression", [5, 8])
def test_one_strip_of_100_megapixels_runs_in_400_mb(tmp_path, compression):
    rows = np.full((10_000, 10_000, 3), 230, np.uint8)
    rows[::500, ::3], rows[7000:7100] = 20, picture(100, 10_000)
    strip = (
        imagecodecs.lzw_encode(rows) if compression == 5 else imagecodecs.deflate_encode(rows, 1)
    )
    tags = {"compression": compression, "photometric": 2, "samples": 3, "bits": [8] * 3}
    path = write_tiff(tmp_path / "in.tif", rows.shape, [strip], compressed=True, **tags)
    command = [sys.executable, "-m", "streamseg", "segment", path, tmp_path / "out.tif"]
    done = subprocess.run(
        [*command, "--memory", "400MB", "--json"], capture_output=True, check=True
    )
    result = json.loads(done.stdout)
    assert result["peak_memory"] <= result["planned_memory"] <= 400e6
