"""The training command, and that the shipped weights are the trained networks."""

import shutil

import numpy as np
import pytest
from click.testing import CliRunner
from drawn_pages import BLACK, Sheet
from hard_pages import hard_page
from pictures import picture
from PIL import Image

import streamseg as ss
from streamseg.documents import inference

torch = pytest.importorskip("torch", reason="the train extra is not installed")

from streamseg.training.__main__ import main  # noqa: E402
from streamseg.training.learning import SHIPPED_CHECKPOINTS  # noqa: E402
from streamseg.training.networks import LayoutNetwork, StrokeNetwork  # noqa: E402


def test_the_shipped_networks_label_as_their_checkpoints_do(monkeypatch):
    pixels, _ = hard_page("red panel")
    shipped = np.asarray(ss.layers(pixels).labels)
    networks = {inference.STROKES: StrokeNetwork().eval(), inference.LAYOUT: LayoutNetwork().eval()}
    for name, network in networks.items():
        network.load_state_dict(torch.load(SHIPPED_CHECKPOINTS / f"{name}.pt"))

    def in_torch(_, name, planes):
        return networks[name](torch.from_numpy(planes[None]))[0].detach().numpy()

    monkeypatch.setattr(inference.Weights, "run", in_torch)
    trained = np.asarray(ss.layers(pixels).labels)
    assert ((trained == 1) != (shipped == 1)).sum() < 0.03 * (trained == 1).sum()
    assert (trained == shipped).mean() > 0.995


@pytest.fixture
def own_pages(in_tmp_path):
    sheet = Sheet((400, 500)).text(BLACK, (20, 20, 380, 480))
    files = {"images": sheet.scan(), "truth": sheet.truth == 0, "photos": picture(1, (200, 300))}
    for name, pixels in files.items():
        (in_tmp_path / name).mkdir()
        Image.fromarray(pixels).save(in_tmp_path / name / "a.png")
    return sheet


@pytest.mark.slow
def test_weights_from_ones_own_pages_are_used_and_recorded(own_pages, monkeypatch):
    before = ss.layers("images/a.png")
    done = CliRunner().invoke(main, [".", "weights", "--photographs", "photos", "--rounds", "3"])
    assert done.exit_code == 0, done.output
    monkeypatch.setenv("STREAMSEG_WEIGHTS", "weights")
    after = ss.layers("images/a.png")
    assert after.as_json()["weights"] != before.as_json()["weights"]
    assert np.mean(np.asarray(after.labels) == own_pages.truth) > 0.97


def test_a_page_without_truth_is_named(own_pages):
    shutil.copy("images/a.png", "images/b.png")
    done = CliRunner().invoke(main, [".", "weights", "--photographs", "photos"])
    assert (done.exit_code, "b.png has no file" in done.output) == (1, True)


@pytest.mark.parametrize(("content", "message"), [(None, "cannot read"), (b"x", "cannot load")])
def test_broken_weights_are_refused(content, message, tmp_path, monkeypatch):
    for network in inference.NETWORKS if content else ():
        inference.file_of(tmp_path, network).write_bytes(content)
    monkeypatch.setenv("STREAMSEG_WEIGHTS", str(tmp_path))
    with pytest.raises(ss.InputError, match=f"{message} the weights"):
        ss.layers(hard_page("pencil")[0])
