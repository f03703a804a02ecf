"""Folders of images: mirroring, reruns, shards, the manifest, and one model for all."""

import json
import os
import shutil

import numpy as np
import pytest
import tifffile
from pictures import picture, save
from PIL import Image

import streamseg as ss
from streamseg import cli
from streamseg.engine import plan
from streamseg.jobs.folder.naming import base_names
from streamseg.manifest import read_rows


@pytest.fixture
def scans(tmp_path):
    root = tmp_path / "scans"
    (root / "box [1]").mkdir(parents=True)
    save(root / "a.tif", picture(1, (60, 70)))
    Image.fromarray(picture(2, (50, 40))).save(root / "a.png")
    Image.fromarray(picture(3, (50, 40))).save(root / "box [1]" / "b.JPG")
    with tifffile.TiffWriter(root / "book.tif") as book:
        for seed in (4, 5):
            book.write(picture(seed, (30, 30 + seed)))
    (root / "notes.txt").write_text("not an image")
    (root / "._a.tif").write_bytes(b"\0\5\26\7")
    return root


RESULTS = {
    "a.tif": ("a.tif", None),
    "a.png.tif": ("a.png", None),
    "book-p0001.tif": ("book.tif", 1),
    "book-p0002.tif": ("book.tif", 2),
    "box [1]/b.tif": ("box [1]/b.JPG", None),
}


def results_in(folder):
    return {
        path.relative_to(folder).as_posix(): path.stat().st_mtime_ns
        for path in folder.rglob("*.tif")
    }


@pytest.mark.parametrize("verb", [ss.segment, ss.layers])
def test_a_folder_is_mirrored(verb, scans, tmp_path):
    out = tmp_path / "out"
    assert verb(scans, out).done == len(RESULTS)
    assert results_in(out).keys() == RESULTS.keys()
    rows = [json.loads(line) for line in (out / "manifest.jsonl").read_text().splitlines()]
    assert {row["output"]: (row["input"], row["page"]) for row in rows} == RESULTS
    for row in rows:
        alone = verb(scans / row["input"], page=row["page"])
        np.testing.assert_array_equal(tifffile.imread(out / row["output"]), alone.labels)
        assert row["classes"] == alone.as_json()["classes"]


def test_a_bad_file_is_named_and_stops_nothing(scans, tmp_path, capsys):
    (scans / "a0.tif").write_bytes((scans / "a.tif").read_bytes()[:999])
    call = ["segment", str(scans), str(tmp_path / "out")]
    assert cli.run(call) == 1
    assert "a0.tif" in capsys.readouterr().err
    assert results_in(tmp_path / "out").keys() == RESULTS.keys()

    shutil.copy(scans / "a.tif", scans / "a0.tif")
    assert cli.run(call) == 0
    lines = (tmp_path / "out" / "manifest.jsonl").read_text().splitlines()
    assert [json.loads(line)["status"] for line in lines] == ["done"] * 6


def test_a_rerun_does_only_what_is_missing_or_changed(scans):
    out = scans / "results"  # Inside the input, and so to be passed over.
    ss.segment(scans, out)
    before = results_in(out)
    assert ss.segment(scans, out).done == 0

    (out / "book-p0002.tif").unlink()
    os.truncate(out / "a.png.tif", 100)
    save(scans / "a.tif", picture(9, (20, 20)))
    with (out / "manifest.jsonl").open("a") as manifest:
        manifest.write('{"input": "torn')
    assert ss.segment(scans, out).done == 3
    changed = {name for name, stamp in results_in(out).items() if stamp != before[name]}
    assert changed == {"book-p0002.tif", "a.png.tif", "a.tif"}
    assert len((out / "manifest.jsonl").read_text().splitlines()) == len(RESULTS)
    assert ss.segment(scans, out, ss.AKM()).done == len(RESULTS)


def test_an_interrupted_overwrite_goes_on_from_where_it_was(scans, tmp_path):
    def interrupt(row):
        if row["input"] == "a.tif":
            raise KeyboardInterrupt

    ss.segment(scans, tmp_path / "out")
    with pytest.raises(KeyboardInterrupt):
        ss.segment(scans, tmp_path / "out", overwrite=True, on_page=interrupt)
    assert ss.segment(scans, tmp_path / "out", overwrite=True).done == len(RESULTS) - 2
    assert ss.segment(scans, tmp_path / "out", overwrite=True).done == len(RESULTS)


def test_what_others_wrote_is_kept(scans, tmp_path):
    out = tmp_path / "out"
    ss.segment(scans, out)
    corrected = save(out / "a.tif", np.ones((60, 70), np.uint8)).read_bytes()
    assert ss.segment(scans, out).done == 0
    (failure,) = ss.segment(scans, out, ss.AKM()).failures
    assert "overwrite=True" in failure
    assert (out / "a.tif").read_bytes() == corrected

    shutil.copytree(scans, tmp_path / "masters")
    for refused in (scans, tmp_path, tmp_path / "masters", tmp_path / "one.tif"):
        with pytest.raises(ss.UsageError):
            ss.segment(scans, refused, overwrite=True)


def test_the_results_of_another_folder_are_kept(tmp_path):
    for volume in (1, 2):
        (tmp_path / f"volume{volume}").mkdir()
        save(tmp_path / f"volume{volume}" / "0001.tif", picture(volume, (30, 40)))
    out = tmp_path / "out"
    ss.segment(tmp_path / "volume1", out)
    before = results_in(out)
    (failure,) = ss.segment(tmp_path / "volume2", out).failures
    assert "is the result of a file in another folder" in failure
    assert results_in(out) == before

    assert ss.segment(tmp_path / "volume2", out, overwrite=True).done == 1
    (tmp_path / "volume2").rename(tmp_path / "moved")
    assert ss.segment(tmp_path / "moved", out, ss.AKM()).done == 1


def test_the_masks_of_other_results_are_kept(scans, tmp_path):
    ss.layers(scans, tmp_path / "first", mask=tmp_path / "masks")
    before = results_in(tmp_path)
    for output, mask in [("second", "masks"), ("second", "first"), ("masks", "third")]:
        with pytest.raises(ss.UsageError, match="holds files of the results in"):
            ss.layers(scans, tmp_path / output, mask=tmp_path / mask)
    assert results_in(tmp_path) == before
    (tmp_path / "first").rename(tmp_path / "moved")
    assert ss.layers(scans, tmp_path / "moved", mask=tmp_path / "masks").skipped == 4


@pytest.mark.parametrize("verb", [ss.segment, ss.layers])
def test_the_budget_that_a_refusal_names_does_for_like_pages(verb, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "0.tif").touch()
    for seed in (1, 2):
        save(tmp_path / "in" / f"{seed}.tif", picture(seed, (600, 700)))
    with pytest.raises(ss.BudgetError) as refusal:
        verb(tmp_path / "in", tmp_path / "out", memory="100MB")
    assert not (tmp_path / "out").exists()
    enough = str(refusal.value).split('memory="')[1].split('"')[0]
    assert verb(tmp_path / "in", tmp_path / "out", memory=enough).done == 2


def test_a_bad_file_that_is_removed_no_longer_fails(scans, tmp_path):
    (scans / "bad.tif").touch()
    assert len(ss.segment(scans, tmp_path / "out").failures) == 1
    (scans / "bad.tif").unlink()
    (scans / "book.tif").unlink()
    assert not ss.segment(scans, tmp_path / "out").failures
    assert [row["status"] for row in read_rows(tmp_path / "out")] == ["done"] * len(RESULTS)


def test_shards_split_the_work(scans, tmp_path):
    out = tmp_path / "out"
    assert sum(ss.segment(scans, out, shard=f"{i}/3").done for i in range(3)) == len(RESULTS)
    assert len(list(out.glob("manifest-?-of-3.jsonl"))) == 3
    assert {row["output"] for row in read_rows(out)} == RESULTS.keys()
    assert ss.segment(scans, out, shard=(0, 2)).done == 0
    with pytest.raises(ss.UsageError, match="shard"):
        ss.segment(scans, out, shard="3/3")


def test_a_page_too_large_for_a_share_runs_alone(scans, tmp_path, monkeypatch):
    monkeypatch.setattr(plan, "PAGE_PIXELS", 3000)
    ss.segment(scans, tmp_path / "out", workers=4, memory="512MB")
    rows = sorted(read_rows(tmp_path / "out"), key=lambda row: row["finished"])
    assert [row["status"] for row in rows] == ["done"] * len(RESULTS)
    assert rows[-1]["input"] == "a.tif"


def test_masks_and_previews_are_mirrored_too(scans, tmp_path):
    ss.layers(scans, tmp_path / "out", mask=tmp_path / "ink", preview=tmp_path / "look")
    assert results_in(tmp_path / "ink").keys() == RESULTS.keys()
    assert len(list((tmp_path / "look").rglob("*.png"))) == len(RESULTS)


def test_pages_worth_a_look_are_flagged(tmp_path):
    page = np.full((300, 300, 3), 230, np.uint8)
    (tmp_path / "in").mkdir()
    save(tmp_path / "in" / "blank.tif", page)
    page[20:280:10, 20:280], page[21:280:10, 20:280] = 20, 125
    model = ss.fit(save(tmp_path / "in" / "text.tif", page), method=ss.IC(frame=1, threshold=120))
    page[100:130, 100:130] = 200, 30, 30
    save(tmp_path / "in" / "stamped.tif", page)
    page[:200] = 20
    save(tmp_path / "in" / "dark.tif", page)
    ss.segment(tmp_path / "in", tmp_path / "out", model)
    assert {row["input"]: row["flags"] for row in read_rows(tmp_path / "out")} == {
        "blank.tif": ["blank"],
        "dark.tif": ["mostly ink"],
        "stamped.tif": ["unseen colour"],
        "text.tif": [],
    }


@pytest.mark.parametrize("seed", range(20))
def test_no_two_pages_share_a_result(seed):
    rng = np.random.default_rng(seed)
    stems = ["a", "A", "a.jpg", "a.tif", "a-p0001", "a.tif-p0002", "a.jpg~2", "b"]
    names = sorted({rng.choice(stems) + rng.choice([".tif", ".TIF", ".jpg"]) for _ in range(12)})
    paged = {name for name in names if rng.random() < 0.5}
    outputs = [
        (base + page).casefold()
        for name, base in base_names(names, paged.__contains__).items()
        for page in (("-p0001", "-p0002") if name in paged else ("",))
    ]
    assert len(set(outputs)) == len(outputs) == len(names) + len(paged)
