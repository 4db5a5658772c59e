"""A simulated recording: tissue and cilia, seen through a microscope by a camera."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from cilia_core.arrays import Array, blur
from cilia_training.simulator.beats import Pattern, draw_beat
from cilia_training.simulator.compression import Compression, compress
from cilia_training.simulator.fringe import Fringe
from cilia_training.simulator.optics import MICROSCOPES, Optics, spread
from cilia_training.simulator.tissue import View, grow, texture

_RIPPLE_HZ = 120


@dataclass(frozen=True)
class Setup:
    """What is filmed, and how. The seed draws all else, the same for every pattern."""

    seed: int = 0
    pattern: Pattern = Pattern.NORMAL
    cbf_hz: float = 10.0
    fps: float = 200.0
    frames: int = 250
    width: int = 256
    height: int = 256
    length_px: float = 32.0
    view: View = View.SIDE
    angle_deg: float | None = None
    """The sweep, in place of the pattern's own."""
    pause_share: float | None = None
    """The part of each cycle spent at rest, in place of the pattern's own."""
    tilt_deg: float | None = None
    """Of the beat's plane against the focal plane. By default up to 52; 90 faces the observer."""
    shake_px: float = 0.0
    """SD of the whole field's motion."""
    drift_px_s: float = 0.0
    flicker: float = 0.0
    """The depth of the lamp's ripple, which comes from the mains."""
    rolling_shutter: bool = False
    """Whether the rows are exposed in turn, which spreads the ripple into bands."""
    noise: float = 0.0
    """The SD of further noise, as a multiple of the cilia's contrast."""
    faintness: float = 1.0
    """Divides the whole image's contrast, noise included, before it is rounded to 8 bits."""
    compression: Compression | None = None
    defocus_px: float = 0.0
    exposure: float = 1.0
    """Above about 1.5, the sensor saturates."""
    optics: Optics = Optics.RELIEF


@dataclass(frozen=True)
class Recording:
    frames: Array
    """(frames, height, width), uint8."""
    cilia: Array
    cells: Array
    cbf_hz: float
    """The median over the cilia, whose cells each keep their own pace."""
    angle_deg: float


def simulate(setup: Setup) -> Recording:
    of_scene, of_beat, of_camera = np.random.default_rng(setup.seed).spawn(3)
    shape = setup.height, setup.width
    tissue = grow(setup.view, shape, setup.length_px, of_scene)
    beat = draw_beat(setup.pattern, of_beat)
    if setup.angle_deg is not None:
        beat = replace(beat, angle_deg=setup.angle_deg)
    if setup.pause_share is not None:
        beat = replace(beat, pause_share=setup.pause_share)
    fringe = Fringe(tissue, beat, setup.cbf_hz, setup.length_px, of_scene, setup.tilt_deg)
    microscope = MICROSCOPES[setup.optics](setup.length_px, of_camera)

    # The cilia's contrast is set against the tissue's, and the noise against the cilia's.
    cilia = fringe.mask()
    backdrop = microscope.backdrop(tissue, of_camera)
    contrast = of_camera.uniform(5, 16)
    gain = contrast / spread(microscope.image(fringe.density(0)), cilia)
    backdrop += (
        contrast
        * of_camera.uniform(0, 0.7) ** 1.5
        * texture(shape, setup.length_px / 12, of_camera)
    )
    noise_sd = contrast * math.hypot(of_camera.uniform(0.04, 0.25), setup.noise)
    row_delays_s = setup.rolling_shutter * np.linspace(0, 0.9 / setup.fps, setup.height)[:, None]

    times_s = np.arange(setup.frames) / setup.fps
    frames = np.empty((setup.frames, *shape), np.uint8)
    for frame, time_s, offset in zip(
        frames, times_s, _shake(setup, times_s, of_camera), strict=True
    ):
        light: Array = backdrop + gain * microscope.image(fringe.density(time_s))
        if offset:
            move = np.array([[1, 0, offset.real], [0, 1, offset.imag]])
            light = cv2.warpAffine(
                light, move, shape[::-1], None, cv2.INTER_CUBIC, cv2.BORDER_REFLECT
            )
        if setup.defocus_px:
            light = blur(light, setup.defocus_px)
        ripple = np.cos(2 * np.pi * _RIPPLE_HZ * (time_s + row_delays_s))
        light *= (setup.exposure * (1 + setup.flicker * ripple)).astype(np.float32)
        light += noise_sd * of_camera.standard_normal(shape, np.float32)
        if setup.faintness != 1:
            light = 120 + (light - 120) / setup.faintness
        frame[:] = light.round().clip(0, 255)
    if setup.compression:
        frames = compress(frames, setup.compression)
    return Recording(frames, cilia, tissue.cells & ~cilia, fringe.cbf_hz, beat.angle_deg)


def _shake(setup: Setup, times_s: Array, rng: np.random.Generator) -> Array:
    """A steady drift, a slow wander, and a tremor at a frequency of its own."""
    rates_hz = np.append(rng.uniform(0.1, 1, 2), rng.uniform(3, 25))
    reach = np.array([1, 1, rng.uniform(0, 0.5)]) * np.exp(2j * np.pi * rng.random(3))
    path = np.sin(2 * np.pi * (times_s[:, None] * rates_hz + rng.random(3))) @ reach
    offsets: Array = setup.shake_px * (path - path[0]) + setup.drift_px_s * times_s * reach[0]
    return offsets
