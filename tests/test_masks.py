"""The 1-bit files of `layers`, read back with Pillow."""

import json
import shutil
import subprocess

import numpy as np
import pytest
import rasterio
import tifffile
from drawn_inks import page_of
from drawn_pages import BLACK, RED, Sheet
from pictures import save
from PIL import Image, ImageFont

import streamseg as ss
from streamseg import cli
from streamseg.writers import bitonal

GROUP_4 = 4


@pytest.fixture
def page(tmp_path):
    sheet = Sheet((530, 601)).text(BLACK, (20, 20, 400, 600)).text(RED, (420, 20, 530, 600))
    return save(tmp_path / "page.tif", sheet.scan(), resolution=(400, 200), resolutionunit="inch")


def ink_of(path):
    with Image.open(path) as picture:
        assert picture.mode == "1"
        assert picture.info["dpi"] == pytest.approx((400, 200), abs=0.02)
        return ~np.asarray(picture)


@pytest.mark.parametrize("name", ["mask.tif", "mask.png"])
def test_a_mask_is_all_ink_in_black_at_the_true_resolution(page, name, monkeypatch):
    monkeypatch.setattr(bitonal, "STRIP_PIXELS", 50_000)
    labels = np.asarray(ss.layers(page, mask=page.with_name(name)).labels)
    np.testing.assert_array_equal(ink_of(page.with_name(name)), labels > 0)
    if name == "mask.tif":
        with tifffile.TiffFile(page.with_name(name)) as file:
            first = file.pages.first
            assert (first.compression, first.is_tiled) == (GROUP_4, False)


def test_a_tiff_mask_keeps_the_georeferencing_and_its_paper_is_nodata(page):
    page.with_suffix(".tfw").write_text("2\n0\n0\n-2\n401\n899\n")
    labels = ss.layers(page, mask=page.with_name("mask.tif")).labels
    with rasterio.open(page.with_name("mask.tif")) as mask:
        assert mask.transform == rasterio.Affine(2, 0, 400, 0, -2, 900)
        np.testing.assert_array_equal(mask.read_masks(1) > 0, np.asarray(labels) > 0)


@pytest.mark.parametrize(
    ("inks", "labels"), [("red", [2]), ([1], [1]), ("2,black", [1, 2]), ("blue", [])]
)
def test_chosen_inks(page, inks, labels):
    result = ss.layers(page, mask=page.with_name("mask.png"), mask_inks=inks)
    np.testing.assert_array_equal(
        ink_of(page.with_name("mask.png")), np.isin(result.labels, labels)
    )


def test_a_missing_ink_is_flagged(page):
    result = ss.layers(page, mask=page.with_name("mask.png"), mask_inks="red,blue")
    assert result.flags == ("no blue for the mask",)


def test_the_mask_of_an_ink_goes_on_under_another(tmp_path):
    page = page_of("stamp", 0)
    result = ss.layers(page.pixels, mask=tmp_path / "{ink}.png")
    masks = [~np.array(Image.open(tmp_path / f"{name}.png")) for name in page.masks]
    crossings = np.sum(list(page.masks.values()), axis=0) > 1
    assert (np.sum(masks, axis=0) > 1)[crossings].mean() > 0.7
    np.testing.assert_array_equal(np.any(masks, axis=0), result.labels != 0)


def no_work(*_):
    pytest.fail("The refusal should come before the work.")


@pytest.mark.parametrize("name", ["ink.tif", "{ink}.tif"])
def test_a_mask_that_cannot_be_written_is_refused_at_once(page, name):
    with pytest.raises(ss.OutputError, match=r"page\.tif is not a folder"):
        mask = page.with_name("other") / "page.tif" / name
        mask.parent.parent.mkdir()
        mask.parent.touch()
        ss.layers(page, page.with_name("layers.tif"), mask=mask, progress=no_work)


def test_the_input_may_be_named_like_the_mask_of_an_ink_that_it_lacks(page):
    scan = page.rename(page.with_name("green.tif"))
    ss.layers(scan, page.with_name("layers.tif"), mask=page.with_name("{ink}.tif"))
    assert page.with_name("red.tif").exists()


def test_one_mask_for_each_ink_from_the_command_line(page, capsys):
    output, mask = page.with_name("layers.tif"), page.with_name("{ink}.tif")
    assert cli.run(["layers", str(page), str(output), "--mask", str(mask), "--json"]) == 0
    classes = json.loads(capsys.readouterr().out)["classes"]
    assert {path.stem for path in page.parent.iterdir()} == {"page", "layers", "black", "red"}
    for entry in classes[1:]:
        expected = tifffile.imread(output) == entry["label"]
        np.testing.assert_array_equal(ink_of(page.with_name(f"{entry['name']}.tif")), expected)


@pytest.mark.parametrize("name", ["red.tif", "{ink}.tif"])
def test_a_mask_replaces_nothing_unasked(page, name):
    page.with_name("red.tif").write_text("mine")
    with pytest.raises(ss.UsageError, match="overwrite=True"):
        ss.layers(page, page.with_name("layers.tif"), mask=page.with_name(name), progress=no_work)
    assert {path.name for path in page.parent.iterdir()} == {"page.tif", "red.tif"}
    assert page.with_name("red.tif").read_text() == "mine"
    ss.layers(page, page.with_name("layers.tif"), mask=page.with_name(name), overwrite=True)
    assert ink_of(page.with_name("red.tif")).any()


@pytest.mark.parametrize(
    ("mask", "inks", "message"),
    [
        ("page.tif", None, "would change"),
        ("red.tif", None, "two outputs"),
        ("{ink}.tif", None, "would change"),
        ("mask.jpg", None, "ends in .tif or .png"),
        ("mask.tif", "rde", "no ink is called 'rde'"),
    ],
)
def test_wrong_calls(page, mask, inks, message):
    with pytest.raises(ss.UsageError, match=message):
        output = page.with_name("red.tif")
        ss.layers(page, output, mask=page.with_name(mask), mask_inks=inks, overwrite=True)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("tesseract"), reason="Tesseract is not installed")
@pytest.mark.parametrize("name", ["mask.tif", "mask.png"])
def test_tesseract_reads_a_mask(name, tmp_path):
    words, sheet = "Latest news from the harbour", Sheet((200, 700)).show_through()
    sheet.lay(
        BLACK, sheet.cover(lambda pen: pen.text((30, 70), words, 255, ImageFont.load_default(44)))
    )
    ss.layers(sheet.scan(), mask=tmp_path / name)
    read = subprocess.run(["tesseract", tmp_path / name, "-"], capture_output=True, text=True)
    assert words in read.stdout
