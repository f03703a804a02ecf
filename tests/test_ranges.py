"""A range that is found clips nothing, and the run says where it had to choose."""

import numpy as np
import pytest
from drawn_pages import BLACK, Sheet
from numpy.testing import assert_array_equal
from pictures import force_plan, picture, save

import streamseg as ss
from streamseg.manifest import read_rows

DARK = picture(1, (90, 120)) // 5


def test_a_dark_picture_is_the_same_in_16_bits():
    narrow, wide = (ss.segment(p, method=ss.AKM()) for p in (DARK, DARK * np.uint16(257)))
    assert_array_equal(wide.labels, narrow.labels)
    assert (wide.range, wide.flags) == ((0, 65535), narrow.flags)


@pytest.mark.parametrize(
    ("dtype", "ground", "caption", "white"), [("u2", 900, 60000, 65535), ("f4", 0.5, 3, 3)]
)
def test_a_caption_between_the_samples_windows_is_not_clipped(dtype, ground, caption, white):
    pixels = np.full((2400, 2400), ground, dtype)
    pixels[150:170, 150:300], pixels[180:200, 150:300] = caption, caption / 2
    result = ss.segment(pixels, method=ss.AKM())
    assert result.range[1] == white
    assert len({result.labels[row, 200] for row in (160, 190, 250)}) == 3


@pytest.mark.parametrize("seed", range(8))
def test_the_range_holds_every_value_whatever_the_tiles(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    pixels = rng.normal(300, 40, (70, 130)) * 10.0 ** rng.integers(-3, 2)
    pixels = pixels.astype(["f4", "u2", "i4", "f8"][seed % 4])
    low, high = expected = ss.segment(pixels).range
    assert low <= pixels.min() and pixels.max() <= high
    force_plan(monkeypatch, tile=(16, 48), band=16, run=int(rng.integers(1, 4)), workers=2)
    assert ss.segment(pixels).range == expected


def test_a_folder_says_which_pages_were_taken_for_12_bits(in_tmp_path):
    (in_tmp_path / "in").mkdir()
    save("in/a.tif", picture(1, (90, 120)) * np.uint16(16) + np.uint16(3))
    save("in/b.tif", picture(1, (90, 120)) * np.uint16(250))
    ss.segment("in", "out")
    assert ["taken as 12-bit" in row["flags"] for row in read_rows("out")] == [True, False]


@pytest.mark.parametrize("dimmed", [1, 5])
@pytest.mark.parametrize("factor", [1, 4, 16, 257])
def test_layers_does_not_depend_on_the_depth(factor, dimmed):
    pixels = Sheet((200, 300)).text(BLACK, (20, 20, 180, 280)).scan() // dimmed
    assert_array_equal(ss.layers(pixels * np.uint16(factor)).labels, ss.layers(pixels).labels)


@pytest.mark.parametrize("name", [None, "a.zarr"])
def test_an_opaque_fourth_channel_changes_no_ink(name, in_tmp_path):
    pixels = Sheet((200, 300)).text(BLACK, (20, 20, 180, 280)).scan()
    opaque = np.dstack([pixels, np.full(pixels.shape[:2], 255, np.uint8)])
    assert ss.layers(save(name, opaque) if name else opaque).classes == ss.layers(pixels).classes
