import io
import re
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor

import imagecodecs
import numpy as np
import pytest
import source_fuzz
import tifffile
import zarr
from rasterio.shutil import copy
from source_files import encoded, picture, pixels_of, write_tiff

from streamseg.errors import InputError
from streamseg.readers import count_pages, open_source, streams
from streamseg.readers.tiff import reader as tiff

RGB = picture(128, 160)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "page.tif"


def overwrite(path, offset, data):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


def change_tag(path, name, change):
    with tifffile.TiffFile(path, mode="r+") as file:
        tag = file.pages.first.tags[name]
        tag.overwrite(change(tag.value))


def test_truncations_and_flips_are_quiet_errors_within_time_and_memory():
    command = [sys.executable, source_fuzz.__file__, "30"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_truncation_is_found_on_opening(path):
    tifffile.imwrite(path, RGB, tile=(64, 64))
    path.write_bytes(path.read_bytes()[:30_000])
    with pytest.raises(
        InputError, match=r"page.tif: tile 2 \(rows 0–63, columns 128–159\) is trunc"
    ):
        open_source(path)


@pytest.mark.parametrize("compression", ["zlib", "lzw", "zstd", "jpeg"])
def test_a_corrupt_tile_is_named(path, compression):
    tifffile.imwrite(path, RGB, tile=(64, 64), compression=compression)
    with tifffile.TiffFile(path) as file:
        offset, count = file.pages.first.dataoffsets[4], file.pages.first.databytecounts[4]
    overwrite(path, offset + count // 2, b"\xff" * (count - count // 2))
    with pytest.raises(InputError, match=r"page.tif: .*tile 4 \(rows 64–127, columns 64–127\)"):
        pixels_of(path)


@pytest.mark.parametrize("compression", [None, "zlib", "lzw", "packbits", "jpeg"])
@pytest.mark.parametrize("streamed", [False, True])
def test_a_strip_shorter_than_its_pixels(path, monkeypatch, compression, streamed):
    if streamed:
        monkeypatch.setattr(tiff, "LARGE_STRIP_BYTES", 0)
    tifffile.imwrite(path, RGB, rowsperstrip=64, compression=compression)
    change_tag(path, "StripByteCounts", lambda counts: (counts[0], counts[1] // 2))
    with pytest.raises(InputError, match="rows 64–127"):
        pixels_of(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda v: v[:4], "lists 4 of the 6 tiles"),
        (lambda v: (*v[:5], 0), "tile 5 .* never written"),
    ],
)
def test_a_faulty_offset_table(path, change, message):
    tifffile.imwrite(path, RGB, tile=(64, 64))
    change_tag(path, "TileOffsets", change)
    with pytest.raises(InputError, match=message):
        open_source(path)


def test_a_fax_that_ends_early(path):
    path.write_bytes(encoded(RGB, "TIFF", "1", compression="group4"))
    change_tag(path, "StripByteCounts", lambda counts: (counts[0] // 2,))
    with ThreadPoolExecutor(1) as pool, pytest.raises(InputError, match="rows 0–127"):
        pool.submit(pixels_of, path).result()


@pytest.mark.parametrize("compression", ["group3", "group4"])
@pytest.mark.parametrize("height", [128, 2500])
def test_a_fax_whose_end_is_zeroed(path, compression, height):
    path.write_bytes(encoded(picture(height, 160)[..., 0] > 128, "TIFF", compression=compression))
    with tifffile.TiffFile(path) as file:
        offset, count = file.pages.first.dataoffsets[0], file.pages.first.databytecounts[0]
    overwrite(path, offset + count // 2, bytes(count - count // 2))
    with pytest.raises(InputError, match="rows"):
        pixels_of(path)


def test_lost_pages_are_not_passed_over(path):
    with tifffile.TiffWriter(path) as writer:
        writer.write(RGB)
        writer.write(RGB)
    with tifffile.TiffFile(path) as file:
        second = file.pages[1].offset
    path.write_bytes(path.read_bytes()[:second])
    with pytest.raises(InputError, match=r"directory 2 .*truncated"):
        count_pages(path)


@pytest.mark.parametrize("format", ["JPEG", "PNG"])
@pytest.mark.parametrize("filler", [b"\0", b"\xff"])
def test_a_hole_in_the_middle(path, format, filler):
    path.write_bytes(data := encoded(RGB, format))
    overwrite(path, len(data) // 2, filler * 1024)
    with pytest.raises(InputError, match="rows"):
        pixels_of(path)


@pytest.mark.parametrize("side", [1 << 31, 1_000_000])
@pytest.mark.parametrize("compression", [1, 5, 8])
def test_absurd_sizes_are_refused_on_opening(path, side, compression):
    write_tiff(path, (side, side), [bytes(100)], compression=compression)
    with pytest.raises(InputError, match=r"limits|cannot hold|too short"):
        open_source(path)


def test_absurd_sizes_in_other_formats(path, tmp_path):
    png = bytearray(encoded(RGB, "PNG"))
    png[16:24] = (900_000).to_bytes(4) * 2
    png[29:33] = zlib.crc32(png[12:29]).to_bytes(4)
    jpeg = bytearray(encoded(RGB, "JPEG"))
    size = jpeg.index(b"\xff\xc0") + 5
    jpeg[size : size + 4] = (65_000).to_bytes(2) * 2
    for data in (png, jpeg):
        path.write_bytes(data)
        with pytest.raises(InputError, match="cannot hold"):
            open_source(path)
    zarr.create_array(tmp_path / "a.zarr", shape=(10**9, 10**9), chunks=(512, 512), dtype="u1")
    with pytest.raises(InputError, match="limits"):
        open_source(tmp_path / "a.zarr")


@pytest.mark.parametrize(
    ("decode", "encode"),
    [
        (streams.lzw, imagecodecs.lzw_encode),
        (streams.packbits, imagecodecs.packbits_encode),
        (streams.inflate, zlib.compress),
    ],
)
def test_streams_pause_anywhere(monkeypatch, decode, encode):
    rng = np.random.default_rng(0)
    for _ in range(25):
        monkeypatch.setattr(streams, "BLOCK_BYTES", int(rng.integers(1, 9000)))
        values = rng.integers(0, rng.choice([1, 3, 256]), rng.integers(1, 30_000), np.uint8)
        data = values.repeat(rng.integers(1, rng.choice([2, 40]), len(values))).tobytes()
        coded, size = io.BytesIO(encode(data)), int(rng.integers(1, 20_000))
        assert b"".join(decode(iter(lambda: coded.read(size), b""))) == data  # noqa: B023


@pytest.mark.parametrize("driver_options", [{"blockxsize": 32}, {"tileparts": "resolutions"}])
@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_a_jpeg_2000_cut_between_its_parts(tmp_path, driver_options):
    tifffile.imwrite(tmp_path / "a.tif", picture(100, 130))
    options = {"codec": "J2K", "resolutions": 3, "progression": "RPCL", "quality": 100}
    copy(tmp_path / "a.tif", path := tmp_path / "a.j2k", "JP2OpenJPEG", **options, **driver_options)
    data, whole = path.read_bytes(), pixels_of(path)
    starts = [found.start() for found in re.finditer(b"\xff\x90\0\x0a", data)]
    assert len(starts) > 2
    for start in starts:
        for ending in (b"", b"\xff\xd9"):
            path.write_bytes(data[:start] + ending)
            with pytest.raises(InputError, match=r"a\.j2k"):
                pixels_of(path)
    path.write_bytes(data + bytes(5))
    assert (pixels_of(path) == whole).all()
