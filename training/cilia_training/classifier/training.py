"""From a labelled cohort to the classifier of a bundle, with its cross-validated scores."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from sklearn.model_selection import StratifiedKFold

from cilia.v1.gateway_pb2 import AnalyzeOptions
from cilia.v1.report_pb2 import BundleInfo, Provenance
from cilia_core.model.calibration import Calibration
from cilia_core.vocabulary import Preset
from cilia_gateway import build_report
from cilia_imaging.clips import ClipResult
from cilia_motion.analyzer import judge
from cilia_motion.features import FEATURES_VERSION
from cilia_training.bundles import Trained
from cilia_training.classifier.exporting import export_classifiers
from cilia_training.classifier.fitting import Fitted, Regions, fit_classifiers
from cilia_training.classifier.outcomes import Outcome, rates
from cilia_training.classifier.regions import DescribedPatient, description_of
from cilia_training.classifier.tuning import SURE


def usable_folds(cohort: Sequence[DescribedPatient], folds: int) -> int:
    """No more folds than the rarer class has patients."""
    abnormal = sum(patient.abnormal for patient in cohort)
    return min(folds, abnormal, len(cohort) - abnormal)


def cross_validate(
    cohort: Sequence[DescribedPatient],
    preset: Preset,
    calibration: Calibration,
    *,
    folds: int,
    repeats: int,
    seed: int,
    nu: float | None,
) -> Iterator[list[Outcome]]:
    """Each fold's verdicts, from classifiers that were fitted and tuned without its patients."""
    strata = [2 * patient.abnormal + bool(patient.beating) for patient in cohort]
    labels = np.array(
        strata if min(map(strata.count, set(strata))) >= folds else np.array(strata) // 2
    )
    for repeat in range(seed, seed + repeats):
        splitter = StratifiedKFold(folds, shuffle=True, random_state=repeat)
        for train, test in splitter.split(labels, labels):
            fitted = fit_classifiers(Regions.of([cohort[i] for i in train]), preset, repeat, nu)
            yield [judge_patient(cohort[i], fitted, preset, calibration) for i in test]


def judge_patient(
    patient: DescribedPatient, fitted: Fitted, preset: Preset, calibration: Calibration
) -> Outcome:
    """The Report that a bundle of these classifiers would give."""
    low, high = fitted.band
    rule = replace(calibration.label, normal_below_score=low, abnormal_above_score=high)

    def classify(result: ClipResult) -> ClipResult:
        found = description_of(result)
        scores = fitted.score(found.features) if found.features else None
        return judge(found, scores, preset, rule)

    videos = [video.with_results(classify) for video in patient.videos]
    provenance = Provenance(bundle=BundleInfo(preset=preset))
    report = build_report(videos, AnalyzeOptions(), provenance, calibration)
    return Outcome(patient.id, patient.abnormal, report)


def classifier_part(
    fitted: Fitted,
    cohort: Sequence[DescribedPatient],
    outcomes: Sequence[Outcome],
    *,
    preset: Preset,
    front_end: dict[str, bytes],
    training: dict[str, object],
) -> Trained:
    regions, scores = Regions.of(cohort), rates(outcomes)
    validation = f"fitted on {len(cohort)} patients ({training['data']}); "
    validation += "its manifest gives the cross-validation." if outcomes else "not validated."
    origin = (
        f"this score of the SVM, whose margin is ±1. That label was {SURE:.0%} likely there, on "
        f"held-out patients ({training['data']})."
    )
    return Trained(
        "classifier",
        front_end | export_classifiers(fitted, regions),
        parameters={
            "features": FEATURES_VERSION,
            "preset": preset,
            "histograms": dict(
                zip(regions.features[0].histograms, fitted.histograms.weights, strict=True)
            ),
            "nu": fitted.histograms.nu,
            "min_likeness": round(fitted.min_likeness, 4),
            "ar_orders": {name: model.order for name, model in fitted.autoregressive.items()},
        },
        training=training | {"patients": len(cohort), "regions": len(regions.features)},
        validation=validation,
        scores={name: estimate.rounded() for name, estimate in scores.items()},
        calibration={
            "label.normal_below_score": (fitted.band[0], f"A region is normal below {origin}"),
            "label.abnormal_above_score": (fitted.band[1], f"A region is abnormal above {origin}"),
        },
    )
