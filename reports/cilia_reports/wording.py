"""How every format words a Report's numbers."""

from cilia.v1.experiment_pb2 import FieldReport, FieldVideo
from cilia.v1.image_pb2 import Box
from cilia.v1.report_pb2 import Report, VideoResult
from cilia_core.measures import MEASURES, Measure, Result
from cilia_core.vocabulary import Label, Verdict

DISCLAIMER = (
    "This describes motion and is not a diagnosis: video alone neither confirms nor excludes "
    "primary ciliary dyskinesia."
)
VERDICT_COLOURS: dict[str, str] = {
    Verdict.NORMAL: "#00785a",
    Verdict.ABNORMAL: "#b84a00",
    Verdict.INCONCLUSIVE: "#8a6d00",
    Verdict.INSUFFICIENT: "#5b6470",
}


def frequency(result: Result) -> str:
    return f"{result.cbf_hz:.1f} Hz" if result.HasField("cbf_hz") else "none measured"


def known_measures(result: Result) -> dict[Measure, float]:
    """The measures that have a value. Older Reports hold a 0 for an unknown immotile share."""
    values = {measure: measure.get(result) for measure in MEASURES}
    return {
        measure: value
        for measure, value in values.items()
        if value is not None and (measure.field != "immotile_fraction" or is_judged(result))
    }


def measurements(result: Result) -> dict[str, str]:
    """The measures that have a value, and the pattern, as text by name."""
    shown = {"Beat frequency": frequency(result)}
    if is_judged(result):
        shown["Pattern"] = result.pattern
    return shown | {m.name: m.unit.show(value) for m, value in known_measures(result).items()}


def sample(report: Report) -> str:
    known = report.conditions
    parts = [known.sample] if known.sample else []
    if known.HasField("temperature_c"):
        parts.append(f"{known.temperature_c:g} °C")
    if known.HasField("normal_min_hz"):
        parts.append(f"normal range {known.normal_min_hz:g} to {known.normal_max_hz:g} Hz")
    return ", ".join(parts)


def tally(video: VideoResult) -> str:
    if video.set_aside:
        return "set aside"
    labels = [region.label for region in video.regions]
    counts = ", ".join(f"{labels.count(label)} {label}" for label in Label if label in labels)
    return counts + (" (chosen by the user)" if video.regions_chosen else "")


def edits(video: VideoResult) -> list[str]:
    """How the user changed the regions."""
    sentences = []
    for edit in video.region_edits:
        found = f"the {edit.label_before} region at {_box(edit.before)}"
        if not edit.HasField("before"):
            sentences.append(f"The user drew a region at {_box(edit.after)}.")
        elif edit.HasField("after"):
            sentences.append(f"The user moved {found} to {_box(edit.after)}.")
        else:
            sentences.append(f"The user rejected {found}.")
    return sentences


def remarks(result: Report | VideoResult) -> list[str]:
    """What goes with the coded values, for formats that have no layout."""
    if isinstance(result, Report):
        bundle = result.provenance.bundle
        known = [f"Sample: {sample(result)}."] if sample(result) else []
        chosen = any(video.regions_chosen for video in result.videos)
        known += ["The user chose some of the regions."] if chosen else []
        return [*result.reasons, *known, f"Bundle {bundle.id}. {bundle.validation}", DISCLAIMER]
    about = f"{result.name}: {recording(result)}. Regions: {tally(result)}."
    return [about, *(finding.message for finding in result.findings), *edits(result)]


def recording(video: VideoResult | FieldVideo) -> str:
    size = f", {video.pixel_size_um:.3g} µm a pixel" if video.pixel_size_um else ""
    return (
        f"{video.width}×{video.height}{size}, {video.fps:.5g} fps ({video.fps_source}), "
        f"frames {video.first_frame} to {video.last_frame} of {video.frames}"
    )


def software(report: Report | FieldReport) -> str:
    made = report.provenance
    return f"Cilia {made.version}, bundle {made.bundle.id}, on {', '.join(made.devices)}."


def is_judged(result: Result) -> bool:
    if isinstance(result, Report):
        return any(not video.set_aside for video in result.videos)
    return not result.set_aside if isinstance(result, VideoResult) else bool(result.area_px)


def _box(box: Box) -> str:
    return f"{box.x},{box.y} ({box.width}×{box.height})"
