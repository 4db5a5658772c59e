import av
import cv2
import numpy as np
import pytest

from cilia_core.errors import InputError
from cilia_core.readers import open_timed_video, open_video
from cilia_core.sources import collect

FRAMES = np.random.default_rng(0).integers(256, size=(20, 32, 48), dtype=np.uint8)


def movie(path, fps, codec="ffv1", ticks=range(20)):
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, fps, width=48, height=32, pix_fmt="gray")
        for tick, pixels in zip(ticks, FRAMES, strict=True):
            frame = av.VideoFrame.from_ndarray(pixels, "gray")
            frame.pts = tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def images(folder, numbers=range(20), stem="frame"):
    folder.mkdir(exist_ok=True)
    for number, frame in zip(numbers, FRAMES, strict=True):
        cv2.imwrite(folder / f"{stem}{number}.png", frame)
    return folder


def opened(path, **options):
    (source,) = collect([path], **options)
    return open_video(source)


@pytest.mark.parametrize(
    ("name", "codec"), [("a.avi", "ffv1"), ("a.mkv", "ffv1"), ("a.mov", "png")]
)
def test_a_lossless_movie_gives_its_frames_and_rate(tmp_path, name, codec):
    video = opened(movie(tmp_path / name, 300, codec))
    assert (video.fps, video.fps_source) == (pytest.approx(300, rel=1e-3), "container")
    np.testing.assert_array_equal(list(video.read(range(3, 20, 2))), FRAMES[3::2])


def test_a_playback_rate_is_refused_until_the_user_gives_the_real_one(tmp_path):
    path = movie(tmp_path / "slow.avi", 30)
    with pytest.raises(InputError, match="--fps"):
        open_timed_video(collect([path])[0])
    assert opened(path, fps=200).fps == 200


def test_dropped_avi_frames_end_the_regular_run(tmp_path):
    video = opened(movie(tmp_path / "a.avi", 200, ticks=[*range(5), *range(8, 23)]))
    assert (video.regular, video.fps) == (range(5, 20), pytest.approx(200))


def test_an_avi_cut_short_is_refused(tmp_path):
    path = movie(tmp_path / "a.avi", 200)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match="truncated"):
        opened(path)


def test_a_playlist_is_not_followed(tmp_path):
    movie(tmp_path / "real.avi", 200)
    (tmp_path / "list.avi").write_text("ffconcat version 1.0\nfile real.avi\n")
    with pytest.raises(InputError, match="not a video"):
        opened(tmp_path / "list.avi")


def test_frames_are_in_natural_order_and_strays_are_ignored(tmp_path):
    for stray in "Thumbs.db", "._frame3.png", "snapshot.png":
        (images(tmp_path) / stray).write_bytes(b"stray")
    np.testing.assert_array_equal(list(opened(tmp_path).read(range(20))), FRAMES)


def test_a_missing_number_ends_the_regular_run(tmp_path):
    assert opened(images(tmp_path, [*range(14), *range(15, 21)])).regular == range(14)


def test_a_folder_may_hold_several_videos_and_each_counts_once(tmp_path):
    images(tmp_path / "edge 1")
    again = movie(tmp_path / "b.avi", 200)
    assert [source.name for source in collect([tmp_path, again])] == ["b.avi", "edge 1"]
