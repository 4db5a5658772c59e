"""A Report as DICOM objects: overlays, the PDF and a structured report, in the patient's study."""

import io
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

import cv2
import highdicom
from pydicom import Dataset, uid

from cilia.v1.evidence_pb2 import Evidence
from cilia.v1.review_pb2 import CaseReport
from cilia_core.cli.program import printable
from cilia_core.cohort.identity import stated
from cilia_reports import codes, pictures
from cilia_reports.dicom_tree import concept, measurement_report, new_uid
from cilia_reports.identity import Record

SR = "report.sr.dcm"
_OVERLAYS, _DOCUMENT, _STRUCTURED = 9001, 9002, 9003
"""Series numbers, which put the results after the videos."""


def to_dicom(
    case: CaseReport,
    evidence: Sequence[Evidence],
    record: Record,
    pdf: bytes,
    superseded: CaseReport | None,
) -> Iterator[tuple[str, bytes]]:
    study, report = _Study(case, record), case.reviewed
    shown = pictures.by_video(report.videos, evidence)
    overlays = [_overlay(study, index, shown[index]) for index in range(len(report.videos))]
    originals = [
        header if header and _can_be_cited(header) else None for header in record.originals
    ]
    structured = highdicom.sr.ComprehensiveSR(
        evidence=[*overlays, *filter(None, originals)],
        content=measurement_report(case, study.analysis, originals, overlays),
        is_complete=True,
        coding_schemes=study.schemes,
        **study.series(_STRUCTURED, "measurements"),
    )
    if case.HasField("signature"):
        _verify(structured, case)
    if superseded:
        earlier = _Study(superseded, record)
        series = earlier.series(_STRUCTURED, "measurements")
        cite_predecessor(
            structured, earlier.uid, series["series_instance_uid"], series["sop_instance_uid"]
        )

    for number, overlay in enumerate(overlays, 1):
        yield f"video-{number}-overlay.dcm", study.file(overlay)
    yield "report.pdf.dcm", study.file(_document(study, pdf, structured.VerificationFlag))
    yield SR, study.file(structured)


def cite_predecessor(
    successor: Dataset, study_uid: str, series_uid: str, instance_uid: str
) -> None:
    """Say which structured report this one supersedes."""
    study, series, instance = Dataset(), Dataset(), Dataset()
    instance.ReferencedSOPClassUID = successor.SOPClassUID
    instance.ReferencedSOPInstanceUID = instance_uid
    series.SeriesInstanceUID, series.ReferencedSOPSequence = series_uid, [instance]
    study.StudyInstanceUID, study.ReferencedSeriesSequence = study_uid, [series]
    successor.PredecessorDocumentsSequence = [study]


def _verify(structured: Dataset, case: CaseReport) -> None:
    observer = Dataset()
    observer.VerifyingObserverName = case.signature.name
    observer.VerifyingOrganization = _long_string(case.lab) or "Not stated"
    observer.VerificationDateTime = f"{datetime.fromisoformat(case.signature.time):%Y%m%d%H%M%S%z}"
    observer.VerifyingObserverIdentificationCodeSequence = []
    structured.VerifyingObserverSequence = [observer]
    structured.VerificationFlag, structured.PreliminaryFlag = "VERIFIED", "FINAL"


class _Study:
    """What the objects of one analysis share. Their UIDs follow from its content."""

    def __init__(self, case: CaseReport, record: Record) -> None:
        self._report, self._subject = case.reviewed, Dataset(dict(record.subject.items()))
        # highdicom copies only from an instance of a class that it knows.
        self._subject.add_new("SOPClassUID", "UI", uid.SecondaryCaptureImageStorage)
        self._subject.add_new("SOPInstanceUID", "UI", "")
        self.analysis: object = codes.edition(case), record.key
        new_study = new_uid(record.key, sorted(video.sha256 for video in self._report.videos))
        self._signed_at = None
        if case.HasField("signature"):
            self.analysis = codes.edition(case)
            self._signed_at = datetime.fromisoformat(case.signature.time).astimezone()
        if case.case_id:  # its amendments join the same study, unless the patient was corrected
            new_study = new_uid(case.case_id, case.details.patient, case.details.issuer)
        self.uid = stated(record.subject, "StudyInstanceUID") or new_study
        # A PACS would file all that have no ID under one patient.
        self._patient = record.patient or f"UNIDENTIFIED-{codes.derived_id(self.uid).hex[:12]}"
        self.schemes = [
            highdicom.coding_schemes.CodingSchemeIdentificationItem(
                codes.LOCAL, "Cilia", uid=uid.UID(f"2.25.{codes.NAMESPACE.int}")
            )
        ]

    def series(self, number: int, what: str, instance: int = 1) -> dict[str, Any]:
        count, made = len(self._report.videos), self._report.provenance
        return {
            "series_instance_uid": new_uid(self.analysis, number),
            "series_number": number,
            "series_description": f"Cilia {what}, {count} video{'s' * (count > 1)}",
            "sop_instance_uid": new_uid(self.analysis, number, instance),
            "instance_number": instance,
            "manufacturer": "Cilia",
            "manufacturer_model_name": "cilia-analyzer",
            "software_versions": [made.version, f"bundle {made.bundle.id}"],
            "specific_character_set": "ISO_IR 192",
            "transfer_syntax_uid": uid.ExplicitVRLittleEndian,
        }

    def file(self, dataset: highdicom.SOPClass) -> bytes:
        # Last, since highdicom's constructors print a name that they find odd.
        dataset.copy_patient_and_study_information(self._subject)
        dataset.add_new("PatientID", "LO", self._patient)
        dataset.add_new("StudyInstanceUID", "UI", self.uid)
        if self._signed_at:  # so that it is the same file whenever it is made
            for what in "Content", "InstanceCreation":
                setattr(dataset, f"{what}Date", f"{self._signed_at:%Y%m%d}")
                setattr(dataset, f"{what}Time", f"{self._signed_at:%H%M%S}")
            for equipment in dataset.get("ContributingEquipmentSequence", []):
                equipment.pop("ContributionDateTime", None)
        file = io.BytesIO()
        dataset.save_as(file)
        return file.getvalue()


def _overlay(study: _Study, index: int, shown: pictures.Pictures) -> highdicom.SOPClass:
    overlay = highdicom.sc.SCImage(
        cv2.cvtColor(shown.with_regions(), cv2.COLOR_BGR2RGB),
        photometric_interpretation="RGB",
        bits_allocated=8,
        coordinate_system="PATIENT",
        patient_orientation=("L", "F"),
        study_instance_uid=study.uid,
        **study.series(_OVERLAYS, "masks and regions", index + 1),
    )
    for keyword in "PatientOrientation", "Laterality":  # a sample on a slide has neither
        setattr(overlay, keyword, None)
    overlay.ImageComments = f"Video {index + 1}: the cilia mask in blue, and the regions"
    return overlay


def _document(study: _Study, pdf: bytes, verification: str) -> highdicom.SOPClass:
    document = highdicom.SOPClass(
        study.uid,
        sop_class_uid=uid.EncapsulatedPDFStorage,
        modality="DOC",
        coding_schemes=study.schemes,
        **study.series(_DOCUMENT, "report"),
    )
    document.ConversionType = "WSD"
    document.AcquisitionDateTime = None
    document.BurnedInAnnotation = "YES"
    document.DocumentTitle = "Ciliary motion report"
    document.ConceptNameCodeSequence = [concept(codes.ANALYSIS)]
    document.VerificationFlag = verification
    document.MIMETypeOfEncapsulatedDocument = "application/pdf"
    document.EncapsulatedDocument = pdf + b"\0" * (len(pdf) % 2)
    document.EncapsulatedDocumentLength = len(pdf)
    return document


def _long_string(text: str) -> str:
    """As much of it as DICOM's LO can hold."""
    return printable(text).replace("\\", "/").encode()[:64].decode(errors="ignore")


def _can_be_cited(header: Dataset) -> bool:
    uids = "StudyInstanceUID", "SeriesInstanceUID", "SOPClassUID", "SOPInstanceUID"
    return all(stated(header, keyword) for keyword in uids)
