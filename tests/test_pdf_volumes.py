"""Many pages as one PDF: their order, failures and reruns, and the file itself."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pikepdf
import pytest
from drawn_pages import BLACK, RED, Sheet
from pdfs import scanned
from pictures import command, files, run_process
from PIL import Image
from viewers import by_pdfium, run

import streamseg as ss
from streamseg.jobs.volume.contents import in_order

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def leaf(number):
    """A page that is known by its width in points."""
    pixels = np.full((60, 100 + number), 255, np.uint8)
    pixels[20:23, 10:80] = 0
    return pixels


def put(name, *numbers):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    first, *rest = (Image.fromarray(leaf(number)) for number in numbers)
    first.save(name, dpi=(72, 72), save_all=bool(rest), append_images=rest)


def numbers_in(path):
    with pikepdf.open(path) as document:
        return [round(page.MediaBox[2]) - 100 for page in document.pages]


@pytest.fixture
def scans():
    for number in (1, 2, 10):
        put(f"scans/{number}.tif", number)
    return "scans"


def test_images_folders_and_pdfs_are_bound_in_natural_order():
    put("title.png", 0)
    for name, *numbers in [("p2.tif", 1, 2), ("p2a.png", 3), ("P10.png", 4)]:
        put(f"box/part 9/{name}", *numbers)
    put("box/part 10/p1.png", 5)
    Path("box/notes.txt").write_text("not a page")
    Path("appendix.pdf").write_bytes(scanned(leaf(6), leaf(7), dpi=72))
    volume = ss.pdf(["title.png", "box", "appendix.pdf", "title.png"], "a.pdf")
    assert numbers_in("a.pdf") == [*range(8), 0]
    assert (volume.pages, volume.passed_over) == (9, {".txt": 1})


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("cover.tif p1.tif p10.tif p2.tif back.tif", "cover.tif p1.tif p2.tif p10.tif back.tif"),
        ("1/a.tif 10/a.tif 2/a.tif", "1/a.tif 2/a.tif 10/a.tif"),
        ("3.tif 1.tif 2.tif", "3.tif 1.tif 2.tif"),
    ],
)
def test_only_what_a_shell_has_sorted_is_sorted_again(given, expected):
    assert in_order(given.split()) == expected.split()


def test_a_failed_page_is_named_and_a_rerun_continues(scans):
    whole = (second := Path("scans/2.tif")).read_bytes()
    second.write_bytes(whole[:-2000])
    done = subprocess.run(command("pdf", scans, "a.pdf"), capture_output=True, text=True)
    assert done.returncode == 1
    assert "2.tif" in done.stderr
    assert "Traceback" not in done.stderr
    assert not Path("a.pdf").exists()
    second.write_bytes(whole)
    assert ss.pdf(scans, "a.pdf").done_before == 2
    ss.pdf(scans, "b.pdf", title="a")
    assert Path("a.pdf").read_bytes() == Path("b.pdf").read_bytes()
    assert sorted(os.listdir()) == ["a.pdf", "b.pdf", "scans"]


@pytest.mark.posix
def test_links_to_one_scan_are_each_a_page(scans):
    for number in (3, 4, 5):
        Path(f"scans/{number}.tif").symlink_to("2.tif")
        Path(f"scans/{number}a.tif").hardlink_to("scans/2.tif")
    ss.pdf(scans, "a.pdf", workers=4)
    assert numbers_in("a.pdf") == [1, *[2] * 7, 10]


def interrupt(scans):
    def stop(stage, done, total):
        if done == total:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ss.pdf(scans, "a.pdf", progress=stop)
    assert not Path("a.pdf").exists()


def test_a_rerun_redoes_a_page_whose_scan_has_changed(scans):
    interrupt(scans)
    put("scans/2.tif", 5)
    assert ss.pdf(scans, "a.pdf").done_before == 2
    assert numbers_in("a.pdf") == [1, 5, 10]


def test_a_rerun_redoes_a_page_whose_scratch_is_damaged(scans):
    interrupt(scans)
    finished = next(path for path in Path().glob("*-work/job-*/*") if path.is_file())
    finished.write_bytes(finished.read_bytes()[:-3])
    assert ss.pdf(scans, "a.pdf").done_before == 2
    assert numbers_in("a.pdf") == [1, 2, 10]


def test_a_rerun_with_other_settings_starts_afresh(scans):
    interrupt(scans)
    assert ss.pdf(scans, "a.pdf", bitonal=True).done_before == 0


def test_a_volume_among_its_scans_is_no_page_of_the_next(scans):
    ss.pdf(scans, "scans/book.pdf")
    with pytest.raises(ss.StreamsegError, match="exists"):
        ss.pdf(scans, "scans/book.pdf")
    assert ss.pdf(scans, "scans/book.pdf", overwrite=True).pages == 3


@pytest.mark.parametrize(
    ("images", "output", "options", "cause"),
    [
        ("scans", "scans/mine.pdf", {"overwrite": True}, "would change"),
        ("scans/1.tif", "scans/mine.pdf", {}, "exists"),
        ("scans/1.tif", "scans/2.tif", {}, r"ends in \.pdf"),
        (["scans", "lost.tif"], "a.pdf", {}, "lost.tif: No such file"),
        ([], "a.pdf", {}, "at least one image"),
        ("scans", "a.pdf", {"quality": 0}, "quality"),
        ("scans", "a.pdf", {"ocr": "eng", "hocr": "a"}, "not both"),
        ("scans", "a.pdf", {"memory": "100MB"}, "memory="),
    ],
)
def test_a_wrong_call_changes_nothing(images, output, options, cause, scans):
    Path("scans/mine.pdf").write_bytes(scanned(leaf(0)))
    before = files()
    with pytest.raises(ss.StreamsegError, match=cause):
        ss.pdf(images, output, **options)
    assert files() == before


def test_hints_reach_their_page_alone():
    Path("scans").mkdir()
    for seed in (1, 2):
        sheet = Sheet((300, 400), seed=seed).text(BLACK, (20, 20, 280, 380))
        Image.fromarray(sheet.scan()).save(f"scans/{seed}.png")
    hints = {
        "format": "streamseg-hints",
        "version": 1,
        "page": [[0, 0], [400, 0], [400, 150], [0, 150]],
    }

    def inked_below(page):
        return (by_pdfium("a.pdf", page, 300)[170:] == 0).any()

    ss.pdf("scans/1.png", "a.pdf", bitonal=True, hints=hints)
    assert not inked_below(1)
    ss.layers("scans/2.png", "labels.tif", hints=hints)
    ss.pdf("scans", "a.pdf", bitonal=True, overwrite=True)
    assert (inked_below(1), inked_below(2)) == (True, False)


def test_the_summary_names_a_risky_page(scans):
    sheet = Sheet((500, 600)).text(BLACK, (20, 20, 480, 580), 9, 0)
    Image.fromarray(sheet.scan(1.5, 25)).save("scans/3.png")
    risk = ss.layers("scans/3.png").risk
    row = {"input": "3.png", "number": 3, "risk": risk}
    assert any(row.items() <= own.items() for own in ss.pdf(scans, "a.pdf").riskiest)


@pytest.mark.slow
def test_the_file_is_sound_and_its_title_is_text(scans):
    title = "Köln) /JS (a\\) </rdf:li> & <b> {title} 日本"
    ss.pdf(scans, "a.pdf", title=title)
    run("qpdf", "--check", "a.pdf")
    with pikepdf.open("a.pdf") as document:
        described = document.open_metadata()
        assert str(document.docinfo.Title) == described["dc:title"] == title
        assert described.pdfa_status == "2B"
        assert document.Root.OutputIntents[0].DestOutputProfile.read_bytes()[12:20] == b"mntrRGB "


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the peak is read from /proc")
def test_the_least_budget_holds():
    pixels = Sheet((600, 800)).text(BLACK, (20, 20, 400, 780)).text(RED, (420, 20, 580, 780)).scan()
    Path("scans").mkdir()
    Image.fromarray(np.tile(pixels, (5, 3, 1))).save("scans/1.jpg", dpi=(300, 300))
    Path("scans/2.pdf").write_bytes(scanned(pixels))
    options = {"quality": 100, "deskew": True}
    with pytest.raises(ss.BudgetError) as refusal:
        ss.pdf("scans", "a.pdf", memory="100MB", **options)
    budget = str(refusal.value).split('memory="')[1].split('"')[0]
    call = "pdf", "scans", "a.pdf", "--quality", 100, "--deskew", "--memory", budget
    assert run_process(*call)["peak_memory"] <= int(budget.removesuffix("MB")) * 1e6
