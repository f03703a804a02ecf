"""What the viewer serves, and what it refuses. `test_viewer_browser` tries its page."""

import gzip
import json
import os
import shutil
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import imagecodecs
import numpy as np
import pdfs
import pytest
import tifffile
from pictures import command, files, picture, save
from PIL import Image
from reported import AWKWARD_FILE, AWKWARD_FILE_SHOWN, COLOURS, stripes, stripes_model
from viewed import RULES, ask, finished, hints, odd_one_out, on_rules, ruled_page, tile, whole

import streamseg as ss
from streamseg import cli
from streamseg.engine.levels import frozen
from streamseg.jobs import surveys
from streamseg.manifest import read_rows
from streamseg.readers import open_source
from streamseg.store.legend import rgb_of
from streamseg.viewer import kernels
from streamseg.viewer.pyramid import Place
from streamseg.viewer.thumbnail import Thumbnail

RELEASED = Path(__file__).parent / "released"
pytestmark = pytest.mark.usefixtures("in_tmp_path")


@pytest.fixture(scope="module")
def model():
    return stripes_model()


@pytest.fixture(scope="module")
def pixels():
    return picture(3, (1101, 1303))


@pytest.fixture(scope="module")
def url(tmp_path_factory, pixels, model):
    folder = tmp_path_factory.mktemp("viewed")
    ss.segment(save(folder / "in.tif", pixels, tile=(256, 256)), folder / "out.tif", model)
    with ss.view(
        folder / "in.tif", folder / "out.tif", allow_origin="https://a.example/"
    ) as viewer:
        yield viewer.url


def clear_palette(url, page="page"):
    palette = np.zeros((1 << 16, 3), np.uint8)
    for entry in ask(url, f"pages/{page}").json["classes"]:
        palette[entry["label"]] = rgb_of(entry["clear"])
    return palette


def listing(url):
    *pages, unfinished = map(json.loads, gzip.decompress(ask(url, "pages").content).splitlines())
    return {page[0]: page for page in pages}, unfinished


def means(pixels, step):
    return np.asarray(Image.fromarray(pixels).reduce(step)).astype(int)


INPUTS = {
    "one strip.tif": lambda path, p: save(path, p, compression="zlib", rowsperstrip=len(p)),
    "strips.tif": lambda path, p: save(path, p, rowsperstrip=7),
    "odd tiles.tif": lambda path, p: save(path, p, tile=(240, 400)),
    "turned.tif": lambda path, p: save(path, p, extratags=[(274, "H", 1, 6)]),
    "deep.tif": lambda path, p: save(path, p.astype(np.uint16) * 257),
    "a.zarr": lambda path, p: save(path, p, chunks=(300, 300, 3)),
    "a.png": lambda path, p: imagecodecs.imwrite(path, p),
    "a.jpg": lambda path, p: Image.fromarray(p).save(path),
    "progressive.jpg": lambda path, p: Image.fromarray(p).save(path, progressive=True),
    "a.jp2": lambda path, p: Image.fromarray(p).save(path, quality_layers=[40]),
    "a.pdf": lambda path, p: Path(path).write_bytes(pdfs.scanned(p[:50, :50], p)),
}


@pytest.mark.parametrize("name", INPUTS)
def test_every_kind_of_input_is_served_pixel_for_pixel(name, pixels, model):
    INPUTS[name](name, pixels[:600])
    page = 2 if name.endswith(".pdf") else None
    output = {"a.png": "out.png", "a.zarr": "out.zarr"}.get(name, "out.tif")
    labels = np.asarray(ss.segment(name, output, model, page=page).labels)
    is_lossy = name.endswith((".jpg", ".jp2"))
    expected = np.asarray(Image.open(name)) if is_lossy else pixels[:600]
    expected = np.rot90(expected, -1) if name == "turned.tif" else expected
    before = files()
    with ss.view(name, output) as viewer:
        assert np.abs(whole(viewer.url, "scan") - expected.astype(int)).max() <= 2 * is_lossy
        assert np.array_equal(whole(viewer.url, "layers"), clear_palette(viewer.url)[labels])
        top = tile(viewer.url, "pages/page/scan/4/0/0.png").pixels
        assert np.abs(top - means(expected, 4))[:-1, :-1].max() <= 2
    assert files() == before


@pytest.mark.parametrize("name", ["layers.tif", "ic.zarr", "ic.png", "akm.tif"])
def test_results_of_the_first_release_are_served(name):
    with ss.view(RELEASED / "scans/a.tif", RELEASED / name) as viewer:
        with open_source(RELEASED / name, raw=True) as source:
            labels = next(source.pieces())[1].pixels[..., 0]
        assert np.array_equal(whole(viewer.url, "layers"), clear_palette(viewer.url)[labels])
        assert ("discarded" in ask(viewer.url, "pages/page").json["views"]) == ("layers" in name)


def test_an_array_with_very_many_classes_is_served():
    pixels = np.random.default_rng(0).integers(0, 256, (80, 700, 3), np.uint8)
    result = ss.segment(pixels, "out.tif", ss.IC(frame=1, threshold=10, max_clusters=400))
    with ss.view(pixels, "out.tif") as viewer:
        expected = clear_palette(viewer.url)[np.asarray(result.labels)]
        is_listed = expected.any(axis=2)
        assert np.array_equal(whole(viewer.url, "layers")[is_listed], expected[is_listed])
        assert is_listed.mean() > 0.5 and whole(viewer.url, "layers", "350,").std() > 10


def test_thin_lines_stay_visible_and_each_class_has_its_switch(model):
    labels = np.full((600, 17000), 2, np.uint8)
    labels[:, 4001], labels[:, 9002], labels[:, 9010:9040] = 0, 1, 0
    ss.segment(COLOURS[labels], "out.tif", model)
    assert tifffile.imread("out.tif", key=1)[:, 990:1010].min() == 2  # Its overview has lost them.
    with ss.view(COLOURS[labels], "out.tif") as viewer:
        draft = ask(viewer.url, "pages/page/layers/64/0/0.png?draft=1")
        assert imagecodecs.imread(draft.content).shape == (10, 266, 3)
        shown = tile(viewer.url, "pages/page/layers/64/0/0.png?natural=1").pixels[4].astype(int)
        assert (shown[0] == COLOURS[2]).all() and (shown[0] - shown[4001 // 64]).min() > 45
        red = tile(viewer.url, "pages/page/layers/64/0/0.png?natural=1&hide=0").pixels[4]
        assert list(np.flatnonzero(red[:, 1] < 200)) == [9002 // 64]


@pytest.mark.parametrize("seed", range(5))
def test_a_summary_holds_the_cover_of_each_class(seed):
    random = np.random.default_rng(seed)
    labels = random.choice(np.uint8([7, 0, 3, 200, 255]), (*random.integers(1, 70, 2), 1))
    summary = labels
    for factor in (4, 2):
        shape = [-(-side // factor) for side in summary.shape[:2]]
        fine, summary = frozen(summary), np.zeros((*shape, 8), np.uint8)
        kernels.summarise(fine, factor, 7, np.ones(256, np.float32), summary)
    for row, column in np.ndindex(labels.shape[0] // 8, labels.shape[1] // 8):
        block = labels[8 * row : 8 * row + 8, 8 * column : 8 * column + 8]
        covers = {label: cover for label, cover in summary[row, column].reshape(4, 2) if cover}
        expected = {label: 255 * np.mean(block == label) for label in set(block.flat) - {7}}
        assert covers == pytest.approx(expected, abs=1)


def test_what_was_discarded_has_the_faint_marks_and_not_the_kept_ones():
    page = ruled_page()
    page[660:680, 100:800:9] -= 7  # too faint to be kept
    labels = np.asarray(ss.layers(page, "out.tif").labels)
    with ss.view(page, "out.tif") as viewer:
        rest = whole(viewer.url, "discarded")[..., 1].astype(int)
    assert not labels[660:680].any() and labels.any()
    assert rest[660:680, 104:800:9].mean() - rest[660:680, 100:800:9].mean() > 10
    assert abs(rest[labels > 0].mean() - rest[labels == 0].mean()) < 10


@pytest.mark.parametrize("is_negative", [False, True])
def test_a_discarded_hairline_stays_visible_when_zoomed_out(is_negative):
    page = np.tile(ruled_page(), (1, 3, 1))
    page[:, 1362:1364] = 40
    page = 255 - page if is_negative else page
    ss.layers(page, "out.tif", hints=hints(page=[[0, 0], [900, 0], [900, 700], [0, 700]]))
    with ss.view(page, "out.tif") as viewer:
        scan, rest = (
            tile(viewer.url, f"pages/page/{view}/8/0/0.png").pixels[82:85, :, 1].mean(axis=0)
            for view in ("scan", "discarded")
        )
    assert abs(rest[170] - rest[167]) > 2 * abs(scan[170] - scan[167]) > 0


def test_a_page_has_the_risk_and_the_reasons_that_it_has_in_its_folder():
    odd_one_out("scans", "out")
    *_, row = read_rows("out")
    with ss.view("scans", "out") as viewer:
        line = listing(viewer.url)[0]["z.tif"]
        page = ask(viewer.url, f"pages/{line[8]}").json
    assert page["risk"] == row["risk"] and "unlike its folder" in line[2]
    assert [reason["flag"] for reason in page["reasons"]] == line[2]


def test_a_large_scan_is_first_shown_by_the_thumbnail_that_its_run_left(monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", os.path.abspath("cache"))
    monkeypatch.setattr(surveys, "LARGE", 0)
    ss.layers(page := ruled_page(), "out.tif")
    draft = Thumbnail.of("out.tif").draft(Place(4, 0, 0))
    assert np.abs(draft - means(page, 4)).mean() < 4
    shutil.rmtree("cache")
    assert Thumbnail.of("out.tif") is None


def test_a_damaged_tile_is_an_error_and_never_blank(pixels, model):
    save("in.tif", pixels, tile=(256, 256), compression="zlib")
    ss.segment(pixels, "out.tif", model)
    with open("in.tif", "r+b") as file:
        file.seek(tifffile.TiffFile("in.tif").pages[0].dataoffsets[-1])
        file.write(bytes(30))
    with ss.view("in.tif", "out.tif") as viewer:
        assert tile(viewer.url, "pages/page/scan/1/0/0.png").status == 200
        for path in ("1/2/2.png", "4/0/0.png"):
            answer = tile(viewer.url, f"pages/page/scan/{path}")
            assert answer.status == 422 and b"in.tif: cannot read tile" in answer.content


def test_iiif_describes_the_image(url):
    information = ask(url, "iiif/page/scan/info.json").json
    assert information["id"] == f"{url}iiif/page/scan" and information["profile"] == "level2"
    assert (information["width"], information["height"]) == (1303, 1101)
    assert information["tiles"][0]["scaleFactors"] == [1, 2, 4]
    for size in information["sizes"]:
        shape = whole(url, "scan", "{width},{height}".format(**size)).shape
        assert shape[:2] == (size["height"], size["width"])
    assert ask(url, "iiif/page/scan").headers["Location"] == f"{url}iiif/page/scan/info.json"
    typed = ask(url, "iiif/page/scan/info.json", Accept="application/ld+json")
    assert typed.headers["Content-Type"].startswith("application/ld+json;profile=")
    for canvas in ask(url, "iiif/page/manifest.json").json["items"]:
        body = canvas["items"][0]["items"][0]["body"]
        assert ask(body["id"]).pixels.shape[:2] == (body["height"], body["width"])


@pytest.mark.parametrize(
    ("asked", "crop", "size"),
    [
        ("500,490,40,30/max", (500, 490, 540, 520), (40, 30)),
        ("1200,1000,999,999/max", (1200, 1000, 1303, 1101), (103, 101)),
        ("square/367,", (101, 0, 1202, 1101), (367, 367)),
        ("pct:10,20,50,50/,110", (130, 220, 782, 770), (130, 110)),
        ("full/pct:10", (0, 0, 1303, 1101), (130, 110)),
        ("full/!300,300", (0, 0, 1303, 1101), (300, 253)),
        ("3,5,900,800/700,100", (3, 5, 903, 805), (700, 100)),
        ("full/1,1", (0, 0, 1303, 1101), (1, 1)),
    ],
)
def test_iiif_cuts_and_scales_as_pillow_does(url, pixels, asked, crop, size):
    expected = np.asarray(Image.fromarray(pixels).resize(size, box=crop), int)
    served = ask(url, f"iiif/page/scan/{asked}/0/default.png").pixels
    assert served.shape == expected.shape and np.abs(served - expected).mean() < 4


def test_iiif_turns_mirrors_and_greys(url, pixels):
    def served(rest):
        return ask(url, f"iiif/page/scan/0,0,60,40/max/{rest}").pixels

    crop = pixels[:40, :60]
    assert np.array_equal(served("90/color.png"), np.rot90(crop, -1))
    assert np.array_equal(served("!270/default.png"), np.rot90(crop[:, ::-1]))
    assert np.abs(served("0/gray.jpg") - crop @ [0.299, 0.587, 0.114]).mean() < 4
    assert set(served("180/bitonal.png").flat) <= {0, 1, 255}


@pytest.mark.parametrize(
    ("asked", "status"),
    [
        ("2000,0,5,5/max/0/default.jpg", 400),
        ("0,0,0,5/max/0/default.jpg", 400),
        ("-1,0,5,5/max/0/default.jpg", 400),
        ("full/1304,/0/default.jpg", 400),
        ("full/0,/0/default.jpg", 400),
        ("full/,/0/default.jpg", 400),
        ("full/pct:101/0/default.jpg", 400),
        ("full/^2000,/0/default.jpg", 501),
        ("full/max/45/default.jpg", 400),
        ("full/max/0/sepia.jpg", 400),
        ("full/max/0/default.gif", 400),
    ],
)
def test_iiif_refuses_what_it_cannot_give(url, asked, status):
    assert ask(url, f"iiif/page/scan/{asked}").status == status


def test_it_listens_on_loopback_and_needs_its_token(url):
    token = url.split("/")[3]
    assert url.startswith("http://127.0.0.1:") and len(token) >= 22
    for start in ("/", f"/{token[:-1]}/", f"/{token}x/", "//", "/%C3%A9/"):
        for path in ("", "pages/page", "iiif/page/scan/info.json"):
            answer = ask(url, start + path)
            assert answer.status == 403 and token.encode() not in answer.content
    assert ask(url, f"/{token}").headers["Location"] == url
    assert "default-src 'none'" in ask(url).headers["Content-Security-Policy"]


def test_host_and_origin_are_checked(url):
    information = "iiif/page/scan/info.json"
    for host in ("other.example", "127.0.0.1.other.example", ""):
        assert ask(url, information, Host=host).status == 403
    assert ask(url, information, Host="localhost:9").json["id"].startswith("http://localhost:9/")
    for origin in ("https://other.example", "http://localhost.other.example", "http://a.example"):
        assert ask(url, information, Origin=origin).status == 403
    for origin in ("http://localhost:9", "null", "https://a.example"):
        assert ask(url, information, Origin=origin).headers["Access-Control-Allow-Origin"] == origin
        assert ask(url, "pages/page", Origin=origin).status == 403
        assert ask(url, "pages/page/hints", {}, Origin=origin).status == 403


@pytest.mark.parametrize(
    ("path", "body", "headers", "status"),
    [
        ("../in.tif", None, {}, 404),
        ("in.tif", None, {}, 404),
        ("pages/..%2Fin.tif", None, {}, 404),
        ("iiif/..%2F..%2Fin.tif/scan/info.json", None, {}, 404),
        ("iiif/other/scan/info.json", None, {}, 404),
        ("iiif/page/discarded/info.json", None, {}, 404),
        ("pages/page/scan/3/0/0.jpg", None, {}, 404),
        ("pages/page/scan/0/0/0.jpg", None, {}, 404),
        ("pages/page/scan/1/9/0.jpg", None, {}, 404),
        ("pages/page/layers/1303,0", None, {}, 404),
        ("pages/page/hints", b"{", {}, 400),
        ("pages/page/hints", b"{}", {"Content_Type": "text/plain"}, 415),
        ("pages/page/hints", b"", {"Content_Length": "99999999"}, 413),
        ("pages/page/hints", {"hints": hints()}, {}, 422),
        ("pages/page/checked", {"checked": True}, {}, 404),
    ],
)
def test_a_wrong_request_is_refused(url, path, body, headers, status):
    assert ask(url, path, body, **headers).status == status


@pytest.fixture
def job(model):
    Path("scans").mkdir()
    for number, name in enumerate(("a.tif", "b.tif", "c.tif", "d.tif", AWKWARD_FILE)):
        save(f"scans/{name}", COLOURS[stripes((600, 1100))] + number)
    Path("scans/torn.tif").touch()
    ss.segment("scans", "out", model)


def test_a_folder_serves_its_own_pages_only(job, model):
    save("secret.tif", COLOURS[stripes()])
    ss.segment("secret.tif", "secret-labels.tif", model)
    row = json.loads(Path("out/manifest.jsonl").read_text().splitlines()[1])
    strays = {"../secret.tif": "../secret-labels.tif", os.path.abspath("secret.tif"): "a.tif"}
    with open("out/manifest.jsonl", "a") as file:
        for scan, labels in strays.items():
            print(json.dumps(row | {"input": scan, "output": labels}), file=file)
    save("scans/b.tif", COLOURS[stripes((600, 1100))] + 9)
    save("scans/new.tif", COLOURS[stripes()])
    with ss.view("scans", "out") as viewer:
        pages, unfinished = listing(viewer.url)
        assert unfinished == ["No result yet for 1 scan, such as new.tif."]
        causes = {"b.tif": "the scan has changed", "torn.tif": "the file is empty"}
        for name, cause in (causes | dict.fromkeys(strays, "outside the job")).items():
            answer = ask(viewer.url, f"iiif/{pages[name][8]}/scan/full/max/0/default.png")
            assert answer.status == 422 and cause in answer.content.decode()
        assert ask(viewer.url, f"pages/{pages[AWKWARD_FILE_SHOWN][8]}").json["width"] == 1100


def test_pages_can_be_opened_and_closed_while_their_tiles_are_read(job):
    threads = set(threading.enumerate())
    with ss.view("scans", "out") as viewer, ThreadPoolExecutor(4) as pool:
        pages, _ = listing(viewer.url)

        def tint(name):
            while (
                answer := tile(viewer.url, f"pages/{pages[name][8]}/scan/4/0/0.png")
            ).status == 503:
                pass
            return answer.pixels[0, 0, 0] - COLOURS[0, 0]

        assert list(pool.map(tint, ["a.tif", "b.tif", "c.tif", "d.tif"] * 3)) == [0, 1, 2, 3] * 3
    for thread in set(threading.enumerate()) - threads:
        thread.join(30)
        assert not thread.is_alive()


def test_the_list_follows_a_running_job(job, model):
    with ss.view("scans", "out") as viewer:
        first = listing(viewer.url)[0]["a.tif"][8]
        assert tile(viewer.url, f"pages/{first}/scan/1/0/0.png").status == 200
        save("scans/later.tif", COLOURS[stripes()])
        ss.segment("scans", "out", model)
        for id in (listing(viewer.url)[0]["later.tif"][8], first):
            assert tile(viewer.url, f"pages/{id}/scan/1/0/0.png").status == 200


def test_a_folder_of_cleaned_pages_is_refused():
    Path("scans").mkdir()
    save("scans/a.tif", ruled_page()[:200, :300])
    ss.clean("scans", "cleaned")
    with pytest.raises(ss.InputError, match="cleaned holds no labels"):
        ss.view("scans", "cleaned")


def test_a_check_lasts_until_the_page_is_labelled_again(job, model):
    def checked():
        with ss.view("scans", "out") as viewer:
            ids = ask(viewer.url, "checked").json
            return [name for name, page in listing(viewer.url)[0].items() if page[8] in ids]

    with ss.view("scans", "out") as viewer:
        pages, _ = listing(viewer.url)
        Path("out/checked.jsonl").write_text('{"torn')
        for name, value in (("a.tif", True), ("b.tif", True), ("c.tif", True), ("c.tif", False)):
            assert ask(viewer.url, f"pages/{pages[name][8]}/checked", {"checked": value}).json == {}
    assert checked() == ["a.tif", "b.tif"]
    os.remove("out/b.tif")
    ss.segment("scans", "out", model)
    assert checked() == ["a.tif"]


@pytest.mark.parametrize("name", ["in.tif", "in.png"])
def test_a_preview_is_what_saving_gives(name):
    imagecodecs.imwrite(name, ruled_page())
    assert on_rules(ss.layers(name, "out.tif").labels) > 0.9
    points = [[x, row] for x in (200, 600) for row in RULES]
    taught = hints(samples=[{"class": "paper", "points": points}])
    with ss.view(name, "out.tif") as viewer:
        finished(viewer.url, "pages/page/trial", taught)
        previewed = tile(viewer.url, "pages/page/trial/1/0/0.png").pixels
        whole(viewer.url, "scan")  # A large picture takes the preview's memory.
        assert ask(viewer.url, "pages/page/trial/1/0/0.png").status == 410
        assert not os.path.exists("out.tif.hints.json")
        finished(viewer.url, "pages/page/hints", {"hints": taught, "replaces": None}, "saving")
        assert np.array_equal(whole(viewer.url, "layers")[:512, :512], previewed)
        assert ask(viewer.url, "pages/page").json["hints"]["isApplied"]
    assert on_rules(tifffile.imread("out.tif")) < 0.1


def test_wrong_hints_are_named_and_none_is_lost():
    for name in ("scans/a.tif", "layers.tif"):
        shutil.copy(RELEASED / name, ".")
    with ss.view("a.tif", "layers.tif") as viewer:
        answer = ask(viewer.url, "pages/page/trial", hints(sensitivity=7))
        assert answer.status == 422 and b"`sensitivity`" in answer.content
        Path("layers.tif.hints.json").write_text(json.dumps(hints(polarity="sideways")))
        assert "`polarity`" in ask(viewer.url, "pages/page").json["hints"]["error"]
        Path("layers.tif.hints.json").write_text(json.dumps(hints(sensitivity=0.7)))
        before, saving = files(), {"hints": hints(polarity="positive"), "replaces": None}
        assert b"has changed" in ask(viewer.url, "pages/page/hints", saving).content
        assert files() == before
        saved = ask(viewer.url, "pages/page").json["hints"]
        assert not saved["isApplied"]
        saving = {"hints": saved["saved"], "replaces": saved["digest"]}
        finished(viewer.url, "pages/page/hints", saving, "saving")
        assert ask(viewer.url, "pages/page").json["hints"]["isApplied"]


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("absent.tif out/a.tif", 1, "absent.tif: No such file"),
        ("scans/a.tif absent.tif", 1, "absent.tif: No such file"),
        ("scans/b.tif out/a.tif", 1, "the scan has changed, or is another one"),
        ("out/a.tif scans/a.tif", 1, "not labels that"),
        ("scans/a.tif out", 2, "the input must be a folder too"),
        ("out scans", 1, "no manifest"),
        ("out out", 1, "is not a result of"),
        ("scans/a.tif out/a.tif --page 2", 2, "--page 2 does not fit"),
        ("scans out --memory 100MB", 2, "use --memory"),
        ("scans/a.tif out/a.tif --memory 100MB", 2, "use --memory"),
        ("scans out --allow-origin *", 2, "must be like https://"),
        ("scans out --port {port}", 2, "cannot listen on --port"),
    ],
)
def test_a_wrong_call_gets_one_line(job, url, arguments, status, cause, capsys):
    port = url.split("/")[2].split(":")[1]
    assert cli.run(["view", *arguments.format(port=port).split()]) == status
    error = capsys.readouterr().err
    assert cause in error and error.count("\n") == 1


@pytest.mark.slow
@pytest.mark.posix
def test_the_command_keeps_to_the_budget_that_a_refusal_names_and_ends_cleanly(model):
    save("in.tif", picture(0, (6000, 6000)), rowsperstrip=6000)
    ss.segment("in.tif", "out.tif", model)
    with pytest.raises(ss.BudgetError) as refusal:
        ss.view("in.tif", "out.tif", memory="1MB")
    least = str(refusal.value).split('memory="')[1].split('"')[0]
    Path("temporary").mkdir()
    call = command("view", "in.tif", "out.tif", "--memory", least, "--json")
    environment = os.environ | {"TMPDIR": os.path.abspath("temporary")}
    with subprocess.Popen(call, stdout=subprocess.PIPE, env=environment) as process:
        try:
            url = json.loads(process.stdout.readline())["url"]
            paths = [f"iiif/page/{view}/full/max/0/default.jpg" for view in ("scan", "layers") * 2]
            with ThreadPoolExecutor(4) as pool:
                assert {answer.status for answer in pool.map(ask, [url] * 4, paths)} == {200}
            peak = Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0]
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 0 and not os.listdir("temporary")
    assert int(peak) * 1024 < int(least.removesuffix("MB")) * 1e6
