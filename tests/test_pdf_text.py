"""The text layer of `pdf`: from Tesseract, from hOCR and ALTO, and from a PDF."""

import shutil
import unicodedata
from html import escape
from pathlib import Path

import numpy as np
import pikepdf
import pytest
from drawn_pages import BLACK, Sheet
from pdfs import add_page, image_of
from pictures import files
from PIL import Image, ImageFont
from viewers import READERS, by_pdfium, placed_words

import streamseg as ss
from streamseg.writers.pdf import tesseract

HEIGHT, WIDTH = 420, 900
LINES = ["Seven yellow lanterns hung above", "the harbour while old fishermen"] * 2
SCRIPTS = [
    "Straße ſchön Œuvre",  # noqa: RUF001
    "Ελληνικά кириллица",
    "日本語の本 한국어",
    "हिन्दी 𐌰𐌱𐌲",
    "שלום",
    "سلام",
]
pytestmark = pytest.mark.usefixtures("in_tmp_path")
needs_tesseract = pytest.mark.skipif(not shutil.which("tesseract"), reason="needs Tesseract")
FACE = ImageFont.load_default(44)


def set_in_lines(lines):
    """For each line, each word with its left, top, right and bottom."""
    for row, line in enumerate(lines):
        left, top, words = 60, 40 + 60 * row, []
        for word in line.split():
            length = round(FACE.getlength(word) if word.isascii() else 24 * len(word))
            words.append((word, (left, top + 8, left + length, top + 52)))
            left += length + 18
        yield words


WORDS = [word for line in set_in_lines(LINES) for word in line]


@pytest.fixture(scope="module")
def scan():
    sheet = Sheet((HEIGHT, WIDTH))
    cover = sheet.cover(lambda pen: [pen.text((b[0], b[1] - 8), w, 255, FACE) for w, b in WORDS])
    return sheet.lay(BLACK, cover).scan()


@pytest.fixture
def page(scan):
    Image.fromarray(scan).save("page.png", dpi=(300, 300), compress_level=0)
    return "page.png"


def hocr(lines=LINES, size=(WIDTH, HEIGHT), scale=1, image="", pages=1):
    def bbox(box):
        return "bbox " + " ".join(str(round(scale * side)) for side in box)

    body = "".join(
        "<span class='ocr_line'>"
        + " ".join(f"<span class='ocrx_word' title='{bbox(b)}'>{escape(w)}</span>" for w, b in line)
        + "</span><br>"
        for line in set_in_lines(lines)
    )
    page = f"<div class='ocr_page' title='image \"{image}\"; {bbox((0, 0, *size))}'>{body}</div>"
    return f"<html><body>{page * pages}</body></html>"


def alto(unit="pixel", scale=1):
    def string(word, box):
        left, top, right, bottom = (scale * side for side in box)
        place = f'HPOS="{left}" VPOS="{top}" WIDTH="{right - left}" HEIGHT="{bottom - top}"'
        return f'<String CONTENT="{word}" {place}/><SP/>'

    lines = ("".join(string(*word) for word in line) for line in set_in_lines(LINES))
    return (
        '<alto xmlns="http://www.loc.gov/standards/alto/ns-v4#"><Description>'
        f"<MeasurementUnit>{unit}</MeasurementUnit></Description><Layout>"
        f'<Page WIDTH="{scale * WIDTH}" HEIGHT="{scale * HEIGHT}"><PrintSpace><TextBlock>'
        f"{''.join(f'<TextLine>{line}</TextLine>' for line in lines)}"
        "</TextBlock></PrintSpace></Page></Layout></alto>"
    )


def written(text, name="text.hocr", encoding="utf-8"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text, encoding)
    return name


def assert_words_in_place(path, slack=2):
    found = placed_words(path, dpi=300)
    assert [word for word, _ in found] == [word for word, _ in WORDS]
    assert (
        np.abs([box - true for (_, box), (_, true) in zip(found, WORDS, strict=True)]).max()
        <= slack
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (hocr(), "utf-8"),
        (hocr(scale=0.5), "utf-16"),
        (alto(), "utf-8-sig"),
        (alto("inch1200", 4), "utf-8"),
    ],
    ids=["hOCR", "hOCR of a smaller copy", "ALTO", "ALTO in inches"],
)
def test_pdftotext_finds_the_words_where_they_lie(text, encoding, page):
    assert ss.pdf(page, "a.pdf", hocr=written(text, encoding=encoding)).words == len(WORDS)
    assert_words_in_place("a.pdf")


def test_the_text_is_invisible(page):
    ss.pdf(page, "a.pdf", hocr=written(hocr()))
    ss.pdf(page, "b.pdf")
    assert READERS["PDFium"]("a.pdf").splitlines()[0].strip() == LINES[0]
    assert np.array_equal(by_pdfium("a.pdf", 1, 300), by_pdfium("b.pdf", 1, 300))


@pytest.mark.slow
def test_every_viewer_reads_every_script(page):
    lines = [*SCRIPTS[:4], f"{SCRIPTS[4]} (a\\b) <c>&", SCRIPTS[5]]
    ss.pdf(page, "a.pdf", hocr=written(hocr(lines)))
    for name, read in READERS.items():
        text = unicodedata.normalize("NFKC", read("a.pdf"))
        if name == "MuPDF":  # Older releases give every script from left to right.
            text += text[::-1]
        # Viewers take a bracket after Hebrew for a part of it, and move or mirror it.
        for word in " ".join(lines).replace("(", "").split():
            assert unicodedata.normalize("NFKC", word) in text, name


@pytest.mark.slow
def test_words_follow_a_crop(scan):
    framed = np.pad(scan, ((100, 100), (150, 150), (0, 0)), constant_values=10)
    text = hocr(size=(WIDTH + 300, HEIGHT + 200))
    for _, (left, top, right, bottom) in WORDS:
        moved = f"'bbox  {left + 150} {top + 100} {right + 150} {bottom + 100}'"
        text = text.replace(f"'bbox {left} {top} {right} {bottom}'", moved)
    ss.pdf(framed, "a.pdf", hocr=written(text), crop=True)
    assert_words_in_place("a.pdf", 12)


def test_a_folder_has_a_file_for_each_image(page):
    shutil.copy(page, "other.png")
    written(hocr(["first"]), "text/page.hocr")
    written(alto(), "text/other.xml")
    assert ss.pdf([page, "other.png"], "a.pdf", hocr="text").words == 1 + len(WORDS)
    assert READERS["PDFium"]("a.pdf").strip() == "first"
    Path("text/other.xml").unlink()
    with pytest.raises(ss.InputError, match=r"text has no hOCR or ALTO for other\.png"):
        ss.pdf([page, "other.png"], "b.pdf", hocr="text")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (hocr(size=(HEIGHT, WIDTH)), "its page is 420 × 900"),
        (hocr(size=(WIDTH + 20, HEIGHT + 9)), "its page is 920 × 429"),
        (hocr(pages=2), "has 2 pages, but is given for 1"),
        (hocr(["a" * 90]), "1 word outside the image"),
        (hocr()[:300], "truncated"),
        (hocr().replace("bbox 60", "bbox nan"), "not given in numbers"),
        (alto()[:-30], "text.hocr"),
        ("plain text", "no page of hOCR or ALTO"),
    ],
    ids=lambda value: value[:30],
)
def test_text_that_does_not_match_is_refused_before_the_work(text, cause, page):
    written(text)
    before = files()
    with pytest.raises(ss.InputError, match=cause):
        ss.pdf(page, "a.pdf", hocr="text.hocr", progress=lambda *_: pytest.fail("work began"))
    assert files() == before


def test_the_text_of_another_page_is_refused(page):
    shutil.copy(page, "other.png")
    with pytest.raises(ss.InputError, match=r"it is the text of other\.png"):
        ss.pdf([page, "other.png"], "a.pdf", hocr=written(hocr(image="/x/other.png", pages=2)))


@pytest.mark.slow
@pytest.mark.parametrize("turns", range(4))
def test_a_pdf_keeps_its_text_layer(turns, scan):
    stored, document = np.rot90(scan, turns), pikepdf.new()
    height, width = (side * 0.24 for side in stored.shape[:2])
    upright = [
        "1 0 0 1 0 0",
        f"0 1 -1 0 {width} 0",
        f"-1 0 0 -1 {width} {height}",
        f"0 -1 1 0 0 {height}",
    ]
    shown = "".join(f"1 0 0 1 {b[0]} {HEIGHT - b[3] + 9} Tm({w})Tj " for w, b in WORDS)
    text = f"{upright[turns]} cm .24 0 0 .24 0 0 cm BT 3 Tr/F 40 Tf {shown}ET"
    placed = [(image_of(document, stored, "raw"), (width, 0, 0, height, 0, 0))]
    add_page(document, (width, height), placed, text, Rotate=90 * turns)
    document.save("in.pdf")
    ss.pdf("in.pdf", "a.pdf")
    before, after = (placed_words(path, dpi=300) for path in ("in.pdf", "a.pdf"))
    assert [word for word, _ in after] == [word for word, _ in WORDS]
    assert np.abs([a[1] - b[1] for a, b in zip(after, before, strict=True)]).max() < 12


@pytest.mark.parametrize("step", [1, 60])
def test_a_pdf_keeps_its_size_and_its_margins(step, scan):
    document = pikepdf.new()
    placed = [(image_of(document, scan[::step, ::step], "raw"), (216, 0, 0, 100.8, 30, 150))]
    add_page(document, (300, 400), placed, "BT 3 Tr/F 9 Tf 20 20 Td(margin)Tj ET", Rotate=90)
    document.save("in.pdf")
    ss.pdf("in.pdf", "a.pdf")
    before, after = (by_pdfium(path, 1, 72).astype(int) for path in ("in.pdf", "a.pdf"))
    assert np.mean((after[:300, :400, 2] < 250) != (before[..., 2] < 250)) < 0.01
    assert READERS["PDFium"]("a.pdf").strip() == "margin"


@pytest.mark.slow
@needs_tesseract
def test_tesseract_reads_the_page_and_adds_no_word_twice(page):
    ss.pdf(page, "a.pdf", ocr="eng")
    assert_words_in_place("a.pdf", 14)
    assert ss.pdf("a.pdf", "b.pdf", ocr="eng").words == len(WORDS)


@pytest.mark.slow
@needs_tesseract
def test_a_large_sheet_is_read_in_windows(page, monkeypatch):
    for name, value in {"MOST_WHOLE_PIXELS": 1, "WINDOW_SIDE": 450, "OVERLAP": 200}.items():
        monkeypatch.setattr(tesseract, name, value)
    ss.pdf(page, "a.pdf", ocr="eng")
    assert sorted(word for word, _ in placed_words("a.pdf")) == sorted(word for word, _ in WORDS)


@pytest.mark.slow
@needs_tesseract
def test_a_missing_language_is_named(page):
    with pytest.raises(ss.UsageError, match=r"no language 'klingon'.*eng"):
        ss.pdf(page, "a.pdf", ocr="eng+klingon")


def test_a_missing_tesseract_is_named(page, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(ss.UsageError, match="needs Tesseract"):
        ss.pdf(page, "a.pdf", ocr="eng")
