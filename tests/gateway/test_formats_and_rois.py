import shutil

import edits
import numpy as np
import pytest
import writers

from cilia_client import InputError


def findings_of(report):
    video = report.videos[0]
    return (
        float(report.verdict == "normal"),
        video.cbf_hz,
        video.measures.stroke_amplitude,
        video.immotile_fraction,
    )


@pytest.fixture(scope="module")
def frames(healthy):
    return np.ascontiguousarray(healthy.frames[:90, 48:208, 48:208])


@pytest.fixture(scope="module")
def expected(client, frames, tmp_path_factory):
    report = client.analyze(writers.cine(tmp_path_factory.mktemp("plain") / "a.cine", frames))
    assert report.verdict == "normal"
    return findings_of(report)


@pytest.mark.parametrize("name", writers.LOSSLESS)
def test_every_lossless_format_gives_the_same_result(client, frames, expected, tmp_path, name):
    report = client.analyze(writers.LOSSLESS[name](tmp_path / name, frames), 200)
    assert findings_of(report) == pytest.approx(expected, rel=1e-4)


def with_camera_clock(frames):
    deep = np.uint16(frames) * 16
    deep[:, 0, :4] = np.random.default_rng(0).integers(65536, size=(len(frames), 4))
    return deep


@pytest.mark.parametrize(
    "edit", [with_camera_clock, lambda f: f / 255, lambda f: np.int16(f) - 200]
)
def test_how_grey_levels_are_stored_does_not_matter(client, frames, expected, tmp_path, edit):
    report = client.analyze(writers.npy(tmp_path / "a.npy", edit(frames)), 200)
    assert findings_of(report) == pytest.approx(expected, rel=0.05, abs=0.02)
    assert not edits.codes(report)


def test_frames_doubled_by_a_conversion_do_not_slow_the_beat(client, frames, expected, tmp_path):
    converted = frames[np.arange(108) * 25 // 30]
    report = client.analyze(writers.movie(tmp_path / "a.avi", converted, 30), 200)
    assert edits.codes(report) == {"doubled-frames"}
    assert findings_of(report) == pytest.approx(expected)


def test_a_wrong_pixel_size_is_reported_and_not_used(analyze, frames, expected):
    report = analyze(frames, pixel_size_um=20)
    assert edits.codes(report) == {"pixel-size"}
    assert findings_of(report) == pytest.approx(expected)


def test_each_chosen_box_is_one_region_with_its_own_result(analyze, healthy):
    left, right, empty = (0, 0, 120, 256), (136, 0, 120, 256), (0, 0, 24, 24)
    frames = healthy.frames.copy()
    frames[:, :, 128:] = edits.with_noise(edits.frozen(frames[0, :, 128:], len(frames)), sd=1)
    report = analyze(frames, rois=[left, right, empty])
    regions = report.videos[0].regions
    assert [(r.box.x, r.box.y, r.box.width, r.box.height) for r in regions] == [left, right, empty]
    assert [region.pattern for region in regions] == ["normal", "immotile", "undetermined"]
    assert edits.codes(report) == {"empty-region"}


def test_a_box_outside_the_frame_is_refused(client, healthy_cine):
    with pytest.raises(InputError, match="within the frame"):
        client.analyze(healthy_cine, rois=[(200, 0, 100, 100)])


@pytest.mark.parametrize(("fps", "repeats"), [(400, 2), (200, 5)])
def test_repeats_are_found_at_any_rate(client, healthy, tmp_path, fps, repeats):
    frames = healthy.frames[:, 64:192, 64:192]
    plain = frames[: 2 * fps // repeats]
    paths = (
        writers.npy(tmp_path / "a.npy", plain),
        writers.npy(tmp_path / "b.npy", plain.repeat(repeats, 0)),
    )
    first, second = (client.analyze(path, fps) for path in paths)
    assert second.cbf_hz == first.cbf_hz == pytest.approx(healthy.cbf_hz * fps / 200, rel=0.05)


def test_a_blank_first_frame_is_skipped(analyze, frames, expected):
    assert findings_of(analyze(np.concatenate([0 * frames[:1], frames]))) == pytest.approx(expected)


def test_the_same_cilia_never_count_twice(client, healthy_cine, tmp_path):
    box = 0, 0, 256, 256
    regions = client.analyze(healthy_cine, rois=[box, box]).videos[0].regions
    assert [region.area_px > 0 for region in regions] == [True, False]
    report = client.analyze([healthy_cine, shutil.copy(healthy_cine, tmp_path)])
    assert [video.set_aside for video in report.videos] == [False, True]


@pytest.mark.parametrize("name", ["shaking-tissue.mov", "rocking-tissue.mov", "dyskinetic-a.mov"])
def test_the_boxes_of_the_regions_that_were_found_give_the_same_result(client, data, name):
    found = client.analyze(data / "videos" / name, 200)
    boxes = [(r.box.x, r.box.y, r.box.width, r.box.height) for r in found.videos[0].regions]
    again = client.analyze(data / "videos" / name, 200, rois=boxes)
    assert again.verdict == found.verdict
    assert again.videos[0].regions == found.videos[0].regions
    assert again.videos[0].findings == found.videos[0].findings
