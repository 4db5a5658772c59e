import pytest
from hypothesis import given
from hypothesis import strategies as st

from cilia.v1.report_pb2 import Region, Report
from cilia_core.model.bundle import Bundle
from cilia_gateway.verdict import conclude

KINDS = {
    "n": Region(label="normal", pattern="normal", area_px=100),
    "a": Region(label="abnormal", pattern="stiff", area_px=100, cbf_hz=10),
    "s": Region(label="uncertain", pattern="undetermined", area_px=100),
    "?": Region(label="uncertain", pattern="undetermined", area_px=100),
    "o": Region(label="uncertain", pattern="circular", area_px=100),
}


def judged(
    videos, *, cbf_hz=10, immotile=0, angle_deg=60, widest_deg=40, preset="default", **conditions
):
    """Each word is a video and each letter a region. A video in capitals is set aside."""
    report = Report(conditions=conditions, provenance={"bundle": {"preset": preset}})
    for word in videos.split():
        regions = [KINDS[letter] for letter in word.lower()]
        report.videos.add(
            name=word,
            regions=regions,
            cbf_hz=cbf_hz,
            immotile_fraction=immotile,
            set_aside=word.isupper(),
            view="top" if "O" in word else "side",
            findings=[{"code": "no-visible-cilia"}] * ("S" in word),
            measures={
                "beat_angle_deg": angle_deg,
                "intervals": {"beat_angle_deg": {"high": widest_deg}},
            },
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
        (6 * "nnnnnnnn " + "OOO", "inconclusive"),
        ("n S", "inconclusive"),
        ("n n n n n S", "normal"),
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


@pytest.mark.parametrize(("temperature_c", "verdict"), [(22, "normal"), (37, "inconclusive")])
def test_the_default_range_follows_the_temperature(temperature_c, verdict):
    assert judged("n", cbf_hz=4.8, temperature_c=temperature_c).verdict == verdict


def test_an_unusual_frequency_is_flagged_under_any_verdict():
    report = judged("a", cbf_hz=4.8, temperature_c=37)
    assert (report.verdict, report.normal_range_hz.low) == ("abnormal", 8)
    assert "4.8 Hz is outside the normal 8 to 18 Hz." in report.reasons


def test_a_sweep_that_could_be_healthy_is_not_abnormal():
    assert judged("aaa", widest_deg=70).verdict == "inconclusive"


def test_the_dyskinetic_share_that_is_shown_is_the_one_that_votes():
    report = judged("nnnn a???")
    assert (report.verdict, report.measures.dyskinetic_fraction) == ("normal", pytest.approx(0.2))


def test_abnormal_edges_are_named_and_so_is_the_lack_of_a_top_view():
    reasons = " ".join(judged("n n n n aan").reasons)
    assert "Abnormal: aan." in reasons
    assert "Circling was not looked for" in reasons
    assert "not looked for" not in " ".join(judged("n NO").reasons)


def test_unclear_edges_that_are_more_likely_stiff_are_not_outvoted():
    assert judged("n ?", angle_deg=50).verdict == "normal"
    assert judged("n ?", angle_deg=32).verdict == "inconclusive"


def test_edges_outside_the_range_are_named_though_their_median_is_within():
    report = Report(conditions={"temperature_c": 37})
    for name, cbf_hz in ("slow", 4.8), ("fast", 12):
        report.videos.add(name=name, regions=[KINDS["n"]], cbf_hz=cbf_hz)
    conclude(report, Bundle.load().calibration.vote)
    assert report.verdict == "inconclusive"
    assert "slow at 4.8 Hz" in " ".join(report.reasons)


def test_a_thin_sample_is_named():
    assert any("rests on 5 videos" in reason for reason in judged("n " * 5).reasons)
    assert not any("rests on" in reason for reason in judged("n " * 6).reasons)


@given(st.lists(st.text("na?", min_size=1, max_size=6), min_size=1, max_size=6))
def test_a_worse_region_never_makes_a_verdict_better(videos):
    order = ["normal", "inconclusive", "abnormal"]
    before = " ".join(videos)
    after = before.replace("n", "a", 1)
    assert order.index(judged(after).verdict) >= order.index(judged(before).verdict)
