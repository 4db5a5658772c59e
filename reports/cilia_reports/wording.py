"""How every format words a Report's numbers."""

from cilia.v1.experiment_pb2 import FieldReport, FieldVideo
from cilia.v1.image_pb2 import Box
from cilia.v1.report_pb2 import Report, VideoResult
from cilia_core.measures import MEASURES, Measure, Result
from cilia_core.vocabulary import Label, Verdict
from cilia_reports.field.wording import field_rows

DISCLAIMER = (
    "This verdict is not validated on patients. It describes motion and is not a diagnosis: video "
    "alone neither confirms nor excludes primary ciliary dyskinesia."
)
VERDICT_COLOURS: dict[str, str] = {
    Verdict.NORMAL: "#00785a",
    Verdict.ABNORMAL: "#b84a00",
    Verdict.INCONCLUSIVE: "#8a6d00",
    Verdict.INSUFFICIENT: "#5b6470",
}


def frequency(result: Result) -> str:
    """With the range of the edges, or the groups of cells, where one figure would hide them."""
    if not result.HasField("cbf_hz"):
        return "none measured"
    text = f"{result.cbf_hz:.1f} Hz"
    if isinstance(result, Report) and len(rates := _rates_hz(result)) > 1:
        return f"{text} (edges from {min(rates):.1f} to {max(rates):.1f} Hz)"
    if isinstance(result, VideoResult) and len(result.frequency_groups) > 1:
        groups = ", ".join(f"{g.share:.0%} at {g.cbf_hz:.1f} Hz" for g in result.frequency_groups)
        return f"{text} ({groups})"
    return text


def _rates_hz(report: Report) -> list[float]:
    videos = [video for video in report.videos if not video.set_aside] or report.videos
    return [video.cbf_hz for video in videos if video.HasField("cbf_hz")]


def edges(report: Report) -> str:
    usable = sum(not video.set_aside for video in report.videos)
    text = f"{usable} of {len(report.videos)} usable"
    return f"{text}, of which {len(_rates_hz(report))} with a beat" if usable else text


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
    if isinstance(result, Report):
        if result.HasField("normal_range_hz"):
            usual = result.normal_range_hz
            shown["Normal range used"] = f"{usual.low:g} to {usual.high:g} Hz"
        shown["Edges"] = edges(result)
    if is_judged(result):
        shown["Pattern"] = result.pattern
    for measure, value in known_measures(result).items():
        text = measure.unit.show(value)
        if ends := measure.interval(result):
            text += " (90%: {} to {})".format(*map(measure.unit.show, ends))
        shown.setdefault(measure.name, text)
    if isinstance(result, VideoResult) and result.HasField("field"):
        shown |= field_rows(result.field)
    return shown


def meanings(report: Report) -> dict[str, str]:
    """A line on each measure that the patient or a video has, by name."""
    results: list[Result] = [report, *report.videos]
    known = {m for result in results for m in known_measures(result)}
    return {measure.name: measure.meaning for measure in MEASURES if measure in known}


def ignored(report: Report) -> list[str]:
    return [f"{file.name} was not analysed: {file.reason}." for file in report.ignored]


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
        known += ignored(result)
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
