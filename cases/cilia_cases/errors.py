"""Why the store refuses a request that is well formed."""

from cilia_core.errors import CiliaError


class Missing(CiliaError):
    """A case, video or result that does not exist, or that belongs to another user."""


class Conflict(CiliaError):
    """A request that the case's present state does not allow."""


class Forbidden(CiliaError):
    """A request that this person may not make."""
