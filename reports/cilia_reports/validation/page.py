"""A study as one page that needs no network and no script."""

from collections import Counter

from cilia_reports.field import charts
from cilia_reports.html import render
from cilia_reports.validation.agreement import MIN_PAIRS, BlandAltman
from cilia_reports.validation.study import MIN_HEALTHY, Study
from cilia_reports.validation.tables import COLUMNS, NOT_ANALYSED, count_rows

_DOTS, _BIAS, _LIMITS = "#1f6fb2", "#1d2329", "#c2570c"


def study_page(study: Study) -> str:
    causes = Counter(cause.code for aside in study.set_aside for cause in aside.causes)
    return render(
        "validation/page.html.jinja",
        study=study,
        columns=COLUMNS["counts"],
        counts=count_rows(study),
        causes=causes.most_common(),
        not_analysed=NOT_ANALYSED,
        min_healthy=MIN_HEALTHY,
        min_pairs=MIN_PAIRS,
        difference_chart=_difference_chart,
        plot=charts,
    )


def _difference_chart(who: tuple[str, str], found: BlandAltman) -> charts.Chart | None:
    dots = [((first + second) / 2, first - second) for first, second in found.pairs]
    ends = min(dots)[0], max(dots)[0]
    levels = (found.bias, _BIAS), (found.lower_limit, _LIMITS), (found.upper_limit, _LIMITS)
    lines = [charts.Series(colour, [(x, at.value) for x in ends]) for at, colour in levels]
    series = [*lines, charts.Series(_DOTS, dots=dots)]
    title = f"{who[0]} less {who[1]}, Hz"
    return charts.chart(title, "Mean of the two, Hz", series, including=[0])
