"""How every format words a CaseReport: whose it is, who stands for it, and what people changed."""

from collections.abc import Iterator
from datetime import datetime

from cilia.v1.report_pb2 import Report, VideoResult
from cilia.v1.review_pb2 import CaseReport, Details, RemovedVideo, Signature, VideoReview
from cilia_core.vocabulary import Use
from cilia_reports import wording

CONCLUSION, MACHINE_VERDICT = "Reader's conclusion", "Machine's verdict"


def person(name: str) -> str:
    """From DICOM's FAMILY^GIVEN."""
    family, *given = name.lstrip("=").partition("=")[0].split("^")
    return ", ".join(filter(None, [family.strip(), " ".join(" ".join(given).split())]))


def when(timestamp: str) -> str:
    return f"{datetime.fromisoformat(timestamp):%Y-%m-%d %H:%M} UTC"


def sample(details: Details) -> str:
    kind = wording.sample(Report(conditions=details.conditions))
    return ", ".join(filter(None, [details.specimen, "repeat" * details.repeat, kind]))


def facts(case: CaseReport) -> dict[str, str]:
    """What is known of the patient and the sample, by name."""
    details = case.details
    issuer = f" ({details.issuer})" if details.issuer and details.patient else ""
    known = {
        "Lab": case.lab,
        "Patient": person(details.name),
        "Patient ID": details.patient + issuer,
        "Born": details.birth_date,
        "Sex": details.sex,
        "Accession": details.accession,
        "Sample": sample(details),
        "Collected": details.collected_on,
        "Analysed": case.analysed_at and when(case.analysed_at),
    }
    return {name: value for name, value in known.items() if value}


def standing(case: CaseReport) -> str:
    amends = ""
    if case.version > 1:
        verb = "supersedes" if case.HasField("signature") else "is to supersede"
        amends = (
            f" Version {case.version} {verb} version {case.version - 1}: {case.amendment_reason}"
        )
    if case.HasField("signature"):
        return f"Signed {_by(case.signature)}.{amends}"
    return f"Preliminary: nobody has signed this report.{amends}"


def verdicts(case: CaseReport) -> dict[str, str]:
    """Each opinion that there is, by whose it is. The reader's comes first."""
    changed = case.reviewed.verdict != case.machine.verdict
    found = {
        CONCLUSION: case.review.conclusion,
        MACHINE_VERDICT: case.machine.verdict,
        "Vote after the changes": case.reviewed.verdict if changed else "",
        "Second read": case.second_read.conclusion,
    }
    return {whose: verdict for whose, verdict in found.items() if verdict}


def comments(case: CaseReport) -> list[str]:
    said = [f"Reader's comment: {case.review.comment}"] if case.review.comment else []
    if case.HasField("second_read"):
        read = case.second_read
        said.append(
            f"Blind second read {_by(read.signature)}: {read.conclusion}. {read.comment}".strip()
        )
    return said


def changes(case: CaseReport) -> list[str]:
    """All that people changed, graded or removed."""
    lines = []
    for index, (found, video) in enumerate(
        zip(case.machine.videos, case.reviewed.videos, strict=True)
    ):
        said = [
            *wording.edits(video),
            *ruling(case.review.videos.get(index, VideoReview()), found, video),
        ]
        lines += [f"{video.name}: {' '.join(said)}"] if said else []
    return [*lines, *map(removal, case.removed)]


def ruling(review: VideoReview, found: VideoResult, video: VideoResult) -> Iterator[str]:
    """`found` is the machine's result, and `video` what the review has made of it."""
    if review.use:
        done = "Excluded" if review.use == Use.EXCLUDED else "Used although it was set aside"
        had = f" The machine's regions: {wording.tally(found)}." * (review.use == Use.EXCLUDED)
        yield f"{done} ({review.reason}).{had}"
    if review.label:
        yield f"The edge is labelled {review.label}; the machine's regions: {wording.tally(found)}."
    for given in review.labels:
        number = next((n for n, r in enumerate(video.regions, 1) if r.box == given.box), None)
        was = next(
            (f", where the machine said {r.label}" for r in found.regions if r.box == given.box), ""
        )
        region = f"Region {number}" if number else "A region that is no longer analysed"
        yield f"{region} is labelled {given.label}{was}."
    if review.damage:
        yield f"Epithelium: {review.damage}."
    if review.HasField("dyskinesia"):
        yield f"Dyskinesia: {review.dyskinesia} of 3."
    if review.HasField("counted_hz"):
        yield f"Frequency by counting beats: {review.counted_hz:.1f} Hz."


def removal(video: RemovedVideo) -> str:
    reason = f" ({video.reason})" if video.reason else ""
    found = "It had not been analysed."
    if video.HasField("result"):
        found = f"The machine's regions in it: {wording.tally(video.result)}."
    return f"{video.name} was removed {_by(video.by)}{reason}. {found}"


def as_concluded(case: CaseReport) -> Report:
    """For formats that hold one verdict: the reader's where there is one, and the rest in words."""
    report = Report()
    report.CopyFrom(case.reviewed)
    report.verdict = case.review.conclusion or report.verdict
    opinions = [f"{whose}: {verdict}." for whose, verdict in verdicts(case).items()]
    told = [standing(case), *opinions, *comments(case), *changes(case)]
    report.reasons[:] = list(dict.fromkeys([*told, *report.reasons]))
    return report


def _by(signature: Signature) -> str:
    return f"by {signature.name} " * bool(signature.name) + f"on {when(signature.time)}"
