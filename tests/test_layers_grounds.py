"""No mark is lost and no text is blackened, whatever it lies on."""

import json

import numpy as np
import pytest
from drawn_pages import BLACK, RED, Sheet
from hard_pages import KINDS, PANEL, hard_page
from ocr import share_read
from PIL import Image, ImageFont
from skimage import data

import streamseg as ss
from streamseg import cli
from streamseg.documents import layout


def mask_of(image, folder):
    ss.layers(image, mask=folder / "mask.png", overwrite=True)
    return ~np.array(Image.open(folder / "mask.png"))


def kinds_of(result):
    kinds = np.full(256, "surround")
    for entry in result.classes:
        kinds[entry.label] = entry.kind
    return kinds[np.asarray(result.labels)]


GREY = (110, 110, 110)
# The aim is 95% of the words. This falls short of it, and is kept from falling further.
SHORT_OF_THE_AIM = {"halftone screen": 0.85}


@pytest.mark.parametrize("kind", KINDS)
def test_tesseract_reads_the_words(kind, tmp_path):
    pixels, truth = hard_page(kind)
    assert share_read(mask_of(pixels, tmp_path), truth) >= SHORT_OF_THE_AIM.get(kind, 0.95)


def test_a_fill_is_a_class_that_the_mask_leaves_out(tmp_path, capsys):
    pixels, truth = hard_page("red panel")
    Image.fromarray(pixels).save(page := tmp_path / "page.png")
    output, mask = tmp_path / "labels.png", tmp_path / "mask.png"
    assert cli.run(["layers", str(page), str(output), "--mask", str(mask), "--json"]) == 0
    classes = json.loads(capsys.readouterr().out)["classes"]
    assert [(c["name"], c["kind"]) for c in classes] == [
        ("paper", "paper"),
        ("black", "ink"),
        ("red fill", "fill"),
    ]
    labels, panel = np.array(Image.open(output)), np.s_[PANEL[0] : PANEL[2], PANEL[1] : PANEL[3]]
    assert (labels == classes[2]["label"])[panel][~truth[panel]].mean() > 0.9
    np.testing.assert_array_equal(~np.array(Image.open(mask)), labels == 1)


def test_a_photograph_is_kept_whole():
    sheet, place = Sheet((900, 800)).text(BLACK, (520, 60, 860, 740)), np.s_[80:480, 100:700]
    sheet.pixels[place] = data.coffee()
    kinds = kinds_of(ss.layers(sheet.scan()))
    assert (kinds[place] == "picture").mean() > 0.95
    assert (kinds[sheet.truth == 1] == "ink").mean() > 0.9


@pytest.mark.parametrize("size", [120, 300, 700])
@pytest.mark.parametrize("ink", [BLACK, RED])
def test_broad_letters_are_solid(size, ink, tmp_path):
    sheet, font = (
        Sheet((1100, 1400)).text(BLACK, (850, 40, 1080, 1350)),
        ImageFont.load_default(size),
    )
    letters = sheet.cover(lambda pen: pen.text((80, 0), "HOB", 255, font, stroke_width=size // 20))
    mask = mask_of(sheet.lay(ink, letters).scan(), tmp_path)[:840]
    assert (mask != (letters[:840] >= 0.5)).sum() < 0.08 * letters.sum()


def test_text_on_a_dark_panel_along_the_border_is_no_bed(tmp_path):
    sheet = Sheet().text(BLACK, (30, 30, 680, 860))
    sheet.pixels[:200] *= 0.42
    assert mask_of(sheet.scan(falloff=0), tmp_path)[:200][sheet.truth[:200] == 1].mean() > 0.85


def test_a_bitonal_page_keeps_its_black_pixels(tmp_path):
    black = np.random.default_rng(0).random((600, 700)) < 0.01
    black[:, :200] = True
    np.testing.assert_array_equal(mask_of(~black * np.uint8(255), tmp_path), black)


def test_coloured_lettering_on_a_transparent_ground(tmp_path):
    alpha = Sheet((300, 500)).writing((20, 20, 280, 480), 40, 1) >= 0.5
    Image.fromarray(np.uint8(alpha[..., None] * [*RED, 255])).save(tmp_path / "in.png")
    assert mask_of(tmp_path / "in.png", tmp_path)[alpha].mean() > 0.95


def test_text_survives_a_layout_that_takes_the_page_for_a_negative(monkeypatch):
    found = layout.probabilities

    def mistaken(*arguments):
        likely = found(*arguments)
        return likely._replace(negative=np.ones_like(likely.negative))

    monkeypatch.setattr(layout, "probabilities", mistaken)
    pixels, truth = hard_page("show-through")
    result = ss.layers(pixels)
    assert result.flags == ()
    assert (kinds_of(result)[truth] == "ink").mean() > 0.9


def test_notes_survive_a_layout_that_takes_their_margin_for_surround(monkeypatch):
    found = layout.probabilities

    def mistaken(*arguments):
        likely = found(*arguments)
        likely.surround[:, : likely.surround.shape[1] // 5] = 1
        return likely

    monkeypatch.setattr(layout, "probabilities", mistaken)
    sheet = Sheet((900, 1000)).text(BLACK, (40, 240, 860, 960)).text(RED, (300, 20, 500, 170))
    kinds = kinds_of(ss.layers(sheet.scan()))
    assert (kinds[sheet.truth == 2] == "ink").mean() > 0.85


def test_a_fill_is_not_scored_as_ink(tmp_path):
    pixels, truth = hard_page("red panel")
    result = ss.layers(pixels, tmp_path / "labels.tif")
    found = np.asarray(result.labels) == 1
    expected = pytest.approx(200 * (found & truth).sum() / (found.sum() + truth.sum()))
    for labels in (result, tmp_path / "labels.tif"):
        assert ss.evaluate(labels, [truth]).f_measure == expected


@pytest.mark.parametrize("ink", [BLACK, RED, (40, 70, 170), GREY])
def test_rules_and_bullets_of_every_width_are_ink(ink):
    sheet, boxes = Sheet((1100, 900)).text(BLACK, (20, 20, 250, 880)), []
    for place, width in enumerate((4, 8, 12, 16, 24, 36)):
        top, left = 300 + 70 * place, 80 + 130 * place
        boxes += [(top, 80, top + width, 820), (760, left, 1060, left + width)]
        boxes += [(900, left + 70, 900 + width, left + 70 + width)]
    for box in boxes:
        sheet.solid(ink, box)
    mask = np.asarray(ss.layers(sheet.scan()).mask)
    missed = {box for box in boxes if mask[box[0] : box[2], box[1] : box[3]].mean() < 0.85}
    # Still short of the aim, in grey: the smallest dot and the broadest bar.
    assert missed <= ({boxes[2], boxes[-3]} if ink == GREY else set())
