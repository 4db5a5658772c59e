"""Failures that a user can act on. Their text names the file, the cause and the remedy."""

from collections.abc import Iterator
from contextlib import contextmanager


class CiliaError(Exception):
    """The base of every error that is reported as a message and not as a traceback."""


class InputError(CiliaError):
    """A video, sheet or option that cannot be used as it is."""


class ModelError(CiliaError):
    """A bundle that cannot be loaded, or a device that cannot run it."""


class ServiceError(CiliaError):
    """A service that is unreachable or has failed."""


class Transient(ServiceError):
    """A failure that may be over when the call is made again."""


class Busy(Transient):
    """A full queue, or a full spool."""


@contextmanager
def explaining_os_errors() -> Iterator[None]:
    """Turn a failure of the disk or the system into a CiliaError."""
    try:
        yield
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        raise CiliaError(f"{place}{error.strerror or error}.") from error


@contextmanager
def needing(extra: str, kind: type[CiliaError] = CiliaError) -> Iterator[None]:
    """Around the imports that only one of the package's extras brings."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise kind(
            f"This needs {error.name}. Install the {extra} extra: pip install '.[{extra}]'."
        ) from None
