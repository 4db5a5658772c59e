"""A regression check and not an accuracy: no weights were fitted on these, but they set limits."""

import edits
import numpy as np
import pytest

ANY = {"normal", "abnormal", "inconclusive", "insufficient"}


@pytest.mark.parametrize(
    ("name", "fps", "verdicts", "cbf_hz", "finding"),
    [
        ("brushing.cine", None, {"normal"}, (5.8, 6.8), None),
        ("brushing-compressed.mp4", 180, {"normal"}, (5.8, 6.8), None),
        ("edge-crop.cine", None, {"normal"}, (10.3, 11.3), None),
        ("biopsy-a", 200, {"normal"}, None, None),
        ("biopsy-b", 200, ANY, None, None),
        ("moving-clump.mp4", 180, ANY - {"abnormal"}, (3.6, 5.2), "tissue-motion"),
        ("culture-top-view.mp4", 180, ANY - {"abnormal"}, (7, 10), "top-view"),
        ("biopsy-top-view.mov", 200, ANY - {"abnormal"}, None, None),
        ("dyskinetic-b.mov", 200, {"abnormal"}, None, None),
        ("dyskinetic-a.mov", 200, ANY - {"normal"}, None, None),
        ("rocking-tissue.mov", 200, ANY, None, None),
        ("shaking-tissue.mov", 200, ANY, None, "tissue-motion"),
        ("fast-stiff.mp4", 180, ANY - {"normal"}, None, "doubled-frames"),
    ],
)
def test_each_clip_comes_out_as_is_known(client, data, name, fps, verdicts, cbf_hz, finding):
    report = client.analyze(data / "videos" / name, fps)
    assert report.verdict in verdicts
    assert cbf_hz is None or cbf_hz[0] <= report.videos[0].cbf_hz <= cbf_hz[1]
    assert finding is None or finding in edits.codes(report)


@pytest.fixture
def brushing(data):
    return edits.load(data / "videos" / "brushing.cine")


@pytest.mark.parametrize(
    "edit",
    [
        lambda frames: frames,
        lambda frames: edits.drifting(frames, 20),
        lambda frames: edits.shaking(frames, 4),
        edits.flickering,
    ],
    ids=["noise", "drift", "shake", "flicker"],
)
def test_one_frame_repeated_is_immotile(analyze, brushing, edit):
    report = analyze(edits.with_noise(edit(edits.frozen(brushing[0], 130))), 300)
    assert (report.verdict, report.pattern) == ("abnormal", "immotile")
    assert not report.HasField("cbf_hz")


def test_half_of_a_fringe_frozen_is_half_immotile(analyze, brushing):
    # The fringe runs from row 75 to row 450, and half of its area lies on each side of row 270.
    report = analyze(edits.with_rows_frozen(brushing, np.s_[:270]), 300.61)
    assert report.verdict != "normal"
    assert report.immotile_fraction == pytest.approx(0.5, abs=0.1)


def test_healthy_cilia_out_of_focus_are_not_called_abnormal(analyze, brushing):
    report = analyze(edits.with_noise(edits.blurred(brushing[:130], 7), sd=1), 300.61)
    assert report.verdict == "insufficient"


def test_overexposed_cilia_are_not_called_abnormal(analyze, brushing):
    report = analyze(np.uint8((2.2 * np.float32(brushing[:130])).clip(0, 255)), 300.61)
    assert report.verdict != "abnormal"
