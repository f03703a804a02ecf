"""What a page of `pdf` looks like."""

import numpy as np
import pikepdf
import pytest
import tifffile
from drawn_pages import BLACK, RED, Sheet
from pictures import force_plan, run_process
from PIL import Image
from scipy.ndimage import binary_erosion, gaussian_filter
from skimage import data
from viewers import DRAWERS, by_mupdf, by_pdfium, run, strokes_of

import streamseg as ss
from streamseg.writers.pdf import recipe

PHOTO, PLAIN, STAIN = np.s_[620:980, 60:420], np.s_[:560], np.s_[720:800, 560:640]
pytestmark = pytest.mark.usefixtures("in_tmp_path")


@pytest.fixture(scope="module")
def sheet():
    sheet = Sheet((1021, 803)).text(BLACK, (30, 30, 400, 770)).text(RED, (420, 30, 560, 770))
    sheet.shade(sheet.cover(lambda pen: pen.ellipse((540, 700, 660, 820), 255)), 0.12, 8)
    sheet.pixels[PHOTO] = data.astronaut()[20:380, 60:420]
    return sheet


@pytest.fixture(scope="module")
def scan(sheet):
    return sheet.scan()


@pytest.fixture(scope="module")
def book(scan, tmp_path_factory):
    return ss.pdf(scan, tmp_path_factory.mktemp("book") / "book.pdf").output


@pytest.fixture(scope="module")
def inked(scan):
    result = ss.layers(scan)
    assert {"ink", "picture"} <= {c.kind for c in result.classes if c.pixels}
    return np.isin(result.labels[:], [c.label for c in result.classes if c.kind == "ink"])


def difference(first, second, blur=0):
    return abs(gaussian_filter(first.astype("f4") - second, (blur, blur, 0)))


def images_of(path):
    with pikepdf.open(path) as document:
        streams = [item for item in document.objects if isinstance(item, pikepdf.Stream)]
        return [(s.Filter, s.Height, s.Width) for s in streams if s.get("/Subtype") == "/Image"]


def inches(path):
    with pikepdf.open(path) as document:
        page = document.pages[0]
        return [float(side * page.get("/UserUnit", 1)) / 72 for side in page.MediaBox[2:]]


def test_a_page_looks_like_its_scan(book, scan, sheet):
    drawn = by_pdfium(book, 1, 300)
    assert drawn.shape == scan.shape
    for ink in (1, 2):
        core = binary_erosion(strokes := sheet.truth == ink)
        colour = drawn[core].mean(axis=0)  # It lies between the core's and the whole stroke's.
        assert (scan[core].mean(axis=0) - 2 < colour).all()
        assert (colour < scan[strokes].mean(axis=0) + 2).all()
    assert difference(drawn, scan, 1)[PHOTO].mean() < 2.5
    assert difference(drawn, scan, 3)[STAIN].max() < 5
    assert difference(drawn, scan, 2)[PLAIN].mean() < 5


@pytest.mark.slow
def test_the_masks_are_the_inks_bit_for_bit(book, inked):
    assert np.array_equal(strokes_of(book, 1, inked.shape), inked)


@pytest.mark.slow
@pytest.mark.parametrize("viewer", sorted(DRAWERS.keys() - {"PDFium"}))
def test_every_viewer_draws_the_same_page(viewer, book):
    expected = by_pdfium(book, 1, 300)
    drawn = DRAWERS[viewer](book, 1, 300)[: expected.shape[0], : expected.shape[1]]
    assert difference(drawn, expected).mean() < 2
    assert difference(drawn, expected, 1.5).max() < 30


@pytest.mark.parametrize(("quality", "share"), [(50, 0.25), (75, 0.6)])
def test_the_faintest_mark_is_a_shade_and_needs_quality_to_be_more(quality, share):
    sheet = Sheet((600, 800)).text(BLACK, (20, 20, 250, 780))
    faint = sheet.writing((320, 20, 580, 780), 44, 1)
    scan = sheet.shade(faint, 0.06, 1.5).scan()
    ss.pdf(scan, "a.pdf", quality=quality)
    clear = gaussian_filter(faint, 3) < 0.02
    clear[:320] = False

    def contrast(page):
        return page[clear].mean() - page[faint > 0.9].mean()

    assert contrast(by_pdfium("a.pdf", 1, 300)) > share * contrast(scan)


@pytest.mark.parametrize("is_negative", [False, True])
def test_pale_writing_that_is_not_ink_stays_legible(is_negative):
    sheet = Sheet((600, 800)).text(BLACK, (20, 20, 250, 780))
    pale = sheet.writing((320, 20, 580, 780), 36)
    scan = sheet.shade(pale, 0.2, 0.6).scan(falloff=0) ^ np.uint8(255 * is_negative)
    outline = [[0, 0], [800, 0], [800, 280], [0, 280]]  # No ink is found outside it.
    ss.pdf(scan, "a.pdf", hints={"format": "streamseg-hints", "version": 1, "page": outline})
    shown = (page[320:, :, 1].ravel() for page in (by_pdfium("a.pdf", 1, 300), scan))
    assert np.corrcoef(*shown)[0, 1] > 0.85


def test_quality_trades_bytes_for_likeness(scan):
    sizes = [ss.pdf(scan, f"{q}.pdf", quality=q).bytes for q in (1, 50, 80, 100)]
    wrong = [difference(by_pdfium(f"{q}.pdf", 1, 300), scan).mean() for q in (1, 50, 80, 100)]
    assert sizes == sorted(set(sizes))
    assert wrong == sorted(set(wrong), reverse=True)


def test_bitonal_has_the_inks_in_black_and_dithers_the_picture(scan, inked):
    ss.pdf(scan, "a.pdf", bitonal=True)
    assert images_of("a.pdf") == [("/JBIG2Decode", *inked.shape)]
    drawn = by_pdfium("a.pdf", 1, 300)[..., 0]
    assert np.array_equal(drawn[PLAIN], 255 * ~inked[PLAIN])
    tones = (gaussian_filter(p[PHOTO].astype("f4"), 4).ravel() for p in (drawn, scan[..., 1]))
    assert np.corrcoef(*tones)[0, 1] > 0.9


@pytest.mark.parametrize("is_negative", [False, True])
def test_a_bitonal_scan_comes_back_whole(is_negative, sheet):
    white = (sheet.truth == 0) ^ is_negative
    Image.fromarray(white).save("a.tif", compression="group4", dpi=(400, 400))
    ss.pdf("a.tif", "a.pdf")
    assert np.array_equal(by_pdfium("a.pdf", 1, 400)[..., 1], 255 * white)


@pytest.mark.parametrize("shape", [(1, 1), (1, 700), (700, 3), (40, 40)])
def test_a_blank_scrap_is_a_page(shape):
    ss.pdf(np.full(shape, 200, np.uint8), "a.pdf", dpi=20)
    assert (by_pdfium("a.pdf", 1, 20) == 200).all()


@pytest.mark.parametrize(
    ("stated", "options", "size"),
    [((200, 100), {}, (4, 3)), ((200, 100), {"dpi": 400}, (2, 0.75)), ((1, 1), {}, (8 / 3, 1))],
)
def test_a_page_has_its_true_size(stated, options, size, scan):
    tifffile.imwrite("a.tif", scan[:300, :800], resolution=stated, resolutionunit="inch")
    flags = ss.pdf("a.tif", "a.pdf", **options).flags
    assert inches("a.pdf") == pytest.approx(size)
    assert any("no resolution" in flag for flag in flags) == (stated == (1, 1))


def test_crop_and_deskew_give_the_frame_that_clean_gives(scan):
    page = Image.fromarray(scan[PLAIN]).rotate(3, Image.BICUBIC, True, fillcolor=(15, 15, 15))
    askew = np.pad(page, ((60, 60), (60, 60), (0, 0)), constant_values=15)
    ss.pdf(askew, "a.pdf", crop=True, deskew=True)
    ss.clean(askew, "a.png", crop=True, deskew=True)
    drawn, cleaned = by_pdfium("a.pdf", 1, 300), np.asarray(Image.open("a.png"))
    assert drawn.shape == cleaned.shape
    assert drawn.shape[0] < 600
    strokes = [page[20:-20, 20:-20, 1] < 120 for page in (drawn, cleaned)]
    assert np.logical_and(*strokes).sum() > 0.7 * np.logical_or(*strokes).sum()


@pytest.fixture
def small_panels(monkeypatch):
    monkeypatch.setattr(recipe, "MOST_PANEL_SIDE", 512)
    monkeypatch.setattr(recipe, "PANEL_SIDE", 512)


@pytest.mark.slow
@pytest.mark.usefixtures("small_panels")
def test_panels_join_without_a_seam(scan, inked, book):
    ss.pdf(scan, "a.pdf")
    assert max(max(size) for _, *size in images_of("a.pdf")) == 512
    assert np.array_equal(strokes_of("a.pdf", 1, inked.shape), inked)
    for name, draw in DRAWERS.items():
        blank = draw("a.pdf", 1, 131)[255:285, 205:245, 1].astype(int)  # x = 512 runs through it.
        assert np.ptp(blank.mean(axis=0)) < 6, name


@pytest.mark.usefixtures("small_panels")
def test_no_plan_changes_a_byte(scan, monkeypatch, in_tmp_path):
    ss.pdf(scan, "a.pdf", title="t", workers=1)
    force_plan(monkeypatch, tile=(256, 128), workers=3)
    ss.pdf(scan, "b.pdf", title="t", workers=3)
    assert (in_tmp_path / "a.pdf").read_bytes() == (in_tmp_path / "b.pdf").read_bytes()


@pytest.mark.slow
def test_a_sheet_past_the_limits_opens_and_keeps_its_size(sheet):
    white = np.tile(sheet.truth[:300, :800] == 0, (1, 45))
    Image.fromarray(white).save("roll.tif", compression="group4", dpi=(100, 100))
    assert run_process("pdf", "roll.tif", "a.pdf", "--memory", "512MB")["peak_memory"] < 512e6
    run("qpdf", "--check", "a.pdf")
    assert inches("a.pdf") == pytest.approx([360, 3])
    assert max(width for *_, width in images_of("a.pdf")) <= 8192
    with pikepdf.open("a.pdf") as document:
        assert max(document.pages[0].MediaBox) <= 14_400
    assert np.array_equal(by_mupdf("a.pdf", 1, 100)[..., 0], 255 * white)
    ss.pdf("a.pdf", "b.pdf")
    assert inches("b.pdf") == pytest.approx([360, 3], rel=1e-3)  # The reader rounds the dpi.
