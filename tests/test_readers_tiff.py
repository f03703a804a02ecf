import io
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import rasterio
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image, ImageCms, ImageOps
from source_files import encoded, pack_bits, picture, pixels_of, read_all, write_tiff

from streamseg.errors import InputError, UsageError
from streamseg.geometry import Box, Grid
from streamseg.readers import count_pages, open_source, stored
from streamseg.readers.tiff import reader as tiff

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
RGB, GREY = picture(), picture(channels=1)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "page.tif"


@pytest.fixture(params=["whole", "streamed"])
def either_reader(request, monkeypatch):
    """Small strips also go the way of giant ones, in many bands."""
    if request.param == "streamed":
        monkeypatch.setattr(tiff, "LARGE_STRIP_BYTES", 0)
        monkeypatch.setattr(stored, "BAND_BYTES", 2000)


@pytest.mark.parametrize("compression", [None, "lzw", "zlib", "packbits", "zstd", "lzma"])
@pytest.mark.parametrize("layout", [{"tile": (32, 48)}, {"rowsperstrip": 25}, {"rowsperstrip": 61}])
@pytest.mark.parametrize("planar", [False, True])
def test_layouts(path, either_reader, compression, layout, planar):
    data, config = (RGB.transpose(2, 0, 1), "separate") if planar else (RGB, "contig")
    options = {"photometric": "rgb", "planarconfig": config, "bigtiff": planar}
    tifffile.imwrite(path, data, compression=compression, **layout, **options)
    assert_array_equal(pixels_of(path), RGB)


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "u4", "i4", "f2", "f4", "f8"])
@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("predictor", [False, True])
def test_types_orders_and_predictors(path, either_reader, dtype, order, predictor):
    data = (RGB * 77.0 - 900 * (dtype[0] != "u")).astype("i4").astype(dtype)
    options = {"photometric": "rgb", "byteorder": order, "predictor": predictor}
    tifffile.imwrite(path, data, compression="lzw", **options)
    header, whole = read_all(path)
    assert_array_equal(whole.pixels, data)
    assert header.declared_range == {"u1": (0, 255), "i1": (-128, 127)}.get(dtype)


@pytest.mark.parametrize("bits", [1, 2, 3, 4, 6, 10, 12, 14, 17, 24, 31])
@pytest.mark.parametrize("photometric", [0, 1])
def test_packed_depths(path, either_reader, bits, photometric):
    top = (1 << bits) - 1
    values = np.random.default_rng(bits).integers(0, top + 1, GREY.shape)
    tags = {"bits": bits, "photometric": photometric, "compression": 8}
    write_tiff(path, values.shape, [pack_bits(values, bits)], ">", **tags)
    header, whole = read_all(path)
    shown = values if photometric else top - values
    assert_array_equal(whole.pixels, np.rint(shown * 255 / top) if bits < 8 else shown)
    assert header.declared_range == (0, max(top, 255))
    assert_array_equal(pixels_of(path, raw=True), values)


def test_signed_and_little_endian_packed_depths(path):
    values = GREY.astype(int) * 16 - 2048
    write_tiff(path, values.shape, [pack_bits(values, 12)], bits=12, sample_format=2)
    header, whole = read_all(path)
    assert_array_equal(whole.pixels, values)
    assert header.declared_range == (-2048, 2047)
    values = GREY.astype("<u4") * 60001
    write_tiff(path, values.shape, [values.view("u1")[..., :3].tobytes()], bits=24)
    assert_array_equal(pixels_of(path), values)


@pytest.mark.parametrize(("most", "declared"), [(4095, (0, 4095)), (65535, None), (3999, None)])
def test_twelve_bits_in_sixteen_as_min_is_white(path, most, declared):
    values = GREY.astype("<u2") * 16
    write_tiff(path, values.shape, [values.tobytes()], bits=16, most=most, photometric=0)
    header, whole = read_all(path)
    assert (header.declared_range, header.min_is_white) == (declared, declared is None)
    assert_array_equal(whole.pixels, 4095 - values if declared else values)


@pytest.mark.parametrize("compression", [1, 5, 32773])
def test_reversed_bits(path, either_reader, compression):
    write_tiff(path, GREY.shape, [GREY.tobytes()], compression=compression, fill_order=2)
    assert_array_equal(pixels_of(path), GREY)


@pytest.mark.parametrize("compression", [None, "lzw", "zlib", "packbits"])
def test_a_large_strip_is_read_in_small_pieces(path, compression):
    data = picture(1701, 1500)
    data[200:1500] = 255  # Blank paper makes LZW's longest strings.
    tifffile.imwrite(path, data, compression=compression, rowsperstrip=len(data))
    header, whole = read_all(path)
    assert_array_equal(whole.pixels, data)
    assert header.forward_only == bool(compression)
    assert header.chunks[0] * header.chunks[1] * 3 <= 4 << 20


def test_large_raw_strips_in_planes(path):
    data = picture(1300, 1100)
    options = {"photometric": "rgb", "planarconfig": "separate", "rowsperstrip": 1000}
    tifffile.imwrite(path, data.transpose(2, 0, 1), **options)
    assert_array_equal(pixels_of(path), data)


@pytest.mark.parametrize("compression", ["group3", "group4", "tiff_ccitt"])
@pytest.mark.parametrize("height", [61, 2500])
def test_fax(path, compression, height):
    ink = picture(height, channels=1) > 128
    path.write_bytes(encoded(ink, "TIFF", compression=compression))
    assert_array_equal(pixels_of(path), ink * 255)


@pytest.mark.parametrize("mode", ["L", "RGB", "YCbCr", "CMYK"])
@pytest.mark.parametrize("strip_size", [8000, 1 << 20])
def test_jpeg_strips(path, either_reader, mode, strip_size):
    path.write_bytes(encoded(RGB, "TIFF", mode, compression="jpeg", strip_size=strip_size))
    expected = np.atleast_3d(Image.open(path).convert("L" if mode == "L" else "RGB"))
    assert_array_equal(pixels_of(path), expected)


@pytest.mark.parametrize("compression", ["jpeg", "webp", "jpeg2000", "png"])
def test_picture_codecs_in_tiles(path, compression):
    tifffile.imwrite(path, RGB, compression=compression, tile=(32, 32))
    assert_array_equal(pixels_of(path), tifffile.imread(path))


def test_old_style_jpeg_that_wraps_a_whole_stream(path, either_reader):
    stream = encoded(RGB, "JPEG")
    tags = {"compression": 6, "photometric": 6, "samples": 3, "bits": [8] * 3}
    write_tiff(path, RGB.shape, [stream], compressed=True, **tags)
    assert_array_equal(pixels_of(path), Image.open(io.BytesIO(stream)))


@pytest.mark.parametrize("scale", [1, 256, 257])
def test_palettes(path, scale):
    colours = np.random.default_rng(1).integers(0, 256, (256, 3)).astype("u2")
    tifffile.imwrite(path, GREY[..., 0], colormap=colours.T * scale)
    assert_array_equal(pixels_of(path), colours[GREY[..., 0]])
    assert_array_equal(pixels_of(path, raw=True), GREY)
    greys = np.arange(255, -1, -1, "u2") * scale
    tifffile.imwrite(path, GREY[..., 0], colormap=[greys] * 3)
    assert_array_equal(pixels_of(path), 255 - GREY)


def test_cmyk(path):
    inks = picture(channels=4)
    tifffile.imwrite(path, inks, photometric="separated")
    assert_array_equal(pixels_of(path), Image.open(path).convert("RGB"))


def test_lab(path):
    profiles = ImageCms.createProfile("sRGB"), ImageCms.createProfile("LAB")
    to_lab = ImageCms.buildTransform(*profiles, "RGB", "LAB")
    ImageCms.applyTransform(Image.fromarray(RGB), to_lab).save(path)
    assert np.abs(pixels_of(path).astype(int) - RGB).mean() < 1


@pytest.mark.parametrize("block", [(1, 1), (2, 1), (2, 2), (4, 2)])
def test_ycbcr(path, either_reader, block):
    across, down = block
    ycbcr = np.asarray(Image.fromarray(picture(60, 84)).convert("YCbCr"))
    units = ycbcr.reshape(60 // down, down, 84 // across, across, 3).swapaxes(1, 2)
    data = np.dstack([units[..., 0].reshape(*units.shape[:2], -1), units[:, :, 0, 0, 1:]])
    tags = {"photometric": 6, "samples": 3, "bits": [8] * 3, "subsampling": block, "rows": 60}
    write_tiff(path, ycbcr.shape, [data.tobytes()], compression=5, **tags)
    with rasterio.open(path) as dataset:  # libtiff's conversion
        expected = dataset.read([1, 2, 3]).transpose(1, 2, 0)
    assert np.abs(pixels_of(path).astype(int) - expected).max() <= 1


@pytest.mark.parametrize("colours", [GREY, RGB])
@pytest.mark.parametrize("kind", ["unassalpha", "assocalpha"])
def test_alpha_is_validity_and_not_a_channel(path, colours, kind):
    alpha = np.random.default_rng(2).choice(np.array([0, 128, 255], "u1"), GREY.shape)
    data = np.rint(colours * (alpha / 255)).astype("u1") if kind == "assocalpha" else colours
    photometric = "rgb" if colours is RGB else "minisblack"
    tifffile.imwrite(path, np.dstack([data, alpha]), photometric=photometric, extrasamples=[kind])
    whole = pixels, valid = read_all(path)[1]
    assert_array_equal(whole.valid, alpha[..., 0] > 0)
    assert np.abs(pixels.astype(int) - colours)[valid].max() <= (kind == "assocalpha")


def test_many_channels(path):
    data = picture(channels=8)
    tifffile.imwrite(path, data, photometric="minisblack", planarconfig="contig")
    assert_array_equal(pixels_of(path), data)


def write_with_gdal(path, data, **options):
    height, width, count = data.shape
    dataset = rasterio.open(path, "w", "GTiff", width, height, count, dtype=data.dtype, **options)
    dataset.write(data.transpose(2, 0, 1))
    return dataset


@pytest.mark.parametrize(("dtype", "nodata"), [("u1", 255), ("i2", -9999), ("f4", -3.4e38)])
def test_nodata_needs_every_channel(path, dtype, nodata):
    data = RGB.astype(dtype)
    data[:32, :32], data[40, 40, 0] = nodata, nodata
    tiles = {"tiled": True, "blockxsize": 32, "blockysize": 32, "sparse_ok": True}
    write_with_gdal(path, data, nodata=nodata, **tiles).close()
    with rasterio.open(path) as dataset:
        assert_array_equal(read_all(path)[1].valid, dataset.dataset_mask() > 0)
    assert_array_equal(pixels_of(path, raw=True), data)


def test_masks_and_overviews_are_not_pages(path):
    valid = GREY[..., 0] > 100
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True), write_with_gdal(path, RGB) as dataset:
        dataset.write_mask(valid)
        dataset.build_overviews([2, 4])
    assert count_pages(path) == 1
    assert_array_equal(read_all(path)[1].valid, valid)


def test_pages(path):
    with tifffile.TiffWriter(path) as writer:
        writer.write(RGB[::4, ::4], subfiletype=1)
        writer.write(RGB)
        writer.write(RGB[::8, ::8])  # A thumbnail that does not say so.
        writer.write(GREY[..., 0])
        writer.write(GREY[::2, ::2, 0])  # A page scanned more coarsely.
    assert count_pages(path) == 3
    for page, expected in enumerate([RGB, GREY, GREY[::2, ::2]], 1):
        assert_array_equal(pixels_of(path, page=page), expected)
    assert len({open_source(path, page=page).identity() for page in (1, 2, 3)}) == 3
    for page in (None, 0, 4):
        with pytest.raises(UsageError, match=r"3 pages.*page="):
            open_source(path, page=page)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation(path, either_reader, orientation):
    tags = [(274, "H", 1, orientation)]
    tifffile.imwrite(path, RGB, compression="zlib", extratags=tags, resolution=(400, 200))
    image = Image.fromarray(RGB)
    image.getexif()[274] = orientation
    header, whole = read_all(path)
    assert_array_equal(whole.pixels, ImageOps.exif_transpose(image))
    assert header.metadata.orientation == orientation
    assert header.metadata.resolution == ((400, 200) if orientation < 5 else (200, 400))


@pytest.mark.parametrize(("unit", "expected"), [(1, None), (2, (100, 50)), (3, (254, 127))])
def test_resolution(path, unit, expected):
    tifffile.imwrite(path, RGB, resolution=(100, 50), resolutionunit=unit)
    assert open_source(path).header.metadata.resolution == expected


def test_threads_pickling_and_identity(path, monkeypatch):
    data = picture(300, 300)
    tifffile.imwrite(path, data, tile=(32, 32), compression="lzw")
    monkeypatch.chdir(path.parent)
    original = open_source(path.name)
    monkeypatch.chdir("/")
    pickled = pickle.dumps(original)
    assert len(pickled) < 2000
    source, boxes = pickle.loads(pickled), list(Grid((300, 300), (37, 41)).boxes())
    with ThreadPoolExecutor(8) as pool:
        for box, patch in zip(boxes, pool.map(source.read, boxes), strict=True):
            assert_array_equal(patch.pixels, data[box.slices])
    assert source.identity() == (before := original.identity())
    tifffile.imwrite(path, data)
    assert open_source(path).identity() == original.identity() != before


def test_a_file_that_shrinks_while_open(path):
    tifffile.imwrite(path, RGB, rowsperstrip=8)
    with open_source(path) as source, pytest.raises(InputError, match="strip"):
        path.write_bytes(path.read_bytes()[:5000])
        source.read(Box.of(source.header.shape))


def test_an_imagej_stack_in_one_directory_is_not_cut_to_its_first_plane(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((5, 8, 9), np.uint8), imagej=True, truncate=True)
    with pytest.raises(InputError, match="5 planes"):
        open_source(tmp_path / "a.tif")
