"""A Report as a FHIR R4 transaction. Posting it twice stores it once."""

import json
import re
from base64 import b64encode
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime
from typing import Any

from cilia.v1.report_pb2 import Report, VideoResult
from cilia_core.cohort.identity import stated, text_of
from cilia_core.measures import Result
from cilia_reports import codes, wording
from cilia_reports.identity import Record

Json = dict[str, Any]

_SYSTEMS = {
    codes.LOCAL: codes.NAMESPACE.urn,
    codes.SNOMED: "http://snomed.info/sct",
    codes.HPO: "http://human-phenotype-ontology.org",
    codes.UCUM: "http://unitsofmeasure.org",
}
_URI = "urn:ietf:rfc:3986"


def to_fhir(report: Report, record: Record, pdf: bytes) -> str:
    now = datetime.now(UTC).isoformat(timespec="seconds")
    analysis = codes.content_digest(report), record.key
    made = report.provenance
    device = _entry("Device", _device(report), made.version, made.bundle.id)
    common = {"status": "preliminary", "issued": now, **_context(record)}
    observations = [
        _entry("Observation", common | {"device": _link(device)} | observed, analysis, number)
        for number, observed in enumerate(_observations(report))
    ]
    summary = common | {
        "code": _concept(codes.ANALYSIS),
        "result": list(map(_link, observations)),
        "conclusion": " ".join([f"{report.verdict.capitalize()}.", *wording.remarks(report)]),
        "conclusionCode": [
            _concept(code) for code in (codes.OUTCOMES[report.verdict], *codes.phenotypes(report))
        ],
        "presentedForm": [{"contentType": "application/pdf", "data": b64encode(pdf).decode()}],
    }
    entries = [_entry("DiagnosticReport", summary, analysis), *observations, device]
    bundle = {"resourceType": "Bundle", "type": "transaction", "timestamp": now, "entry": entries}
    return json.dumps(bundle, indent=2)


def _observations(report: Report) -> Iterator[Json]:
    yield from _values(report)
    for video in report.videos:
        yield _video(video)


def _video(video: VideoResult) -> Json:
    observed = {
        "code": _concept(codes.VIDEO),
        "valueString": f"{video.name}: {wording.tally(video)}",
        "note": [{"text": _literal(remark)} for remark in wording.remarks(video)],
        "component": list(_values(video)),
    }
    return {name: value for name, value in observed.items() if value}  # FHIR has no empty lists


def _values(result: Result) -> Iterator[Json]:
    for name, value in codes.classes(result):
        yield {"code": _concept(name), "valueCodeableConcept": _concept(value)}
    for name, number, unit in codes.quantities(result):
        units = {"unit": unit.value, "system": _SYSTEMS[unit.scheme], "code": unit.value}
        yield {"code": _concept(name), "valueQuantity": {"value": number, **units}}


def _device(report: Report) -> Json:
    made = report.provenance
    return {
        "deviceName": [{"name": "Cilia", "type": "model-name"}],
        "version": [
            {"type": {"text": "software"}, "value": made.version},
            {"type": {"text": "model bundle"}, "value": made.bundle.id},
        ],
        "note": [{"text": _literal(made.bundle.validation)}],
    }


def _context(record: Record) -> Json:
    """The patient and order by their identifiers, so that the server's own records are kept."""
    context: Json = {}
    if record.patient:
        identifier: Json = {"value": record.patient}
        if issuer := stated(record.subject, "IssuerOfPatientID"):
            is_uri = re.fullmatch(r"(https?|urn):\S+", issuer)
            identifier |= {"system": issuer} if is_uri else {"assigner": {"display": issuer}}
        context["subject"] = {"type": "Patient", "identifier": identifier}
        alphabetic, *_ = text_of(record.subject, "PatientName").lstrip("=").split("=")
        if name := " ".join(alphabetic.replace("^", " ").split()):
            context["subject"]["display"] = name
    if accession := stated(record.subject, "AccessionNumber"):
        context["basedOn"] = [{"type": "ServiceRequest", "identifier": {"value": accession}}]
    with suppress(ValueError):
        day = date.fromisoformat(stated(record.subject, "StudyDate"))
        context["effectiveDateTime"] = day.isoformat()
    return context


def _entry(kind: str, content: Json, *identity: object) -> Json:
    urn = codes.derived_id(kind, *identity).urn
    return {
        "fullUrl": urn,
        "resource": {"resourceType": kind, "identifier": [{"system": _URI, "value": urn}]}
        | content,
        "request": {"method": "POST", "url": kind, "ifNoneExist": f"identifier={_URI}|{urn}"},
    }


def _link(entry: Json) -> Json:
    return {"reference": entry["fullUrl"]}


def _concept(code: codes.Code) -> Json:
    coding = {"system": _SYSTEMS[code.scheme], "code": code.value, "display": code.meaning}
    return {"coding": [coding], "text": code.meaning}


def _literal(text: str) -> str:
    """A note is Markdown, and a file's name is not."""
    return re.sub(r"[\\`*_\[\]<>&#~|]", r"\\\g<0>", text)
