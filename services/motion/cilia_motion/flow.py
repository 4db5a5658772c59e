"""Runs the motion front end over a clip."""

from dataclasses import dataclass

import numpy as np

from cilia_core.arrays import Array
from cilia_core.model.runtime import CPU, Graph
from cilia_motion.sharing import SharedFlow

FrontEnd = Graph | SharedFlow
FIELDS = "u", "v", "rotation", "deformation"
"""No feature uses the graph's divergence, so that is never fetched from the device."""
MAX_FRAMES = 250
"""Table S1 of Quinn et al. (2015)."""
_MAX_BEATS = 6
_FRAMES_PER_BEAT = 18
"""Frames are averaged in groups while at least this many remain for each beat."""
_CPU_CHUNK = 24
"""Pairs in one run of the graph, few enough to stay in the processor's cache."""


@dataclass(frozen=True)
class Flow:
    """Fields are (frames, height, width), in pixels and radians per frame."""

    u: Array
    v: Array
    rotation: Array
    deformation: Array
    fps: float


def thinning(frames: int, frames_per_beat: float) -> tuple[int, int]:
    """How many frames the flow needs of such a beat, and how many of them to average into one."""
    needed = min(frames, round(max(_MAX_BEATS * frames_per_beat, 64)))
    return needed, max(1, min(int(frames_per_beat / _FRAMES_PER_BEAT), needed // 24))


def compute_flow(graph: FrontEnd, frames: Array, fps: float) -> Flow:
    frames = frames[:MAX_FRAMES]
    chunk = _CPU_CHUNK if graph.provider == CPU else MAX_FRAMES
    runs = [graph(frames=frames[at : at + chunk + 1]) for at in range(0, len(frames) - 1, chunk)]
    return Flow(**{name: np.concatenate([run[name] for run in runs]) for name in FIELDS}, fps=fps)
