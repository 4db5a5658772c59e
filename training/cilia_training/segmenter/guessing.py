"""Labels for the frames that nobody has masked, from the network that training starts with."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cilia_core.model.runtime import cpu_graph
from cilia_segmenter.segmenter import SegmenterParameters, find_cilia
from cilia_training.segmenter.examples import CILIA, Example


def guess_labels(
    examples: Sequence[Example], teacher: bytes, parameters: SegmenterParameters
) -> list[Example]:
    """The teacher takes several looks at a clean frame; its pupil gets one, at a degraded crop."""
    graph = cpu_graph(teacher)
    masks = (find_cilia(graph, example.still, parameters).mask for example in examples)
    return [
        replace(example, labels=np.uint8(CILIA) * mask, guessed=True)
        for example, mask in zip(examples, masks, strict=True)
    ]
