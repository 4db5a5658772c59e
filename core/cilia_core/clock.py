"""Times as reports hold them."""

from datetime import UTC, datetime


def timestamp(time: datetime | None = None) -> str:
    """RFC 3339, in UTC and to the second. By default it is now."""
    return f"{(time or datetime.now(UTC)).astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
