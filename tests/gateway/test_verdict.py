import pytest
from hypothesis import given
from hypothesis import strategies as st

from cilia.v1.report_pb2 import Region, Report
from cilia_core.model.bundle import Bundle
from cilia_gateway.verdict import conclude

KINDS = {
    "n": Region(label="normal", pattern="normal", area_px=100),
    "a": Region(label="abnormal", pattern="stiff", area_px=100),
    "?": Region(label="uncertain", pattern="undetermined", area_px=100),
    "o": Region(label="uncertain", pattern="circular", area_px=100),
}


def judged(videos, *, cbf_hz=10, immotile=0, preset="default", **conditions):
    """Each word is a video and each letter a region. A video in capitals is set aside."""
    report = Report(conditions=conditions, provenance={"bundle": {"preset": preset}})
    for word in videos.split():
        regions = [KINDS[letter] for letter in word.lower()]
        report.videos.add(
            regions=regions, cbf_hz=cbf_hz, immotile_fraction=immotile, set_aside=word.isupper()
        )
    conclude(report, Bundle.load().calibration.vote)
    return report


@pytest.mark.parametrize(
    ("videos", "verdict"),
    [
        ("n n n n a a", "normal"),
        ("n n n a a a", "inconclusive"),
        ("n a a a a a", "abnormal"),
        ("nnnnnnnnnnnn a a a", "abnormal"),
        ("n???", "inconclusive"),
        ("a???", "inconclusive"),
        ("nnn nnn nnn OO", "inconclusive"),
        ("n AAA AAA", "normal"),
        ("NNN", "insufficient"),
    ],
)
def test_each_video_has_one_vote(videos, verdict):
    assert judged(videos).verdict == verdict


def test_the_paper_preset_is_a_plain_majority_of_regions():
    assert judged("nnnn a a a", preset="paper").verdict == "normal"
    assert judged("nn a a a", preset="paper").verdict == "abnormal"


def test_many_immotile_cilia_forbid_normal():
    assert judged("nnn", immotile=0.45).verdict == "inconclusive"


def test_a_labs_frequency_range_can_only_withhold_normal():
    assert judged("n", cbf_hz=7).verdict == "normal"
    assert judged("n", cbf_hz=7, normal_min_hz=11, normal_max_hz=16).verdict == "inconclusive"
    assert judged("a", cbf_hz=12, normal_min_hz=11, normal_max_hz=16).verdict == "abnormal"


def test_a_thin_sample_is_named():
    assert any("rests on 5 videos" in reason for reason in judged("n " * 5).reasons)
    assert not any("rests on" in reason for reason in judged("n " * 6).reasons)


@given(st.lists(st.text("na?", min_size=1, max_size=6), min_size=1, max_size=6))
def test_a_worse_region_never_makes_a_verdict_better(videos):
    order = ["normal", "inconclusive", "abnormal"]
    before = " ".join(videos)
    after = before.replace("n", "a", 1)
    assert order.index(judged(after).verdict) >= order.index(judged(before).verdict)
