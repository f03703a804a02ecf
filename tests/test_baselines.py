"""The baselines against scikit-learn, against their formulas, and against cases worked by hand."""

import json
from functools import partial

import numpy as np
import pytest
from click.testing import CliRunner
from pictures import force_plan, picture, save
from sklearn.cluster import KMeans
from sklearn.mixture import GaussianMixture

import streamseg as ss
from streamseg.cli.segment import segment
from streamseg.clustering.centres import moments, sample
from streamseg.clustering.centres.points import Colours
from streamseg.engine.tile_pass import TilePass

BASELINES = [ss.KMeans, ss.EarlyStop, ss.MKM, ss.FCM, ss.KHM, ss.EM]
every_baseline = pytest.mark.parametrize("method", BASELINES, ids=lambda method: method.name)


def overlapping(seed, channels=3, shape=(60, 70)):
    """Four clouds that touch, so that memberships matter; and four of their pixels as seeds."""
    rng = np.random.default_rng(seed)
    means, spreads = rng.uniform(60, 200, (4, channels)), rng.uniform(6, 20, (4, channels))
    cloud = rng.integers(0, 4, shape)
    pixels = rng.normal(means[cloud], spreads[cloud]) + rng.normal(0, 5, (*shape, 1))
    pixels = pixels.clip(0, 255).astype(np.uint8)
    rows = pixels.reshape(-1, channels).astype(float)
    return pixels, rows, rng.permutation(np.unique(rows, axis=0))[:4] + rng.random((4, channels))


def row_of(*levels):
    return np.array([levels], np.uint8)


def assert_same_clusters(result, centres, labels, atol):
    order = np.argsort(centres.sum(axis=1))
    np.testing.assert_allclose(result.model.centres, centres[order], atol=atol, rtol=0)
    np.testing.assert_array_equal(order[np.asarray(result.labels).ravel()], labels)


@pytest.mark.parametrize("channels", [1, 3, 5])
def test_kmeans_matches_scikit_learn(channels):
    pixels, rows, seeds = overlapping(channels, channels)
    theirs = KMeans(4, init=seeds, n_init=1, tol=0).fit(rows)
    ours = ss.segment(pixels, method=ss.KMeans(seeds=seeds, tolerance=0))
    assert_same_clusters(ours, theirs.cluster_centers_, theirs.labels_, atol=1e-9)
    assert ours.model.iterations == theirs.n_iter_
    assert ours.model.objective == pytest.approx(theirs.inertia_ / rows.size, rel=1e-6)


@pytest.mark.parametrize("channels", [1, 3, 5])
def test_em_matches_scikit_learn(channels):
    pixels, rows, seeds = overlapping(channels, channels)
    neighbours = np.sort(((seeds[:, None] - seeds) ** 2).sum(axis=2))[:, 1]
    precisions = np.eye(channels) / (neighbours[:, None, None] / 16 + 1)
    start = {"means_init": seeds, "weights_init": [0.25] * 4, "precisions_init": precisions}
    theirs = GaussianMixture(4, reg_covar=1, tol=1e-4, max_iter=300, **start).fit(rows)
    ours = ss.segment(pixels, method=ss.EM(seeds=seeds))
    assert_same_clusters(ours, theirs.means_, theirs.predict(rows), atol=1e-5)
    order, model = np.argsort(theirs.means_.sum(axis=1)), ours.model
    floored = model.covariances + np.eye(channels)
    np.testing.assert_allclose(floored, theirs.covariances_[order], atol=1e-3)
    np.testing.assert_allclose(model.masses / len(rows), theirs.weights_[order], atol=1e-6)
    assert model.iterations == theirs.n_iter_
    assert model.objective == pytest.approx(-theirs.lower_bound_, abs=1e-6)


@pytest.mark.parametrize("channels", [1, 3])
def test_fcm_matches_bezdeks_formulas(channels):
    pixels, rows, centres = overlapping(7, channels)
    ours = ss.segment(pixels, method=ss.FCM(seeds=centres, tolerance=0, max_iterations=25))
    for _ in range(25):
        distances = np.linalg.norm(rows[:, None] - centres, axis=2)
        memberships = 1 / ((distances[:, :, None] / distances[:, None, :]) ** 2).sum(axis=2)
        centres = memberships.T**2 @ rows / (memberships**2).sum(axis=0)[:, None]
    labels = np.linalg.norm(rows[:, None] - centres, axis=2).argmin(axis=1)
    assert_same_clusters(ours, centres, labels, atol=1e-5)
    objective = (memberships**2 * distances**2).sum() / rows.size
    assert ours.model.objective == pytest.approx(objective, rel=1e-6)


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("power", [2.5, 3.3, 3.5, 4])
def test_khm_ends_at_a_fixed_point_of_zhangs_update(power, channels):
    pixels, rows, seeds = overlapping(8, channels)
    model = ss.fit(pixels, method=ss.KHM(seeds=seeds, power=power, tolerance=1e-4))
    distances = np.sqrt(((rows[:, None] - model.centres) ** 2).mean(axis=2))
    harmonic = (distances**-power).sum(axis=1, keepdims=True)
    pulls = distances ** (-power - 2) / harmonic**2
    assert model.iterations < 300
    np.testing.assert_allclose(
        pulls.T @ rows / pulls.sum(axis=0)[:, None], model.centres, atol=2e-3
    )
    assert model.objective == pytest.approx((1 / harmonic).mean(), rel=1e-3)


def test_khm_at_power_two_is_fcm():
    pixels = overlapping(9)[0]
    assert ss.fit(pixels, method=ss.KHM(power=2)).classes == ss.fit(pixels, method=ss.FCM()).classes


def test_mkm_by_hand():
    # The halves have means 30 and 210. Distances of 30, 20 and 50 weigh 10 : 15 : 6, so the first
    # moves to (10 × 0 + 15 × 10 + 6 × 80) / 31. Those of 20, 10 and 30 weigh 3 : 6 : 2.
    pixels = row_of(200, 0, 240, 10, 190, 80)
    step = ss.fit(pixels, method=ss.MKM(2, max_iterations=1))
    np.testing.assert_allclose(step.centres[:, 0], [630 / 31, 2250 / 11], atol=1e-5)
    assert step.objective == pytest.approx(160 / 6)
    np.testing.assert_allclose(ss.fit(pixels, method=ss.MKM(2)).centres, [[10], [200]], atol=0.05)


def test_early_stop_by_hand():
    # Centres go from (0, 10) through (0, 40), (5, 50) and (10⅓, 64½) to (15, 100).
    pixels, seeds = row_of(0, 10, 21, 29, 100), [0, 10]
    errors = [8582, 4182, 3247, 1829.361, 482]
    full = ss.fit(pixels, method=ss.KMeans(seeds=seeds))
    assert [5 * step.objective for step in full.history] == pytest.approx(errors, abs=1e-3)
    # The third error is 22% below the second, the first fall of under 30%.
    early = ss.fit(pixels, method=ss.EarlyStop(seeds=seeds, tolerance=0.3))
    assert early.history == full.history[:3]
    np.testing.assert_allclose(early.centres[:, 0], [31 / 3, 64.5])


@every_baseline
@pytest.mark.parametrize("init", ["k-means++", "random", "frames", "parts"])
def test_fewer_colours_than_clusters(method, init):
    page = np.full((20, 30, 3), 255, np.uint8)
    assert ss.fit(page, method=method(init=init)).centres.tolist() == [[255] * 3]
    page[3, 4], page[10:] = (250, 255, 255), 0
    result = ss.segment(page, method=method(5, init=init))
    assert np.isfinite(result.model.objective)
    np.testing.assert_allclose(result.model.centres[0], 0, atol=0.05)
    assert result.classes[0].pixels == 300 and len(result.classes) <= 3


@every_baseline
def test_saturated_white_is_one_cluster(method):
    page = overlapping(3)[0] // 2
    page[20:] = 255
    labels = np.asarray(ss.segment(page, method=method(3)).labels)
    assert (labels[20:] == 2).all() and set(labels[:20].ravel()) == {0, 1}


def test_an_empty_cluster_gets_a_new_seed():
    model = ss.fit(row_of(0, 2, 50, 52), method=ss.KMeans(seeds=[20, 255]))
    assert model.centres.tolist() == [[1], [51]]


def test_frame_means_give_their_own_count_unless_told_another():
    pixels = np.arange(0, 240, 30, np.uint8).repeat(10)[None].repeat(10, axis=0)
    counts = [len(ss.fit(pixels, method=ss.KMeans(k, init="frames")).classes) for k in (None, 3)]
    assert counts == [8, 3]


def test_the_seed_decides_the_draws():
    pixels = overlapping(4)[0]
    first_steps = (ss.KMeans(seed=seed, init="random", max_iterations=1) for seed in (1, 1, 2))
    one, again, other = (ss.fit(pixels, method=method).classes for method in first_steps)
    assert one == again != other


@pytest.fixture
def small_sample(monkeypatch):
    """Makes a small image go the way of a large one. Gives the list of passes made."""
    monkeypatch.setattr(sample, "MOST_PIXELS", 2000)
    passes, mapped = [], TilePass._traverse

    def noted(scan, stage, *arguments, **settings):
        passes.append(stage)
        mapped(scan, stage, *arguments, **settings)

    monkeypatch.setattr(TilePass, "_traverse", noted)
    return passes


@pytest.mark.parametrize("seed", range(12))
def test_counting_tiling_and_container_change_nothing(seed, small_sample, monkeypatch):
    rng = np.random.default_rng(seed)
    init = ["k-means++", "random", "frames", "parts"][seed % 4]
    method, channels = BASELINES[seed % 6](4, seed=seed, init=init), [3, 1][seed // 6]
    pixels = overlapping(seed, channels, (97, 131))[0]
    pixels[:40, :90] = 240  # Its count needs a second digit.
    hidden = np.zeros(pixels.shape, bool)
    hidden[50:, 64:] = seed % 3 == 0
    counted = ss.segment(np.ma.masked_array(pixels, hidden), method=method)
    assert len(small_sample) == 2 and counted.model.history[0].rehearsals

    tile = int(rng.choice([16, 32])), int(rng.choice([16, 48]))
    force_plan(monkeypatch, tile=tile, panel=2 * tile[1], run=3, workers=2, granted_bytes=0)
    wide = np.ma.masked_array(pixels * np.uint16(257) if seed % 2 else pixels, hidden)
    read = ss.segment(wide, method=method, range=(0, np.iinfo(wide.dtype).max))
    assert "iteration 1" in small_sample
    assert (read.model.classes, read.model.history) == (
        counted.model.classes,
        counted.model.history,
    )
    np.testing.assert_array_equal(read.labels, counted.labels)


@pytest.mark.parametrize("method", [ss.KMeans, ss.MKM, ss.FCM, ss.KHM], ids=lambda m: m.name)
def test_rehearsing_reaches_the_same_centres_in_fewer_passes(method, monkeypatch):
    pixels, _, seeds = overlapping(5, 4, (200, 200))
    plain = ss.fit(pixels, method=method(seeds=seeds))
    monkeypatch.setattr(sample, "MOST_PIXELS", 10000)
    rehearsed = ss.fit(pixels, method=method(seeds=seeds))
    np.testing.assert_allclose(rehearsed.centres, plain.centres, atol=0.1)
    assert rehearsed.iterations <= min(5, plain.iterations / 2)


@every_baseline
def test_colours_too_rare_for_the_sample_are_found(method, small_sample):
    page = np.full((300, 300, 4), 250, np.uint8)
    page[7, 9], page[200, 100] = 0, 120
    result = ss.segment(page, method=method(3))
    assert [entry.pixels for entry in result.classes] == [1, 1, 89998]


@pytest.mark.parametrize("init", ["k-means++", "frames", "parts"])
def test_valid_pixels_too_few_to_be_sampled(init, small_sample):
    page = np.ma.masked_all((300, 300), np.uint8)
    with pytest.raises(ss.InputError, match="no valid pixel"):
        ss.fit(page, method=ss.KMeans(init=init))
    page[5, 5], page[100, 7] = 10, 200
    assert ss.fit(page, method=ss.KMeans(3, init=init)).centres.tolist() == [[10], [200]]


def test_a_collection_is_sampled_by_area(small_sample):
    pages = [np.full((100, 100), 0, np.uint8), np.full((300, 300), 200, np.uint8)]
    totals = []
    with pytest.MonkeyPatch.context() as patch:
        listed = sample.Sampler.colours
        patch.setattr(sample.Sampler, "colours", lambda s, t: totals.append(t) or listed(s, t))
        ss.fit(pages, method=ss.KMeans(2))
    assert len(totals[0][1]) == 2000
    assert (totals[0][1] == 0).mean() == pytest.approx(0.1, abs=0.02)


@pytest.mark.parametrize("method", [ss.KMeans(), ss.MKM(), ss.KHM(), ss.EM()], ids=lambda m: m.name)
def test_sums_are_right_far_past_two_to_the_32_pixels(method):
    pixels, rows, seeds = overlapping(6)
    clusters = method.first_clusters(3, None).with_seeds(seeds)
    values, counts = pixels.reshape(-1, 3), np.arange(len(rows)) % 7 + 1
    few = method.summing(Colours(values, counts, 1))(clusters)
    times = 2**32 + 12345
    many = method.summing(Colours(values, counts * times, 1))(clusters)
    np.testing.assert_allclose(many.sums, few.sums * times, rtol=1e-14)
    assert many.objective == pytest.approx(few.objective, rel=1e-14)


def test_the_brightest_sums_do_not_overflow():
    white = Colours(np.full((512, 2), 255, np.uint8), np.full(512, 2**40 - 1), 1)
    shapes = np.eye(2)[None].copy(), np.zeros(1)
    found = moments.soft_moments(white, "mixture_sums", np.zeros((1, 2)), *shapes, products=True)
    np.testing.assert_allclose(found.sums[0] / white.pixels, [1, 255, 255, *[255**2] * 4])
    assert found.objective == pytest.approx(255**2)


@pytest.mark.parametrize("method", [ss.AKM, *BASELINES], ids=lambda method: method.name)
def test_the_command_line_records_and_reuses_a_model(method, tmp_path):
    image, model = save(tmp_path / "in.tif", picture(1, (50, 60))), tmp_path / "model.json"

    def run(*arguments):
        done = CliRunner().invoke(segment, [*map(str, (image, *arguments)), "--json"], obj=[])
        assert done.exit_code == 0, done.exception
        return json.loads(done.stdout)

    settings = [] if method is ss.AKM else ["--clusters", 4, "--seed", 3, "--init", "random"]
    first = run(tmp_path / "a.tif", "--method", method.name, "--save-model", model, *settings)
    saved = json.loads(model.read_text())
    assert first["iterations"] == saved["iterations"] == len(saved["history"])
    assert first["objective"] == saved["objective"] > 0
    assert run(tmp_path / "b.tif", "--model", model)["classes"] == first["classes"]


def edited(model, path, **changes):
    """The model after a person has changed its first class."""
    document = model.as_json()
    document["classes"][0].update(changes)
    path.write_text(json.dumps(document))
    return ss.load_model(path)


@pytest.mark.parametrize("method", [ss.AKM(frame=2), ss.KMeans(3), ss.EM(3)], ids=lambda m: m.name)
def test_continuing_keeps_edits_and_weighs_what_was_learned(method, tmp_path):
    model = ss.fit(row_of(*[100] * 6, 202, 202, 202, 202), method=method)
    model = edited(model, tmp_path / "m.json", name="ink", colour="#ff0000", label=7)
    later = ss.fit(row_of(10, 10, 102, 102), method=model)
    assert [(c.label, c.name) for c in later.classes] == [
        (8, "cluster 8"),
        (7, "ink"),
        (1, "cluster 1"),
    ]
    assert later.classes[1].colour == "#ff0000"
    np.testing.assert_allclose(later.centres[:, 0], [10, 100.5, 202], atol=1e-3)
    np.testing.assert_allclose(later.masses, [2, 8, 4], atol=1e-3)


@every_baseline
def test_continuing_comes_close_to_learning_from_both_at_once(method):
    pixels, _, seeds = overlapping(11, 3, (120, 70))
    pixels[60:] += 3
    both = ss.fit([pixels[:60], pixels[60:]], method=method(seeds=seeds))
    first = ss.fit(pixels[:60], method=method(seeds=seeds))
    later = ss.fit(pixels[60:], method=first)
    assert abs(later.centres - both.centres).mean() < 0.5 * abs(first.centres - both.centres).mean()


def test_classes_that_merge_take_the_name_of_the_heavier(tmp_path):
    model = ss.fit(row_of(100, 130, 130), method=ss.AKM(frame=1))
    later = ss.fit(row_of(112), method=edited(model, tmp_path / "m.json", name="ink"))
    assert [(c.name, c.centre, c.mass) for c in later.classes] == [("cluster 1", (118,), 4)]


@pytest.mark.parametrize(
    "method",
    [
        partial(ss.KMeans, 0),
        partial(ss.KMeans, 3, seeds=[1, 2]),
        partial(ss.KMeans, seeds=[[1, 2], [3]]),
        partial(ss.KMeans, seeds=[]),
        partial(ss.AKM, seeds=[300]),
        partial(ss.FCM, seeds=[np.nan]),
        partial(ss.EM, seeds=[[1, 2, 3]]),
        partial(ss.KHM, power=1),
    ],
)
def test_bad_parameters_are_refused(method):
    with pytest.raises(ss.UsageError):
        ss.fit(row_of(1, 2, 3), method=method())


def test_a_covariance_of_the_wrong_shape_is_refused(tmp_path):
    with pytest.raises(ss.InputError, match=r"classes\[0\].covariance"):
        edited(ss.fit(row_of(1, 2), method=ss.EM()), tmp_path / "m.json", covariance=[[1, 2]])
