import json
import shutil
import subprocess
import sys
from pathlib import Path

import onnx
import pytest

from cilia_client import Client
from cilia_core.errors import ModelError
from cilia_core.model import runtime
from cilia_core.model.bundle import MANIFEST, SHIPPED, Bundle
from cilia_core.vocabulary import Device
from cilia_motion.analyzer import LocalMotionAnalyzer, swaying_pattern
from cilia_segmenter.network import QUANTISED

GRAPHS = sorted(path.stem for path in SHIPPED.glob("*.onnx") if path.name != QUANTISED)


@pytest.mark.parametrize("name", GRAPHS)
def test_each_graph_reproduces_its_stored_result(name):
    bundle = Bundle.load()
    assert runtime.probe_error(runtime.load_graph(bundle, name, Device.CPU), bundle, name) < 1e-4


def test_the_shipped_bundle_is_small_and_holds_no_source_paths():
    contents = [path.read_bytes() for path in SHIPPED.glob("*.*")]
    assert sum(map(len, contents)) < 20e6
    assert not any(b'.py"' in content or b"site-packages" in content for content in contents)


def test_a_changed_graph_is_refused(tmp_path):
    folder = shutil.copytree(SHIPPED, tmp_path / "bundle")
    (folder / "flow.onnx").write_bytes(b"other")
    with pytest.raises(ModelError, match=r"flow\.onnx: missing, or changed"):
        runtime.load_graph(Bundle.load(folder), "flow", Device.CPU)


def test_a_bundle_from_the_future_asks_for_an_upgrade(tmp_path):
    (tmp_path / MANIFEST).write_text(json.dumps({"format_version": 99}))
    with pytest.raises(ModelError, match="Upgrade"):
        Bundle.load(tmp_path)


def altered(folder, change):
    shutil.copytree(SHIPPED, folder, dirs_exist_ok=True)
    manifest = json.loads((folder / MANIFEST).read_bytes())
    change(manifest["classifier"]["parameters"], manifest["calibration"])
    (folder / MANIFEST).write_text(json.dumps(manifest))
    return folder


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda classifier, _: classifier.update(features=2), "version 2"),
        (lambda classifier, _: classifier.update(histograms={"x": 1}), "its histograms are not"),
        (lambda classifier, _: classifier["histograms"].update(excursion=0), "do not sum to 1"),
        (lambda _, values: values.pop("vote.max_uncertain"), "vote.max_uncertain is missing"),
        (lambda _, values: values["label.min_beats"].update(value="2"), "is not a number"),
    ],
)
def test_a_bundle_that_does_not_fit_the_code_is_refused(tmp_path, change, cause):
    with pytest.raises(ModelError, match=cause):
        Client(models=altered(tmp_path, change))


def test_the_calibration_of_a_bundle_decides(tmp_path, healthy_cine):
    folder = altered(tmp_path, lambda _, values: values["vote.plausible_max_hz"].update(value=9))
    assert Client(models=folder).analyze(healthy_cine).verdict == "inconclusive"


def test_each_number_of_the_shipped_calibration_says_where_it_came_from():
    assert all(len(about.split()) > 4 for about in Bundle.load().origins.values())


def test_a_bundle_of_version_0_2_is_served(tmp_path, healthy_cine):
    """Its toy segmenter finds no cilia, so they are pointed out."""
    shutil.unpack_archive(Path(__file__).with_name("bundle-0.2.0.zip"), tmp_path)
    report = Client(models=tmp_path).analyze(healthy_cine, rois=[(0, 0, 256, 256)])
    assert report.provenance.bundle.id == "ccba38fe8844"
    assert report.cbf_hz == pytest.approx(10, abs=0.5)
    result, _ = LocalMotionAnalyzer(Bundle.load(tmp_path), Device.CPU).analyze(swaying_pattern())
    assert set(result.region.scores) == {"histograms", "ar_rotation", "ar_deformation"}


def test_telemetry_is_off_before_onnx_runtime_is_imported():
    script = """
import os, sys
class Spy:
    def find_spec(self, name, *_):
        if name == "onnxruntime":
            print(os.environ.get("ORT_DISABLE_TELEMETRY"))
os.environ.pop("ORT_DISABLE_TELEMETRY", None)
sys.meta_path.insert(0, Spy())
import cilia_client
cilia_client.Client()
print(sorted({"torch", "sklearn", "scipy"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["1", "[]"]


@pytest.mark.parametrize("name", ["segmenter", "flow"])
def test_the_graphs_hold_only_operators_that_cuda_runs(name):
    """By the kernel table of ONNX Runtime 1.32's CUDA provider, at opset 20."""
    on_cuda = """
        Add BatchNormalization Cast Concat Constant Conv DepthToSpace Div Gather Gelu Identity
        LayerNormalization MatMul Mul Pad Relu Resize Sigmoid Slice Sqrt Sub Transpose
    """
    model = onnx.load_from_string(Bundle.load().read(f"{name}.onnx"))
    assert [opset.version for opset in model.opset_import] == [20]
    # What follows from constants alone is folded away before any node is placed.
    varying, operators = {model.graph.input[0].name}, set()
    for node in model.graph.node:
        if varying & set(node.input):
            varying |= set(node.output)
            operators.add(node.op_type)
    assert operators <= set(on_cuda.split())
