"""Checks of a recording. Each finding says what is wrong, and what that keeps from being measured.

The limits come from the bundle, whose manifest says where each came from.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from cilia.v1.motion_pb2 import ClipTraits
from cilia.v1.report_pb2 import Finding
from cilia_core.model.calibration import QualityLimits
from cilia_core.video import Video
from cilia_core.vocabulary import Prevents, View
from cilia_imaging.clips import CILIUM_LENGTH_PX, MIN_CLIP_FRAMES, MIN_FPS
from cilia_imaging.cutting import Cut
from cilia_imaging.footage import Footage
from cilia_imaging.scene import Scene
from cilia_imaging.survey import Survey

MIN_SIDE_PX = 32
_FEW_SPOILT = 0.1
"""So small a share of spoilt frames is not worth a word."""
_EXPORT_AGAIN = "Save it from the camera again, without compression or at the highest quality."


def finding(code: str, message: str, prevents: Prevents = Prevents.NOTHING) -> Finding:
    return Finding(code=code, message=message, prevents=prevents)


TOP_VIEW = finding(
    "top-view",
    "The cilia are seen from above, which shows their frequency but not their stroke. "
    "That takes an edge in profile.",
    Prevents.STROKE,
)
TOO_FEW_CILIA = finding(
    "too-few-cilia",
    "The analysis could not locate enough cilia to measure, which does not mean that the sample "
    "lacks them. Record a ciliated edge in profile, or mark one as a region.",
    Prevents.STROKE,
)


DUPLICATE = finding("duplicate", "It is a copy of an earlier video.", Prevents.ANYTHING)
_STARVED = finding(
    "compression",
    f"A codec has copied so much of it that a beat may be lost or false. {_EXPORT_AGAIN}",
    Prevents.ANYTHING,
)


def may_hide_stillness(findings: Sequence[Finding]) -> bool:
    """Whether a video may have been set aside because its cilia are immotile."""
    codes = {found.code for found in findings}
    still = _STARVED in findings or bool(codes & {"nothing-beats", "no-visible-cilia"})
    return still and DUPLICATE.code not in codes


def sets_aside(findings: Iterable[Finding]) -> bool:
    """Whether a video must stay out of the vote, which is on the stroke."""
    return any(found.prevents in (Prevents.STROKE, Prevents.ANYTHING) for found in findings)


def check_footage(video: Video, footage: Footage, limits: QualityLimits) -> list[Finding]:
    """What can be told before any cilia are sought."""
    if not np.ptp(footage.key) and footage.read >= MIN_CLIP_FRAMES:
        blank = "Its frames are blank. Check the lamp and the exposure."
        return [finding("saturation", blank, Prevents.ANYTHING)]
    if footage.repeats == footage.read - 1 >= MIN_CLIP_FRAMES:
        same = "All its frames are the same, even in their noise. Check the camera or the export."
        return [finding("frozen-frames", same, Prevents.ANYTHING)]
    # A codec copies whole frames in which nothing beats, or in which it has erased the beat.
    least = limits.min_duration_s * footage.fps
    if len(footage.frames) < least < footage.read and footage.repeats > footage.read / 4:
        return [_STARVED]
    return [*_check_frames(footage), *_check_header(video, footage, limits)]


def _check_frames(footage: Footage) -> Iterator[Finding]:
    if footage.repeats:
        yield finding(
            "doubled-frames",
            f"{footage.repeats} of {footage.read} frames repeat the one before. "
            "They were left out.",
        )
    if footage.spoilt > _FEW_SPOILT * footage.read:
        yield finding(
            "unsteady",
            "The light, the focus or the stage changes during the recording, so only its best "
            "stretch was used.",
        )


def _check_header(video: Video, footage: Footage, limits: QualityLimits) -> Iterator[Finding]:
    if len(video.regular) < video.frames:
        yield finding(
            "frame-gaps",
            f"Frames are missing or mistimed, so only the run from {video.regular[0]} to "
            f"{video.regular[-1]} was used.",
        )
    if footage.fps < max(MIN_FPS, limits.min_fps):
        yield finding(
            "low-frame-rate",
            f"At {footage.fps:.4g} fps a stroke cannot be followed. Record at 120 fps or more.",
            Prevents.ANYTHING,
        )
    elif len(footage.frames) < max(MIN_CLIP_FRAMES, limits.min_duration_s * footage.fps):
        yield finding(
            "too-short",
            f"Its usable stretch lasts {len(footage.frames) / footage.fps:.2g} s, too few beats. "
            "Record for 1 s or more.",
            Prevents.ANYTHING,
        )
    if min(footage.shape) < MIN_SIDE_PX:
        yield finding(
            "too-small",
            f"Its frames are under {MIN_SIDE_PX} pixels on a side. Record a larger field.",
            Prevents.ANYTHING,
        )


def check_lamp(seen: Survey, limits: QualityLimits) -> Iterator[Finding]:
    if seen.lamp.banding > limits.max_flicker:
        yield finding(
            "uneven-flicker",
            "Bands of light cross the frame, as when a rolling shutter meets a mains lamp. They "
            "were filtered out; a DC lamp avoids them.",
        )
    elif seen.lamp.flicker > limits.max_flicker:
        yield finding("flicker", "The lamp flickers. That was filtered out; a DC lamp avoids it.")


def check_compression(scene: Scene, limits: QualityLimits) -> Iterator[Finding]:
    """A codec that works on single frames leaves blocks, and the beat. One that copies does not."""
    blocky = scene.blockiness > limits.max_blockiness
    if scene.held_share > (limits.max_held_share if blocky else limits.starved_held_share):
        yield _STARVED
    elif blocky or scene.held_share > limits.max_held_share:
        yield finding(
            "compression", f"It is compressed, which can shrink a stroke. {_EXPORT_AGAIN}"
        )


def check_scene(
    scene: Scene, pixel_size_um: float | None, limits: QualityLimits
) -> Iterator[Finding]:
    """What the key frame shows of the cilia that were found."""
    length_px = scene.length.px
    if pixel_size_um and not scene.pixel_size_fits:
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
        yield TOP_VIEW
    elif scene.length.log_sd > limits.max_length_log_sd:
        yield finding(
            "unknown-scale",
            "The length of the cilia cannot be made out, so neither can the size of their stroke. "
            "State the pixel size, or record a sharper edge.",
            Prevents.STROKE,
        )


def check_tissue(cuts: Sequence[Cut], limits: QualityLimits) -> Iterator[Finding]:
    lost = sum(not cut.is_steady(limits) for cut in cuts)
    if lost:
        yield finding(
            "tissue-motion",
            f"The tissue turns or deforms, and {lost} of {len(cuts)} regions could not be held "
            "still. Record an edge that lies at rest.",
            Prevents.STROKE if 2 * lost > len(cuts) else Prevents.NOTHING,
        )
    elif (travel := max((cut.travel for cut in cuts), default=0)) > limits.max_tissue_travel:
        yield finding(
            "tissue-motion",
            f"The tissue moves by up to {travel:.1f} cilium lengths; it was stabilised.",
        )


def check_amount(cuts: Sequence[Cut], limits: QualityLimits) -> Iterator[Finding]:
    if sum(cut.clip.mask.sum() for cut in cuts) < limits.min_cilia_area * CILIUM_LENGTH_PX**2:
        yield TOO_FEW_CILIA


def check_clarity(traits: ClipTraits, view: View, limits: QualityLimits) -> Iterator[Finding]:
    """How well the clips show the cilia. Lesser flaws only widen the angle's interval.

    A top view has neither a scale to judge its focus by, nor tissue that is free of cilia.
    """
    if traits.noise > limits.max_noise:
        yield finding(
            "noise",
            "The cilia are too faint against the noise. Use more light or more contrast.",
            Prevents.STROKE,
        )
    elif view is View.SIDE and traits.sharpness < limits.min_sharpness:
        yield finding("poor-focus", "The cilia are out of focus. Refocus.", Prevents.STROKE)
    if view is View.SIDE and traits.rocking > limits.max_rocking:
        yield finding(
            "rocking",
            "The tissue rocks in time with the beat, and its motion cannot be told from the "
            "stroke. Record an edge of a larger piece, which lies at rest.",
            Prevents.STROKE,
        )


def check_stillness(
    still_share: float | None, findings: Sequence[Finding], scene: Scene, limits: QualityLimits
) -> Iterator[Finding]:
    """Cilia are believed to be immotile only where the recording would have shown a beat.

    `still_share` is None where no region beats, and none is seen to be still either.
    """
    if still_share is not None and still_share <= limits.all_still_share:
        return
    if sets_aside(findings):
        yield finding("nothing-beats", "Little or no beat was seen in it.", Prevents.STROKE)
    elif still_share is None:
        return
    elif scene.held_share > limits.max_held_share:
        yield finding(
            "nothing-beats",
            "Little or no beat was seen in it, but compression can erase a faint one.",
            Prevents.STROKE,
        )
    elif scene.striation < limits.min_striation:
        yield finding(
            "no-visible-cilia",
            "Nothing beats, but single cilia cannot be made out either, so immotile cilia cannot "
            "be told from a bare edge. Record an edge where cilia are plainly seen.",
            Prevents.STROKE,
        )
