"""`min_area` equals a plain loop over whole regions, for any tiling and any area."""

import json

import numpy as np
import pytest
from label_maps import KINDS, awkward_plan, label_map, stop_at
from pictures import force_plan, picture, save
from skimage import measure

import streamseg as ss
from streamseg.cli import run

EACH_PIXEL = ss.IC(frame=1, threshold=10, max_clusters=8)


def regions_of(labels):
    ids = measure.label(labels, background=255, connectivity=2)
    neighbours = {region: set() for region in range(1, ids.max() + 1)}
    for ones, others in ((ids[1:], ids[:-1]), (ids[:, 1:], ids[:, :-1])):
        for one, other in zip(ones.ravel().tolist(), others.ravel().tolist(), strict=True):
            if one and other and one != other:
                neighbours[one].add(other)
                neighbours[other].add(one)
    return ids, np.bincount(ids.ravel()), neighbours


def plain_round(labels, min_area):
    ids, areas, neighbours = regions_of(labels)
    classes = np.full(len(areas), 255, np.uint8)
    classes[ids] = labels
    specks = [region for region, near in neighbours.items() if near and areas[region] < min_area]
    for speck in specks:
        if large := [(areas[n], classes[n]) for n in neighbours[speck] if areas[n] >= min_area]:
            classes[speck] = max(large)[1]
        else:
            classes[speck] = classes[min(speck, *neighbours[speck])]
    return classes[ids]


def plainly_absorbed(labels, min_area):
    while ((cleaned := plain_round(labels, min_area)) != labels).any():
        labels = cleaned
    return labels


@pytest.mark.parametrize("seed", range(36))
def test_min_area_equals_the_plain_loop(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    image = label_map(rng, KINDS[seed % len(KINDS)]) * 40
    if seed % 5 == 0:
        image = np.ma.masked_array(image, rng.random(image.shape) < 0.3)
    first = ss.segment(image, method=EACH_PIXEL)
    min_area = int(rng.choice([2, 3, 5, 20, 150, 2000, 10**12]))
    awkward_plan(seed, monkeypatch)
    result = ss.segment(image, method=first.model, min_area=min_area)
    labels = np.asarray(result.labels)
    np.testing.assert_array_equal(labels, plainly_absorbed(np.asarray(first.labels), min_area))
    assert all(entry.pixels == (labels == entry.label).sum() for entry in result.classes)
    _, areas, neighbours = regions_of(labels)
    assert all(areas[region] >= min_area for region, near in neighbours.items() if near)


def test_layers_and_its_mask_lose_their_specks(tmp_path, capsys):
    page = np.full((200, 300), 230, np.uint8)
    page[50:56, 30:270] = page[120:126, 100:106] = 20
    files = [save(tmp_path / "page.tif", page), tmp_path / "out.tif", tmp_path / "mask.png"]
    call = ["layers", files[0], files[1], "--mask", files[2], "--min-area", 100, "--json"]
    assert run(list(map(str, call))) == 0
    pixels = [entry["pixels"] for entry in json.loads(capsys.readouterr().out)["classes"]]
    assert ss.regions(files[1])["area"].tolist() == pixels == ss.regions(files[2])["area"].tolist()
    assert len(ss.regions(ss.layers(page))) == 3


@pytest.mark.parametrize("stage", ["finding specks", "finding surroundings", "absorbing specks"])
def test_a_rerun_continues_unless_the_area_differs(stage, tmp_path, monkeypatch):
    force_plan(monkeypatch, tile=(16, 32), panel=64, run=1, workers=1)
    image = save(tmp_path / "image.tif", picture(1, (64, 64), 1, "few levels"))
    first = ss.segment(image, method=EACH_PIXEL)
    for min_area in (5, 9):
        call, done = (image, tmp_path / f"{min_area}.tif", first.model), {}
        with pytest.raises(KeyboardInterrupt):
            ss.segment(*call, min_area=5, progress=stop_at(stage, 0.6))
        result = ss.segment(*call, min_area=min_area, progress=lambda *p: done.setdefault(*p[:2]))  # noqa: B023
        assert bool(done[stage]) == (min_area == 5)
        expected = plainly_absorbed(np.asarray(first.labels), min_area)
        np.testing.assert_array_equal(result.labels, expected)


def test_a_budget_too_small_for_the_seams_is_refused_at_once():
    wide = np.broadcast_to(np.uint8(0), (1024, 2**20))
    model = ss.fit(picture(0, (20, 20), 1), method=ss.AKM())
    with pytest.raises(ss.BudgetError, match="use memory="):
        ss.segment(wide, method=model, min_area=5, memory="400MB", progress=pytest.fail)
