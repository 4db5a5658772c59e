"""Changes to a real side view that must not change what is said of it."""

import edits
import numpy as np
import pytest

from cilia_client import Client
from cilia_training.simulator.cine import write_cine

CLIPS = {
    "brushing.cine": 300.61,
    "brushing-compressed.mp4": 180,
    "edge-crop.cine": 200,
    "biopsy-a": 200,
    "biopsy-b": 200,
    "moving-clump.mp4": 180,
    "dyskinetic-a.mov": 200,
    "dyskinetic-b.mov": 200,
    "rocking-tissue.mov": 200,
    "shaking-tissue.mov": 200,
    "fast-stiff.mp4": 180,
}
CLEAR_PEAKS = {"brushing.cine", "brushing-compressed.mp4", "edge-crop.cine", "dyskinetic-a.mov"}
"""The others have several cells at different frequencies, or under six beats."""
CHANGES = {
    "rotated": lambda frames: np.rot90(frames, 1, (1, 2)),
    "mirrored": lambda frames: frames[:, :, ::-1],
    "faint": edits.faint,
    "12-bit": lambda frames: np.uint16(frames) * 16,
    "smaller": lambda frames: edits.resized(frames, 0.67),
    "larger": lambda frames: edits.resized(frames, 1.5),
    "drifting": lambda frames: edits.drifting(frames, 0.04 * min(frames.shape[1:])),
}
DECISIVE = {"normal", "abnormal"}


@pytest.fixture(scope="module")
def pairs(data, tmp_path_factory):
    """The Reports on each clip and on its changed copy, by (clip, change)."""
    client, path = Client(), tmp_path_factory.mktemp("changed") / "video.cine"

    def analyze(frames, fps):
        write_cine(path, frames, fps)
        return client.analyze(path)

    pairs = {}
    for name, fps in CLIPS.items():
        frames = edits.load(data / "videos" / name)
        before = analyze(frames, fps)
        for change, edit in CHANGES.items():
            pairs[name, change] = before, analyze(edit(frames), fps)
        if name == "brushing.cine":
            pairs[name, "half the rate"] = before, analyze(frames[::2], fps / 2)
    for (name, change), (before, after) in pairs.items():
        print(
            f"{name:24}{change:14}{before.verdict:13}{after.verdict:13}{before.cbf_hz:6.2f}{after.cbf_hz:6.2f}"
        )
    return pairs


def test_no_verdict_turns_into_its_opposite(pairs):
    assert not [key for key, pair in pairs.items() if {r.verdict for r in pair} == DECISIVE]


def test_a_clear_peak_moves_by_under_five_percent(pairs):
    clear = {key: pair for key, pair in pairs.items() if key[0] in CLEAR_PEAKS}
    assert not [key for key, (a, b) in clear.items() if abs(b.cbf_hz / a.cbf_hz - 1) >= 0.05]


def test_four_in_five_stay_decisive(pairs):
    kept = [
        after.verdict in DECISIVE for before, after in pairs.values() if before.verdict in DECISIVE
    ]
    print(f"{sum(kept)} of {len(kept)} stay decisive")
    assert np.mean(kept) >= 0.8
