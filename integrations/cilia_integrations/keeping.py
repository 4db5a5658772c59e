"""The commands of cilia-bridge that look after a store: its accounts and its cases."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cilia_cases.case import Actor, Role, Status
from cilia_core.cli.program import new_app, printable, reporting_errors
from cilia_core.errors import InputError

if TYPE_CHECKING:
    from cilia_cases.store import Store

users = new_app("Say who may use the page of a store.")
cases = new_app("List, export and delete the cases of a store.")

_COMMAND = Actor("cilia-bridge")
Place = Annotated[str, typer.Option("--store", envvar="CILIA_STORE", metavar="DIR|URL")]
Account = Annotated[str, typer.Argument(metavar="ACCOUNT", help="What the person signs in with.")]
CaseId = Annotated[str, typer.Argument(metavar="CASE", help="Its ID, as `cases list` prints it.")]


@users.command("add")
def add_user(
    account: Account,
    place: Place,
    name: Annotated[str, typer.Option(help="The full name, as a signed report bears it.")],
    role: Annotated[Role, typer.Option()] = Role.READER,
) -> None:
    """Add an account. It asks for the password, or reads it from standard input."""
    from cilia_cases.accounts import Accounts, User

    with _opened(place, create=True) as store:
        Accounts(store.database).add(User(Actor(name, account), role), _password(), _COMMAND)


@users.command("change")
def change_user(
    account: Account,
    place: Place,
    role: Annotated[Role | None, typer.Option()] = None,
    password: Annotated[bool, typer.Option("--password", help="Ask for a new one.")] = False,
    disabled: Annotated[bool | None, typer.Option("--disable/--enable")] = None,
) -> None:
    """Change an account, and end its sessions."""
    from cilia_cases.accounts import Accounts

    with _opened(place) as store:
        new = _password() if password else None
        Accounts(store.database).change(
            account, _COMMAND, role=role, password=new, disabled=disabled
        )


@users.command("list")
def list_users(place: Place) -> None:
    """Print each account, with its role and name."""
    from cilia_cases.accounts import Accounts

    with _opened(place) as store:
        for user in Accounts(store.database).users():
            _print(user.actor.account, "disabled" if user.disabled else user.role, user.actor.name)


@cases.command("list")
def list_all(
    place: Place,
    search: Annotated[str, typer.Option(help="In the ID, name, accession or specimen.")] = "",
    status: Annotated[Status | None, typer.Option()] = None,
) -> None:
    """Print each case: its ID, day, status, patient, the machine's verdict and the conclusion."""
    from cilia_cases.worklist import Query, list_cases

    with _opened(place) as store:
        for case in list_cases(store.database, Query(search, status)):
            facts = case.status, case.details.patient, case.verdict, case.conclusion
            _print(case.id, f"{case.created_at:%Y-%m-%d}", *facts)


@cases.command()
def export(
    case: CaseId, file: Annotated[Path, typer.Argument(metavar="FILE.zip")], place: Place
) -> None:
    """Write a case's videos, analyses, review, signed reports and audit trail to one file."""
    from cilia_cases.export import export_case

    with _opened(place) as store:
        if file.exists():
            raise InputError(f"{file} exists. Choose another name.")
        export_case(store, case, file, _COMMAND)


@cases.command()
def delete(
    case: CaseId,
    place: Place,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
) -> None:
    """Delete a case for good, with its videos and signed reports."""
    with _opened(place) as store:
        patient = printable(store.case(case).details.patient) or "no ID"
        if yes or typer.confirm(f"Delete this case ({patient}) for good?", abort=True):
            store.delete(case, _COMMAND)


@cases.command()
def trail(place: Place) -> None:
    """Print the audit trail of the whole store: time, account, name, case, action and detail."""
    with _opened(place) as store:
        for event in store.trail():
            _print(*map(str, asdict(event).values()))


@contextmanager
def _opened(place: str, *, create: bool = False) -> Iterator["Store"]:
    from cilia_cases.store import Store

    with reporting_errors(), Store(place, create=create) as store:
        yield store


def _password() -> str:
    if sys.stdin.isatty():
        return str(typer.prompt("Password", hide_input=True, confirmation_prompt=True))
    return sys.stdin.readline().rstrip("\r\n")


def _print(*columns: str) -> None:
    typer.echo("\t".join(map(printable, columns)))
