"""Tables of patients and files, as spreadsheets save them."""

import csv
import io
import re
import unicodedata
import zipfile
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from cilia_core.errors import InputError
from cilia_core.limits import MAX_SHEET_BYTES, MAX_SHEET_ROWS
from cilia_core.video.formats import IMAGE_SUFFIXES, VIDEO_SUFFIXES

_MAX_UNZIPPED_BYTES = 128 << 20
_MAX_TITLE_ROWS = 20
_MAX_COLUMNS = 200

_UM, _PX = "(um|μm|microns?|micromet(er|re)s?)", "(px|pixels?)"
_HEADINGS = {
    "patient": "patient_?(id)?",
    "video": "video(_id)?",
    "fps": "((capture|recording|acquisition|camera)_)?(fps|frame_?rate|frames_(per_)?"
    "(s|sec|second))(_(in_)?(fps|hz))?|(capture|recording|acquisition)_rate(_(fps|hz))?",
    "pixel_size": f"{_PX}_?(size|width|spacing)(_(in_)?{_UM})?(_(per_)?{_PX})?"
    f"|((scale|calibration|resolution)_)?{_UM}_(per_)?{_PX}",
    "temperature": "temp(erature)?(_(in_)?(deg(rees?)?_?)?(o?c|celsius)?)?|t_o?c",
    "sample": "(sample|specimen)(_(type|kind))?",
}
"""How people head each column, in lower case and with underscores for all between the words."""
_UNCLEAR = re.compile(
    f"(pixel_size|frame_rate|fps|temperature)_.*|temp_[fk]|(.*_)?({_PX}_(per_)?{_UM}|[mn]m_(per_)?{_PX})"
)
_UNITS = {"fps": "fps|hz", "pixel_size": f"{_UM}(/{_PX})?", "temperature": "[°o]? ?c"}

Lines = Iterator[tuple[int, list[str]]]


@dataclass(frozen=True)
class Row:
    sheet: Path
    line: int
    cells: dict[str, str]
    """By column, whose name is in lower case with underscores between its words."""
    tab: str = ""
    """In a workbook that has several."""

    def text(self, column: str) -> str:
        return self.cells.get(column, "")

    def number(self, column: str, unit: str = "") -> float | None:
        if not (written := self.text(column)):
            return None
        text = re.sub(rf"\s*({_UNITS.get(column, unit)})$", "", _folded(written))
        if not re.fullmatch(r"[-+]?\d*[.,]?\d+(e[-+]?\d+)?", text):
            raise self.error(f"{column} is {written!r}. Give a plain number.")
        if column == "fps" and re.fullmatch(r"[1-9]\d?[.,]\d{3}", text):
            raise self.error(f"fps is {written!r}, which may mean thousands. Write it plainly.")
        return float(text.replace(",", "."))

    def path(self, column: str) -> Path | None:
        """A path, relative to the sheet's folder. Windows' backslashes work everywhere."""
        text = self.text(column).strip('"').replace("\\", "/")
        if not text.isprintable() and re.search("[\0\r\n]", text):
            raise self.error(f"its {column} spans several lines. Give each video a row.")
        return self.sheet.parent / text if text else None

    @property
    def place(self) -> str:
        return f"tab {self.tab}, line {self.line}" if self.tab else f"line {self.line}"

    def error(self, message: str) -> InputError:
        return InputError(f"{self.sheet}, {self.place}: {message}")


@dataclass(frozen=True)
class Table:
    rows: list[Row]
    headings: dict[str, str]
    """Each column's heading as it is written, by its name in a Row."""
    other_tabs: dict[str, str]
    """The tabs that hold something and were not read, each with the reason."""


def read_sheet(path: Path, required: Collection[str]) -> list[Row]:
    """The rows under the header that has the required columns, less the blank ones."""
    return read_table(path, required).rows


def read_table(path: Path, required: Collection[str]) -> Table:
    """As `read_sheet`, with what else the file holds. Every visible tab with a header is read."""
    table, headed = Table([], {}, {}), False
    for tab, readings in _tabs(path):
        if not readings:
            table.other_tabs[tab] = "a hidden tab"
        elif found := next(filter(None, (_header(r, required) for r in readings)), None):
            headings, lines = found
            header = _columns(path, headings)
            table.headings.update((n, h) for n, h in zip(header, headings, strict=True) if n)
            table.rows.extend(_rows(path, tab, header, lines, required))
            headed = True
        else:
            table.other_tabs[tab] = f"a tab without the columns {' and '.join(required)}"
    if not headed:
        raise InputError(f"{path}: no header row has the columns {', '.join(required)}. Add one.")
    if not table.rows:
        raise InputError(f"{path}: there are no rows under its header.")
    return table


def _header(reading: Lines, required: Collection[str]) -> tuple[list[str], Lines] | None:
    stripped = ((line, [cell.strip() for cell in cells]) for line, cells in reading)
    lines = ((line, cells) for line, cells in stripped if any(cells))
    for _, cells in islice(lines, _MAX_TITLE_ROWS):
        if set(required) <= set(map(_column, cells)):
            return cells, lines
    return None


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _column(heading: str) -> str:
    name = "_".join(re.findall(r"[^\W_]+", _folded(heading)))
    return next((known for known, spelt in _HEADINGS.items() if re.fullmatch(spelt, name)), name)


def _columns(path: Path, headings: list[str]) -> list[str]:
    header = list(map(_column, headings))
    for name, heading in zip(header, headings, strict=True):
        if name and header.count(name) > 1:
            raise InputError(f"{path}: two columns are named {name}. Rename one.")
        if _UNCLEAR.fullmatch(name):
            raise InputError(f"{path}: the unit of {heading!r} is unclear. Use µm/px, fps and °C.")
    return header


def _rows(
    path: Path, tab: str, header: list[str], lines: Lines, required: Collection[str]
) -> Iterator[Row]:
    for line, cells in lines:
        row = Row(path, line, dict(zip(header, cells, strict=False)), tab)
        if all(_column(row.text(name)) == name for name in required):
            if list(map(_column, cells)) != header[: len(cells)]:
                raise row.error("it is a second header, unlike the first. Make it one table.")
            continue
        if any(cells[len(header) :]):
            raise row.error("it has more cells than the header. Quote cells that hold commas.")
        if missing := [name for name in required if not row.text(name)]:
            raise row.error(f"its {missing[0]} is empty. Fill it in.")
        yield row


def _tabs(path: Path) -> list[tuple[str, list[Lines]]]:
    """Each tab with the ways to read it: none if hidden, and for a text one for each delimiter."""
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
    return [("", [_split(path, text, delimiter) for delimiter in ",;\t"])]


def _split(path: Path, text: str, delimiter: str) -> Lines:
    lines = io.StringIO(text).readlines()
    reader, start = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 0
    try:
        for cells in reader:
            if _swallows_rows(lines[start : reader.line_num], delimiter):
                raise InputError(
                    f"{path}, line {start + 1}: a quotation mark is not closed, and would swallow "
                    "the rows after it. Close or remove it."
                )
            yield start + 1, cells
            start = reader.line_num
    except csv.Error as error:
        raise InputError(f"{path}, line {start + 1}: {error}. Check its quotes.") from None


def _swallows_rows(record: list[str], delimiter: str) -> bool:
    """Whether a record spans several lines by mistake, and not for a note of several lines."""
    if len(record) < 2:
        return False
    try:
        first, *_ = csv.reader(record, delimiter=delimiter, skipinitialspace=True, strict=True)
    except csv.Error:  # also what a well-formed text gives under the wrong delimiter
        return delimiter == max(",;\t", key="".join(record).count)
    suffixes = tuple(VIDEO_SUFFIXES | IMAGE_SUFFIXES)
    inner = [line.split(delimiter) for cell in first for line in cell.split("\n")[1:]]
    return any(
        len(cells) > 1 and c.strip().lower().endswith(suffixes) for cells in inner for c in cells
    )


def _worksheets(path: Path) -> list[tuple[str, list[Lines]]]:
    import openpyxl

    content = io.BytesIO(path.read_bytes())
    too_large = InputError(f"{path}: the workbook is too large. Save the cohort on its own.")
    tabs: list[tuple[str, list[Lines]]] = []
    try:
        parts = zipfile.ZipFile(content).infolist()
        if sum(part.file_size for part in parts) > _MAX_UNZIPPED_BYTES:
            raise too_large
        sheets: Any = openpyxl.load_workbook(content, read_only=True, data_only=True).worksheets
        rows_left = 2 * MAX_SHEET_ROWS
        for sheet in sheets:
            sheet.reset_dimensions()
            lines, blank = [], None
            # Between two stored rows, however far apart, the library repeats one blank row.
            for line, row in enumerate(sheet.iter_rows(max_col=_MAX_COLUMNS), 1):
                rows_left -= 1
                if line > MAX_SHEET_ROWS or not rows_left:
                    raise too_large
                if row is blank:
                    continue
                if filled := [index for index, cell in enumerate(row) if cell.value is not None]:
                    lines.append((line, list(map(_shown, row[: filled[-1] + 1]))))
                else:
                    blank = row
            if lines:
                widest = max(len(cells) for _, cells in lines)
                padded = ((line, cells + [""] * (widest - len(cells))) for line, cells in lines)
                readings: list[Lines] = [iter(list(padded))] * (sheet.sheet_state == "visible")
                tabs.append((sheet.title if len(sheets) > 1 else "", readings))
    except InputError:
        raise
    except Exception:  # of any class, from the zip, its compression or the XML
        raise InputError(f"{path}: it is not a valid workbook. Save it again.") from None
    return tabs


def _shown(cell: Any) -> str:
    """A cell's value, with the leading zeros that a format such as 000 shows."""
    if isinstance(cell.value, int) and re.fullmatch("0+", cell.number_format):
        return str(cell.value).zfill(len(cell.number_format))
    return "" if cell.value is None else str(cell.value)
