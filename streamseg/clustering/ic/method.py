"""Incremental clustering: Dao Nam Anh, IJCA 111(12), 2015."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import msgspec
import numpy as np

from streamseg.engine.plan import Demand
from streamseg.engine.planes import LABELS
from streamseg.engine.tile_pass import Images, Tile, TilePass
from streamseg.errors import InputError, UsageError
from streamseg.parameters import parameter
from streamseg.readers import Header, Source
from streamseg.segmenter import Class, Level, Method, Model, Outcome, colour_of, label_dtype
from streamseg.store.checkpoints import Totals

if TYPE_CHECKING:
    from streamseg.clustering.ic.state import State

MOST_TAPS = 16384  # values in a frame; the kernel's fixed point has room for no more


class Cluster(Class, frozen=True, kw_only=True):
    count: Annotated[int, msgspec.Meta(ge=1, le=1 << 46)]
    frame: tuple[
        tuple[tuple[Level, ...], ...], ...
    ]  # the representative: rows × columns × channels


class ICModel(Model, frozen=True, kw_only=True):
    classes: Annotated[tuple[Cluster, ...], msgspec.Meta(min_length=1, max_length=65535)]

    def __post_init__(self) -> None:
        side = self.method.frame
        for number, cluster in enumerate(self.classes):
            rows = [[len(pixel) for pixel in row] for row in cluster.frame]
            if rows != [[self.channels] * side] * side:
                raise ValueError(
                    f"`classes[{number}].frame` must be {side} × {side} × {self.channels} numbers"
                )

    @property
    def halo(self) -> int:
        return int(self.method.frame) // 2

    @property
    def known_colours(self) -> np.ndarray:
        return np.array([cluster.frame[self.halo][self.halo] for cluster in self.classes])

    def demand(self, header: Header) -> Demand:
        return self.method.labelling_demand(header, len(self.classes))

    def labeller(self) -> Callable[[Tile], np.ndarray]:
        from streamseg.clustering.ic.state import State

        return partial(_assign, State.of(self, len(self.classes)), self.labels)


@dataclass(frozen=True)
class IC(Method):
    """Incremental clustering, in one pass over the image."""

    name: ClassVar[str] = "ic"
    model_type: ClassVar[type[Model]] = ICModel
    depth_kernel_sets: ClassVar[int] = 2

    frame: int = parameter(3, "Side of the frame around a pixel (τ); odd", least=1, most=63)
    sigma: float = parameter(3.0, "Spread of the weights in a frame", least=0.01, most=1e6)
    threshold: float = parameter(40.0, "Distance that founds a cluster (λ), 0–255", least=0)
    max_clusters: int = parameter(5, "The most clusters to found", least=1, most=65535)
    relabel: bool = parameter(False, "Label again from the final state, in a second pass")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.frame % 2 == 0:
            raise UsageError(f"frame must be odd, not {self.frame}")

    def check(self, source: Source) -> None:
        (height, width), channels = source.header.shape, source.header.channels
        if min(height, width) < self.frame:
            raise InputError(
                f"{source.name} is too small: {width} × {height} pixels hold no whole frame of "
                f"{self.frame} × {self.frame}"
            )
        if self.frame**2 * channels > MOST_TAPS:
            raise UsageError(
                f"{source.name}: a frame of {self.frame} × {self.frame} × {channels} channels is "
                f"past the limit of {MOST_TAPS} values"
            )

    def labelling_demand(self, header: Header, clusters: int) -> Demand:
        taps = self.frame**2 * header.channels
        return Demand(
            halo=self.frame // 2,
            pixel_bytes=3 * header.channels + 8 + 48 * header.masked,
            worker_bytes=taps * (256 + 2 * clusters),
            shared_bytes=160 * taps * (clusters + 8),  # the state, and the model as Python floats
            label_bytes=label_dtype(clusters).itemsize,
        )

    def demand(self, header: Header) -> Demand:
        labelling = self.labelling_demand(header, self.max_clusters)
        # Pixels beside invalid ones are read again, since they are not known in advance.
        return labelling.but(ordered=True, passes=int(self.relabel or header.masked))

    def fit(self, images: Images, start: ICModel | None = None) -> ICModel:
        from streamseg.clustering.ic.state import State
        from streamseg.engine.bands import OrderedPass

        state = State.of(start, self.max_clusters, self) if start else State(self, images.channels)

        def stream(tile_pass: TilePass, before: Totals | None) -> Totals:
            if before:
                state.restore(before)
            OrderedPass(tile_pass, state, self.frame // 2, state.dtype, store=False).run(
                "clustering"
            )
            return state.snapshot()

        state.restore(images.fold("clustering", stream))
        return self._model(state, images.name, start.classes if start else ())

    def segment(self, tile_pass: TilePass) -> Outcome:
        from streamseg.clustering.ic.state import State
        from streamseg.engine.bands import OrderedPass

        if self.relabel:
            return super().segment(tile_pass)
        state, halo = State(self, tile_pass.channels), self.frame // 2
        interior = OrderedPass(tile_pass, state, halo, state.dtype, store=True)
        interior.run("clustering")
        model = self._model(state, tile_pass.name, ())

        def finish(tile: Tile) -> np.ndarray:
            labels = interior.drafts.read(tile.box).pixels[..., 0].copy()
            return state.assign_partial(tile, labels)

        frames = tile_pass if tile_pass.header.masked else tile_pass.over(interior.border)
        return Outcome(model, {LABELS: frames.write_labels("border", finish, state.dtype, halo)})

    def _model(self, state: State, name: str, earlier: tuple[Cluster, ...]) -> ICModel:
        """The clusters in the order founded. Those of an earlier model keep what was edited."""
        counts, frames = state.representatives()
        if not len(counts):
            raise InputError(f"{name}: no pixel has a whole frame of valid pixels around it")
        clusters: list[Cluster] = []
        for number, (count, frame) in enumerate(zip(counts.tolist(), frames, strict=True)):
            learned: dict[str, Any] = {"count": count, "frame": _nested(frame.tolist())}
            if number < len(earlier):
                clusters.append(msgspec.structs.replace(earlier[number], **learned))
            else:
                label = max((cluster.label for cluster in clusters), default=-1) + 1
                colour = colour_of(frame[self.frame // 2, self.frame // 2])
                clusters.append(
                    Cluster(label=label, name=f"cluster {label}", colour=colour, **learned)
                )
        return ICModel(method=self, channels=frames.shape[-1], classes=tuple(clusters))


def _assign(state: State, labels: np.ndarray, tile: Tile) -> np.ndarray:
    clusters = state.assign(tile)
    if labels.dtype == clusters.dtype and np.array_equal(labels, np.arange(len(labels))):
        return clusters
    nodata = np.iinfo(labels.dtype).max
    return np.append(labels, nodata).astype(labels.dtype).take(clusters, mode="clip")


def _nested(values: Any) -> Any:
    return tuple(map(_nested, values)) if isinstance(values, list) else values
