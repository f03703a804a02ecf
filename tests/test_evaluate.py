"""Scores equal scikit-learn's, scikit-image's and plain loops, in whatever form labels come."""

import json
import math

import numpy as np
import pytest
import scipy.io
import tifffile
from pictures import force_plan, picture, save
from PIL import Image
from skimage.metrics import variation_of_information
from sklearn import metrics

import streamseg as ss
from streamseg.cli import run
from streamseg.metrics import contingency, scores


def plain_covering(labels, truth):
    def overlap(ours, theirs):
        return (ours & theirs).sum() / (ours | theirs).sum()

    return sum(
        (truth == t).mean() * max(overlap(labels == k, truth == t) for k in np.unique(labels))
        for t in np.unique(truth)
    )


def assert_partition_scores(found, labels, truths):
    def dense(values):
        return np.unique(values, return_inverse=True)[1].reshape(values.shape)

    expected = [
        (
            metrics.rand_score(truth.ravel(), labels.ravel()),
            variation_of_information(dense(truth), dense(labels)).sum(),
            plain_covering(labels, truth),
        )
        for truth in truths
    ]
    np.testing.assert_allclose([found.pri, found.vi, found.covering], np.mean(expected, axis=0))


def assert_ink_scores(found, ink, true_ink):
    expected = metrics.precision_recall_fscore_support(
        true_ink.ravel(), ink.ravel(), average="binary"
    )
    ours = [found["precision"], found["recall"], found["f_measure"]]
    np.testing.assert_allclose(ours, np.multiply(expected[:3], 100))
    assert found["psnr"] == pytest.approx(-10 * math.log10((ink != true_ink).mean()))


@pytest.fixture
def inks():
    rng = np.random.default_rng(0)
    true_ink = rng.random((70, 90)) < 0.2
    return true_ink ^ (rng.random(true_ink.shape) < 0.05), true_ink


@pytest.mark.parametrize("seed", range(8))
def test_partition_scores(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    force_plan(monkeypatch, tile=(16, 48), panel=96, run=seed + 1, workers=2)
    kinds = [np.uint8, np.int16, np.int64, np.float32]

    def labelling(number):
        classes = picture(seed * 9 + number, (61, 130), 1)[..., 0] // 23
        values = rng.integers(-(2**40), 2**40, 12) if seed % 2 else rng.permutation(12)
        return values[classes].astype(kinds[(seed + number) % 4])

    labels, *truths = map(labelling, range(2 + seed % 3))
    assert_partition_scores(ss.evaluate(labels, truths), labels, truths)


def test_files_of_different_layouts(tmp_path):
    labels, *truths = (picture(seed, (600, 700), 1)[..., 0] // 50 for seed in range(4))
    Image.fromarray(truths[0]).save(tmp_path / "a.png")
    files = [
        tmp_path / "a.png",
        save(tmp_path / "b.tif", truths[1], rowsperstrip=7),
        save(tmp_path / "c.zarr", truths[2], chunks=(100, 100)),
    ]
    found = ss.evaluate(save(tmp_path / "labels.tif", labels, tile=(64, 64)), files)
    assert found == ss.evaluate(labels, truths)


@pytest.mark.parametrize("form", ["1", "L", "P", "RGB", "RGBA", "fax", "bool", "inverted", "0/1"])
def test_truth_in_any_form(form, inks, tmp_path):
    ink, true_ink = inks
    truth = {"bool": true_ink, "inverted": ~true_ink, "0/1": true_ink.astype(int)}.get(form)
    if form == "fax":
        tifffile.imwrite(truth := tmp_path / "truth.tif", true_ink, photometric="miniswhite")
    elif form == "P":
        image = Image.fromarray(true_ink.astype(np.uint8))
        image.putpalette([255, 255, 255, 0, 0, 0])
        image.save(truth := tmp_path / "truth.png")
    elif truth is None:
        Image.fromarray(~true_ink).convert(form).save(truth := tmp_path / "truth.png")
    assert_ink_scores(ss.evaluate(ink.astype(np.uint8), truth), ink, true_ink)
    assert ss.evaluate(truth, [truth]).f_measure == 100


def test_labels_of_several_inks_and_masks(inks, tmp_path):
    ink, true_ink = inks
    layers = np.where(ink, 1 + np.arange(90) % 3, 0).astype(np.uint8)
    layers[:5] = 255
    assert_ink_scores(ss.evaluate(layers, true_ink), (layers > 0) & (layers < 255), true_ink)
    assert_ink_scores(ss.evaluate(layers, true_ink, ink="2,3"), np.isin(layers, [2, 3]), true_ink)
    assert_ink_scores(ss.evaluate(layers, true_ink, ink=0, truth_ink=0), layers == 0, ~true_ink)
    Image.fromarray(ink).save(tmp_path / "mask.png")  # Mostly black, and that is still the ink.
    assert_ink_scores(ss.evaluate(tmp_path / "mask.png", true_ink), ~ink, true_ink)


@pytest.mark.parametrize("output", [None, "out.tif", "out.zarr", "out.png"])
def test_clusters_are_matched_to_the_ink(output, inks, tmp_path):
    ink, true_ink = inks
    page = np.where(ink, 10, 130 + 120 * (np.arange(90) > 40)).astype(np.uint8)
    result = ss.segment(page, output and tmp_path / output, ss.IC(frame=1))
    assert len(result.classes) == 3
    for labels in (result, result.labels, result.output or result):
        assert_ink_scores(ss.evaluate(labels, true_ink), ink, true_ink)


def test_nodata_in_the_truth_is_left_out(inks):
    ink, true_ink = inks
    hidden = np.zeros(ink.shape, bool)
    hidden[:30] = True
    found = ss.evaluate(ink, np.ma.masked_array(true_ink, hidden))
    assert found == ss.evaluate(ink[30:], true_ink[30:])
    with pytest.raises(ss.InputError, match="every pixel is nodata"):
        ss.evaluate(ink, np.full(ink.shape, np.nan))


@pytest.mark.parametrize("people", [1, 3])
def test_bsds_files(people, tmp_path):
    labels, *truths = (picture(seed, (50, 60), 1)[..., 0] // 128 + 1 for seed in range(people + 1))
    cells = np.empty((1, people), object)
    cells[0] = [{"Segmentation": t.astype(np.uint16), "Boundaries": t * 0} for t in truths]
    scipy.io.savemat(tmp_path / "truth.mat", {"groundTruth": cells})
    found = ss.evaluate(labels, tmp_path / "truth.mat")
    assert_partition_scores(found, labels, truths)
    assert (found.truths, found.f_measure) == (people, None)


def test_counts_past_32_bits():
    half = contingency.Table(*np.array([[0, 0, 1, 1], [0, 1, 0, 1], [3, 1, 1, 3]]))
    huge = half._replace(counts=half.counts * 2**38 + 1)
    table = contingency._merged([huge, huge])
    np.testing.assert_array_equal(table.counts, 2 * huge.counts)
    found = scores.partition_scores(table) | scores.binary_scores(table, [1], [1])
    assert [found["pri"], found["covering"], found["f_measure"]] == pytest.approx([0.625, 0.6, 75])


def test_too_many_pairs_for_the_budget():
    ids = np.arange(1500 * 1500).reshape(1500, -1)
    with pytest.raises(ss.BudgetError, match="different pairs"):
        ss.evaluate(ids, ids, memory="320MB")


def test_the_command_gives_strict_json(tmp_path, capsys):
    Image.new("1", (9, 7), 1).save(blank := str(tmp_path / "blank.png"))
    labels = str(save(tmp_path / "labels.tif", np.zeros((7, 9), np.uint8)))
    assert run(["evaluate", labels, blank, "--json"]) == 0
    found = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)
    assert (found["f_measure"], found["psnr"], found["pri"], found["vi"]) == (100, None, 1, 0)
    assert run(["evaluate", labels, blank]) == 0
    assert "inf dB" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("turned.tif", "has 7 × 9 pixels, but"),
        ("fractions.tif", "whole numbers"),
        ("absent.mat", "No such file"),
        ("text.mat", "text.mat"),
        ("other.mat", "groundTruth"),
    ],
)
def test_bad_truth(name, cause, tmp_path, capsys):
    labels = save(tmp_path / "labels.tif", np.zeros((7, 9), np.uint8))
    save(tmp_path / "turned.tif", np.zeros((9, 7), np.uint8))
    save(tmp_path / "fractions.tif", np.full((7, 9), 0.5, np.float32))
    (tmp_path / "text.mat").write_text("not MATLAB")
    scipy.io.savemat(tmp_path / "other.mat", {"groundTruth": np.ones(3)})
    assert run(["evaluate", str(labels), str(tmp_path / name)]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert name in line and cause in line
