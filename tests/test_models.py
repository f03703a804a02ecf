"""Model files: saving, loading and editing by hand."""

import json

import numpy as np
import plain
import pytest
import tifffile
from pictures import picture

import streamseg as ss

PIXELS = picture(1, (80, 90))
# As the first release writes them. They must open in every later one.
VERSION_1 = {
    "ic": {
        "parameters": {
            "frame": 1,
            "sigma": 3,
            "threshold": 40,
            "max_clusters": 5,
            "relabel": False,
        },
        "classes": [{"count": 2, "frame": [[[10.5]]]}, {"count": 1, "frame": [[[200]]]}],
    },
    "akm": {
        "parameters": {"frame": 10, "gap": 25, "merge": "gap"},
        "classes": [{"centre": [10.5]}, {"centre": [200]}],
    },
}


def edited(tmp_path, edit, method=None):
    path = tmp_path / "model.json"
    document = ss.fit(PIXELS, method=method or ss.IC()).as_json()
    document = json.loads(json.dumps(document))
    edit(document)
    path.write_text(json.dumps(document, ensure_ascii=False), encoding="utf-8-sig")
    return ss.load_model(path)


@pytest.mark.parametrize("method", [ss.IC(relabel=True), ss.AKM()], ids=repr)
def test_a_saved_model_gives_the_labels_of_its_run(method, tmp_path):
    result = ss.segment(PIXELS, method=method, save_model=tmp_path / "model.json")
    model = ss.load_model(tmp_path / "model.json")
    assert model == result.model
    np.testing.assert_array_equal(ss.segment(PIXELS, method=model).labels, result.labels)
    with pytest.raises(AttributeError):
        model.channels = 1


def test_a_model_learns_nothing_from_another_image():
    model, other = ss.fit(PIXELS, method=ss.AKM()), picture(2, (50, 60))
    expected = plain.nearest_centre(other, model.centres)
    np.testing.assert_array_equal(ss.segment(other, method=model).labels, expected)
    with pytest.raises(ss.InputError, match="1 channel, but the model was learned from 3"):
        ss.segment(other[..., 0], method=model)


def test_a_model_keeps_a_range_that_it_was_given_and_no_other():
    bright, dark = PIXELS * np.uint16(16), PIXELS * np.uint16(2)
    model = ss.fit(bright, method=ss.AKM(), range=(0, 4095))
    expected = plain.nearest_centre(dark * (255 / 4095), model.centres)
    np.testing.assert_array_equal(ss.segment(dark, method=model).labels, expected)

    model = ss.fit(dark, method=ss.AKM())
    expected = plain.nearest_centre(bright * (255 / 4095), model.centres)
    np.testing.assert_array_equal(ss.segment(bright, method=model).labels, expected)


def test_a_declared_depth_is_above_the_range_that_a_model_found(tmp_path):
    twelve = np.rint(PIXELS[..., 0] * (4095 / 255)).astype(np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", twelve, extratags=[(281, "H", 1, 4095)])
    model = ss.fit(PIXELS[..., 0] * np.uint16(257), method=ss.AKM())
    expected = plain.nearest_centre(twelve[..., None] * (255 / 4095), model.centres)
    np.testing.assert_array_equal(ss.segment(tmp_path / "a.tif", method=model).labels, expected)


@pytest.mark.parametrize("method", VERSION_1)
def test_version_1_opens(method, tmp_path):
    document = {"format": "streamseg-model", "version": 1, "method": method, "channels": 1}
    document |= VERSION_1[method] | {"range": {"dtype": "uint8", "black": 0, "white": 255}}
    for label, entry in enumerate(document["classes"]):
        entry |= {"label": label, "name": "ink", "colour": "#102030"}
    (tmp_path / "m.json").write_text(json.dumps(document))
    result = ss.segment(
        np.array([[0, 105, 106]], np.uint8), method=ss.load_model(tmp_path / "m.json")
    )
    assert np.asarray(result.labels).tolist() == [[0, 0, 1]]


@pytest.mark.parametrize("method", [ss.IC(relabel=True), ss.AKM()], ids=repr)
@pytest.mark.parametrize("label", [0, 7, 300])
def test_classes_can_be_renamed_recoloured_and_merged(method, label, tmp_path):
    def edit(document):
        document["classes"][0] |= {"label": label, "name": "Gewässer", "colour": "#0000FF"}
        document["classes"][2]["label"] = label

    before = np.asarray(ss.segment(PIXELS, method=method).labels).astype(int)
    result = ss.segment(PIXELS, tmp_path / "out.tif", edited(tmp_path, edit, method))
    merged = np.isin(before, (0, 2))
    np.testing.assert_array_equal(result.labels, np.where(merged, label, before))
    assert (label, "Gewässer", "#0000FF", merged.sum()) in [c[:4] for c in result.classes]


@pytest.mark.parametrize(
    ("edit", "named"),
    [
        (lambda d: d["classes"][1].update(colour="blue"), r"classes\[1\].colour"),
        (lambda d: d["classes"][1].update(color="#000000"), "`color`"),
        (lambda d: d["classes"][0].update(label=-1), r"classes\[0\].label"),
        (lambda d: d["classes"][0].pop("name"), "`name`"),
        (lambda d: d["classes"][2]["frame"].pop(), r"classes\[2\].frame"),
        (lambda d: d["classes"].clear(), "classes"),
        (lambda d: d["parameters"].update(frame=4), "frame must be odd"),
        (lambda d: d.update(version=2), "`version`"),
        (lambda d: d.update(method="other"), "`method`"),
        (lambda d: d["range"].update(white=0), "range"),
    ],
)
def test_a_mistake_is_named(edit, named, tmp_path):
    with pytest.raises(ss.InputError, match=rf"model\.json: .*{named}"):
        edited(tmp_path, edit)
