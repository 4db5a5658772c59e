"""The connection to SQLite or PostgreSQL, and the folder of videos that goes with it."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from cilia_cases import schema
from cilia_core.errors import InputError, ServiceError, needing
from cilia_core.files import file_mode, make_folder, sync_names, write_atomically

SQLITE_FILE = "cases.sqlite"
REVISION = "0001"
"""The newest under migrations/versions. Knowing it spares most starts the import of Alembic."""
_MARKER = "store-id"
_UPGRADE_LOCK = 0xC111A
_BUSY_S = 60


class Database:
    def __init__(self, place: str | os.PathLike[str], *, create: bool) -> None:
        """`place` is a folder, or a PostgreSQL URL whose `files` parameter names one."""
        if not (place := os.fspath(place)):
            raise InputError("The store's place is empty. Give a folder or a URL.")
        is_url = "://" in place
        self._engine, folder = _postgresql(place) if is_url else _sqlite(Path(place), create)
        try:
            with self.writing() as connection:
                self._upgrade(connection)
                self.folder = _shared_folder(connection, folder) if is_url else Path(place)
        except BaseException:
            self.close()
            raise

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """Sees the store as it stood at one moment."""
        with self._connected() as connection:
            if connection.dialect.name == "sqlite":
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """All of the block is on disk when it ends, or none of it."""
        with self._connected() as connection:
            if connection.dialect.name == "sqlite":
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            connection.commit()

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _connected(self) -> Iterator[sa.Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except sa.exc.DBAPIError as error:
            cause = str(error.orig).partition("\n")[0]  # later lines may quote a row
            raise ServiceError(
                f"The store failed: {cause}. Check that its database is up and has room."
            ) from None

    def _upgrade(self, connection: sa.Connection) -> None:
        if connection.dialect.name == "postgresql":  # replicas may start together
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_UPGRADE_LOCK)))
        if sa.inspect(connection).has_table("alembic_version") and (
            connection.scalar(sa.text("SELECT version_num FROM alembic_version")) == REVISION
        ):
            return
        from alembic import command, config, util

        settings = config.Config(attributes={"connection": connection})
        settings.set_main_option("script_location", f"{__package__}:migrations")
        try:
            command.upgrade(settings, REVISION)
        except util.CommandError:
            raise InputError("A later version of Cilia wrote this store. Upgrade Cilia.") from None


def _sqlite(folder: Path, create: bool) -> tuple[sa.Engine, Path | None]:
    path = folder / SQLITE_FILE
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give a folder for the store.")
    if not path.exists():
        if (folder / _MARKER).exists():
            raise InputError(f"{folder} has only the videos of a store. Give its PostgreSQL URL.")
        if not create:
            raise InputError(f"{folder} holds no store of cases. Check the path.")
        make_folder(folder)
        with suppress(FileExistsError):
            path.touch(file_mode(folder), exist_ok=False)
    engine = sa.create_engine(
        sa.URL.create("sqlite", database=str(path.absolute())),
        connect_args={"timeout": _BUSY_S, "isolation_level": None},
        hide_parameters=True,
        max_overflow=-1,
    )

    @sa.event.listens_for(engine, "connect")
    def prepare(connection: Any, _: object) -> None:
        # The rollback journal stays: a write-ahead log would keep deleted patients' data.
        for pragma in "foreign_keys = ON", "secure_delete = ON", "synchronous = EXTRA":
            connection.execute(f"PRAGMA {pragma}")

    return engine, folder


def _postgresql(text: str) -> tuple[sa.Engine, Path | None]:
    try:
        url = sa.make_url(text)
        if url.get_backend_name() not in ("postgresql", "postgres"):
            raise ValueError
    except (sa.exc.ArgumentError, ValueError):
        raise InputError(
            "A store is a folder, or postgresql://USER@HOST/DATABASE?files=FOLDER."
        ) from None
    folder = url.query.get("files")
    url = url.set(drivername="postgresql+psycopg").difference_update_query(["files"])
    with needing("postgresql"):
        engine = sa.create_engine(
            url, connect_args={"connect_timeout": 10}, hide_parameters=True, pool_pre_ping=True
        )
    return engine, Path(str(folder)).absolute() if folder else None


def _shared_folder(connection: sa.Connection, given: Path | None) -> Path:
    """A marker in it shows that each replica has mounted the very folder of this database."""
    known = {row.name: row.value for row in connection.execute(sa.select(schema.settings))}
    if "id" in known:
        folder = given or Path(known["files"])
        if not (folder / _MARKER).exists() or (folder / _MARKER).read_text() != known["id"]:
            raise InputError(
                f"{folder} does not hold this store's videos. Mount their folder there, or name it "
                "with ?files=FOLDER in the URL."
            )
        return folder
    if given is None:
        raise InputError("A new store needs a folder for its videos. Add ?files=FOLDER to the URL.")
    if (given / "videos").exists():
        raise InputError(f"{given} holds another store's videos. Name another with ?files=FOLDER.")
    make_folder(given)
    known = {"id": secrets.token_hex(16), "files": str(given)}
    write_atomically(given / _MARKER, known["id"].encode())
    sync_names(given)
    connection.execute(schema.settings.insert(), [{"name": n, "value": known[n]} for n in known])
    return given
