"""Trained networks as the ONNX files that `layers` loads."""

from __future__ import annotations

import copy
import logging
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from onnxruntime import quantization
from torch import Tensor, nn

from streamseg.documents.features import FEATURES
from streamseg.documents.inference import LAYOUT, STROKES, file_of
from streamseg.documents.layout import LAYOUT_FEATURES
from streamseg.training.networks import Convolution


class _Calibration(quantization.CalibrationDataReader):
    def __init__(self, batches: Sequence[Tensor]) -> None:
        self._batches = iter(batches)

    def get_next(self) -> dict[str, np.ndarray] | None:
        batch = next(self._batches, None)
        return None if batch is None else {"planes": batch.float().contiguous().numpy()}


def export(strokes: nn.Module, layout: nn.Module, batches: Sequence[Tensor], folder: Path) -> None:
    """The stroke network sees every pixel, so it runs in 8 bits, calibrated on `batches`."""
    _export(layout, LAYOUT_FEATURES, file_of(folder, LAYOUT))
    with tempfile.TemporaryDirectory() as scratch:
        _export(strokes, FEATURES, floats := file_of(Path(scratch), STROKES))
        logging.disable(logging.WARNING)  # It advises the folding that is already done.
        try:
            quantization.quantize_static(
                floats,
                file_of(folder, STROKES),
                _Calibration(batches),
                per_channel=True,
                reduce_range=True,  # Processors without VNNI would overflow on full 8-bit weights.
                activation_type=quantization.QuantType.QUInt8,
                # Their sum is each pixel's logit, which 8 bits would round too coarsely.
                nodes_to_exclude=["/Slice", "/Mul", "/Add_1"],
                extra_options={"CalibMovingAverage": True, "CalibMovingAverageConstant": 0.1},
            )
        finally:
            logging.disable(logging.NOTSET)


def _export(network: nn.Module, channels: int, path: Path) -> None:
    network = copy.deepcopy(network).eval()
    for name, module in list(network.named_modules()):
        if isinstance(module, Convolution):
            network.set_submodule(name, module.folded())
    with warnings.catch_warnings(action="ignore"):  # The newer exporter needs a further package.
        torch.onnx.export(
            network,
            (torch.zeros(1, channels, 64, 64),),
            path,
            input_names=["planes"],
            dynamic_axes={"planes": {0: "images", 2: "rows", 3: "columns"}},
            opset_version=17,
            dynamo=False,
        )
