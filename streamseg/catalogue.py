"""Every method by name, and the reading of the models that they save."""

from __future__ import annotations

import dataclasses
import json
import os
import pkgutil
from pathlib import Path
from typing import Any

import msgspec

from streamseg.documents.layers import Layers
from streamseg.errors import InputError
from streamseg.locations import Location
from streamseg.segmenter import MODEL_FORMAT, MODEL_VERSION, Method, Model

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
MOST_MODEL_BYTES = 64 << 20


def load_model(path: Location) -> Model:
    """Read a model that `Model.save` wrote, and that a person may have edited since."""
    try:
        if os.path.getsize(path) > MOST_MODEL_BYTES:
            raise ValueError("too large to be a model")
        return model_from_json(json.loads(Path(path).read_bytes(), object_pairs_hook=_no_repeats))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON in UTF-8: {error}") from error
    except (ValueError, msgspec.ValidationError) as error:
        raise InputError(f"{path}: {str(error).replace('`$.', '`')}") from error


def model_from_json(document: Any) -> Model:
    if not isinstance(document, dict) or document.get("format") != MODEL_FORMAT:
        raise ValueError(f'not a model: `format` must be "{MODEL_FORMAT}"')
    fields = {key: value for key, value in document.items() if key != "format"}
    if (version := fields.pop("version", None)) != MODEL_VERSION:
        raise ValueError(f"`version` is {version!r}, but this streamseg reads {MODEL_VERSION}")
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


def _no_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    keys = [key for key, _ in pairs]
    if len(set(keys)) < len(keys):
        raise ValueError(f"`{max(keys, key=keys.count)}` is given twice in one object")
    return dict(pairs)
