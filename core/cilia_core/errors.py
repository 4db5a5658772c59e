"""Failures that a user can act on. Their text names the file, the cause and the remedy."""


class CiliaError(Exception):
    """The base of every error that is reported as a message and not as a traceback."""


class InputError(CiliaError):
    """A video, sheet or option that cannot be used as it is."""


class ModelError(CiliaError):
    """A bundle that cannot be loaded, or a device that cannot run it."""


class ServiceError(CiliaError):
    """A service that is unreachable or has failed."""
