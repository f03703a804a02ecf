"""ICC profiles, against the sRGB curve and against Pillow's colour management."""

import io
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from drawn_pages import BLACK, RED, Sheet
from numpy.testing import assert_array_equal
from PIL import Image, ImageCms
from source_files import encoded, picture, pixels_of, read_all

import streamseg as ss

pytestmark = pytest.mark.usefixtures("in_tmp_path")
RGB, D65 = picture(), (0.3127, 0.329, 1)
SRGB = imagecodecs.cms_profile("srgb")
LINEAR = imagecodecs.cms_profile(
    "rgb", whitepoint=D65, primaries=(0.64, 0.33, 1, 0.3, 0.6, 1, 0.15, 0.06, 1), gamma=1.0
)
ADOBE = imagecodecs.cms_profile("adobergb")


def linear(pixels):
    shares = pixels / 255
    return np.where(shares <= 0.04045, shares / 12.92, ((shares + 0.055) / 1.055) ** 2.4)


@pytest.mark.parametrize("is_grey", [False, True])
@pytest.mark.parametrize(("dtype", "white"), [("u2", 65535), ("f4", 1)])
def test_linear_data_is_shown_as_its_srgb_copy(is_grey, dtype, white):
    pixels = np.random.default_rng(0).integers(0, 256, (60, 80, 1 if is_grey else 3), np.uint8)
    stored = (linear(pixels) * white + 0.5 * (white > 1)).astype(dtype).squeeze()
    profile = imagecodecs.cms_profile("gray", gamma=1.0) if is_grey else LINEAR
    tifffile.imwrite("a.tif", stored, iccprofile=profile, photometric=1 if is_grey else 2)
    assert np.abs(pixels_of("a.tif") * (255 / white) - pixels).max() < 0.5


def test_a_linear_master_gives_the_layers_of_its_srgb_copy():
    pixels = Sheet((300, 400)).text(BLACK, (20, 20, 200, 380)).text(RED, (220, 20, 290, 380)).scan()
    tifffile.imwrite("a.tif", np.rint(linear(pixels) * 65535).astype("u2"), iccprofile=LINEAR)
    assert_array_equal(ss.layers("a.tif").labels, ss.layers(pixels).labels)


@pytest.mark.parametrize(
    ("format", "mode"),
    [*((f, "RGB") for f in ("TIFF", "PNG", "JPEG", "WEBP", "AVIF")), ("PNG", "P")],
)
def test_every_format_applies_its_profile(format, mode):
    content = encoded(RGB, format, mode, icc_profile=ADOBE + bytes(70_000))  # JPEG cuts it up.
    Path("a").write_bytes(content)
    image = Image.open(io.BytesIO(content))
    expected = ImageCms.profileToProfile(image.convert("RGB"), io.BytesIO(ADOBE), io.BytesIO(SRGB))
    for ours in (pixels_of("a"), pixels_of(image)):
        difference = np.abs(ours.astype(int) - expected)
        assert difference.mean() < 0.5 < 5 < np.abs(ours.astype(int) - RGB).mean()


def test_jpeg_2000_applies_its_profile():
    content = encoded(RGB, "JPEG2000")
    header, colr = content.index(b"jp2h") - 4, content.index(b"colr") - 4
    box = (11 + len(ADOBE)).to_bytes(4) + b"colr\2\0\0" + ADOBE
    length = (int.from_bytes(content[header : header + 4]) + len(box) - 15).to_bytes(4)
    Path("a").write_bytes(
        content[:header] + length + content[header + 4 : colr] + box + content[colr + 15 :]
    )
    tifffile.imwrite("b.tif", RGB, iccprofile=ADOBE)
    assert_array_equal(pixels_of("a"), pixels_of("b.tif"))


@pytest.mark.parametrize(
    "profile",
    [SRGB, ADOBE[:200], imagecodecs.cms_profile("gray", gamma=1.0)],
    ids=["sRGB", "broken", "grey"],
)
def test_a_profile_that_changes_nothing_costs_nothing(profile):
    tifffile.imwrite("a.tif", RGB, iccprofile=profile)
    tifffile.imwrite("b.tif", RGB)
    header, patch = read_all("a.tif")
    assert header == read_all("b.tif")[0]
    assert_array_equal(patch.pixels, RGB)
