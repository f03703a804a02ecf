"""Outputs say how they were made, and nothing of where their inputs lay."""

import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
from archive_of_two import scans  # noqa: F401
from reported import Page

import streamseg as ss
from streamseg import cli
from streamseg.locations import public_name, without_secrets
from streamseg.readers.record import read_record

pytestmark = pytest.mark.usefixtures("scans")


def files_with(text):
    found = (path for path in Path().rglob("*") if path.is_file())
    return [path for path in found if text.encode() in path.read_bytes()]


@pytest.mark.parametrize("name", ["out.tif", "out.png", "out.zarr"])
def test_a_signed_url_leaves_no_trace(name, server, capsys):
    url = f"{server.url}/a.tif?token=SECRET".replace("://", "://user:SECRET@")
    assert cli.run(["segment", url, name, "--save-model", "m.json", "--json"]) == 0
    assert cli.run(["report", url, name, "page.html"]) == 0
    assert "SECRET" not in capsys.readouterr().out
    assert files_with("SECRET") == files_with("127.0.0.1") == []
    assert read_record(name)["run"]["input"] == "a.tif"


def test_no_folder_outside_the_job_is_recorded(in_tmp_path):
    job = in_tmp_path / "client-name"
    shutil.copytree("s", job / "s")
    (job / "s/cut.tif").write_bytes(b"II*\0")
    s, r = job / "s", job / "r"
    assert (
        cli.run(list(map(str, ["layers", s, r, "--mask", job / "m", "--preview", job / "p"]))) == 1
    )
    ss.regions(r / "a.tif", job / "t.csv", ids=job / "ids.tif")
    ss.report(s / "a.tif", r / "a.tif", job / "page.html")
    (s / "b.tif").unlink()  # Its thumbnail is then a message.
    ss.report(s, r, job / "folder.html")
    assert "s/b.tif" in Page(job / "folder.html").text
    assert files_with("client-name") == []
    assert "client-name" not in ss.layers(s / "a.tif", job / "one.tif")._repr_html_()


def test_the_record_has_every_setting_and_the_reports_command_repeats_the_run():
    options = {"min_area": 7, "range": [10, 240], "flatten": True}
    ss.segment("s/a.tif", "out.tif", ss.AKM(gap=30), **options)
    settings = read_record("out.tif")["settings"]
    assert (options | {"method": "akm", "gap": 30}).items() <= settings.items()
    ss.segment("s", "r", ss.AKM(gap=30), **options)
    assert json.loads(Path("r/manifest.jsonl").read_text().splitlines()[0])["settings"] == settings

    text = Page(ss.report("s/a.tif", "out.tif", "page.html")).text
    _, verb, _, _, *flags = shlex.split(text[text.index("streamseg segment") :].splitlines()[0])
    assert cli.run([verb, "s/a.tif", "again.tif", *flags]) == 0
    assert np.array_equal(tifffile.imread("again.tif"), tifffile.imread("out.tif"))


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://me:p@ss@host/v1/a.tif?sig=a/b@c#d", "https://host/v1/a.tif"),
        ("simplecache::s3://key:secret@bucket/a.tif", "simplecache::s3://bucket/a.tif"),
        ("https://host/a.tif?u=https://me:secret@other/b.tif", "https://host/a.tif"),
    ],
)
def test_secrets_are_taken_out_of_urls(url, shown):
    assert (without_secrets(url), public_name(url)) == (shown, "a.tif")
