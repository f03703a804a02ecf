"""A file is replaced unasked only if it holds exactly what an earlier run of the job wrote."""

import io
import os
import shutil
from pathlib import Path

import fsspec
import numpy as np
import pytest
import rasterio
import tifffile
from archive_of_two import changed_since, outputs, page, scans  # noqa: F401
from pictures import files, save
from PIL import Image

import streamseg as ss
from streamseg import cli
from streamseg.store.destination import Destination

pytestmark = [
    pytest.mark.usefixtures("scans"),
    pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning"),
]


def edit_with_pillow(path):
    with Image.open(io.BytesIO(Path(path).read_bytes())) as image:  # It reads tags as it saves.
        image.load()
        image.putpixel((3, 3), not image.getpixel((3, 3)))
        image.save(path, software="streamseg")


def edit_with_gdal(path):
    with rasterio.open(path, "r+") as dataset:
        dataset.write(np.ones((1, 9, 9), np.uint8), window=((0, 9), (0, 9)))


def edit_in_place(path):
    """Its size and its time stay as they were."""
    status, content = os.stat(path), Path(path).read_bytes()
    Path(path).write_bytes(content.replace(b"paper", b"Paper"))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def redo_alone(path):
    assert cli.run(["layers", "s/a.tif", path, "--polarity", "positive", "--overwrite"]) == 0


@pytest.mark.parametrize("edit", [edit_with_pillow, edit_with_gdal, edit_in_place, redo_alone])
def test_a_result_that_someone_has_changed_is_kept(edit):
    ss.layers("s", "r")
    edit("r/a.tif")
    before = outputs()
    assert not ss.layers("s", "r").failures
    assert not changed_since(before)

    (failure,) = ss.layers("s", "r", min_area=4).failures
    assert f"{Path('r/a.tif')} has been changed" in failure
    assert changed_since(before) == {"r/b.tif"}
    assert not ss.layers("s", "r", min_area=4, overwrite=True).failures
    assert changed_since(before) == {"r/a.tif", "r/b.tif"}


def test_a_kept_result_is_reported_and_gets_no_mask_that_differs_from_it(capsys):
    ss.layers("s", "r")
    edit_with_gdal("r/a.tif")
    assert cli.run(["layers", "s", "r"]) == 0
    assert "someone has changed them: 1 file" in capsys.readouterr().out
    (failure,) = ss.layers("s", "r", mask="m").failures
    assert "would not match" in failure
    assert os.listdir("m").count("a.tif") == 0
    assert not ss.layers("s", "r").failures


@pytest.mark.parametrize(("mask", "name"), [("m", "m/a.tif"), ("m/{ink}", "m/a-red.tif")])
def test_a_corrected_mask_is_kept(mask, name):
    ss.layers("s", "r", mask=mask)
    edit_with_pillow(name)
    corrected = Path(name).read_bytes()
    Path("r/a.tif").unlink()
    Path("m/a-black.tif").unlink(missing_ok=True)
    assert not ss.layers("s", "r", mask=mask).failures
    assert Path("r/a.tif").exists()
    (failure,) = ss.layers("s", "r", mask=mask, min_area=4).failures
    assert str(Path(name)) in failure
    assert Path(name).read_bytes() == corrected


@pytest.mark.parametrize("name", ["m/c.tif", "m/c-red.tif", "p/c.png", "r/c.tif", "m/a.tif"])
def test_a_strangers_file_is_kept(name):
    options = {"mask": "m/{ink}" if "red" in name else "m", "preview": "p"}
    ss.layers("s", "r", **options)
    shutil.copy("s/a.tif", "s/c.tif")
    Path(name).write_text("mine")
    (failure,) = ss.layers("s", "r", min_area=4, **options).failures
    assert str(Path(name)) in failure
    assert Path(name).read_text() == "mine"


FURTHER = {"mask": "mask.tif", "preview": "look.png", "save_model": "model.json"}


def stop_at_rename(count, monkeypatch):
    """As SIGTERM does, just before the file of this number takes its name."""
    renames, rename = iter(range(9)), Destination.replace_with

    def stopping(*arguments):
        if next(renames) == count:
            raise cli.Stopped(15)
        rename(*arguments)

    with monkeypatch.context() as patch, pytest.raises(cli.Stopped):
        patch.setattr(Destination, "replace_with", stopping)
        ss.layers("s/a.tif", "out.tif", **FURTHER)


@pytest.mark.parametrize("count", [0, 2, 3])
@pytest.mark.parametrize("option", FURTHER)
def test_a_stopped_run_gives_the_next_no_right_to_other_files(option, count, monkeypatch):
    stop_at_rename(count, monkeypatch)
    for name in (FURTHER[option], f"other-{FURTHER[option]}"):
        Path(name).write_text("mine")
        with pytest.raises(ss.UsageError, match="overwrite=True"):
            ss.layers("s/a.tif", "out.tif", **FURTHER | {option: name})
        assert Path(name).read_text() == "mine"
        Path(name).unlink()
    ss.layers("s/a.tif", "out.tif", **FURTHER)
    assert set(os.listdir()) == {"s", "out.tif", *FURTHER.values()}


def test_a_file_that_appears_during_the_run_is_kept_and_so_is_the_work():
    with pytest.raises(ss.UsageError, match=r"mask\.tif exists"):
        appear = lambda *_: Path("mask.tif").write_text("mine")  # noqa: E731
        ss.layers("s/a.tif", "out.tif", mask="mask.tif", progress=appear)
    assert sorted(os.listdir()) == ["mask.tif", "out.tif.streamseg-work", "s"]
    assert Path("mask.tif").read_text() == "mine"


def test_a_copy_of_the_results_has_no_right_to_their_masks():
    ss.layers("s", "r", mask="m")
    shutil.copytree("r", "copy")
    with pytest.raises(ss.UsageError, match="holds files of the results in another folder"):
        ss.layers("s", "copy", mask="m", min_area=4)


def test_a_strangers_manifest_is_kept():
    Path("r").mkdir()
    Path("r/manifest.jsonl").write_text("mine")
    with pytest.raises(ss.UsageError, match=r"manifest\.jsonl exists"):
        ss.segment("s", "r")
    assert Path("r/manifest.jsonl").read_text() == "mine"


def test_saving_to_a_url_sets_another_file_aside_too():
    (memory := fsspec.filesystem("memory")).pipe("/ownership/m.json", b"mine")
    ss.fit("s/a.tif").save("memory://ownership/m.json")
    assert memory.cat("/ownership/m.json.replaced") == b"mine"


def test_a_mask_and_a_result_never_share_a_path():
    Path("s/masks").mkdir()
    shutil.copy("s/b.tif", "s/masks/a.tif")
    with pytest.raises(ss.UsageError, match="is also where"):
        ss.layers("s", "r", mask="r/masks")
    assert os.listdir() == ["s"]
    assert ss.layers("s", "r", mask="r/ink").done == 3


def test_the_outputs_of_a_changed_input_are_set_aside(capsys):
    ss.layers("s", "r", mask="m")
    for volume, suffix in ((120, ".replaced"), (130, ".replaced-2")):
        before, status = outputs(), os.stat("s/a.tif")
        save("s/a.tif", page(volume))  # Another volume's page, of the same size and time.
        os.utime("s/a.tif", ns=(status.st_atime_ns, status.st_mtime_ns))
        assert cli.run(["layers", "s", "r", "--mask", "m"]) == 0
        assert f"a.tif{suffix}, since the input has changed" in capsys.readouterr().err
        assert changed_since(before) == {"r/a.tif", "m/a.tif"}
        for name in ("r/a.tif", "m/a.tif"):
            assert Path(name + suffix).read_bytes() == before[name][0]
        assert np.array_equal(tifffile.imread("r/a.tif"), ss.layers(page(volume)).labels)


@pytest.mark.parametrize("content", [None, b"II*\0"])
def test_a_run_that_wrote_nothing_marks_no_folder_as_results(content):
    Path("bad").mkdir()
    if content:
        Path("bad/cut.tif").write_bytes(content)
    assert cli.run(["layers", "bad", "s/v2"]) == 1
    Path("s/v2").mkdir(exist_ok=True)
    shutil.copy("s/a.tif", "s/v2/c.tif")
    assert ss.layers("s", "r").done == 3


def test_saving_a_model_sets_an_edited_one_aside():
    model = ss.fit("s/a.tif")
    model.save("m.json")
    model.save("m.json")
    Path("m.json").write_text(edited := model.as_text().replace("cluster 0", "paper"))
    before = files()
    with pytest.raises(ss.UsageError):
        model.save("m.json", overwrite=False)
    assert files() == before
    model.save("m.json")
    assert {path.name: path.read_text() for path in Path().glob("m.*")} == {
        "m.json": model.as_text(),
        "m.json.replaced": edited,
    }
