"""How fast a bundle learns a simulated lab that differs from its training, and what the guard does.

The lab films in phase contrast, with some noise. It calls sweeps of up to 45° abnormal, where
the shipped training stops at 35°. Half of its patients are kept for scoring.
"""

import argparse
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import numpy as np

from cilia_core.cohort.labels import Meanings
from cilia_core.model.bundle import Bundle
from cilia_core.vocabulary import Label, Preset
from cilia_training.classifier.exchange import export_bytes, read_export
from cilia_training.classifier.guard import Comparison
from cilia_training.classifier.judging import Judge, folds_by_patient
from cilia_training.classifier.labs import Lab
from cilia_training.classifier.outcomes import Outcome
from cilia_training.classifier.regions import DescribedPatient
from cilia_training.classifier.stored import StoredRegions
from cilia_training.classifier.training import FromBundle
from cilia_training.simulator.beats import Pattern
from cilia_training.simulator.cine import write_cine
from cilia_training.simulator.optics import Optics
from cilia_training.simulator.recording import Setup, simulate

SIZES = 5, 10, 20, 40, 80
PATIENTS = 2 * SIZES[-1]
SHUFFLED_SIZE, GUARD_FOLDS = 40, 5


def lab_setups(index: int, label: Label, lab: argparse.Namespace) -> list[Setup]:
    """One patient's videos, which share a beat and each show other tissue."""
    rng, abnormal = np.random.default_rng([lab.seed, index]), label is Label.ABNORMAL
    first = Setup(
        seed=int(rng.integers(1 << 62)),
        pattern=Pattern.STIFF if abnormal else Pattern.NORMAL,
        cbf_hz=rng.uniform(6, 11),
        fps=160,
        frames=100,
        width=128,
        height=128,
        length_px=24,
        angle_deg=rng.uniform(*((15, 45) if abnormal else (60, 85))),
        noise=0.3,
        defocus_px=lab.defocus,
        optics=Optics.PHASE,
    )
    return [replace(first, seed=first.seed + video) for video in range(lab.videos)]


def describe_lab(bundle: Bundle, lab: argparse.Namespace) -> list[DescribedPatient]:
    with tempfile.TemporaryDirectory() as folder:
        for index in range(PATIENTS):
            label = Label.ABNORMAL if index % 2 else Label.NORMAL
            (home := Path(folder, label, str(index))).mkdir(parents=True)
            for setup in lab_setups(index, label, lab):
                write_cine(home / f"{setup.seed}.cine", simulate(setup).frames, setup.fps)
        opened = Lab.open(folder, Meanings(), Preset.DEFAULT)
        return opened.describe(bundle, bundle.read("flow.onnx"), Preset.DEFAULT)


def in_turn(cohort: Sequence[DescribedPatient], seed: int) -> list[DescribedPatient]:
    """In a random order in which the classes alternate."""
    order = [cohort[index] for index in np.random.default_rng(seed).permutation(len(cohort))]
    classes = ([p for p in order if p.abnormal is kind] for kind in (False, True))
    return [patient for pair in zip(*classes, strict=True) for patient in pair]


def passes_guard(method: FromBundle, old: Judge, patients: Sequence[DescribedPatient]) -> bool:
    outcomes: list[Outcome] = []
    for others, held in folds_by_patient(patients, GUARD_FOLDS, 0):
        outcomes += map(method.judge(others, 0), held)
    return not Comparison(outcomes, list(map(old, patients))).objection


def failures(draws: Sequence[Sequence[Outcome]]) -> str:
    """Means of the draws, and the range of their sums."""
    wrong = [sum(o.decisive and not o.right for o in own) for own in draws]
    missed = [sum(o.decisive and o.abnormal and not o.right for o in own) for own in draws]
    undecided = [sum(not o.decisive for o in own) for own in draws]
    both = np.add(wrong, undecided)
    return (
        f"{fmean(wrong):.1f} | {fmean(missed):.1f} | {fmean(undecided):.1f} | "
        f"{both.mean():.1f} ({both.min()} to {both.max()})"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=Path, help="the bundle to start from")
    parser.add_argument("--export", type=Path, help="keeps the lab's regions between runs")
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--seed", type=int, default=19)
    parser.add_argument("--videos", type=int, default=2, help="of each patient")
    parser.add_argument("--defocus", type=float, default=0, help="a blur, in pixels")
    arguments = parser.parse_args()
    bundle = Bundle.load(arguments.models)
    if (start := StoredRegions.read(bundle)) is None:
        parser.error("the bundle holds no training regions")
    if arguments.export and arguments.export.exists():
        cohort = read_export(arguments.export, Preset.DEFAULT)
    else:
        cohort = describe_lab(bundle, arguments)
        if arguments.export:
            arguments.export.write_bytes(export_bytes(cohort, Preset.DEFAULT))

    old, method = Judge.of(bundle), FromBundle(bundle, start, cohort, None)
    draws = [in_turn(cohort, seed) for seed in range(arguments.draws)]
    scored = [draw[SIZES[-1] :] for draw in draws]
    print(
        f"Bundle {bundle.id}, {len(draws)} draws, each scored on {len(scored[0])} other patients."
    )
    print("| Patients | Wrong | Of them false normal | Undecided | Both | The guard passes |")
    print("|---|---|---|---|---|---|")
    print(f"| 0 | {failures([list(map(old, own)) for own in scored])} | |")
    for size in SIZES:
        judges = [method.judge(draw[:size], 0) for draw in draws]
        outcomes = [list(map(judge, own)) for judge, own in zip(judges, scored, strict=True)]
        passed = sum(passes_guard(method, old, draw[:size]) for draw in draws)
        print(f"| {size} | {failures(outcomes)} | {passed} of {len(draws)} |", flush=True)

    passed = 0
    for seed, draw in enumerate(draws):
        order = np.random.default_rng(seed).permutation(SHUFFLED_SIZE)
        shuffled = [replace(p, label=draw[i].label) for p, i in zip(draw, order, strict=False)]
        passed += passes_guard(FromBundle(bundle, start, shuffled, None), old, shuffled)
    print(f"With {SHUFFLED_SIZE} shuffled labels the guard passes {passed} of {len(draws)}.")


if __name__ == "__main__":
    main()
