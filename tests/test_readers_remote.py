"""Inputs by URL, from servers on loopback."""

import pickle

import pytest
import s3fs
from numpy.testing import assert_array_equal
from servers import NAMES, RGB, SPARSE
from source_files import pixels_of

import streamseg as ss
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


@pytest.mark.parametrize(
    ("name", "expected"), [("plain", RGB), ("sparse.zarr", SPARSE), ("a.tif", RGB)]
)
def test_a_store_that_forbids_missing_keys(server, name, expected):
    server.fault = "hides missing"
    assert_array_equal(pixels_of(f"{server.url}/{name}"), expected)


def test_a_bucket_that_may_not_be_listed(bucket, monkeypatch):
    call = s3fs.S3FileSystem._call_s3

    async def restricted(filesystem, method, *arguments, **options):
        try:
            if method != "list_objects_v2":
                return await call(filesystem, method, *arguments, **options)
        except FileNotFoundError:
            pass
        raise PermissionError("Access Denied")

    async def unlistable(*_, **__):
        raise PermissionError("Access Denied")

    monkeypatch.setattr(s3fs.S3FileSystem, "_call_s3", restricted)
    monkeypatch.setattr(s3fs.S3FileSystem, "_lsdir", unlistable)
    for name, pixels in {"plain": RGB, "sparse.zarr": SPARSE}.items():
        assert_array_equal(ss.segment(f"s3://scans/{name}").labels, ss.segment(pixels).labels)
    assert open_source("s3://scans/a.tif").header.shape == RGB.shape[:2]


def test_a_server_that_answers_every_path(server):
    server.fault = "any path"
    assert_array_equal(pixels_of(f"{server.url}/a.tif"), RGB)
