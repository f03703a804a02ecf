"""Parameters, declared once: Python checks them, and the command line is built from them."""

from __future__ import annotations

import dataclasses
import math
import numbers
from collections.abc import Sequence
from typing import Any, Self

from streamseg.errors import UsageError


def parameter(
    default: Any,
    help: str,
    *,
    kind: type | None = None,
    least: float = -math.inf,
    most: float = math.inf,
    choices: Sequence[str] = (),
    metavar: str | None = None,
    **more: Any,
) -> Any:
    """A dataclass field. `kind` is needed where the default is None."""
    described = {"help": help, "kind": kind or type(default), "metavar": metavar}
    limits = {"least": least, "most": most, "choices": choices}
    return dataclasses.field(default=default, metadata=described | limits | more)


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


@dataclasses.dataclass(frozen=True)
class Parameters:
    """Frozen values, each checked against its declaration."""

    @classmethod
    def of(cls, given: dict[str, Any]) -> Self:
        """From keyword arguments, whose names a user may have mistaken."""
        known = [field.name for field in dataclasses.fields(cls)]
        for name in given.keys() - known:
            raise UsageError(
                f"there is no option {name}, only {', '.join(known)}; "
                "a method takes its own parameters, as in method=IC(max_clusters=3)"
            )
        return cls(**given)

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if field.metadata and not (value is None and field.default is None):
                object.__setattr__(self, field.name, _checked(field.name, value, **field.metadata))


def _checked(
    name: str, value: Any, kind: type, least: float, most: float, choices: Sequence[str], **_: Any
) -> Any:
    if choices and value not in choices:
        raise UsageError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
    if kind is bool and value not in (True, False):
        raise UsageError(f"{name} must be true or false, not {value!r}")
    if kind not in (int, float):
        return value
    is_number = isinstance(value, numbers.Integral if kind is int else numbers.Real)
    if not is_number or isinstance(value, bool) or not least <= value <= most or math.isinf(value):
        noun = "a whole number" if kind is int else "a number"
        span = f"from {least:g} to {most:g}" if most < math.inf else f"of at least {least:g}"
        raise UsageError(f"{name} must be {noun} {span}, not {value!r}")
    return kind(value)
