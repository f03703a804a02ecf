"""The preview, and a result in a notebook."""

from pathlib import Path

import imagecodecs
import numpy as np
import pytest
from pictures import force_plan, picture, save
from reported import AWKWARD, AWKWARD_SHOWN, COLOURS, Page, stripes, stripes_model

import streamseg as ss
from streamseg import cli

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def halves(pixels, **options):
    ss.segment(pixels, preview="p.png", overwrite=True, **{"method": ss.AKM()} | options)
    both = imagecodecs.imread("p.png")
    side = (both.shape[1] - 8) // 2
    return both[:, :side], both[:, -side:]


def test_a_small_image_is_shown_as_it_is_beside_its_classes():
    pixels = COLOURS[stripes()] + np.random.default_rng(0).integers(0, 3, (300, 400, 1), np.uint8)
    before, after = halves(pixels, method=stripes_model())
    assert np.array_equal(before, pixels)
    assert np.array_equal(after, COLOURS[stripes()])


@pytest.mark.parametrize("tile", [(512, 512), (16, 512)])
def test_a_large_image_is_averaged_whatever_the_tiles(tile, monkeypatch):
    pixels, model = picture(3, (1700, 1001)), stripes_model()
    force_plan(monkeypatch, tile=tile)
    padded = np.pad(pixels, ((0, 1), (0, 1), (0, 0)), "edge")
    means = padded.reshape(567, 3, 334, 3, 3).mean(axis=(1, 3))
    assert np.array_equal(halves(pixels, method=model)[0], means.round())


@pytest.mark.parametrize("channels", [1, 2, 5])
def test_any_type_and_channels_are_shown_in_levels(channels):
    pixels = np.repeat(stripes()[..., None] / np.float32(2), channels, axis=2)
    pixels[:10] = np.nan
    for half in halves(pixels):
        assert (half[:10] == 255).all()
        assert np.abs(half[10:] - 127.5 * stripes()[10:, :, None]).max() <= 1


def test_layers_writes_one_too_and_a_long_strip_is_stacked():
    save("in.tif", COLOURS[stripes((100, 700))])
    assert cli.run(["layers", "in.tif", "out.tif", "--preview", "p.png"]) == 0
    assert imagecodecs.imread("p.png").shape == (208, 700, 3)


@pytest.mark.parametrize(
    ("name", "cause"),
    [("p.jpg", ".png"), ("old.png", "exists"), ("in.png", "change"), ("out.png", "two outputs")],
)
def test_a_wrong_preview_is_refused_before_the_work(name, cause, capsys):
    imagecodecs.imwrite("in.png", COLOURS[stripes()])
    Path("old.png").touch()
    assert cli.run(["segment", "in.png", "out.png", "--preview", name]) == 2
    assert cause in capsys.readouterr().err
    assert sorted(path.name for path in Path().iterdir()) == ["in.png", "old.png"]


def test_a_result_shows_itself_in_a_notebook():
    result = ss.segment(COLOURS[stripes()], method=stripes_model(AWKWARD))
    page = Page(html=result._repr_html_())
    (shown,) = page.pictures
    assert np.array_equal(shown, COLOURS[stripes()])
    assert AWKWARD_SHOWN in page.text and "33.50%" in page.text
