"""Progress bars and tables for the terminal."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TypeVar

from rich import box
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.table import Table

from cilia_training.intervals import Estimate

T = TypeVar("T")


def progress_bar() -> Progress:
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    return Progress(*columns, console=Console(stderr=True))


def tracked(items: Iterable[T], total: int, description: str) -> Iterator[T]:
    with progress_bar() as bar:
        yield from bar.track(items, total, description=description)


def print_estimates(title: str, columns: Mapping[str, Mapping[str, Estimate]]) -> None:
    table = Table("", *columns, box=box.SIMPLE_HEAD)
    for name in dict.fromkeys(name for column in columns.values() for name in column):
        table.add_row(name, *(str(column.get(name, "–")) for column in columns.values()))
    console = Console(highlight=False, markup=False)
    console.print(title, soft_wrap=True)
    console.print(table)
