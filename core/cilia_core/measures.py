"""The table of measures. Summaries, reports, records and docs/measures.md all draw on it.

A new measure needs a field in report.proto, a row here, and the code that computes it.
"""

from dataclasses import dataclass
from enum import Enum, StrEnum

from cilia.v1.report_pb2 import Measures, Region, Report, VideoResult

Result = Report | VideoResult | Region


class Unit(Enum):
    """Its code in UCUM, how a value is shown, and what a stored value is multiplied by."""

    HERTZ = "Hz", "{:.1f} Hz"
    PERCENT = "%", "{:.0f}%", 100
    LENGTHS = "1", "{:.2f} cilium lengths"
    RATIO = "1", "{:.2f}"
    MICROMETRES = "um", "{:.0f} µm"
    DEGREES = "deg", "{:.0f}°"
    MICROMETRES_A_SECOND = "um/s", "{:.0f} µm/s"

    def __init__(self, ucum: str, form: str, factor: int = 1) -> None:
        self.ucum, self.form, self.factor = ucum, form, factor

    def show(self, value: float) -> str:
        return self.form.format(self.factor * value)


class Pooling(StrEnum):
    """How the value of a video follows from its regions, and that of a patient from the videos."""

    MEAN = "Mean of the regions by area; mean of the videos"
    SPECTRUM = "From the pooled spectra of the regions; median of the videos"
    MAP = "From the frequency maps of the regions; mean of the videos"
    VOTE = "From the labels of the regions; from those of all videos, as they vote"
    ESTIMATE = "From all beating regions; mean of the videos, and of the ends of their intervals"


@dataclass(frozen=True)
class Measure:
    field: str
    """In a Report, a VideoResult and a Region, or in their `measures`."""
    name: str
    unit: Unit
    meaning: str
    code: str
    """In DICOM and FHIR, with its meaning there."""
    code_meaning: str
    pooling: Pooling = Pooling.MEAN
    of_stroke: bool = True
    """Whether it is withheld where the stroke cannot be measured."""

    def get(self, result: Result) -> float | None:
        holder = self._holder(result)
        return float(getattr(holder, self.field)) if holder.HasField(self.field) else None  # type: ignore[arg-type]

    def interval(self, result: Result) -> tuple[float, float] | None:
        """The ends of the 90% interval, for an estimate."""
        found = result.measures.intervals.get(self.field)
        return None if found is None else (found.low, found.high)

    def set(self, result: Result, value: float | None) -> None:
        if value is not None:
            setattr(self._holder(result), self.field, value)
        else:
            self._holder(result).ClearField(self.field)  # type: ignore[arg-type]

    def _holder(self, result: Result) -> Result | Measures:
        return result.measures if self.field in Measures.DESCRIPTOR.fields_by_name else result


MEASURES = (
    Measure(
        "cbf_hz",
        "Beat frequency",
        Unit.HERTZ,
        "Beats a second.",
        "cbf",
        "Ciliary beat frequency",
        Pooling.SPECTRUM,
        of_stroke=False,
    ),
    Measure(
        "immotile_fraction",
        "Immotile cilia",
        Unit.PERCENT,
        "The share of the analysed cilia that do not move.",
        "immotile",
        "Share of cilia that are immotile",
    ),
    Measure(
        "cbf_spread_hz",
        "Spread of frequency",
        Unit.HERTZ,
        "How much the frequency varies from place to place within a video, as a robust SD.",
        "cbf-spread",
        "Spread of the beat frequency",
        Pooling.MAP,
        of_stroke=False,
    ),
    Measure(
        "stroke_amplitude",
        "Stroke amplitude",
        Unit.LENGTHS,
        "How far the image of the cilia travels in a stroke. An index from optical flow.",
        "amplitude",
        "Stroke amplitude in cilium lengths",
    ),
    Measure(
        "regularity",
        "Regularity",
        Unit.RATIO,
        "How alike one beat and the next look, from 0 to 1.",
        "regularity",
        "Regularity of the beat",
    ),
    Measure(
        "coordination",
        "Coordination",
        Unit.RATIO,
        "How well cilia keep in step with those a third of a length away, from 0 to 1.",
        "coordination",
        "Coordination of neighbouring cilia",
    ),
    Measure(
        "wavelength",
        "Relative wavelength",
        Unit.LENGTHS,
        "The distance between the crests of the metachronal wave, where there is one.",
        "wavelength-rel",
        "Metachronal wavelength in cilium lengths",
    ),
    Measure(
        "wavelength_um",
        "Wavelength",
        Unit.MICROMETRES,
        "The distance between the crests of the metachronal wave, where the pixel size is known.",
        "wavelength",
        "Metachronal wavelength",
    ),
    Measure(
        "dyskinetic_fraction",
        "Dyskinetic share",
        Unit.PERCENT,
        "The abnormal share of the cilia that have a clear label.",
        "dyskinetic",
        "Share of cilia that are dyskinetic",
        Pooling.VOTE,
    ),
    Measure(
        "beat_angle_deg",
        "Beat angle (estimate)",
        Unit.DEGREES,
        "The sweep of the beating cilia; 60° to 80° in health. Calibrated on simulated video.",
        "angle",
        "Estimated beat angle",
        Pooling.ESTIMATE,
    ),
    Measure(
        "tip_speed_um_s",
        "Tip distance (estimate)",
        Unit.MICROMETRES_A_SECOND,
        "How far a tip travels in a second, from the angle and the frequency. Without a pixel "
        "size, cilia are taken to be 6 µm long.",
        "tip-distance",
        "Estimated distance that a tip travels in a second",
        Pooling.ESTIMATE,
    ),
)
