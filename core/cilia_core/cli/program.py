"""What the command-line programs share."""

import io
import logging
import re
import signal
import sys
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

import typer

from cilia_core.errors import CiliaError, explaining_os_errors

if TYPE_CHECKING:
    from rich.progress import Progress

T = TypeVar("T")


class _App(typer.Typer):
    def __call__(self, *arguments: Any, **options: Any) -> Any:
        _write_any_character()  # before the arguments are read, since --help prints at once
        return super().__call__(*arguments, **options)


def new_app(description: str | None = None) -> typer.Typer:
    # Typer's own tracebacks would print local variables, and with them patient data.
    return _App(
        help=description,
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        callback=_silence_readers,
    )


def _write_any_character() -> None:
    """Windows gives a file or a pipe its code page, which cannot spell every name or symbol."""
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


def _silence_readers() -> None:
    # These libraries quote file names and DICOM elements, and so patients' names, on stderr.
    for library in "pydicom", "tifffile", "PIL", "nd2", "openpyxl":
        warnings.filterwarnings("ignore", module=library)
        logging.getLogger(library).disabled = True


def printable(text: str) -> str:
    """Text with its control characters made visible, so that a name cannot steer a terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: ascii(match[0])[1:-1], text)


@contextmanager
def reporting_errors() -> Iterator[None]:
    """End the program with one message and status 1 on an error that a user can act on."""
    try:
        with explaining_os_errors():
            yield
    except CiliaError as error:
        typer.echo(f"Error: {printable(str(error))}", err=True)
        raise typer.Exit(1) from None


def stop_signal() -> threading.Event:
    """Is set by Ctrl+C or SIGTERM."""
    stop = threading.Event()
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda *_: stop.set())
    return stop


def progress_bar() -> "Progress":
    """On stderr, which leaves stdout to the results."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console, columns = Console(stderr=True), (*Progress.get_default_columns(), MofNCompleteColumn())
    return Progress(*columns, console=console)


def tracked(items: Iterable[T], total: int, description: str) -> Iterator[T]:
    with progress_bar() as bar:
        yield from bar.track(items, total, description=description)
