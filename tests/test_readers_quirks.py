"""Files as particular programs write them, which a plain reading gets wrong or refuses."""

import io
import json
import os
import shutil
import struct
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import rasterio
import tifffile
import xarray
import zarr
from numpy.testing import assert_array_equal
from PIL import Image
from rasterio.rpc import RPC
from source_files import encoded, picture, pixels_of, read_all, shared_data

import streamseg as ss
from streamseg.readers import open_source
from streamseg.readers.jpeg2000 import openjpeg

pytestmark = [pytest.mark.usefixtures("in_tmp_path"), pytest.mark.filterwarnings("ignore")]
RGB = picture(64, 96)
YCBCR = np.asarray(Image.fromarray(RGB).convert("YCbCr"))
HOLES = RGB[..., 0] > 200
HOLED = np.where(HOLES[..., None], np.uint8(7), RGB)


def written(content, name="a"):
    Path(name).write_bytes(content)
    return name


def assert_close(ours, expected, levels):
    assert np.abs(ours.astype(int) - expected).mean() < levels


def by_gdal(name, pixels, driver="GTiff", **options):
    height, width, count = pixels.shape
    with rasterio.open(
        name, "w", driver, width, height, count, dtype=pixels.dtype, **options
    ) as file:
        file.write(pixels.transpose(2, 0, 1))
    return name


def with_tile(content, compression, **options):
    """tifffile writes only what it can encode itself, so the tag is changed afterwards."""
    layout = {"shape": RGB.shape, "dtype": "u1", "tile": RGB.shape[:2], "photometric": "rgb"}
    tifffile.imwrite("a.tif", iter([content]), compression="zlib", **layout | options)
    with tifffile.TiffFile("a.tif", mode="r+") as file:
        file.pages.first.tags[259].overwrite(compression)
    return "a.tif"


@pytest.mark.slow
def test_the_shared_cases():
    folder = shared_data("cases") / "readers"
    expected = np.asarray(Image.open(folder / "expected.png").convert("RGB"))
    paths = [path for path in folder.iterdir() if "blank" not in path.name]
    assert len(paths) == 11
    for path in paths:
        assert_close(pixels_of(path), expected[..., 1:2] if "grey" in path.name else expected, 1)
    assert_array_equal(
        pixels_of(path := folder / "nearly-blank-arithmetic.jpg")[..., 0], Image.open(path)
    )


@pytest.mark.parametrize(
    ("compression", "stored", "options"),
    [
        (33003, YCBCR, {"codecformat": "j2k", "mct": False}),
        (33004, YCBCR, {"codecformat": "j2k", "mct": True}),
        (33003, RGB, {"codecformat": "jp2", "mct": True}),
        (33005, RGB, {"codecformat": "j2k", "mct": False}),
    ],
    ids=["Aperio", "libvips", "Bio-Formats", "Aperio in RGB"],
)
def test_jpeg_2000_in_tiff(compression, stored, options):
    tile = imagecodecs.jpeg2k_encode(stored, reversible=True, **options)
    assert_close(pixels_of(with_tile(tile, compression)), RGB, 1.5)


def test_packbits_ignores_a_predictor():
    assert_array_equal(
        pixels_of(with_tile(imagecodecs.packbits_encode(RGB.tobytes()), 32773, predictor=2)), RGB
    )


@pytest.mark.parametrize(
    "options", [{"interleave": "band", "photometric": "rgb"}, {"photometric": "minisblack"}]
)
def test_jpeg_tiff_whose_samples_are_not_ycbcr(options):
    with rasterio.open(by_gdal("a.tif", RGB, compress="jpeg", jpeg_quality=98, **options)) as file:
        assert_close(pixels_of("a.tif"), file.read().transpose(1, 2, 0), 0.5)


@pytest.mark.parametrize(
    "pixels",
    [RGB, RGB[..., :1] * np.int16(-9), np.where(HOLES, np.nan, RGB[..., 0] / 3)[..., None]],
)
@pytest.mark.parametrize(
    "options", [{"compress": "lerc"}, {"compress": "lerc_zstd", "tiled": True}]
)
def test_lerc(pixels, options):
    assert_array_equal(pixels_of(by_gdal("a.tif", pixels, **options)), pixels)


@pytest.mark.parametrize("compression", [None, "lzw"])
def test_one_plane_of_an_imagej_stack(compression):
    tifffile.imwrite(
        "a.tif",
        RGB[..., 0],
        description="ImageJ=1.11a\nimages=3\n",
        compression=compression,
        metadata=None,
    )
    assert_array_equal(pixels_of("a.tif"), RGB[..., :1])


def jp2(pixels, space=16, *boxes, codestream=None):
    def box(kind, content):
        return (8 + len(content)).to_bytes(4) + kind + content

    height, width, count = np.atleast_3d(pixels).shape
    header = box(b"ihdr", struct.pack(">IIH4B", height, width, count, 7, 7, 0, 0))
    header += box(b"colr", struct.pack(">B2xI", 1, space)) + b"".join(box(*pair) for pair in boxes)
    codestream = codestream or encoded(pixels, "JPEG2000", no_jp2=True)
    start = box(b"jP  ", b"\r\n\x87\n") + box(b"ftyp", b"jp2 \0\0\0\0jp2 ")
    return written(start + box(b"jp2h", header) + box(b"jp2c", codestream))


def test_jp2_with_reordered_channels():
    table = struct.pack(">10H", 3, 0, 0, 3, 1, 0, 2, 2, 0, 1)
    assert_array_equal(pixels_of(jp2(RGB[..., ::-1], 16, (b"cdef", table))), RGB)


def test_jp2_with_a_grey_palette():
    boxes = (b"pclr", b"\1\0\1\7" + bytes(range(255, -1, -1))), (b"cmap", b"\0\0\1\0")
    assert_array_equal(pixels_of(jp2(~RGB[..., 0], 17, *boxes)), RGB[..., :1])


def test_jp2_in_e_sycc_and_in_an_unknown_space():
    assert_close(pixels_of(jp2(YCBCR, 24)), RGB, 1.5)
    with pytest.raises(ss.InputError, match="colour space 14 is not supported"):
        open_source(jp2(RGB, 14))


@pytest.mark.parametrize(
    ("shape", "step"), [((64, 96), (1, 2)), ((63, 95), (2, 2)), ((63, 95), (1, 2))]
)
def test_subsampled_jp2(shape, step):
    """Each component is coded alone, and the three are joined in the order of components."""
    smooth = Image.fromarray(RGB[:3, :4]).resize(shape[::-1], Image.BILINEAR)
    luma, *chroma = np.asarray(smooth.convert("YCbCr")).transpose(2, 0, 1)
    planes = luma, *(plane[:: step[0], :: step[1]] for plane in chroma)
    first, *_ = coded = [
        encoded(plane, "JPEG2000", no_jp2=True, progression="CPRL") for plane in planes
    ]
    packets = b"".join(part[part.index(b"\xff\x93") + 2 : -2] for part in coded)
    size = (
        first[:4] + (47).to_bytes(2) + first[6:40] + bytes([0, 3, 7, 1, 1, *[7, *step[::-1]] * 2])
    )
    tile = struct.pack(">HHHIBBH", 0xFF90, 10, 0, 14 + len(packets), 0, 1, 0xFF93) + packets
    codestream = size + first[45 : first.index(b"\xff\x90")] + tile + b"\xff\xd9"
    assert_close(pixels_of(jp2(np.asarray(smooth), 18, codestream=codestream)), smooth, 2)


@pytest.mark.parametrize(
    "options",
    [{}, {"tile_size": (32, 32)}, {"tile_size": (70, 50), "offset": (13, 7), "num_resolutions": 3}],
)
def test_jp2_where_openjpeg_cannot_be_called(options, monkeypatch):
    monkeypatch.setattr(openjpeg, "is_reachable", lambda: False)
    assert_array_equal(pixels_of(written(encoded(RGB, "JPEG2000", **options))), RGB)


def test_a_nearly_blank_arithmetic_jpeg():
    """An arithmetic decoder takes the data to go on in zeros, so even none is a whole picture."""
    frame = struct.pack(">HHBHHB3B", 0xFFC9, 11, 8, 2000, 1600, 1, 1, 0x11, 0)
    scan = b"\xff\xda\0\x08\1\1\0\0\x3f\0"
    content = b"\xff\xd8\xff\xdb\0\x43\0" + b"\1" * 64 + frame + scan + b"\xff\xd9"
    assert_array_equal(pixels_of(written(content))[..., 0], imagecodecs.jpeg8_decode(content))


def test_a_progressive_jpeg_with_a_piece_cut_out():
    content = encoded(picture(400, 500), "JPEG", progressive=True, quality=95)
    assert_array_equal(pixels_of(written(content)), Image.open(io.BytesIO(content)))
    for start in range(2000, len(content) - 5000, 9000):
        with pytest.raises(ss.InputError, match="a: "):
            pixels_of(written(content[:start] + content[start + 4096 :]))


def test_nodata_and_rpcs_beside_an_aux_xml():
    terms = {
        f"{axis}_{part}_coeff": [1.0] + [0.0] * 19
        for axis in ("line", "samp")
        for part in ("num", "den")
    }
    terms |= {
        f"{name}_{part}": 2.0
        for name in ("height", "lat", "long", "line", "samp")
        for part in ("off", "scale")
    }
    by_gdal("a.tif", HOLED, rpcs=RPC(**terms))
    bands = "".join(
        f'<PAMRasterBand band="{n}"><NoDataValue>7</NoDataValue></PAMRasterBand>' for n in "123"
    )
    Path("a.tif.aux.xml").write_text(
        f"<PAMDataset><GeoTransform>5,2,0,9,0,-2</GeoTransform>{bands}</PAMDataset>"
    )
    assert_array_equal(ss.segment("a.tif", "out.tif").labels == 255, HOLES)
    with rasterio.open("out.tif") as file:
        assert (file.rpcs.lat_off, file.transform.c) == (2, 5)


def test_a_mask_in_a_file_of_its_own():
    os.mkdir("in")
    with (
        rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False),
        rasterio.open(by_gdal("in/a.tif", RGB), "r+") as file,
    ):
        file.write_mask(~HOLES)
    assert sorted(os.listdir("in")) == ["a.tif", "a.tif.msk"]
    assert ss.segment("in", "out").done == 1
    assert_array_equal(tifffile.imread("out/a.tif") == 255, HOLES)


@pytest.mark.parametrize("writer", ["GDAL", "xarray 2", "xarray 3", "xarray 3 float"])
def test_nodata_in_zarr(writer):
    grey = HOLED[..., 0].astype("f4" if "float" in writer else "u1")
    if writer == "GDAL":
        by_gdal("a.zarr", grey[..., None], "Zarr", nodata=7)
    else:
        dataset = xarray.Dataset({"a": (("y", "x"), grey)})
        dataset.to_zarr("a.zarr", zarr_format=int(writer[7]), encoding={"a": {"_FillValue": 7}})
    assert_array_equal(read_all("a.zarr")[1].valid, ~HOLES)


def test_black_is_not_nodata_where_zarr_merely_fills_with_zero():
    named = {"_ARRAY_DIMENSIONS": ["y", "x"]}
    zarr.create_array(
        "a.zarr", data=RGB[..., 0] // 99, zarr_format=2, fill_value=0, attributes=named
    )
    assert read_all("a.zarr")[1].valid is None


def test_ome_zarr_0_2_with_nested_chunks_that_it_does_not_declare():
    group = zarr.open_group("a.zarr", mode="w", zarr_format=2)
    group.attrs["multiscales"] = [{"version": "0.2", "datasets": [{"path": "0"}]}]
    nested = {"name": "v2", "separator": "/"}
    group.create_array(
        "0",
        data=RGB.transpose(2, 0, 1)[None, :, None],
        chunks=(1, 1, 1, 32, 32),
        chunk_key_encoding=nested,
    )
    described = json.loads((file := Path("a.zarr/0/.zarray")).read_text())
    del described["dimension_separator"]
    file.write_text(json.dumps(described))
    assert_array_equal(pixels_of("a.zarr"), RGB)


def test_our_own_zarr_with_a_chunk_deleted():
    ss.segment(picture(600, 700), "out.zarr")
    os.remove("out.zarr/0/c/1/0")
    with pytest.raises(ss.InputError, match=r"out\.zarr.*deleted"):
        ss.regions("out.zarr")


@pytest.mark.posix
def test_a_store_with_two_colons_in_its_name():
    zarr.create_array("a.zarr", data=RGB)
    assert_array_equal(pixels_of(shutil.move("a.zarr", "a::b.zarr")), RGB)
    assert ss.segment("a::b.zarr", "c::d.zarr").labels.max() > 0


@pytest.mark.posix
@pytest.mark.parametrize("stem", ["n" * 251, "é" * 125])
def test_the_longest_file_names(stem):
    os.mkdir("in")
    for pixels in (RGB, RGB[::-1]):
        tifffile.imwrite(f"in/{stem}.tif", pixels)
        assert ss.segment("in", "out", preview="previews").done == 1
    ss.segment(f"in/{stem}.tif", f"{stem}.tif", preview=f"{stem}.png")
    assert_array_equal(tifffile.imread(f"{stem}.tif"), tifffile.imread(f"out/{stem}.tif"))
