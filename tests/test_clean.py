"""What a cleaned page looks like, on drawn pages whose truth is known."""

import drawn_inks
import numpy as np
import pytest
from drawn_pages import BLACK, BLUE, RED, Sheet
from hard_pages import PANEL, hard_page
from ocr import tesseract, words_of
from pictures import force_plan, save
from scipy import ndimage

import streamseg as ss
from streamseg import cli
from streamseg.documents import layout

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def far_from(mask, pixels=5):
    return ~ndimage.maximum_filter(mask, 2 * pixels + 1)


def median(pixels, where):
    return np.median(pixels[where], axis=0)


@pytest.mark.parametrize("kind", ["hard shadow", "show-through", "dark edge", "negative"])
def test_paper_turns_white_and_the_strokes_stay(kind):
    scan, ink = hard_page(kind)
    page = ss.clean(scan).pixels
    assert page.shape == scan.shape
    assert (page[far_from(ink)] == 255).mean() > 0.995
    assert (page[ink].mean(axis=1) < 160).mean() > 0.98


@pytest.mark.parametrize("paper", [(238, 230, 208), (200, 170, 125)], ids=["cream", "brown"])
def test_strokes_keep_their_colour_and_their_soft_edges(paper):
    sheet = Sheet((520, 640), paper).text(BLACK, (20, 20, 260, 600), 40, 2)
    sheet.text(RED, (270, 20, 390, 600), 40, 2).text(BLUE, (400, 20, 520, 600), 40, 2)
    scan = sheet.scan(falloff=0)
    page = ss.clean(scan).pixels
    for number, tolerance in [(1, 8), (2, 60), (3, 85)]:  # A colour lightens with its paper.
        core = ndimage.binary_erosion(sheet.truth == number, iterations=2)
        assert np.abs(median(page, core) - median(scan, core)).max() < tolerance
    black = sheet.truth == 1
    rim = ndimage.binary_dilation(black) & ~ndimage.binary_erosion(black)
    assert np.corrcoef(page[rim][:, 1], scan[rim][:, 1])[0, 1] > 0.95
    assert ((page[rim][:, 1] > 50) & (page[rim][:, 1] < 240)).mean() > 0.7


@pytest.mark.parametrize("ink", [BLACK, RED])
def test_a_bullet_is_solid(ink):
    sheet = Sheet((400, 500)).text(BLACK, (100, 20, 400, 480))
    page = ss.clean(sheet.solid(ink, (30, 40, 50, 60), oval=True).scan()).pixels
    assert page[34:46, 44:56, 1].max() < 80


@pytest.mark.parametrize(("kind", "colour"), [("grey panel", 115), ("red panel", (217, 77, 77))])
def test_a_fill_keeps_its_tone_all_over(kind, colour):
    scan, ink = hard_page(kind)
    top, left, bottom, right = PANEL
    inside = np.s_[top + 6 : bottom - 6, left + 6 : right - 6]
    bare = ss.clean(scan).pixels[inside][far_from(ink)[inside]]
    assert np.quantile(np.abs(bare - np.float32(colour)).max(axis=1), 0.999) < 30


def test_a_fill_that_the_layout_finds_only_in_part_is_kept_whole(monkeypatch):
    tinted = layout.tinted

    def in_part(*arguments):
        fill = tinted(*arguments)
        fill[:, fill.shape[1] // 2 :] = False
        return fill

    scan, _ = hard_page("red panel")
    whole = ss.clean(scan).pixels
    monkeypatch.setattr(layout, "tinted", in_part)
    assert (np.abs(ss.clean(scan).pixels - whole.astype(int)) > 20).mean() < 0.002


def test_highlighter_stays_unless_it_is_dropped():
    scan, ink = hard_page("highlighter")
    lines = [np.s_[54 + 56 * line : 84 + 56 * line, 90:790] for line in (1, 4, 7)]
    kept, dropped = ss.clean(scan).pixels, ss.clean(scan, drop="yellow fill,pink fill").pixels
    for page, coloured in [(kept, [True] * 3), (dropped, [False, True, False])]:
        shares = [(np.ptp(page[at], axis=2) > 60)[far_from(ink, 2)[at]].mean() for at in lines]
        assert shares == pytest.approx(np.float32(coloured), abs=0.02)
        assert (page[ink].mean(axis=1) < 160).mean() > 0.98


def test_a_picture_keeps_its_tones():
    sheet = Sheet((900, 800), (250, 250, 250)).text(BLACK, (640, 40, 880, 760))
    noise = np.random.default_rng(0).normal(size=(560, 700, 4))
    waves = sum(ndimage.gaussian_filter(noise, (s, s, 0)) * s**1.5 for s in (2, 8, 32))
    colours = waves[..., :1] + 0.4 * waves[..., 1:]
    sheet.pixels[40:600, 50:750] = np.clip(120 + 45 * colours / colours.std(), 5, 235)
    scan, inside = sheet.scan(falloff=0), np.s_[50:590, 60:740]
    assert np.quantile(np.abs(ss.clean(scan).pixels - scan.astype(int))[inside], 0.999) < 16


@pytest.mark.parametrize(("kind", "place"), [("stamp", 1), ("ruling", 0), ("map", 0)])
def test_a_dropped_ink_leaves_the_page_as_if_it_had_never_been_there(kind, place, monkeypatch):
    drawn, draw = drawn_inks.page_of(kind, 1), drawn_inks.KINDS[kind]
    name = list(drawn.masks)[place]
    monkeypatch.setitem(
        drawn_inks.KINDS, kind, lambda random: draw(random) | {name: np.zeros_like(drawn.strokes)}
    )
    without = drawn_inks.page_of(kind, 1)
    page, expected = ss.clean(drawn.pixels, drop=name).pixels, ss.clean(without.pixels).pixels
    error = np.abs(page - expected.astype(int)).max(axis=2)
    assert (error[drawn.masks[name] & ~without.strokes] > 60).mean() < 0.02
    assert (error[drawn.masks[name] & without.strokes] > 80).mean() < 0.05


def test_an_ink_is_dropped_by_name_or_by_label():
    scan = Sheet((300, 500)).text(BLACK, (20, 20, 200, 480)).text(RED, (210, 20, 300, 480)).scan()
    by_name = ss.clean(scan, drop="red")
    assert (by_name.pixels[:200] < 128).any() and (by_name.pixels[205:] == 255).all()
    np.testing.assert_array_equal(ss.clean(scan, drop=[2]).pixels, by_name.pixels)
    absent = ss.clean(scan, drop="green")
    assert "no green to drop" in absent.flags
    np.testing.assert_array_equal(absent.pixels, ss.clean(scan).pixels)


def test_grey_is_the_luma_of_the_page_in_colour():
    scan = drawn_inks.page_of("stamp", 1).pixels
    luma = ss.clean(scan).pixels @ [0.299, 0.587, 0.114]
    np.testing.assert_allclose(ss.clean(scan, grey=True).pixels, luma, atol=1.5)


def test_other_kinds_of_pixels():
    scan, ink = hard_page("hard shadow")
    grey = scan[..., 1]
    page = ss.clean(grey).pixels
    assert page.shape == grey.shape
    np.testing.assert_array_equal(ss.clean(grey * np.uint16(257), range=(0, 65535)).pixels, page)
    bitonal = np.where(ink, 0, 255).astype(np.uint8)
    np.testing.assert_array_equal(ss.clean(bitonal).pixels, bitonal)
    hidden = np.indices(grey.shape)[1] > 700
    assert (ss.clean(np.ma.array(grey, mask=hidden)).pixels[hidden] == 255).all()


@pytest.mark.parametrize("shape", [(1, 1), (3, 700), (515, 2), (200, 200)])
def test_a_blank_page_of_any_size_is_white(shape):
    page = ss.clean(np.full((*shape, 3), 220, np.uint8), crop=True, deskew=True).pixels
    np.testing.assert_array_equal(page, np.full((*shape, 3), 255))


def test_no_plan_changes_a_pixel(monkeypatch):
    scan = ndimage.rotate(hard_page("red panel")[0], 2, order=1, cval=12)
    options = {"drop": "red", "crop": True, "deskew": True}
    expected = ss.clean(scan, workers=1, **options).pixels
    force_plan(monkeypatch, tile=(64, 128), run=1, workers=3, cache_bytes=0)
    np.testing.assert_array_equal(ss.clean(scan, "page.png", **options).pixels, expected)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["hard shadow", "show-through"])
def test_tesseract_reads_what_the_scan_hides(kind):
    scan, ink = hard_page(kind)
    found, wanted = (words_of(tesseract(i, "--psm", "6")) for i in (ss.clean(scan).pixels, ink))
    assert (found & wanted).total() >= 0.97 * wanted.total()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["page.gif"], "must end in .tif, .png, .jpg or .zarr"),
        (["page.tif", "--drop", "stamp"], "no ink is called 'stamp'"),
        (["page.tif", "--format", "png"], "format is for a folder"),
        (["scan.tif"], "would change scan.tif"),
    ],
)
def test_a_wrong_call_writes_nothing(arguments, message, in_tmp_path, capsys):
    save("scan.tif", Sheet((40, 40)).scan())
    assert cli.run(["clean", "scan.tif", *arguments]) == 2
    assert message in capsys.readouterr().err
    assert [path.name for path in in_tmp_path.iterdir()] == ["scan.tif"]
