"""Planes feed the writers in the run's own pass, and a new reader or writer is one line."""

import dataclasses
import sys
import types
from pathlib import Path

import numpy as np
import pytest
from pictures import force_plan, picture, save

import streamseg as ss
from streamseg import options
from streamseg.engine.planes import Plane
from streamseg.engine.resources import Resources
from streamseg.geometry import Box
from streamseg.jobs.labelling import Pipeline
from streamseg.readers import registry
from streamseg.readers.arrays import ArraySource
from streamseg.readers.tiff.cells import CellSource
from streamseg.store.outputs import holding
from streamseg.writers.base import Writer

pytestmark = pytest.mark.usefixtures("in_tmp_path")
PIXELS = picture(1, (203, 301))


def sampled(patch):
    return patch.pixels[::4, ::4, :2] / np.float32(2)


class SampleWriter(Writer):
    def planes(self, header):
        return [Plane("sampled", np.float32, channels=2, scale=4, of_pixels=sampled)]

    def files(self, made):
        plane = made.planes["sampled"]
        return {self.location: holding(plane.read(Box.of(plane.header.shape)).pixels.tobytes())}


@dataclasses.dataclass(frozen=True, kw_only=True)
class WithSample(options.Labelling):
    sample: str | None = options.output("sample:SampleWriter", "Also write a sample")


@pytest.mark.parametrize("method", [ss.IC(), ss.IC(relabel=True), ss.AKM(), ss.Layers()], ids=repr)
def test_a_plane_of_any_type_and_scale_costs_no_further_read(method, monkeypatch):
    monkeypatch.setitem(sys.modules, "streamseg.writers.sample", sys.modules[__name__])
    if method.name != "layers":
        force_plan(monkeypatch, tile=(32, 48), band=64, run=2, workers=2)
    force_plan(monkeypatch, cache_bytes=0, spool=None)
    image, areas, read = save("in.tif", PIXELS, tile=(16, 16)), [], CellSource.read
    monkeypatch.setattr(CellSource, "read", lambda s, box: areas.append(box.area) or read(s, box))
    ss.segment(image, method=method)
    alone, _ = sum(areas), areas.clear()
    Pipeline(method, WithSample(sample="s.raw", preview="p.png"), Resources(10**9, 2)).run(
        image, None
    )
    assert Path("s.raw").read_bytes() == (PIXELS[::4, ::4, :2] / np.float32(2)).tobytes()
    assert sum(areas) == alone


def test_a_reader_is_a_module_and_a_line(monkeypatch):
    def open_image(file):
        source = ArraySource(np.load(file.local_path), None, None)
        source.name, source.file = file.name, file
        return source

    monkeypatch.setitem(sys.modules, "npy", types.SimpleNamespace(open_image=open_image))
    known = [*registry.FORMATS, registry.Format("NPY", "npy", rb"\x93NUMPY", "npy")]
    monkeypatch.setattr(registry, "FORMATS", known)
    Path("in").mkdir()
    np.save("in/a.npy", PIXELS)
    assert ss.segment("in", "out").done == 1
    assert np.array_equal(ss.segment("in/a.npy").labels, ss.segment(PIXELS).labels)


def test_no_function_shadows_a_module():
    package = Path(ss.__file__).parent
    assert not set(ss.__all__) & {
        path.stem for path in package.iterdir() if path.stem != "__pycache__"
    }
