"""From a labelled cohort to the classifier of a bundle, with its cross-validated scores."""

from collections.abc import Iterator, Sequence

import numpy as np
from sklearn.model_selection import StratifiedKFold

from cilia.v1.report_pb2 import Report
from cilia_core.vocabulary import Preset
from cilia_gateway.summary import video_result
from cilia_gateway.verdict import conclude
from cilia_motion.analyzer import judge
from cilia_training.bundles import Trained
from cilia_training.classifier.exporting import export_classifiers
from cilia_training.classifier.fitting import Fitted, Regions, fit_classifiers
from cilia_training.classifier.outcomes import Outcome, rates
from cilia_training.classifier.regions import Case


def usable_folds(cases: Sequence[Case], folds: int) -> int:
    """No more folds than the rarer class has patients."""
    abnormal = sum(case.abnormal for case in cases)
    return min(folds, abnormal, len(cases) - abnormal)


def cross_validate(
    cases: Sequence[Case], preset: Preset, *, folds: int, repeats: int, seed: int
) -> Iterator[list[Outcome]]:
    """Each fold's verdicts, from classifiers that were fitted and tuned without its patients."""
    strata = [2 * case.abnormal + bool(case.beating) for case in cases]
    labels = np.array(
        strata if min(map(strata.count, set(strata))) >= folds else np.array(strata) // 2
    )
    for repeat in range(seed, seed + repeats):
        splitter = StratifiedKFold(folds, shuffle=True, random_state=repeat)
        for train, test in splitter.split(labels, labels):
            fitted = fit_classifiers(Regions.of([cases[i] for i in train]), preset, repeat)
            yield [judge_case(cases[i], fitted, preset) for i in test]


def judge_case(case: Case, fitted: Fitted, preset: Preset) -> Outcome:
    """The Report that a bundle of these classifiers would give."""
    report = Report()
    report.provenance.bundle.preset = preset
    for video in case.videos:
        results = [
            judge(r, fitted.score(r.features) if r.features else None, preset, fitted.min_likeness)
            for r in video.regions
        ]
        report.videos.append(video_result("", video.prepared, results))
    conclude(report)
    return Outcome(case.patient, case.abnormal, report)


def classifier_part(
    fitted: Fitted,
    cases: Sequence[Case],
    outcomes: Sequence[Outcome],
    *,
    preset: Preset,
    front_end: dict[str, bytes],
    training: dict[str, object],
) -> Trained:
    regions, scores = Regions.of(cases), rates(outcomes)
    validation = f"fitted on {len(cases)} patients ({training['data']}); "
    if accuracy := scores.get("accuracy"):
        validation += f"{accuracy.value:.0%} of decisive verdicts right in cross-validation."
    else:
        validation += "not validated."
    return Trained(
        "classifier",
        front_end | export_classifiers(fitted, regions),
        parameters={
            "preset": preset,
            "histograms": dict(
                zip(regions.features[0].histograms, fitted.histograms.weights, strict=True)
            ),
            "nu": fitted.histograms.nu,
            "min_likeness": round(fitted.min_likeness, 4),
            "ar_orders": {name: model.order for name, model in fitted.autoregressive.items()},
        },
        training=training | {"patients": len(cases), "regions": len(regions.features)},
        validation=validation,
        scores={name: estimate.rounded() for name, estimate in scores.items()},
    )
