"""Stills with their masks: a lab's, by its index, and simulated ones."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from cilia_core.arrays import Array
from cilia_imaging.stills import CiliumLength, Still, fringe_width_px, motion_map
from cilia_training.simulator.beats import Pattern
from cilia_training.simulator.optics import Optics
from cilia_training.simulator.recording import Setup, simulate
from cilia_training.simulator.tissue import View

CELL, CILIA = 1, 2
_LENGTH_PER_WIDTH = 0.85
"""A drawn mask reaches a little beyond the tips and the roots."""
_OWN_WIDTH_SHARE = 0.4
"""Widths of masks from one microscope vary by 30%, and real cilia by less than half of that."""
_FROM_ABOVE_LOG_SD = 0.6
"""A view from above hardly shows the length, and the network is taught to say so."""


@dataclass(frozen=True)
class Example:
    patient: str
    name: str
    still: Still
    labels: Array
    """(height, width): 0 for background, CELL or CILIA. Empty where there is no mask."""
    files: tuple[Path, ...] = ()
    length: CiliumLength | None = None
    guessed: bool = False
    """Whether the labels are a network's own."""

    @property
    def digest(self) -> str:
        """Lets an evaluation say that a frame was trained on, with no patient ID in the bundle."""
        return hashlib.sha256(self.still.image.tobytes()).hexdigest()[:10]


def with_lengths(examples: Sequence[Example]) -> list[Example]:
    """Give each example with cilia a length, from the width of its mask.

    A width within a factor of two of the median is taken to be of the same magnification, and is
    drawn towards that median.
    """
    widths = [fringe_width_px(example.labels == CILIA) for example in examples]
    usual = float(np.median([width for width in widths if width] or [1]))

    def length(width: float) -> CiliumLength | None:
        if 0.5 <= width / usual <= 2:
            width = usual * (width / usual) ** _OWN_WIDTH_SHARE
        return CiliumLength(_LENGTH_PER_WIDTH * width, 0) if width else None

    return [replace(e, length=length(width)) for e, width in zip(examples, widths, strict=True)]


def simulated_example(seed: int) -> Example:
    """What the real stills lack: a known length, other optics, top views and bare tissue."""
    rng = np.random.default_rng(seed)
    view = list(View)[rng.choice(len(View), p=(0.72, 0.14, 0.1, 0.04))]
    from_above = view is View.TOP
    # Nothing in one frame tells immotile cilia seen from above from the cell under them.
    patterns = [Pattern.NORMAL, Pattern.STIFF, Pattern.WAVY, Pattern.INCOMPLETE]
    patterns += [] if from_above else [Pattern.IMMOTILE]
    length_px = float(np.exp(rng.uniform(*np.log((7, 36) if from_above else (22, 42)))))
    recording = simulate(
        Setup(
            seed=seed,
            pattern=patterns[rng.integers(len(patterns))],
            cbf_hz=rng.uniform(4, 15),
            fps=rng.uniform(31, 43),
            frames=10,
            width=256,
            height=256,
            length_px=length_px,
            view=view,
            shake_px=rng.uniform(0, 1.5) * (rng.random() < 0.25),
            optics=Optics.PHASE if rng.random() < 0.35 else Optics.RELIEF,
        )
    )
    still = Still(recording.frames[0], motion_map(recording.frames.var(axis=0, dtype=np.float32)))
    # The simulator outlines its cilia more loosely than the real masks do.
    depth = cv2.distanceTransform(recording.cilia.astype(np.uint8), cv2.DIST_L2, 3)
    cilia = depth > (0 if from_above else 0.08 * length_px)
    labels = np.where(cilia, CILIA, CELL * recording.cells).astype(np.uint8)
    length = CiliumLength(length_px, _FROM_ABOVE_LOG_SD * from_above)
    return Example("simulated", f"simulated-{seed}", still, labels, length=length)
