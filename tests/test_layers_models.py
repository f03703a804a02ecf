"""One set of inks for a collection."""

import json

import numpy as np
import pytest
from drawn_pages import BLACK, BLUE, CREAM, GREEN, RED, Sheet
from hard_pages import hard_page

import streamseg as ss


def written(*inks, paper=CREAM):
    """A scan, and its truth, with less of each ink than of the one before."""
    sheet, top = Sheet((400, 400), paper), 10
    for ink, height in zip(inks, (190, 110, 70), strict=False):
        sheet.text(ink, (top, 20, top + height, 380))
        top += height
    return sheet.scan(), sheet.truth


def names_of(result, truth):
    labels, swatches = np.asarray(result.labels), result.model.swatches
    inks = range(1, truth.max() + 1)
    return [swatches[np.bincount(labels[truth == ink]).argmax()].name for ink in inks]


@pytest.fixture(scope="module")
def model():
    pages = [
        written(BLACK, RED)[0],
        written()[0][..., 0],
        written(BLUE, BLACK, paper=(250,) * 3)[0],
    ]
    return ss.fit(pages, method=ss.Layers())


def test_an_ink_has_one_class_on_every_page(model):
    assert [layer.name for layer in model.classes] == ["paper", "black", "red", "blue"]
    pixels, truth = written(RED, BLUE, BLACK, paper=(205, 190, 160))
    result = ss.layers(pixels, method=model)
    assert names_of(result, truth) == ["red", "blue", "black"]
    assert (result.model, result.flags) == (model, ())
    pixels, truth = written(BLACK)
    assert names_of(ss.layers(pixels[..., 1], method=model), truth) == ["black"]


def test_a_dot_of_a_known_ink_gets_its_class(model):
    sheet = Sheet((300, 400)).text(BLACK, (20, 20, 200, 380)).solid(RED, (250, 200, 255, 205))
    assert ss.layers(sheet.scan(), method=model).labels[252, 202] == 2


def test_an_unseen_ink_is_flagged_and_a_continued_fit_adds_it(model):
    pixels, truth = written(GREEN, BLACK)
    result = ss.layers(pixels, method=model)
    assert (names_of(result, truth), result.flags) == (["green", "black"], ("unseen colour",))
    assert result.model.classes[:4] == model.classes
    more = ss.fit([pixels], method=model)
    assert list(more.swatches.items())[:4] == list(model.swatches.items())
    result = ss.layers(pixels, method=more)
    assert (names_of(result, truth), result.flags) == (["green", "black"], ())


def test_a_saved_model_repeats_its_page(tmp_path):
    pixels, _ = written(BLACK, RED, BLUE)
    first = ss.layers(pixels, save_model=tmp_path / "m.json")
    again = ss.layers(pixels, method=ss.load_model(tmp_path / "m.json"))
    np.testing.assert_array_equal(again.labels, first.labels)


def test_editing_the_model_merges_drops_and_is_checked(model, tmp_path):
    document, path = model.as_json(), tmp_path / "m.json"
    document["classes"][2]["label"], document["classes"][3]["label"] = 1, 0
    path.write_text(json.dumps(document))
    pixels, truth = written(RED, BLUE, BLACK)
    result = ss.layers(pixels, method=ss.load_model(path))
    assert names_of(result, truth) == ["black", "paper", "black"]
    for field, value in [("label", 255), ("hue", [2, 0]), ("hue", None)]:
        document = model.as_json()
        document["classes"][1][field] = value
        path.write_text(json.dumps(document))
        with pytest.raises(ss.InputError, match=rf"classes\[1\]\.{field}"):
            ss.load_model(path)


def test_a_fill_has_one_label_with_a_model_and_without(model, tmp_path):
    pixels, _ = hard_page("red panel")
    alone, modelled = ss.layers(pixels), ss.layers(pixels, method=model)
    assert alone.classes[-1][:2] == modelled.classes[-1][:2] == (241, "red fill")
    assert modelled.flags == ()
    ss.fit([pixels], tmp_path / "m.json", method=model)
    kinds = [layer["kind"] for layer in json.loads((tmp_path / "m.json").read_text())["classes"]]
    assert kinds == ["paper", "ink", "ink", "ink", "fill"]


def test_models_that_cannot_serve_are_refused():
    pixels, _ = written(BLACK)
    with pytest.raises(ss.UsageError, match="not of ic"):
        ss.layers(pixels, method=ss.fit(pixels))
    with pytest.raises(ss.InputError, match="model has none"):
        ss.layers(pixels, method=ss.fit(written()[0], method=ss.Layers()))
