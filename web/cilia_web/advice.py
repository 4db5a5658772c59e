"""What to record next, while the sample is still alive."""

from cilia.v1.review_pb2 import CaseReport
from cilia_core.vocabulary import Prevents, View

_EDGES_TO_RECORD = 6
"""What labs commonly record of a sample. The vote itself makes do with fewer."""


def advice(case: CaseReport) -> list[str]:
    report = case.reviewed
    usable = sum(not video.set_aside for video in report.videos)
    lines = [f"{usable} usable edges."]
    if usable < _EDGES_TO_RECORD:
        lines = [
            f"{usable} of {_EDGES_TO_RECORD} usable edges: record {_EDGES_TO_RECORD - usable} more."
        ]
    last = report.videos[-1]
    if last.set_aside and last.view != View.TOP:
        causes = [
            f.message for f in last.findings if f.prevents in (Prevents.STROKE, Prevents.ANYTHING)
        ]
        lines += [f"The last is not usable. {cause}" for cause in causes[:1]]
    if all(video.view != View.TOP for video in report.videos):
        lines.append("No top view yet.")
    if removed := sum(video.HasField("result") for video in case.removed):
        lines.append(f"Analysed and then removed: {removed}.")
    return lines
