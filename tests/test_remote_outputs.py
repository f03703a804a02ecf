"""Zarr outputs on an S3 server on loopback."""

import numpy as np
import pytest
import zarr
from servers import RGB

import streamseg as ss
from streamseg.readers import open_source
from streamseg.store.paths import StorePath

pytestmark = pytest.mark.usefixtures("bucket")


@pytest.mark.parametrize(("name", "method"), [("a.tif", ss.IC()), ("a.zarr", ss.AKM())])
def test_from_s3_to_s3(name, method, bucket):
    output = f"s3://scans/{method.name}/labels.zarr"
    result = ss.segment(f"s3://scans/{name}", output, method)
    expected = np.asarray(ss.segment(RGB, method=method).labels)
    np.testing.assert_array_equal(result.labels, expected)
    np.testing.assert_array_equal(zarr.open_array(f"{output}/0", mode="r"), expected)
    assert bucket.ls(f"scans/{method.name}", refresh=True) == [output.removeprefix("s3://")]

    with pytest.raises(ss.UsageError, match="overwrite=True"):
        ss.segment(RGB, output)
    assert not np.any(ss.segment(RGB, output, ss.IC(max_clusters=1), overwrite=True).labels)


def test_other_peoples_data_and_missing_buckets_are_refused():
    with pytest.raises(ss.UsageError, match="did not write"):
        ss.segment(RGB, "s3://scans/a.zarr", overwrite=True)
    with pytest.raises(ss.OutputError, match="absent"):
        ss.segment(RGB, "s3://absent/labels.zarr")


def test_an_upload_that_fails_leaves_no_store_and_goes_on_later(bucket, monkeypatch):
    write = StorePath.write

    def failing(folder, name, content):
        if f"{folder.path}/{name}".endswith("cut.zarr/0/zarr.json"):
            raise OSError("the server is away")
        write(folder, name, content)

    with monkeypatch.context() as patch, pytest.raises(ss.OutputError, match="is away"):
        patch.setattr(StorePath, "write", failing)
        ss.segment("s3://scans/a.tif", "s3://scans/cut.zarr")
    assert not bucket.exists("scans/cut.zarr/zarr.json")
    result = ss.segment("s3://scans/a.tif", "s3://scans/cut.zarr")
    np.testing.assert_array_equal(result.labels, ss.segment(RGB).labels)


def test_a_name_like_a_pattern_removes_only_itself(bucket):
    bucket.pipe({"scans/a[12]/0/x": b"ours", "scans/a1/0/x": b"theirs"})
    StorePath.at("s3://scans/a[12]").remove()
    bucket.invalidate_cache()
    assert (bucket.exists("scans/a[12]/0/x"), bucket.exists("scans/a1/0/x")) == (False, True)


def test_a_remote_array_is_listed_by_rows_and_any_changed_chunk_shows(
    bucket, tmp_path, monkeypatch
):
    zarr.create_array(tmp_path / "rows.zarr", data=RGB[:96, :96], chunks=(16, 16, 3))
    bucket.put(f"{tmp_path}/rows.zarr/", "scans/rows.zarr", recursive=True)
    listed, call = [], type(bucket)._lsdir

    def counted(*arguments, **settings):
        listed.append(arguments[1])
        return call(*arguments, **settings)

    with open_source("s3://scans/rows.zarr") as source:
        monkeypatch.setattr(type(bucket), "_lsdir", counted)
        before = source.identity()
        assert 6 <= len(listed) < 36
        bucket.pipe("scans/rows.zarr/c/4/5/0", b"other")
        assert source.identity() != before
