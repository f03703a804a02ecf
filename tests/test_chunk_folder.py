"""Workers write a Zarr output's chunks. It is still whole or absent, and a rerun goes on."""

import uuid

import fsspec
import numpy as np
import pytest
import zarr
from pictures import force_plan, picture, save

import streamseg as ss
from streamseg.store.paths import StorePath
from streamseg.store.receipts import content_digest

PIXELS = picture(1, (300, 400))
CHUNKS = 10 * 13


@pytest.fixture
def image(tmp_path, monkeypatch):
    force_plan(monkeypatch, tile=(32, 32), run=8, workers=2)
    return save(tmp_path / "in.tif", PIXELS, tile=(64, 64))


@pytest.fixture(scope="module")
def model():
    return ss.fit(PIXELS, None, ss.AKM())


@pytest.fixture
def remote():
    return f"memory://{uuid.uuid4().hex}/labels.zarr"


def stored(output):
    """Every file of a store's chunks, and its labels as zarr-python reads them."""
    files, path = fsspec.url_to_fs(output)
    content = {name.removeprefix(f"{path}/0/"): files.cat(name) for name in files.find(f"{path}/0")}
    buffer = zarr.core.buffer.default_buffer_prototype().buffer
    store = {name: buffer.from_bytes(value) for name, value in content.items()}
    return set(content) - {"zarr.json"}, zarr.open_array(store, mode="r")[:]


def chunks_written(run, fail_after=None):
    written, write = [], StorePath.write

    def watched(folder, name, content):
        if "/c/" in name:
            if fail_after is not None and len(written) >= fail_after:
                raise OSError("the server is away")
            written.append(name)
        write(folder, name, content)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(StorePath, "write", watched)
        if fail_after is None:
            run()
        else:
            with pytest.raises(ss.OutputError, match="is away"):
                run()
    return written


def test_a_rerun_writes_only_the_chunks_that_are_missing_or_cut(image, model, remote):
    def run():
        ss.segment(image, remote, model)

    files, path = fsspec.url_to_fs(remote)
    first = chunks_written(run, fail_after=70)
    assert not files.exists(f"{path}/zarr.json") and not files.exists(f"{path}/0/zarr.json")
    files.rm_file(f"{path}/{first[0]}")
    files.pipe_file(f"{path}/{first[1]}", files.cat(f"{path}/{first[1]}")[:-3])
    second = chunks_written(run)
    assert set(first) & set(second) == set(first[:2])
    assert len(first) + len(second) == CHUNKS + 2
    np.testing.assert_array_equal(stored(remote)[1], ss.segment(PIXELS, None, model).labels)


@pytest.mark.parametrize("is_finished", [False, True])
def test_no_chunk_of_an_earlier_layout_stays(is_finished, image, model, remote, monkeypatch):
    def run():
        ss.segment(image, remote, model, overwrite=is_finished)

    chunks_written(run, fail_after=None if is_finished else 70)
    force_plan(monkeypatch, tile=(256, 256))
    run()
    names, labels = stored(remote)
    assert names == {"c/0/0", "c/0/1", "c/1/0", "c/1/1"}
    np.testing.assert_array_equal(labels, ss.segment(PIXELS, None, model).labels)


def test_the_workers_fingerprint_is_that_of_the_whole_store(image, model, tmp_path):
    output = tmp_path / "labels.zarr"
    chunks_written(lambda: ss.segment(image, output, model), fail_after=70)
    assert not output.exists()
    result = ss.segment(image, output, model)
    assert result.labels.file.digest == content_digest(str(output))
    assert len(stored(str(output))[0]) == CHUNKS
