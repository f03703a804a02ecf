"""Inputs by URL, from servers on loopback."""

import pickle
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import fsspec
import pytest
import tifffile
import zarr
from numpy.testing import assert_array_equal
from source_files import encoded, picture, pixels_of

from streamseg.errors import InputError
from streamseg.geometry import Box
from streamseg.sources import open_source

RGB = picture(200, 300)
NAMES = ["a.tif", "a.png", "a.zarr", "sharded.zarr", "plain"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    tifffile.imwrite(folder / "a.tif", RGB, tile=(64, 64), compression="zlib")
    (folder / "a.png").write_bytes(encoded(RGB, "PNG"))
    zarr.create_array(folder / "a.zarr", data=RGB, chunks=(128, 128, 3))
    zarr.create_array(folder / "sharded.zarr", data=RGB, chunks=(64, 64, 3), shards=(128, 256, 3))
    zarr.create_array(folder / "plain", data=RGB, zarr_format=2)
    return folder


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path, fault = self.server.folder / self.path.lstrip("/"), self.server.fault
        if isinstance(fault, int) or not path.is_file():
            return self.send_error(fault if isinstance(fault, int) else 404)
        data = path.read_bytes()
        wanted = re.fullmatch(r"bytes=(\d*)-(\d*)", self.headers.get("Range", ""))
        if wanted and fault != "no ranges":
            first, last = wanted.groups()
            data = data[int(first) : int(last or len(data)) + 1] if first else data[-int(last) :]
        self.send_response(206 if wanted and fault != "no ranges" else 200)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(data[: len(data) // 2] if fault == "cut" else data)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def server(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.folder, server.fault = folder, None
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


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


@pytest.fixture
def bucket(folder, monkeypatch):
    moto = pytest.importorskip("moto.server").ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    moto.start()
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    endpoint = f"http://127.0.0.1:{moto.get_host_and_port()[1]}"
    account = {"key": "dummy", "secret": "dummy", "endpoint_url": endpoint}
    monkeypatch.setitem(fsspec.config.conf, "s3", account)
    s3 = fsspec.filesystem("s3")
    s3.makedirs("scans", exist_ok=True)  # moto keeps its buckets for the whole process.
    s3.put(f"{folder}/", "scans", recursive=True)
    yield s3
    moto.stop()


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
