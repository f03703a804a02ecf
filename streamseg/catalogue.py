"""Every method by name, and the reading of the models that they save."""

from __future__ import annotations

import dataclasses
import pkgutil
from typing import Any

import msgspec

from streamseg.documents.layers import Layers
from streamseg.locations import Location
from streamseg.segmenter import MODEL_FORMAT, MODEL_VERSION, Method, Model
from streamseg.store import editable

# For `segment`; the first is its default.
CLUSTERING: tuple[type[Method], ...] = tuple(
    pkgutil.resolve_name(f"streamseg.clustering.{name}")
    for name in (
        "ic.method:IC",
        "centres.akm:AKM",
        "centres.baselines:KMeans",
        "centres.baselines:EarlyStop",
        "centres.baselines:MKM",
        "centres.baselines:FCM",
        "centres.baselines:KHM",
        "centres.mixture:EM",
    )
)
METHODS = {method.name: method for method in CLUSTERING} | {Layers.name: Layers}


def load_model(path: Location) -> Model:
    """Read a model that `Model.save` wrote, and that a person may have edited since."""
    return editable.load(path, model_from_json, "a model")


def model_from_json(document: Any) -> Model:
    fields = editable.fields_of(document, MODEL_FORMAT, MODEL_VERSION, "a model")
    name, parameters = fields.get("method"), fields.pop("parameters", None)
    if not isinstance(name, str) or name not in METHODS:
        raise ValueError(f"`method` must be one of {', '.join(METHODS)}, not {name!r}")
    known = [field.name for field in dataclasses.fields(METHODS[name])]
    if not isinstance(parameters, dict) or set(parameters) - set(known):
        raise ValueError(f"`parameters` must be an object with only {', '.join(known)}")
    try:
        method = METHODS[name](**parameters)
    except ValueError as error:
        raise ValueError(f"in `parameters`, {error}") from error
    return msgspec.convert(fields | {"method": method}, method.model_type)
