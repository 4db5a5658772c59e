"""A Report as a FHIR R4 transaction. Posting it twice stores it once."""

import json
import re
from base64 import b64encode
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from typing import Any

from cilia.v1.report_pb2 import Report, VideoResult
from cilia.v1.review_pb2 import CaseReport, Details
from cilia_core.clock import timestamp
from cilia_core.cohort.identity import stated, text_of
from cilia_core.measures import Result
from cilia_reports import case_wording, codes, wording
from cilia_reports.identity import Record

Json = dict[str, Any]

_SYSTEMS = {
    codes.LOCAL: codes.NAMESPACE.urn,
    codes.SNOMED: "http://snomed.info/sct",
    codes.HPO: "http://human-phenotype-ontology.org",
    codes.UCUM: "http://unitsofmeasure.org",
}
_URI = "urn:ietf:rfc:3986"


def to_fhir(case: CaseReport, record: Record, pdf: bytes) -> str:
    report, is_signed = codes.result_of(case), case.HasField("signature")
    issued = case.signature.time or timestamp()
    analysis = codes.edition(case), record.key
    made = report.provenance
    device = _entry("Device", _device(report), made.version, made.bundle.id)
    status = ("amended" if case.version > 1 else "final") if is_signed else "preliminary"
    common = {"status": status, "issued": issued, **_context(record)}
    if case.details.collected_on:
        common["effectiveDateTime"] = case.details.collected_on

    def entry(kind: str, content: Json, *which: object) -> Json:
        if not is_signed:
            return _entry(kind, content, analysis, *which)
        # Every signed version has the same identifiers, so an amendment replaces the one before.
        new = _entry(kind, content, case.case_id, *which)
        update = {"method": "PUT", "url": f"{kind}?{new['request']['ifNoneExist']}"}
        return new | {"request": update}

    specimens = [entry("Specimen", found) for found in _specimen(case.details, common)]
    of_specimen = {"specimen": _link(specimens[0])} if specimens else {}
    observations: list[Json] = []
    for number, observed in enumerate(_observations(case, report, _link(device))):
        alike = sum(other["resource"]["code"] == observed["code"] for other in observations)
        which = (observed["code"]["coding"][0]["code"], alike) if is_signed else number
        observations.append(entry("Observation", common | of_specimen | observed, which))
    summary = common | {
        "code": _concept(codes.ANALYSIS),
        "result": list(map(_link, observations)),
        "conclusion": " ".join([f"{report.verdict.capitalize()}.", *wording.remarks(report)]),
        "conclusionCode": [
            _concept(code) for code in (codes.OUTCOMES[report.verdict], *codes.phenotypes(report))
        ],
        "presentedForm": [{"contentType": "application/pdf", "data": b64encode(pdf).decode()}],
    }
    people = {
        "specimen": list(map(_link, specimens)),
        "performer": [{"type": "Organization", "display": case.lab}] * bool(case.lab),
        "resultsInterpreter": [{"type": "Practitioner", "display": case.signature.name}]
        * is_signed,
    }
    summary |= {name: value for name, value in people.items() if value}
    entries = [entry("DiagnosticReport", summary), *observations, *specimens, device]
    bundle = {
        "resourceType": "Bundle",
        "type": "transaction",
        "timestamp": issued,
        "entry": entries,
    }
    return json.dumps(bundle, indent=2)


def _observations(case: CaseReport, report: Report, device: Json) -> Iterator[Json]:
    machine = {"device": device}
    verdict, *values = _values(report)
    reader = {"performer": [{"display": case.signature.name or "A reader"}]}
    yield verdict | (reader if case.review.conclusion else machine)
    yield from (observed | machine for observed in (*values, *map(_video, report.videos)))
    if case.case_id:
        untouched = _concept(codes.OUTCOMES[case.machine.verdict])
        yield machine | {"code": _concept(codes.MACHINE_VERDICT), "valueCodeableConcept": untouched}


def _specimen(details: Details, context: Json) -> Iterator[Json]:
    """One, if anything is known of the sample."""
    known: Json = {
        "accessionIdentifier": details.specimen and {"value": details.specimen},
        "collection": details.collected_on and {"collectedDateTime": details.collected_on},
        "note": (sample := case_wording.sample(details)) and [{"text": _literal(sample)}],
    }
    if any(known.values()):
        known |= {"subject": context.get("subject", ""), "type": {"text": "Ciliated epithelium"}}
        yield {name: value for name, value in known.items() if value}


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
