"""PNM, WebP, AVIF, JPEG XL, GIF and BMP, against the pixels that went in and against Pillow."""

import io
import struct
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps
from source_files import encoded, picture, pixels_of, read_all

import streamseg as ss
from streamseg import cli
from streamseg.readers import count_pages, stored

pytestmark = pytest.mark.usefixtures("in_tmp_path")
RGB = picture()
RGBA = np.dstack([RGB, 255 * (RGB[..., 0] > 60).astype(np.uint8)])


def written(content):
    Path("a").write_bytes(content)
    return "a"


@pytest.fixture(autouse=True)
def thin_bands(monkeypatch):
    monkeypatch.setattr(stored, "BAND_BYTES", 5000)


@pytest.mark.parametrize(
    ("format", "mode", "options"),
    [
        *(("PPM", mode, {}) for mode in ("1", "L", "RGB")),
        *(("BMP", mode, {}) for mode in ("1", "L", "P", "RGB")),
        *(("GIF", mode, {}) for mode in ("L", "P")),
        *(
            ("WEBP", mode, {"lossless": lossless})
            for mode in ("RGB", "RGBA")
            for lossless in (0, 1)
        ),
        *(("AVIF", mode, {}) for mode in ("L", "RGB", "RGBA")),
    ],
)
def test_as_pillow_shows_them(format, mode, options):
    content = encoded(RGBA if mode == "RGBA" else RGB, format, mode, **options)
    patch, theirs = (
        read_all(written(content))[1],
        np.asarray(Image.open(io.BytesIO(content)).convert("RGBA")),
    )
    assert_array_equal(np.broadcast_to(patch.pixels, RGB.shape), theirs[..., :3])
    assert_array_equal(True if patch.valid is None else patch.valid, theirs[..., 3] > 0)


@pytest.mark.parametrize("format", ["WEBP", "AVIF"])
def test_orientation(format):
    (exif := Image.Exif())[274] = 6
    content = encoded(RGB, format, exif=exif)
    assert_array_equal(
        pixels_of(written(content)), ImageOps.exif_transpose(Image.open(io.BytesIO(content)))
    )


@pytest.mark.parametrize(("format", "options"), [("GIF", {}), ("WEBP", {"lossless": True})])
def test_frames_are_pages(format, options):
    frames = [RGB // 128 * 255, RGB[::-1] // 128 * 200]
    path = written(
        encoded(
            frames[0], format, save_all=True, append_images=[Image.fromarray(frames[1])], **options
        )
    )
    assert count_pages(path) == 2
    for number, frame in enumerate(frames):
        assert_array_equal(pixels_of(path, page=number + 1), frame)


def test_pnm_with_comments_a_greatest_value_and_two_pictures():
    values = RGB.astype(">u2") * 3
    one = b"P6\n# scanned\n83 61 # size\n1000\n" + values.astype(">u2").tobytes()
    path = written(one + b"P5 83 61 255\n" + RGB[..., 0].tobytes() + b"\n")
    header, patch = read_all(path, page=1)
    assert (header.declared_range, count_pages(path)) == ((0, 1000), 2)
    assert_array_equal(patch.pixels, values)
    assert_array_equal(pixels_of(path, page=2), RGB[..., :1])


def test_pnm_in_plain_text():
    assert pixels_of(written(b"P1\n3 2\n010\n1 0 0\n"))[..., 0].tolist() == [
        [255, 0, 255],
        [0, 255, 255],
    ]
    text = b"P3 83 61 255\n" + " ".join(map(str, RGB.ravel())).encode() + b"\n"
    assert_array_equal(pixels_of(written(text)), RGB)


@pytest.mark.parametrize(
    ("pixels", "options"),
    [
        (RGB, {}),
        (RGB[..., :1], {"usecontainer": True}),
        (RGB * np.uint16(257), {}),
        (RGB[:48, :64], {}),
        (RGB * np.uint16(4), {"bitspersample": 10}),
        (RGB / np.float32(255), {}),
    ],
)
def test_jpeg_xl(pixels, options):
    header, patch = read_all(
        written(imagecodecs.jpegxl_encode(pixels.squeeze().copy(), lossless=True, **options))
    )
    assert_array_equal(patch.pixels, pixels)
    assert "bitspersample" not in options or header.declared_range == (0, 1023)


@pytest.mark.parametrize("channels", [[0, 3], [0, 1, 2, 3]])
def test_jpeg_xl_with_alpha(channels):
    pixels = np.ascontiguousarray(RGBA[..., channels])
    patch = read_all(written(imagecodecs.jpegxl_encode(pixels, lossless=True)))[1]
    assert_array_equal(patch.valid, RGBA[..., 3] > 0)
    assert_array_equal(patch.pixels[patch.valid], pixels[..., :-1][patch.valid])


def bmp_v5(rows, bits, coding=0, masks=(0, 0, 0, 0), palette=b"", height=61):
    info = struct.pack(
        "<IiiHHIIiiII4I",
        124,
        83,
        height,
        1,
        bits,
        coding,
        0,
        11811,
        11811,
        len(palette) // 4,
        0,
        *masks,
    )
    rows = np.pad(rows.reshape(61, -1), ((0, 0), (0, -rows[0].size % 4))).tobytes()
    return (
        b"BM"
        + struct.pack("<III", 0, 0, 138 + len(palette))
        + info.ljust(124, b"\0")
        + palette
        + rows
    )


def test_bmp_with_a_v5_header_and_alpha():
    header, patch = read_all(written(bmp_v5(RGB[::-1, :, ::-1], 24)))
    assert_array_equal(patch.pixels, RGB)
    assert header.metadata.resolution == (300, 300)
    masks = 0xFF, 0xFF00, 0xFF0000, 0xFF000000
    patch = read_all(written(bmp_v5(RGBA, 32, 3, masks, height=-61)))[1]
    assert_array_equal(patch.pixels, RGB)
    assert_array_equal(patch.valid, RGBA[..., 3] > 0)


@pytest.mark.parametrize("bits", [4, 16])
def test_rare_depths_of_bmp(bits):
    rng = np.random.default_rng(bits)
    palette = rng.bytes(64) if bits == 4 else b""
    content = bmp_v5(
        rng.integers(0, 256, (61, -(-83 * bits // 8)), np.uint8), bits, palette=palette
    )
    assert_array_equal(pixels_of(written(content)), Image.open(io.BytesIO(content)).convert("RGB"))


def test_a_folder_names_formats_that_are_not_read_and_counts_other_files(capsys):
    contents = {
        "a.webp": encoded(RGB, "WEBP"),
        "a.wld": b"1\n0\n0\n-1\n0\n0\n",
        "b.heic": b"\0\0\0\x18ftypheic" + bytes(40),
        "c": b"AT&TFORM" + bytes(40),
        "notes.txt": b"notes",
        "more.TXT": b"notes",
        "mets.xml": b"<mets/>",
    }
    Path("in").mkdir()
    for name, content in contents.items():
        Path("in", name).write_bytes(content)
    assert cli.run(["segment", "in", "out"]) == 1
    out, err = capsys.readouterr()
    assert "Passed over as not images: 2 .txt, 1 .xml" in out
    assert "b.heic: HEIC is not read" in err
    assert "c: DjVu is not read" in err


@pytest.mark.parametrize("mode", ["1", "L", "P", "RGB", "RGBA", "CMYK", "YCbCr"])
def test_a_pillow_image_is_as_its_file_would_be(mode):
    image = Image.fromarray(RGBA if mode == "RGBA" else RGB).convert(mode)
    (image.convert("RGB") if mode == "YCbCr" else image).save("a.tif")
    assert_array_equal(ss.segment(image).labels, ss.segment("a.tif").labels)
    assert ss.fit(image) == ss.fit("a.tif")
