"""A result shows its own run's labels, wherever it is sent."""

import multiprocessing

import numpy as np
import pytest
from pictures import picture

import streamseg as ss

PIXELS = picture(1, (90, 120))


@pytest.mark.parametrize("name", ["out.tif", "out.png", "out.zarr"])
def test_a_result_never_shows_a_later_runs_labels(name, tmp_path):
    first = ss.segment(PIXELS, tmp_path / name)
    second = ss.segment(PIXELS, tmp_path / name, ss.IC(max_clusters=1), overwrite=True)
    with pytest.raises(ss.InputError, match="has been replaced since"):
        np.asarray(first.labels)
    assert not np.any(second.labels)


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
    for result in results:
        assert np.array_equal(result.labels, labels)
    assert regions["area"].sum() == labels.size
