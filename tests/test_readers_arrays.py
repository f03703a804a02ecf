"""Zarr stores, and arrays in Python."""

import pickle

import dask.array as da
import numcodecs
import numpy as np
import pytest
import zarr
from numpy.testing import assert_array_equal
from source_files import picture, pixels_of, read_all
from zarr.codecs import BloscCodec, BytesCodec, Crc32cCodec, GzipCodec, ShardingCodec, ZstdCodec

from streamseg.errors import InputError, UsageError
from streamseg.readers import count_pages, open_source, stored
from streamseg.readers.zarr import reader as zarr_arrays

RGB = picture()
STACK = np.random.default_rng(0).integers(0, 999, (2, 3, 4, 20, 30), "u2")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "image.zarr"


def write_ome(path, version):
    group = zarr.open_group(path, mode="w", zarr_format=2 if version == "0.4" else 3)
    axes = [{"name": "t", "type": "time"}, {"name": "stain", "type": "channel"}]
    axes += [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
    levels = []
    for step in (1, 2):
        group.create_array(f"s{step}", data=STACK[..., ::step, ::step], chunks=(1, 2, 3, 8, 8))
        scale = {"type": "scale", "scale": [1, 1, 1, 127 * step, 63.5 * step]}
        levels.append({"path": f"s{step}", "coordinateTransformations": [scale]})
    pyramid = {"multiscales": [{"axes": axes, "datasets": levels}]}
    group.attrs.update(pyramid if version == "0.4" else {"ome": pyramid})
    group.create_array("labels/nuclei", data=STACK[0, 0, 0])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"compressors": None, "serializer": BytesCodec(endian="big")},
        {"compressors": [GzipCodec(), Crc32cCodec()]},
        {"compressors": BloscCodec(), "chunk_key_encoding": {"name": "v2", "separator": "."}},
        {"compressors": [GzipCodec(), ZstdCodec()]},
        {"shards": (32, 48, 3)},
        {
            "serializer": ShardingCodec(chunk_shape=(8, 8, 1), index_location="start"),
            "compressors": None,
        },
        {"zarr_format": 2},
        {"zarr_format": 2, "compressors": numcodecs.Zlib(), "dtype": ">u2"},
        {"zarr_format": 2, "compressors": numcodecs.Blosc(), "order": "F"},
        {"zarr_format": 2, "compressors": numcodecs.LZ4(), "filters": numcodecs.Delta("u2")},
    ],
)
def test_encodings(path, options):
    data = RGB.astype("u2") * 200
    data[:32, :48] = 7  # These chunks are not stored.
    options = {"shape": data.shape, "dtype": "u2", "chunks": (16, 16, 3), "fill_value": 7} | options
    array = zarr.create_array(path, **options)
    array[:] = data
    assert_array_equal(pixels_of(path), data)
    assert_array_equal(pixels_of(array), data)
    assert_array_equal(pixels_of(pickle.loads(pickle.dumps(open_source(array)))), data)


@pytest.mark.parametrize(
    ("order", "names"), [((2, 0, 1), None), ((1, 2, 0), ["x", "band", "y"]), ((0, 1, 2), None)]
)
def test_channels_first_last_or_named(path, order, names):
    zarr.create_array(path, name="deep/inside", data=RGB.transpose(order), dimension_names=names)
    assert_array_equal(pixels_of(path), RGB)


@pytest.mark.parametrize("channels", [1, 3])
def test_huge_chunks_come_in_bands(path, monkeypatch, channels):
    monkeypatch.setattr(zarr_arrays, "HUGE_CELL_BYTES", 0)
    monkeypatch.setattr(stored, "BAND_BYTES", 50_000)
    data = picture(700, 650)
    zarr.create_array(path, data=data.transpose(2, 0, 1), chunks=(channels, 512, 512))
    header, whole = read_all(path)
    assert header.forward_only and header.chunks == (32, 512)
    assert_array_equal(whole.pixels, data)


@pytest.mark.parametrize("version", ["0.4", "0.5"])
def test_ome_zarr(path, version):
    write_ome(path, version)
    header, whole = read_all(path, select="z=3,t=1")
    assert_array_equal(whole.pixels, STACK[1, :, 3].transpose(1, 2, 0))
    assert header.metadata.resolution == (400, 200)
    assert count_pages(path) == 8
    assert_array_equal(pixels_of(path, page=8), whole.pixels)
    assert_array_equal(pixels_of(path, select="c=2,t=1", page=4), whole.pixels[..., 2:])
    assert_array_equal(pixels_of(path, select="s2,z=3,t=1"), whole.pixels[::2, ::2])
    assert_array_equal(pixels_of(path / "s2", page=8), whole.pixels[::2, ::2])
    assert_array_equal(pixels_of(path, select="labels/nuclei")[..., 0], STACK[0, 0, 0])


@pytest.mark.parametrize(
    ("select", "message"),
    [
        (None, "8 planes.*z=4.*select=.t=0,z=0. or page="),
        ("z=4", "cannot select z=4"),
        ("q=0", "cannot select q=0"),
        ("z=-1", "expected the form"),
        ("cells", "no image at cells"),
        ("axes=yx", "each of 5 axes"),
    ],
)
def test_an_unclear_plane_is_explained(path, select, message):
    write_ome(path, "0.5")
    with pytest.raises(UsageError, match=message):
        open_source(path, select=select)


def test_several_arrays_are_listed(path):
    zarr.create_array(path, name="a", data=RGB)
    zarr.create_array(path, name="b/c", data=STACK.reshape(24, 20, 30)[:8])
    zarr.create_array(path, name="times", data=np.arange(4))
    with pytest.raises(UsageError, match=r"select=.*a \(61×83×3\), b/c \(8×20×30\)$"):
        open_source(path)
    assert open_source(path, select="b/c,axes=cyx").header.channels == 8


def test_identity_follows_the_chunks(path):
    array = zarr.create_array(path, data=RGB, chunks=(32, 32, 3))
    before = open_source(path).identity()
    assert open_source(path).identity() == before
    array[40:50, 40:50] = 0
    assert open_source(path).identity() != before


@pytest.mark.parametrize("options", [{}, {"compressors": None}, {"shards": (32, 64, 3)}])
@pytest.mark.parametrize("keep", [0, 0.5])
def test_a_cut_chunk_is_an_error(path, options, keep):
    zarr.create_array(path, data=RGB, chunks=(32, 32, 3), **options)
    chunk = path / "c/1/0/0"
    chunk.write_bytes(chunk.read_bytes()[: int(keep * chunk.stat().st_size)])
    with pytest.raises(InputError, match=r"image.zarr: .*chunk \(1, 0, 0\)"):
        pixels_of(path)


@pytest.mark.parametrize(
    "array",
    [RGB, RGB.astype(">u2"), RGB.transpose(2, 0, 1), RGB[None], da.from_array(RGB, (20, 30, 1))],
)
def test_arrays(array):
    assert_array_equal(pixels_of(array), RGB)


def test_bool_masks_and_nan():
    ink = RGB[..., 0] > 128
    assert_array_equal(pixels_of(ink)[..., 0], ink * 255)
    assert_array_equal(pixels_of(ink, raw=True)[..., 0], ink)
    masked = np.ma.masked_where(ink, RGB[..., 0])
    holes = RGB.astype("f4")
    holes[ink, 1] = np.nan
    for array in (masked, da.from_array(masked, 32), holes):
        assert_array_equal(read_all(array)[1].valid, ~ink)


@pytest.mark.parametrize("image", [np.zeros(5), np.zeros((0, 4)), np.zeros((4, 4), complex), [[1]]])
def test_what_is_no_image(image):
    with pytest.raises((InputError, UsageError)):
        open_source(image)
