"""The messages of the HTTP API."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from cilia_core.limits import MAX_NAME_LENGTH, MAX_REGIONS
from cilia_core.vocabulary import Sample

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


class VideoSettings(Message):
    fps: Positive | None = None
    """Required where the file lacks a capture rate."""
    pixel_size_um: Positive | None = None
    channel: Annotated[str, Field(max_length=MAX_NAME_LENGTH)] | None = None
    """Its name or its number from 1. Required where the file has several."""
    regions: Annotated[list[Region], Field(min_length=1, max_length=MAX_REGIONS)] | None = None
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
    measurements: dict[str, str]


class VideoResult(Message):
    summary: str
    findings: list[str]
    set_aside: bool
    fps: float
    first_frame: int
    last_frame: int
    frequency_range_hz: tuple[int, int] | None
    """The ends of the frequency layer's colours."""
    regions: list[RegionResult]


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
    result: VideoResult | None = None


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


class Case(Message):
    """One patient's uploads, and their latest analysis."""

    id: str
    state: State
    videos: list[Video]
    settings: Settings
    progress: Progress | None
    result: Result | None
    error: str
    expires_after_s: float
    """Without a request for it."""
