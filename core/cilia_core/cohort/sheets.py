"""Tables of patients and files, as spreadsheets save them."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from cilia_core.errors import InputError
from cilia_core.limits import MAX_SHEET_BYTES

_MAX_UNZIPPED_BYTES = 128 << 20
_MAX_TITLE_ROWS = 20
_MAX_COLUMNS = 200

Lines = Iterator[tuple[int, list[str]]]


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
        if column == "fps" and re.fullmatch(r"[1-9]\d?[.,]\d{3}", text):
            raise self.error(f"fps is {text!r}, which may mean thousands. Write it plainly.")
        return float(text.replace(",", "."))

    def path(self, column: str) -> Path | None:
        """A path, relative to the sheet's folder. Windows' backslashes work everywhere."""
        text = self.text(column).strip('"').replace("\\", "/")
        return self.sheet.parent / text if text else None

    def error(self, message: str) -> InputError:
        return InputError(f"{self.sheet}, line {self.line}: {message}")


def read_sheet(path: Path, required: Collection[str]) -> list[Row]:
    """The rows under the first header that has the required columns, less the blank ones."""
    for reading in _readings(path):
        stripped = ((line, [cell.strip() for cell in cells]) for line, cells in reading)
        lines = ((line, cells) for line, cells in stripped if any(cells))
        for _, cells in islice(lines, _MAX_TITLE_ROWS):
            header = [_column(cell) for cell in cells]
            if set(required) <= set(header):
                return _rows(path, header, lines, required)
    raise InputError(f"{path}: no header row has the columns {', '.join(required)}. Add one.")


def _column(heading: str) -> str:
    """'Patient ID' and 'Pixel size (µm)' are patient and pixel_size. No other unit is dropped."""
    name = "_".join(re.findall(r"[^\W_]+", heading.casefold()))
    name = re.sub(r"_(id|c|fps|hz|(um|μm|microns?)(_(per_)?(px|pixel))?)$", "", name)
    return "fps" if name in ("frame_rate", "framerate", "frames_per_second") else name


def _rows(path: Path, header: list[str], lines: Lines, required: Collection[str]) -> list[Row]:
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise InputError(f"{path}: two columns are named {twice[0]}. Rename one.")
    for name in header:
        if name.startswith(("pixel_size_", "frame_rate_", "fps_", "temperature_")):
            raise InputError(f"{path}: the unit of {name} is unclear. Use µm, fps and °C.")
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


def _readings(path: Path) -> Iterable[Lines]:
    """Each worksheet of a workbook, or a text split by each usual delimiter."""
    try:
        if path.stat().st_size > MAX_SHEET_BYTES:
            raise InputError(f"{path}: it is over {MAX_SHEET_BYTES >> 20} MB. Split the sheet.")
        if path.suffix.lower() in (".xlsx", ".xlsm"):
            return _worksheets(path)
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path}: it is not UTF-8. Save it as 'CSV UTF-8' or .xlsx.") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from None
    return (_split(path, text, delimiter) for delimiter in ",;\t")


def _split(path: Path, text: str, delimiter: str) -> Lines:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}. Save it as CSV.") from None


def _worksheets(path: Path) -> list[Lines]:
    import openpyxl

    content = io.BytesIO(path.read_bytes())
    try:
        if (
            sum(part.file_size for part in zipfile.ZipFile(content).infolist())
            > _MAX_UNZIPPED_BYTES
        ):
            raise InputError(f"{path}: the workbook is too large. Save the cohort on its own.")
        with warnings.catch_warnings(action="ignore"):  # about styles that it does not know
            sheets = openpyxl.load_workbook(content, read_only=True, data_only=True).worksheets
            for sheet in sheets:
                sheet.reset_dimensions()
            tables = [
                [list(map(_shown, row[:_MAX_COLUMNS])) for row in sheet.iter_rows()]
                for sheet in sheets
                if sheet.sheet_state == "visible"
            ]
    except InputError:
        raise
    except Exception:  # of any class, from the zip, its compression or the XML
        raise InputError(f"{path}: it is not a valid workbook. Save it again.") from None
    return [enumerate(table, 1) for table in tables]


def _shown(cell: Any) -> str:
    """A cell's value, with the leading zeros that a format such as 000 shows."""
    if isinstance(cell.value, int) and re.fullmatch("0+", cell.number_format):
        return str(cell.value).zfill(len(cell.number_format))
    return "" if cell.value is None else str(cell.value)
