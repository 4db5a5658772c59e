"""The messages of the HTTP API."""

from datetime import date, datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from cilia_cases.case import Role, Status
from cilia_core.limits import MAX_NAME_LENGTH, MAX_REGIONS
from cilia_core.vocabulary import Damage, Label, Sample, Use, Verdict

MAX_REASON, _MAX_COMMENT = 400, 4000


def _fits_dicom(most_bytes: int) -> AfterValidator:
    def check(text: str) -> str:
        if "\\" in text or not text.isprintable() or len(text.encode()) > most_bytes:
            raise ValueError(
                f"it must fit {most_bytes} bytes, with no backslash or control character"
            )
        return text.strip()

    return AfterValidator(check)


Short = Annotated[str, _fits_dicom(64)]
Reason = Annotated[str, Field(max_length=MAX_REASON)]
Comment = Annotated[str, Field(max_length=_MAX_COMMENT)]
State = Literal["idle", "running", "done", "failed"]
Pixels = Annotated[int, Field(ge=0, le=1 << 16)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Message(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


class Region(Message):
    """A box in the pixels of a video's first analysed frame."""

    x: Pixels
    y: Pixels
    width: Pixels
    height: Pixels
    origin: Pixels | None = None
    """The index of the automatic region that it began as; null for one that the user drew."""


Regions = Annotated[list[Region], Field(min_length=1, max_length=MAX_REGIONS)]


class VideoOptions(Message):
    fps: Positive | None = None
    """Required where the file lacks a capture rate."""
    pixel_size_um: Positive | None = None
    channel: Annotated[str, Field(max_length=MAX_NAME_LENGTH)] | None = None
    """Its name or its number from 1. Required where the file has several."""


class VideoSettings(VideoOptions):
    regions: Regions | None = None
    """Null lets Cilia choose."""


class Settings(Message):
    patient: Annotated[str, Field(max_length=MAX_NAME_LENGTH)] = ""
    pseudonymised: bool = False
    """Allows a `patient` that differs from a DICOM video's own ID."""
    temperature_c: Annotated[float, Field(allow_inf_nan=False)] | None = None
    sample: Sample | None = None
    normal_range_hz: tuple[Positive, Positive] | None = None
    videos: dict[int, VideoSettings] = {}
    """By the video's ID."""


class RegionResult(Region):
    label: str
    """The one that votes."""
    given_label: str
    """A reader's for this very region, if any."""
    machine_label: str
    """Empty for a region that the machine did not find itself."""
    measurements: dict[str, str]


class VideoResult(Message):
    summary: str
    findings: list[str]
    measurements: dict[str, str]
    set_aside: bool
    found_set_aside: bool
    """Before any reader's ruling."""
    view: str
    layers: list[str]
    """Each is the result NAME-ID.png."""
    fps: float
    first_frame: int
    last_frame: int
    frequency_range_hz: tuple[int, int] | None
    """The ends of the frequency layer's colours."""
    regions: list[RegionResult]


class VideoReview(Message):
    label: Label | None = None
    """Of the whole edge. Setting it clears the labels of single regions."""
    damage: Damage | None = None
    dyskinesia: Annotated[int, Field(ge=0, le=3)] | None = None
    use: Use | None = None
    reason: Reason | None = None
    """Required with `use`."""
    counted_hz: Positive | None = None


class Video(Message):
    id: int
    name: str
    problem: str = ""
    """Why it cannot be read. It must be removed before an analysis."""
    width: int = 0
    height: int = 0
    frames: int = 0
    fps: float | None = None
    fps_source: str | None = None
    failure: str = ""
    """Why its analysis failed."""
    waiting: bool = False
    result: VideoResult | None = None
    review: VideoReview = VideoReview()


class Result(Message):
    """Worded for display. The whole Report is the download report.json."""

    verdict: str
    reasons: list[str]
    measurements: dict[str, str]
    notes: list[str]
    downloads: list[str]


class Progress(Message):
    video: int
    """Counted from 0."""
    videos: int
    stage: str


class Details(Message):
    patient: Annotated[str, Field(max_length=MAX_NAME_LENGTH)] = ""
    issuer: Short = ""
    pseudonymised: bool = False
    name: Short = ""
    """FAMILY^GIVEN."""
    birth_date: date | None = None
    sex: Literal["", "M", "F", "O"] = ""
    accession: Annotated[str, _fits_dicom(16)] = ""
    specimen: Short = ""
    collected_on: date | None = None
    repeat: bool = False
    sample: Sample | None = None
    temperature_c: Annotated[float, Field(ge=0, le=45)] | None = None
    normal_min_hz: Positive | None = None
    normal_max_hz: Positive | None = None
    fps: Positive | None = None
    """For each video whose file has no capture rate."""
    pixel_size_um: Positive | None = None


class Upload(Message):
    id: str
    name: str
    """Of one of its files."""
    files: int


class Reading(Message):
    """The review, and the report on the videos that are analysed so far, worded for display."""

    conclusion: str
    comment: str
    undo: str | None
    """The step that would be undone."""
    has_second_read: bool
    signed: list[str]
    """A line on each signed version, from the first on."""
    standing: str
    verdicts: dict[str, str]
    reasons: list[str]
    """For the machine's verdict."""
    measurements: dict[str, str]
    changes: list[str]
    advice: list[str]
    notes: list[str]


class Case(Message):
    """One sample of one patient."""

    id: str
    state: State
    """Of its analysis."""
    videos: list[Video]
    settings: Settings
    progress: Progress | None
    result: Result | None
    """Only while every video is analysed. Its verdict is the vote after any reader's changes."""
    error: str
    expires_after_s: float | None
    """Without a request for it. Null in a store that lasts."""
    status: Status
    revision: int
    basis: str
    """Differs whenever the report would."""
    blind: bool
    """Whether all results are withheld, for a second read."""
    details: Details
    name: str
    """The patient's, worded for display."""
    unfinished: list[Upload]
    ignored: list[str]
    reading: Reading | None


class Entry(Message):
    """A case in the worklist."""

    id: str
    origin: str
    created_at: datetime
    status: Status
    patient: str
    name: str
    birth_date: str
    accession: str
    sample: str
    collected_on: str
    verdict: str
    """The machine's. Empty until every video is analysed."""
    conclusion: str


class PatientSample(Entry):
    measurements: dict[str, str]


class Event(Message):
    time: datetime
    account: str
    name: str
    action: str
    detail: str


class Requirements(Message):
    token: bool
    account: bool


class Credentials(Message):
    account: Annotated[str, Field(max_length=MAX_NAME_LENGTH)] = ""
    password: Annotated[str, Field(max_length=_MAX_COMMENT)] = ""


class Session(Message):
    account: str
    name: str
    role: Role
    lab: str
    expires_after_s: float | None
    """How long an unused case is kept. Null in a store that lasts."""


class WholeUpload(Message):
    files: Annotated[int, Field(ge=1)]
    """How many were sent."""


class Step(Message):
    revision: int
    """Of the case as the caller saw it. If it has changed since, the answer is 409."""


class NewDetails(Step, Details):
    pass


class NewOptions(Step, VideoOptions):
    pass


class CaseStep(Step):
    conclusion: Verdict | None = None
    comment: Comment | None = None


class LabelledRegion(Region):
    label: Label | None
    """Null gives it back the machine's."""


class VideoStep(Step, VideoReview):
    region: LabelledRegion | None = None
    regions: Regions | None = None
    """Null lets Cilia choose."""


class SecondReadRequest(Step):
    wanted: bool = True


class SecondRead(Message):
    conclusion: Verdict
    comment: Comment = ""


class Signing(Message):
    basis: str
    name: str = ""
    """The signer's, in a store without accounts."""


class Amendment(Step):
    reason: Reason
