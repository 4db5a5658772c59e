"""The whole pipeline in one process."""

from pathlib import Path

from cilia_core.model.bundle import Bundle
from cilia_core.vocabulary import Device
from cilia_gateway.pipeline import Pipeline
from cilia_motion.analyzer import LocalMotionAnalyzer
from cilia_segmenter.segmenter import LocalSegmenter


def embedded_pipeline(models: Path | None, device: Device) -> Pipeline:
    bundle = Bundle.load(models)
    return Pipeline(LocalSegmenter(bundle, device), LocalMotionAnalyzer(bundle, device))
