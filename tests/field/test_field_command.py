import csv
import json
import re
import shutil

import grpc
import numpy as np
import onnx
import pytest
import tifffile
import writers
from cultures import FPS, changed, drift, film
from programs import run, serving
from threadpoolctl import threadpool_limits

from cilia.v1.field_pb2 import FieldTile
from cilia.v1.motion_pb2 import AnalyzeFieldRequest
from cilia.v1.motion_pb2_grpc import MotionServiceStub
from cilia_client import Client, InputError
from cilia_core.model.runtime import relative_error
from cilia_core.rpc.wire import pack
from cilia_core.vocabulary import Device
from cilia_motion.field.spectra import FOLDER, GRAPH, load_spectra_graph

HOSTILE = '=HYPERLINK("x")<script>'
WELLS = [
    ("A1", "DMSO", -5, 8),
    ("A1", "DMSO", 30, 8),
    ("B1", HOSTILE, -5, 9),
    ("B1", HOSTILE, 30, 12),
    ("B2", HOSTILE, -5, 7),
    ("B2", HOSTILE, 30, 0),
]


@pytest.fixture(scope="module")
def sheet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plate")
    with (folder / "plate.csv").open("w", newline="", encoding="utf-8") as file:
        rows = csv.writer(file)
        rows.writerow(["video", "well", "condition", "time_s", "@note", "fps"])
        for seed, (well, condition, time, cbf_hz) in enumerate(WELLS):
            (folder / well).mkdir(exist_ok=True)
            frames = film(seed=seed, cbf_hz=cbf_hz, width=96, height=80, fps=30, duration_s=3)
            writers.npy(folder / well / f"t{time}.npy", frames)
            rows.writerow([f"{well}/t{time}.npy", well, condition, time, "µ", 30])
    return folder / "plate.csv"


@pytest.fixture(scope="module")
def results(sheet, tmp_path_factory):
    out = tmp_path_factory.mktemp("results")
    options = "--pixel-size", 0.5, "--roi", "10,10,40,40", "--out", out, "--json"
    finished = run("cilia-client", "field", sheet, *options)
    assert finished.returncode == 0, finished.stderr
    assert finished.stdout == (out / "field.json").read_text()
    return out


def table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_json_holds_what_was_measured_and_no_more(results):
    report = json.loads((results / "field.json").read_text())
    beating, stopped = (report["videos"][n] for n in (3, 5))
    assert (beating["name"], beating["columns"]["condition"]) == ("B1/t30.npy", HOSTILE)
    assert beating["field"]["cbf_hz"] == pytest.approx(12, rel=0.01)
    assert beating["field"]["max_hz"] == 15
    assert set(beating["field"]["timeline"][0]) == {"time_s", "cbf_hz", "active_fraction"}
    assert stopped["field"]["active_fraction"] == 0
    assert not {"cbf_hz", "wavelength_px", "wave_direction_deg"} & set(stopped["field"])
    assert "verdict" not in report


def test_the_sheets_columns_pass_into_the_tables_as_text(results):
    videos = table(results / "field-videos.csv")
    assert [(v["well"], v["time_s"]) for v in videos] == [(w, str(t)) for w, _, t, _ in WELLS]
    assert (videos[5]["condition"], videos[5]["'@note"]) == (f"'{HOSTILE}", "µ")
    assert (videos[5]["cbf_hz"], videos[5]["active_fraction"]) == ("", "0")
    moment = table(results / "field-timeline.csv")[0]
    assert (moment["sheet_time_s"], moment["time_s"]) == ("-5", "0.75")
    changes = {w["well"]: w["change_cbf_hz"] for w in table(results / "field-wells.csv")}
    assert (float(changes["B1"]), changes["B2"]) == (pytest.approx(3, abs=0.1), "")
    assert len(table(results / "field-traces.csv")) == len(WELLS) * 45


def test_the_page_is_offline_and_compares_the_conditions(results):
    page = (results / "field.html").read_text(encoding="utf-8")
    assert "<script" not in page
    assert not re.search(r"""(src|href)=["'](?!data:)|url\(""", page)
    assert page.count('alt="The frequency map') == len(WELLS)
    assert page.count('alt="The colour scale"') == 1
    for words in "Change in beat frequency", "Difference from", "nothing beats", "1 of 2":
        assert words in page


def test_fiji_gets_calibrated_maps(results):
    with tifffile.TiffFile(results / "field-4-frequency.tif") as file:
        assert (file.imagej_metadata["unit"], file.pages[0].resolution) == ("um", (2, 2))
        frequencies = file.asarray()
    assert frequencies.shape == (80, 96)
    assert np.nanmedian(frequencies) == pytest.approx(12, rel=0.01)
    assert not tifffile.imread(results / "field-6-activity.tif").any()


def test_the_terminal_names_the_limit_that_the_rate_sets(sheet):
    text = run("cilia-client", "field", sheet.parent / "A1", "--fps", 30).stdout
    assert re.search(r"t30\.npy\n.*Active area .*\n.*8\.0 Hz", text)
    assert "2 to 15 Hz" in text


def test_results_are_replaced_only_by_those_of_the_same_videos(client, sheet, tmp_path):
    videos = shutil.copytree(sheet.parent / "A1", tmp_path / "videos")
    client.field(videos, 30, rois=[(0, 0, 20, 20)], out=videos / "out")
    again = client.field(videos, 30, out=videos / "out")
    assert (len(again.videos), len(again.ignored)) == (2, 0)
    assert not (videos / "out/field-boxes.csv").exists()
    with pytest.raises(InputError, match="results of other videos"):
        client.field(videos / "t30.npy", 30, out=videos / "out")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("well\nA1\n", "no header row has the columns video"),
        ("video\nmissing.cine\n", "line 2: .*no such file"),
        ("video,fps\n{0},30\n{0},30\n", "line 3: .*already on line 2"),
        ("video\n{0}\n", "does not record its capture rate"),
    ],
)
def test_a_faulty_sheet_is_refused(client, sheet, tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text.format(sheet.parent / "A1/t30.npy"))
    with pytest.raises(InputError, match=message):
        client.field(tmp_path / "a.csv", out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_callers_blas_threads_do_not_change_a_result(client):
    frames, reports = changed(film(width=400, height=120, duration_s=1.5), drift), []
    for threads in 1, 2:
        with threadpool_limits(threads, "blas"):
            reports.append(client.field(frames, FPS, rois=[(100, 20, 200, 60)]))
    assert reports[0] == reports[1]


def test_served_results_are_the_embedded_ones(client, sheet, tmp_path):
    """Neither needs the segmenter, so this gateway is given one that does not answer for it."""
    wide = changed(film(width=800, height=120, duration_s=2.4, beads=20), drift)
    video = writers.cine(tmp_path / "Doe-Jane.cine", wide, FPS)
    with (
        serving("motion", "--device", "cpu") as motion,
        serving("gateway", "--segmenter", motion.address, "--motion", motion.address) as gateway,
        Client(gateway.address) as remote,
        grpc.insecure_channel(motion.address) as channel,
    ):
        for paths, options in (sheet, {}), (video, {"rois": [(300, 20, 200, 60)], "start_s": 0.1}):
            served = remote.field(paths, maps=True, **options)
            assert served == client.field(paths, maps=True, **options)
        assert served.report.videos[0].field.cbf_hz == pytest.approx(10, rel=0.1)
        with pytest.raises(InputError, match=r"Doe-Jane\.cine: 5 frames are too few"):
            remote.field(video, duration_s=0.05)
        assert len(gateway.events("audit")) == len(WELLS) + 1
        assert "Doe" not in gateway.text + motion.text

        coreless = FieldTile(frames=pack(np.zeros((20, 16, 16), np.float32)), fps=100)
        with pytest.raises(grpc.RpcError, match="A tile is 16 to 512 finite frames"):
            MotionServiceStub(channel).AnalyzeField(AnalyzeFieldRequest(tile=coreless))


def test_the_shipped_graph_is_its_source_in_pytorch():
    import torch

    from cilia_motion.field.spectra import graph_inputs
    from cilia_training.field_graph import OUTPUTS, FieldSpectra

    frames = film(width=50, height=35, duration_s=0.7).astype(np.float32)
    inputs = graph_inputs(frames, frames.mean(axis=0), FPS)
    source = FieldSpectra()(*map(torch.from_numpy, inputs.values()))
    expected = {name: output.numpy() for name, output in zip(OUTPUTS, source, strict=True)}
    assert relative_error(load_spectra_graph(Device.CPU)(**inputs), expected) < 1e-3
    assert not any(node.metadata_props for node in onnx.load(FOLDER / f"{GRAPH}.onnx").graph.node)
