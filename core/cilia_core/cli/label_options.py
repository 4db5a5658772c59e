"""The option by which a user says what a lab's own labels mean."""

from typing import Annotated

import typer

from cilia_core.cohort.labels import Meanings
from cilia_core.errors import InputError

Labels = Annotated[
    list[str] | None,
    typer.Option(
        "--label",
        metavar="TEXT=MEANING",
        help="Say that a label means normal, abnormal or uncertain; repeatable.",
    ),
]


def parse_labels(given: list[str] | None) -> Meanings:
    try:
        return Meanings.parse(given or [])
    except InputError as error:
        raise typer.BadParameter(str(error), param_hint="--label") from None
