import numpy as np
import pytest
from cultures import changed, drift, frozen, ripple

from cilia_core.video.collecting import collect
from cilia_core.video.readers import open_timed_video

CULTURE_FPS = 180


@pytest.fixture(scope="module")
def culture(data):
    video = open_timed_video(*collect([data / "videos/culture-top-view.mp4"], fps=CULTURE_FPS))
    return np.stack(list(video.read(video.regular)))


def test_a_culture_beats_nearly_everywhere_but_under_its_clock_and_its_scale_bar(client, culture):
    overlays = [(215, 15, 40, 20), (760, 620, 150, 70)]
    field = client.field(culture, CULTURE_FPS, rois=overlays).videos[0].field
    assert field.cbf_hz == pytest.approx(8.7, abs=0.5)
    assert field.active_fraction > 0.85
    assert [box.active_fraction for box in field.boxes] == [0, 0]


@pytest.mark.parametrize(("x", "y"), [(0, 50), (560, 50), (0, 300), (280, 420)])
def test_so_does_each_crop_of_it(client, culture, x, y):
    field = client.field(culture[:, y : y + 300, x : x + 400], CULTURE_FPS).videos[0].field
    assert field.cbf_hz == pytest.approx(8.7, abs=0.5)
    assert field.active_fraction > 0.85


def test_its_frozen_part_is_not_active(client, culture):
    frames = culture[:, 100:400, 100:500].copy()
    frames[:, :, :160] = frozen(frames[:, :, :160])
    field = client.field(frames, CULTURE_FPS).videos[0].field
    assert field.active_fraction == pytest.approx(0.6, abs=0.05)


@pytest.mark.parametrize("change", [drift, ripple])
def test_one_of_its_frames_is_never_active(client, culture, change):
    frames = changed(frozen(culture[:150, :300, :400]), change)
    assert client.field(frames, 100).videos[0].field.active_fraction < 0.01


def test_a_slow_carpet_has_its_frequency(client, data):
    field = client.field(data / "videos/carpet-top-view.avi", 200).videos[0].field
    assert field.cbf_hz == pytest.approx(4.4, abs=0.4)


def test_a_cell_that_its_cilia_shake_is_not_active(client, data):
    analysis = client.field(data / "videos/brushing.cine", maps=True)
    assert analysis.report.videos[0].field.cbf_hz == pytest.approx(6.3, abs=0.2)
    active, (rows, columns) = analysis.activity_map(), np.indices((480, 640))
    body, fringe = np.hypot(columns - 245, rows - 300) < 120, np.s_[100:180, 410:480]
    assert active[body].mean() < 0.01
    assert active[:, :300].mean() < 0.01
    assert active[fringe].mean() > 0.9
