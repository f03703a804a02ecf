"""A real scheduler and two worker processes on loopback give the local labels."""

import os
import signal
import uuid
from functools import partial

import imagecodecs
import numpy as np
import pytest
import tifffile
import zarr
from distributed import Client, LocalCluster
from pictures import force_plan, picture, run_process, save

import streamseg as ss
from streamseg.engine import cluster, pace
from streamseg.readers.tiff.cells import CellSource
from streamseg.store.paths import StorePath


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    scratch = str(tmp_path_factory.mktemp("workers"))
    with LocalCluster(n_workers=2, local_directory=scratch, **settings) as local:
        yield local.scheduler_address


@pytest.fixture
def image(tmp_path, monkeypatch):
    force_plan(monkeypatch, tile=(128, 128), band=128, run=2)
    return save(tmp_path / "in.tif", picture(1, (700, 900)), tile=(128, 128), compression="zlib")


@pytest.mark.parametrize("job", ["akm", "kmeans", "model", "layers"])
def test_workers_give_the_local_labels(job, image, address, tmp_path, monkeypatch):
    methods = {"akm": ss.AKM(), "kmeans": ss.KMeans(), "model": ss.fit(image), "layers": None}
    verb = ss.layers if job == "layers" else ss.segment
    expected = np.asarray(verb(image, method=methods[job]).labels)
    with monkeypatch.context() as patch, Client(address):
        patch.setattr(CellSource, "read", lambda *_: pytest.fail("the client read pixels"))
        verb(image, tmp_path / "out.tif", methods[job])
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "out.tif"), expected)


def test_ic_runs_in_one_place_with_a_scheduler_given(image, address, tmp_path):
    result = run_process("segment", "in.tif", "out.zarr", "--scheduler", address, cwd=tmp_path)
    assert result["classes"] == ss.segment(image).as_json()["classes"]


def test_regions_and_fits_run_on_workers(image, address, tmp_path):
    assert ss.fit([image] * 2, None, ss.AKM(), scheduler=address) == ss.fit(
        [image] * 2, None, ss.AKM()
    )
    ss.segment(image, tmp_path / "labels.tif", min_area=9, scheduler=address)
    ss.segment(image, tmp_path / "local.tif", min_area=9)
    ss.regions(tmp_path / "labels.tif", tmp_path / "far.csv", scheduler=address)
    ss.regions(tmp_path / "local.tif", tmp_path / "near.csv")
    assert (tmp_path / "far.csv").read_text() == (tmp_path / "near.csv").read_text()


def test_whole_pages_go_to_workers(address, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").mkdir()
    for seed in range(4):
        save(tmp_path / "in" / f"{seed}.tif", picture(seed, (90, 80)))
    (tmp_path / "in" / "bad.tif").touch()
    result = ss.segment("in", "out", scheduler=address)
    assert (result.done, len(result.failures)) == (4, 1)
    expected = ss.segment(picture(3, (90, 80))).labels
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "out" / "3.tif"), expected)


def test_a_damaged_tile_is_the_same_error_on_a_worker(image, address, tmp_path):
    content = bytearray(image.read_bytes())
    content[90000:90100] = bytes(100)
    image.write_bytes(content)
    with pytest.raises(ss.InputError, match=r"in\.tif"):
        ss.segment(image, tmp_path / "out.tif", ss.AKM(), scheduler=address)
    assert not (tmp_path / "out.tif").exists()


@pytest.mark.parametrize("fatal_stage", ["seeding", "labels"])
def test_a_killed_worker_changes_nothing(fatal_stage, image, address, tmp_path):
    expected = ss.segment(image, method=ss.AKM()).labels
    with Client(address) as client:
        client.wait_for_workers(2)
        victims = list(client.run(os.getpid).values())[:1]

        def kill(stage, done, total):
            if victims and stage == fatal_stage and done > total / 4:
                os.kill(victims.pop(), signal.SIGKILL)

        result = ss.segment(image, tmp_path / "out.tif", ss.AKM(), progress=kill)
    assert not victims
    np.testing.assert_array_equal(result.labels, expected)


def test_an_error_whose_cause_does_not_pickle_keeps_its_type(address, tmp_path):
    whole = imagecodecs.png_encode(picture(1, (700, 900)))
    (tmp_path / "cut.png").write_bytes(whole[: len(whole) // 2])
    with pytest.raises(ss.InputError, match=r"cut\.png: cannot read"):
        ss.segment(tmp_path / "cut.png", tmp_path / "out.tif", ss.AKM(), scheduler=address)
    assert os.listdir(tmp_path) == ["cut.png"]


def test_the_client_touches_no_tile_of_a_zarr_output(image, address, tmp_path, monkeypatch):
    expected, touched = ss.segment(image, method=ss.AKM()).labels, []
    for name in ("read", "write"):

        def watched(folder, file, *rest, act=getattr(StorePath, name)):  # noqa: B008
            touched.append(f"{folder.path}/{file}")
            return act(folder, file, *rest)

        monkeypatch.setattr(StorePath, name, watched)
    ss.segment(image, tmp_path / "out.zarr", ss.AKM(), scheduler=address)
    assert touched and not [path for path in touched if "/c/" in path or "/labels-" in path]
    np.testing.assert_array_equal(zarr.open_array(tmp_path / "out.zarr" / "0"), expected)


def test_a_function_is_unpickled_once_by_each_worker_and_never_by_the_scheduler(
    address, tmp_path, monkeypatch
):
    monkeypatch.setattr(cluster, "PIECE_BYTES", 100)

    def opened():
        (tmp_path / f"{os.getpid()} {uuid.uuid4()}").touch()
        return 100

    class Opening:
        def __reduce__(self):
            return opened, ()

    results = []
    with Client(address) as client:
        cluster.Cluster(client).map(partial(max, Opening()), range(90, 120), results.append)
        workers = client.run(os.getpid).values()
    assert results == [max(100, number) for number in range(90, 120)]
    openers = [int(path.name.split()[0]) for path in tmp_path.iterdir()]
    assert len(set(openers)) == len(openers) and set(openers) <= set(workers)


def test_workers_combine_totals_where_the_client_is_the_limit(address, tmp_path, monkeypatch):
    force_plan(monkeypatch, tile=(64, 64), run=2)
    monkeypatch.setattr(pace, "CLIENT_SHARE", 1e-6)
    image, steps = save(tmp_path / "in.tif", picture(2, (640, 640)), tile=(64, 64)), []
    model = ss.fit(image, None, ss.AKM(), scheduler=address, progress=lambda *s: steps.append(s))
    assert model == ss.fit(image, None, ss.AKM())
    assert len(steps) < 20  # There are 50 usual runs.


@pytest.mark.parametrize("method", [ss.AKM(), ss.Layers()], ids=lambda method: method.name)
def test_the_client_of_a_fit_opens_no_page(method, address, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # The workers stay where they were.
    pages = [save(f"{seed}.tif", picture(seed, (90, 80))) for seed in range(12)]
    expected = ss.fit(pages, None, method)
    monkeypatch.setattr(CellSource, "__init__", lambda *_: pytest.fail("the client opened a page"))
    assert ss.fit(pages, None, method, scheduler=address) == expected
