"""From a clip to its result."""

import numpy as np

from cilia.v1.field_pb2 import FieldTileResult
from cilia.v1.report_pb2 import Measures, Region, Worker
from cilia_core.model.bundle import Bundle
from cilia_core.model.calibration import Calibration, LabelRule
from cilia_core.model.runtime import CPU, load_graph
from cilia_core.vocabulary import Device, Preset
from cilia_core.workload import workload
from cilia_imaging.clips import CLIP_SIZE_PX, Clip, ClipResult
from cilia_imaging.field.tiles import Tile
from cilia_imaging.spectra import spread_hz
from cilia_motion.classifiers import HISTOGRAMS, Classifiers, Scores
from cilia_motion.features import Description, describe
from cilia_motion.field.measuring import measure_tile
from cilia_motion.field.spectra import load_spectra_graph
from cilia_motion.flow import FIELDS
from cilia_motion.labels import label_region, name_pattern
from cilia_motion.sharing import SharedFlow


class LocalMotionAnalyzer:
    """Each call keeps one core busy; the regions of a video come in parallel."""

    def __init__(self, bundle: Bundle, device: Device) -> None:
        graph = load_graph(bundle, "flow", device, threads=1).giving(*FIELDS)
        self._front_end = graph if graph.provider == CPU else SharedFlow(graph)
        self._classifiers, self._calibration = Classifiers(bundle), bundle.calibration
        self._spectra = load_spectra_graph(device)
        self._worker = Worker(bundle=bundle.info, device=self._front_end.provider)

    def analyze(self, clip: Clip) -> tuple[ClipResult, Worker]:
        with workload().task():
            description = describe(clip, self._front_end, self._classifiers.preset)
            scores = self._classifiers(description.features) if description.features else None
        preset, rule = self._classifiers.preset, self._calibration.label
        return judge(description, scores, preset, rule), self._worker

    def analyze_field(self, tile: Tile) -> tuple[FieldTileResult, Worker]:
        worker = Worker(bundle=self._worker.bundle, device=self._spectra.provider)
        with workload().task():
            return measure_tile(self._spectra, tile), worker

    def describe(self) -> tuple[Calibration, Worker]:
        return self._calibration, self._worker

    def warm_up(self) -> None:
        """Run once on a clip that reaches every graph."""
        self.analyze(swaying_pattern())


def swaying_pattern() -> Clip:
    """A chequer that sways at 10 Hz."""
    time, y, x = np.indices((100, CLIP_SIZE_PX, CLIP_SIZE_PX), np.float32)
    return Clip(np.sin(x + np.sin(np.pi * time / 10)) * np.sin(0.7 * y), x[0] > 0, fps=200)


def judge(
    description: Description, scores: Scores | None, preset: Preset, rule: LabelRule
) -> ClipResult:
    rhythm, stroke = description.rhythm, description.stroke
    familiar = scores is not None and scores.familiar
    decisions = scores.decisions if scores else {}
    label = label_region(description, decisions[HISTOGRAMS] if familiar else None, preset, rule)
    region = Region(
        label=label,
        pattern=name_pattern(description, label, rule),
        cbf_hz=rhythm.cbf_hz,
        immotile_fraction=description.immotile_fraction,
        scores=decisions,
    )
    frequency_map = np.full(description.moving.shape, np.nan, np.float32)
    if stroke and rhythm.pixel_hz is not None:
        frequency_map[description.moving] = rhythm.pixel_hz
        measures = Measures(
            cbf_spread_hz=spread_hz(frequency_map),
            stroke_amplitude=stroke.amplitude,
            regularity=rhythm.regularity,
            coordination=stroke.coordination,
            wavelength=stroke.wavelength,
        )
        region.measures.CopyFrom(measures)
    return ClipResult(region, rhythm.spectrum, frequency_map, description.traits)
