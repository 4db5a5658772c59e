"""Checks of a recording. Each finding says what is wrong, and whether the video may still vote.

The limits were set between the values of the real clips and of degraded copies of them;
docs/verdict.md gives both.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cilia_core.arrays import Array
from cilia_core.video import Video
from cilia_imaging.clips import CILIUM_LENGTH_PX, MIN_CLIP_FRAMES, MIN_FPS
from cilia_imaging.cutting import Cut
from cilia_imaging.footage import Footage
from cilia_imaging.regions import CILIUM_LENGTH_UM
from cilia_imaging.survey import Survey

MIN_SIDE_PX = 32
MIN_DURATION_S = 0.4
MAX_DOUBLED_SHARE = 0.3
_REPEAT = 0.1
FLICKER = 0.01
"""SD of the mean grey level, as a share of it."""
MIN_LENGTH_PX = 8
MAX_SATURATED_SHARE = 0.4
MIN_PROFILE_SHARE = 0.4
MIN_SHARPNESS = 0.21
MIN_STRIATION = 0.27
COMB_STRIATION = 0.55
"""Cilia this upright and distinct are in profile, however noisy the fluid around them."""
_ALL_STILL = 0.7
MIN_CILIA_AREA = 1.2
"""In square cilium lengths: about one cell's tuft."""
TISSUE_TRAVEL = 0.2
"""In cilium lengths."""


@dataclass(frozen=True)
class Fault:
    code: str
    message: str
    sets_aside: bool = False


DUPLICATE = Fault("duplicate", "It is a copy of an earlier video.", sets_aside=True)
EMPTY_ROI = Fault(
    "empty-region",
    "A chosen region holds too few cilia of its own to measure. Enlarge it, or end its overlap.",
)


def check_footage(video: Video, footage: Footage) -> Iterator[Fault]:
    """What the header alone shows. A fault that sets the video aside ends its analysis."""
    if len(video.regular) < video.frames:
        yield Fault(
            "frame-gaps",
            f"Frames are missing or mistimed, so only the run from {video.regular[0]} to "
            f"{video.regular[-1]} was used.",
        )
    if video.positions > 1:
        yield Fault(
            "several-positions",
            f"Only the first of its {video.positions} stage positions was read. "
            "Save each as a file.",
        )
    if footage.fps < MIN_FPS:
        yield Fault(
            "low-frame-rate",
            f"At {footage.fps:.4g} fps a stroke cannot be followed. Record at 120 fps or more.",
            sets_aside=True,
        )
    else:
        yield from _check_duration(footage)
    if min(footage.shape) < MIN_SIDE_PX:
        yield Fault(
            "too-small",
            f"Its frames are under {MIN_SIDE_PX} pixels on a side. Record a larger field.",
            sets_aside=True,
        )


def find_repeats(changes: Array) -> Array:
    """For each frame, whether it only repeats the one before while others near it differ."""
    near = np.lib.stride_tricks.sliding_window_view(np.pad(changes, 15, mode="reflect"), 31)
    # The fifth largest: above the repeats of a sixfold conversion, and below a codec's key frames.
    return np.append(False, changes <= _REPEAT * np.sort(near, axis=1)[:, -5])


def check_repeats(repeats: Array, footage: Footage) -> Iterator[Fault]:
    """Once they are dropped from footage that may be converted. A camera's times count them."""
    dropped = footage.may_be_converted
    if repeats[1:].all():
        yield Fault(
            "frozen-frames",
            "All its frames are the same, even in their noise. Check the camera or the export.",
            sets_aside=True,
        )
    elif repeats.any():
        action = "They were left out" if dropped else "Check the camera"
        yield Fault(
            "doubled-frames",
            f"{repeats.sum()} of {len(repeats)} frames repeat the one before. {action}.",
            sets_aside=not dropped and repeats.mean() > MAX_DOUBLED_SHARE,
        )
        yield from _check_duration(footage)


def _check_duration(footage: Footage) -> Iterator[Fault]:
    if len(footage) < max(MIN_CLIP_FRAMES, MIN_DURATION_S * footage.fps):
        yield Fault(
            "too-short",
            f"It lasts {len(footage) / footage.fps:.2g} s, too few beats. Record for 1 s or more.",
            sets_aside=True,
        )


def check_lamp(survey: Survey) -> Iterator[Fault]:
    if survey.brightness.std() > FLICKER * survey.brightness.mean():
        yield Fault("flicker", "The lamp flickers. That was filtered out; a DC lamp avoids it.")


def check_cilia(
    *, length_px: float, saturated: float, profile_share: float, sharpness: float
) -> Iterator[Fault]:
    """What the key frame shows of the cilia that were found."""
    if length_px < MIN_LENGTH_PX:
        yield Fault(
            "low-magnification",
            f"Cilia are about {length_px:.0f} pixels long, too small to show their stroke. "
            "Use a stronger objective.",
            sets_aside=True,
        )
        return
    if saturated > MAX_SATURATED_SHARE / 2:
        yield Fault(
            "saturation",
            f"{saturated:.0%} of the cilia are white or black throughout. Adjust the exposure.",
            sets_aside=saturated > MAX_SATURATED_SHARE,
        )
    if profile_share < MIN_PROFILE_SHARE:
        yield Fault(
            "top-view",
            "The cilia are seen from above, which shows their frequency but not their stroke. "
            "Record an edge in profile.",
            sets_aside=True,
        )
    elif sharpness < MIN_SHARPNESS:
        yield Fault("poor-focus", "The cilia are out of focus. Refocus.", sets_aside=True)


def check_pixel_size(pixel_size_um: float | None, length_px: float) -> Iterator[Fault]:
    if pixel_size_um and not math.isclose(length_px * pixel_size_um, CILIUM_LENGTH_UM):
        yield Fault(
            "pixel-size",
            f"At {pixel_size_um:.3g} µm a pixel, the cilia would be "
            f"{length_px * pixel_size_um:.3g} µm long, so that size was not used. "
            "Check the calibration.",
        )


def check_cuts(cuts: Sequence[Cut], steady: Sequence[Cut]) -> Iterator[Fault]:
    """`steady` are the regions that stabilisation held still, and that go on to be classified."""
    lost = len(cuts) - len(steady)
    if lost or any(cut.travel > TISSUE_TRAVEL for cut in cuts):
        travel = max(cut.travel for cut in cuts)
        outcome = (
            f"{lost} of {len(cuts)} regions could not be held still"
            if lost
            else "it was stabilised"
        )
        yield Fault(
            "tissue-motion",
            f"The tissue moves by up to {travel:.1f} cilium lengths; {outcome}.",
            sets_aside=2 * lost > len(steady),
        )
    if sum(cut.clip.mask.sum() for cut in steady) < MIN_CILIA_AREA * CILIUM_LENGTH_PX**2:
        yield Fault(
            "too-few-cilia",
            "Few or no cilia were found. Record a ciliated edge; if there is none in the "
            "sample, that is a finding of its own.",
            sets_aside=True,
        )


def check_stillness(immotile_fraction: float, striation: float) -> Iterator[Fault]:
    """With no motion to go by, the rim of a bare cell can pass for a fringe."""
    if immotile_fraction > _ALL_STILL and striation < MIN_STRIATION:
        yield Fault(
            "no-visible-cilia",
            "Nothing beats, but no single cilia can be made out either, so this may be bare "
            "tissue. Record an edge where cilia are plainly seen.",
            sets_aside=True,
        )
