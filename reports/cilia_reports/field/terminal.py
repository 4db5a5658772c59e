"""A FieldReport as a short result for the terminal."""

from cilia.v1.experiment_pb2 import FieldReport
from cilia_core.cli.program import printable
from cilia_reports.field import wording
from cilia_reports.field.wells import compare


def field_text(report: FieldReport) -> str:
    """Each video's measurements, and then each condition's means where there are several."""
    blocks = []
    for video in report.videos:
        title = video.name
        if video.last_frame - video.first_frame + 1 < video.frames:
            title += f" (frames {video.first_frame} to {video.last_frame} of {video.frames})"
        blocks.append(_block(title, wording.video_rows(report, video)))
    if len(groups := compare(report).groups) > 1:
        rows = [(f"{g.condition} {g.time}".strip(), wording.group_text(g)) for g in groups]
        blocks.append(_block("Means of the wells, with 95% intervals", rows))
    blocks += [printable(f"Ignored: {stray.name} ({stray.reason}).") for stray in report.ignored]
    return "\n\n".join(blocks)


def _block(title: str, rows: list[tuple[str, str]]) -> str:
    width = max(len(label) for label, _ in rows)
    return "\n".join(map(printable, [title, *(f"  {a:{width}}  {b}" for a, b in rows)]))
