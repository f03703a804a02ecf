"""A fit looks at small pages side by side, and learns what it would from one after another."""

import threading

import pytest
from pictures import picture, save

import streamseg as ss
from streamseg.jobs import collection
from streamseg.readers.tiff.cells import CellSource


@pytest.fixture
def pages(tmp_path, monkeypatch):
    """The fourth counts as large."""
    monkeypatch.setattr(collection, "PAGE_PIXELS", 20_000)
    shapes = [(90, 80), (70, 120), (90, 80), (150, 160), (60, 60), (90, 80), (100, 90)]
    return [save(tmp_path / f"{n}.tif", picture(n, shape)) for n, shape in enumerate(shapes)]


def on_read(monkeypatch, act):
    read = CellSource.read
    monkeypatch.setattr(CellSource, "read", lambda page, box: act(page.name) or read(page, box))


@pytest.mark.parametrize("method", [ss.AKM(), ss.KMeans(), ss.Layers()], ids=lambda m: m.name)
def test_two_pages_are_read_at_once_and_the_model_is_the_same(method, pages, monkeypatch):
    expected = ss.fit(pages, None, method, workers=1)
    both, meeting, threads = threading.Barrier(2), {str(pages[0]), str(pages[1])}, {}

    def meet(name):
        threads[name] = threading.current_thread()
        if name in meeting:
            meeting.remove(name)
            both.wait(60)

    on_read(monkeypatch, meet)
    assert ss.fit(pages, None, method, workers=2, memory="2GB") == expected
    assert threads[str(pages[3])] is threading.main_thread()


def test_a_fit_goes_on_after_the_pages_that_it_has_done(pages, tmp_path, monkeypatch):
    expected, read = ss.fit(pages, None, ss.AKM(), workers=1), set()

    def fail(name):
        if name == str(pages[5]):
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        on_read(patch, fail)
        ss.fit(pages, tmp_path / "model.json", ss.AKM(), workers=2)
    on_read(monkeypatch, read.add)
    assert ss.fit(pages, tmp_path / "model.json", ss.AKM(), workers=2) == expected
    assert read <= set(map(str, pages[4:]))


def test_a_damaged_page_among_others_is_named(pages, tmp_path):
    content = save(pages[1], picture(1, (70, 120)), compression="zlib").read_bytes()
    pages[1].write_bytes(content[:2000] + bytes(100) + content[2100:])
    with pytest.raises(ss.InputError, match=r"1\.tif: cannot read"):
        ss.fit(pages, tmp_path / "model.json", ss.AKM(), workers=2)
    assert sorted(tmp_path.iterdir()) == pages
