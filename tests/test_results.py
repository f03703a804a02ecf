"""A result shows its own run's labels, wherever it is sent."""

import multiprocessing
import os

import numpy as np
import pytest
import rasterio
import rioxarray
from drawn_pages import BLACK, Sheet
from pictures import picture
from PIL import Image

import streamseg as ss
from streamseg import cli, result

PIXELS = picture(1, (90, 120))


@pytest.mark.parametrize("name", ["out.tif", "out.png", "out.zarr"])
def test_a_result_never_shows_a_later_runs_labels(name, tmp_path):
    first = ss.segment(PIXELS, tmp_path / name)
    second = ss.segment(PIXELS, tmp_path / name, ss.IC(max_clusters=1), overwrite=True)
    with pytest.raises(ss.InputError, match="has been replaced since"):
        np.asarray(first.labels)
    assert not np.any(second.labels)


def test_a_result_outlives_a_touch_of_its_output(tmp_path):
    first = ss.segment(PIXELS, tmp_path / "out.tif")
    os.utime(tmp_path / "out.tif", (1, 1))
    assert np.array_equal(first.labels, ss.segment(PIXELS).labels)


def test_nor_does_a_table_show_a_later_runs_rows(tmp_path):
    first = ss.regions(PIXELS[..., 0] // 64, tmp_path / "t.csv")
    ss.regions(PIXELS[..., 0] // 128, tmp_path / "t.csv", overwrite=True)
    with pytest.raises(ss.InputError, match="has been replaced since"):
        first["area"]


def test_results_come_back_from_a_worker_process(tmp_path):
    labels = np.asarray(ss.segment(PIXELS).labels)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        results = pool.starmap(ss.segment, [(PIXELS, None), (PIXELS, tmp_path / "out.tif")])
        regions = pool.apply(ss.regions, [labels])
        pool.close()
        pool.join()
    for returned in results:
        assert np.array_equal(returned.labels, labels)
    assert regions["area"].sum() == labels.size


@pytest.mark.parametrize(
    "habit",
    [
        lambda labels: labels > 0,
        lambda labels: (labels == 1) | ~(labels < 3),
        lambda labels: (labels * 2 + 1)[5:9, ::7],
        lambda labels: labels.max(),
        lambda labels: (labels != 0).mean(),
        lambda labels: labels.sum(axis=0),
        lambda labels: np.unique(labels, return_counts=True),
        lambda labels: np.isin(labels, [1, 3]),
        lambda labels: np.where(labels == 2, PIXELS[..., 0], 0),
        lambda labels: np.where(labels == 2),
        lambda labels: np.bincount(labels.ravel()),
        lambda labels: PIXELS[labels == 1],
        lambda labels: labels[labels > 1],
        lambda labels: np.stack([labels, labels.astype(float) / 2]),
        lambda labels: np.count_nonzero(labels),
        lambda labels: np.median(labels),
    ],
)
def test_labels_do_as_an_array_does(habit, monkeypatch):
    monkeypatch.setattr(result, "BLOCK_SIDE", 50)
    labels = ss.segment(PIXELS).labels
    np.testing.assert_array_equal(np.asarray(habit(labels)), habit(np.asarray(labels)))


def test_comparisons_and_reductions_never_hold_the_whole(monkeypatch):
    monkeypatch.setattr(result, "BLOCK_SIDE", 50)
    labels, sizes, gather = ss.segment(PIXELS).labels, [], result.Labels._gather
    monkeypatch.setattr(
        result.Labels, "_gather", lambda *a: sizes.append((g := gather(*a)).size) or g
    )
    marked = labels > 0
    assert not sizes
    assert isinstance(marked.sum(), np.integer)
    assert max(sizes) == 2500


def test_layers_offers_its_mask(tmp_path):
    layered = ss.layers(
        Sheet((200, 300)).text(BLACK, (20, 20, 180, 280)).scan(), mask=tmp_path / "m.png"
    )
    assert layered.mask.any()
    np.testing.assert_array_equal(layered.mask, ~np.asarray(Image.open(tmp_path / "m.png")))


@pytest.mark.parametrize("by_path", [False, True])
def test_a_map_keeps_its_coordinates(by_path, tmp_path):
    place = {"transform": rasterio.Affine(2, 0, 400, 0, -2, 900), "crs": "EPSG:32633"}
    with rasterio.open(
        path := tmp_path / "in.tif", "w", "GTiff", 120, 90, 3, dtype="uint8", **place
    ) as file:
        file.write(PIXELS.transpose(2, 0, 1))
    with rioxarray.open_rasterio(path) as array:
        given = array.load()
    labels = ss.segment(path if by_path else given).to_xarray()
    assert labels.chunks and labels.x.equals(given.x.drop_vars("band", errors="ignore"))
    assert (labels.rio.transform(), labels.rio.crs) == (place["transform"], given.rio.crs)
    np.testing.assert_array_equal(labels, ss.segment(PIXELS).to_dask())
    ss.segment(given[:, 10:, 5:], tmp_path / "out.tif")
    with rasterio.open(tmp_path / "out.tif") as file:
        assert (file.transform.c, file.transform.f, file.crs) == (410, 880, given.rio.crs)


def test_errors_name_keywords_in_python_and_flags_on_the_command_line(tmp_path, capsys):
    ss.segment(PIXELS, path := tmp_path / "a.tif")
    with pytest.raises(ss.UsageError, match=r'use memory="\d+MB"'):
        ss.segment(path, memory="9MB")
    assert cli.run(["segment", str(path), str(tmp_path / "b.tif"), "--page", "2"]) == 2
    assert "there is no --page 2" in capsys.readouterr().err
    with pytest.raises(ss.UsageError, match="use overwrite=True"):
        ss.segment(PIXELS, path)
