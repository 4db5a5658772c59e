"""What the pipeline needs of the two workers, wherever they run."""

from typing import Protocol

from cilia.v1.report_pb2 import Worker
from cilia_core.arrays import Array
from cilia_core.clips import Clip, ClipResult
from cilia_core.stills import Still


class Segmenter(Protocol):
    def segment(self, still: Still) -> tuple[Array, Worker]:
        """The cilia mask, and who made it."""


class MotionAnalyzer(Protocol):
    def analyze(self, clip: Clip) -> tuple[ClipResult, Worker]:
        """The measures and class of a region, and who made them."""
