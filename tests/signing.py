"""Files a signed case of one video in a store."""

import shutil

from cilia.v1.review_pb2 import CaseReport, Details, Review
from cilia_cases import analysing, contents, reviewing
from cilia_cases.case import Actor
from cilia_cases.store import Store
from cilia_core.video.sources import Part, Source

READER = Actor("First Reader", "first")


def sign_case(place, patient, video, report, review, **more):
    details = Details(patient=patient)
    with Store(place, create=True) as store:
        case_id = store.create(details, READER, "web")
        with store.incoming() as folder, store.changing(case_id, READER) as change:
            path = contents.add_file(change, "u", video.name, shutil.copy(video, folder / "1"))
            source = Source(video.name, (Part(video.name, path),))
            (number,) = contents.set_videos(change, "u", [source], [])
            analysing.add_analysis(change, number, source, report, [])
            reviewing.save_review(change, Review(conclusion=review.conclusion), "concluded")
        case = store.case(case_id)
        signed = CaseReport(
            case_id=case_id,
            version=1,
            details=details,
            machine=report,
            reviewed=report,
            review=review,
            signature=READER.signature(),
            **more,
        )
        with store.changing(case_id, READER) as change:
            reviewing.sign(change, case.basis, signed, [case.analyses[0].key], b"%PDF signed")
