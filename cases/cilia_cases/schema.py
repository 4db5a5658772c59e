"""The tables. A change here needs a revision under migrations/versions.

Messages of the wire contract are kept in protobuf's binary form, which later versions can read.
"""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa


class Words(sa.TypeDecorator[str]):
    """Text from a user. PostgreSQL cannot hold a NUL, nor UTF-8 half of a surrogate pair."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and value.replace("\0", "\ufffd").encode(errors="replace").decode()


class Time(sa.TypeDecorator[datetime]):
    """In UTC, since SQLite keeps no zone."""

    impl = sa.DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


metadata = sa.MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "ix": "ix_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
    }
)


def _required(name: str, kind: Any, default: object = None, **more: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, default=default, **more)


def _key(name: str, kind: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, primary_key=True, autoincrement=False)


def _of_case() -> sa.Column[Any]:
    return sa.Column(
        "case_id", Words, sa.ForeignKey("cases.id", ondelete="CASCADE"), primary_key=True
    )


settings = sa.Table("settings", metadata, _key("name", Words), _required("value", Words))

cases = sa.Table(
    "cases",
    metadata,
    _key("id", Words),
    _required("origin", Words),  # the command that made it
    _required("origin_key", Words, "", index=True),  # how that command finds it again
    _required("owner", Words, ""),  # the only session that may see it, in a temporary store
    _required("created_at", Time, index=True),
    _required("revision", sa.Integer, 0),
    _required("last_number", sa.Integer, 0),  # of its files and videos
    _required("details", sa.LargeBinary),
    _required("status", Words, index=True),
    _required("amendment_reason", Words, ""),
    sa.Column("second_read", sa.LargeBinary),
    _required("ignored", sa.JSON, {}),  # by upload: the names of other files, with the reasons
    # The work that is left, and who is doing it.
    _required("ungrouped", sa.Boolean, False),
    _required("due", sa.Boolean, False, index=True),
    sa.Column("claimed_until", Time),
    _required("stage", Words, ""),
    # These follow from the rest, and make the worklist and the case quick to show.
    _required("patient", Words, "", index=True),
    _required("issuer", Words, ""),
    _required("search", Words, ""),
    _required("verdict", Words, ""),
    _required("conclusion", Words, ""),
    _required("draft_basis", Words, ""),
    sa.Column("draft", sa.LargeBinary),
)

files = sa.Table(
    "files",
    metadata,
    _of_case(),
    _key("number", sa.Integer),
    _required("upload", Words),
    _required("name", Words),
    _required("size", sa.BigInteger),
    _required("staged", sa.Boolean),  # whether the rest of its upload is still to come
    sa.UniqueConstraint("case_id", "upload", "name"),
)

videos = sa.Table(
    "videos",
    metadata,
    _of_case(),
    _key("number", sa.Integer),
    _required("upload", Words),
    _required("name", Words),
    _required("parts", sa.JSON),  # the name and the number of each of its files
    sa.Column("position", sa.Integer),
    _required("options", sa.JSON, {}),
    _required("header", sa.JSON),
    _required("wanted", sa.Boolean),  # whether its analysis was asked for
    _required("failures", sa.JSON, {}),  # why an analysis failed, by that analysis's recipe
    sa.Column("removal", sa.LargeBinary),
)

analyses = sa.Table(
    "analyses",
    metadata,
    _of_case(),
    _key("video", sa.Integer),
    _key("recipe", Words),
    _key("bundle", Words),
    _required("made_at", Time),
    _required("report", sa.LargeBinary),
    _required("evidence", sa.LargeBinary),
)

reviews = sa.Table(
    "reviews",
    metadata,
    _of_case(),
    _key("step", sa.Integer),
    _required("summary", Words),
    _required("review", sa.LargeBinary),  # all of it as it stood after this step, by video number
)

signed_reports = sa.Table(
    "signed_reports",
    metadata,
    _of_case(),
    _key("version", sa.Integer),
    _required("last_step", sa.Integer),
    _required("analyses", sa.JSON),  # for each video, the key of the analysis that it shows
    _required("report", sa.LargeBinary),
    _required("pdf", sa.LargeBinary),
)

events = sa.Table(
    "events",
    metadata,
    sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    _required("case_id", Words, "", index=True),  # no foreign key: it outlives its case
    _required("time", Time),
    _required("account", Words),
    _required("name", Words),
    _required("action", Words),
    _required("detail", Words, ""),
)

accounts = sa.Table(
    "accounts",
    metadata,
    _key("account", Words),
    _required("name", Words),
    _required("role", Words),
    _required("password_hash", Words),
    _required("disabled", sa.Boolean, False),
)

sessions = sa.Table(
    "sessions",
    metadata,
    _key("digest", Words),
    _required("account", Words),
    _required("expires_at", Time),
)

# Files that are no longer part of any case, until they are surely gone from the disk.
trash = sa.Table("trash", metadata, _key("path", Words))
