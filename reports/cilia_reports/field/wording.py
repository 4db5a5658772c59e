"""How every format words a Field."""

from cilia.v1.experiment_pb2 import FieldReport, FieldVideo
from cilia.v1.field_pb2 import Field, FieldBox
from cilia_reports.field.intervals import Mean
from cilia_reports.field.wells import Comparison, Group

_USUAL_MAX_HZ = 40
"""No cilia are known to beat faster, so a limit above this needs no remark."""


def field_rows(field: Field) -> list[tuple[str, str]]:
    """A label and a value for each thing that was measured, the most important first."""
    rows = [("Active area", f"{_percent(field.active_fraction)} of the field")]
    rows.append(("Field frequency", _frequency(field)))
    if field.HasField("wavelength_px"):
        speed = f"{_length(field, 'wave_speed_px_s')}/s towards {_angle(field.wave_direction_deg)}"
        rows.append(("Metachronal wave", f"{_length(field, 'wavelength_px')} long, {speed}"))
    if field.HasField("coherence_length_px"):
        rows.append(("In step over", _length(field, "coherence_length_px")))
    if field.HasField("beat_order"):
        along = field.HasField("beat_direction_deg")
        axis = f"along {_angle(field.beat_direction_deg, 180)}" if along else "no common axis"
        rows.append(("Beat direction", f"{axis}, order {field.beat_order:.2f}"))
    if field.HasField("circling_fraction"):
        rows.append(
            ("Circling", f"{field.circling_fraction:.0%} of the strokes that were followed")
        )
    if field.HasField("transport_speed_px_s"):
        one_way = field.HasField("transport_direction_deg")
        way = f"towards {_angle(field.transport_direction_deg)}" if one_way else "in all directions"
        rows.append(("Transport", f"{_length(field, 'transport_speed_px_s')}/s {way}"))
    rows += [(f"Box {number}", box_text(box)) for number, box in enumerate(field.boxes, 1)]
    return [*rows, ("Range", _range(field))]


def cells(report: FieldReport, video: FieldVideo) -> list[tuple[str, str]]:
    """What the sheet says of a video, under its own headings."""
    return [(heading, text) for heading in report.columns if (text := video.columns.get(heading))]


def video_rows(report: FieldReport, video: FieldVideo) -> list[tuple[str, str]]:
    return [*cells(report, video), *field_rows(video.field)]


def in_brief(found: Field | FieldBox) -> str:
    if not found.HasField("cbf_hz"):
        return "nothing beats there"
    return f"{found.cbf_hz:.1f} Hz, {_percent(found.active_fraction)} active"


def extent(report: FieldReport, comparison: Comparison) -> str:
    counts = {
        "video": len(report.videos),
        "well": len({reading.well for reading in comparison.readings}),
        "condition": len(comparison.conditions),
        "time point": len(comparison.times),
    }
    told = ", ".join(_count(n, noun) for noun, n in counts.items() if n > 1 or noun == "video")
    return f"{told}. These are measurements, and no verdict."


def group_text(group: Group) -> str:
    frequency = group.means.get("cbf_hz")
    beat = f"{mean_text(frequency)} Hz" if frequency else "nothing beats"
    active = mean_text(group.means["active_fraction"], 100)
    return f"{_count(len(group.readings), 'well')}: {beat}, {active}% active"


def mean_text(mean: Mean | None, factor: float = 1, sign: str = "") -> str:
    """With its interval, where it has one."""
    if mean is None:
        return ""
    value, *ends = (f"{factor * v:{sign}z.1f}" for v in (mean.value, *(mean.interval or ())))
    return f"{value} ({' to '.join(ends)})" if ends else value


def box_text(box: FieldBox) -> str:
    at = box.box
    return f"{at.x},{at.y} ({at.width}×{at.height}): {in_brief(box)}"


def _percent(share: float) -> str:
    """A small patch that beats is never shown as 0%."""
    return f"{share:.1%}" if 0 < share < 0.01 else f"{share:.0%}"


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _frequency(field: Field) -> str:
    if not field.HasField("cbf_hz"):
        return "nothing beats"
    text = f"{field.cbf_hz:.1f} Hz"
    if field.HasField("cbf_spread_hz"):
        text += f", spread {field.cbf_spread_hz:.1f} Hz"
    if len(course := {round(m.cbf_hz, 1) for m in field.timeline if m.HasField("cbf_hz")}) > 1:
        text += f"; {min(course):.1f} to {max(course):.1f} Hz over time"
    return text


def _range(field: Field) -> str:
    text = f"beats of {field.min_hz:.2g} to {field.max_hz:.3g} Hz can show"
    if field.max_hz < _USUAL_MAX_HZ:
        text += "; at this frame rate a faster one would pass for a slower"
    return text


def _length(field: Field, name: str) -> str:
    """In micrometres where they are known."""
    in_um = getattr(field, name.replace("_px", "_um"))
    value, unit = (in_um, "µm") if in_um else (getattr(field, name), "px")
    return f"{value:.{0 if value >= 10 else 1}f} {unit}"


def _angle(degrees: float, turn: int = 360) -> str:
    return f"{round(degrees) % turn}°"
