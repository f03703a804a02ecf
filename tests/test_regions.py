"""Regions equal scikit-image's, however the labels are stored, cut up or shared out."""

import csv
import json

import numpy as np
import pytest
import tifffile
from label_maps import KINDS, awkward_plan, label_map, stop_at
from pictures import force_plan, picture, run_process, save
from PIL import Image
from scipy import ndimage
from skimage import measure

import streamseg as ss
from streamseg.cli import run
from streamseg.components import census, table
from streamseg.geometry import Box
from streamseg.readers import open_source


def expected_regions(labels, connectivity=8, image=None):
    """The ids and the columns. Masked labels are in no region."""
    dense = np.unique(np.ma.getdata(labels), return_inverse=True)[1].reshape(labels.shape) + 1
    ids = measure.label(dense * ~np.ma.getmaskarray(labels), connectivity=connectivity // 4)
    index = np.arange(1, ids.max() + 1)
    boxes = [(y.start, x.start, y.stop, x.stop) for y, x in ndimage.find_objects(ids)]
    columns = [
        index,
        ndimage.maximum(np.ma.getdata(labels), ids, index),
        np.bincount(ids.ravel())[1:],
        *np.transpose(boxes),
        *(ndimage.mean(place, ids, index) for place in np.indices(ids.shape)),
    ]
    if image is not None:
        valid = ids * ~np.ma.getmaskarray(image).any(axis=2)
        with np.errstate(invalid="ignore"):
            planes = np.moveaxis(np.ma.getdata(image).astype(float), 2, 0)
            columns += [ndimage.mean(plane, valid, index) for plane in planes]
    return ids, columns


def assert_columns(found, columns):
    records = np.asarray(found)
    assert len(found) == len(records)
    for name, column in zip(found.columns, columns, strict=True):
        np.testing.assert_allclose(records[name], column, rtol=0, atol=1e-6, err_msg=name)


def read(path):
    with open_source(path, raw=True) as source:
        return source.read(Box.of(source.header.shape)).pixels[..., 0]


@pytest.mark.parametrize("seed", range(36))
def test_regions_equal_scikit_image(seed, monkeypatch, tmp_path):
    rng = awkward_plan(seed, monkeypatch)
    monkeypatch.setattr(census, "BLOCK_CELLS", int(rng.choice([300, 5000, 10**5])))
    labels = label_map(rng, KINDS[seed % len(KINDS)])
    labels = labels.astype(rng.choice(["u1", "i2", "i8", "f4"]))
    if seed % 5 == 0:
        labels = np.ma.masked_array(labels, rng.random(labels.shape) < 0.2)
    image = picture(seed, labels.shape, int(rng.choice([1, 3, 5])), "noise")
    if seed % 4 == 1:
        image = np.ma.masked_array(image / 7 - 9, rng.random(image.shape) < 0.1)
    image = None if seed % 4 == 2 else image
    connectivity, ids = int(rng.choice([4, 8])), tmp_path / "ids.zarr"
    path = tmp_path / "table.csv" if seed % 2 else None
    found = ss.regions(labels, path, image=image, ids=ids, connectivity=connectivity)
    expected_ids, columns = expected_regions(labels, connectivity, image)
    np.testing.assert_array_equal(read(ids), expected_ids)
    assert_columns(found, columns)


def test_the_command(tmp_path, capsys):
    labels, image = np.zeros((3, 4), np.uint8), np.zeros((3, 4, 3), np.uint8)
    labels[1, 1:3], image[1, 1] = 7, (255, 1, 0)
    files = [str(tmp_path / name) for name in ("labels.png", "table.csv", "image.png", "ids.tif")]
    Image.fromarray(labels).save(files[0])
    Image.fromarray(image).save(files[2])
    call = ["regions", *files[:2], "--image", files[2], "--ids", files[3], "--connectivity", "4"]
    assert run([*call, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["regions"] == 2
    assert (tmp_path / "table.csv").read_text().splitlines() == [
        "id,class,area,top,left,bottom,right,centroid_y,centroid_x,mean_red,mean_green,mean_blue",
        "1,0,10,0,0,3,4,1.0,1.5,0.0,0.0,0.0",
        "2,7,2,1,1,2,3,1.0,1.5,127.5,0.5,0.0",
    ]
    np.testing.assert_array_equal(tifffile.imread(files[3]), 1 + labels // 7)
    assert run(call) == 2
    assert "--overwrite" in capsys.readouterr().err
    assert run([*call, "--overwrite"]) == 0
    assert sorted(map(str, tmp_path.iterdir())) == sorted(files)


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["labels.tif"], 2, "ends in .csv"),
        (["t.csv", "--ids", "labels.tif", "--overwrite"], 2, "would change"),
        (["t.csv", "--ids", "small.tif", "--image", "small.tif", "--overwrite"], 2, "would change"),
        (["t.csv", "--ids", "ids.png"], 2, ".tif or .zarr"),
        (["t.csv", "--image", "small.tif"], 1, "small.tif has 4 × 3 pixels"),
        (["t.csv", "--connectivity", "6"], 2, "4 or 8"),
        (["t.csv", "--memory", "100MB"], 2, "use --memory"),
    ],
)
def test_bad_calls(arguments, status, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    save("labels.tif", np.zeros((9, 9), np.uint8))
    save("small.tif", np.zeros((3, 4), np.uint8))
    assert run(["regions", "labels.tif", *arguments]) == status
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize("output", [None, "out.tif", "out.zarr", "out.png"])
def test_the_outside_of_a_result_is_no_region(output, tmp_path):
    page = np.ma.masked_equal(np.tile(np.array([10, 10, 0, 200], np.uint8), (5, 1)), 0)
    result = ss.segment(page, output and tmp_path / output, ss.IC(frame=1))
    assert ss.regions(result.output or result.labels)["area"].tolist() == [10, 5]
    assert len(ss.regions(np.asarray(result.labels))) == 3


@pytest.mark.parametrize("name", [None, "table.csv"])
def test_the_table(name, tmp_path, monkeypatch):
    monkeypatch.setattr(table, "BLOCK_ROWS", 7)
    labels = np.arange(-20, 20).reshape(5, 8)
    found = ss.regions(labels, name and tmp_path / name)
    assert found["class"].tolist() == [row["class"] for row in found] == list(range(-20, 20))
    assert found[-1] == list(found)[-1]
    assert found[30:2:-9]["id"].tolist() == [31, 22, 13, 4]
    found.save(tmp_path / "copy.csv")
    with open(tmp_path / "copy.csv") as file:
        assert [{k: float(v) for k, v in row.items()} for row in csv.DictReader(file)] == [*found]
    nothing = ss.regions(np.full((3, 3), np.nan), name and tmp_path / name, overwrite=True)
    assert (len(nothing), list(nothing), len(nothing["area"]), len(nothing[:])) == (0, [], 0, 0)


def test_a_rerun_continues_and_redoes_what_is_damaged(tmp_path, monkeypatch):
    force_plan(monkeypatch, tile=(16, 32), panel=96, run=1, workers=1)
    labels = picture(0, (96, 96), 1, "few levels")[..., 0]
    call = save(tmp_path / "labels.tif", labels), tmp_path / "table.csv"
    with pytest.raises(KeyboardInterrupt):
        ss.regions(*call, progress=stop_at("measuring", 0.9))
    assert not call[1].exists()
    next(tmp_path.rglob("inner-10")).write_bytes(b"torn")
    done = []
    found = ss.regions(*call, progress=lambda _, pixels, __: done.append(pixels))
    assert done[0] == 3 * 16 * 96
    assert_columns(found, expected_regions(labels)[1])


def test_memory_with_a_region_for_every_pixel(tmp_path):
    board = np.tile(np.eye(2, dtype=np.uint8), (280, 1024))
    labels = save(tmp_path / "board.tif", board, tile=(512, 512), compression="zlib")
    options = "--connectivity", 4, "--memory", "320MB", "--ids", tmp_path / "ids.tif"
    found = run_process("regions", labels, tmp_path / "table.csv", *options)
    assert found["regions"] == board.size
    assert found["peak_memory"] <= 320e6


def test_on_a_cluster(tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    force_plan(monkeypatch, tile=(32, 48), panel=96, run=2)
    image = picture(3, (90, 96))
    labels, files = image[..., 0] // 16, {}
    for name, pixels in {"image": image, "labels": labels}.items():
        files[name] = save(tmp_path / f"{name}.tif", pixels, tile=(16, 16))
    method = ss.AKM(frame=5)
    cleaned = np.asarray(ss.segment(image, method=method, min_area=30).labels)
    scores = ss.evaluate(cleaned, labels, memory="1GB")
    with distributed.Client(
        n_workers=1, threads_per_worker=2, dashboard_address="127.0.0.1:0", host="127.0.0.1"
    ) as client:
        found = ss.regions(
            files["labels"], tmp_path / "t.csv", image=files["image"], ids=tmp_path / "ids.tif"
        )
        result = ss.segment(files["image"], tmp_path / "out.tif", method, min_area=30)
        assert ss.evaluate(result.output, files["labels"]).pri == scores.pri
        loaded = client.run(lambda: set(__import__("sys").modules)).popitem()[1]
    assert {"streamseg.components.kernel", "streamseg.components.csv_kernel"} <= loaded
    ids, columns = expected_regions(labels, 8, image)
    assert_columns(found, columns)
    np.testing.assert_array_equal(read(tmp_path / "ids.tif"), ids)
    np.testing.assert_array_equal(result.labels, cleaned)
