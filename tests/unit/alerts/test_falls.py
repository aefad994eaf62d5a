from dataclasses import replace
from datetime import date, timedelta

import numpy as np

from shadow.analysis.monitoring.rate_drift import WeeklyRate, falls
from shadow.domain.figure import proportion

MONDAY = date(2026, 1, 5)


def weeks(*parts):
    return [
        WeeklyRate(MONDAY + timedelta(weeks=n), MONDAY + timedelta(6, weeks=n), proportion(value, trials))
        for n, (value, trials) in enumerate(parts)
    ]


def test_chance_alone_gives_under_one_fall_in_three_years():
    years = np.random.default_rng(0).binomial(350, 0.7, (30, 52)) / 350
    assert sum(len(list(falls(weeks(*((value, 350) for value in year)), "recall"))) for year in years) < 10


def test_a_fall_tells_of_its_latest_low_week():
    series = weeks(*[(0.7, 350)] * 6, (0.5, 350), (0.2, 350))
    assert [(each.opened, each.latest) for each in falls(series, "recall")] == [(series[6], series[7])]


def test_a_peak_of_good_traffic_is_no_fall_in_precision():
    *usual, diluted = weeks(*[(0.5, 3000)] * 6, (0.25, 6000))
    assert list(falls([*usual, diluted], "precision"))
    assert not list(falls([*usual, replace(diluted, traffic=3)], "precision"))


def test_a_young_week_neither_opens_a_fall_nor_ends_one():
    usual = [(0.7, 350)] * 6
    assert list(falls(weeks(*usual, (0.4, 5)), "recall")) == []
    series = weeks(*usual, (0.5, 350), (0.75, 5), (0.7, 350))
    assert [(each.opened, each.resolved) for each in falls(series[:-1], "recall")] == [(series[6], None)]
    assert [each.resolved for each in falls(series, "recall")] == [series[-1].last]
