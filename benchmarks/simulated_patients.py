"""Scores the shipped bundle on simulated patients that it was not fitted on.

    python benchmarks/simulated_patients.py [--paper BUNDLE]

The ranges and the seed below are fixed before scoring. The exit status is 1 if a target is missed.
"""

import argparse
import statistics
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from cilia_client import Client
from cilia_core.cli.program import tracked
from cilia_training.classifier.outcomes import Outcome, rates
from cilia_training.display import print_estimates
from cilia_training.intervals import wilson
from cilia_training.simulator.beats import Pattern
from cilia_training.simulator.cine import write_cine
from cilia_training.simulator.cohort import draw_setup
from cilia_training.simulator.recording import Setup, simulate

SEED, PATIENTS, VIDEOS = 20270102, 200, 3
DISEASES = Pattern.IMMOTILE, Pattern.STIFF, Pattern.INCOMPLETE, Pattern.WAVY
BORDERLINE_SHARE = 0.2

FREQUENCY_RULE_HZ = 11
"""Stannard 2010: slower than this is abnormal."""
MIN_ACCURACY, MAX_UNDECIDED, MAX_MEDIAN_ERROR_HZ = 0.97, 0.10, 0.1


def videos_of(index: int) -> Iterator[Setup]:
    """Odd patients are ill. Each video has its own tissue and optics, and its patient's frequency.

    A borderline patient's strokes lie nearer the other class than any in training: a healthy one
    sweeps 0.65 to 0.85 of the usual angle, and an ill one 1.2 to 1.5 times the usual.
    """
    rng = np.random.default_rng([SEED, index])
    pattern = DISEASES[index // 2 % len(DISEASES)] if index % 2 else Pattern.NORMAL
    vigour = rng.uniform(*((1.2, 1.5) if index % 2 else (0.65, 0.85)))
    borderline, cbf_hz = rng.random() < BORDERLINE_SHARE, rng.uniform(4, 15)
    for _ in range(VIDEOS):
        setup = draw_setup(rng, pattern)
        yield replace(
            setup, cbf_hz=cbf_hz * rng.uniform(0.9, 1.1), vigour=vigour if borderline else 1
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--paper", type=Path, help="a bundle of the paper preset, to score as well")
    paper = parser.parse_args().paper
    clients = {"default": Client()} | ({"paper preset": Client(models=paper)} if paper else {})
    outcomes: dict[str, list[Outcome]] = {name: [] for name in clients}
    errors_hz = []
    for index in tracked(range(PATIENTS), PATIENTS, "Simulating and analysing"):
        with tempfile.TemporaryDirectory() as folder:
            truths_hz = []
            for number, setup in enumerate(videos_of(index)):
                recording = simulate(setup)
                write_cine(Path(folder, f"{number}.cine"), recording.frames, setup.fps)
                truths_hz.append(None if setup.pattern is Pattern.IMMOTILE else recording.cbf_hz)
            for name, client in clients.items():
                outcomes[name].append(Outcome(str(index), bool(index % 2), client.analyze(folder)))
        videos = outcomes["default"][-1].report.videos
        # A beat that was missed counts as 0 Hz.
        errors_hz += [abs(v.cbf_hz - hz) for v, hz in zip(videos, truths_hz, strict=True) if hz]

    scores = {name: rates(results) for name, results in outcomes.items()}
    right = [
        (o.abnormal, (o.report.cbf_hz < FREQUENCY_RULE_HZ) == o.abnormal)
        for o in outcomes["default"]
    ]
    scores["frequency alone"] = {
        name: wilson(sum(hits), len(hits))
        for name, classes in (
            ("sensitivity", {True}),
            ("specificity", {False}),
            ("accuracy", {True, False}),
        )
        if (hits := [hit for abnormal, hit in right if abnormal in classes])
    }
    print_estimates(f"{PATIENTS} simulated patients, {VIDEOS} videos each:", scores)
    error_hz = statistics.median(errors_hz)
    print(f"Median frequency error: {error_hz:.3f} Hz over {len(errors_hz)} videos.")

    default = scores["default"]
    undecided = default["inconclusive"].value + default["insufficient"].value
    met = default["accuracy"].value >= MIN_ACCURACY and undecided <= MAX_UNDECIDED
    return 0 if met and error_hz < MAX_MEDIAN_ERROR_HZ else 1


if __name__ == "__main__":
    sys.exit(main())
