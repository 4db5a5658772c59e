"""From the results of tiles to a Field. Only sums are kept, so memory does not grow with time."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from cilia.v1.field_pb2 import (
    Field,
    FieldBox,
    FieldMaps,
    FieldMoment,
    FieldTileResult,
    FrequencyShare,
    TileBox,
)
from cilia.v1.image_pb2 import Box
from cilia_core.arrays import Array, stretch
from cilia_core.rpc.wire import pack, unpack, unpack_stack
from cilia_core.video.sources import Roi
from cilia_imaging.field.fourier import frequency_limits, typical_hz
from cilia_imaging.field.particles import TimeLapse
from cilia_imaging.field.steadying import Steadied
from cilia_imaging.field.tiles import MAX_OFFSET, Area, box_area
from cilia_imaging.field.waves import coherence_length, find_wave
from cilia_imaging.field.windows import Window
from cilia_imaging.spectra import MAX_HZ, spread_hz

_CLASS_HZ = 0.5
_MIN_FOLLOWED_SHARE, _MIN_FOLLOWED = 0.2, 100
"""The stroke is described if it can be followed in this share of the active bins, and so many."""
_MIN_ORDER = 0.3
"""Axes or velocities that agree less than this have no common direction."""
_MIN_SIGHTINGS, _MAX_SIGHTINGS = 6, 100_000
_SLOW_BINS_S = 5
"""A slower particle overlaps itself for much of a window, and is better seen in the time lapse."""


@dataclass
class _Course:
    """The active area and the frequency of one part of the field, window by window."""

    shares: list[float] = field(default_factory=list)
    frequencies_hz: list[float | None] = field(default_factory=list)

    def add(self, map_hz: Array, in_view: Array) -> None:
        self.shares.append(int(np.isfinite(map_hz).sum()) / max(1, int(in_view.sum())))
        self.frequencies_hz.append(typical_hz(map_hz))

    @property
    def active_fraction(self) -> float:
        return float(np.mean(self.shares))

    @property
    def cbf_hz(self) -> float | None:
        """The median over the windows, each weighted by its active area."""
        if not any(self.shares):
            return None
        measured = [hz or 0 for hz in self.frequencies_hz]
        return float(np.percentile(measured, 50, weights=self.shares, method="inverted_cdf"))


class _BoxSums:
    def __init__(self, roi: Roi, bin_px: int) -> None:
        self._roi, self._area, self._course = roi, box_area(roi, bin_px), _Course()
        self._spectra: dict[bool, Array] = {}
        """Of the parts that beat, and of those that do not."""
        self._trace, self._trace_rank = FieldBox(), (False, -1.0)

    def add(self, window: Window, map_hz: Array, in_view: Array, parts: list[TileBox]) -> None:
        self._course.add(map_hz[self._area], in_view[self._area])
        for part in (part for part in parts if part.trace):
            self._spectra[part.beats] = self._spectra.get(part.beats, 0) + np.array(part.spectrum)
            if (rank := (part.beats, float(np.var(part.trace)))) > self._trace_rank:
                shown = FieldBox(
                    trace=part.trace, trace_start_s=window.start_s, trace_fps=window.fps
                )
                self._trace, self._trace_rank = shown, rank

    def result(self) -> FieldBox:
        x, y, width, height = self._roi
        box = FieldBox(
            box=Box(x=x, y=y, width=width, height=height),
            active_fraction=self._course.active_fraction,
            cbf_hz=self._course.cbf_hz,
            spectrum=(self._spectra[max(self._spectra)] / len(self._course.shares)).tolist(),
        )
        box.MergeFrom(self._trace)
        return box


class FieldSums:
    """Takes the windows of one video in order, and then gives its Field and its maps."""

    def __init__(self, first: Window, duration_s: float, bin_px: int, rois: Sequence[Roi]) -> None:
        self._bin_px = bin_px
        self._limits_hz = frequency_limits(len(first.frames), first.fps)
        self._picture = (255 * stretch(first.frames.mean(axis=0))).round().astype(np.uint8)
        self._times_s: list[float] = []
        self._course = _Course()
        self._boxes = [_BoxSums(roi, bin_px) for roi in rois]
        self._active_windows, self._summed_hz = np.zeros((2, *self._picture.shape))
        self._histogram = np.zeros(round(MAX_HZ / _CLASS_HZ) + 1)
        self._coherence = np.zeros((5, 2 * MAX_OFFSET + 1, 2 * MAX_OFFSET + 1))
        self._followed = self._circling = 0
        self._axes = 0j
        self._velocities = np.zeros(0, np.complex64)
        self._lapse = TimeLapse(first.start_s, duration_s)

    def add(
        self, window: Window, steadied: Steadied, tiles: Sequence[tuple[Area, FieldTileResult]]
    ) -> None:
        # Each window is held still on its own, so a field that moves ends the time lapse.
        if not len(steadied.path):
            self._lapse.add(steadied.frames, window.fps, window.start_s)
        map_hz, in_view = np.empty(self._picture.shape, np.float32), steadied.in_view
        strong = max(result.strong for _, result in tiles)
        for area, result in tiles:
            echo = unpack(result.outshone_by) < strong
            map_hz[area] = np.where(echo, np.nan, unpack(result.frequency))
            self._add_sums(result)
        map_hz[~in_view] = np.nan
        self._times_s.append(window.centre_s)
        self._course.add(map_hz, in_view)
        for number, box in enumerate(self._boxes):
            box.add(window, map_hz, in_view, [result.boxes[number] for _, result in tiles])
        active = ~np.isnan(map_hz)
        self._active_windows += active
        self._summed_hz[active] += map_hz[active]
        classes = (map_hz[active] / _CLASS_HZ).round().astype(int)
        self._histogram += np.bincount(classes, minlength=len(self._histogram))

    def maps(self) -> FieldMaps:
        return FieldMaps(
            bin_px=self._bin_px,
            picture=pack(self._picture),
            frequency=pack(self._frequency_map()),
            activity=pack((self._active_windows / len(self._times_s)).astype(np.float32)),
        )

    def result(self, pixel_size_um: float | None) -> Field:
        course = self._course
        moments = zip(self._times_s, course.frequencies_hz, course.shares, strict=True)
        measured = Field(
            active_fraction=course.active_fraction,
            cbf_hz=course.cbf_hz,
            cbf_spread_hz=spread_hz(self._frequency_map()),
            min_hz=self._limits_hz[0],
            max_hz=self._limits_hz[1],
            distribution=[
                FrequencyShare(cbf_hz=n * _CLASS_HZ, fraction=count / self._histogram.sum())
                for n, count in enumerate(self._histogram)
                if count
            ],
            timeline=[FieldMoment(time_s=t, cbf_hz=hz, active_fraction=a) for t, hz, a in moments],
            boxes=[box.result() for box in self._boxes],
        )
        for part in self._wave(), self._strokes(), self._transport():
            measured.MergeFrom(part)
        for name in [set_field.name for set_field, _ in measured.ListFields()]:
            if pixel_size_um and "_px" in name:
                setattr(
                    measured, name.replace("_px", "_um"), getattr(measured, name) * pixel_size_um
                )
        return measured

    def _add_sums(self, result: FieldTileResult) -> None:
        if result.HasField("coherence"):
            self._coherence += unpack_stack(result.coherence)
        self._followed += result.strokes.followed
        self._circling += result.strokes.circling
        self._axes += complex(result.strokes.axis_cos, result.strokes.axis_sin)
        seen = np.array(result.velocities, np.float32).view(np.complex64)
        self._velocities = np.append(self._velocities, seen)
        if len(self._velocities) > _MAX_SIGHTINGS:
            self._velocities = self._velocities[::2]

    def _frequency_map(self) -> Array:
        """The mean frequency of the bins that beat for half as long as the steadiest one."""
        lasting = 2 * self._active_windows >= max(1, self._active_windows.max())
        mean_hz = self._summed_hz / self._active_windows.clip(1)
        return np.where(lasting, mean_hz, np.nan).astype(np.float32)

    def _wave(self) -> Field:
        if (cbf_hz := self._course.cbf_hz) is None:
            return Field()
        in_step = coherence_length(self._coherence)
        measured = Field(coherence_length_px=in_step and in_step * self._bin_px)
        if wave := find_wave(self._coherence):
            measured.wavelength_px = wave.length * self._bin_px
            measured.wave_direction_deg = wave.direction_deg
            measured.wave_speed_px_s = measured.wavelength_px * cbf_hz
        return measured

    def _strokes(self) -> Field:
        active, followed = self._active_windows.sum(), self._followed
        least = _MIN_FOLLOWED * len(self._times_s)
        if followed < max(least, _MIN_FOLLOWED_SHARE * active):
            return Field()
        measured = Field(circling_fraction=self._circling / followed)
        if (planar := followed - self._circling) >= least:
            measured.beat_order = abs(self._axes) / planar
            if measured.beat_order >= _MIN_ORDER:
                measured.beat_direction_deg = math.degrees(cmath.phase(self._axes)) / 2 % 180
        return measured

    def _transport(self) -> Field:
        velocities = self._velocities
        seen = len(velocities) >= _MIN_SIGHTINGS * math.sqrt(len(self._times_s))
        if len(self._times_s) > 1 and (not seen or np.median(np.abs(velocities)) < _SLOW_BINS_S):
            slow = self._lapse.velocities() @ [1, 1j]
            if len(slow) >= _MIN_SIGHTINGS:
                velocities, seen = slow, True
        if not seen:
            return Field()
        speeds = np.abs(velocities)
        measured = Field(transport_speed_px_s=float(np.median(speeds)) * self._bin_px)
        if abs(heading := complex(np.mean(velocities / speeds))) >= _MIN_ORDER:
            measured.transport_direction_deg = math.degrees(cmath.phase(heading)) % 360
        return measured
