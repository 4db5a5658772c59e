import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import cohen_kappa_score

from cilia.v1.report_pb2 import Conditions, Provenance, Report
from cilia_core.accuracy import Rate, Tally
from cilia_core.cohort.reference import Reading, Reference
from cilia_core.vocabulary import Label
from cilia_reports.validation.agreement import bland_altman, concordance, prediction_interval
from cilia_reports.validation.study import Entry, Study

# Peak flow by two meters, from table 1 of Bland and Altman, Lancet 1986;327:307.
WRIGHT = 494, 395, 516, 434, 476, 557, 413, 442, 650, 433, 417, 656, 267, 478, 178, 423, 427
MINI = 512, 430, 520, 428, 500, 600, 364, 380, 658, 445, 432, 626, 260, 477, 259, 350, 451


def test_bland_altman_gives_the_papers_worked_example():
    found = bland_altman(list(zip(WRIGHT, MINI, strict=True)))
    assert list(found.bias.rounded().values()) == pytest.approx([-2.1, -22.0, 17.8], abs=0.06)
    # The paper has an SD of 38.8, and rounds 1.96 to 2. Its limits are ±34.6 wide.
    assert found.upper_limit.value == pytest.approx(-2.1 + 1.96 * 38.8, abs=0.1)
    assert found.lower_limit.value == pytest.approx(-2.1 - 1.96 * 38.8, abs=0.1)
    assert found.upper_limit.high - found.upper_limit.value == pytest.approx(34.6, abs=0.1)
    paired = stats.ttest_rel(WRIGHT, MINI).confidence_interval()
    assert (found.bias.low, found.bias.high) == pytest.approx(paired, abs=0.01)


def test_kappa_matches_scikit_learn():
    first, second = np.random.default_rng(0).choice(list(Label), (2, 50), p=(0.6, 0.3, 0.1))
    second[:30] = first[:30]
    found = concordance(list(zip(first, second, strict=True)))
    assert found.kappa == pytest.approx(cohen_kappa_score(first, second))
    assert concordance([("normal", "normal")]).kappa is None


def test_an_undecided_patient_counts_over_all_patients_only():
    rates = Tally.of([("abnormal", "abnormal")] * 6 + [("abnormal", "inconclusive")]).rates()
    low, high = stats.binomtest(6, 7).proportion_ci(method="wilson")
    assert str(rates["sensitivity over all patients"]) == f"6 of 7, 85.7% ({low:.1%} to {high:.1%})"
    assert rates["sensitivity over decisive verdicts"] == Rate(6, 6)
    assert rates["specificity over all patients"].estimate is None


def test_the_patients_needed_just_reach_the_precision():
    def width(patients):
        return np.ptp(stats.binomtest(patients // 2, patients).proportion_ci(method="wilson"))

    needed = Rate(5, 10).patients_needed(0.05)
    assert width(needed) <= 0.1 < width(needed - 1)
    assert Rate(500, 1000).patients_needed(0.05) == 1000


def test_a_normal_range_holds_95_in_100_further_patients():
    draws = np.random.default_rng(0).lognormal(2, 0.2, (2000, 7))
    limits = np.array([prediction_interval(row[1:]) for row in draws])
    inside = (limits[:, 0] < draws[:, 0]) & (draws[:, 0] < limits[:, 1])
    assert inside.mean() == pytest.approx(0.95, abs=0.015)


def test_each_temperature_has_its_own_range_from_healthy_patients_alone():
    def entry(label, cbf_hz, temperature_c):
        report = Report(cbf_hz=cbf_hz, conditions=Conditions(temperature_c=temperature_c))
        return Entry("", Reference(Reading(label, label)), report)

    entries = [entry(Label.NORMAL, 6 + n / 10, 22 + n % 3) for n in range(6)]
    entries += [entry(Label.NORMAL, 14, 37), entry(Label.ABNORMAL, 2, 23)]
    room, body = Study(entries, Provenance(), "", 0.1).normal_ranges
    assert room.options == "--normal-range 5.7 6.8 --temperature 23"
    assert (body.patients, body.options) == (1, "")
