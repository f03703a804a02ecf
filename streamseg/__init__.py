"""Segment images far larger than memory, and split scans into paper and inks."""

from streamseg.api import (
    clean,
    evaluate,
    fit,
    info,
    layers,
    pdf,
    regions,
    report,
    segment,
    trace,
    view,
)
from streamseg.catalogue import load_model
from streamseg.clustering.centres.akm import AKM
from streamseg.clustering.centres.baselines import FCM, KHM, MKM, EarlyStop, KMeans
from streamseg.clustering.centres.mixture import EM
from streamseg.clustering.ic.method import IC
from streamseg.documents.layers import Layers
from streamseg.errors import BudgetError, InputError, OutputError, StreamsegError, UsageError
from streamseg.result import Result
from streamseg.segmenter import Model
from streamseg.version import __version__

__all__ = [
    "AKM",
    "EM",
    "FCM",
    "IC",
    "KHM",
    "MKM",
    "BudgetError",
    "EarlyStop",
    "InputError",
    "KMeans",
    "Layers",
    "Model",
    "OutputError",
    "Result",
    "StreamsegError",
    "UsageError",
    "__version__",
    "clean",
    "evaluate",
    "fit",
    "info",
    "layers",
    "load_model",
    "pdf",
    "regions",
    "report",
    "segment",
    "trace",
    "view",
]
