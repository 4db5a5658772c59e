import hashlib
import subprocess
import sys

import numpy as np
import pytest
import tifffile
import writers
from programs import serving

from cilia_client import CiliaError, Client, Identity, InputError, Report, open_report


@pytest.fixture(scope="module")
def frames(healthy):
    return healthy.frames[:90, 64:192, 64:192]


def test_an_array_gives_the_report_of_its_npy_file(client, frames, tmp_path):
    path = writers.npy(tmp_path / "a.npy", frames)
    with serving("all") as server, Client(server.address) as remote:
        reports = [c.analyze(given, 200) for c in (client, remote) for given in (frames, path)]
        scenes = writers.czi(tmp_path / "a.czi", [frames[:6, None], frames[6:13, None]])
        assert [video.frames for video in remote.analyze(scenes, 200).videos] == [6, 7]
        with pytest.raises(InputError, match=r"lasts 0\.45 s"):
            remote.analyze(frames, 200, start_s=3)
    assert reports[0].videos[0].sha256 == hashlib.sha256(path.read_bytes()).hexdigest()
    for report in reports:
        report.ClearField("timings_s")
        report.videos[0].ClearField("name")
        assert (report.verdict, report) == ("normal", reports[0])


def test_evidence_comes_as_the_arrays_that_fiji_gets(client, frames, tmp_path):
    analysis = client.analyze(frames, 200, evidence=True, out=tmp_path, formats="html,pdf")
    report, evidence = analysis
    assert isinstance(report, Report)
    assert evidence[0].HasField("overview")
    assert (tmp_path / "report.pdf").exists()
    assert open_report(tmp_path) == open_report(tmp_path / "report.json") == report
    mask = tifffile.imread(tmp_path / "video-1-mask.tif")
    np.testing.assert_array_equal(analysis.mask(), mask > 0)
    assert np.nanmedian(analysis.frequency_map()) == pytest.approx(report.cbf_hz, rel=0.05)
    with pytest.raises(InputError, match="no video 1"):
        analysis.mask(1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"paths": 7}, "paths must be"),
        ({"paths": [None]}, "paths must be"),
        ({"paths": []}, "Give 1 to"),
        ({"paths": np.zeros((64, 64))}, "frames, rows, columns"),
        ({"paths": np.zeros((40, 64, 64))}, "capture rate"),
        ({"fps": "200"}, "frame rate"),
        ({"start_s": -1}, "start must be"),
        ({"start_s": 9}, "earlier start"),
        ({"duration_s": 0}, "duration must be"),
        ({"duration_s": float("nan")}, "duration must be"),
        ({"rois": (1, 2, 30, 40)}, "list of"),
        ({"rois": [(1.5, 2, 30, 40)]}, "whole pixels"),
        ({"patient": 42}, "patient ID"),
        ({"formats": "word"}, "one of html"),
        ({"sample": "frozen"}, "fresh, cultured"),
        ({"normal_range_hz": 7}, "two frequencies"),
        ({"temperature_c": "warm"}, "a number"),
        ({"out": 3}, "a path"),
    ],
)
def test_a_wrong_argument_is_an_input_error(client, small_cine, options, cause):
    with pytest.raises(InputError, match=cause):
        client.analyze(**({"paths": small_cine} | options))


def test_every_other_failure_is_a_cilia_error(client, small_cine, tmp_path):
    (tmp_path / "report.json").write_text("[]")
    with Client() as closed:
        pass
    for attempt in (
        lambda: Client(device="gpu"),
        lambda: Client("127.0.0.1:1", device="cpu"),
        lambda: Client("127.0.0.1:1", timeout_s="long"),
        lambda: Identity(birth_date="2020-02-29"),
        lambda: closed.analyze(small_cine),
        lambda: client.analyze(small_cine, out=tmp_path / "report.json" / "below"),
        lambda: open_report(tmp_path),
        lambda: open_report(tmp_path / "missing.json"),
    ):
        with pytest.raises(CiliaError):
            attempt()


def test_a_dicom_video_is_reported_under_another_id_only_as_a_pseudonym(client, frames, tmp_path):
    path = writers.study_video(tmp_path / "IM1", frames[:5])
    with pytest.raises(InputError, match=r"4711.*--pseudonymised"):
        client.analyze(tmp_path, patient="0042")
    assert client.analyze(path, patient="4711").patient == "4711"
    assert client.analyze(path, patient="0042", pseudonymised=True).patient == "0042"


def test_a_video_that_is_replaced_meanwhile_gets_no_report(client, frames, tmp_path):
    def replace(progress):
        if progress.stage == "segment":
            writers.cine(tmp_path / "new.cine", frames[::-1]).replace(tmp_path / "a.cine")

    with pytest.raises(InputError, match="changed while"):
        client.analyze(writers.cine(tmp_path / "a.cine", frames), on_progress=replace)


def test_a_pixel_size_that_was_rejected_calibrates_nothing(client, frames, tmp_path):
    report = client.analyze(frames, 200, pixel_size_um=6.5, out=tmp_path)
    assert "pixel-size" in [finding.code for finding in report.videos[0].findings]
    with tifffile.TiffFile(tmp_path / "video-1-mask.tif") as file:
        assert "unit" not in file.imagej_metadata


def test_results_among_the_videos_do_not_change_the_next_report(client, frames, tmp_path):
    writers.cine(tmp_path / "a.cine", frames[:5])
    for _ in range(2):
        assert not client.analyze(tmp_path, out=tmp_path).ignored


_IMPORT_TWICE = """
import importlib, logging, os, pkgutil, signal, sys, tempfile, warnings

def import_all():
    for package in sys.argv[1:]:
        folders = importlib.import_module(package).__path__
        for module in pkgutil.walk_packages(folders, package + "."):
            importlib.import_module(module.name)

def loggers():
    return [logging.root, *map(logging.getLogger, sorted(logging.root.manager.loggerDict))]

def state():
    logs = [(log.disabled, log.level, list(log.handlers)) for log in loggers()]
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    return list(warnings.filters), logs, dict(os.environ), handlers, tempfile.tempdir, sys.path[:]

environment = dict(os.environ)
import_all()  # what other people's libraries do on import is now done
for name in [name for name in sys.modules if name.split(".")[0] in sys.argv[1:]]:
    del sys.modules[name]
warnings.resetwarnings()
os.environ.clear()
os.environ.update(environment)
for log in loggers():
    log.disabled, log.level = False, 0
before = state()
import_all()
for old, new in zip(before, state()):
    assert old == new, (old, new)
"""


def test_importing_a_package_changes_no_global_state():
    names = "core imaging segmenter motion gateway host reports client web integrations"
    command = [sys.executable, "-c", _IMPORT_TWICE, *(f"cilia_{name}" for name in names.split())]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
