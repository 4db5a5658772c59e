"""What the pipeline needs of the two workers, wherever they run."""

from typing import Protocol

from cilia.v1.field_pb2 import FieldTileResult
from cilia.v1.report_pb2 import Worker
from cilia_core.model.calibration import Calibration
from cilia_imaging.clips import Clip, ClipResult
from cilia_imaging.field.tiles import Tile
from cilia_imaging.stills import Segmentation, Still


class Segmenter(Protocol):
    def segment(self, still: Still) -> tuple[Segmentation, Worker]:
        """The cilia and their length, and who found them."""


class MotionAnalyzer(Protocol):
    def analyze(self, clip: Clip) -> tuple[ClipResult, Worker]:
        """The measures and class of a region, and who made them."""

    def analyze_field(self, tile: Tile) -> tuple[FieldTileResult, Worker]:
        """What beats in one tile of a whole field, and who measured it."""

    def describe(self) -> tuple[Calibration, Worker]:
        """The calibration of its bundle, and who serves that."""
