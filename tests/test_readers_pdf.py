"""PDF pages, against the pixels that went in and against Poppler."""

import io
import sys
from pathlib import Path

import numpy as np
import pikepdf
import pytest
import tifffile
from numpy.testing import assert_array_equal
from pdfs import add_page, by_poppler, image_of, saved, scanned
from pictures import run_process
from PIL import Image
from scipy.ndimage import gaussian_filter
from source_files import encoded, picture, pixels_of, read_all, shared_data

import streamseg as ss
from streamseg import cli
from streamseg.geometry import Box
from streamseg.readers import count_pages, open_source, stored

pytestmark = pytest.mark.usefixtures("in_tmp_path")
RGB = picture(121, 183)


def written(content):
    Path("a.pdf").write_bytes(content)
    return "a.pdf"


@pytest.fixture(autouse=True)
def thin_bands(monkeypatch):
    monkeypatch.setattr(stored, "BAND_BYTES", 20_000)


@pytest.mark.parametrize("dpi", [72, 299.7, 600])
@pytest.mark.parametrize(
    ("pixels", "coding"),
    [
        (RGB, "flate"),
        (RGB, "jpeg"),
        (RGB, "jp2"),
        (RGB[..., :1], "raw"),
        (RGB[..., :1], "jp2"),
        (RGB[..., :1] > 99, "flate"),
    ],
)
def test_one_image_gives_its_own_pixels_and_resolution(pixels, coding, dpi):
    header, patch = read_all(written(scanned(pixels, dpi=dpi, coding=coding)), dpi=50)
    expected = Image.open(io.BytesIO(encoded(pixels, "JPEG"))) if coding == "jpeg" else pixels
    assert_array_equal(patch.pixels, pixels * 255 if pixels.dtype == bool else expected)
    assert header.metadata.resolution == (round(dpi),) * 2


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("mirrored", [False, True])
def test_it_is_turned_and_cropped_as_a_viewer_shows_it(turns, mirrored):
    document = pikepdf.new()
    matrix = (-91.5, 0, 0, 60.5, 101.5, 20) if mirrored else (91.5, 0, 0, 60.5, 10, 20)
    hidden = "BT 3 Tr /F 9 Tf 30 40 Td (read by OCR) Tj ET"
    entries = {"Rotate": 90 * turns, "CropBox": [15, 22, 90, 75]}
    add_page(document, (120, 100), [(image_of(document, RGB), matrix)], hidden, **entries)
    expected = np.rot90((RGB[:, ::-1] if mirrored else RGB)[11:-4, 10:160], -turns)
    assert_array_equal(pixels_of(written(saved(document))), expected)
    ss.segment("a.pdf", "out.tif")
    assert_array_equal(tifffile.imread("out.tif"), ss.segment(expected).labels)


def test_a_decode_array_and_a_form_are_followed():
    document = pikepdf.new()
    image = image_of(document, RGB[..., 0], Decode=[1, 0])
    form = document.make_stream(b"q 183 0 0 121 0 0 cm /I Do Q", Subtype=pikepdf.Name.Form)
    form.BBox, form.Resources = [0, 0, 183, 121], {"/XObject": {"/I": image}}
    add_page(document, (91.5, 60.5), [(form, (0.5, 0, 0, 0.5, 0, 0))])
    assert_array_equal(pixels_of(written(saved(document))), ~RGB[..., :1])


def test_strips_are_drawn_at_their_resolution_or_the_one_asked_for():
    document, pixels = pikepdf.new(), picture(120, 180)
    strips = [
        (image_of(document, pixels[n : n + 40]), (90, 0, 0, 20, 0, 40 - n / 2)) for n in (0, 40, 80)
    ]
    add_page(document, (90, 60), strips)
    header, patch = read_all(written(saved(document)))
    assert header.metadata.resolution == (144, 144)
    assert_array_equal(patch.pixels, pixels)
    assert cli.run(["segment", "a.pdf", "out.tif", "--dpi", "72"]) == 0
    assert tifffile.imread("out.tif").shape == (60, 90)
    assert cli.run(["report", "a.pdf", "out.tif", "page.html"]) == 0


def test_what_is_drawn_beside_an_image_is_kept():
    document = pikepdf.new()
    placed = [(image_of(document, RGB[..., 0]), (91.5, 0, 0, 60.5, 0, 0))]
    add_page(document, (91.5, 70.5), placed, "1 0 0 rg 5 62 20 5 re f")
    add_page(document, (72, 72), drawing="0 0 36 72 re f")
    add_page(document, (72, 72))
    stamped, drawn, blank = (pixels_of(written(saved(document)), page=n) for n in (1, 2, 3))
    assert (stamped[8:16, 11:49] == (255, 0, 0)).all()
    assert (drawn.shape, drawn[:, :150].max(), drawn[:, 150:].min()) == ((300, 300, 3), 0, 255)
    assert blank.min() == 255


def test_every_verb_takes_its_pages():
    Path("in").mkdir()
    Path("in/book.pdf").write_bytes(scanned(RGB, RGB[::-1]))
    assert ss.segment("in", "out", workers=2).done == 2
    assert_array_equal(tifffile.imread("out/book-p0002.tif"), ss.segment(RGB[::-1]).labels)
    assert ss.fit("in/book.pdf") == ss.fit([RGB, RGB[::-1]])
    assert ss.info("in/book.pdf")["pages"] == 2
    assert len(ss.regions("out/book-p0002.tif", image="in/book.pdf", image_page=2))
    assert "book.pdf, page 2" in Path(ss.report("in", "out", "page.html")).read_text("utf-8")
    with pytest.raises(ss.UsageError, match="page=1 to 2"):
        ss.layers("in/book.pdf")


def test_a_password_is_needed_only_where_a_viewer_asks_for_it():
    with pikepdf.open(io.BytesIO(scanned(RGB))) as document:
        assert_array_equal(
            pixels_of(written(saved(document, encryption=pikepdf.Encryption("owner", "")))), RGB
        )
        written(saved(document, encryption=pikepdf.Encryption("owner", "user")))
    with pytest.raises(ss.InputError, match=r"a\.pdf: the PDF is encrypted"):
        open_source("a.pdf")


@pytest.mark.parametrize(
    "damage",
    [
        lambda pdf: pdf[: len(pdf) // 2],
        lambda pdf: pdf[:9000] + bytes(50) + pdf[9050:],
        lambda pdf: pdf.replace(b"/I0 Do", b"/I9 Do"),
        lambda pdf: pdf.replace(b"/Contents", b"/Cantents"),
    ],
)
def test_damage_is_an_error(damage):
    with pytest.raises(ss.InputError, match=r"a\.pdf: "):
        pixels_of(written(damage(scanned(RGB))))


@pytest.mark.slow
def test_the_shared_files_agree_with_poppler(monkeypatch):
    monkeypatch.undo()
    paths = sorted(shared_data("pdf").glob("*.pdf"))
    assert len(paths) == 8
    for path, page in [(each, n + 1) for each in paths for n in range(count_pages(each))]:
        with open_source(path, page=page) as source:
            box = Box(0, 0, 3600, 3600) & Box.of(source.header.shape)
            ours, resolution = source.read(box).pixels, source.header.metadata.resolution
        # Poppler resamples even at an image's own size, which would blur one of a few pixels.
        k = max(1, round(100 / min(resolution)))
        window = "-W", k * box.right, "-H", k * box.bottom
        theirs = by_poppler(path, page, np.multiply(resolution, k), *window)[
            k // 2 :: k, k // 2 :: k
        ]
        assert theirs.shape[:2] == pytest.approx(ours.shape[:2], abs=3), path
        common = (Box.of(theirs.shape[:2]) & box).slices
        # Poppler resamples every image, and so may move an edge by a pixel or two.
        difference = gaussian_filter(ours[common] - theirs[common].astype("f4"), (4, 4, 0))
        assert np.abs(difference).mean() < 4, (path, page)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the peak is read from /proc")
def test_a_page_of_35000_pixels_a_side_runs_in_512_mb():
    options = "--method", "akm", "--memory", "512MB"
    result = run_process("segment", shared_data("pdf") / "hugemono.pdf", "out.tif", *options)
    assert (result["height"], result["width"]) == (35000, 35000)
    assert result["peak_memory"] <= result["planned_memory"] <= 512e6
