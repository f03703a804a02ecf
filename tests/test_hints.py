"""Hints: their file, what each does to a page, where they are kept, and their preview."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageDraw
from scipy.ndimage import binary_dilation, binary_erosion
from taught_pages import (
    SHAPE,
    hints_of,
    page_of,
    pencilled,
    pixels_of,
    points_on,
    ruled,
    scores_of,
    taught,
)

import streamseg as ss
from streamseg.documents.corrections.outline import inside
from streamseg.documents.hints import Hints
from streamseg.errors import InputError, UsageError
from streamseg.geometry import Box
from streamseg.jobs.correcting import Preview, redo, redo_page
from streamseg.manifest import read_rows
from streamseg.options import Running
from streamseg.readers import open_source
from streamseg.readers.record import read_record

LEFT_HALF = [[0, 0], [400, 0], [400, 640], [0, 640]]


@pytest.fixture(scope="module")
def page():
    return page_of(ruled, 100)


@pytest.fixture
def scans(in_tmp_path, page):
    os.mkdir("scans")
    tifffile.imwrite("scans/a.tif", page.pixels)
    tifffile.imwrite("scans/b.tif", page.pixels[:200, :300])


def write(path, hints):
    Path(path).write_text(json.dumps(hints))
    return path


def names_in(result):
    return {entry.name for entry in result.classes if entry.pixels}


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"format": "other"}, "`format`"),
        ({"version": 2}, "`version`"),
        ({"polarity": "inverse"}, "`polarity`"),
        ({"sensitivity": 50}, "`sensitivity`"),
        ({"sensitivity": float("nan")}, "`sensitivity`"),
        ({"sensitivty": 0.5}, "`sensitivty`"),
        ({"page": [[0, 0], [5, 5]]}, "`page`"),
        ({"page": [[0, 0], [5, 5], [9, 9]]}, "`page`"),
        ({"page": [[900, 0], [950, 0], [950, 50]]}, "`page`"),
        ({"samples": [{"points": [[1, 1]]}]}, "`class`"),
        ({"samples": [{"class": "a,b", "points": [[1, 1]]}]}, "`class`"),
        ({"samples": [{"class": "a", "points": [1, 1]}]}, "`samples[0].points[0]`"),
        ({"samples": [{"class": "a", "points": [[1, 1], [9, 700]]}]}, "`samples[0].points[1]`"),
    ],
)
def test_a_mistake_names_the_file_and_the_field(scans, change, field):
    with pytest.raises(InputError, match=r"my\.json") as caught:
        ss.layers("scans/a.tif", "a.tif", hints=write("my.json", hints_of() | change))
    assert field in str(caught.value)
    assert sorted(os.listdir()) == ["my.json", "scans"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_is_read_as_editors_save_it(tmp_path, encoding):
    typed = hints_of({" Ro\u0308tel": [[1.0, "2"]]}, polarity="Negative ")
    text = json.dumps(typed, indent=1, ensure_ascii=False)
    (tmp_path / "h.json").write_text(text, encoding, newline="\r\n")
    assert Hints.load(tmp_path / "h.json") == Hints.parse(
        hints_of({"Rötel": [[1, 2]]}, polarity="negative")
    )


@pytest.mark.parametrize("kind", [ruled, pencilled])
@pytest.mark.parametrize(("seed", "times"), [(20, 1), (102, 1), (5, 2)])
def test_eight_points_separate_marks_of_one_hue(kind, seed, times):
    page = page_of(kind, seed, times=times)
    scores = scores_of(page, ss.layers(page.pixels, hints=taught(page, seed)))
    assert np.min(list(scores.values())) >= 0.9


def test_points_on_a_crossing_or_on_bare_paper_do_not_spoil_a_class(page):
    samples = {name: points_on(mask, 0) for name, mask in page.masks.items()}
    samples["ruling"] += points_on(page.masks["pen"], 1, 1)
    samples["pen"].append([790, 15])
    scores = scores_of(page, ss.layers(page.pixels, hints=hints_of(samples)))
    assert np.min(list(scores.values())) >= 0.9


def test_one_taught_class_leaves_other_marks_their_own_ink():
    page = page_of(pencilled, 103)
    result = ss.layers(page.pixels, hints=hints_of({"pencil": points_on(page.masks["pencil"], 0)}))
    pencil = pixels_of(result, "pencil")
    assert pencil[page.masks["pencil"]].mean() > 0.85
    assert (np.asarray(result.mask) & ~pencil)[page.masks["print"]].mean() > 0.9


def test_marks_named_paper_go_and_others_stay():
    page = page_of(ruled, 104, ruling=(0.6, 2.0))
    rules, pen = (
        page.masks["ruling"] & ~binary_dilation(page.masks["pen"], iterations=4),
        page.masks["pen"],
    )
    assert np.asarray(ss.layers(page.pixels).mask)[rules].mean() > 0.9
    ink = np.asarray(ss.layers(page.pixels, hints=hints_of({"Paper": points_on(rules, 0)})).mask)
    assert ink[rules].mean() < 0.05
    assert ink[pen].mean() > 0.97


def test_a_line_of_paper_that_grazes_writing_removes_only_what_it_follows():
    page = page_of(ruled, 104, ruling=(0.6, 2.0))
    points = [[x, 92] for x in range(10, 790, 20)] + points_on(page.masks["pen"], 0, 6)
    line = {"class": "paper", "radius": 13, "points": points}
    result = ss.layers(page.pixels, hints=hints_of() | {"samples": [line]})
    assert np.asarray(result.mask)[page.masks["pen"]].mean() > 0.97
    assert np.asarray(result.mask)[page.masks["ruling"]].mean() < 0.2
    assert "ink removed" not in [reason.flag for reason in result.reasons]


def test_writing_that_is_named_paper_goes_with_a_warning(page):
    result = ss.layers(page.pixels, hints=hints_of({"paper": points_on(page.masks["pen"], 0)}))
    off_rules = page.masks["pen"] & ~binary_dilation(page.masks["ruling"], iterations=4)
    assert np.asarray(result.mask)[off_rules].mean() < 0.05
    assert result.reasons[0].flag == "ink removed"


def test_a_class_that_touches_no_mark_is_reported(page):
    result = ss.layers(page.pixels, hints=hints_of({"stamp": [[790, 12]]}))
    assert (result.reasons[0].flag, result.reasons[0].places) == (
        "idle samples",
        ((790, 12, 1, 1),),
    )


def test_sensitivity_keeps_more_as_it_rises():
    page = page_of(pencilled, 105, pencil=0.14)
    masks = [ss.layers(page.pixels, hints=hints_of(sensitivity=s)).mask for s in (0, 0.5, 1)]
    least, usual, most = map(np.asarray, masks)
    assert (usual == np.asarray(ss.layers(page.pixels).mask)).all()
    assert not (least & ~usual).any() and not (usual & ~most).any()
    assert least[page.masks["pencil"]].mean() < 0.1 < 0.8 < most[page.masks["pencil"]].mean()
    assert least[page.masks["print"]].mean() > 0.85


def test_a_page_s_polarity_overrules_the_run_s(page):
    hinted = ss.layers(page.pixels, polarity="positive", hints=hints_of(polarity="negative"))
    assert "negative" in hinted.flags
    assert np.array_equal(hinted.labels, ss.layers(page.pixels, polarity="negative").labels)


@pytest.mark.parametrize("seed", range(5))
def test_an_outline_holds_what_pillow_fills(seed):
    random = np.random.default_rng(seed)
    turns = np.sort(random.uniform(0, 2 * np.pi, 3)) / 3 + np.arange(3)[:, None] * 2 * np.pi / 3
    corners = 60 + random.uniform(20, 90, (9, 1)) * np.c_[np.cos(turns).flat, np.sin(turns).flat]
    ImageDraw.Draw(image := Image.new("1", (120, 110))).polygon(corners.ravel().tolist(), 1)
    found, filled = inside(corners, Box(0, 0, 110, 120)), np.asarray(image)
    assert found[binary_erosion(filled, iterations=2)].all()
    assert not found[~binary_dilation(filled, iterations=2)].any()
    assert (inside(corners, Box(30, 50, 90, 77)) == found[30:90, 50:77]).all()


def test_a_bitonal_page_takes_an_outline_and_classes():
    masks = page_of(ruled, 106, pen=(0.8, 5)).masks
    pixels = ~(masks["pen"] | masks["ruling"]) * np.uint8(255)
    samples = {name: points_on(mask, 0) for name, mask in masks.items()}
    result = ss.layers(pixels, hints=hints_of(samples, page=LEFT_HALF))
    assert ((np.asarray(result.labels) == 255) == (np.arange(SHAPE[1]) >= 400)).all()
    for name, mask in masks.items():
        # With no shades, a rule cannot be told from the letters right beside it.
        alone = mask & ~binary_dilation(~mask & (pixels == 0), iterations=8)
        assert pixels_of(result, name)[:, :400][alone[:, :400]].mean() > 0.9


def test_labels_and_risk_do_not_depend_on_the_workers(page):
    pixels, hints = np.tile(page.pixels, (1, 2, 1)), taught(page, 0) | {"sensitivity": 0.7}
    one, two = (ss.layers(pixels, hints=hints, workers=workers) for workers in (1, 3))
    assert np.array_equal(one.labels, two.labels)
    assert (one.risk, one.reasons) == (two.risk, two.reasons)


def test_a_saved_model_teaches_a_collection(scans):
    first, other = page_of(pencilled, 107), page_of(pencilled, 108, noise=4)
    taught_first = ss.layers(first.pixels, hints=taught(first, 0), save_model="hands.json")
    model = ss.load_model("hands.json")
    assert np.array_equal(ss.layers(first.pixels, method=model).labels, taught_first.labels)
    result = ss.layers((other.pixels * 0.85).astype(np.uint8), method=model)
    assert np.min(list(scores_of(other, result).values())) >= 0.88
    assert "unseen colour" not in result.flags
    assert "unseen colour" in ss.layers("scans/a.tif", method=model).flags


def test_given_hints_stay_with_the_result_and_none_is_lost(scans, page):
    first = np.asarray(ss.layers("scans/a.tif", "a.tif", hints=taught(page, 0)).labels)
    kept = Path("a.tif.hints.json").read_bytes()
    assert np.array_equal(ss.layers("scans/a.tif", "a.tif", overwrite=True).labels, first)
    assert Path("a.tif.hints.json").read_bytes() == kept
    other = ss.layers("scans/a.tif", "a.tif", hints=hints_of(page=LEFT_HALF), overwrite=True)
    assert "pen" not in names_in(other)
    assert Path("a.tif.hints.json.replaced").read_bytes() == kept


def test_a_file_written_by_hand_is_used_and_left_as_it_is(scans):
    written = Path(write("b.tif.hints.json", hints_of(polarity="negative"))).read_bytes()
    for given in None, "b.tif.hints.json":
        assert "negative" in ss.layers("scans/b.tif", "b.tif", hints=given, overwrite=True).flags
    assert Path("b.tif.hints.json").read_bytes() == written
    assert "negative" in ss.clean("scans/b.tif", "clean.png").flags


def test_hints_for_another_scan_are_not_used_in_silence(scans, page):
    ss.layers("scans/a.tif", "a.tif", hints=hints_of(page=LEFT_HALF))
    tifffile.imwrite("scans/a.tif", page.pixels[::-1])
    changed = ss.layers("scans/a.tif", "a.tif", overwrite=True)
    assert "old hints" in changed.flags and changed.labels[0, -1] == 255
    other = ss.layers("scans/b.tif", "a.tif", overwrite=True)
    assert "hints not used" in other.flags and other.risk >= 0.9


def test_an_array_borrows_no_other_array_s_hints(in_tmp_path, page):
    ss.layers(page.pixels[:200], "a.tif", hints=hints_of(polarity="negative"))
    assert "negative" not in ss.clean(page.pixels[200:400], "b.png").flags


def test_clean_and_pdf_use_the_hints_of_a_folder_of_results(scans, page):
    os.mkdir("delivery")
    ss.layers("scans", "out")
    write("out/a.tif.hints.json", taught(page, 0) | {"page": LEFT_HALF})
    assert ss.layers("scans", "out").redone == {"a hint has changed": 1}
    assert ss.layers("scans", "out").skipped == 2
    ss.clean("scans", "cleaned", drop="ruling")
    alone = ss.clean("scans/a.tif", "delivery/a.png", drop="ruling").pixels
    assert np.array_equal(alone, tifffile.imread("cleaned/a.tif"))
    assert (alone[:, 400:] == 255).all()
    inked = alone[:, :400].min(axis=2) < 230
    assert inked[page.masks["ruling"][:, :400]].mean() < 0.2
    assert inked[page.masks["pen"][:, :400]].mean() > 0.95
    write("out/b.tif.hints.json", hints_of(polarity="negative"))
    assert ss.pdf("scans", "delivery/book.pdf").flags["negative"] == [2]


def test_hints_for_a_whole_folder_leave_each_page_its_samples(scans, page):
    with pytest.raises(UsageError, match="places on one page"):
        ss.layers("scans", "out", hints=taught(page, 0))
    ss.layers("scans/a.tif", "a.tif", hints=taught(page, 0))
    ss.layers("scans", "out", hints="a.tif.hints.json")
    assert not os.path.exists("out/b.tif.hints.json")
    ss.layers("scans", "out", hints=hints_of(sensitivity=0.6), overwrite=True)
    a, b = (Hints.beside(f"out/{name}.tif") for name in "ab")
    assert (a.sensitivity, b.sensitivity) == (0.6, 0.6)
    assert (a.class_names, b.class_names) == (["ruling", "pen"], [])
    shutil.move("scans/a.tif", "scans/c.tif")
    with pytest.raises(UsageError, match=r"made for a\.tif, which is not an input"):
        ss.layers("scans", "other", hints="a.tif.hints.json")


def test_a_folder_of_hints_is_used_from_anywhere_unless_one_names_no_scan(scans):
    os.makedirs("far/away")
    ss.layers("scans/b.tif", "far/away/b.tif", hints=hints_of(polarity="negative"))
    assert "negative" not in ss.clean("scans/b.tif").flags
    assert "negative" in ss.clean("scans/b.tif", hints="far").flags
    write("far/a.tif.hints.json", hints_of(sensitivity=1))
    with pytest.raises(InputError, match="has no `scan`"):
        ss.clean("scans/a.tif", hints="far")


def previewed(hints, box):
    with (
        Running().resources() as resources,
        open_source("scans/a.tif") as source,
        Preview(source, read_record("a.tif"), resources) as preview,
    ):
        return preview.with_hints(hints).read(box).pixels[..., 0]


@pytest.mark.parametrize("with_model", [False, True])
def test_the_preview_is_what_saving_gives(scans, page, with_model):
    ss.layers(
        "scans/a.tif", "a.tif", ss.fit("scans/b.tif", None, ss.Layers()) if with_model else None
    )
    hints, box = Hints.parse(taught(page, 0) | {"page": LEFT_HALF}), Box(300, 250, 600, 700)
    before, after = previewed(Hints(), box), previewed(hints, box)
    assert (before == tifffile.imread("a.tif")[box.slices]).all()
    assert (after == redo("scans/a.tif", "a.tif", hints, Running()).labels[box.slices]).all()
    assert Hints.beside("a.tif").digest == hints.digest


def test_a_large_sheet_is_previewed_from_what_its_run_learned(scans, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr("streamseg.jobs.surveys.LARGE", 0)
    labels = np.asarray(ss.layers("scans/a.tif", "a.tif").labels)
    monkeypatch.delattr("streamseg.jobs.correcting.survey_of")
    monkeypatch.delattr("streamseg.documents.findings.find_inks")
    assert (previewed(Hints(), Box.of(SHAPE)) == labels).all()
    outlined = previewed(Hints.parse(hints_of(page=LEFT_HALF)), Box.of(SHAPE))
    assert (outlined[:, 400:] == 255).all()
    assert (outlined == labels)[:, :400].mean() > 0.98


def test_saving_a_folder_s_page_leaves_a_rerun_only_its_mask(scans):
    ss.layers("scans", "out", mask="masks")
    hints = Hints.parse(hints_of(polarity="negative"))
    row = redo_page("scans", "out", list(read_rows("out"))[1], hints, Running())
    assert "negative" in row["flags"] and row == list(read_rows("out"))[1]
    labels, mask = Path("out/b.tif").read_bytes(), Path("masks/b.tif").read_bytes()
    ss.layers("scans", "out", mask="masks")
    assert Path("out/b.tif").read_bytes() == labels and Path("masks/b.tif").read_bytes() != mask


def test_saving_keeps_labels_that_someone_has_painted_on(scans):
    ss.layers("scans/b.tif", "b.tif")
    with tifffile.TiffFile("b.tif") as file:
        labels, description = file.asarray(), file.pages.first.description
    labels[:9, :9] = 1
    tifffile.imwrite("b.tif", labels, description=description, metadata=None)
    with pytest.raises(ss.StreamsegError, match="changed"):
        redo("scans/b.tif", "b.tif", Hints.parse(hints_of(sensitivity=1)), Running())
    assert (tifffile.imread("b.tif") == labels).all()
    assert Hints.beside("b.tif").sensitivity == 1
