"""`layers` on drawn pages, whose truth is known."""

import imagecodecs
import numpy as np
import pytest
from drawn_pages import BLACK, BLUE, GREEN, RED, VIOLET, Sheet
from pictures import force_plan, save
from scipy import ndimage

import streamseg as ss
from streamseg.documents import survey

LAKE = (150, 195, 230)


def busy_sheet(seed=0, lake=LAKE):
    sheet = Sheet((700, 900), seed=seed)
    sheet.show_through().spots(2, (60, 100), 0.25, 18).spots(20, (3, 7), 0.22, 2.2)
    sheet.text(BLACK, (30, 30, 320, 820)).solid(BLACK, (340, 520, 430, 860))
    sheet.text(RED, (340, 30, 440, 420), 26).solid(lake, (480, 50, 660, 330), oval=True)
    sheet.line(GREEN, [(20, 455), (880, 455)]).line(GREEN, [(470, 20), (500, 680)])
    return sheet.stamp(VIOLET, (570, 700), 28)


def grey(pixels):
    return np.rint(pixels @ [0.3, 0.59, 0.11]).astype(np.uint8)


def labels_of(pixels, **options):
    return np.asarray(ss.layers(pixels, **options).labels)


def iou(found, truth):
    return (found & truth).sum() / (found | truth).sum()


def assert_layers_match(labels, truth):
    """Each true class has a class of its own with an IoU of 0.8, and there is no other."""
    matched = {true: np.bincount(labels[truth == true]).argmax() for true in np.unique(truth)}
    assert sorted(matched.values()) == np.unique(labels).tolist()
    assert all(matched.get(fixed, fixed) == fixed for fixed in (0, 255))
    scores = {true: iou(labels == label, truth == true) for true, label in matched.items()}
    assert min(scores.values()) >= 0.8, scores


@pytest.mark.parametrize(
    ("seed", "blur", "noise"), [(0, 0, 0), (1, 0.6, 2), (2, 0.8, 6), (3, 1, 3)]
)
def test_every_ink_of_a_soiled_page_gets_its_layer_and_name(seed, blur, noise):
    sheet = busy_sheet(seed)
    assert (sheet.truth == 5).mean() < 0.001  # the stamp
    result = ss.layers(sheet.scan(blur, noise))
    assert_layers_match(np.asarray(result.labels), sheet.truth)
    names = {entry.name for entry in result.classes}
    assert names == {"paper", "black", "red", "blue fill", "green", "violet"}
    assert result.flags == ()


def test_compression_adds_no_ink():
    sheet = busy_sheet()
    pixels = imagecodecs.jpeg8_decode(imagecodecs.jpeg8_encode(sheet.scan(), level=85))
    assert_layers_match(labels_of(pixels), sheet.truth)


def test_a_thin_line_stays_whole_and_coloured_across_text():
    sheet = Sheet((400, 500)).text(BLACK, (20, 20, 380, 480)).line(RED, [(10, 30), (490, 370)])
    labels = labels_of(sheet.scan(blur=0.6))
    parts, _ = ndimage.label(labels == 2, np.ones((3, 3)))
    assert np.bincount(parts[parts > 0]).max() > 0.95 * (sheet.truth == 2).sum()


@pytest.mark.parametrize("zoom", [2, 4])
def test_higher_resolutions_give_the_same_layers(zoom):
    small = Sheet((300, 400)).show_through().text(BLACK, (20, 20, 150, 380))
    small.text(BLUE, (150, 20, 220, 380)).solid(BLACK, (230, 40, 280, 300))
    sheet = Sheet((300 * zoom, 400 * zoom))
    sheet.pixels = small.pixels.repeat(zoom, 0).repeat(zoom, 1)
    truth = small.truth.repeat(zoom, 0).repeat(zoom, 1)
    assert_layers_match(labels_of(sheet.scan(blur=0.9 * zoom)), truth)


def test_a_coarse_survey_still_finds_paper_and_inks(monkeypatch):
    monkeypatch.setattr(survey, "MOST_CELLS", 400)  # as on a huge sheet
    sheet = Sheet((900, 1200)).spots(3, (60, 100), 0.2, 18).text(BLACK, (30, 30, 400, 1100))
    sheet.text(RED, (420, 30, 860, 500)).solid(BLUE, (450, 650, 820, 1080))
    assert_layers_match(labels_of(sheet.scan()), sheet.truth)


@pytest.mark.parametrize("shape", [(1, 1), (3, 700), (9, 9), (500, 700)])
@pytest.mark.parametrize("noise", [0, 8])
def test_a_blank_page_has_no_ink(shape, noise):
    result = ss.layers(Sheet(shape).scan(noise=noise, falloff=0.3 * (min(shape) > 99)))
    assert not np.asarray(result.labels).any()
    assert [entry.name for entry in result.classes] == ["paper"]


def test_stains_foxing_and_show_through_alone_are_no_ink():
    sheet = Sheet().spots(3, (40, 110), 0.3, 12).spots(40, (2, 7), 0.25, 1.8).show_through(0.15)
    assert not labels_of(sheet.scan()).any()


@pytest.mark.parametrize("bed", [15, 80, 254])
def test_the_bed_is_outside(bed):
    sheet, margins = busy_sheet(), [(60, 37), (45, 400)]
    pixels = np.pad(sheet.scan(), [*margins, (0, 0)], constant_values=bed)
    assert_layers_match(labels_of(pixels), np.pad(sheet.truth, margins, constant_values=255))


def test_a_small_blank_page_on_a_black_bed_is_no_negative():
    result = ss.layers(np.pad(grey(Sheet((300, 200)).scan()), 250, constant_values=12))
    assert result.flags == ("blank",)
    assert iou(np.asarray(result.labels) == 0, np.pad(np.ones((300, 200), bool), 250)) > 0.97


def test_solids_that_run_off_the_page_are_ink():
    sheet = Sheet().text(BLACK, (130, 30, 400, 800)).solid(BLACK, (30, 0, 110, 900))
    sheet.solid(BLUE, (420, 300, 700, 900))
    assert_layers_match(labels_of(sheet.scan()), sheet.truth)


def test_grey_pages_and_their_negatives():
    sheet = busy_sheet(lake=(100, 150, 210))  # The lake, 3, is a fill.
    pixels = grey(sheet.scan())
    positive, negative = ss.layers(pixels), ss.layers(255 - pixels)
    assert (positive.flags, negative.flags) == ((), ("negative",))
    for result in (positive, negative):
        assert_layers_match(np.uint8(result.mask), np.uint8(np.isin(sheet.truth, (1, 2, 4, 5))))
    assert ss.layers(255 - pixels, polarity="positive").flags == ()
    assert ss.layers(pixels, method=positive.model, polarity="negative").flags == ("negative",)


def test_invalid_pixels_are_outside_and_do_not_count():
    sheet = busy_sheet()
    pixels, hole = sheet.scan(), np.s_[100:203, 301:555]
    pixels[hole], sheet.truth[hole] = (255, 0, 255), 255
    hidden = np.repeat(sheet.truth[..., None] == 255, 3, axis=2)
    labels = labels_of(np.ma.masked_array(pixels, hidden))
    assert_layers_match(labels, sheet.truth)
    assert (labels[hole] == 255).all()
    assert (labels_of(np.ma.masked_array(pixels, True)) == 255).all()


@pytest.mark.parametrize("channels", [2, 5, 8])
def test_any_number_of_channels(channels):
    sheet = Sheet((200, 300)).text(BLACK, (20, 20, 180, 280))
    assert_layers_match(labels_of(sheet.scan()[..., np.arange(channels) % 3]), sheet.truth)


@pytest.mark.parametrize(
    ("blur", "cells"), [(0.8, 1 << 18), (2.5, 1 << 18), (6, 1 << 18), (1, 900)]
)
def test_no_tiling_or_container_changes_a_label(blur, cells, monkeypatch, tmp_path):
    monkeypatch.setattr(survey, "MOST_CELLS", cells)
    sheet = (
        Sheet((481, 609)).text(BLACK, (0, 0, 300, 700), 110, 5).text(RED, (290, 0, 490, 700), 90, 4)
    )
    pixels = np.pad(
        np.tile(sheet.scan(blur, 2), (2, 2, 1)), [(32, 0), (64, 0), (0, 0)], constant_values=20
    )
    expected = labels_of(pixels, workers=1)
    assert {0, 1, 2, 255} <= set(np.unique(expected))
    deep = save(tmp_path / "deep.tif", pixels * np.uint16(257), tile=(48, 80))
    np.testing.assert_array_equal(labels_of(deep, memory="450MB"), expected)
    for panel, run, workers in [(512, 1, 3), (1024, 3, 1), (2048, 2, 2)]:
        force_plan(monkeypatch, panel=panel, run=run, workers=workers)
        np.testing.assert_array_equal(labels_of(pixels), expected)


def test_flatten_lets_clustering_see_through_the_light(monkeypatch):
    sheet = Sheet((300, 400)).text(BLACK, (20, 20, 280, 380))
    pixels, method = sheet.scan(blur=0.3, falloff=0.8), ss.IC(frame=1, threshold=80, max_clusters=2)
    assert iou(np.asarray(ss.segment(pixels, method=method).labels) == 1, sheet.truth == 1) < 0.7
    result = ss.segment(pixels, method=method, flatten=True)
    assert iou(np.asarray(result.labels) == 1, sheet.truth == 1) > 0.8
    model = ss.fit([pixels], method=method, flatten=True)
    assert model == result.model
    again = np.asarray(ss.segment(pixels, method=model).labels)  # The model asks for flattening.
    assert iou(again == 1, sheet.truth == 1) > 0.8
    force_plan(monkeypatch, tile=(32, 48), band=32, panel=96)
    np.testing.assert_array_equal(
        ss.segment(pixels, method=method, flatten=True).labels, result.labels
    )
