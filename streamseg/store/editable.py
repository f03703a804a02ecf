"""JSON files that people may edit: models and hints."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from typing import Any, TypeVar

import msgspec

from streamseg.errors import InputError
from streamseg.locations import Location
from streamseg.store.paths import StorePath

T = TypeVar("T")
MOST_BYTES = 64 << 20


def load(location: Location, convert: Callable[[Any], T], noun: str) -> T:
    """What `convert` makes of a file that should be `noun`, such as "a model"."""
    name = os.fspath(location)
    try:
        path = StorePath.at(name)
        if path.files.size(path.path) > MOST_BYTES:
            raise ValueError(f"too large to be {noun}")
        content = path.content()
    except (OSError, ValueError, ImportError) as error:
        raise InputError(f"{name}: {getattr(error, 'strerror', None) or error}") from error
    return parse(content, convert, name)


def parse(content: Any, convert: Callable[[Any], T], name: str) -> T:
    """`content` is JSON in bytes, or already decoded. An error names the field that is wrong."""
    try:
        if isinstance(content, bytes):
            content = json.loads(content, object_pairs_hook=_no_repeats)
        return convert(content)
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{name}: not valid JSON in UTF-8: {error}") from error
    except (ValueError, msgspec.ValidationError) as error:
        raise InputError(f"{name}: {str(error).replace('`$.', '`')}") from error


def fields_of(document: Any, format: str, version: int, noun: str) -> dict[str, Any]:
    """All but `format` and `version`, which must be these."""
    if not isinstance(document, dict) or document.get("format") != format:
        raise ValueError(f'not {noun}: `format` must be "{format}"')
    if (found := document.get("version")) != version:
        raise ValueError(f"`version` is {found!r}, but this streamseg reads {version}")
    return {key: value for key, value in document.items() if key not in ("format", "version")}


def readable(value: Any, indent: str = "") -> str:
    """Indented JSON in which a row of numbers keeps to one line."""
    inner = indent + "  "
    if isinstance(value, dict) and value:
        lines = [f"{inner}{json.dumps(k)}: {readable(item, inner)}" for k, item in value.items()]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list | tuple) and value and isinstance(value[0], dict | list | tuple):
        lines = [inner + readable(item, inner) for item in value]
        return "[\n" + ",\n".join(lines) + f"\n{indent}]"
    return json.dumps(value, ensure_ascii=False)


def _no_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    keys = [key for key, _ in pairs]
    if len(set(keys)) < len(keys):
        raise ValueError(f"`{max(keys, key=keys.count)}` is given twice in one object")
    return dict(pairs)
