"""From a patient's videos to a Report.

`Pipeline` turns each video into a frozen `VideoAnalysis`, and `build_report` is a pure function of
those. These names are all that other packages, apart from the host, may use.
"""

from cilia_gateway.analysis import MeasuredClip, MeasuredRegion, Recording, VideoAnalysis
from cilia_gateway.angle import OFFSET_DEG, Z_90, AngleInputs, estimate_angle
from cilia_gateway.pipeline import Pipeline
from cilia_gateway.report import build_report

__all__ = [
    "OFFSET_DEG",
    "Z_90",
    "AngleInputs",
    "MeasuredClip",
    "MeasuredRegion",
    "Pipeline",
    "Recording",
    "VideoAnalysis",
    "build_report",
    "estimate_angle",
]
