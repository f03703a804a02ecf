"""Files that others wrote, against independent readers."""

import io
import shutil

import imagecodecs
import numpy as np
import pytest
import rasterio
import tifffile
import zarr
from numpy.testing import assert_array_equal
from PIL import Image, ImageCms, ImageOps
from source_files import pixels_of, read_all, shared_data

from streamseg.readers import count_pages
from streamseg.readers.tiff import reader as tiff

pytestmark = pytest.mark.filterwarnings("ignore")
# Every other TIFF has one page, whatever its thumbnails, masks and overviews.
PAGES = {
    "g4-multi.tiff": 3,
    "Pillow/multipage.tiff": 3,
    "BigTIFFSubIFD8.tif": 2,
    "bogus-ycbcr-subsampling.tif": 2,
    "tif-bw-9image.tif": 9,
    "multi-channel.ome.tif": 3,
    "shapes_multi_color.tif": 5,
    "shapes_multi_size.tif": 2,
    "tiff_with_subifd_chain.tif": 2,
    "images/multipage.tif": 5,
}


def close(ours, theirs):
    theirs = np.atleast_3d(theirs)
    if ours.shape != theirs.shape:
        return False
    return np.array_equal(ours, theirs) or np.abs(ours.astype(float) - theirs).mean() < 0.5


def agrees_with_pillow(path, page):
    with Image.open(io.BytesIO(path.read_bytes())) as image:
        image.seek(page - 1)
        ours = pixels_of(path, page=page)
        theirs = ImageOps.exif_transpose(image).convert("L" if ours.shape[2] == 1 else "RGB")
        if (profile := image.info.get("icc_profile")) and image.mode in ("L", "RGB"):
            srgb, intent = ImageCms.createProfile("sRGB"), ImageCms.Intent.RELATIVE_COLORIMETRIC
            flags = ImageCms.Flags.BLACKPOINTCOMPENSATION
            shown = ImageCms.profileToProfile(
                theirs, io.BytesIO(profile), srgb, intent, "RGB", flags=flags
            )
            theirs = shown.convert(theirs.mode)
        return close(ours, theirs)


def agrees_with_tifffile(path, page):
    with tifffile.TiffFile(path) as file:
        theirs = file.pages[page - 1].asarray(squeeze=False)
    theirs = np.dstack(list(theirs[:, 0]))
    return np.array_equal(pixels_of(path, page=page, raw=True), theirs)


def agrees_with_gdal(path, page):
    with rasterio.open(path) as dataset:
        return close(pixels_of(path, page=page), dataset.read()[:3].transpose(1, 2, 0))


def has_the_stored_luma(path, page):
    """No reader at hand takes subsampled planes."""
    with tifffile.TiffFile(path) as file:
        stored = file.pages.first
        data = path.read_bytes()[stored.dataoffsets[0] :][: stored.databytecounts[0]]
    steps = np.frombuffer(imagecodecs.lzw_decode(data), "u1").reshape(stored.imagelength, -1)
    return np.array_equal(pixels_of(path, raw=True)[..., 0], steps.cumsum(axis=1, dtype="u1"))


# Pillow is the reference, but for the files that it cannot open or shows at another depth.
BY_TIFFFILE = """
16bit.MM.deflate.tif hopper_webp.tif tiff_16bit_RGBa.tiff tiff_tiled_planar_16bit_RGB.tiff
40-8bit-gray-zip.tif BigTIFFMotorola.tif cramps-tile.tif floatingpoint-16bit.tif
floatingpoint-32bit.tif flower-palette-16.tif flower-rgb-contig-12.tif flower-rgb-contig-32.tif
flower-separated-planar-16.tif geotiff.tif grayscale-old-style-jpeg.tiff lab-a-8.tiff
scan-lzw-8bit-colormap.tiff signed-integral-8bit.tif tif-rgb-3res-64x56x16-tiled-uncompressed.tif
multi-channel.ome.tif shapes_lzw_predictor3.tif single-channel.ome.tif minisblack-1c-16b.tiff
minisblack-2c-8b-alpha.tiff rgb-3c-16b.tiff sample.tif
"""
REFERENCES = dict.fromkeys(BY_TIFFFILE.split(), agrees_with_tifffile) | {
    "dscf0013.tif": agrees_with_gdal,
    "planar-yuv420-jpeg-lzw.tif": has_the_stored_luma,
}


def test_tiffs():
    paths = sorted(shared_data("tiff").glob("*/*"))
    assert {path.name for path in paths} > REFERENCES.keys()
    for path in paths:
        pages = next((n for name, n in PAGES.items() if str(path).endswith(name)), 1)
        assert count_pages(path) == pages, path
        for page in {1, pages}:
            assert REFERENCES.get(path.name, agrees_with_pillow)(path, page), (path, page)


def test_strips_stream_to_the_same_pixels(monkeypatch):
    paths = [path for path in shared_data("tiff").glob("*/*") if path.stat().st_size < 300_000]
    paths = [path for path in paths if any(word in path.name for word in ("lzw", "jpeg", "zip"))]
    assert paths
    whole = [pixels_of(path, page=1) for path in paths]
    monkeypatch.setattr(tiff, "LARGE_STRIP_BYTES", 0)
    for path, expected in zip(paths, whole, strict=True):
        assert np.array_equal(pixels_of(path, page=1), expected), path


def test_scans_and_contest_images():
    paths = [path for path in shared_data("scans").iterdir() if path.stat().st_size < 1_200_000]
    paths += sorted(shared_data("dibco").rglob("*.png"))[::12]
    paths += sorted(shared_data("bsds500").rglob("*.jpg"))[::12]
    assert len(paths) > 20
    for path in paths:
        assert agrees_with_pillow(path, 1), path


@pytest.mark.parametrize("orientation", [2, 3, 6, 8])
def test_turned_old_style_jpeg(tmp_path, orientation):
    original = shared_data("tiff") / "libtiff/ojpeg_chewey_subsamp21_multi_strip.tiff"
    with tifffile.TiffFile(shutil.copyfile(original, tmp_path / "a.tif"), mode="r+") as file:
        file.pages.first.tags[274].overwrite(orientation)
    image = Image.fromarray(pixels_of(original))
    image.getexif()[274] = orientation
    assert_array_equal(pixels_of(tmp_path / "a.tif"), ImageOps.exif_transpose(image))


@pytest.mark.parametrize(
    ("store", "select", "array", "index"),
    [
        *((f"zarr-java/ome-v0.{v}", "z=5", "0", np.s_[0, :, 5]) for v in (4, 5)),
        *((f"zarr-java/ome-v0.{v}", "labels/nuclei,z=5", "labels/nuclei/0", 5) for v in (4, 5)),
        ("zarr-java/ome-v0.5-hcs", "z=1", "A/1/0/0", np.s_[0, :, 1]),
        *((f"zarr-java/sharded-index-{end}", "z=9", "", 9) for end in ("start", "end")),
        *((f"zarrs/{kind}array_write_read", None, "group/array", ...) for kind in ("", "sharded_")),
        *(
            (f"zarrs/{kind}", None, "", ...)
            for kind in ("v3_blosc_transpose", "v3_zstd", "v2_blosc_F")
        ),
        ("ome-zarr-examples/image-02", None, "0", ...),
        ("ome-zarr-examples/image-03", "z=1", "0", 1),
        *(("zarr_implementations/zarr-python-v2", name, name, ...) for name in ("blosc", "gzip")),
    ],
)
def test_zarrs(store, select, array, index):
    path = shared_data("zarr") / f"{store}.zarr"
    theirs = zarr.open_array(path / array, mode="r")[index]
    theirs = theirs.transpose(1, 2, 0) if isinstance(index, tuple) else np.atleast_3d(theirs)
    assert_array_equal(read_all(path, select=select)[1].pixels, theirs)
