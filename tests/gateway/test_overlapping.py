"""A patient's videos are analysed side by side, and the Report does not show it."""

import shutil

import numpy as np
import pytest

from cilia_client import InputError
from cilia_training.simulator.cine import write_cine


@pytest.fixture
def videos(healthy, tmp_path):
    for number, axes in enumerate([(), (1,), (2,)]):
        write_cine(tmp_path / f"{number}.cine", np.flip(healthy.frames[:90, 64:, 64:], axes), 200)
    return sorted(tmp_path.iterdir())


def test_each_video_gets_the_result_that_it_gets_alone_and_in_order(client, videos):
    steps = []
    together = client.analyze(videos, on_progress=lambda step: steps.append(step.video))
    assert list(together.videos) == [client.analyze(video).videos[0] for video in videos]
    assert steps == sorted(steps)
    assert set(steps) == {0, 1, 2}


@pytest.mark.parametrize("order", ["0 a 1", "0 1 a", "1 0 a b"])
def test_a_copy_is_never_analysed_wherever_it_comes(client, videos, order):
    folder, names, analysed = videos[0].parent, order.split(), set()
    for copy in "ab":
        shutil.copy(videos[0], folder / f"{copy}.cine")
    paths = [folder / f"{name}.cine" for name in names]
    report = client.analyze(paths, on_progress=lambda step: analysed.add(step.video))
    assert analysed == {at for at, name in enumerate(names) if name.isdigit()}
    for name, video in zip(names, report.videos, strict=True):
        assert ("duplicate" in {finding.code for finding in video.findings}) == name.isalpha()


def test_an_error_in_the_second_video_reaches_the_caller(client, videos, tmp_path):
    np.save(tmp_path / "bad.npy", np.full((90, 64, 64), np.nan, np.float32))
    with pytest.raises(InputError, match=r"bad\.npy: some of its pixels are not finite"):
        client.analyze([videos[0], tmp_path / "bad.npy"], 200)
