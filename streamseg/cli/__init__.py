"""The command line: the only code that prints."""

from __future__ import annotations

import gc
import io
import os
import signal
import sys
import threading
from typing import NoReturn

import click

from streamseg.cli.clean import clean
from streamseg.cli.demo import demo
from streamseg.cli.evaluate import evaluate
from streamseg.cli.fit import fit
from streamseg.cli.info import info
from streamseg.cli.layers import layers
from streamseg.cli.pdf import pdf
from streamseg.cli.regions import regions
from streamseg.cli.report import report
from streamseg.cli.segment import segment
from streamseg.cli.terminal import complain
from streamseg.cli.trace import trace
from streamseg.cli.view import view
from streamseg.errors import StreamsegError, UsageError, spell_options_as_flags
from streamseg.version import __version__

GRACE = 2  # seconds for running tasks to finish after a signal
HOW_TO_GO_ON = "stopped; run the same command again to continue"


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, message="streamseg %(version)s")
def streamseg() -> None:
    """Segment images far larger than memory, and split scans into paper and inks."""


for verb in (clean, demo, evaluate, fit, info, layers, pdf, regions, report, segment, trace, view):
    streamseg.add_command(verb)


class Stopped(BaseException):
    """A signal asked us to stop. Unlike `KeyboardInterrupt`, click lets it pass."""


def _stop(number: int, _: object) -> None:
    signal.signal(number, signal.SIG_DFL)  # A second one ends the process at once.
    timer = threading.Timer(GRACE, _give_up, [number])
    timer.daemon = True
    timer.start()
    raise Stopped(number)


def _give_up(number: int) -> None:
    """A task may be compiling, or waiting for a server. Scratch is safe to abandon at any time."""
    if sys.stderr.isatty():
        click.echo("\x1b[?25h", err=True)  # The progress bar hid the cursor.
    complain(HOW_TO_GO_ON)
    os._exit(128 + number)


def main() -> NoReturn:
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name may not fit the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _stop)
    # Where boto3 is installed, rasterio would spend a fifth of a second loading it for nothing.
    sys.modules.setdefault("boto3", None)  # type: ignore[arg-type]
    os.environ.setdefault("CPL_LOG", os.devnull)  # GDAL's own threads would print what we raise.
    gc.freeze()  # Modules never become garbage, and searching them costs a tenth of a short run.
    gc.set_threshold(*gc.get_threshold()[:2], 100)  # The same holds for those loaded later.
    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)


def run(arguments: list[str]) -> int:
    """Carry out one call, and return its exit status."""
    spell_options_as_flags(True)
    try:
        return streamseg.main(arguments, "streamseg", standalone_mode=False) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return 2
    except click.ClickException as error:
        complain(error.format_message())
        return 2
    except StreamsegError as error:
        complain(str(error))
        return 2 if isinstance(error, UsageError) else 1
    except OSError as error:  # Such as a full disk behind standard output.
        complain(": ".join(str(part) for part in (error.filename, error.strerror or error) if part))
        return 1
    except Stopped as stop:
        complain(HOW_TO_GO_ON)
        return 128 + int(stop.args[0])
    finally:
        spell_options_as_flags(False)
