import shutil
import struct

import cv2
import imagecodecs
import numpy as np
import pims
import pydicom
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


def test_a_movies_tags_need_not_be_utf_8(tmp_path):
    path = writers.movie(tmp_path / "a.avi", FRAMES, 200)
    content = path.read_bytes()
    assert b"Lavf" in content  # the tag that names the software
    path.write_bytes(content.replace(b"Lavf", "Léon".encode("latin-1")))
    assert opened(path).frames == len(FRAMES)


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


def test_each_of_micro_managers_files_gives_its_own_position(tmp_path):
    images = "".join(
        '<Image><Pixels DimensionOrder="XYCZT" Type="uint8" SizeX="48" SizeY="32" SizeC="1" '
        f'SizeZ="1" SizeT="10" TimeIncrement="{n + 1}"><TiffData IFD="0" PlaneCount="10">'
        f'<UUID FileName="{n}.tif">urn:uuid:{n}</UUID></TiffData></Pixels></Image>'
        for n in range(2)
    )
    for n, frames in enumerate(np.split(FRAMES, 2)):
        xml = f'<?xml version="1.0"?><OME>{images}</OME>'
        video = opened(writers.tiff(tmp_path / f"{n}.tif", frames, description=xml, metadata=None))
        assert video.fps == 1 / (n + 1)
        np.testing.assert_array_equal(pixels(video), frames)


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
    facts = {"axes": axes, "spacing": 0.5}
    with pytest.raises(InputError, match=rf"{axes[-3]} \(\w+\) {shape[-1]}"):
        opened(writers.tiff(tmp_path / "a.tif", frames, imagej=True, metadata=facts), fps=200)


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
    ("name", "shape", "fps", "videos"),
    [
        ("timelapse.nd2", (53, 64, 64), 1.999, 1),
        ("two-positions.ome.tif", (10, 256, 256), 0.2, 2),
        ("android-slow-motion.mp4", (7, 720, 1280), 240, 1),
        ("beam.mraw", (4, 80, 1024), 50000, 1),
        ("beam.cihx", (4, 80, 1024), 50000, 1),
    ],
)
def test_real_files_have_their_published_size_and_rate(data, name, shape, fps, videos):
    found = [(pixels(v).shape, v.fps) for v in map(open_video, collect([data / "formats" / name]))]
    assert found == [(shape, pytest.approx(fps, abs=1e-3))] * videos


def test_each_real_stage_position_is_a_video(data):
    path = data / "formats" / "two-positions.ome.tif"
    both = [pixels(open_video(source)) for source in collect([path])]
    np.testing.assert_array_equal(np.stack(both, axis=1), tifffile.imread(path))


def test_a_real_sequence_is_timed_by_its_stamps_and_read_as_pims_does(data):
    path = data / "formats" / "norpix.seq"
    with pims.NorpixSeq(path) as expected:
        np.testing.assert_array_equal(pixels(opened(path)), list(expected))
    assert opened(path).fps == pytest.approx(30, abs=1)


def test_a_real_ndtiffs_channels_are_not_frames(data):
    path = data / "formats" / "two-channels_NDTiffStack.tif"
    with pytest.raises(InputError, match="--channel: 1 to 2 or DAPI, FITC"):
        opened(path)
    for channel, first in ("1", 0), ("fitc", 1):
        expected = tifffile.imread(path, is_ndtiff=False)[first::2]
        np.testing.assert_array_equal(pixels(opened(path, channel=channel)), expected)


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
    ("name", "content"),
    [("a.tif", b""), ("a.tif", b"II*\0\x99"), ("a.czi", b"ZIS"), ("a.dcimg", b"DCIMG")],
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


def test_a_given_rate_overrides_an_interval_that_was_only_requested(tmp_path):
    facts = {"axes": "TYX", "TimeIncrement": 0.001, "Plane": {"DeltaT": [0.1] * 20}}
    path = writers.tiff(tmp_path / "a.ome.tif", FRAMES, metadata=facts)
    assert (opened(path).fps_source, opened(path, fps=200).fps) == ("requested interval", 200)


def test_a_stream_copied_avi_is_whole(tmp_path):
    path = writers.movie(tmp_path / "a.avi", FRAMES, 400, ticks=range(0, 40, 2), duration=2)
    assert (opened(path).fps, opened(path).regular) == (pytest.approx(200), range(20))


def test_a_photron_header_gives_the_rate_of_the_frames_that_were_saved(tmp_path):
    path = writers.mraw(tmp_path / "a.mraw", FRAMES.astype("<u2") << 4, fps=1000, step=4)
    for video in opened(path), opened(writers.movie(tmp_path / "a.avi", FRAMES, 30)):
        assert (video.fps, video.fps_source) == (250, "camera header")
    np.testing.assert_array_equal(pixels(opened(path)) >> 4, FRAMES)
    (tmp_path / "a.cih").unlink()
    with pytest.raises(InputError, match="header is missing"):
        opened(path)


def test_twelve_bit_mraw_is_packed_from_the_highest_bit(tmp_path):
    header = writers.mraw(tmp_path / "a.mraw", np.zeros((2, 1, 2), np.uint8)).with_suffix(".cih")
    header.write_text(header.read_text().replace("Color Bit : 8", "Color Bit : 12"))
    (tmp_path / "a.mraw").write_bytes(bytes.fromhex("123456 abcdef"))
    assert pixels(opened(tmp_path / "a.mraw")).ravel().tolist() == [0x123, 0x456, 0xABC, 0xDEF]


SCENES = FRAMES.reshape(2, 5, 2, 32, 48)


def two_images(path):
    with tifffile.TiffWriter(path, ome=True) as file:
        for scene in SCENES:
            file.write(scene, metadata={"axes": "TCYX", "Channel": {"Name": ["DIC", "GFP"]}})
    return path


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.czi", lambda path: writers.czi(path, SCENES)),
        ("a.ome.tif", two_images),
        ("a_NDTiffStack.tif", lambda path: writers.ndtiff(path, SCENES)),
        ("b_NDTiffStack.tif", lambda path: writers.ndtiff(path, SCENES, only_indexed=True)),
    ],
)
def test_each_scene_is_a_video_in_the_channel_that_was_chosen(tmp_path, name, write):
    path = write(tmp_path / name)
    sources = collect([tmp_path], channel="GFP")
    assert [source.name for source in sources] == [f"{name}, position {n}" for n in (1, 2)]
    np.testing.assert_array_equal([pixels(open_video(s)) for s in sources], SCENES[:, :, 1])
    for channel in None, "3":
        with pytest.raises(InputError, match="--channel"):
            opened(path, channel=channel)


def test_an_ndtiffs_depths_are_not_frames(tmp_path):
    with pytest.raises(InputError, match=r"Z \(depth\) 2"):
        opened(writers.ndtiff(tmp_path / "a.tif", SCENES[:1], inner="z"))


def test_a_czi_has_its_scale_and_the_times_in_its_attachment(tmp_path):
    content = bytearray(writers.czi(tmp_path / "a.czi", [FRAMES[:, None]], 0.25).read_bytes())
    stamps = struct.pack("<ii20d", 168, 20, *(7 + np.arange(20) / 250))
    entry = struct.pack("<2s10xq20x8s80s", b"A1", len(content), b"CZTIMS", b"TimeStamps")
    for kind, start, body in (b"ZISRAWATTACH", 168, stamps), (b"ZISRAWATTDIR", 1, entry):
        content[104:112] = struct.pack("<q", len(content))
        content += struct.pack("<16sqqi252x", kind, *[256 + len(body)] * 2, start) + body
    (tmp_path / "a.czi").write_bytes(content)
    video = opened(tmp_path / "a.czi")
    assert (video.fps, video.pixel_size_um) == (pytest.approx(250), pytest.approx(0.25))


@pytest.mark.parametrize("suffix", ["png", "tif", "ppm"])
def test_frames_in_deep_colour_keep_their_low_byte(tmp_path, suffix):
    deep = FRAMES.astype(np.uint16) + 300
    for number, frame in enumerate(deep):
        cv2.imwrite(str(tmp_path / f"{number}.{suffix}"), np.dstack([frame] * 3))
    np.testing.assert_array_equal(pixels(opened(tmp_path)), deep)


def test_lossy_jpeg_is_read_within_tiff_and_dicom(tmp_path):
    smooth = np.uint8(np.indices(FRAMES.shape).sum(axis=0) * 2)
    colour, baseline = np.stack([smooth] * 3, axis=-1), pydicom.uid.JPEGBaseline8Bit
    for path in (
        writers.tiff(tmp_path / "a.tif", smooth, compression="jpeg"),
        writers.tiff(tmp_path / "b.tif", colour, compression="jpeg"),
        writers.encoded_dicom(tmp_path / "a.dcm", colour, baseline, imagecodecs.jpeg8_encode),
    ):
        assert np.abs(pixels(opened(path)) - np.float32(smooth)).mean() < 1.5


def test_twelve_bits_survive_lossless_jpeg_in_dicom(tmp_path):
    def encode(frame):
        return imagecodecs.jpeg8_encode(frame, lossless=True, bitspersample=12)

    deep, syntax = FRAMES.astype(np.uint16) * 16, pydicom.uid.JPEGLossless
    path = writers.encoded_dicom(tmp_path / "a.dcm", deep, syntax, encode, BitsStored=12)
    np.testing.assert_array_equal(pixels(opened(path)), deep)


@pytest.mark.parametrize(
    ("tag", "value", "cause"),
    [("TileWidth", 32768, "tiles of 32768×16"), ("Compression", 32809, "is not supported")],
)
def test_a_tiff_that_cannot_be_decoded_is_refused_from_its_header(tmp_path, tag, value, cause):
    path = writers.tiff(tmp_path / "a.tif", FRAMES, compression="zlib", tile=(16, 16))
    with tifffile.TiffFile(path, mode="r+") as file:
        for page in list(file.pages):
            page.tags[tag].overwrite(value)
    with pytest.raises(InputError, match=cause):
        opened(path)


@pytest.mark.parametrize("name", ["a.cine", "a.npy", "a.mraw", "plain.tif", "timelapse.nd2"])
def test_a_file_that_shrinks_while_it_is_read_is_an_error_and_no_crash(request, tmp_path, name):
    if name in writers.LOSSLESS:
        path = writers.LOSSLESS[name](tmp_path / name, FRAMES)
    else:
        real = request.getfixturevalue("data") / "formats" / name
        path = shutil.copyfile(real, tmp_path / name)
    frames = opened(path).read(range(20))
    next(frames)
    path.write_bytes(b"")
    with pytest.raises(InputError, match="truncated"):
        list(frames)
