"""The verdict on each labelled real clip as it gets worse, judged against its label."""

import flaws
import pytest


@pytest.fixture(scope="module")
def ladder(data):
    return flaws.load_ladder(data)


def share_right(ladder, counts, group):
    return ladder.right(counts, group) / counts[group]


def test_the_ladder(ladder, data):
    counts = ladder.climb(data / "videos" / "ladder.csv")
    print(ladder.summary(counts))
    assert (counts["wrong"], counts["invented frequency"]) == (0, 0)
    assert counts["wrong frequency"] <= 1
    assert share_right(ladder, counts, "same") >= 0.95
    assert share_right(ladder, counts, "mild") >= 0.85


def test_further_kinds_of_flaw(ladder, data):
    counts = ladder.climb(data / "videos" / "ladder.csv", rungs=flaws.further_rungs(ladder))
    print(ladder.summary(counts))
    assert (counts["wrong"], counts["invented frequency"]) == (0, 0)
    assert share_right(ladder, counts, "same") >= 0.9
    assert share_right(ladder, counts, "mild") >= 0.8
