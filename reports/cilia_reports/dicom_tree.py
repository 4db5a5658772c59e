"""The content of a structured report, by TID 1500: groups for patient, videos and regions."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from highdicom import sr
from pydicom import Dataset
from pydicom.sr.codedict import codes as standard

from cilia.v1.report_pb2 import Report, VideoResult
from cilia.v1.review_pb2 import CaseReport
from cilia_core.cli.program import printable
from cilia_core.measures import Result
from cilia_reports import codes, wording

Group = sr.MeasurementsAndQualitativeEvaluations | sr.PlanarROIMeasurementsAndQualitativeEvaluations


def measurement_report(
    case: CaseReport,
    analysis: object,
    originals: Sequence[Dataset | None],
    overlays: Sequence[Dataset],
) -> Dataset:
    """Regions lie on the original where that is DICOM, and else on the video's overlay."""
    report = codes.result_of(case)
    findings = _findings(report, analysis, "Patient")
    if case.case_id:
        untouched = concept(codes.MACHINE_VERDICT), concept(codes.OUTCOMES[case.machine.verdict])
        findings["qualitative_evaluations"].append(sr.QualitativeEvaluation(*untouched))
    patient = sr.MeasurementsAndQualitativeEvaluations(**findings)
    if day := case.details.collected_on:
        collected = sr.TextContentItem(concept(codes.REMARK), f"Collected on {day}.", "CONTAINS")
        patient[0].ContentSequence.append(collected)
    groups: list[Group] = [_with_remarks(patient, report)]
    for index, video in enumerate(report.videos):
        original, name = originals[index], f"Video {index + 1}"
        frames = [video.first_frame + 1] if original else None
        groups += _video(video, analysis, name, original or overlays[index], frames)

    made = report.provenance
    device = sr.DeviceObserverIdentifyingAttributes(
        new_uid(made.version, made.bundle.id), name="Cilia", model_name=f"bundle {made.bundle.id}"
    )
    subject = None
    if specimen := printable(case.details.specimen):
        known = sr.SubjectContextSpecimen(new_uid(case.details.patient, specimen), specimen)
        subject = sr.SubjectContext(standard.DCM.Specimen, known)
    context = sr.ObservationContext(
        observer_device_context=sr.ObserverContext(standard.DCM.Device, device),
        subject_context=subject,
    )
    root: Dataset = sr.MeasurementReport(context, concept(codes.ANALYSIS), groups)[0]
    return root


def new_uid(*names: object) -> str:
    return f"2.25.{codes.derived_id(*names).int}"


def concept(code: codes.Code) -> sr.CodedConcept:
    return sr.CodedConcept(code.value, code.scheme, code.meaning)


def _video(
    video: VideoResult, analysis: object, name: str, image: Dataset, frames: list[int] | None
) -> Iterator[Group]:
    uids = image.SOPClassUID, image.SOPInstanceUID
    whole = sr.MeasurementsAndQualitativeEvaluations(
        source_images=[sr.SourceImageForMeasurementGroup(*uids)], **_findings(video, analysis, name)
    )
    yield _with_remarks(whole, video)
    zoom = np.array([image.Columns / video.width, image.Rows / video.height])
    for number, region in enumerate(video.regions, 1):
        box = region.box
        square = np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]])
        outline = zoom * (square * (box.width, box.height) + (box.x, box.y))
        yield sr.PlanarROIMeasurementsAndQualitativeEvaluations(
            referenced_region=sr.ImageRegion(
                "POLYLINE", outline, sr.SourceImageForRegion(*uids, frames)
            ),
            **_findings(region, analysis, f"{name}, region {number}"),
        )


def _findings(result: Result, analysis: object, name: str) -> dict[str, Any]:
    return {
        "tracking_identifier": sr.TrackingIdentifier(new_uid(analysis, name), name),
        "measurements": [
            sr.Measurement(concept(what), value, concept(unit))
            for what, value, unit in codes.quantities(result)
        ],
        "qualitative_evaluations": [
            sr.QualitativeEvaluation(concept(what), concept(value))
            for what, value in codes.classes(result)
        ],
    }


def _with_remarks(group: Group, result: Report | VideoResult) -> Group:
    """TID 1501 allows text among its qualitative evaluations; highdicom takes only codes."""
    group[0].ContentSequence.extend(
        sr.TextContentItem(concept(codes.REMARK), printable(remark), "CONTAINS")
        for remark in wording.remarks(result)
    )
    return group
