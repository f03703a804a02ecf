"""Small images on an HTTP server and in an S3 bucket, both on loopback."""

import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import fsspec
import numpy as np
import pytest
import tifffile
import zarr
from source_files import encoded, picture

RGB = picture(200, 300)
SPARSE = RGB * (np.arange(300) >= 100)[:, None]  # Its first chunks are not stored.
NAMES = ["a.tif", "a.png", "a.zarr", "sharded.zarr", "plain"]


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    served = tmp_path_factory.mktemp("served")
    tifffile.imwrite(served / "a.tif", RGB, tile=(64, 64), compression="zlib")
    (served / "a.png").write_bytes(encoded(RGB, "PNG"))
    zarr.create_array(served / "a.zarr", data=RGB, chunks=(128, 128, 3))
    zarr.create_array(served / "sharded.zarr", data=RGB, chunks=(64, 64, 3), shards=(128, 256, 3))
    zarr.create_array(served / "plain", data=RGB, zarr_format=2)
    zarr.create_array(served / "sparse.zarr", data=SPARSE, chunks=(100, 100, 3), zarr_format=2)
    return served


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path, fault = (
            self.server.served / self.path.lstrip("/").partition("?")[0],
            self.server.fault,
        )
        if fault == "any path" and not path.is_file():
            path = self.server.served / "a.tif"
        if fault == "hides missing" and not path.is_file():
            return self.send_error(403)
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
def server(served):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.served, server.fault = served, None
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def bucket(served, monkeypatch):
    moto = pytest.importorskip("moto.server").ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    moto.start()
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    endpoint = f"http://127.0.0.1:{moto.get_host_and_port()[1]}"
    account = {"key": "dummy", "secret": "dummy", "endpoint_url": endpoint}
    monkeypatch.setitem(fsspec.config.conf, "s3", account)
    s3 = fsspec.filesystem("s3")
    s3.makedirs("scans", exist_ok=True)  # moto keeps its buckets for the whole process.
    s3.put(f"{served}/", "scans", recursive=True)
    yield s3
    moto.stop()
