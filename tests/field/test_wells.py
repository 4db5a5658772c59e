"""The statistics of an experiment, beside SciPy's."""

import pytest
from scipy import stats

from cilia.v1.experiment_pb2 import FieldReport
from cilia.v1.field_pb2 import Field
from cilia_reports.field.intervals import t_quantile
from cilia_reports.field.wells import compare


def compared(headings, *rows):
    """Each row ends with its video's frequency."""
    report = FieldReport(columns=headings)
    for *cells, cbf_hz in rows:
        field = Field(cbf_hz=cbf_hz, active_fraction=0.9 if cbf_hz else 0)
        report.videos.add(columns=dict(zip(headings, cells, strict=True)), field=field)
    return compare(report)


@pytest.mark.parametrize("freedom", [1, 2, 3.7, 30, 2000])
def test_the_quantile_is_students(freedom):
    assert t_quantile(freedom) == pytest.approx(stats.t.ppf(0.975, freedom), rel=1e-3)


def test_the_well_is_the_unit_however_many_videos_it_has():
    drug = [
        *[("B1", "drug", hz) for hz in (11, 12, 13, 12)],
        ("B2", "drug", 14),
        ("B3", "drug", 17),
    ]
    control = ("A1", "Vehicle", 8), ("A2", "Vehicle", 9), ("A3", "Vehicle", None)
    untreated, treated = compared(["Well ID", "Treatment"], *drug, *control).groups

    assert (untreated.means["cbf_hz"].wells, untreated.means["active_fraction"].wells) == (2, 3)
    alone = stats.ttest_1samp([12, 14, 17], 0).confidence_interval()
    assert treated.means["cbf_hz"].interval == pytest.approx(alone, rel=1e-3)
    welch = stats.ttest_ind([12, 14, 17], [8, 9], equal_var=False).confidence_interval()
    assert treated.differences["cbf_hz"].interval == pytest.approx(welch, rel=1e-2)
    assert not treated.changes


def test_the_interval_of_a_mean_holds_only_possible_values():
    rows = ("A1", "control", 4), ("A2", "control", 12), ("B1", "drug", 3), ("B2", "drug", None)
    control, treated = compared(["well", "condition"], *rows).groups

    low, high = stats.ttest_1samp([4, 12], 0).confidence_interval()
    assert low < 0
    assert control.means["cbf_hz"].interval == pytest.approx((0, high), rel=1e-3)
    assert treated.means["active_fraction"].interval == (0, 1)
    assert treated.differences["active_fraction"].interval[0] < 0


def test_each_well_is_compared_with_its_own_baseline():
    before, after = [8, 10, 12], [9, 11.5, 13.2]
    rows = [
        (f"A{n}", condition, hz[n])
        for condition, hz in (("ATP", after), ("baseline", before))
        for n in range(3)
    ]
    baseline, treated = compared(["well", "condition"], *rows).groups
    paired = stats.ttest_rel(after, before).confidence_interval()
    assert treated.changes["cbf_hz"].interval == pytest.approx(paired, rel=1e-3)
    assert not baseline.changes
    assert not treated.differences


def test_time_points_are_ordered_by_their_size_and_their_unit():
    rows = [
        ("A1", time, hz) for time, hz in (("2 h", 13), ("100 min", 12), ("pre", 9), ("5 min", 10))
    ]
    comparison = compared(["well", "Time point"], *rows)
    assert comparison.times == ("pre", "5 min", "100 min", "2 h")
    assert [r.changes.get("cbf_hz") for r in comparison.readings] == [None, 1, 3, 4]


def test_wells_of_one_name_on_two_plates_are_two_wells():
    (group,) = compared(["plate", "well"], ("1", "A1", 8), ("2", "A1", 10)).groups
    assert group.means["cbf_hz"].wells == 2
