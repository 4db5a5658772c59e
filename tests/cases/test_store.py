"""Each test of a `store` runs on SQLite and on PostgreSQL."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from cilia.v1.evidence_pb2 import Evidence, RegionEvidence
from cilia.v1.report_pb2 import Report, VideoResult
from cilia.v1.review_pb2 import CaseReport, Details, Review, VideoReview
from cilia_cases import analysing, contents, reviewing, schema
from cilia_cases.accounts import Accounts, User, session_digest
from cilia_cases.case import Actor, Role, Status
from cilia_cases.errors import Conflict, Forbidden, Missing
from cilia_cases.store import Store
from cilia_cases.worklist import Query, list_cases
from cilia_core.errors import InputError
from cilia_core.video.sources import Part, Source

FIRST, SECOND = Actor("First Reader", "first"), Actor("Second Reader", "second")
FOUND = Report(verdict="normal", videos=[VideoResult(name="a.cine", fps=200)])


@pytest.fixture(params=["sqlite", "postgresql"])
def place(request, tmp_path):
    if request.param == "sqlite":
        return tmp_path / "store"
    return f"{request.getfixturevalue('new_database')()}?files={tmp_path / 'store'}"


@pytest.fixture
def store(place):
    with Store(place, create=True) as store:
        yield store


@pytest.fixture
def case_id(store, small_cine):
    """With one analysed video."""
    case_id = store.create(Details(patient="0042", name="Dvořák^Test"), FIRST, "web")
    with store.incoming() as folder, store.changing(case_id, FIRST) as change:
        path = contents.add_file(change, "u", "a.cine", shutil.copy(small_cine, folder / "1"))
        source = Source("a.cine", (Part("a.cine", path),))
        (number,) = contents.set_videos(change, "u", [source], [])
        pictures = [Evidence(region=RegionEvidence(index=index)) for index in (0, 1)]
        analysing.add_analysis(change, number, source, FOUND, pictures)
    return case_id


def conclude(store, case_id, conclusion, revision=None, actor=FIRST):
    with store.changing(case_id, actor, revision) as change:
        reviewing.save_review(change, Review(conclusion=conclusion), f"concluded {conclusion}")


def sign(store, case_id, basis=None):
    case = store.case(case_id)
    report = CaseReport(
        machine=FOUND, reviewed=FOUND, review=case.review, signature=FIRST.signature()
    )
    with store.changing(case_id, FIRST) as change:
        pdf = case.review.conclusion.encode()
        reviewing.sign(change, basis or case.basis, report, [case.analyses[0].key], pdf)


def test_the_migrations_give_the_tables_of_the_code(store):
    with store.database.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []


def test_a_store_from_a_later_version_is_refused(store, place):
    with store.database.writing() as connection:
        connection.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(InputError, match="later version"):
        Store(place)


def test_a_case_is_there_when_the_store_is_opened_again(case_id, place, small_cine):
    with Store(place) as again:
        case = again.case(case_id)
        evidence = analysing.load_evidence(again.database, case_id, [case.analyses[0].key])
    (video,) = case.videos
    assert video.given.parts[0].path.read_bytes() == small_cine.read_bytes()
    assert (video.header.frames, case.analysis(video).report) == (90, FOUND)
    assert [picture.region.index for picture in evidence] == [0, 1]


def test_an_analysis_is_never_replaced_and_other_options_need_their_own(store, case_id):
    (video,) = store.case(case_id).videos
    with store.changing(case_id, FIRST) as change:
        analysing.add_analysis(change, video.number, video.given, Report(verdict="abnormal"), [])
        assert change.case().analysis(video).report == FOUND
        contents.set_options(
            change, video.number, replace(video.given, pixel_size_um=0.2), video.header
        )
    assert [source.pixel_size_um for _, source in store.case(case_id).waiting()] == [0.2]


def test_of_readers_who_saw_one_revision_only_one_can_save(store, case_id):
    seen = store.case(case_id).revision
    with ThreadPoolExecutor(4) as pool:
        words = "normal", "abnormal", "inconclusive", "insufficient"
        tries = {word: pool.submit(conclude, store, case_id, word, seen) for word in words}
    (winner,) = (word for word, done in tries.items() if not done.exception())
    assert sum(isinstance(done.exception(), Conflict) for done in tries.values()) == 3
    assert store.case(case_id).review.conclusion == winner


def test_a_case_is_given_to_one_worker(store, case_id):
    with ThreadPoolExecutor(4) as pool:
        claims = list(pool.map(analysing.claim, [store.database] * 4))
    assert list(filter(None, claims)) == [case_id]


def test_steps_are_undone_in_order_and_stay_in_the_trail(store, case_id):
    for conclusion in "normal", "abnormal":
        conclude(store, case_id, conclusion)
    for left in "normal", "":
        with store.changing(case_id, SECOND) as change:
            reviewing.undo(change)
        assert store.case(case_id).review.conclusion == left
    assert [(e.account, e.action, e.detail) for e in store.trail(case_id)[-3:]] == [
        ("first", "reviewed", "concluded abnormal"),
        ("second", "undid", "concluded abnormal"),
        ("second", "undid", "concluded normal"),
    ]
    with pytest.raises(InputError, match="reason"), store.changing(case_id, FIRST) as change:
        reviewing.save_review(change, Review(videos={1: VideoReview(use="excluded")}), "")


def test_a_signed_report_never_changes_and_an_amendment_supersedes_it(store, case_id):
    with pytest.raises(Conflict, match="conclusion"):
        sign(store, case_id)
    unseen = store.case(case_id).basis
    conclude(store, case_id, "normal")
    with pytest.raises(Conflict, match="has changed"):
        sign(store, case_id, unseen)
    sign(store, case_id)
    for attempt in (
        reviewing.undo,
        lambda change: reviewing.save_review(change, Review(), ""),
        lambda change: contents.set_details(change, Details()),
        lambda change: contents.remove_video(change, 1, ""),
        lambda change: contents.check_new_file(change, "", "b.cine"),
    ):
        with pytest.raises(Conflict, match="signed"), store.changing(case_id, FIRST) as change:
            attempt(change)

    with store.changing(case_id, FIRST) as change:
        reviewing.amend(change, "A second look")
    assert not store.case(case_id).can_undo
    conclude(store, case_id, "abnormal")
    assert [signed.report.review.conclusion for signed in store.signed_cases()] == ["normal"]
    sign(store, case_id)
    with store.changing(case_id, FIRST) as change:
        reviewing.amend(change, "The wrong video")
        contents.remove_video(change, 1, "")
    (signed,) = store.signed_cases()
    assert signed.report.review.conclusion == "abnormal"
    assert signed.sources[0].parts[0].path.exists()
    assert [store.signed_pdf(case_id, version) for version in (1, 2)] == [b"normal", b"abnormal"]


def test_a_second_read_is_blind_and_by_another_reader(store, case_id):
    conclude(store, case_id, "normal")
    with store.changing(case_id, FIRST) as change:
        reviewing.ask_second_read(change, True)
    seen = [list_cases(store.database, Query(), who)[0].conclusion for who in (FIRST, SECOND)]
    assert seen == ["normal", ""]
    with pytest.raises(Conflict, match="second read"):
        sign(store, case_id)
    with pytest.raises(Forbidden), store.changing(case_id, FIRST) as change:
        reviewing.give_second_read(change, "normal", "")
    with store.changing(case_id, SECOND) as change:
        reviewing.give_second_read(change, "abnormal", "")
    assert store.case(case_id).second_read.signature.account == "second"


def test_the_worklist_finds_by_words_status_and_patient(store, case_id):
    other = store.create(Details(patient="0042", issuer="elsewhere", name="Иванов\0"), FIRST, "web")
    conclude(store, case_id, "normal")

    def found(**query):
        return [entry.id for entry in list_cases(store.database, Query(**query))]

    assert found() == found(search="004") == [other, case_id]
    assert found(search="test DVORAK") == found(status=Status.IN_REVIEW) == [case_id]
    assert found(search="иванов") == found(limit=1) == [other]
    assert found(same_patient_as=Details(patient="0042")) == [case_id]
    assert found(search="%") == found(search="_") == []


def test_a_deleted_case_leaves_nothing_of_its_patient(store, case_id):
    with store.changing(case_id, FIRST) as change:
        contents.set_details(change, Details(patient="Unusual-ID"))
    store.delete(case_id, SECOND)
    with pytest.raises(Missing):
        store.case(case_id)
    assert not list(store.folder.glob("videos/*"))
    assert {event.detail for event in store.trail()} == {""}
    assert store.trail()[-1].action == "deleted the case"
    for path in filter(lambda path: path.is_file(), store.folder.rglob("*")):
        assert b"nusual" not in path.read_bytes()


def test_accounts_end_anonymous_sessions_and_a_change_ends_their_own(store):
    accounts = Accounts(store.database)

    def begin(account, password):
        secret = accounts.begin_session(account, password, "token")
        return secret and session_digest(secret, "token")

    anonymous = begin("", "")
    assert accounts.user_of(anonymous).role is Role.ADMIN
    accounts.add(User(FIRST, Role.READER), "a long password", Actor())
    assert accounts.user_of(anonymous) is None
    assert [begin("", ""), begin("first", "wrong"), begin("other", "a long password")] == [None] * 3
    session = begin("first", "a long password")
    assert accounts.user_of(session) == User(FIRST, Role.READER)
    accounts.change("first", Actor(), disabled=True)
    assert accounts.user_of(session) is begin("first", "a long password") is None


def test_postgresql_needs_the_very_folder_of_its_videos(new_database, tmp_path):
    url = new_database()
    with pytest.raises(InputError, match="files=FOLDER"):
        Store(url)
    with Store(f"{url}?files={tmp_path / 'a'}"), Store(url) as remembered:
        assert remembered.folder == tmp_path / "a"
    with pytest.raises(InputError, match="Mount"):
        Store(f"{url}?files={tmp_path / 'b'}")
