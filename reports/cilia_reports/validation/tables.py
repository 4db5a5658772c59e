"""A study as rows, which the CSV files and the JSON share."""

import json
from collections.abc import Iterable, Iterator

from cilia_core.accuracy import SCORED, Rate
from cilia_core.vocabulary import Label, Verdict
from cilia_reports.tables import Row, to_csv
from cilia_reports.validation.study import Entry, Study

NOT_ANALYSED = "not analysed"
_ROW_TITLES = {Label.UNCERTAIN: "uncertain", "": "blank or not placed"}
_RATE = "count", "patients", "value", "low", "high"
_LIMITS = [f"{n}{end}_hz" for n in ("bias", "lower", "upper") for end in ("", "_low", "_high")]
COLUMNS = {
    "patients": [
        *("patient", "label", "label_as_written", "verdict", "outcome", "cbf_hz", "lab_cbf_hz"),
        *("reasons", "error", "evidence"),
    ],
    "counts": ["label", *Verdict, NOT_ANALYSED, "total"],
    "accuracy": ["measure", *_RATE],
    "set_aside": ["patient", "video", "findings", "reasons"],
    "frequency_agreement": ["first", "second", "patients", *_LIMITS],
    "reader_agreement": ["first", "second", *_RATE, "kappa"],
    "normal_ranges": ["temperature_c", "sample", "patients", "low_hz", "high_hz", "options"],
}


def study_tables(study: Study) -> Iterator[tuple[str, bytes]]:
    for name, rows in _tables(study).items():
        yield f"validation-{name.replace('_', '-')}.csv", to_csv(rows, COLUMNS[name])


def study_json(study: Study) -> str:
    """What was not measured is absent, but every patient has a label and a verdict, or null."""
    kept = "label", "verdict"
    tables = {
        name: [{k: v for k, v in row.items() if v not in (None, "") or k in kept} for row in rows]
        for name, rows in _tables(study).items()
    }
    content = {
        "date": study.date,
        "version": study.provenance.version,
        "bundle": study.provenance.bundle.id,
        **tables,
        "counts": study.tally.table(),
        "unplaced_labels": study.unplaced,
        "sharing_a_video": study.sharing_a_video,
        "precision": study.precision,
        "more_patients": study.more_patients,
    }
    return json.dumps(content, indent=2)


def count_rows(study: Study) -> list[Row]:
    """Every patient is in one cell."""
    tally = study.tally
    return [
        {
            "label": _ROW_TITLES.get(label, label),
            **{verdict: tally.counts[label, verdict] for verdict in Verdict},
            NOT_ANALYSED: tally.counts[label, ""],
            "total": tally.patients(label),
        }
        for label in (*SCORED, *filter(tally.patients, _ROW_TITLES))
    ]


def _tables(study: Study) -> dict[str, list[Row]]:
    values: dict[str, Iterable[Iterable[object]]] = {
        "patients": map(_patient, study.entries),
        "counts": (row.values() for row in count_rows(study)),
        "accuracy": ((name, *_rate(rate)) for name, rate in study.tally.rates().items()),
        "set_aside": (
            (
                aside.entry.patient,
                aside.video.name,
                " ".join(cause.code for cause in aside.causes),
                " ".join(cause.message for cause in aside.causes),
            )
            for aside in study.set_aside
        ),
        "frequency_agreement": (
            (
                *who,
                len(found.pairs),
                *found.bias.rounded().values(),
                *found.lower_limit.rounded().values(),
                *found.upper_limit.rounded().values(),
            )
            for who, found in study.frequency_agreement.items()
        ),
        "reader_agreement": (
            (*who, *_rate(found.same), found.kappa) for who, found in study.reader_agreement.items()
        ),
        "normal_ranges": (
            (r.temperature_c, r.sample, r.patients, *(r.limits_hz or (None, None)), r.options)
            for r in study.normal_ranges
        ),
    }
    return {
        name: [dict(zip(COLUMNS[name], row, strict=True)) for row in rows]
        for name, rows in values.items()
    }


def _patient(entry: Entry) -> tuple[object, ...]:
    return (
        entry.patient,
        entry.label or None,
        entry.reference.conclusion.written,
        entry.verdict or None,
        entry.outcome,
        entry.cbf_hz,
        entry.lab_cbf_hz,
        " ".join(entry.report.reasons) if entry.report else "",
        entry.error,
        entry.evidence,
    )


def _rate(rate: Rate) -> tuple[object, ...]:
    shares = rate.estimate.rounded().values() if rate.estimate else (None,) * 3
    return rate.hits, rate.patients, *shares
