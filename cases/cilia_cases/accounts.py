"""People's accounts, and their sessions. A store with no account trusts whoever reaches it."""

import hashlib
import re
import secrets
import threading
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache

import sqlalchemy as sa
from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from cilia_cases.case import Actor, Role
from cilia_cases.change import record
from cilia_cases.database import Database
from cilia_cases.schema import accounts, sessions
from cilia_core.errors import InputError

MIN_PASSWORD_LENGTH = 10
_NAMED_SESSION, _ANONYMOUS_SESSION = timedelta(hours=12), timedelta(days=30)
_HASHING = threading.Semaphore(2)
"""A hash takes 64 MB, so a burst of sign-ins must queue."""


@dataclass(frozen=True)
class User:
    actor: Actor
    role: Role
    disabled: bool = False


class Accounts:
    def __init__(self, database: Database) -> None:
        self._database = database

    def users(self) -> list[User]:
        with self._database.reading() as connection:
            rows = connection.execute(accounts.select().order_by(accounts.c.account))
            return [
                User(Actor(row.name, row.account), Role(row.role), row.disabled) for row in rows
            ]

    def add(self, user: User, password: str, by: Actor) -> None:
        account, name = user.actor.account, user.actor.name.strip()
        if not re.fullmatch(r"[a-z0-9][a-z0-9._@-]{0,63}", account):
            raise InputError("An account has up to 64 small letters, digits and . _ @ - in it.")
        check_signer(name)
        row = {
            "account": account,
            "name": name,
            "role": user.role,
            "password_hash": _hash(password),
        }
        with self._database.writing() as connection:
            if connection.execute(accounts.select().where(accounts.c.account == account)).first():
                raise InputError(f"The account {account} exists. Change it, or choose another.")
            connection.execute(accounts.insert().values(row))
            record(connection, by, "added an account", f"{account}, {user.role}")

    def change(
        self,
        account: str,
        by: Actor,
        *,
        role: Role | None = None,
        password: str | None = None,
        disabled: bool | None = None,
    ) -> None:
        """It ends the account's sessions. None is ever deleted, since reports bear its name."""
        given = {"role": role, "disabled": disabled}
        values: dict[str, object] = {name: v for name, v in given.items() if v is not None}
        said = [f"{name} {value}" for name, value in values.items()]
        if password is not None:
            values["password_hash"] = _hash(password)
            said.append("a new password")
        if not values:
            raise InputError("Say what to change: the role, the password, or whether it is in use.")
        with self._database.writing() as connection:
            changing = accounts.update().where(accounts.c.account == account).values(values)
            if not connection.execute(changing).rowcount:
                raise InputError(f"There is no account {account}. Check its spelling.")
            connection.execute(sessions.delete().where(sessions.c.account == account))
            record(connection, by, "changed an account", ", ".join([account, *said]))

    def begin_session(self, account: str, password: str, token: str) -> str | None:
        """A secret for the caller to keep, or None. It holds only along with the server's token."""
        with self._database.reading() as connection:
            known = {row.account: row for row in connection.execute(accounts.select())}
        row = known.get(account.strip().lower())
        if known:
            # An unknown account takes as long to refuse as a wrong password.
            is_right = _verify(row.password_hash if row else _decoy(), password)
            if not (row and is_right and not row.disabled):
                return None
        secret, now = secrets.token_urlsafe(32), datetime.now(UTC)
        with self._database.writing() as connection:
            connection.execute(sessions.delete().where(sessions.c.expires_at < now))
            connection.execute(
                sessions.insert().values(
                    digest=session_digest(secret, token),
                    account=row.account if row else "",
                    expires_at=now + (_NAMED_SESSION if row else _ANONYMOUS_SESSION),
                )
            )
            if row:
                record(connection, Actor(row.name, row.account), "signed in")
        return secret

    def user_of(self, digest: str) -> User | None:
        current = sessions.c.digest == digest, sessions.c.expires_at > datetime.now(UTC)
        with self._database.reading() as connection:
            account = connection.scalar(sa.select(sessions.c.account).where(*current))
        if account is None:
            return None
        if not (users := self.users()):
            return User(Actor(), Role.ADMIN)
        return next((u for u in users if u.actor.account == account and not u.disabled), None)

    def end_session(self, digest: str) -> None:
        with self._database.writing() as connection:
            connection.execute(sessions.delete().where(sessions.c.digest == digest))


def session_digest(secret: str, token: str) -> str:
    """All that the store knows of a session."""
    return hashlib.sha256(ascii((secret, token)).encode()).hexdigest()


def check_signer(name: str) -> None:
    """DICOM must be able to hold it."""
    if not (name.strip() and name.isprintable() and len(name.encode()) <= 64) or "\\" in name:
        raise InputError("Give the person's full name, in 64 bytes at most and with no backslash.")


def _hash(password: str) -> str:
    if len(password) < MIN_PASSWORD_LENGTH:
        raise InputError(f"A password needs {MIN_PASSWORD_LENGTH} characters or more.")
    return PasswordHasher().hash(password)


def _verify(password_hash: str, password: str) -> bool:
    try:
        with _HASHING:
            return PasswordHasher().verify(password_hash, password)
    except VerificationError:
        return False


@cache
def _decoy() -> str:
    return _hash(secrets.token_hex(16))
