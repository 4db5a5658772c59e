import struct

import av
import numpy as np
import pims
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cilia_core.errors import InputError
from cilia_core.video.collecting import collect
from cilia_core.video.readers import open_video
from cilia_training.simulator.cine import write_cine

FRAMES = np.random.default_rng(0).integers(256, size=(6, 8, 12), dtype=np.uint8)
SETUP, TIMES = 84, 84 + 10412 + 8


def read(path, **options):
    video = open_video(collect([path], **options)[0])
    return video, np.stack(list(video.read(range(video.frames))))


def edited(folder, *edits, frames=FRAMES):
    """A 200 fps file with each (offset, format, value) written into it."""
    path = folder / "edited.cine"
    write_cine(path, frames, 200)
    content = bytearray(path.read_bytes())
    for offset, code, value in edits:
        struct.pack_into(code, content, offset, value)
    path.write_bytes(content)
    return path


@pytest.mark.parametrize(
    ("name", "shape", "fps"),
    [
        ("phantom_v1610", (6, 128, 256), 100),
        ("phantom_v1610_16bpp", (6, 128, 256), 100),
        ("phantom_v12_raw_16bpp", (6, 128, 256), 100),
        ("phantom_v7_raw_16bpp", (6, 128, 256), 80),
        ("packed_12bpp", (6, 128, 256), 100),
        ("invalid_color", (6, 128, 256), 100),
        ("cine_legacy", (97, 128, 128), 35087.7),
        ("data_small_cine", (235, 32, 256), 100),
    ],
)
def test_real_files_have_their_published_size_and_rate(data, name, shape, fps):
    video, frames = read(data / "formats" / f"{name}.cine")
    assert frames.shape == (video.frames, video.height, video.width) == shape
    assert video.fps == pytest.approx(fps, rel=1e-5)


@pytest.mark.parametrize(
    ("name", "white"),
    [("phantom_v1610", 255), ("phantom_v1610_16bpp", 4095), ("packed_12bpp", 4095)],
)
def test_real_pixels_match_an_independent_reader(data, name, white):
    expected = np.fromfile(data / "formats" / f"{name}_d_0.rawi", "<f8", offset=12)
    _, frames = read(data / "formats" / f"{name}.cine")
    np.testing.assert_allclose(frames[0].ravel() / white * 255, expected)


@pytest.mark.parametrize(
    ("name", "bits"),
    [("cine_legacy", 14), ("phantom_v12_raw_16bpp", 12), ("phantom_v7_raw_16bpp", 12)],
)
def test_real_pixels_match_ffmpeg(data, name, bits):
    path = data / "formats" / f"{name}.cine"
    with av.open(path) as container:
        expected = [frame.to_ndarray() >> (16 - bits) for frame in container.decode(video=0)]
    np.testing.assert_array_equal(read(path)[1], expected)


def test_a_stray_last_frame_is_outside_the_regular_run(data):
    assert read(data / "formats" / "data_small_cine.cine")[0].regular == range(234)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_written_files_read_the_same_here_and_in_pims(tmp_path, dtype):
    path = edited(tmp_path, frames=FRAMES.astype(dtype))
    np.testing.assert_array_equal(read(path)[1], FRAMES)
    with pims.Cine(str(path)) as other:
        np.testing.assert_array_equal(other[3], FRAMES[3])


def test_flips_are_applied(tmp_path):
    path = edited(tmp_path, (SETUP + 756, "<i", 1), (SETUP + 760, "<i", 1))
    np.testing.assert_array_equal(read(path)[1], FRAMES[:, ::-1, ::-1])


def test_p12l_is_unpacked_most_significant_bit_first_and_top_down(tmp_path):
    pixels = np.random.default_rng(1).integers(4096, size=(1, 8, 8))
    bits = "".join(f"{value:012b}" for value in pixels.ravel())
    packed = np.frombuffer(int(bits, 2).to_bytes(96, "big"), np.uint8).reshape(1, 8, 12)
    path = edited(tmp_path, (48, "<i", 8), (58, "<H", 16), (60, "<I", 1024), frames=packed[:, ::-1])
    np.testing.assert_array_equal(read(path)[1], pixels)


def test_a_bayer_mosaic_of_one_colour_is_flat(tmp_path):
    mosaic = np.tile(np.array([[200, 100], [100, 0]], np.uint8), (2, 4, 6))
    assert (read(edited(tmp_path, (4, "<H", 2), frames=mosaic))[1] == 100).all()


def test_version_0_has_a_table_of_32_bit_offsets(tmp_path):
    table = TIMES + 8 * 6 + 8 + 4 * 6
    offsets = [(table + 4 * i, "<I", table + 48 + i * (8 + 96)) for i in range(6)]
    np.testing.assert_array_equal(read(edited(tmp_path, (6, "<H", 0), *offsets))[1], FRAMES)


def test_frame_times_outrank_the_header(tmp_path):
    video, _ = read(edited(tmp_path, (SETUP + 10400, "<d", 1000)))
    assert (video.fps, video.fps_source) == (pytest.approx(200), "frame times")


@pytest.mark.parametrize(
    ("edits", "fps"),
    [
        ([(SETUP + 10400, "<d", 999), (SETUP + 10388, "<f", 4)], 249.75),
        ([(SETUP + 10400, "<d", 999), (SETUP + 142, "<H", 5692), (SETUP + 1556, "<I", 3)], 200),
        ([(SETUP + 142, "<H", 700), (SETUP, "<H", 150)], 150),
        ([(SETUP + 142, "<H", 700), (SETUP, "<H", 65535)], None),
    ],
)
def test_without_times_the_rate_is_the_best_field_within_setup(tmp_path, edits, fps):
    assert read(edited(tmp_path, (TIMES - 4, "<H", 0), *edits))[0].fps == fps


def test_a_given_rate_may_not_contradict_the_frame_times(tmp_path):
    assert read(edited(tmp_path), fps=200.5)[0].fps == pytest.approx(200)
    with pytest.raises(InputError, match="contradicts"):
        read(edited(tmp_path), fps=120)


def test_a_file_cut_anywhere_is_refused(tmp_path):
    path = edited(tmp_path)
    content = path.read_bytes()
    for size in [*range(2, len(content), 211), len(content) - 1]:
        path.write_bytes(content[:size])
        with pytest.raises(InputError, match=r"edited\.cine: the file is truncated"):
            open_video(collect([path])[0])


_HEADER_BYTES = st.integers(0, 90) | st.integers(220, 230) | st.integers(10470, 10650)


@given(st.lists(st.tuples(_HEADER_BYTES, st.just("B"), st.integers(0, 255)), max_size=4))
def test_a_damaged_header_gives_frames_or_a_clean_error(tmp_path_factory, edits):
    try:
        video, frames = read(edited(tmp_path_factory.mktemp("fuzz"), *edits))
    except InputError as error:
        outcome = str(error).startswith("edited.cine: ")
    else:
        outcome = frames.shape == (video.frames, video.height, video.width)
    assert outcome
