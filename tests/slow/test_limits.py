"""Very large and badly damaged input."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
import writers
from programs import BIN, run

from cilia_core.errors import InputError
from cilia_core.video.collecting import collect
from cilia_core.video.readers import open_video

_PEAK = """
import resource, sys
from cilia_client import Client
print(Client().analyze(sys.argv[1]).verdict, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


def test_four_gigabytes_are_analysed_in_under_one(healthy, tmp_path):
    frames = [np.pad(np.uint16(frame) * 16, (0, 1792), "symmetric") for frame in healthy.frames]
    path = writers.cine(tmp_path / "a.cine", (4 * frames)[:512])
    assert path.stat().st_size > 4 << 30
    # Through a shell that forks, since a process inherits its parent's peak across exec.
    command = ["sh", "-c", '"$@"; :', "sh", sys.executable, "-c", _PEAK, path]
    verdict, peak_kb = subprocess.check_output(command, text=True).split()
    path.unlink()
    print(f"{int(peak_kb) / 1e3:.0f} MB")
    assert (verdict, int(peak_kb) < 1e6) == ("normal", True)


def test_an_oversized_frame_is_refused_under_a_memory_cap(tmp_path):
    np.lib.format.open_memmap(tmp_path / "a.npy", "w+", np.uint8, (50, 30_000, 30_000))
    capped = "-c", 'ulimit -d 1000000; "$@"', "sh", BIN / "cilia-client"
    result = run("/bin/sh", *capped, "analyze", tmp_path / "a.npy", "--fps", 200)
    assert (result.returncode, "4096" in result.stderr) == (1, True)


@pytest.mark.parametrize(
    "name", ["a.cine", "palette.avi", "png.mp4", "imagej.tif", "zlib.tif", "a.dcm", "a.npy"]
)
def test_mutated_files_give_frames_or_a_clean_error(tmp_path, name):
    rng = np.random.default_rng(0)
    path = writers.LOSSLESS[name](tmp_path / name, rng.integers(256, size=(9, 8, 12), dtype="u1"))
    original = np.fromfile(path, np.uint8)
    places = np.flatnonzero(np.convolve(original, np.ones(9), "same"))  # the rest is padding
    outcomes = set()
    tracemalloc.start()
    for _ in range(5000 if name == "a.cine" else 700):
        mutant = original.copy()
        changed = rng.choice(places, rng.integers(1, 6))
        mutant[changed] = rng.choice([0, 1, 127, 128, 255, rng.integers(256)], len(changed))
        mutant.tofile(path)
        try:
            video = open_video(collect([path])[0])
            shapes = {frame.shape for frame in video.read(video.regular[:20])}
            outcomes.add(shapes == {(video.height, video.width)})
        except InputError:
            outcomes.add("refused")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert outcomes == {True, "refused"}
    assert peak < 300e6
