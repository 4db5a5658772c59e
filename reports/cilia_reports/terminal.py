"""A Report as a short result for the terminal."""

from rich.console import Console
from rich.table import Table
from rich.text import Text

from cilia.v1.report_pb2 import Report, VideoResult
from cilia_core.cli.program import printable
from cilia_core.vocabulary import Verdict
from cilia_reports import wording

_COLOURS: dict[str, str] = {Verdict.NORMAL: "green", Verdict.ABNORMAL: "red"}
_SHOWN = (
    "Beat frequency",
    "Normal range used",
    "Edges",
    "Pattern",
    "Immotile cilia",
    "Stroke amplitude",
    "Beat angle (estimate)",
)


def print_report(report: Report) -> None:
    console = Console(highlight=False)
    console.width = min(console.width, 100)
    # Each cell is Text, never markup, since names come from users.
    table = Table.grid(padding=(0, 2))
    table.add_column(style="dim", no_wrap=True)
    table.add_column(overflow="fold")

    def row(heading: str, text: str, style: str = "") -> None:
        table.add_row(heading, Text(printable(text), style))

    if report.patient:
        row("Patient", report.patient)
    row("Verdict", report.verdict, f"bold {_COLOURS.get(report.verdict, 'yellow')}")
    row("", wording.DISCLAIMER, "dim")
    for index, reason in enumerate(report.reasons):
        row("" if index else "Reasons", reason)
    for name, value in wording.measurements(report).items():
        if name in _SHOWN:
            row(name, value)
    for index, video in enumerate(report.videos):
        row("" if index else "Regions", _video(video))
        for finding in [] if video.set_aside else video.findings:
            row("", f"  {finding.message}", "yellow")
    for index, line in enumerate(wording.ignored(report)):
        row("" if index else "Ignored", line, "yellow")
    bundle = report.provenance.bundle
    row("Models", f"Bundle {bundle.id}. {bundle.validation}", "dim")
    console.print(table)


def _video(video: VideoResult) -> str:
    text = f"{video.name}: {wording.tally(video)}"
    if video.HasField("cbf_hz"):
        text += f"; {wording.frequency(video)}"
    if video.HasField("field"):
        text += f"; {video.field.active_fraction:.0%} of the field beats"
    if video.last_frame - video.first_frame < 0.95 * video.frames - 1:
        text += f" (frames {video.first_frame} to {video.last_frame} of {video.frames})"
    return text
