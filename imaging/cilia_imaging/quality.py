"""Checks of a recording. Each finding says what is wrong, and what that keeps from being measured.

The limits come from the bundle, whose manifest says where each came from.
"""

import math
from collections.abc import Iterable, Iterator, Sequence

from cilia.v1.report_pb2 import Finding
from cilia_core.model.calibration import QualityLimits
from cilia_core.video import Video
from cilia_core.vocabulary import Prevents, View
from cilia_imaging.clips import CILIUM_LENGTH_PX, MIN_CLIP_FRAMES, MIN_FPS
from cilia_imaging.cutting import Cut
from cilia_imaging.footage import Footage
from cilia_imaging.regions import CILIUM_LENGTH_UM
from cilia_imaging.scene import Scene
from cilia_imaging.survey import Survey

MIN_SIDE_PX = 32


def finding(code: str, message: str, prevents: Prevents = Prevents.NOTHING) -> Finding:
    return Finding(code=code, message=message, prevents=prevents)


def sets_aside(findings: Iterable[Finding]) -> bool:
    """Whether a video must stay out of the vote, which is on the stroke."""
    return any(found.prevents in (Prevents.STROKE, Prevents.ANYTHING) for found in findings)


def check_footage(video: Video, footage: Footage, limits: QualityLimits) -> list[Finding]:
    """What can be told before any cilia are sought."""
    findings = list(_check_header(video, footage, limits))
    return findings if sets_aside(findings) else [*findings, *_check_repeats(footage, limits)]


def _check_header(video: Video, footage: Footage, limits: QualityLimits) -> Iterator[Finding]:
    if len(video.regular) < video.frames:
        yield finding(
            "frame-gaps",
            f"Frames are missing or mistimed, so only the run from {video.regular[0]} to "
            f"{video.regular[-1]} was used.",
        )
    if video.positions > 1:
        yield finding(
            "several-positions",
            f"Only the first of its {video.positions} stage positions was read. "
            "Save each as a file.",
        )
    if footage.fps < max(MIN_FPS, limits.min_fps):
        yield finding(
            "low-frame-rate",
            f"At {footage.fps:.4g} fps a stroke cannot be followed. Record at 120 fps or more.",
            Prevents.ANYTHING,
        )
    elif not footage.repeats[1:].all() or len(footage.span) < MIN_CLIP_FRAMES:
        yield from _check_duration(footage, limits)
    if min(footage.shape) < MIN_SIDE_PX:
        yield finding(
            "too-small",
            f"Its frames are under {MIN_SIDE_PX} pixels on a side. Record a larger field.",
            Prevents.ANYTHING,
        )


def _check_duration(footage: Footage, limits: QualityLimits) -> Iterator[Finding]:
    if len(footage.frames) < max(MIN_CLIP_FRAMES, limits.min_duration_s * footage.fps):
        yield finding(
            "too-short",
            f"It lasts {len(footage.frames) / footage.fps:.2g} s, too few beats. "
            "Record for 1 s or more.",
            Prevents.ANYTHING,
        )


def _check_repeats(footage: Footage, limits: QualityLimits) -> Iterator[Finding]:
    repeats = footage.repeats
    if repeats[1:].all():
        yield finding(
            "frozen-frames",
            "All its frames are the same, even in their noise. Check the camera or the export.",
            Prevents.ANYTHING,
        )
    elif repeats.any():
        action = "They were left out" if footage.repeats_dropped else "Check the camera"
        too_many = not footage.repeats_dropped and repeats.mean() > limits.max_doubled_share
        yield finding(
            "doubled-frames",
            f"{repeats.sum()} of {len(repeats)} frames repeat the one before. {action}.",
            Prevents.ANYTHING if too_many else Prevents.NOTHING,
        )


def check_lamp(seen: Survey, limits: QualityLimits) -> Iterator[Finding]:
    if seen.brightness.std() > limits.max_flicker * seen.brightness.mean():
        yield finding("flicker", "The lamp flickers. That was filtered out; a DC lamp avoids it.")


def check_scene(
    scene: Scene, pixel_size_um: float | None, limits: QualityLimits
) -> Iterator[Finding]:
    """What the key frame shows of the cilia that were found."""
    length_px = scene.length_px
    if pixel_size_um and not math.isclose(length_px * pixel_size_um, CILIUM_LENGTH_UM):
        yield finding(
            "pixel-size",
            f"At {pixel_size_um:.3g} µm a pixel, the cilia would be "
            f"{length_px * pixel_size_um:.3g} µm long, so that size was not used. "
            "Check the calibration.",
        )
    if length_px < limits.min_length_px:
        yield finding(
            "low-magnification",
            f"Cilia are about {length_px:.0f} pixels long, too small to show their stroke. "
            "Use a stronger objective.",
            Prevents.STROKE,
        )
        return
    if scene.saturated_share > limits.max_saturated_share / 2:
        too_much = scene.saturated_share > limits.max_saturated_share
        yield finding(
            "saturation",
            f"{scene.saturated_share:.0%} of the cilia are white or black throughout. "
            "Adjust the exposure.",
            Prevents.STROKE if too_much else Prevents.NOTHING,
        )
    if scene.view is View.TOP:
        yield finding(
            "top-view",
            "The cilia are seen from above, which shows their frequency but not their stroke. "
            "Record an edge in profile.",
            Prevents.STROKE,
        )
    elif scene.sharpness < limits.min_sharpness:
        yield finding("poor-focus", "The cilia are out of focus. Refocus.", Prevents.STROKE)


def check_tissue(cuts: Sequence[Cut], limits: QualityLimits) -> Iterator[Finding]:
    lost = sum(not cut.is_steady(limits) for cut in cuts)
    if lost or any(cut.travel > limits.max_tissue_travel for cut in cuts):
        travel = max(cut.travel for cut in cuts)
        outcome = (
            f"{lost} of {len(cuts)} regions could not be held still"
            if lost
            else "it was stabilised"
        )
        yield finding(
            "tissue-motion",
            f"The tissue moves by up to {travel:.1f} cilium lengths; {outcome}.",
            Prevents.STROKE if 3 * lost > len(cuts) else Prevents.NOTHING,
        )


def check_amount(measured: Sequence[Cut], limits: QualityLimits) -> Iterator[Finding]:
    if sum(cut.clip.mask.sum() for cut in measured) < limits.min_cilia_area * CILIUM_LENGTH_PX**2:
        yield finding(
            "too-few-cilia",
            "Few or no cilia were found. Record a ciliated edge; if there is none in the "
            "sample, that is a finding of its own.",
            Prevents.STROKE,
        )


def check_stillness(
    immotile_fraction: float, scene: Scene, limits: QualityLimits
) -> Iterator[Finding]:
    """With no motion to go by, the rim of a bare cell can pass for a fringe."""
    if immotile_fraction > limits.all_still_share and scene.striation < limits.min_striation:
        yield finding(
            "no-visible-cilia",
            "Nothing beats, but no single cilia can be made out either, so this may be bare "
            "tissue. Record an edge where cilia are plainly seen.",
            Prevents.STROKE,
        )
