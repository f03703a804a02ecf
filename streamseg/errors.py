"""The errors that users see. Each message is one line that names the subject and the cause."""

_on_command_line = False


def spell_options_as_flags(wanted: bool) -> None:
    global _on_command_line
    _on_command_line = wanted


def options_are_flags() -> bool:
    return _on_command_line


def option(name: str, value: object = None) -> str:
    """An option in a message, as the user would write it: --page 2, or page=2."""
    if _on_command_line:
        return f"--{name.replace('_', '-')}" + (
            "" if value is None or value is True else f" {value}"
        )
    return f"{name}=" + (
        "" if value is None else f'"{value}"' if isinstance(value, str) else repr(value)
    )


class StreamsegError(Exception):
    """A job cannot be done, for a reason that the user can act on."""


class UsageError(StreamsegError, ValueError):
    """The call is wrong: a bad parameter, or an output that may not be written."""


class BudgetError(UsageError):
    """The job does not fit the memory budget."""


class InTheWay(UsageError):
    """A file that is not this job's own has the name of an output."""

    @classmethod
    def because(cls, cause: str, remedy: str = "") -> "InTheWay":
        first = f"{remedy}, or " if remedy else ""
        return cls(f"{cause}: {first}use {option('overwrite', True)} to replace it")


class InputError(StreamsegError):
    """An image or a model is missing, damaged or unsuitable."""


class ReadError(InputError):
    """A disk or a server failed to give an input. Unlike damage, that may pass."""


class OutputError(StreamsegError):
    """The result could not be stored."""
