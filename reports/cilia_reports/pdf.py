"""A Report as one or two pages for the patient's record."""

import io
from collections.abc import Iterator, Sequence
from functools import cache
from html import escape
from typing import Any, cast

from reportlab.lib.colors import HexColor
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.lib.units import mm
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont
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
from cilia_core.arrays import Array
from cilia_reports import pictures, wording
from cilia_reports.field.wording import field_rows

_MARGIN = 18 * mm
_WIDTH, _HEIGHT = A4[0] - 2 * _MARGIN - 12, A4[1] - 2 * _MARGIN - 12
_MAX_VIDEOS, _MAX_PICTURES, _MAX_REASONS, _MAX_IGNORED = 12, 6, 10, 4
"""What two pages hold. The other formats have everything."""

_BODY = ParagraphStyle("body", fontName="Vera", fontSize=9, leading=12.5, spaceAfter=2)
_SMALL = ParagraphStyle("small", _BODY, fontSize=7, leading=9, textColor=HexColor("#4a535e"))
_HEADING = ParagraphStyle(
    "heading", _BODY, fontName="VeraBd", fontSize=11, leading=15, spaceBefore=10
)
_GRID: list[Any] = [("VALIGN", (0, 0), (-1, -1), "TOP"), ("LEFTPADDING", (0, 0), (-1, -1), 0)]


def to_pdf(report: Report, evidence: Sequence[Evidence]) -> bytes:
    _register_fonts()
    pages = [list(_summary(report)), list(_pictures(report, evidence)) + list(_provenance(report))]
    # One video fits on one page. A page that long names overfill shrinks, and does not spill.
    pages = [pages[0] + pages[1]] if len(report.videos) == 1 else pages
    file = io.BytesIO()
    document = SimpleDocTemplate(
        file,
        pagesize=A4,
        title="Ciliary motion report",
        invariant=True,
        **dict.fromkeys(("leftMargin", "rightMargin", "topMargin", "bottomMargin"), _MARGIN),  # type: ignore[arg-type]
    )

    def footer(canvas: Any, _: object) -> None:
        canvas.setFont("Vera", 7)
        canvas.drawString(_MARGIN + 6, _MARGIN / 2, _drawable(report.patient)[:120])
        canvas.drawRightString(A4[0] - _MARGIN - 6, _MARGIN / 2, f"{document.page} of {len(pages)}")

    story: list[Flowable] = []
    for page in pages:
        story += [KeepInFrame(_WIDTH, _HEIGHT, page, mode="shrink"), PageBreak()]
    document.build(story[:-1], footer, footer)
    return file.getvalue()


@cache
def _register_fonts() -> None:
    for name in "Vera", "VeraBd":
        pdfmetrics.registerFont(TTFont(name, f"{name}.ttf"))


def _summary(report: Report) -> Iterator[Flowable]:
    yield _text(
        "Ciliary motion report" + (f": {report.patient}" if report.patient else ""), _HEADING
    )
    if sample := wording.sample(report):
        yield _text(f"Sample: {sample}")
    colour = wording.VERDICT_COLOURS[report.verdict]
    style = ParagraphStyle("verdict", _HEADING, fontSize=20, leading=28, textColor=HexColor(colour))
    yield _text(report.verdict.capitalize(), style)
    yield _text(wording.DISCLAIMER, _SMALL)
    yield from map(_text, _shortened(report.reasons, _MAX_REASONS, "reasons"))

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
    return " ".join([result, *findings, *wording.edits(video)])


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
    known = cast(TTFont, pdfmetrics.getFont("Vera")).face.charToGlyph
    return "".join(c if ord(c) in known and c.isprintable() else f"[U+{ord(c):04X}]" for c in text)
