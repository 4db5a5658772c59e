"""Tables of estimates for the terminal."""

from collections.abc import Mapping

from rich import box
from rich.console import Console
from rich.table import Table


def print_estimates(title: str, columns: Mapping[str, Mapping[str, object]]) -> None:
    table = Table("", *columns, box=box.SIMPLE_HEAD)
    for name in dict.fromkeys(name for column in columns.values() for name in column):
        table.add_row(name, *(str(column.get(name, "–")) for column in columns.values()))
    console = Console(highlight=False, markup=False)
    if not console.is_terminal:  # a log has no edge to wrap at
        console.width = 200
    console.print(title, soft_wrap=True)
    console.print(table)
