"""Tables of patients and files, as spreadsheets save them."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from cilia_core.errors import InputError

_MAX_BYTES = 16 << 20
_MAX_TITLE_ROWS = 20


@dataclass(frozen=True)
class Row:
    sheet: Path
    line: int
    cells: dict[str, str]
    """By column, whose name is in lower case with underscores between its words."""

    def text(self, column: str) -> str:
        return self.cells.get(column, "")

    def number(self, column: str) -> float | None:
        if not (text := self.text(column)):
            return None
        if not re.fullmatch(r"[-+]?\d*[.,]?\d+([eE][-+]?\d+)?", text):
            raise self.error(f"{column} is {text!r}. Give a number, without a unit.")
        if re.fullmatch(r"[1-9]\d{0,2}[.,]000", text) and column == "fps" and float(text[:-4]) < 30:
            raise self.error(f"fps is {text!r}, which may mean thousands. Write it plainly.")
        return float(text.replace(",", "."))

    def path(self, column: str) -> Path | None:
        """A path, relative to the sheet's folder. Windows' backslashes work everywhere."""
        text = self.text(column).replace("\\", "/")
        return self.sheet.parent / text if text else None

    def error(self, message: str) -> InputError:
        return InputError(f"{self.sheet}, line {self.line}: {message}")


def read_sheet(path: Path, required: Collection[str]) -> list[Row]:
    """The rows under the first header that has the required columns, less the blank ones."""
    text = _text(path)
    for delimiter in ",;\t":
        lines = _lines(path, text, delimiter)
        for _, (_, cells) in zip(range(_MAX_TITLE_ROWS), lines, strict=False):
            header = [re.sub(r"[\s_-]+", "_", cell.lower()) for cell in cells]
            if set(required) <= set(header):
                return _rows(path, header, lines, required)
    raise InputError(f"{path}: no header row has the columns {', '.join(required)}. Add one.")


def _rows(
    path: Path, header: list[str], lines: Iterator[tuple[int, list[str]]], required: Collection[str]
) -> list[Row]:
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise InputError(f"{path}: two columns are named {twice[0]}. Rename one.")
    rows = []
    for line, cells in lines:
        row = Row(path, line, dict(zip(header, cells, strict=False)))
        if any(cells[len(header) :]):
            raise row.error("it has more cells than the header. Quote cells that hold commas.")
        if missing := [name for name in required if not row.text(name)]:
            raise row.error(f"its {missing[0]} is empty. Fill it in.")
        rows.append(row)
    if not rows:
        raise InputError(f"{path}: there are no rows under its header.")
    return rows


def _lines(path: Path, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        for raw in reader:
            if any(cells := [cell.strip() for cell in raw]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}. Save it as CSV.") from None


def _text(path: Path) -> str:
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise InputError(f"{path}: a sheet may be {_MAX_BYTES >> 20} MB at most. Split it.")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path}: it is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from None
