"""The two ways to train a classifier: from scratch, and from a bundle's own training regions."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Protocol

import numpy as np
from matplotlib.figure import Figure

from cilia_core.errors import InputError
from cilia_core.model.bundle import Bundle
from cilia_core.vocabulary import Preset
from cilia_motion.features import FEATURES_VERSION, HISTOGRAM_BINS
from cilia_training.bundles import Trained
from cilia_training.classifier import plots
from cilia_training.classifier.chi_square import ChiSquareSVM
from cilia_training.classifier.exporting import export_autoregressive, export_histograms
from cilia_training.classifier.fitting import Fitted, Regions, fit_classifiers
from cilia_training.classifier.flow import FlowParameters
from cilia_training.classifier.judging import Judge, recalibrated
from cilia_training.classifier.learning import Learner, regions_of
from cilia_training.classifier.regions import DescribedPatient
from cilia_training.classifier.stored import StoredRegions

_MEANINGS = {
    "label.normal_below_score": "A region is normal below this score of the SVM (margin ±1).",
    "label.abnormal_above_score": "A region is abnormal above this score of the SVM.",
    "vote.stiff_up_to_deg": "No region is normal in a video whose angle could be this small.",
    "vote.healthy_from_deg": "No verdict is abnormal if the angle could be this wide.",
}


@dataclass(frozen=True)
class Finished:
    part: Trained
    """Its validation says only what it was fitted on."""
    figures: dict[str, Figure] = field(default_factory=dict)


class Method(Protocol):
    def judge(self, patients: Sequence[DescribedPatient], seed: int) -> Judge:
        """One that is fitted and tuned on these patients alone."""

    def finish(self, patients: Sequence[DescribedPatient], seed: int, data: str) -> Finished: ...


@dataclass(frozen=True)
class FromScratch:
    base: Bundle
    preset: Preset
    nu: float | None
    front_end: dict[str, bytes]

    def judge(self, patients: Sequence[DescribedPatient], seed: int) -> Judge:
        fitted = fit_classifiers(Regions.of(patients), self.preset, seed, self.nu)
        return Judge(fitted.score, self.preset, recalibrated(self.base.calibration, _band(fitted)))

    def finish(self, patients: Sequence[DescribedPatient], seed: int, data: str) -> Finished:
        regions = Regions.of(patients)
        fitted = fit_classifiers(regions, self.preset, seed, self.nu)
        stored = StoredRegions.from_scratch(regions.vectors(), regions.abnormal, regions.patients)
        files = export_histograms(fitted.histograms, stored) | export_autoregressive(
            fitted, regions
        )
        orders = {name: model.order for name, model in fitted.autoregressive.items()}
        origin = f"That label was the likelier there, on held-out patients ({data})."
        part = Trained(
            "classifier",
            self.front_end | files,
            _parameters(self.preset, fitted.histograms, fitted.min_likeness)
            | {"ar_orders": orders},
            _facts(patients, stored, data) | {"flow": asdict(FlowParameters())},
            f"fitted on {len(patients)} patients ({data})",
            calibration=_explained(_band(fitted), origin),
        )
        figures = {"parameter-scan": plots.scans(fitted), "ar-bases": plots.bases(regions)}
        return Finished(part, figures)


class FromBundle:
    """It keeps the bundle's front end, and the autoregressive SVMs, which have no vote."""

    def __init__(
        self,
        base: Bundle,
        start: StoredRegions,
        cohort: Sequence[DescribedPatient],
        nu: float | None,
    ) -> None:
        # A patient whom the bundle has seen must not be there when held out, nor there twice.
        seen = [owner for patient in cohort for owner in owners_in(start, patient)]
        rest = start[~np.isin(start.patients, seen)]
        if len(set(rest.abnormal)) < 2:
            raise InputError(
                f"{base.folder} was fitted on these very patients, which leaves nothing to start "
                "from. Leave out --from, or pass --from-scratch."
            )
        self._base, self._learner = base, Learner(base, rest, cohort, nu)

    def judge(self, patients: Sequence[DescribedPatient], seed: int) -> Judge:
        return self._learner.judge(self._learner.learn(patients, seed))

    def finish(self, patients: Sequence[DescribedPatient], seed: int, data: str) -> Finished:
        learnt, old = self._learner.learn(patients, seed), self._base.classifier
        files = {name: self._base.read(name) for name in old.files}
        preset = Preset(old.parameters["preset"])
        origin = f"Moved from bundle {self._base.id} towards {len(patients)} patients ({data})."
        return Finished(
            Trained(
                "classifier",
                files | export_histograms(learnt.svm, learnt.regions),
                old.parameters | _parameters(preset, learnt.svm, learnt.min_likeness),
                _facts(patients, learnt.regions, data)
                | {"flow": old.training.get("flow"), "from": self._base.id},
                f"bundle {self._base.id}, adjusted to {len(patients)} patients ({data})",
                calibration=_explained(learnt.values, origin),
            )
        )


def owners_in(stored: StoredRegions, patient: DescribedPatient) -> set[int]:
    """Empty unless the patient was among those whom a bundle was fitted on."""
    return stored.owners_of(regions_of(patient).vectors) if patient.lessons else set()


def _band(fitted: Fitted) -> dict[str, float]:
    low, high = fitted.band
    return {"label.normal_below_score": low, "label.abnormal_above_score": high}


def _explained(values: dict[str, float], origin: str) -> dict[str, tuple[float, str]]:
    return {name: (value, f"{_MEANINGS[name]} {origin}") for name, value in values.items()}


def _parameters(preset: Preset, svm: ChiSquareSVM, min_likeness: float) -> dict[str, Any]:
    return {
        "features": FEATURES_VERSION,
        "preset": preset,
        "histograms": dict(zip(HISTOGRAM_BINS[preset], svm.weights, strict=True)),
        "nu": svm.nu,
        "min_likeness": round(min_likeness, 4),
    }


def _facts(
    patients: Sequence[DescribedPatient], regions: StoredRegions, data: str
) -> dict[str, Any]:
    return {"data": data, "patients": len(patients), "regions": len(regions)}
