"""PNG, JPEG, JPEG 2000 and georeferencing."""

import io
import itertools
import os
import sys

import imagecodecs
import numpy as np
import pytest
import rasterio
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps
from rasterio.control import GroundControlPoint
from rasterio.shutil import copy
from source_files import encoded, picture, pixels_of, read_all

import streamseg as ss
from streamseg.errors import InputError
from streamseg.geometry import Box
from streamseg.readers import count_pages, is_image, open_source, stored
from streamseg.readers.base import assemble
from streamseg.readers.jpeg2000 import reader as jp2

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
RGB = picture(123, 150)
ROTATED = rasterio.Affine(2, 0.5, 400_000, 0.25, -2, 5_000_000)


@pytest.fixture(autouse=True)
def thin_bands(monkeypatch):
    monkeypatch.setattr(stored, "BAND_BYTES", 9000)


@pytest.fixture
def save(tmp_path):
    def save(data):
        # The content decides, and no character is special. Windows allows no question mark.
        path = tmp_path / ("a #1!.TIF" if os.name == "nt" else "a #1?!.TIF")
        path.write_bytes(data)
        return path

    return save


@pytest.mark.parametrize(
    ("format", "mode"),
    [("PNG", mode) for mode in ("1", "L", "P", "RGB")]
    + [(format, mode) for format in ("JPEG2000", "BMP") for mode in ("L", "RGB")]
    + [("JPEG", "CMYK"), ("JPEG2000", "CMYK"), ("BMP", "1")],
)
def test_as_pillow_shows_it(save, format, mode):
    path = save(encoded(RGB, format, mode))
    expected = Image.open(path).convert("L" if mode in "1L" else "RGB")
    assert_array_equal(pixels_of(path), np.atleast_3d(expected))
    assert count_pages(path) == 1
    assert format == "BMP" or open_source(path).header.metadata.resolution is None


@pytest.mark.parametrize("mode, subsampling", [("L", 0), ("L", 2), *(("RGB", s) for s in range(3))])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"quality": 100, "optimize": True},
        {"quality": 5, "optimize": True},
        {"restart_marker_blocks": 3},
        {"restart_marker_rows": 1},
        {"progressive": True},
    ],
)
def test_jpeg_in_bands_equals_a_whole_decode(save, mode, subsampling, options):
    for data in (RGB, RGB[:17, :9], RGB[:64, :64], picture(200, 3)):
        path = save(encoded(data, "JPEG", mode, subsampling=subsampling, **options))
        assert_array_equal(pixels_of(path), np.atleast_3d(Image.open(path)))


@pytest.mark.parametrize("options", [{"subsampling": "440"}, {"subsampling": "411"}, {}])
def test_rarer_jpegs(save, options):
    data = RGB if options else RGB.astype("u2") * 16
    stream = imagecodecs.jpeg8_encode(data, bitspersample=8 if options else 12, **options)
    assert_array_equal(pixels_of(save(stream + b"trailer")), imagecodecs.jpeg8_decode(stream))


@pytest.mark.parametrize("format", ["JPEG", "PNG"])
@pytest.mark.parametrize("orientation", [3, 6])
def test_exif_orientation(save, format, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    path = save(encoded(RGB, format, exif=exif, dpi=(400, 200)))
    header, whole = read_all(path)
    assert_array_equal(whole.pixels, ImageOps.exif_transpose(Image.open(path)))
    assert header.metadata.resolution == ((400, 200) if orientation == 3 else (200, 400))


@pytest.mark.parametrize(
    "options", [{"tile_size": (64, 32)}, {"no_jp2": True}, {"irreversible": True}]
)
def test_jpeg_2000_layouts(save, options):
    path = save(encoded(RGB, "JPEG2000", **options))
    assert np.abs(pixels_of(path).astype(int) - Image.open(path)).max() <= 1


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"no_jp2": True, "progression": "RPCL", "precinct_size": (64, 64)},
        {"offset": (13, 7), "tile_size": (400, 400), "codeblock_size": (16, 16)},
        {"irreversible": True, "mct": 1, "quality_layers": [20, 5]},
        {"tile_size": (64, 32), "irreversible": True, "quality_layers": [20, 5]},
        {"tile_size": (70, 50), "offset": (13, 7), "tile_offset": (5, 2), "num_resolutions": 3},
    ],
)
@pytest.mark.parametrize("workers", [1, 3])
def test_jpeg_2000_in_strands_equals_a_whole_decode(save, monkeypatch, options, workers):
    monkeypatch.setattr(jp2, "WINDOW", (32, 64))
    data = encoded(RGB, "JPEG2000", **options)
    whole, path = imagecodecs.jpeg2k_decode(data), save(data)
    assert_array_equal(pixels_of(path), whole)
    with open_source(path) as source:
        strands = source.strands(workers)
        joined = assemble(Box.of(RGB.shape[:2]), source.header, itertools.chain(*strands))
    assert len(strands) == (workers if jp2.openjpeg.is_reachable() else 1)
    assert_array_equal(joined.pixels, whole)
    assert_array_equal(ss.segment(path, workers=workers).labels, ss.segment(whole).labels)


@pytest.mark.parametrize("options", [{"tileparts": "resolutions"}, {"tlm": True, "plt": True}])
def test_jpeg_2000_tiles_in_parts_and_with_an_index(tmp_path, options):
    tifffile.imwrite(tmp_path / "a.tif", RGB)
    layout = {"blockxsize": 32, "blockysize": 32, "resolutions": 3, "progression": "RPCL"}
    copy(tmp_path / "a.tif", path := tmp_path / "a.jp2", "JP2OpenJPEG", **layout, **options)
    assert_array_equal(pixels_of(path), imagecodecs.jpeg2k_decode(path.read_bytes()))


@pytest.mark.parametrize("options", [{}, {"tile": (512, 512)}])
def test_htj2k_larger_than_a_window(save, options):
    pixels = picture(600, 2100)
    assert_array_equal(pixels_of(save(imagecodecs.htj2k_encode(pixels, **options))), pixels)


def test_htj2k_that_gdal_would_misread_is_decoded_whole(save):
    pixels = picture(20, 1100, 4)
    assert_array_equal(pixels_of(save(imagecodecs.htj2k_encode(pixels))), pixels)


@pytest.mark.parametrize("block", [32, 1024])
def test_jpeg_2000_nodata(tmp_path, block):
    grey = RGB[..., 0] * (np.arange(150) > 40)
    tifffile.imwrite(tmp_path / "a.tif", grey, extratags=[(42113, "s", 0, "0")])
    options = {"blockxsize": block, "reversible": True, "quality": 100}
    copy(tmp_path / "a.tif", tmp_path / "a.jp2", driver="JP2OpenJPEG", **options)
    assert_array_equal(read_all(tmp_path / "a.jp2")[1].valid, grey > 0)


@pytest.mark.parametrize("block", [32, 1024])
def test_jpeg_2000_resolution(tmp_path, block):
    tifffile.imwrite(tmp_path / "a.tif", RGB, resolution=(400, 200))
    layout = {"blockxsize": block, "blockysize": block}
    copy(tmp_path / "a.tif", path := tmp_path / "a.jp2", driver="JP2OpenJPEG", **layout)
    path.write_bytes(path.read_bytes() + bytes(3))  # Some copiers pad.
    assert open_source(path).header.metadata.resolution == (400, 200)


def test_jpeg_2000_in_ycbcr_and_twelve_bits(save):
    path = save(encoded(RGB, "JPEG2000", "YCbCr"))
    assert np.abs(pixels_of(path).astype(int) - RGB).max() <= 3
    data = RGB[..., :1].astype("u2") * 16
    header, whole = read_all(save(imagecodecs.jpeg2k_encode(data[..., 0], bitspersample=12)))
    assert_array_equal(whole.pixels, data)
    assert header.declared_range == (0, 4095)


def test_png_depths(save):
    data = RGB.astype("u2") * 250
    assert_array_equal(pixels_of(save(imagecodecs.png_encode(data))), data)
    indexed = Image.fromarray(RGB).quantize(4)
    indexed.save(buffer := io.BytesIO(), "PNG", bits=2)
    assert_array_equal(pixels_of(save(buffer.getvalue())), indexed.convert("RGB"))
    assert_array_equal(pixels_of(save(buffer.getvalue()), raw=True)[..., 0], indexed)


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P", "L", "RGB"])
def test_png_transparency(save, mode):
    image = Image.fromarray(np.dstack([RGB, (RGB[..., 0] > 99) * np.uint8(255)]))
    image = image.convert(mode) if mode != "P" else image.convert("RGB").quantize(9)
    clear = {} if mode.endswith("A") else {"transparency": image.getpixel((5, 5))}
    image.save(buffer := io.BytesIO(), "PNG", **clear)
    path = save(buffer.getvalue())
    header, whole = read_all(path)
    assert header.channels == (1 if mode[0] == "L" else 3)
    assert_array_equal(whole.valid, np.asarray(Image.open(path).convert("RGBA"))[..., 3] > 0)


def place_in_output(path):
    """Where GDAL puts a TIFF that carries this input's tags."""
    output = path.with_name("output.tif")
    tifffile.imwrite(output, RGB, extratags=open_source(path).header.metadata.geotags)
    with rasterio.open(output) as dataset:
        points, crs = dataset.gcps
        return dataset.transform, dataset.crs or crs, [(p.row, p.col, p.x, p.y) for p in points]


@pytest.mark.parametrize("driver", ["GTiff", "PNG", "JPEG", "JP2OpenJPEG"])
@pytest.mark.parametrize("points", [[], [(0, 0, 5, 50), (9, 90, 6, 51), (70, 3, 4, 49)]])
def test_georeferencing(tmp_path, driver, points):
    place = {"gcps": [GroundControlPoint(*p) for p in points]} if points else {"transform": ROTATED}
    with rasterio.open(
        tmp_path / "a.tif", "w", "GTiff", 150, 123, 3, "EPSG:32633", dtype="uint8", **place
    ) as dataset:
        dataset.write(RGB.transpose(2, 0, 1))
    copy(tmp_path / "a.tif", path := tmp_path / "b.img", driver=driver)
    transform = rasterio.Affine.identity() if points else ROTATED
    assert place_in_output(path) == (transform, rasterio.CRS.from_epsg(32633), points)


@pytest.mark.parametrize(
    ("name", "world"), [("a.tif", "a.tfw"), ("a.jpg", "a.JGW"), ("a.png", "a.wld")]
)
def test_world_files(tmp_path, name, world):
    Image.fromarray(RGB).save(tmp_path / name)
    assert open_source(tmp_path / name).header.metadata.geotags == ()
    centre = rasterio.transform.xy(ROTATED, 0, 0)
    (tmp_path / world).write_text("\n".join(map(str, [2, 0.25, 0.5, -2, *centre])))
    assert place_in_output(tmp_path / name) == (ROTATED, None, [])


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux allows such names")
@pytest.mark.parametrize("suffix", [".png", ".jp2", ".tif"])
def test_a_name_in_latin_1(tmp_path, suffix):
    path = tmp_path / (os.fsdecode(b"M\xfcller") + suffix)
    Image.fromarray(RGB).save(tmp_path / f"plain{suffix}")
    (tmp_path / f"plain{suffix}").rename(path)
    centre = rasterio.transform.xy(ROTATED, 0, 0)
    path.with_suffix(".wld").write_text("\n".join(map(str, [2, 0.25, 0.5, -2, *centre])))
    assert_array_equal(pixels_of(path), RGB)
    assert open_source(path).header.metadata.geotags


def test_what_counts_as_an_image(tmp_path):
    files = {
        "scan.001": encoded(RGB, "PNG"),
        "empty.TIF": b"",
        "notes.txt": b"BM and so on",
        "x": b"",
    }
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    for name in ("folder.tif", "store"):
        (tmp_path / name).mkdir()
    (tmp_path / "store" / "zarr.json").touch()
    found = {path.name for path in tmp_path.iterdir() if is_image(path)}
    assert found == {"scan.001", "empty.TIF", "store"}
    causes = {
        "empty.TIF": "empty",
        "notes.txt": "not a TIFF",
        "gone": "(No such|not found)",
        "folder.tif": "no Zarr",
    }
    for name, cause in causes.items():
        with pytest.raises(InputError, match=f"{name}: .*{cause}"):
            open_source(tmp_path / name)
