"""A Report and its Evidence as one page that needs no network and no script."""

from base64 import b64encode
from collections.abc import Sequence
from functools import cache

import jinja2
import numpy as np

from cilia.v1.evidence_pb2 import Evidence
from cilia.v1.review_pb2 import CaseReport
from cilia_core.arrays import Array
from cilia_core.rpc.wire import SPECTRUM_STEP_HZ, unpack, unpack_stack
from cilia_reports import case_wording, pictures, wording

REPLAY_FPS = 20


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> jinja2.Environment:
    """It keeps each template once that is compiled."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"src": _src, "image": unpack, "stack": unpack_stack, "curve": _curve}
    return environment


def to_html(case: CaseReport, evidence: Sequence[Evidence]) -> str:
    report = case.reviewed
    return render(
        "report.html.jinja",
        report=report,
        by_video=pictures.by_video(report.videos, evidence),
        case=case,
        say=wording,
        tell=case_wording,
        colours=pictures.COLOURS,
        colour_bar=pictures.colour_bar(),
        replay_fps=REPLAY_FPS,
    )


def _src(image: Array) -> str:
    return f"data:image/jpeg;base64,{b64encode(pictures.jpeg(image)).decode()}"


def _curve(spectrum: Sequence[float]) -> str:
    """SVG points: x in Hz, and y from 20 at no power to 0 at the peak."""
    heights = 20 * (1 - np.array(spectrum) / (max(spectrum) or 1))
    return " ".join(f"{index * SPECTRUM_STEP_HZ:.1f},{y:.1f}" for index, y in enumerate(heights))
