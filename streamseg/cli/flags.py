"""Command-line options, made from the parameters that the API declares."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import click

from streamseg.catalogue import load_model
from streamseg.errors import UsageError
from streamseg.parameters import Parameters, flag_of
from streamseg.segmenter import Method, Segmenter

Decorator = Callable[[Any], Any]


def _stack(options: Iterable[Decorator]) -> Decorator:
    options = list(options)

    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _option(field: dataclasses.Field, help: str) -> Decorator:
    """Its value is None unless it is given, so that defaults stay with the API."""
    kind, choices = field.metadata["kind"], field.metadata["choices"]
    settings: dict[str, Any] = {"type": kind, "metavar": field.metadata["metavar"]}
    if choices:
        settings["type"] = click.Choice(choices)
    elif kind is bool:
        settings = {"is_flag": True}
    elif kind is tuple:
        settings["type"] = (float, float)
    elif kind is Path:
        settings |= {"type": str, "metavar": "FILE"}
    return click.option(flag_of(field.name), default=None, help=help, **settings)


def _help(field: dataclasses.Field) -> str:
    default = f"{field.default:g}" if isinstance(field.default, float) else field.default
    shown = field.default is not None and field.metadata["kind"] is not bool
    return f"{field.metadata['help']}  [default: {default}]" if shown else field.metadata["help"]


def _declared(parameters: type[Parameters]) -> list[dataclasses.Field]:
    return [field for field in dataclasses.fields(parameters) if field.metadata]


def options_of(parameters: type[Parameters], but: Sequence[str] = ()) -> Decorator:
    """One option for each parameter, and `--quiet` and `--json`."""
    fields = [field for field in _declared(parameters) if field.name not in but]
    return _stack(
        [
            *(_option(field, _help(field)) for field in fields),
            click.option("--quiet", "-q", is_flag=True, help="Print nothing but errors"),
            click.option("--json", "as_json", is_flag=True, help="Print the result as JSON"),
        ]
    )


def method_options(methods: Sequence[type[Method]], model_help: str | None = None) -> Decorator:
    """`--method` where there is a choice, `--model`, and every parameter of the methods."""
    fields: dict[str, dataclasses.Field] = {}
    users: dict[str, dict[str, list[str]]] = {}  # by parameter, and then by its help
    for method in methods:
        for field in _declared(method):
            fields[field.name] = field
            users.setdefault(field.name, {}).setdefault(_help(field), []).append(method.name)

    def described(name: str) -> str:
        if len(methods) == 1:
            return _help(fields[name])
        return "; ".join(f"{', '.join(names)}: {text}" for text, names in users[name].items())

    choice = click.Choice([method.name for method in methods])
    chooser = click.option("--method", type=choice, help=f"[default: {methods[0].name}]")
    model_help = model_help or "Label with a saved model, and learn nothing"
    model = click.option("--model", metavar="FILE", help=model_help)
    parameters = (_option(field, described(name)) for name, field in fields.items())
    return _stack([*[chooser] * (len(methods) > 1), model, *parameters])


def given(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def take_parameters(methods: Sequence[type[Method]], values: dict[str, Any]) -> dict[str, Any]:
    """Remove the methods' parameters from `values`, and return those that were given."""
    names = {field.name for method in methods for field in _declared(method)}
    return given({name: values.pop(name) for name in sorted(names)})


def build_method(method: type[Method], parameters: dict[str, Any]) -> Method:
    for name in set(parameters) - {field.name for field in _declared(method)}:
        raise UsageError(f"{flag_of(name)} does not apply to --method {method.name}")
    return method(**parameters)


def take_method(methods: Sequence[type[Method]], values: dict[str, Any]) -> Segmenter:
    """Remove what `method_options` added from `values`, and return what it describes."""
    name, path = values.pop("method", None), values.pop("model")
    parameters = take_parameters(methods, values)
    if path is None:
        return build_method(next(m for m in methods if name in (None, m.name)), parameters)
    for parameter in parameters:
        raise UsageError(f"{flag_of(parameter)} does not apply with --model, which learns nothing")
    model = load_model(path)
    if name not in (None, model.method.name):
        raise UsageError(f"{path} is a model of {model.method.name}, not of {name}")
    return model
