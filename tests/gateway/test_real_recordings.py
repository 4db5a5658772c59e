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
        ("moving-clump.mp4", 180, ANY - {"abnormal"}, (3.6, 5.2), "tissue-motion"),
        ("culture-top-view.mp4", 180, ANY - {"abnormal"}, (7, 10), "top-view"),
        ("biopsy-top-view.mov", 200, ANY - {"abnormal"}, None, "top-view"),
        ("dyskinetic-b.mov", 200, {"abnormal"}, None, None),
        ("dyskinetic-a.mov", 200, ANY - {"normal"}, None, None),
        ("rocking-tissue.mov", 200, {"insufficient"}, (9, 10), None),
        ("shaking-tissue.mov", 200, ANY, None, "tissue-motion"),
        ("fast-stiff.mp4", 180, ANY - {"normal"}, None, "doubled-frames"),
        ("small-edge.cine", None, {"normal"}, (7.4, 8.4), None),
        ("carpet-top-view.avi", 200, {"insufficient"}, (4, 4.8), "top-view"),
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


@pytest.mark.parametrize(("share", "last_row"), [(0.25, 171), (0.5, 276), (0.75, 377)])
def test_the_frozen_part_of_a_fringe_is_its_immotile_share(analyze, brushing, share, last_row):
    # The fringe runs from row 75 to row 450, and these shares of its area lie above these rows.
    report = analyze(edits.with_rows_frozen(brushing[:130], np.s_[:last_row]), 300.61)
    assert report.verdict != "normal" or share < 0.35
    assert report.immotile_fraction == pytest.approx(share, abs=0.1)


def test_faint_healthy_cilia_in_noise_are_normal(analyze, brushing):
    report = analyze(edits.with_noise(np.float32(brushing) / 8 + 100, sd=2), 300.61)
    assert (report.verdict, edits.codes(report)) == ("normal", set())
    assert report.immotile_fraction < 0.08


def test_a_chosen_region_does_not_lift_the_findings_of_its_video(client, data):
    box = 660, 560, 140, 60
    report = client.analyze(data / "videos" / "culture-top-view.mp4", 180, rois=[box])
    assert (report.verdict, report.videos[0].view) == ("insufficient", "top")
    path = data / "videos" / "rocking-tissue.mov"
    (found,) = client.analyze(path, 200).videos
    boxes = [region.box for region in found.regions]
    nudged = client.analyze(path, 200, rois=[(b.x + 2, b.y, b.width, b.height) for b in boxes[:1]])
    assert (nudged.verdict, nudged.videos[0].findings) == ("insufficient", found.findings)


def test_healthy_cilia_out_of_focus_are_not_called_abnormal(analyze, brushing):
    report = analyze(edits.with_noise(edits.blurred(brushing[:130], 7), sd=1), 300.61)
    assert report.verdict == "insufficient"


def test_overexposed_cilia_are_not_called_abnormal(analyze, brushing):
    report = analyze(np.uint8((2.2 * np.float32(brushing[:130])).clip(0, 255)), 300.61)
    assert report.verdict != "abnormal"
