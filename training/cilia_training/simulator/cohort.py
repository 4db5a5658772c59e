"""Simulated patients. Every nuisance is drawn without regard to the label."""

import csv
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from cilia_core.vocabulary import Label
from cilia_training.simulator.beats import Pattern
from cilia_training.simulator.cine import write_cine
from cilia_training.simulator.compression import Compression
from cilia_training.simulator.optics import Optics
from cilia_training.simulator.recording import Setup, simulate

STIFF_UP_TO_DEG, HEALTHY_FROM_DEG = 30, 55
"""A healthy sweep is 60 to 80 degrees. Nothing says where those between these two belong."""
_CODECS = {"libx264": (18, 35), "mpeg4": (2, 12), "mjpeg": (2, 12)}


def draw_setup(rng: np.random.Generator, pattern: Pattern, angle_deg: float | None = None) -> Setup:
    """One video, as a lab might film and save it. Most have a flaw or two."""

    def sometimes(share: float, low: float, high: float, otherwise: float = 0.0) -> float:
        value = float(np.exp(rng.uniform(np.log(low), np.log(high))))
        return value if rng.random() < share else otherwise

    fps = float(rng.choice((120, 120, 150, 200, 200, 250, 300)))
    length_px, cbf_hz = sometimes(1, 15, 42), rng.uniform(4, 15)
    side = 8 * round(length_px * rng.uniform(4.5, 5.5) / 8)
    codec = str(rng.choice(list(_CODECS)))
    compression = Compression(codec, int(rng.integers(*_CODECS[codec])))
    return Setup(
        seed=int(rng.integers(1 << 20, 1 << 62)),
        pattern=pattern,
        cbf_hz=cbf_hz,
        fps=fps,
        frames=round(fps * rng.uniform(0.55, 1.0)),
        width=side,
        height=side,
        length_px=length_px,
        angle_deg=angle_deg,
        pause_share=sometimes(0.5 if cbf_hz < 7 else 0.1, 0.1, 0.4),
        shake_px=length_px * sometimes(0.25, 0.02, 0.12),
        drift_px_s=length_px * sometimes(0.15, 0.1, 0.6),
        flicker=sometimes(0.15, 0.01, 0.08),
        rolling_shutter=rng.random() < 0.6,
        noise=sometimes(0.4, 0.2, 1.5),
        faintness=sometimes(0.15, 1.5, 4, otherwise=1),
        defocus_px=length_px * sometimes(0.35, 0.02, 0.08),
        optics=Optics.PHASE if rng.random() < 0.15 else Optics.RELIEF,
        compression=compression if rng.random() < 0.2 else None,
    )


def training_setups(patients: int, seed: int) -> Iterator[tuple[Setup, Label]]:
    """Normal and dyskinetic in turn, with every sweep up to 100°. Immotile cilia need no SVM.

    The SVM learns to tell a stiff sweep from any wider one. Whether that is surely wide enough is
    for the interval of the angle to say. Either class may have the shape of a healthy stroke or a
    symmetric one, so that the shape does not give the label away.
    """
    for index in range(patients):
        rng = np.random.default_rng([seed, index])
        label = Label.ABNORMAL if index % 2 else Label.NORMAL
        pattern = Pattern.NORMAL if rng.random() < 0.6 else Pattern.STIFF
        angle_deg = rng.uniform(*((2, STIFF_UP_TO_DEG) if index % 2 else (STIFF_UP_TO_DEG, 100)))
        setup, kind = draw_setup(rng, pattern, angle_deg), rng.random()
        if label is Label.NORMAL and kind < 0.1:
            setup = replace(setup, tilt_deg=rng.uniform(55, 90))
        elif label is Label.ABNORMAL and kind < 0.15:
            setup = replace(setup, pattern=Pattern.WAVY, angle_deg=None)
        elif label is Label.ABNORMAL and kind < 0.3:  # hyperkinetic, as with DNAH11
            fast_hz = rng.uniform(15, min(32, setup.fps / 5))
            setup = replace(setup, cbf_hz=fast_hz, angle_deg=angle_deg / 2)
        yield setup, label


def write_cohort(folder: Path, patients: int, seed: int) -> Iterator[None]:
    """One video for each patient, and cohort.csv. Yields after each."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "cohort.csv").open("w", encoding="utf-8", newline="") as file:
        sheet = csv.writer(file)
        sheet.writerow(["patient", "video", "label", "pattern", "cbf_hz", "angle_deg"])
        for index, (setup, label) in enumerate(training_setups(patients, seed), 1):
            name, made = f"simulated-{index:04}", simulate(setup)
            write_cine(folder / f"{name}.cine", made.frames, setup.fps)
            # A wave along the shaft has no one sweep, and one towards the observer shows none.
            hidden = setup.pattern is Pattern.WAVY or setup.tilt_deg is not None
            angle = "" if hidden else f"{made.angle_deg:.1f}"
            sheet.writerow(
                [name, f"{name}.cine", label, setup.pattern, f"{made.cbf_hz:.3f}", angle]
            )
            yield
