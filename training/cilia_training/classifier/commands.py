"""What `cilia-train classifier` and `cilia-train evaluate classifier` do."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from cilia.v1.gateway_pb2 import AnalyzeOptions
from cilia_core.cli.program import tracked
from cilia_core.cohort.reading import read_cohort
from cilia_core.model.bundle import Bundle
from cilia_core.vocabulary import Device, Label, Preset
from cilia_gateway import Pipeline
from cilia_imaging.clips import CLIP_SIZE_PX
from cilia_motion.analyzer import LocalMotionAnalyzer
from cilia_segmenter.segmenter import LocalSegmenter
from cilia_training.bundles import check_destination, write_bundle
from cilia_training.classifier import plots
from cilia_training.classifier.fitting import Regions, fit_classifiers
from cilia_training.classifier.flow import FlowParameters, export_front_end
from cilia_training.classifier.outcomes import Outcome, accuracy_by_regions, rates
from cilia_training.classifier.regions import check_classes, check_labels, describe_cohort
from cilia_training.classifier.training import classifier_part, cross_validate, usable_folds
from cilia_training.display import print_estimates


def train(
    cohort: Path,
    out: Path,
    base: Bundle,
    *,
    preset: Preset,
    folds: int,
    repeats: int,
    seed: int,
    nu: float | None,
    data: str,
) -> None:
    check_destination(out, base)
    patients = read_cohort(cohort)
    check_labels(patients)
    flow = FlowParameters()
    front_end = export_front_end(CLIP_SIZE_PX, flow)
    described = describe_cohort(patients, base, front_end["flow.onnx"], preset)
    measured = list(tracked(described, len(patients), "Measuring"))
    check_classes(
        [patient.abnormal for patient in measured if patient.beating], "Cilia were seen to beat in"
    )

    folds = usable_folds(measured, folds)
    by_fold = cross_validate(
        measured, preset, base.calibration, folds=folds, repeats=repeats, seed=seed, nu=nu
    )
    outcomes = [o for fold in tracked(by_fold, folds * repeats, "Cross-validating") for o in fold]
    regions = Regions.of(measured)
    fitted = fit_classifiers(regions, preset, seed, nu)
    training = {
        "data": data,
        "folds": folds,
        "repeats": repeats,
        "seed": seed,
        "flow": asdict(flow),
    }
    part = classifier_part(
        fitted, measured, outcomes, preset=preset, front_end=front_end, training=training
    )
    write_bundle(out, base, part)

    figures = out / "plots"
    figures.mkdir(exist_ok=True)
    plots.plot_scans(fitted, figures / "parameter-scan.png")
    plots.plot_bases(regions, figures / "ar-bases.png")
    if outcomes:
        plots.plot_roc(outcomes, figures / "roc.png")
        _print(f"{len(measured)} patients, {repeats} × {folds}-fold cross-validation", outcomes)


def evaluate(cohort: Path, bundle: Bundle, roc: Path) -> None:
    patients = read_cohort(cohort)
    check_labels(patients)
    pipeline = Pipeline(
        LocalSegmenter(bundle, Device.AUTO), LocalMotionAnalyzer(bundle, Device.AUTO)
    )
    outcomes = []
    for patient in tracked(patients, len(patients), "Analysing"):
        *_, last = pipeline.analyze(patient.sources, AnalyzeOptions())
        outcomes.append(Outcome(patient.id, patient.label is Label.ABNORMAL, last.report))
    fitted_on = bundle.classifier.training
    _print(
        f"{len(patients)} patients, bundle {bundle.id}. It was fitted on {fitted_on['patients']} "
        f"patients ({fitted_on['data']}); any of those in this cohort flatter it",
        outcomes,
    )
    plots.plot_roc(outcomes, roc)


def _print(title: str, outcomes: Sequence[Outcome]) -> None:
    print_estimates(f"{title}.", {"by patient (95% interval)": rates(outcomes)})
    by_regions = accuracy_by_regions(outcomes)
    print_estimates("By regions for each patient:", {"decisive and right": by_regions})
