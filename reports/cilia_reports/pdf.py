"""A report as pages for the patient's record: one or two, and more only for a long review."""

import io
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache, partial
from html import escape
from typing import Any, cast

import pymupdf_fonts
from reportlab.lib.colors import HexColor
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.lib.units import mm
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import (
    Flowable,
    Image,
    KeepInFrame,
    PageBreak,
    Paragraph,
    SimpleDocTemplate,
    Table,
)

from cilia.v1.evidence_pb2 import Evidence
from cilia.v1.report_pb2 import Report, VideoResult
from cilia.v1.review_pb2 import CaseReport
from cilia_core.arrays import Array
from cilia_reports import case_wording, pictures, wording
from cilia_reports.field.wording import field_rows

_MARGIN = 18 * mm
_WIDTH, _HEIGHT = A4[0] - 2 * _MARGIN - 12, A4[1] - 2 * _MARGIN - 12
_COUNT_X = A4[0] - _MARGIN - 14
_MAX_VIDEOS, _MAX_PICTURES, _MAX_REASONS, _MAX_IGNORED = 12, 6, 10, 4
"""What two pages hold. The other formats have everything."""

_REGULAR, _BOLD = "notos", "notosbo"
"""Noto Sans, which has the Latin, Greek and Cyrillic alphabets, as pymupdf_fonts names it."""
_BODY = ParagraphStyle("body", fontName=_REGULAR, fontSize=9, leading=12.5, spaceAfter=2)
_SMALL = ParagraphStyle("small", _BODY, fontSize=7, leading=9, textColor=HexColor("#4a535e"))
_HEADING = ParagraphStyle(
    "heading", _BODY, fontName=_BOLD, fontSize=11, leading=15, spaceBefore=10, keepWithNext=True
)
_GRID: list[Any] = [("VALIGN", (0, 0), (-1, -1), "TOP"), ("LEFTPADDING", (0, 0), (-1, -1), 0)]


def to_pdf(case: CaseReport, evidence: Sequence[Evidence]) -> bytes:
    _register_fonts()
    report = case.reviewed
    first = [*_heading(case), *_verdicts(case)]
    review, results = list(_review(case)), list(_results(report))
    last = [*_pictures(report, evidence), *_provenance(report)]
    # A page that long names overfill shrinks. What people wrote is never shrunk or cut short.
    if review or case_wording.comments(case):
        story = [*first, *review, *results, *last]
    elif len(report.videos) == 1:
        story = [_fitted(first + results + last)]
    else:
        story = [_fitted(first + results), PageBreak(), _fitted(last)]
    whose = [case_wording.person(case.details.name), case.details.patient, case.details.birth_date]
    state = f"signed, version {case.version}" if case.HasField("signature") else "preliminary"
    file = io.BytesIO()
    SimpleDocTemplate(
        file,
        pagesize=A4,
        title="Ciliary motion report",
        invariant=True,
        **dict.fromkeys(("leftMargin", "rightMargin", "topMargin", "bottomMargin"), _MARGIN),  # type: ignore[arg-type]
    ).build(story, canvasmaker=partial(_FootedCanvas, " · ".join(filter(None, whose)), state))
    return file.getvalue()


class _FootedCanvas(Canvas):
    """Each page says whose it is, and of how many."""

    def __init__(self, whose: str, state: str, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._whose, self._state = _drawable(whose)[:90], state

    def showPage(self) -> None:
        self.setFont(_REGULAR, 7)
        self.drawString(_MARGIN + 6, _MARGIN / 2, self._whose)
        self.drawRightString(
            _COUNT_X, _MARGIN / 2, f"{self._state} · page {self.getPageNumber()} of "
        )
        self.doForm("pages")
        super().showPage()

    def save(self) -> None:
        self.beginForm("pages")
        self.setFont(_REGULAR, 7)
        self.drawString(_COUNT_X, _MARGIN / 2, str(self.getPageNumber() - 1))
        self.endForm()
        super().save()


@cache
def _register_fonts() -> None:
    for name in _REGULAR, _BOLD:
        pdfmetrics.registerFont(TTFont(name, io.BytesIO(pymupdf_fonts.myfont(name))))


def _fitted(page: list[Flowable]) -> Flowable:
    return KeepInFrame(_WIDTH, _HEIGHT, page, mode="shrink")


def _heading(case: CaseReport) -> Iterator[Flowable]:
    yield _text("Ciliary motion report", ParagraphStyle("title", _HEADING, fontSize=15, leading=22))
    if facts := case_wording.facts(case):
        yield _table([[_text(name, _SMALL), _text(value)] for name, value in facts.items()], 3)
    yield _text(
        case_wording.standing(case), ParagraphStyle("standing", _BODY, fontName=_BOLD, spaceAfter=6)
    )


def _verdicts(case: CaseReport) -> Iterator[Flowable]:
    cells = []
    for whose, verdict in case_wording.verdicts(case).items():
        colour = HexColor(wording.VERDICT_COLOURS[verdict])
        style = ParagraphStyle(
            "verdict", _BODY, fontName=_BOLD, fontSize=17, leading=24, textColor=colour
        )
        cells.append([_text(whose, _SMALL), _text(verdict.capitalize(), style)])
    yield _table(cells, max(3, len(cells)))
    yield _text(wording.DISCLAIMER, _SMALL)
    yield from (
        _text(line) for comment in case_wording.comments(case) for line in comment.splitlines()
    )
    if case.case_id:
        yield _text("The machine's reasons", _HEADING)
    yield from map(_text, _shortened(case.machine.reasons, _MAX_REASONS, "reasons"))


def _review(case: CaseReport) -> Iterator[Flowable]:
    if changes := case_wording.changes(case):
        yield _text("What people changed, graded or removed", _HEADING)
        yield from map(_text, changes)
    if case.reviewed.reasons != case.machine.reasons:
        yield _text(f"The vote after these changes: {case.reviewed.verdict}", _HEADING)
        new = [reason for reason in case.reviewed.reasons if reason not in case.machine.reasons]
        yield from map(_text, _shortened(new, _MAX_REASONS, "reasons"))


def _results(report: Report) -> Iterator[Flowable]:
    yield _text("Measurements", _HEADING)
    cells = [[_text(k, _SMALL), _text(v)] for k, v in wording.measurements(report).items()]
    yield _table(cells, 4)
    for name, meaning in wording.meanings(report).items():
        yield _text(f"{name}: {meaning}", _SMALL)

    yield _text("Videos", _HEADING)
    lines = [f"{number}. {_video(video)}" for number, video in enumerate(report.videos, 1)]
    yield from map(_text, _shortened(lines, _MAX_VIDEOS, "videos"))
    yield from map(_text, _shortened(wording.ignored(report), _MAX_IGNORED, "files"))


def _video(video: VideoResult) -> str:
    findings = [finding.message for finding in video.findings if not video.set_aside]
    result = f"{video.name}: {wording.tally(video)}; frequency {wording.frequency(video)}."
    if video.HasField("field"):
        findings += [f"{name}: {value}." for name, value in field_rows(video.field)]
    return " ".join([result, *findings])


def _pictures(report: Report, evidence: Sequence[Evidence]) -> Iterator[Flowable]:
    shown = list(pictures.by_video(report.videos, evidence).items())[:_MAX_PICTURES]
    columns = 2 if len(shown) == 1 else 4
    side = _WIDTH / columns - 8
    cells: list[list[Flowable]] = []
    for index, seen in shown:
        cells.append([_image(seen.with_regions(), side), _text(f"Video {index + 1}", _SMALL)])
        cells.append([])
        if span := seen.frequency_range_hz():
            cells[-1] += [
                _image(seen.with_frequencies(*span), side),
                Image(io.BytesIO(pictures.jpeg(pictures.colour_bar())), side, 4, hAlign="LEFT"),
                _text(f"Beat frequency, {span[0]} to {span[1]} Hz", _SMALL),
            ]
    if cells:
        yield _text("Masks, regions and frequency maps", _HEADING)
        yield _text("Regions are green if normal, red if abnormal and yellow if uncertain.", _SMALL)
        yield _table(cells, columns)


def _provenance(report: Report) -> Iterator[Flowable]:
    yield _text("Provenance", _HEADING)
    yield _text(f"{wording.software(report)} {report.provenance.bundle.validation}", _SMALL)
    lines = [f"{v.name}: {wording.recording(v)}. SHA-256 {v.sha256}" for v in report.videos]
    yield from (_text(line, _SMALL) for line in _shortened(lines, _MAX_VIDEOS, "videos"))


def _shortened(lines: Sequence[str], most: int, what: str) -> list[str]:
    more = [f"{len(lines) - most} more {what} are in report.json."] if len(lines) > most else []
    return [*lines[:most], *more]


def _table(cells: list[Any], columns: int) -> Table:
    cells = cells + [[]] * (-len(cells) % columns)
    rows = [cells[at : at + columns] for at in range(0, len(cells), columns)]
    return Table(rows, [_WIDTH / columns] * columns, style=_GRID)


def _image(image: Array, side: float) -> Image:
    height, width = (side * size / max(image.shape) for size in image.shape[:2])
    return Image(io.BytesIO(pictures.jpeg(image)), width, height, hAlign="LEFT")


def _text(text: str, style: ParagraphStyle = _BODY) -> Paragraph:
    return Paragraph(escape(_drawable(text), quote=False), style)


def _drawable(text: str) -> str:
    """A letter that the font lacks is spelled as its code point, so no two IDs look alike."""
    known = cast(TTFont, pdfmetrics.getFont(_REGULAR)).face.charToGlyph
    text = unicodedata.normalize("NFC", text)
    return "".join(c if ord(c) in known and c.isprintable() else f"[U+{ord(c):04X}]" for c in text)
