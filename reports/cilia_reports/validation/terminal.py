"""A study as a short result for the terminal."""

from collections.abc import Iterator

from cilia_core.cli.program import printable
from cilia_core.vocabulary import Label
from cilia_reports.validation.study import Study
from cilia_reports.validation.tables import COLUMNS, NOT_ANALYSED, count_rows


def study_text(study: Study) -> str:
    return "\n".join(map(printable, _lines(study)))


def _lines(study: Study) -> Iterator[str]:
    yield f"{len(study.entries)} patients, bundle {study.provenance.bundle.id}."
    yield ""
    first, *columns = COLUMNS["counts"]
    rows = count_rows(study)
    width = max(len(str(row[first])) for row in rows)
    yield "  ".join([first.ljust(width), *columns])
    for row in rows:
        yield "  ".join([f"{row[first]:{width}}", *(f"{row[c]:{len(c)}}" for c in columns)])
    yield ""
    for name, rate in study.tally.rates().items():
        yield f"{name.capitalize():36}{rate}"
    yield ""
    for reading, patients in study.labels.items():
        if reading.label and reading.written.casefold() != reading.label:
            yield f"{reading.written!r} was read as {reading.label} ({patients})."
    for entry in study.disagreements:
        yield f"{entry.patient}: labelled {entry.label}, {entry.verdict or NOT_ANALYSED}."
    for group in study.sharing_a_video:
        yield f"{' and '.join(group)} have a copy of one video, and are not independent."
    for (one, other), found in study.frequency_agreement.items():
        yield (
            f"Frequency, {one} less {other}: {found.bias.value:+.2f} Hz, with limits of agreement "
            f"{found.lower_limit.value:+.2f} to {found.upper_limit.value:+.2f} Hz, in "
            f"{len(found.pairs)} patients."
        )
    for (one, other), readers in study.reader_agreement.items():
        yield f"{one} and {other} agree on {readers.same}."
    for usual in study.normal_ranges:
        if usual.options:
            yield f"From {usual.patients} healthy patients: {usual.options}"
    more = study.more_patients
    yield (
        f"Intervals of ±{100 * study.precision:g} points need {more[Label.ABNORMAL]} more abnormal "
        f"and {more[Label.NORMAL]} more normal patients."
    )
