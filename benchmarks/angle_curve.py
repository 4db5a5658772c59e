"""The verdict against the true beat angle, on simulated videos that nothing was fitted on.

    python benchmarks/angle_curve.py [--videos N] [--paper BUNDLE] [--plot FILE.png]

Each video is judged alone. Half are flawless, and half have the flaws of the training cohort. All
have at least 8 frames a beat. The exit status is 1 if a target is missed.
"""

import argparse
import statistics
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from cilia_client import Client, Report
from cilia_core.cli.program import tracked
from cilia_core.intervals import Estimate, wilson
from cilia_core.vocabulary import Verdict
from cilia_reports.wording import VERDICT_COLOURS
from cilia_training.display import print_estimates
from cilia_training.simulator.beats import Pattern
from cilia_training.simulator.cohort import HEALTHY_FROM_DEG, STIFF_UP_TO_DEG, draw_setup
from cilia_training.simulator.recording import Setup, simulate

SEED = 20270104
ANGLES_DEG = 0, 5, 10, 15, 20, 25, 30, 35, 40, 45, 50, 55, 60, 70, 80, 90, 100
MIN_FRAMES_PER_BEAT = 8
MAX_STIFF_NORMAL, MAX_HEALTHY_ABNORMAL, COVERAGE = 0.05, 0.02, (0.85, 0.95)


@dataclass(frozen=True)
class Trial:
    angle_deg: float
    cbf_hz: float
    flawed: bool
    report: Report


def setup_of(angle_deg: int, index: int) -> Setup:
    rng = np.random.default_rng([SEED, angle_deg, index])
    drawn = draw_setup(rng, Pattern.NORMAL if rng.random() < 0.6 else Pattern.STIFF, angle_deg)
    drawn = replace(drawn, cbf_hz=min(drawn.cbf_hz, drawn.fps / MIN_FRAMES_PER_BEAT))
    kept = "seed", "pattern", "cbf_hz", "fps", "frames", "width", "height", "length_px", "angle_deg"
    return drawn if index % 2 else Setup(**{name: getattr(drawn, name) for name in kept})


def rates(trials: Sequence[Trial]) -> dict[str, Estimate]:
    stiff = [t.report.verdict for t in trials if t.angle_deg <= STIFF_UP_TO_DEG]
    healthy = [t.report.verdict for t in trials if t.angle_deg >= HEALTHY_FROM_DEG]
    ranges = [(t.angle_deg, t.report.measures.intervals.get("beat_angle_deg")) for t in trials]
    covered = [found.low <= truth <= found.high for truth, found in ranges if found]
    return {
        "stiff called normal": wilson(stiff.count(Verdict.NORMAL), len(stiff)),
        "stiff called abnormal": wilson(stiff.count(Verdict.ABNORMAL), len(stiff)),
        "healthy called abnormal": wilson(healthy.count(Verdict.ABNORMAL), len(healthy)),
        "healthy called normal": wilson(healthy.count(Verdict.NORMAL), len(healthy)),
        "angle within its interval": wilson(sum(covered), len(covered)),
    }


def plot(trials: Sequence[Trial], path: Path) -> None:
    figure = Figure((8, 3.2), dpi=100, layout="constrained")
    for axes, flawed in zip(figure.subplots(1, 2, sharey=True), (False, True), strict=True):
        found = [
            [t.report.verdict for t in trials if (t.angle_deg, t.flawed) == (angle, flawed)]
            for angle in ANGLES_DEG
        ]
        order = Verdict.ABNORMAL, Verdict.INSUFFICIENT, Verdict.INCONCLUSIVE, Verdict.NORMAL
        shares = [[100 * some.count(verdict) / len(some) for some in found] for verdict in order]
        colours = [VERDICT_COLOURS[verdict] for verdict in order]
        axes.stackplot(ANGLES_DEG, shares, labels=order, colors=colours, edgecolor="white")
        for limit in STIFF_UP_TO_DEG, HEALTHY_FROM_DEG:
            axes.axvline(limit, color="white", linestyle=":")
        title = f"{'With flaws' if flawed else 'Flawless'}: {len(found[0])} videos an angle"
        axes.set(xlabel="True sweep in degrees (simulated)", title=title, xlim=(0, 100))
    figure.axes[0].set(ylabel="Verdicts in %", ylim=(0, 100))
    figure.axes[0].legend(loc="center right", reverse=True)
    figure.savefig(path)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--videos", type=int, default=40, help="for each angle")
    parser.add_argument("--paper", type=Path, help="a bundle of the paper preset, to score as well")
    parser.add_argument("--plot", type=Path)
    arguments = parser.parse_args()
    clients = {"default": Client()}
    if arguments.paper:
        clients["paper preset"] = Client(models=arguments.paper)
    trials: dict[str, list[Trial]] = {name: [] for name in clients}
    cases = [(angle, index) for angle in ANGLES_DEG for index in range(arguments.videos)]
    for angle_deg, index in tracked(cases, len(cases), "Simulating and analysing"):
        made = simulate(setup := setup_of(angle_deg, index))
        for name, client in clients.items():
            report = client.analyze(made.frames, setup.fps)
            trials[name].append(Trial(angle_deg, made.cbf_hz, bool(index % 2), report))

    own = trials["default"]
    scores = {name: rates(results) for name, results in trials.items()}
    scores["default, flawless"] = rates([trial for trial in own if not trial.flawed])
    print_estimates(f"{len(cases)} simulated videos:", scores)
    errors_hz = [abs(t.report.cbf_hz - t.cbf_hz) for t in own if t.report.HasField("cbf_hz")]
    print(f"Median frequency error: {statistics.median(errors_hz):.3f} Hz in {len(errors_hz)}.")
    if arguments.plot:
        plot(own, arguments.plot)
    default = {name: estimate.value for name, estimate in scores["default"].items()}
    met = (
        default["stiff called normal"] < MAX_STIFF_NORMAL
        and default["healthy called abnormal"] < MAX_HEALTHY_ABNORMAL
        and COVERAGE[0] <= default["angle within its interval"] <= COVERAGE[1]
        and statistics.median(errors_hz) < 0.1
    )
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
