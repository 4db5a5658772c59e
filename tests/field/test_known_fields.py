"""Simulated fields, whose truth is set by the test."""

import cv2
import numpy as np
import pytest
import writers
from cultures import (
    FPS,
    changed,
    clock,
    degrees_apart,
    drift,
    film,
    flicker,
    frozen,
    ripple,
    shake,
)

from cilia_client import InputError
from cilia_core.arrays import blur

ROWS, COLUMNS = np.indices((160, 192))


@pytest.fixture
def measure(client):
    return lambda frames, fps=FPS, **options: client.field(frames, fps, **options).videos[0].field


@pytest.fixture(scope="module")
def beating():
    return film(cbf_hz=8.3, wavelength_px=None)


@pytest.fixture(scope="module")
def still():
    return film(beat=0)


@pytest.mark.parametrize(
    ("cbf_hz", "length_px", "direction_deg", "more"),
    [
        (7.3, 16, 200, {}),
        (2.4, 40, 0, {}),
        (31, 64, 135, {}),
        (10, 32, 90, {"tissue": 0}),
        (6, 48, 270, {"overtone": 1.5}),
        (11, 36, 320, {"beat": 1, "noise": 6}),
        (12.2, 40, 90, {"fps": 30}),
    ],
)
def test_a_wave_is_measured(measure, cbf_hz, length_px, direction_deg, more):
    frames = film(cbf_hz=cbf_hz, wavelength_px=length_px, wave_direction_deg=direction_deg, **more)
    field = measure(frames, more.get("fps", FPS), pixel_size_um=0.5)
    assert field.active_fraction > 0.95
    assert field.cbf_hz == pytest.approx(cbf_hz, rel=0.01)
    assert field.wavelength_px == pytest.approx(length_px, rel=0.08)
    assert degrees_apart(field.wave_direction_deg, direction_deg) < 10
    assert field.wave_speed_um_s == pytest.approx(0.5 * length_px * cbf_hz, rel=0.08)
    assert not field.HasField("transport_speed_px_s")


def test_cells_that_each_keep_their_own_phase_have_no_wave_and_a_short_coherence(measure, beating):
    field = measure(beating)
    assert not field.HasField("wavelength_px")
    assert not field.HasField("coherence_length_um")
    # The phase is that of noise blurred by 5 pixels, whose correlation is 1/e at 10.
    assert field.coherence_length_px == pytest.approx(10, rel=0.2)


@pytest.mark.parametrize("second_axis", [0, 1])
def test_a_stroke_along_a_line_is_told_from_one_that_circles(measure, second_axis):
    rng = np.random.default_rng(0)
    texture = 128 + 150 * blur(rng.standard_normal(ROWS.shape), 2)

    def frame(time_s):
        phase = 2 * np.pi * (ROWS / 48 - 8 * time_s)
        sweep = 3 * (np.sin(phase) + 1j * second_axis * np.cos(phase)) * np.exp(1j * np.radians(40))
        x, y = np.float32(COLUMNS + sweep.real), np.float32(ROWS + sweep.imag)
        return cv2.remap(texture, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)

    field = measure(
        np.stack([frame(n / 160) + rng.normal(0, 2, ROWS.shape) for n in range(160)]), 160
    )
    assert field.HasField("circling_fraction")
    assert field.circling_fraction == pytest.approx(second_axis, abs=0.1)
    if not second_axis:
        assert degrees_apart(field.beat_direction_deg, 40, turn=180) < 10
        assert field.beat_order > 0.9
        assert field.wavelength_px == pytest.approx(48, rel=0.08)


@pytest.mark.parametrize(
    ("speed_px_s", "direction_deg", "more"),
    [(5, 40, {"duration_s": 8, "fps": 40}), (50, 180, {}), (300, 300, {}), (60, 90, {"tissue": 0})],
)
def test_beads_give_the_transport(measure, speed_px_s, direction_deg, more):
    frames = film(beads=12, bead_speed_px_s=speed_px_s, bead_direction_deg=direction_deg, **more)
    field = measure(frames, more.get("fps", FPS))
    assert field.transport_speed_px_s == pytest.approx(speed_px_s, rel=0.05)
    assert degrees_apart(field.transport_direction_deg, direction_deg) < 10
    assert field.cbf_hz == pytest.approx(10, rel=0.01)


def test_beads_over_still_tissue_are_no_beat(measure):
    field = measure(film(beat=0, beads=60, bead_speed_px_s=160, bead_direction_deg=25))
    assert field.transport_speed_px_s == pytest.approx(160, rel=0.05)
    assert not field.HasField("cbf_hz")


@pytest.mark.parametrize("change", [drift, shake, flicker, ripple, clock])
def test_a_disturbance_neither_makes_a_beat_nor_hides_one(measure, still, beating, change):
    nothing = measure(changed(still, change))
    assert nothing.HasField("active_fraction")
    assert nothing.active_fraction == 0
    assert not nothing.HasField("cbf_hz")
    assert not nothing.HasField("transport_speed_px_s")

    field = measure(changed(beating, change))
    assert field.cbf_hz == pytest.approx(8.3, rel=0.01)
    assert 0.85 < field.active_fraction <= 1


@pytest.mark.parametrize("change", [flicker, ripple])
def test_flicker_does_not_make_the_still_half_of_a_strong_field_active(measure, change):
    frames = film(beat=25, beating=COLUMNS < 96, wavelength_px=None, cbf_hz=8.3)
    field = measure(changed(frames // 2 + 50, change))
    assert field.active_fraction == pytest.approx(0.5, abs=0.05)
    assert field.cbf_hz == pytest.approx(8.3, rel=0.01)


@pytest.mark.parametrize(("codec", "pixels"), [("mjpeg", "yuvj420p"), ("mpeg4", "yuv420p")])
def test_a_codec_gives_still_cilia_no_rhythm(measure, beating, tmp_path, codec, pixels):
    movie = writers.movie(tmp_path / "a.avi", frozen(beating), FPS, codec, pixels)
    assert measure(movie).active_fraction < 0.01


@pytest.mark.parametrize("side_px", [96, 50])
def test_the_active_area_is_that_of_the_patches_that_beat(client, side_px):
    patches = (ROWS // side_px + COLUMNS // side_px) % 2 > 0
    analysis = client.field(film(beating=patches, wavelength_px=None), FPS, maps=True)
    assert analysis.report.videos[0].field.active_fraction == pytest.approx(
        patches.mean(), abs=0.05
    )
    assert (np.isfinite(analysis.frequency_map()) == patches).mean() > 0.85
    assert np.array_equal(analysis.activity_map() > 0, np.isfinite(analysis.frequency_map()))


def test_a_wide_field_is_mapped_across_its_tiles_and_each_box_has_its_own_result(client):
    columns = np.tile(np.arange(1000), (64, 1))
    hz = np.where(columns < 600, 6, 12).astype(np.float32)
    frames = film(width=1000, height=64, cbf_hz=lambda _: hz, beating=columns < 900)
    boxes = [(400, 10, 180, 40), (700, 30, 8, 8), (940, 0, 60, 64)]
    analysis = client.field(frames, FPS, rois=boxes, maps=True)

    row = analysis.frequency_map()[32]
    assert row[:590] == pytest.approx(6, rel=0.02)
    assert row[610:890] == pytest.approx(12, rel=0.02)
    assert np.isnan(row[910:]).all()
    field = analysis.report.videos[0].field
    shares = {part.cbf_hz: part.fraction for part in field.distribution}
    assert (shares[6], shares[12]) == pytest.approx((2 / 3, 1 / 3), abs=0.02)

    for box, cbf_hz in zip(field.boxes, (6, 12), strict=False):
        assert box.cbf_hz == pytest.approx(cbf_hz, rel=0.01)
        assert 0.1 * np.argmax(box.spectrum) == pytest.approx(cbf_hz, abs=0.1)
        cycles = np.abs(np.fft.rfft(box.trace)).argmax()
        assert cycles * box.trace_fps / len(box.trace) == pytest.approx(cbf_hz)
    assert not field.boxes[2].HasField("cbf_hz")
    assert field.boxes[2].active_fraction == 0


def test_a_step_in_frequency_and_a_stop_show_within_a_second(client):
    frames = film(
        duration_s=9, fps=50, cbf_hz=lambda time_s: 6 if time_s < 3.2 else 12 * (time_s < 6.5)
    )
    video = client.field(frames, 50).videos[0]
    assert max(np.diff([0, *(moment.time_s for moment in video.field.timeline), 9])) < 1
    for moment in video.field.timeline:
        if moment.time_s > 7.5:
            assert (moment.HasField("cbf_hz"), moment.active_fraction) == (False, 0)
        elif not 2.7 < moment.time_s < 3.7 and moment.time_s < 6:
            assert moment.cbf_hz == pytest.approx(6 if moment.time_s < 3.2 else 12, rel=0.01)

    part = client.field(frames, 50, start_s=4, duration_s=2).videos[0]
    assert (part.first_frame, part.last_frame) == (200, 299)
    assert [(m.time_s, round(m.cbf_hz)) for m in part.field.timeline] == [(5, 12)]


def test_dark_frames_are_bridged(measure, beating):
    frames = beating.copy()
    frames[[0, 70]] = 0
    field = measure(frames, 2 * FPS)
    assert (field.cbf_hz, field.active_fraction) == pytest.approx((16.6, 1), abs=0.1)


def test_frames_that_a_conversion_repeated_are_counted_once(measure, beating):
    assert measure(np.repeat(beating, 3, axis=0)).cbf_hz == pytest.approx(8.3, rel=0.01)


@pytest.mark.parametrize("scaled", [lambda f: f.astype(np.uint16) * 200, lambda f: f / 1e4 - 1])
def test_the_type_and_the_gain_of_the_pixels_do_not_matter(measure, beating, scaled):
    field = measure(scaled(beating))
    assert field.cbf_hz == pytest.approx(8.3, rel=0.01)
    assert field.active_fraction > 0.9


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", [(40, 16, 16), (40, 17, 900), (300, 31, 19), (40, 70, 50)])
@pytest.mark.parametrize("noise", [0, 1])
def test_blank_and_small_frames_show_nothing(measure, shape, noise):
    field = measure(noise * np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8))
    assert (field.active_fraction, field.HasField("cbf_hz")) == (0, False)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"duration_s": 0.1}, "array 1: 10 frames are too few"),
        ({"fps": 2}, "array 1: at 2 fps it cannot show a beat"),
        ({"rois": [(190, 0, 20, 20)]}, "must lie within the frame"),
    ],
)
def test_what_cannot_be_measured_is_refused(measure, beating, options, message):
    with pytest.raises(InputError, match=message):
        measure(beating, **options)


def test_a_frame_too_narrow_for_a_map_is_refused(measure, beating):
    with pytest.raises(InputError, match="192×10 pixels, and a field needs 16"):
        measure(beating[:, :10])
