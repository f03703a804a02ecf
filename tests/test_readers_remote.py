"""Inputs by URL, from servers on loopback."""

import pickle

import pytest
from numpy.testing import assert_array_equal
from servers import NAMES, RGB
from source_files import pixels_of

from streamseg.errors import InputError
from streamseg.geometry import Box
from streamseg.readers import open_source


@pytest.mark.parametrize("name", NAMES)
def test_http(server, name):
    source = pickle.loads(pickle.dumps(open_source(f"{server.url}/{name}")))
    assert_array_equal(pixels_of(source), RGB)


@pytest.mark.parametrize("name", ["a.tif", "a.zarr", "sharded.zarr"])
@pytest.mark.parametrize("fault", [500, 403, "cut"])
def test_a_servers_error_is_never_blank_pixels(server, name, fault):
    source = open_source(f"{server.url}/{name}")
    server.fault = fault
    with pytest.raises(InputError, match=name):
        source.read(Box.of(source.header.shape))
    with pytest.raises(InputError, match=f"{name}.*{fault if fault != 'cut' else ''}"):
        open_source(f"{server.url}/{name}")


def test_missing_files_and_servers_without_ranges(server):
    for name in ("gone.tif", "gone.zarr"):
        with pytest.raises(InputError, match=name):
            open_source(f"{server.url}/{name}")
    server.fault = "no ranges"
    with pytest.raises(InputError, match="range"):
        open_source(f"{server.url}/a.tif")


def test_s3(bucket):
    for name in NAMES:
        assert_array_equal(pixels_of(f"s3://scans/{name}"), RGB)
    for name, part in (("a.tif", "a.tif"), ("a.zarr", "a.zarr/c/0/0/0")):
        before = open_source(f"s3://scans/{name}").identity()
        assert before and open_source(f"s3://scans/{name}").identity() == before
        bucket.pipe(f"scans/{part}", bucket.cat(f"scans/{part}")[:-1] + b"?")
        assert open_source(f"s3://scans/{name}").identity() != before
    with pytest.raises(InputError, match=r"gone\.tif"):
        open_source("s3://scans/gone.tif")
