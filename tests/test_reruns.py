"""A rerun makes what is asked for and lacking, redoes only what has changed, and says why."""

import errno
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import rasterio
import tifffile
from archive_of_two import changed_since, outputs, page, scans  # noqa: F401
from pictures import force_plan, picture, save
from PIL import Image

import streamseg as ss
from streamseg import cli
from streamseg.jobs import labelling
from streamseg.manifest import Manifest, read_rows
from streamseg.readers.files import File
from streamseg.store import legend

pytestmark = [
    pytest.mark.usefixtures("scans"),
    pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning"),
]
INK_MASKS = {f"m/{name}-{ink}.tif" for name in "ab" for ink in ("black", "red")}


def test_masks_that_are_newly_asked_for_are_made_and_nothing_else():
    ss.layers("s", "r", mask="m")
    before = outputs()
    assert ss.layers("s", "r", mask="m/{ink}").redone == {"the mask was newly asked for": 2}
    assert changed_since(before) == INK_MASKS


@pytest.mark.parametrize(("mask", "name"), [("m", "m/a.tif"), ("m/{ink}", "m/a-red.tif")])
@pytest.mark.parametrize("left", [None, 0, 0.5])
def test_a_deleted_or_truncated_mask_is_made_again(mask, name, left):
    ss.layers("s", "r", mask=mask)
    before = outputs()
    os.remove(name) if left is None else os.truncate(name, int(left * os.path.getsize(name)))
    reason = "the mask was missing" if left is None else "the mask was damaged"
    assert ss.layers("s", "r", mask=mask).redone == {reason: 1}
    assert changed_since(before) == {name}
    assert outputs()[name][0] == before[name][0]


def test_masks_follow_the_settings_even_across_a_run_without_them():
    ss.layers("s", "r", mask="m")
    ss.layers("s", "r", min_area=400)
    before = outputs()
    assert ss.layers("s", "r", mask="m", min_area=400).redone == {"min_area has changed": 2}
    assert changed_since(before) == {"m/a.tif", "m/b.tif"}
    assert np.array_equal(~np.asarray(Image.open("m/a.tif")), tifffile.imread("r/a.tif") > 0)


def test_the_mask_of_an_ink_that_is_no_longer_wanted_is_set_aside():
    ss.layers("s", "r", mask="m/{ink}")
    again = ss.layers("s", "r", mask="m/{ink}", mask_inks="red")
    assert again.redone == {"mask_inks has changed": 2}
    assert [Path(name).name for name in again.set_aside] == [
        f"{n}-black.tif.replaced" for n in "ab"
    ]


def test_a_world_file_that_was_added_is_noticed():
    ss.layers("s", "r", mask="m")
    Path("s/a.tfw").write_text("2\n0\n0\n-2\n401\n899\n")
    assert ss.layers("s", "r", mask="m").redone == {"the input has changed": 1}
    for name in ("r/a.tif", "m/a.tif"):
        with rasterio.open(name) as dataset:
            assert dataset.transform == rasterio.Affine(2, 0, 400, 0, -2, 900)


def test_only_a_new_revision_of_the_method_redoes_an_archive(monkeypatch, capsys):
    ss.segment("s", "r")
    for module in (labelling, legend):
        monkeypatch.setattr(module, "__version__", "99.0")
    assert ss.segment("s", "r").skipped == 2
    monkeypatch.setattr(ss.IC, "revision", ss.IC.revision + 1)
    assert cli.run(["segment", "s", "r"]) == 0
    reason = "the way that streamseg labels has changed"
    assert f"because {reason}: 2 pages" in capsys.readouterr().out
    assert [row["redone"] for row in read_rows("r")] == [reason] * 2


def test_a_copy_of_the_whole_job_is_not_done_again():
    ss.layers("s", "r", mask="m")
    for folder in "srm":
        shutil.copytree(folder, f"copy/{folder}", copy_function=shutil.copyfile)
    again = ss.layers("copy/s", "copy/r", mask="copy/m")
    assert (again.done, again.skipped, again.kept) == (0, 2, [])
    assert ss.layers("copy/s", "copy/r", mask="copy/m", min_area=4).set_aside == []


def test_a_page_whose_row_was_lost_gets_it_back(monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Manifest, "append", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        ss.segment("s", "r", workers=1)
    before = outputs()
    again = ss.segment("s", "r")
    assert (again.done, again.skipped, changed_since(before)) == (1, 1, {"r/b.tif"})
    assert next(read_rows("r"))["classes"] == ss.segment("s/a.tif").as_json()["classes"]


def test_masks_outlive_the_deletion_of_their_results():
    ss.layers("s", "r", mask="m")
    shutil.rmtree("r")
    assert ss.layers("s", "r", mask="m").done == 2


def test_a_subfolder_may_be_done_by_itself_before_or_after():
    shutil.copytree("s", "t/x")
    shutil.copy("s/a.tif", "t")
    assert ss.segment("t/x", "r/x").done == 2
    whole = ss.segment("t", "r")
    assert (whole.done, whole.skipped, whole.failures) == (1, 2, [])
    assert ss.segment("t/x", "r/x", min_area=4).done == 2


def test_statistics_that_a_gis_leaves_beside_a_scan_change_nothing():
    ss.segment("s", "r")
    with rasterio.open("s/a.tif") as dataset:
        dataset.stats()
    assert Path("s/a.tif.aux.xml").exists()
    assert ss.segment("s", "r").skipped == 2


def test_a_file_that_is_replaced_between_its_pages_is_an_error():
    def book(seed):
        tifffile.imwrite("s/book.tif", np.stack([picture(seed + n, (30, 40)) for n in range(3)]))

    book(1)
    done = ss.segment("s", "r", workers=1, on_page=lambda row: row["page"] == 1 and book(5))
    assert ["changed while it was being read" in failure for failure in done.failures] == [True] * 2


@pytest.mark.posix
def test_a_link_that_leads_nowhere_fails_alone():
    os.symlink("loop.png", "s/loop.png")
    done = ss.segment("s", "r")
    assert (done.done, len(done.failures)) == (2, 1)


VERBS = {
    "segment": lambda **options: ss.segment("in.tif", "out.tif", ss.AKM(), **options),
    "layers": lambda **options: ss.layers("in.tif", "out.tif", **options),
    "fit": lambda **options: ss.fit(["in.tif", "s/a.tif"], "out.json", **options),
    "regions": lambda **options: ss.regions("in.tif", "out.csv", **options),
}


@pytest.mark.parametrize("verb", VERBS)
def test_an_input_that_is_rewritten_during_the_run_is_an_error(verb):
    save("in.tif", page(150) // 64 * 64, tile=(64, 64))
    rewritten = []

    def rewrite(*_):
        if not rewritten:
            rewritten.append(save("in.tif", page(110) // 64 * 64, tile=(64, 64)))

    with pytest.raises(ss.InputError, match=r"in\.tif changed while it was being read"):
        VERBS[verb](progress=rewrite)
    assert sorted(os.listdir()) == ["in.tif", "s"]


def test_one_read_error_keeps_the_work(monkeypatch):
    force_plan(monkeypatch, tile=(64, 128), band=64, run=2, cache_bytes=0, workers=1)
    image, offsets = save("in.tif", picture(1, (2000, 256)), tile=(64, 128)), []
    broken_from, read = [0.9 * os.path.getsize(image)], File.read

    def failing(file, offset, count):
        offsets.append(offset)
        if broken_from and offset > broken_from[0]:
            raise OSError(errno.EIO, "Input/output error")
        return read(file, offset, count)

    monkeypatch.setattr(File, "read", failing)
    with pytest.raises(ss.InputError, match="Input/output error"):
        ss.segment(image, "out.tif")
    first, _ = len(offsets), (offsets.clear(), broken_from.clear())
    resumed = ss.segment(image, "out.tif")
    assert len(offsets) < first / 3
    assert np.array_equal(resumed.labels, ss.segment(image).labels)
