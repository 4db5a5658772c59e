"""Simulated patients. Every nuisance is drawn without regard to the label."""

import csv
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from cilia_core.vocabulary import Label
from cilia_training.simulator.beats import Pattern
from cilia_training.simulator.cine import write_cine
from cilia_training.simulator.recording import Setup, simulate

_DYSKINESIAS = Pattern.STIFF, Pattern.INCOMPLETE, Pattern.WAVY


def draw_setup(rng: np.random.Generator, pattern: Pattern) -> Setup:
    """One video, as a lab might film it."""
    fps = float(rng.choice((120, 150, 200, 200, 250, 300, 500)))
    length_px = float(np.exp(rng.uniform(*np.log((20, 44)))))
    side = 8 * round(length_px * rng.uniform(4.5, 6) / 8)
    return Setup(
        seed=int(rng.integers(1 << 20, 1 << 62)),
        pattern=pattern,
        cbf_hz=rng.uniform(4, 15),
        fps=fps,
        frames=round(fps * rng.uniform(0.6, 1.1)),
        width=side,
        height=side,
        length_px=length_px,
        shake_px=length_px * rng.uniform(0, 0.12) * (rng.random() < 0.3),
    )


def training_setups(patients: int, seed: int) -> Iterator[Setup]:
    """Half normal and half dyskinetic. Immotile cilia need no classifier."""
    for index in range(patients):
        rng = np.random.default_rng([seed, index])
        pattern = _DYSKINESIAS[index // 2 % len(_DYSKINESIAS)] if index % 2 else Pattern.NORMAL
        setup = draw_setup(rng, pattern)
        if pattern is Pattern.STIFF and rng.random() < 0.3:  # hyperkinetic, as with DNAH11
            setup = replace(setup, cbf_hz=rng.uniform(15, min(32, setup.fps / 5)))
        yield setup


def write_cohort(folder: Path, patients: int, seed: int) -> Iterator[None]:
    """One video for each patient, and cohort.csv. Yields after each."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "cohort.csv").open("w", newline="") as file:
        sheet = csv.writer(file)
        sheet.writerow(["patient", "video", "label", "pattern", "cbf_hz"])
        for index, setup in enumerate(training_setups(patients, seed), 1):
            name, recording = f"simulated-{index:04}", simulate(setup)
            write_cine(folder / f"{name}.cine", recording.frames, setup.fps)
            label = Label.NORMAL if setup.pattern is Pattern.NORMAL else Label.ABNORMAL
            sheet.writerow([name, f"{name}.cine", label, setup.pattern, f"{recording.cbf_hz:.3f}"])
            yield
