"""A store's signed cases as a labelled cohort, to validate on and to learn from."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

from cilia.v1.review_pb2 import CaseReport, Signature
from cilia_cases.database import SQLITE_FILE
from cilia_cases.store import SignedCase, Store
from cilia_core.cohort.labels import Meanings
from cilia_core.cohort.reading import Patient
from cilia_core.cohort.reference import Reading, Reference
from cilia_core.errors import InputError
from cilia_core.vocabulary import Sample, Use


@dataclass(frozen=True)
class SignedPatient:
    patient: Patient
    """With the videos as the machine saw them, and the signed conclusion as the label."""
    case: CaseReport


def is_store(place: str) -> bool:
    return "://" in place or (Path(place) / SQLITE_FILE).is_file()


def signed_patients(store: Store) -> list[SignedPatient]:
    """Each patient once, by their latest signed case, since their samples are not independent."""
    latest: dict[tuple[str, str], SignedCase] = {}
    for signed in store.signed_cases():
        details = signed.report.details
        latest[details.patient or f"case {signed.report.case_id}", details.issuer] = signed
    if not latest:
        raise InputError("The store has no signed case. Review and sign some first.")
    issuers = Counter(name for name, _ in latest)
    return [
        SignedPatient(_patient(f"{name} ({issuer})" if issuers[name] > 1 else name, s), s.report)
        for (name, issuer), s in latest.items()
    ]


def _patient(name: str, signed: SignedCase) -> Patient:
    known = signed.report.details.conditions
    ranged = known.HasField("normal_min_hz")
    return Patient(
        name,
        _reference(signed.report),
        temperature_c=known.temperature_c if known.HasField("temperature_c") else None,
        sample=Sample(known.sample) if known.sample else None,
        normal_range_hz=(known.normal_min_hz, known.normal_max_hz) if ranged else None,
        sources=[replace(source, rois=()) for source in signed.sources],
    )


def _reference(case: CaseReport) -> Reference:
    def reading(conclusion: str) -> Reading:
        return Reading(conclusion, Meanings().place(conclusion))

    def who(signature: Signature, otherwise: str) -> str:
        return signature.account or signature.name or otherwise

    conclusion, readers = reading(case.review.conclusion), {}
    if case.HasField("second_read"):
        readers = {
            who(case.signature, "first reader"): conclusion,
            who(case.second_read.signature, "second reader"): reading(case.second_read.conclusion),
        }
    heeded = (video for video in case.review.videos.values() if video.use != Use.EXCLUDED)
    counted_hz = [video.counted_hz for video in heeded if video.HasField("counted_hz")]
    return Reference(conclusion, readers, {"counted": median(counted_hz)} if counted_hz else {})
