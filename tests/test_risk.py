"""A page's risk: each reason on a page that has it, `blank`, and the summary of a folder."""

import json

import numpy as np
import pytest
import tifffile
from click.testing import CliRunner
from PIL import Image
from scipy.ndimage import gaussian_filter
from taught_pages import FINE, PAPER, SHAPE, cover_of, hints_of, printed

import streamseg as ss
from streamseg import notices
from streamseg.cli import terminal
from streamseg.cli.layers import layers as layers_command
from streamseg.documents.risk import doubts
from streamseg.jobs.folder.peers import FLAG, Peers
from streamseg.manifest import read_rows
from streamseg.segmenter import NOTABLE, WORTH_A_LOOK, combined


def scanned(darkness, blur=0.7, noise=2.0):
    pixels = PAPER * gaussian_filter(1 - darkness, blur)[..., None]
    pixels += np.random.default_rng(0).normal(0, noise, darkness.shape)[..., None]
    return pixels.round().clip(0, 255).astype(np.uint8)


def text(size=26):
    """Lines of print within margins."""
    cover = printed(np.random.default_rng(1), size=size, spacing=round(1.7 * size), top=60)
    cover[:, :70] = cover[:, -70:] = cover[-75:] = 0
    return 0.85 * cover


def reasons_of(pixels, **options):
    return {reason.flag: reason for reason in ss.layers(pixels, **options).reasons}


def centres(reason):
    return np.array([(x + w / 2, y + h / 2) for x, y, w, h in reason.places])


def test_a_clean_page_has_no_reason():
    result = ss.layers(scanned(text()))
    assert 0 <= result.risk < NOTABLE
    assert result.reasons == result.flags == ()


def test_writing_that_is_cut_off_is_placed_at_that_edge():
    reason = reasons_of(scanned(text()[:, :450]))["ink at the edge"]
    assert (centres(reason)[:, 0] > 420).all()


def test_writing_that_an_outline_cuts_off_is_named():
    hints = hints_of(page=[[0, 0], [450, 0], [450, 640], [0, 640]])
    reason = reasons_of(scanned(text()), hints=hints)["ink at the edge"]
    assert np.abs(centres(reason)[:, 0] - 450).max() < 30


def test_speckle_that_is_kept_is_placed():
    """A bitonal page keeps every black pixel. On others, most specks are dropped."""
    darkness = text()
    darkness[250:] = 0
    for y, x in np.random.default_rng(2).integers((340, 60), (600, 740), (700, 2)):
        darkness[y : y + 2, x : x + 2] = 0.95
    assert (centres(reasons_of((darkness < 0.5) * np.uint8(255))["speckle"])[:, 1] > 320).all()


def test_blur_is_named():
    assert "blur" in reasons_of(scanned(text(44), blur=3))


@pytest.mark.parametrize(("degrees", "way"), [(4, " anticlockwise"), (-4, " clockwise")])
def test_skew_is_named_with_its_angle(degrees, way):
    turned = Image.fromarray(text().astype(np.float32)).rotate(degrees, Image.Resampling.BILINEAR)
    words = reasons_of(scanned(np.asarray(turned, float)))["skew"].text
    assert float(words.split("turned ")[1].split("°")[0]) == pytest.approx(4, abs=0.2)
    assert way in words


def test_a_panel_in_reverse_is_a_doubt_until_the_polarity_is_given():
    darkness = text()
    darkness[330:600, 40:760] = 0.9 - darkness[330:600, 40:760]
    assert centres(reasons_of(scanned(darkness))["polarity"])[0, 1] > 330
    assert "polarity" not in reasons_of(scanned(darkness), polarity="positive")


def test_risk_rises_as_writing_sinks_into_its_ground():
    grain = gaussian_filter(np.random.default_rng(3).normal(size=SHAPE), 1.5)
    pages = (scanned((0.2 + 0.4 * grain + share * text(18)).clip(0, 1)) for share in (1, 0.3))
    clear, sunk = (ss.layers(page) for page in pages)
    assert clear.risk + 0.15 < sunk.risk
    assert sunk.risk > WORTH_A_LOOK
    assert all(0 <= x < x + w <= 800 for r in sunk.reasons for x, _, w, _ in r.places)


def with_gutter_and_board():
    darkness = np.zeros(SHAPE)
    darkness[:, 398:403] = darkness[:, :6] = darkness[-5:] = 0.9
    return darkness


def test_blank_ignores_a_gutter_and_a_board():
    result = ss.layers(scanned(with_gutter_and_board()))
    assert "blank" in result.flags
    assert result.risk < NOTABLE


def test_one_word_or_one_column_of_writing_is_not_blank():
    word, column = with_gutter_and_board(), np.zeros(SHAPE)
    word[100:140, 100:180], column[:, 380:420] = text()[100:140, 100:180], text().T[:640, 60:100]
    rings = cover_of(
        lambda pen: [
            pen.circle((FINE * 400, FINE * y), FINE * 9, None, 255, 7) for y in range(60, 580, 26)
        ]
    )
    for darkness in word, column, 0.85 * rings:
        assert "blank" not in ss.layers(scanned(darkness)).flags


@pytest.mark.parametrize("seed", range(3))
def test_labels_are_counted_as_plain_sums(seed):
    random = np.random.default_rng(seed)
    top = random.choice(np.array([0, 1, 2, 255], np.uint8), (37, 50), p=[0.6, 0.2, 0.19, 0.01])
    counts = np.zeros((3, 4, len(doubts.Doubts._fields)), np.uint32)
    doubts._count_labels(top, (np.arange(256) == 1).view(np.uint8), np.ones(4, bool), 4, 16, counts)
    ink = top == 1
    for field, plane in [
        (doubts.INK, ink),
        (doubts.OUTSIDE, top == 255),
        (doubts.SIDES, np.diff(ink, axis=1, append=ink[:, -1:])),
        (doubts.ENDS, np.diff(ink, axis=0, prepend=ink[:1])),
    ]:
        cells = np.pad(plane, [(0, 11), (0, 14)]).reshape(3, 16, 4, 16).sum(axis=(1, 3))
        assert (counts[..., field] == cells).all()


def test_slight_reasons_stay_slight_and_none_lowers_the_risk():
    assert combined([]) == 0
    assert combined([0.1] * 5) < NOTABLE
    assert combined([0.6]) == 0.6 < combined([0.6, 0.4]) < combined([0.6, 1]) == 1


def test_a_folder_names_its_riskiest_pages_and_flags_them_as_alone(in_tmp_path):
    (in_tmp_path / "scans").mkdir()
    pages = {
        "good.tif": scanned(text()),
        "cut.tif": scanned(text()[:, :450]),
        "blank.tif": scanned(with_gutter_and_board()),
        "negative.tif": ~scanned(text()),
    }
    for name, pixels in pages.items():
        tifffile.imwrite(f"scans/{name}", pixels)
    first, again = (CliRunner().invoke(layers_command, ["scans", "out"]).output for _ in range(2))
    for printed_lines in first, again:
        listed = printed_lines.split("Riskiest pages")[1]
        assert "cut.tif: ink at the edge" in listed
        assert "good.tif" not in listed
    assert "Skipped" not in first
    assert "up to date: 4 files" in again
    for row in read_rows("out"):
        alone = json.loads(json.dumps(ss.layers(f"scans/{row['input']}", workers=1).as_json()))
        assert all(row[key] == alone[key] for key in ("flags", "risk", "reasons"))


def row_of(name, ink=0.1, colour="#e0d8c0", flags=()):
    classes = [
        {"share": 1 - ink, "kind": "paper", "colour": colour},
        {"share": ink, "kind": "ink", "colour": "#000000"},
    ]
    known = {"width": 2000, "height": 3000, "risk": 0.1, "reasons": [], "flags": list(flags)}
    return {"input": name, "page": None, "classes": classes, **known}


def test_a_page_unlike_its_own_folder_gains_a_reason_and_can_lose_it():
    usual = [row_of(f"a/{n}.tif", 0.08 + n / 1000) for n in range(30)]
    dark, empty = row_of("a/dark.tif", colour="#605040"), row_of("a/b.tif", 0, flags=["blank"])
    elsewhere = [row_of(f"b/{n}.tif", colour="#605040") for n in range(10)]
    revise = Peers([*usual, dark, empty, *elsewhere])
    assert all(revise(row) == row for row in (*usual, empty, *elsewhere))
    (reason,) = (odd := revise(dark))["reasons"]
    assert (reason["flag"], odd["flags"]) == (FLAG, [])
    assert "darker paper" in reason["text"]
    assert odd["risk"] > 0.4
    assert revise(odd) == odd
    assert Peers([odd])(odd) == dark


def test_compiling_is_left_out_of_the_time_left(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr("time.monotonic", lambda: clock[0])
    monkeypatch.setattr(notices, "_spent", [0.0])
    pace = terminal._Pace("pages", 1)
    pace.describe("pages", 0, 100)
    for step in notices.compiling, notices.compiling, notices.compiled, notices.compiled:
        clock[0] += 10
        step()
    assert pace.describe("pages", 10, 100) == " 10%  1.0 pages/s  1:30 left"
