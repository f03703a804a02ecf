"""The errors that users see. Each message is one line that names the subject and the cause."""


class StreamsegError(Exception):
    """A job cannot be done, for a reason that the user can act on."""


class UsageError(StreamsegError, ValueError):
    """The call is wrong: a bad parameter, or an output that may not be written."""


class BudgetError(UsageError):
    """The job does not fit the memory budget."""


class InTheWay(UsageError):
    """A file that is not this job's own has the name of an output."""


class InputError(StreamsegError):
    """An image or a model is missing, damaged or unsuitable."""


class ReadError(InputError):
    """A disk or a server failed to give an input. Unlike damage, that may pass."""


class OutputError(StreamsegError):
    """The result could not be stored."""
