"""Times `cilia-client field` beside the fastest peer's frequency map, and gauges its memory.

`make bench` runs it, with any of these options in FIELD_ARGS.
"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

import inputs
import numpy as np
from measuring import client_command, median_s, peak_mb, run
from speed import DATA, peer_s

from cilia_client import Client
from cilia_core.cores import available_cores
from cilia_training.simulator.cine import write_cine
from cilia_training.simulator.culture import Culture, film_culture

_LONG_SIDE_PX, _LONG_FPS = 1024, 200


def beside_the_peer(sample: inputs.Sample) -> None:
    theirs_s = peer_s(sample)
    cold = client_command("field", sample.path)
    with Client(device="cpu") as client:
        rows = {
            "napari-cilia-assistant, 8-pixel map from memory": theirs_s,
            "field, from the .cine, models loaded": median_s(lambda: client.field(sample.path)),
            "field, cold command": median_s(lambda: run(cold)),
        }
    for name, seconds in rows.items():
        print(f"{name:52}{seconds:7.3f} s{seconds / theirs_s:8.3f}× the peer", flush=True)


def long_recording(folder: Path, frames: int) -> None:
    """A simulated culture, all of which beats. One second of it is repeated."""
    name = f"{_LONG_SIDE_PX}×{_LONG_SIDE_PX}×{frames}"
    if shutil.disk_usage(folder).free < 1.2 * frames * _LONG_SIDE_PX**2:
        print(f"{name} was left out: {folder} lacks the space.")
        return
    culture = Culture(fps=_LONG_FPS, duration_s=1, wavelength_px=64, wave_direction_deg=0)
    copies = _LONG_SIDE_PX // culture.width
    second = [np.tile(frame, (copies, copies)) for frame in film_culture(culture)]
    path = folder / "long.cine"
    write_cine(path, [second[number % len(second)] for number in range(frames)], _LONG_FPS)
    started = time.perf_counter()
    memory_mb = peak_mb(client_command("field", path, "--out", folder / "long"))
    seconds = time.perf_counter() - started
    print(f"{f'field, cold, {name} with --out':52}{seconds:7.1f} s{memory_mb:8.0f} MB")


def main() -> None:
    real = DATA / "videos" / "brushing.cine"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--video", type=Path, default=real if real.exists() else None)
    parser.add_argument("--fps", type=float)
    parser.add_argument("--frames", type=int, default=12_000, help="Of the long one; 0 for none.")
    given = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        sample = inputs.load(given.video, given.fps, Path(folder))
        name = given.video.name if given.video else "a simulated recording"
        print(f"The whole field of {name}, on {available_cores()} cores.")
        beside_the_peer(sample)
        if given.frames:
            long_recording(Path(folder), given.frames)


if __name__ == "__main__":
    main()
