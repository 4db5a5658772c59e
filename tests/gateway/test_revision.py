import pytest

from cilia.v1.report_pb2 import Report
from cilia.v1.review_pb2 import RegionLabel, Review, VideoReview
from cilia_client import InputError


@pytest.fixture(scope="module")
def both(client, healthy):
    """A healthy edge, and one that is too short to judge."""
    return client.analyze([healthy.frames, healthy.frames[:8]], 200, temperature_c=37)


def test_videos_analysed_apart_vote_as_they_do_together(client, healthy, both):
    apart = Report()
    apart.CopyFrom(both)
    for video, frames in zip(apart.videos, (healthy.frames, healthy.frames[:8]), strict=True):
        (alone,) = client.analyze(frames, 200).videos
        alone.name = video.name
        video.CopyFrom(alone)
    assert client.conclude(apart) == both


def test_a_readers_labels_change_the_vote_and_are_named(client, both):
    first, *others = both.videos[0].regions
    edge = VideoReview(label="abnormal", labels=[RegionLabel(box=first.box, label="uncertain")])
    revised = client.conclude(both, Review(videos={0: edge}))
    assert [r.label for r in revised.videos[0].regions] == [
        "uncertain",
        *["abnormal"] * len(others),
    ]
    assert revised.measures.dyskinetic_fraction == 1
    assert (both.verdict, revised.verdict != "normal") == ("normal", True)
    assert revised.reasons[-1] == "A reader changed how array 1 votes."


def test_a_reader_excludes_one_video_and_uses_another(client, both):
    excluded = VideoReview(use="excluded", reason="Debris.")
    assert client.conclude(both, Review(videos={0: excluded})).verdict == "insufficient"
    used = VideoReview(use="used", reason="Plainly stiff.", label="abnormal")
    revised = client.conclude(both, Review(videos={0: excluded, 1: used}))
    assert revised.verdict == "abnormal"
    assert "A reader excluded array 1: Debris." in revised.reasons


def test_a_copy_has_no_vote_and_other_models_results_are_refused(client, both):
    assert client.conclude(both, copies=[0]).verdict == "insufficient"
    with pytest.raises(InputError, match="other models"):
        client.conclude(Report(videos=both.videos))
