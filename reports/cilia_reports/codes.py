"""The codes that DICOM and FHIR give a Report's contents. docs/codes.md lists them."""

import hashlib
import uuid
from collections.abc import Iterator
from typing import NamedTuple

from cilia.v1.report_pb2 import Region, Report
from cilia.v1.review_pb2 import CaseReport
from cilia_core.measures import Result
from cilia_core.vocabulary import BeatPattern, Verdict
from cilia_reports.case_wording import as_concluded
from cilia_reports.wording import is_judged, known_measures

NAMESPACE = uuid.UUID("6f1c1d0e-5b0a-4f57-9d43-c111a2027a01")
"""Names the local code system, and seeds every identifier that Cilia derives."""
LOCAL, SNOMED, HPO, UCUM = "99CILIA", "SCT", "HPO", "UCUM"


class Code(NamedTuple):
    value: str
    meaning: str
    scheme: str = LOCAL


ANALYSIS = Code("analysis", "Ciliary motion analysis of high-speed video")
VERDICT = Code("verdict", "Ciliary motion verdict")
MACHINE_VERDICT = Code("machine-verdict", "Ciliary motion verdict before any review")
LABEL = Code("region-label", "Ciliary motion in a region")
PATTERN = Code("pattern", "Ciliary beat pattern")
VIDEO = Code("video", "Ciliary motion in one video")
REMARK = Code("remark", "Remark on the result")

OUTCOMES = {
    "normal": Code("17621005", "Normal", SNOMED),
    "abnormal": Code("263654008", "Abnormal", SNOMED),
    "inconclusive": Code("82334004", "Indeterminate", SNOMED),
    "uncertain": Code("82334004", "Indeterminate", SNOMED),
    "insufficient": Code("insufficient", "Insufficient recording"),
}
"""By verdict, or by a region's label."""
PATTERNS = {str(name): Code(f"p-{name}", f"{name.capitalize()} beat") for name in BeatPattern}
_ABNORMAL_MOTILITY = Code("HP:0012262", "Abnormal ciliary motility", HPO)
_IMMOTILE_CILIA = Code("HP:0012263", "Immotile cilia", HPO)


def quantities(result: Result) -> Iterator[tuple[Code, float, Code]]:
    """Each measurement that could be made: what it is, its value and its unit."""
    for measure, value in known_measures(result).items():
        ucum = measure.unit.ucum
        unit = Code(ucum, "no units" if ucum == "1" else ucum, UCUM)
        yield Code(measure.code, measure.code_meaning), round(value * measure.unit.factor, 2), unit


def classes(result: Result) -> Iterator[tuple[Code, Code]]:
    """Each judgement: what it is of, and its value."""
    if isinstance(result, Report):
        yield VERDICT, OUTCOMES[result.verdict]
    elif isinstance(result, Region):
        yield LABEL, OUTCOMES[result.label]
    if is_judged(result):
        yield PATTERN, PATTERNS[result.pattern]


def phenotypes(report: Report) -> list[Code]:
    """What an abnormal verdict observes. Never a disease."""
    if report.verdict != Verdict.ABNORMAL:
        return []
    return [_ABNORMAL_MOTILITY, *[_IMMOTILE_CILIA] * (report.pattern == BeatPattern.IMMOTILE)]


def content_digest(report: Report) -> str:
    """Equal for equal analyses, so that sending one twice files it once."""
    timeless = Report()
    timeless.CopyFrom(report)
    timeless.ClearField("timings_s")
    return hashlib.sha256(timeless.SerializeToString(deterministic=True)).hexdigest()


def result_of(case: CaseReport) -> Report:
    """What the coded formats say. An analysis that was filed in no store has nothing to add."""
    return as_concluded(case) if case.case_id else case.reviewed


def edition(case: CaseReport) -> str:
    """Tells a report from any other. A signed one is known by its case and version."""
    if case.HasField("signature"):
        return f"{case.case_id}, version {case.version}"
    sample = case.details.specimen + case.details.collected_on
    return content_digest(result_of(case)) + sample


def derived_id(*names: object) -> uuid.UUID:
    return uuid.uuid5(NAMESPACE, ascii(names))
