import shutil

import numpy as np
import pytest
import tifffile
import writers

from cilia_core.errors import InputError
from cilia_core.video.collecting import collect
from cilia_core.video.readers import open_timed_video, open_video

FRAMES = np.random.default_rng(0).integers(256, size=(20, 32, 48), dtype=np.uint8)


def opened(path, **options):
    (source,) = collect([path], **options)
    return open_video(source)


def pixels(video):
    return np.stack(list(video.read(range(video.frames))))


@pytest.mark.parametrize("name", writers.LOSSLESS)
def test_a_lossless_format_gives_its_frames(tmp_path, name):
    video = opened(writers.LOSSLESS[name](tmp_path / name, FRAMES))
    assert (video.frames, video.height, video.width) == FRAMES.shape
    assert video.fps in (None, pytest.approx(200))
    np.testing.assert_array_equal(list(video.read(range(3, 20, 2))), FRAMES[3::2])


@pytest.mark.parametrize("name", [name for name in writers.LOSSLESS if "." in name])
@pytest.mark.parametrize("share", [0.3, 0.7])
def test_a_file_cut_short_is_refused(tmp_path, name, share):
    path = writers.LOSSLESS[name](tmp_path / name, FRAMES)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=f"^{name}: .*truncated"):
        pixels(opened(path))


def test_jpeg_frames_and_mjpeg_are_read(tmp_path):
    smooth = np.uint8(np.indices(FRAMES.shape).sum(axis=0) * 2)
    folder = writers.images(tmp_path / "frames", smooth, "jpg")
    for path in folder, writers.movie(tmp_path / "a.avi", smooth, 200, "mjpeg", "yuvj420p"):
        assert np.abs(pixels(opened(path)) - np.float32(smooth)).mean() < 1.5


def test_a_playback_rate_is_refused_until_the_user_gives_the_real_one(tmp_path):
    path = writers.movie(tmp_path / "slow.avi", FRAMES, 30)
    with pytest.raises(InputError, match="--fps"):
        open_timed_video(collect([path])[0])
    assert opened(path, fps=200).fps == 200


def test_matroskas_millisecond_stamps_do_not_bend_the_rate(tmp_path):
    assert opened(writers.movie(tmp_path / "a.mkv", FRAMES, 300)).fps == pytest.approx(300, 1e-3)


def test_dropped_avi_frames_end_the_regular_run(tmp_path):
    video = opened(writers.movie(tmp_path / "a.avi", FRAMES, 200, ticks=[*range(5), *range(8, 23)]))
    assert (video.regular, video.fps) == (range(5, 20), pytest.approx(200))


def test_a_chd_gives_an_export_its_true_timing(tmp_path):
    header = writers.cine(tmp_path / "a.cine", FRAMES, 437.5).read_bytes()[:10800]
    (tmp_path / "a.chd").write_bytes(header)
    folder = writers.images(tmp_path / "frames", FRAMES)
    (folder / "a.chd").write_bytes(header)
    for path in writers.movie(tmp_path / "a.avi", FRAMES, 30), folder:
        assert (opened(path).fps, opened(path).fps_source) == (pytest.approx(437.5), "frame times")
    with pytest.raises(InputError, match="describes 20"):
        opened(writers.movie(tmp_path / "a.mkv", FRAMES[:9], 30))


def test_a_playlist_is_not_followed(tmp_path):
    writers.movie(tmp_path / "real.avi", FRAMES, 200)
    (tmp_path / "list.avi").write_text("ffconcat version 1.0\nfile real.avi\n")
    with pytest.raises(InputError, match="not a video"):
        opened(tmp_path / "list.avi")


def test_an_ome_companion_is_not_followed(tmp_path):
    planes = "".join(
        f'<TiffData FirstT="{10 * n}" IFD="0" PlaneCount="10"><UUID FileName="{n}.tif">urn:uuid:{n}'
        "</UUID></TiffData>"
        for n in range(2)
    )
    for n in range(2):
        xml = (
            f'<?xml version="1.0"?><OME UUID="urn:uuid:{n}"><Image><Pixels DimensionOrder="XYCZT" '
            'Type="uint8" SizeX="48" SizeY="32" SizeC="1" SizeZ="1" SizeT="20">'
            f"{planes}</Pixels></Image></OME>"
        )
        writers.tiff(tmp_path / f"{n}.tif", FRAMES[10 * n :][:10], description=xml, metadata=None)
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "0.tif"), FRAMES)
    with pytest.raises(InputError, match="other files"):
        opened(tmp_path / "0.tif")


@pytest.mark.parametrize(
    ("facts", "fps"),
    [
        ({"fps": 100}, None),
        ({"fps": 7, "finterval": 0.005}, 200),
        ({"finterval": 4, "tunit": "ms"}, 250),
        ({"finterval": 1, "tunit": "frame"}, None),
    ],
)
def test_only_imagejs_frame_interval_is_a_capture_rate(tmp_path, facts, fps):
    path = writers.tiff(tmp_path / "a.tif", FRAMES, imagej=True, metadata={"axes": "TYX", **facts})
    assert opened(path).fps == fps


@pytest.mark.parametrize("jitter_s", [0, 0.0022])
def test_an_ome_increment_of_zero_leaves_the_plane_times(tmp_path, jitter_s):
    times_s = 1 + np.arange(20) / 125 + jitter_s * (-1) ** (np.arange(20) * (np.arange(20) % 3))
    metadata = {"axes": "TYX", "TimeIncrement": 0, "Plane": {"DeltaT": times_s.tolist()}}
    video = opened(writers.tiff(tmp_path / "a.ome.tif", FRAMES, metadata=metadata))
    assert (video.fps, video.regular) == (pytest.approx(125, rel=0.01), range(20))


def test_times_that_run_backwards_are_refused(tmp_path):
    metadata = {"axes": "TYX", "Plane": {"DeltaT": [*range(10), *range(10)]}}
    with pytest.raises(InputError, match="finite and increasing"):
        opened(writers.tiff(tmp_path / "a.ome.tif", FRAMES, metadata=metadata))


@pytest.mark.parametrize(("axes", "shape"), [("ZYX", (20,)), ("TZYX", (5, 4)), ("TCYX", (10, 2))])
def test_a_stack_that_is_no_time_series_is_refused_with_its_axes(tmp_path, axes, shape):
    frames = FRAMES.reshape(*shape, 32, 48)
    with pytest.raises(InputError, match=rf"{axes[-3]} \(\w+\) {shape[-1]}"):
        opened(writers.tiff(tmp_path / "a.tif", frames, imagej=True, metadata={"axes": axes}))


@pytest.mark.parametrize(
    ("elements", "fps"),
    [
        ({"CineRate": 30}, None),
        ({"CineRate": 120, "FrameTime": 5}, 200),
        ({"CineRate": 120, "FrameTimeVector": [0] + [4] * 19}, pytest.approx(250)),
    ],
)
def test_dicoms_frame_time_outranks_its_cine_rate(tmp_path, elements, fps):
    assert opened(writers.dicom(tmp_path / "a.dcm", FRAMES, **elements)).fps == fps


@pytest.mark.parametrize(
    ("name", "shape", "fps", "positions"),
    [("timelapse.nd2", (53, 64, 64), 1.999, 1), ("two-positions.ome.tif", (10, 256, 256), 0.2, 2)],
)
def test_real_stacks_have_their_published_size_and_rate(data, name, shape, fps, positions):
    video = opened(data / "formats" / name)
    assert (pixels(video).shape, video.positions) == (shape, positions)
    assert video.fps == pytest.approx(fps, abs=1e-3)


def test_of_two_positions_the_first_is_read(data):
    path = data / "formats" / "two-positions.ome.tif"
    np.testing.assert_array_equal(pixels(opened(path)), tifffile.imread(path)[:, 0])


def test_a_real_z_stack_is_refused(data):
    with pytest.raises(InputError, match=r"Z \(depth\) 11"):
        opened(data / "formats" / "zstack.nd2")


def test_frames_are_in_natural_order_and_strays_are_ignored(tmp_path):
    for stray in "Thumbs.db", "._frame3.png", "snapshot.png":
        (writers.images(tmp_path, FRAMES) / stray).write_bytes(b"stray")
    np.testing.assert_array_equal(pixels(opened(tmp_path)), FRAMES)


def test_a_missing_number_ends_the_regular_run(tmp_path):
    folder = writers.images(tmp_path, FRAMES, numbers=[*range(14), *range(15, 21)])
    assert opened(folder).regular == range(14)


def test_a_folder_of_numbered_stacks_is_several_videos_and_each_counts_once(tmp_path):
    writers.images(tmp_path / "edge", FRAMES)
    first = writers.tiff(tmp_path / "1.tif", FRAMES)
    for number in range(2, 11):
        shutil.copy(first, tmp_path / f"{number}.tif")
    names = [source.name for source in collect([tmp_path, first])]
    assert names == [*(f"{number}.tif" for number in range(1, 11)), "edge"]


@pytest.mark.parametrize("shape", [(2, 8, 5000), (2_000_000, 8, 8)])
def test_a_size_past_the_limits_is_refused_from_the_header(tmp_path, shape):
    np.lib.format.open_memmap(tmp_path / "a.npy", "w+", np.uint8, shape)
    with pytest.raises(InputError, match=r"4096|limit"):
        opened(tmp_path / "a.npy")


@pytest.mark.parametrize("name", ["img_time{:03}_z000.png", "Img{:04}.png", "edge-{}.png"])
def test_the_number_that_varies_orders_the_frames(tmp_path, name):
    first = -8 if name.startswith("Img") else 0
    for index, path in enumerate(
        sorted(writers.images(tmp_path, FRAMES, numbers=range(10, 30)).iterdir())
    ):
        path.rename(tmp_path / name.format(first + index))
    assert opened(tmp_path).regular == range(20)
    np.testing.assert_array_equal(pixels(opened(tmp_path)), FRAMES)


@pytest.mark.parametrize(
    ("name", "content"), [("a.tif", b""), ("a.tif", b"II*\0\x99"), ("a.czi", b"ZIS")]
)
def test_an_unreadable_recording_in_a_folder_is_not_passed_over(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    writers.cine(tmp_path / "b.cine", FRAMES)
    with pytest.raises(InputError, match=name):
        list(map(open_video, collect([tmp_path])))


@pytest.mark.parametrize("fps", [700, 800, 960])
def test_millisecond_stamps_near_1000_fps_are_no_gaps(tmp_path, fps):
    video = opened(writers.movie(tmp_path / "a.mkv", np.tile(FRAMES, (5, 1, 1)), fps))
    assert (video.fps, video.regular) == (pytest.approx(fps, rel=0.002), range(100))


def test_a_given_rate_may_not_contradict_a_recorded_interval(tmp_path):
    with pytest.raises(InputError, match="contradicts"):
        opened(writers.dicom(tmp_path / "a.dcm", FRAMES, FrameTime=5), fps=120)
