"""What a report holds, and what it refuses. `test_report_browser` checks how it behaves."""

import json
import os
import re
import shutil
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from pictures import files, picture, run_process, save
from reported import (
    AWKWARD_FILE,
    AWKWARD_FILE_SHOWN,
    COLOURS,
    Page,
    long_manifest,
    stripes,
    stripes_model,
)
from viewed import odd_one_out, ruled_page

import streamseg as ss
from streamseg import cli


@pytest.fixture(autouse=True)
def folder(in_tmp_path):
    save("in.tif", COLOURS[stripes()])


def report(image="in.tif", output="out.tif", **options):
    return Page(ss.report(image, output, "page.html", overwrite=True, **options))


@pytest.mark.parametrize("output", ["out.tif", "out.zarr", "out.png"])
def test_it_tells_of_the_run_in_every_format(output, capsys):
    assert cli.run(["segment", "in.tif", output, "--method", "akm"]) == 0
    assert cli.run(["report", "in.tif", output, "page.html"]) == 0
    assert "page.html: open it" in capsys.readouterr().out
    page = Page("page.html")
    for text in (f"streamseg segment in.tif {output}", "Peak memory", "33.50%", "Convergence"):
        assert text in page.text
    assert np.array_equal(page.labels[0], stripes())
    assert np.abs(page.pictures[0] - COLOURS[stripes()].astype(int)).mean() < 2
    assert sorted(os.listdir()) == ["in.tif", output, "page.html"]


def test_ic_shows_its_frames():
    model = ss.segment("in.tif", "out.tif", ss.IC(frame=5)).model
    frames = [shown for shown in report().pictures if shown.shape == (5, 5, 3)]
    assert np.array_equal(frames, np.rint([entry.frame for entry in model.classes]))


@pytest.mark.parametrize(
    ("output", "place"),
    [("a.tif", (0, 4)), ("a.tif", (699, 19999)), ("a.zarr", (401, 16383)), ("a.png", (1, 1))],
)
def test_a_class_of_one_pixel_gets_its_close_up(output, place):
    labels = np.full((700, 20000), 2, np.uint8)  # Wide enough to be stored with overviews.
    labels[300:400:2, 5000:5100], labels[place] = 0, 1
    grey = np.uint8([0, 128, 255])
    model = ss.fit(grey[stripes()], method=ss.AKM())
    ss.segment(grey[labels], output, model)
    page = report(grey[labels], output)
    overview, *crops = page.labels
    assert np.array_equal(overview, labels[::12, ::12])
    anchors = [figure["id"] for figure in page.all("figure")]
    assert {"crop-0", "crop-1", "crop-2"} <= set(anchors)
    assert all(int(anchor[5]) in crop for anchor, crop in zip(anchors, crops, strict=True))
    assert f"x {place[1]}, y {place[0]}" in page.text
    for scan, crop in zip(page.pictures[1:], crops, strict=True):
        assert np.abs(scan[..., 0] - grey[crop].astype(int)).max() < 40


def test_neither_budget_nor_workers_change_the_page():
    save("in.tif", picture(2, (900, 1000)), tile=(64, 64))
    ss.segment("in.tif", "out.tif")
    assert report(memory="310MB", workers=1).tags == report(workers=3).tags


def test_very_many_classes_are_cut_down_to_the_commonest_and_the_rarest():
    pixels = np.random.default_rng(0).integers(0, 256, (80, 80, 3), np.uint8)
    result = ss.segment(pixels, "out.tif", ss.IC(frame=1, threshold=10, max_clusters=400))
    page = report(pixels)
    assert np.array_equal(page.labels[0], result.labels)
    assert len(page.labels) == 1 + 24 and "144 more classes" in page.text
    rarest = min(entry.pixels for entry in result.classes)
    assert f">{rarest} pixel" in Path("page.html").read_text()


def test_the_page_and_range_are_those_of_the_run():
    planes = np.stack([0 * stripes(), stripes()]).astype(np.uint16) * 100
    planes[1, :5] = 0
    tifffile.imwrite("in.tif", planes, photometric="minisblack")
    ss.segment("in.tif", "out.tif", ss.AKM(), page=2, range=(0, 200))
    assert report().pictures[0][150, -20].min() > 250


def test_pixels_in_no_class_are_listed():
    pixels = stripes() / 2
    pixels[:30] = np.nan
    ss.segment(pixels, "out.tif", ss.AKM())
    assert "Pixels in no class lie outside the page" in report(pixels).text


def test_a_turned_image_is_shown_upright():
    save("in.tif", COLOURS[stripes((60, 9000))], extratags=[(274, "H", 1, 6)])
    result = ss.segment("in.tif", "out.tif", stripes_model())
    assert np.array_equal(report().labels[0], result.labels[::5, ::5])


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("in.tif out.tif old.html", 2, "old.html exists"),
        ("in.tif out.tif page.txt", 2, "page.txt: a report must be"),
        ("in.tif out.tif in.tif --overwrite", 2, "would change in.tif"),
        ("in.tif out.tif link.html --overwrite", 2, "would change out.tif"),
        ("in.tif out.tif page.html --memory 100MB", 2, "use --memory"),
        ("absent.tif out.tif page.html", 1, "absent.tif: No such file"),
        ("in.tif absent.tif page.html", 1, "absent.tif: No such file"),
        ("out.tif in.tif page.html", 1, "in.tif: not labels that"),
        ("other.png out.tif page.html", 1, "out.tif is not a result of other.png"),
        ("retouched.tif out.tif page.html", 1, "the scan has changed, or is another one"),
        ("in.tif out.tif page.html --page 2", 2, "--page 2 does not fit out.tif"),
        ("cut.tif out.tif page.html", 1, "cut.tif: "),
        ("in.tif edited.tif page.html", 1, "edited.tif: its record is damaged"),
        ("empty empty page.html", 1, "empty: no manifest"),
        ("empty out.tif page.html", 1, "out.tif: no manifest"),
        ("in.tif empty page.html", 2, "the input must be a folder too"),
    ],
)
def test_a_wrong_call_gets_one_line_and_changes_nothing(arguments, status, cause, capsys):
    ss.segment("in.tif", "out.tif", ss.AKM())
    imagecodecs.imwrite("other.png", stripes((20, 30)))
    save("retouched.tif", COLOURS[stripes()[:, ::-1]])
    Path("cut.tif").write_bytes(Path("in.tif").read_bytes()[:9999])
    Path("edited.tif").write_bytes(Path("out.tif").read_bytes().replace(b'"#1e1e1e"', b'"red;top"'))
    Path("old.html").touch()
    Path("link.html").symlink_to("out.tif")
    Path("empty").mkdir()
    before = files()
    assert cli.run(["report", *arguments.split()]) == status
    error = capsys.readouterr().err
    assert cause in error and error.count("\n") == 1
    assert files() == before


@pytest.mark.parametrize("output", ["out.tif", "out.png"])
def test_the_budget_that_a_refusal_names_is_enough(output):
    save("in.tif", picture(0, (4096, 4096), kind="noise"), tile=(512, 512))
    ss.segment("in.tif", output, stripes_model())
    with pytest.raises(ss.BudgetError) as refusal:
        report("in.tif", output, memory="1MB")
    least = str(refusal.value).split('memory="')[1].split('"')[0]
    run = run_process("report", "in.tif", output, "page.html", "--memory", least)
    assert (run["peak_memory"] or 0) < int(least.removesuffix("MB")) * 1e6


def test_a_folder_has_totals_causes_and_flagged_pages_first():
    Path("scans/box").mkdir(parents=True)
    save("scans/a.tif", COLOURS[stripes()])
    save("scans/gone.tif", COLOURS[stripes()])
    save(f"scans/box/{AWKWARD_FILE}", COLOURS[2 + 0 * stripes()])
    tifffile.imwrite("scans/book.tif", np.stack([COLOURS[stripes()]] * 2))
    for name in ("x.png", "y.png"):
        Path("scans", name).touch()
    ss.segment("scans", "out", stripes_model())
    os.remove("scans/gone.tif")
    page = Page(ss.report("scans", "out", "out/report.html"))
    assert page.text.count("the file is empty") == 1 and "x.png · y.png" in page.text
    order = [f"box/{AWKWARD_FILE_SHOWN} blank", "a.tif", "book.tif, page 2", "No picture: "]
    assert sorted(order, key=page.text.index) == order
    assert len(page.pictures) == 2 * 4
    assert not report("scans", "out", thumbnails=0).pictures
    with pytest.raises(ss.BudgetError):
        report("scans", "out", memory="100MB")


def test_a_rare_flag_is_pictured_among_common_ones():
    long_manifest(Path("scans"), Path("out"), 3000)
    text = report("scans", "out", thumbnails=8).text
    assert "000502.tif negative" in text and text.count("No picture") == 8
    assert "light marks on a dark ground" in text
    assert text.count("truncated at byte") == 1


@pytest.fixture
def two_pages():
    for folder, shift in (("scans", 0), ("others", 1)):
        Path(folder).mkdir()
        for number in (2, 10):
            save(f"{folder}/page{number}.tif", COLOURS[stripes()] + number + shift)
    ss.segment("scans", "out", stripes_model())


def test_pages_are_pictured_by_number_and_never_beside_a_changed_scan(two_pages):
    text = report("scans", "out").text
    assert text.index("page2.tif") < text.index("page10.tif") and "not finished" not in text
    shutil.copy("others/page2.tif", "scans")
    page = report("scans", "out")
    assert len(page.pictures) == 2 and "scans/page2.tif as it is now" in page.text


def test_a_wrong_folder_or_a_page_number_is_refused(two_pages):
    Path("empty").mkdir()
    for folder in ("others", "empty"):
        with pytest.raises(ss.InputError, match=f"out is not a result of {folder}"):
            report(folder, "out")
    with pytest.raises(ss.UsageError, match="is for one image"):
        report("scans", "out", page=2)
    shutil.copytree("scans", "copy")
    assert len(report("copy", "out").pictures) == 4


def test_a_job_with_shards_missing_says_so():
    Path("scans").mkdir()
    for number in range(12):
        save(f"scans/{number}.tif", COLOURS[stripes((30, 40))])
    model = stripes_model()
    done = ss.segment("scans", "out", model, shard="1/3").done
    text = report("scans", "out", thumbnails=0).text
    assert f"not finished. No result yet for {12 - done} scans" in text
    assert "2 of 3 shards have not started: 0/3, 2/3." in text
    for shard in ("0/3", "2/3"):
        ss.segment("scans", "out", model, shard=shard)
    assert "not finished" not in report("scans", "out", thumbnails=0).text


def test_a_book_that_is_half_done_says_so():
    Path("scans").mkdir()
    for _ in range(5):
        save("scans/book.tif", COLOURS[stripes((30, 40))], append=True)
    ss.segment("scans", "one", stripes_model(), page=2)
    ss.segment("scans", "out", stripes_model())
    for folder in ("one", "out"):
        assert "not finished" not in report("scans", folder, thumbnails=0).text
    manifest = Path("out/manifest.jsonl")
    manifest.write_text("".join(manifest.read_text().splitlines(keepends=True)[:2]))
    assert "3 pages in begun files, such as book.tif" in report("scans", "out", thumbnails=0).text


def test_a_negative_is_explained_and_the_risk_is_that_of_the_run():
    result = ss.layers(save("dark.tif", 255 - ruled_page()[:300, :400]), "out.tif")
    text = report("dark.tif").text
    assert f"Worth a look risk {result.risk:.2f}" in text and "as on microfilm" in text


def test_a_folder_report_has_the_reasons_and_the_count_of_its_run():
    summary = odd_one_out("scans", "out")
    page = report("scans", "out")
    assert f"Worth a look{summary.flagged}\n" in page.text
    assert "unlike its folder: 1 " in page.text and "it has light marks" in page.text


def test_labels_of_the_first_release_warn_of_a_newer_scan():
    for name in ("scans/a.tif", "layers.tif"):
        shutil.copy(Path(__file__).parent / "released" / name, ".")
    assert "out of date" not in report("a.tif", "layers.tif").text
    os.utime("layers.tif", (0, 0))
    assert "out of date" in report("a.tif", "layers.tif").text


def test_a_close_up_shows_the_class_and_not_the_speckle_at_the_edge():
    labels = np.full((1500, 2000), 2, np.uint8)
    labels[:, :150] = np.random.default_rng(0).choice([0, 2], (1500, 150))
    for row in range(300, 1200, 60):
        labels[row : row + 20, 500:1700][:, np.arange(1200) % 24 < 5] = 0
    ss.segment(COLOURS[labels], "out.tif", stripes_model())
    page = report(COLOURS[labels])
    captions = re.findall(r"near x (\d+)", page.text)
    assert [figure["id"] for figure in page.all("figure")][:2] == ["crop-0", "crop-0-2"]
    assert all(500 <= int(x) < 1700 for x in captions[:2])


def test_the_riskiest_pages_are_pictured_first():
    long_manifest(Path("scans"), Path("out"), 400, risks={250: 0.9, 33: 0.7})
    names = re.findall(r"box 0/(\d+)\.tif[^:]", report("scans", "out", thumbnails=4).text)
    assert names[1:3] == ["000250", "000033"]  # The first is the failure.


def test_a_damaged_row_is_named():
    long_manifest(Path("scans"), Path("out"), 1)
    row = json.loads(Path("out/manifest.jsonl").read_text())
    row["classes"][0]["colour"] = "#fff;position:fixed"
    Path("out/manifest.jsonl").write_text(json.dumps(row))
    with pytest.raises(ss.InputError, match=r"row for real\.tif is damaged"):
        report("scans", "out")


def test_a_cluster_makes_the_same_report_and_preview():
    from distributed import Client, LocalCluster

    save("in.tif", COLOURS[stripes((80, 20000))], tile=(64, 512))
    model = stripes_model()
    ss.segment("in.tif", "out.tif", model, preview="alone.png")
    alone = report()
    loopback = {"host": "127.0.0.1", "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=1, dashboard_address=None, **loopback) as pool, Client(pool):
        assert report().tags == alone.tags
        ss.segment("in.tif", "again.tif", model, preview="shared.png")
    assert Path("shared.png").read_bytes() == Path("alone.png").read_bytes()
