"""Tables of estimates for the terminal."""

from collections.abc import Mapping

from rich import box
from rich.console import Console
from rich.table import Table

from cilia_core.intervals import Estimate


def print_estimates(title: str, columns: Mapping[str, Mapping[str, Estimate]]) -> None:
    table = Table("", *columns, box=box.SIMPLE_HEAD)
    for name in dict.fromkeys(name for column in columns.values() for name in column):
        table.add_row(name, *(str(column.get(name, "–")) for column in columns.values()))
    console = Console(highlight=False, markup=False)
    console.print(title, soft_wrap=True)
    console.print(table)
