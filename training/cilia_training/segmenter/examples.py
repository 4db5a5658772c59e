"""Stills with their masks: a lab's, by its index, and simulated ones."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cilia_core.arrays import Array
from cilia_imaging.stills import Still, motion_map
from cilia_training.simulator.beats import Pattern
from cilia_training.simulator.recording import Setup, simulate
from cilia_training.simulator.tissue import View

CELL, CILIA = 1, 2


@dataclass(frozen=True)
class Example:
    patient: str
    name: str
    still: Still
    labels: Array
    """(height, width): 0 for background, CELL or CILIA. Empty where there is no mask."""
    files: tuple[Path, ...] = ()

    @property
    def digest(self) -> str:
        """Lets an evaluation say that a frame was trained on, with no patient ID in the bundle."""
        return hashlib.sha256(self.still.image.tobytes()).hexdigest()[:10]


def simulated_example(seed: int) -> Example:
    """What the real stills lack: bright field, views from above, bare tissue and empty fields."""
    rng = np.random.default_rng(seed)
    view = list(View)[rng.choice(len(View), p=(0.55, 0.25, 0.12, 0.08))]
    from_above = view is View.TOP
    # Nothing in one frame tells immotile cilia seen from above from the cell under them.
    patterns = [Pattern.NORMAL, Pattern.STIFF, Pattern.WAVY, Pattern.INCOMPLETE]
    patterns += [] if from_above else [Pattern.IMMOTILE]
    recording = simulate(
        Setup(
            seed=seed,
            pattern=patterns[rng.integers(len(patterns))],
            cbf_hz=rng.uniform(4, 15),
            fps=rng.uniform(31, 43),
            frames=16,
            width=320,
            height=320,
            length_px=np.exp(rng.uniform(*np.log((7, 36) if from_above else (20, 50)))),
            view=view,
            shake_px=rng.uniform(0, 1.5) * (rng.random() < 0.25),
        )
    )
    still = Still(recording.frames[0], motion_map(recording.frames.var(axis=0, dtype=np.float32)))
    labels = (CELL * recording.cells + CILIA * recording.cilia).astype(np.uint8)
    return Example("simulated", f"simulated-{seed}", still, labels)
