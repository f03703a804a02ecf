"""Learning, separating, naming and matching inks, given the true strokes."""

import tracemalloc
from functools import partial

import numpy as np
import pytest
from drawn_inks import COLOURS, KINDS, PAPER, Page, loops, page_of, printed, scores_of
from scipy import ndimage

from streamseg.documents import inks
from streamseg.documents.inks import Ink, network, separation
from streamseg.documents.inks.colour import direction_of, hue_of
from streamseg.documents.inks.links import pyramid
from streamseg.training.inks import __main__ as training
from streamseg.training.inks.gradients import gradients_of
from streamseg.training.inks.scenes import scene_of

WHITE_PAPER = np.ones(3)


def learned(page):
    found = inks.learn(inks.measure(page.flat, page.strokes))
    return dict(zip(inks.names_of(found, PAPER / 255), found, strict=True))


def ink_of(rgb):
    darkness = 1 - np.array(rgb) / 255
    return Ink(tuple(hue_of(darkness).tolist()), darkness.max())


def written_with(darkness, seed=0):
    """Print and handwriting, laid with a darkness that may vary over the page."""
    random = np.random.default_rng(seed)
    strokes = printed(random) | loops(random, [(30, 100), (90, 300)], 400, 3)
    light = ndimage.gaussian_filter(1 - strokes[..., None] * darkness, (0.8, 0.8, 0))
    pixels = PAPER * light + random.normal(0, 2, light.shape)
    return Page(pixels.clip(0, 255).astype(np.uint8), {"ink": strokes}, {})


@pytest.mark.parametrize("quality", [None, 85])
@pytest.mark.parametrize("kind", ["map", "stamp", "ruling"])
def test_each_ink_has_a_whole_mask_of_its_own(kind, quality):
    page = page_of(kind, 200, quality=quality)
    found = learned(page)
    assert set(found) == set(page.masks)
    top, bits = inks.separate(page.flat, page.strokes, list(found.values()))
    for name, score in scores_of(page, [bits >> k & 1 > 0 for k in range(len(found))]).items():
        assert score.iou >= 0.85, name
        # The target of 0.9 is missed where contours run lengthwise under the black grid.
        assert score.crossings >= (0.7 if name == "brown" else 0.9), name
    np.testing.assert_array_equal(top > 0, page.strokes)
    assert (bits[bits > 0] >> (top[bits > 0] - 1) & 1).all()


@pytest.mark.parametrize("kind", ["map", "stamp"])
def test_the_fringe_of_a_bold_mask_is_in_no_ink_and_no_mark_is_lost(kind):
    page = page_of(kind, 204)
    bold = page.strokes | (ndimage.gaussian_filter(page.strokes * 1.0, 1) > 0.3)
    assert page.strokes.sum() < 0.8 * bold.sum()
    kept = inks.separate(page.flat, bold, list(learned(page).values()))[1] > 0
    assert (kept & page.strokes).sum() > 0.85 * (kept | page.strokes).sum()
    marks, count = ndimage.label(bold)
    assert len(np.unique(marks[kept])) == count
    # Inks that only a model knows leave the strokes of a page with one ink as they are.
    found = [learned(page)["black"], ink_of(COLOURS["green"])]
    np.testing.assert_array_equal(inks.separate(page.flat, bold, found)[1] > 0, bold)


def test_pencil_is_told_from_the_print_that_it_runs_over():
    page = page_of("pencil", 200)
    found = learned(page)
    assert list(found) == ["black", "grey"]
    _, bits = inks.separate(page.flat, page.strokes, list(found.values()))
    assert all(score.iou >= 0.85 for score in scores_of(page, [bits & 1 > 0, bits > 1]).values())


@pytest.mark.parametrize("opaque", [False, True])
def test_the_ink_that_shows_at_a_crossing_is_topmost(opaque):
    page = page_of("stamp", 201, opaque=opaque)
    black, stamp = page.masks.values()
    top, _ = inks.separate(page.flat, page.strokes, list(learned(page).values()))
    assert (top[black & stamp] == 1 + opaque).mean() > 0.75


def test_a_faint_line_does_not_go_to_the_only_ink_that_has_no_near_rival():
    found = [ink_of(COLOURS[name]) for name in ("black", "grey", "red")] + [Ink((0.25, 0.04), 0.15)]
    flat, strokes = np.full((3, 64, 64), 224, np.uint8), np.zeros((64, 64), bool)
    strokes[31:33] = True
    flat[:, 31:33] = 224 * (1 - 0.7 * found[-1].darkness[:, None, None])
    assert (inks.separate(flat, strokes, found)[0][strokes] == 4).all()


@pytest.mark.parametrize("kind", KINDS)
def test_colours_are_those_of_the_inks_and_not_of_their_blurred_lines(kind):
    page = page_of(kind, 202)
    for name, ink in learned(page).items():
        scanned = page.pixels[page.masks[name] & (sum(page.masks.values()) == 1)].mean(axis=0)
        error, blurred = (abs(c - page.colours[name]).max() for c in (ink.colour(PAPER), scanned))
        assert error < min(40, blurred), name


@pytest.mark.parametrize("colour", ["black", "blue", "red"])
def test_a_pen_that_fades_across_the_page_is_one_ink(colour):
    fading = np.linspace(1, 0.35, 640)[:, None]
    page = written_with((1 - np.array(COLOURS[colour]) / 255) * fading)
    assert list(learned(page)) == [colour]


def test_black_that_browns_as_it_thins_is_one_ink():
    film = np.linspace(2.5, 0.6, 640)[:, None] * [0.75, 1, 1.25]
    assert list(learned(written_with(1 - np.exp(-film)))) == ["black"]


def test_a_grey_page_has_one_ink_and_a_blank_page_none():
    page = page_of("pencil", 200)
    found = inks.learn(inks.measure(page.flat[1:2], page.strokes))
    assert inks.names_of(found, WHITE_PAPER) == ["black"]
    for plane in inks.separate(page.flat[1:2], page.strokes, found):
        np.testing.assert_array_equal(plane, page.strokes)
    assert inks.learn(inks.measure(page.flat, np.zeros_like(page.strokes))) == []


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(24))
def test_any_pixels_give_inks_that_cover_the_strokes(seed):
    random = np.random.default_rng(seed)
    shape = random.integers(1, [4, 30, 200][seed % 3], 2)
    flat = random.choice(random.integers(0, 256, [1, 3, 200][seed // 8]), (3, *shape))
    flat, strokes = flat.astype(np.uint8), random.random(shape) < random.uniform(0, 1.3)
    marks = inks.measure(flat, strokes)
    found = inks.learn(marks)
    assert sum(ink.share for ink in found) == pytest.approx(min(len(marks), 1))
    found += [ink_of(COLOURS["red"]), inks.BLACK]
    assert len(set(inks.names_of(found, WHITE_PAPER))) == len(found)
    top, _ = inks.separate(flat, strokes, found)
    np.testing.assert_array_equal(top > 0, strokes)


def test_the_edge_of_a_tile_hardly_shows(monkeypatch):
    page = page_of("map", 203, quality=75)
    found, flat, strokes = (
        list(learned(page).values()),
        page.flat,
        ndimage.binary_dilation(page.strokes),
    )
    monkeypatch.setattr(separation, "WORKING_BYTES", 1 << 30)
    whole = np.array(inks.separate(flat, strokes, found))
    for top, left in [(0, 0), (72, 200), (304, 8), (440, 536)]:
        outer = np.s_[
            max(top - inks.HALO, 0) : top + 72 + inks.HALO,
            max(left - inks.HALO, 0) : left + 104 + inks.HALO,
        ]
        tile = np.zeros_like(whole)
        tile[:, *outer] = inks.separate(flat[:, *outer], strokes[outer], found)
        core = np.s_[:, top : top + 72, left : left + 104]
        assert (tile[core] != whole[core]).mean() < 1e-3
    monkeypatch.setattr(separation, "WORKING_BYTES", 4 << 20)
    assert (inks.separate(flat, strokes, found) != whole).mean() < 1e-3


@pytest.mark.parametrize(("count", "side"), [(2, 224), (2, 300), (16, 96)])
def test_a_solid_tile_keeps_within_the_working_memory(count, side):
    flat, strokes = np.full((3, side, side), 90, np.uint8), np.ones((side, side), bool)
    found = [Ink((0.02 * k, 0.1), 0.8) for k in range(count)]
    inks.separate(flat[:, :8, :8], strokes[:8, :8], found)  # Compiling is not counted.
    tracemalloc.start()
    inks.separate(flat, strokes, found)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < inks.WORKING_BYTES + 3 * strokes.size


def dense_layer(name, state, mask, base=None):
    """A layer on whole planes: rows × columns × inks × channels, zero away from the strokes."""
    weights = network.shipped_weights()[name].reshape(-1, network.WIDTH).astype(float)
    squares, (height, width) = weights[:-1].reshape(-1, network.WIDTH, network.WIDTH), mask.shape
    out = np.zeros((height, width, *state.shape[2:])) + weights[-1]
    for y, x in np.ndindex(2, 2):
        if name.startswith("down"):
            out += state[y::2, x::2] @ squares[2 * y + x]
        elif name.startswith("up"):
            out[y::2, x::2] += state @ squares[2 * y + x]
    if len(squares) != 4:
        side = 3 if len(squares) == 10 else 1
        padded = np.pad(state, [(side // 2,) * 2] * 2 + [(0, 0)] * 2)
        for y, x in np.ndindex(side, side):
            out += padded[y : y + height, x : x + width] @ squares[side * y + x]
        out += state.max(axis=2, keepdims=True) @ squares[-1]
    out = out if name == "last" else out.clip(0)
    return (out if base is None else out + base) * mask[..., None, None]


def test_the_sparse_network_is_a_masked_dense_one():
    random = np.random.default_rng(0)
    strokes = ndimage.gaussian_filter(random.normal(size=(48, 64)), 2) > 0.1
    features = random.uniform(-1, 1, (*strokes.shape, 3, network.WIDTH)).astype(np.float32)
    masks = [strokes.reshape(48 >> k, 1 << k, -1, 1 << k).any(axis=(1, 3)) for k in range(4)]
    states = [dense_layer("first", features, strokes)]
    for k in (1, 2, 3):
        state = dense_layer(f"down{k}", states[-1], masks[k])
        states.append(dense_layer(f"encode{k}", state, masks[k], state))
    state = dense_layer("middle", states[3], masks[3], states[3])
    for k in (2, 1, 0):
        state = dense_layer(f"up{k}", state, masks[k], states[k])
        state = dense_layer(f"decode{k}", state, masks[k], state)
    expected = dense_layer("last", dense_layer("refine", state, strokes, state), strokes)
    logits = network.logits_of(features[strokes], pyramid(strokes)) / network.LOGIT_UNIT
    np.testing.assert_allclose(logits, expected[strokes], rtol=0.02, atol=0.5)


def test_training_follows_the_true_gradient_and_the_shipped_weights_beat_a_short_run():
    scene, weights = scene_of(10**6), {}
    batch = training.batch_of(np.random.default_rng(0), [scene])
    judge = partial(training.loss_of, batch)
    judged = partial(gradients_of, weights, batch.features, batch.levels, judge)
    untrained, gradients = judged()
    for name in ("first", "down2", "up1", "refine"):
        step = gradients[name] * (3e-3 / np.linalg.norm(gradients[name]))
        weights[name] += step
        higher = judged()[0]
        weights[name] -= 2 * step
        assert (higher - judged()[0]) / 2 == pytest.approx((step * gradients[name]).sum(), rel=0.05)
        weights[name] += step
    training.train([scene], 40, weights)
    shipped = network.logits_of(batch.features, batch.levels) / network.LOGIT_UNIT
    assert judge(shipped)[0] < judged()[0] < untrained


def test_one_stamp_on_a_large_sheet_is_among_the_windows():
    random = np.random.default_rng(0)
    reduced = np.repeat(random.integers(120, 225, (1, 600, 800), np.uint8), 3, axis=0)
    reduced[:, :, :100] = 224
    reduced[:, 410:414, 650:656] = np.array([205, 170, 215])[:, None, None]
    places = inks.choose_windows(reduced, 32, most=9)
    assert (410 // 32, 650 // 32) in places
    assert len(set(places)) == 9
    assert min(column for _, column in places) >= 3
    assert inks.choose_windows(reduced[:1, :40, 64:160], 32) == [(0, 1), (0, 2), (1, 1), (1, 2)]
    assert inks.choose_windows(reduced[:, :, :100], 32) == []


def test_a_hue_and_its_direction_are_inverse():
    np.testing.assert_allclose(
        hue_of([[2, 2, 2], [1, 0, 0]]), [[0, 0], [3**-0.5, -1 / 3]], atol=1e-5
    )
    np.testing.assert_allclose(direction_of(hue_of([0.1, 0.4, 0.3])), [0.25, 1, 0.75])


@pytest.mark.parametrize(
    ("rgb", "name"),
    [
        ((0, 0, 0), "black"),
        ((70, 55, 42), "black"),
        ((185, 185, 185), "grey"),
        ((139, 69, 19), "brown"),  # saddle brown
        ((112, 66, 20), "brown"),  # sepia
        ((227, 66, 52), "red"),  # vermilion
        ((128, 0, 0), "red"),  # maroon
        ((220, 20, 60), "red"),  # crimson
        ((255, 140, 0), "orange"),
        ((250, 230, 30), "yellow"),
        ((0, 100, 0), "green"),
        ((0, 0, 128), "blue"),  # navy
        ((135, 190, 235), "blue"),
        ((128, 0, 128), "violet"),
        ((150, 90, 190), "violet"),
        ((255, 105, 180), "pink"),
    ],
)
def test_names(rgb, name):
    assert inks.names_of([ink_of(rgb)], PAPER / 255) == [name]
    assert name in inks.NAMES


def test_vermilion_is_red_unless_the_page_has_a_truer_one():
    rubric, red = ink_of((190, 100, 58)), ink_of(COLOURS["red"])
    assert inks.names_of([rubric], WHITE_PAPER) == ["red"]
    assert inks.names_of([rubric, red], WHITE_PAPER) == ["brown", "red"]


def test_a_name_that_is_taken_is_numbered():
    assert inks.names_of([inks.BLACK], WHITE_PAPER, ["black", "black 2"]) == ["black 3"]


def test_inks_match_a_model_by_hue_and_then_by_strength():
    black, pencil, blue, green = (ink_of(COLOURS[n]) for n in ("black", "grey", "blue", "green"))
    assert inks.match([pencil, green, black], [black, blue, pencil]) == [2, None, 0]
    assert inks.match([pencil], [black, blue]) == [0]  # a faint impression
    assert inks.match([pencil, black], [black, blue]) == [None, 0]
    assert inks.match([black], []) == [None]
    assert inks.absent([black], [pencil, blue]) == [1]


def test_a_version_1_ink_takes_every_shade_of_its_hue_and_keeps_doing_so():
    black, pencil = ink_of(COLOURS["black"]), ink_of(COLOURS["grey"])
    old = Ink((-0.04, 0.0))
    assert inks.match([black, pencil], [old]) == [0, 0]
    assert old.blended(Ink((0.0, 0.04), 0.5), 0.25) == Ink((-0.03, 0.01))
    assert Ink((0, 0), 1.0).blended(Ink((0, 0), 0.5), 0.5).strength == 0.75


@pytest.mark.parametrize("seed", range(400, 406))
def test_a_line_that_contours_cross_at_every_step_is_an_ink_of_its_own(seed):
    page = page_of("map", seed)
    assert set(learned(page)) == set(page.masks)
