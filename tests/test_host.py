"""The program that calls streamseg keeps its own settings."""

import logging
import subprocess
import sys

import numpy as np
import pytest
from pictures import picture, save
from PIL import Image

import streamseg as ss

SCRIPT = """
import logging, os, warnings
import dask.local, numba, rasterio, scipy.ndimage, tifffile, zarr

def settings():
    loggers = [logging.getLogger(name) for name in (None, "rasterio", "tifffile")]
    described = [(list(log.handlers), log.level, log.propagate) for log in loggers]
    ours = [f for f in warnings.filters if f[2].__module__.startswith(("rasterio", "zarr"))]
    return described, ours, rasterio.env.get_gdal_config("GDAL_CACHEMAX"), dict(os.environ)

rasterio.env.set_gdal_config("GDAL_CACHEMAX", 123_456_789)
logging.getLogger("rasterio").setLevel(logging.ERROR)
before = settings()
import streamseg as ss
assert ss.segment("scans", "results", workers=2).done == 3
assert settings() == before, (before, settings())
"""


def test_logging_warning_filters_and_gdals_cache_are_left_as_they_were(tmp_path):
    (scans := tmp_path / "scans").mkdir()
    Image.fromarray(picture(1, (60, 70))).save(scans / "a.png")
    for name in ("b.tif", "c.zarr"):
        save(scans / name, picture(1, (60, 70)))
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_fax_damage_is_found_where_the_host_has_silenced_gdal(tmp_path, caplog):
    path = tmp_path / "fax.tif"
    Image.fromarray(np.random.default_rng(0).random((300, 400)) > 0.9).save(
        path, compression="group4"
    )
    content = path.read_bytes()
    path.write_bytes(content[:2000] + bytes(300) + content[2300:])
    caplog.set_level(logging.ERROR, "rasterio")
    with pytest.raises(ss.InputError, match=r"fax\.tif"):
        ss.segment(path)
