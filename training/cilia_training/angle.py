"""Fits the model of the beat angle, and its interval, on simulated video whose angle is known."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from cilia_core.arrays import Array, weighted_quantile
from cilia_core.cli.program import tracked
from cilia_core.cohort.reading import read_cohort
from cilia_core.cohort.sheets import read_sheet
from cilia_core.errors import InputError
from cilia_core.model.bundle import Bundle
from cilia_core.vocabulary import Preset
from cilia_gateway import OFFSET_DEG, Z_90, AngleInputs, estimate_angle
from cilia_imaging.quality import sets_aside
from cilia_training.bundles import check_destination, write_calibration
from cilia_training.classifier.regions import describe_cohort

_MIN_VIDEOS = 50
_BAND_DEG = 12.5
"""Each band of angles this wide weighs the same, so that the cohort's mix does not bias the fit."""
_HELD = 0.96
"""Intervals that hold this share of the fitted angles hold about 90% of new ones, whose angles and
flaws are mixed otherwise."""
_MEANINGS = {
    "intercept": "the constant",
    "base": "a flawless recording",
    "amplitude": "the logarithm of the stroke amplitude",
    "turn": "the logarithm of how far the lines of the cilia turn",
    "speed": "the beats in ten frames",
    "noise": "the noise, relative to the cilia's structure",
    "blur": "the loss of sharpness",
    "compression": "the share of blocks that a codec has copied",
    "few_cilia": "one over the root of the area in square cilium lengths",
}


@dataclass(frozen=True)
class Example:
    inputs: AngleInputs
    angle_deg: float


def calibrate(sheet: Path, out: Path, base: Bundle, data: str) -> float:
    """Writes a bundle with a new model. Returns the share of the angles that it covers."""
    check_destination(out, base)
    examples = _examples(sheet, base)
    fitted = fit_angle_model(examples)
    model = replace(base.calibration.angle, **fitted)
    origin = f"Fitted on {len(examples)} videos ({data})."
    values = {}
    for name, value in fitted.items():
        what = "In the SD" if name.startswith("sd_") else "In the logarithm"
        about = f"{what} of the beat angle, the term of {_MEANINGS[name.removeprefix('sd_')]}."
        values[f"angle.{name}"] = value, f"{about} {origin}"
    write_calibration(out, base, values)
    angles = [(estimate_angle(e.inputs, model), e.angle_deg) for e in examples]
    return float(np.mean([found.low_deg <= truth <= found.high_deg for found, truth in angles]))


def fit_angle_model(examples: Sequence[Example]) -> dict[str, float]:
    """The numbers of an AngleModel that a simulation can give, by Gaussian maximum likelihood.

    The SDs are then scaled so that the intervals hold the share _HELD of the angles.
    """
    terms, flaws, known = (
        np.array([list(getattr(example.inputs, part).values()) for example in examples])
        for part in ("terms", "flaws", "known_sds")
    )
    angles_deg = np.array([example.angle_deg for example in examples])
    truth, bands = np.log(angles_deg + OFFSET_DEG), (angles_deg // _BAND_DEG).astype(int)
    say, count = 1 / np.maximum(np.bincount(bands)[bands], 5), terms.shape[1]

    def errors(weights: Array, sds: Array) -> tuple[Array, Array]:
        sd = np.linalg.norm(np.hstack([flaws * sds, known]), axis=1)
        return (truth - terms @ weights) / sd, sd

    def loss(numbers: Array) -> float:
        z, sd = errors(numbers[:count], numbers[count:])
        return float(np.average(z**2 / 2 + np.log(sd), weights=say))

    start = np.append(np.linalg.lstsq(terms, truth)[0], np.full(flaws.shape[1], 0.1))
    bounds = [(None, None)] * count + [(0.01, None)] * flaws.shape[1]
    weights, sds = np.split(minimize(loss, start, bounds=bounds).x, [count])
    scales = np.arange(0.1, 5, 0.01)
    reach = [
        weighted_quantile(abs(errors(weights, scale * sds)[0]), _HELD, say) for scale in scales
    ]
    sds *= scales[np.abs(np.subtract(reach, Z_90)).argmin()]
    first = examples[0].inputs
    names = [*first.terms, *(f"sd_{name}" for name in first.flaws)]
    return dict(zip(names, np.append(weights, sds).round(4).tolist(), strict=True))


def _examples(sheet: Path, bundle: Bundle) -> list[Example]:
    rows = read_sheet(sheet, ["patient"])
    angles = {row.text("patient"): row.number("angle_deg") for row in rows}
    patients = [patient for patient in read_cohort(sheet) if angles.get(patient.id) is not None]
    described = describe_cohort(patients, bundle, bundle.read("flow.onnx"), Preset.DEFAULT)
    examples = [
        Example(inputs, angles[patient.id] or 0)
        for patient in tracked(described, len(patients), "Measuring")
        for video in patient.videos
        if not sets_aside(video.findings) and (inputs := AngleInputs.of(video))
    ]
    if len(examples) < _MIN_VIDEOS:
        raise InputError(
            f"{sheet}: only {len(examples)} of its videos have an angle_deg and a beat that could "
            f"be measured. At least {_MIN_VIDEOS} are needed."
        )
    return examples
