"""An experiment as one page that needs no network and no script."""

from collections.abc import Sequence

from cilia.v1.experiment_pb2 import FieldReport
from cilia.v1.field_pb2 import FieldMaps
from cilia_reports import pictures
from cilia_reports.field import charts, figures, wording
from cilia_reports.field.maps import common_scale_hz, map_picture
from cilia_reports.field.wells import Comparison
from cilia_reports.html import render
from cilia_reports.wording import recording, software


def field_page(report: FieldReport, maps: Sequence[FieldMaps], comparison: Comparison) -> str:
    scale_hz = common_scale_hz(maps)
    return render(
        "field/page.html.jinja",
        report=report,
        comparison=comparison,
        compares=len(report.videos) > 1,
        measures=figures.shown_measures(comparison),
        scale_hz=scale_hz,
        colour_bar=pictures.colour_bar(),
        picture=lambda index: map_picture(maps[index], report.videos[index], scale_hz),
        figures=figures,
        plot=charts,
        say=wording,
        recording=recording,
        software=software,
    )
