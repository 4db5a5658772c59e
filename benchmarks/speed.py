"""Times Cilia beside the papers' method and the fastest peer, on an otherwise idle machine.

Run it as `make bench`, with any of these options in ARGS.
"""

import argparse
import csv
import os
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import baseline
import httpx
import inputs
import psutil
import tifffile
from measuring import client_command, median_s, peak_mb, run
from napari_cilia_assistant._analysis import compute_cbf_heatmap
from programs import serving

from cilia_client import Client
from cilia_core.cores import available_cores
from cilia_reports.rendering import Format
from cilia_training.simulator.cine import write_cine

DATA = Path(os.environ.get("CILIA_DATA", Path(__file__).parents[2] / "shared" / "data"))
VIDEOS_PER_PATIENT = 6


def peer_s(sample: inputs.Sample) -> float:
    """The fastest peer's time for a frequency map alone, from frames in memory."""
    return median_s(
        lambda: compute_cbf_heatmap(sample.frames, sample.fps, min_hz=3, max_hz=25, tile_size=8)
    )


class Bench:
    def __init__(self, sample: inputs.Sample, folder: Path) -> None:
        self.sample, self.folder, self.client = sample, folder, Client(device="cpu")
        self.peer_s = peer_s(sample)
        self.own_s = median_s(lambda: self.client.analyze(sample.path))

    def row(self, name: str, seconds: float, note: str = "", videos: int = 1) -> None:
        each_s = seconds / videos
        ratios = f"{each_s / self.peer_s:8.2f}{each_s / self.own_s:8.2f}"
        print(f"{name:48}{seconds:7.2f}{ratios}  {note}", flush=True)

    def rivals(self) -> None:
        sample = self.sample
        timings = [self.client.analyze(sample.path).timings_s for _ in range(5)]
        stages = "read", "segment", "stabilise", "classify"
        ours = {stage: statistics.median(timing[stage] for timing in timings) for stage in stages}
        self.row("Cilia, models loaded", self.own_s, _listed(ours))
        self.row("napari-cilia-assistant, frequency map alone", self.peer_s)
        self.client.analyze(sample.path, out=self.folder / "mask")
        cilia = tifffile.imread(self.folder / "mask" / "video-1-mask.tif") > 0
        theirs = baseline.stage_seconds(sample.frames, sample.fps, cilia)
        self.row("the papers' method", sum(theirs.values()), _listed(theirs))

    def interfaces(self) -> None:
        path, six = self.sample.path, inputs.six_videos(self.sample, self.folder / "six")
        cold = client_command("analyze", path)
        self.row("cold command", median_s(lambda: run(cold)), f"{peak_mb(cold):.0f} MB")
        page = [*cold, "--out", str(self.folder / "page")]
        self.row("cold command with HTML", median_s(lambda: run(page)), f"{peak_mb(page):.0f} MB")
        self.row("six videos, models loaded", median_s(lambda: self.client.analyze(six)), videos=6)
        patient = client_command("analyze", six)
        memory = f"{peak_mb(patient):.0f} MB"
        self.row("six videos, cold command", median_s(lambda: run(patient)), memory, videos=6)

        (cohort := self.folder / "cohort").mkdir()
        for number in range(10):
            shutil.copytree(six, cohort / str(number))  # one file may not be two patients'
        os.sync()
        sheet, out = cohort / "labels.csv", self.folder / "all"
        self._once("batch of sixty videos, with HTML", ["batch", cohort, "--out", out], videos=60)
        rows = (f"{number},normal,{number}\n" for number in range(10))
        sheet.write_text("".join(["patient,label,video\n", *rows]))
        self._once("validate on the same", ["validate", sheet, "--out", f"{out}-scored"], videos=60)
        shutil.rmtree(cohort)
        self._services()
        with serving("web") as site, httpx.Client(base_url=site.ports["url"]) as http:
            self.row("web upload, with HTML and PDF", median_s(lambda: _through_web(http, path)))

    def _once(self, name: str, arguments: list[object], videos: int) -> None:
        started = time.perf_counter()
        memory = f"{peak_mb(client_command(*arguments)):.0f} MB"
        self.row(name, time.perf_counter() - started, memory, videos)

    def _services(self) -> None:
        with ExitStack() as stack:
            servers = {role: stack.enter_context(serving(role)) for role in ("segmenter", "motion")}
            workers = [word for role, s in servers.items() for word in (f"--{role}", s.address)]
            servers["gateway"] = stack.enter_context(serving("gateway", *workers))
            remote = stack.enter_context(Client(servers["gateway"].address))
            self.row("three gRPC services", median_s(lambda: remote.analyze(self.sample.path)))

            processes = {role: psutil.Process(s.process.pid) for role, s in servers.items()}
            before = {role: sum(process.cpu_times()[:2]) for role, process in processes.items()}
            for _ in range(VIDEOS_PER_PATIENT):
                remote.analyze(self.sample.path)
            used_s = {role: sum(p.cpu_times()[:2]) - before[role] for role, p in processes.items()}
            for role, core_s in used_s.items():
                print(
                    f"  {role}: {core_s / VIDEOS_PER_PATIENT:.2f} core-s a video, "
                    f"{core_s / sum(used_s.values()):.0%} of all, "
                    f"{3600 / core_s:.0f} patients an hour a core, "
                    f"{processes[role].memory_info().rss / 1e6:.0f} MB"
                )

    def others(self) -> None:
        """Further real clips, each beside the peer's time on its own frames."""
        if not (sheet := DATA / "videos" / "ladder.csv").exists():
            return
        for row in csv.DictReader(sheet.read_text().splitlines()):
            with tempfile.TemporaryDirectory(dir=self.folder) as place:
                clip = inputs.load(sheet.with_name(row["file"]), float(row["fps"]), Path(place))
                seconds = median_s(partial(self.client.analyze, clip.path))
            size = "×".join(map(str, clip.frames.shape[::-1]))
            note = f"{seconds / peer_s(clip):.2f}× the peer on this clip"
            self.row(f"{row['file']}, {size}", seconds, note)

    def reports(self) -> None:
        for kind in Format:
            out = self.folder / kind
            self._analyze(f"with {kind}", self.sample.path, out=out, formats=[kind])

    def readers(self) -> None:
        for name, write in inputs.formats(self.sample).items():
            with tempfile.TemporaryDirectory(dir=self.folder) as place:
                self._analyze(f"from {name}", write(Path(place)), fps=self.sample.fps)

    def sizes(self) -> None:
        path = self.folder / "sized.cine"
        for name, frames, fps in inputs.sizes(self.sample):
            write_cine(path, frames, fps)
            os.sync()  # or writing it back would be timed too
            size = "×".join(map(str, [*frames[0].shape[::-1], len(frames)]))
            del frames
            memory = f"{peak_mb(client_command('analyze', path)):.0f} MB; "
            self._analyze(f"{name}, {size}", path, memory)
        path.unlink()

    def _analyze(self, name: str, path: Path, note: str = "", **options: Any) -> None:
        reports = []
        seconds = median_s(lambda: reports.append(self.client.analyze(path, **options)))
        stages = _listed(dict(sorted(reports[-1].timings_s.items())))
        self.row(name, seconds, f"{note}{reports[-1].verdict}; {stages}")


def _through_web(http: httpx.Client, path: Path) -> None:
    http.post("/api/session")
    case = f"/api/cases/{http.post('/api/cases').json()['id']}"
    with path.open("rb") as file:
        http.put(f"{case}/files?name=a.cine", content=iter(lambda: file.read(1 << 20), b""))
    http.post(f"{case}/analysis", json={})
    while http.get(case).json()["state"] == "running":
        time.sleep(0.05)
    http.get(f"{case}/results/report.pdf").raise_for_status()
    http.delete(case)


def _listed(seconds: dict[str, float]) -> str:
    return ", ".join(f"{name} {value:.2f}" for name, value in seconds.items())


def main() -> None:
    parts: dict[str, Callable[[Bench], None]] = {
        name: getattr(Bench, name)
        for name in ("rivals", "interfaces", "others", "reports", "readers", "sizes")
    }
    real = DATA / "videos" / "brushing.cine"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--video", type=Path, default=real if real.exists() else None)
    parser.add_argument("--fps", type=float)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    given = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        sample = inputs.load(given.video, given.fps, Path(folder))
        count, height, width = sample.frames.shape
        print(
            f"The sample is {given.video.name if given.video else 'simulated'}: "
            f"{width}×{height}×{count}, {count / sample.fps:.2f} s long.\n"
            f"On {available_cores()} cores. Ratios are for each video, to times on the sample.\n"
            f"{'':48}{'s':>7}{'×peer':>8}{'×Cilia':>8}"
        )
        bench = Bench(sample, Path(folder))
        for name in given.only:
            parts[name](bench)
            print()


if __name__ == "__main__":
    main()
