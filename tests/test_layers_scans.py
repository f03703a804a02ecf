"""`layers` on real scans, and on images that are no documents."""

import os
from pathlib import Path

import numpy as np
import pytest
from pictures import KINDS, picture
from PIL import Image

import streamseg as ss

SCANS = Path(os.environ.get("STREAMSEG_DATA", Path(__file__).parents[2] / "shared/data")) / "scans"


@pytest.mark.skipif(not SCANS.exists(), reason=f"{SCANS} is absent; set STREAMSEG_DATA")
@pytest.mark.parametrize(
    ("name", "inks", "most_ink"),
    [
        ("map_usgs_hesperia_1902.jpg", {"brown", "black", "blue"}, 0.15),
        ("manuscript_red_black_ink.jpg", {"black", "red"}, 0.08),
        ("notes_A1.jpg", {"black", "red", "blue", "light blue", "grey"}, 0.1),
        ("newspaper_herold_1839.tif", {"black"}, 0.15),
        ("near_blank_endpaper_sbb.tif", {"black"}, 0.005),
    ],
)
def test_the_inks_of_a_scan(name, inks, most_ink):
    found = [entry for entry in ss.layers(SCANS / name).classes if entry.kind == "ink"]
    assert {ink.name for ink in found} == inks
    assert sum(ink.share for ink in found) < most_ink


@pytest.mark.skipif(not SCANS.exists(), reason=f"{SCANS} is absent; set STREAMSEG_DATA")
@pytest.mark.parametrize("name", ["notes_graph_paper.jpg", "engraving_balloon_1786.jp2"])
def test_a_ruled_margin_or_an_engraved_frame_is_no_surround(name):
    assert (ss.layers(SCANS / name).labels == 255).mean() < 0.01


@pytest.mark.skipif(not SCANS.exists(), reason=f"{SCANS} is absent; set STREAMSEG_DATA")
def test_both_rings_of_a_worn_stamp_have_ink():
    mask = np.asarray(ss.layers(SCANS / "manuscript_red_black_ink.jpg").mask)[2300:2660, 200:560]
    y, x = np.nonzero(mask)
    radii, sectors = np.hypot(y - 178, x - 169), np.degrees(np.arctan2(y - 178, x - 169)) // 30
    assert len(set(sectors[abs(radii - 129) < 8])) == 12
    assert len(set(sectors[abs(radii - 83) < 6])) >= 4


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(30))
def test_any_image_gets_labels_of_its_own_classes(seed):
    shape = np.random.default_rng(seed).integers(1, [300, 40 if seed % 4 else 400])
    pixels = picture(seed, tuple(shape), (1, 3)[seed % 2], KINDS[seed % len(KINDS)]) * (seed > 1)
    result = ss.layers(pixels)
    assert set(np.unique(result.labels)) <= {*result.model.swatches, 255}
    ss.segment(pixels / 255, method=ss.AKM(), flatten=True)


@pytest.mark.slow
@pytest.mark.skipif(not SCANS.exists(), reason=f"{SCANS} is absent; set STREAMSEG_DATA")
@pytest.mark.parametrize(("collection", "least"), [("dibco/2016", 88), ("dibco/2019", 71.5)])
def test_the_f_measure_on_pages_that_training_never_saw(collection, least):
    scores = []
    for path in (SCANS.parent / collection / "images").iterdir():
        found = np.asarray(ss.layers(path).mask)
        truth = next((path.parents[1] / "truth").glob(f"{path.stem}.*"))
        ink = np.asarray(Image.open(truth).convert("L")) < 128
        scores.append(200 * (found & ink).sum() / (found.sum() + ink.sum()))
    assert np.mean(scores) > least
    assert min(scores) > 44
