"""A Report as a short result for the terminal."""

from rich.console import Console
from rich.table import Table
from rich.text import Text

from cilia.v1.report_pb2 import Report, VideoResult
from cilia_core.commands import printable
from cilia_core.vocabulary import Label, Verdict

_COLOURS: dict[str, str] = {Verdict.NORMAL: "green", Verdict.ABNORMAL: "red"}
DISCLAIMER = "This describes motion. Video alone neither confirms nor excludes PCD."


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
    for index, reason in enumerate(report.reasons):
        row("" if index else "Reasons", reason)
    row("Frequency", _frequency(report))
    if report.verdict != Verdict.INSUFFICIENT:
        row("Pattern", _pattern(report))
    for index, video in enumerate(report.videos):
        row("" if index else "Regions", _video(video))
        for finding in [] if video.set_aside else video.findings:
            row("", f"  {finding.message}", "yellow")
    bundle = report.provenance.bundle
    row("Models", f"Bundle {bundle.id}. {bundle.validation}", "dim")
    row("", DISCLAIMER, "dim")
    console.print(table)


def _frequency(result: Report | VideoResult) -> str:
    return f"{result.cbf_hz:.1f} Hz" if result.HasField("cbf_hz") else "no beat"


def _pattern(report: Report) -> str:
    parts = [report.pattern, f"{report.immotile_fraction:.0%} immotile"]
    if report.measures.HasField("stroke_amplitude"):
        parts.append(f"stroke {report.measures.stroke_amplitude:.2f} cilium lengths")
    return ", ".join(parts)


def _video(video: VideoResult) -> str:
    labels = [region.label for region in video.regions]
    counts = [f"{labels.count(label)} {label}" for label in Label if label in labels]
    text = f"{video.name}: {'set aside' if video.set_aside else ', '.join(counts)}"
    if video.regions:
        text += f"; {_frequency(video)}"
    if video.last_frame - video.first_frame < 0.95 * video.frames - 1:
        text += f" (frames {video.first_frame} to {video.last_frame} of {video.frames})"
    return text
