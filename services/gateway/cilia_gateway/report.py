"""A patient's Report, as a pure function of the analyses of their videos."""

from collections.abc import Sequence

from cilia.v1.gateway_pb2 import AnalyzeOptions
from cilia.v1.report_pb2 import Provenance, Report
from cilia_core.model.calibration import Calibration
from cilia_gateway.analysis import VideoAnalysis
from cilia_gateway.summary import video_result
from cilia_gateway.verdict import conclude

REPORT_FORMAT_VERSION = 1


def build_report(
    analyses: Sequence[VideoAnalysis],
    options: AnalyzeOptions,
    provenance: Provenance,
    calibration: Calibration,
) -> Report:
    report = Report(
        format_version=REPORT_FORMAT_VERSION,
        patient=options.patient,
        conditions=options.conditions,
        provenance=provenance,
        videos=(video_result(video, calibration, provenance.bundle.preset) for video in analyses),
    )
    for analysis in analyses:
        for stage, seconds in analysis.timings_s.items():
            report.timings_s[stage] += seconds
    conclude(report, calibration.vote)
    return report
