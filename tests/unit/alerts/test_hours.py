from datetime import date, timedelta

import numpy as np
import pytest

from shadow.analysis.monitoring.hours import Hour, flag_breaks, outages

FIRST = date(2026, 1, 1)
# 100,000 payments a day. The night has a tenth of the afternoon's traffic, and flags a far larger share of it.
TRAFFIC = np.round(4167 * (1 - 0.82 * np.cos(np.arange(24) / 24 * 2 * np.pi))).astype(int)
RATE = 0.0035 + 0.006 * (np.arange(24) < 5)


def counts(days, flags=lambda at: 1, scored=lambda at: 1):
    random, found = np.random.default_rng(0), []
    for at in range(days * 24):
        day, hour = divmod(at, 24)
        level = (1.2 if day % 7 > 4 else 1) * random.lognormal(0, 0.15) * flags(at)
        flagged = random.poisson(TRAFFIC[hour] * RATE[hour] * level)
        found.append(Hour(FIRST + timedelta(day), hour, TRAFFIC[hour], round(TRAFFIC[hour] * scored(at)), flagged))
    return found


def at(hour):
    return (hour.day - FIRST).days * 24 + hour.hour


def test_a_quiet_year_with_risky_nights_has_no_break():
    assert flag_breaks(counts(365)) == []


@pytest.mark.parametrize("factor", [6, 0])
def test_a_gross_break_is_found_in_two_hours_and_lasts_until_it_is_mended(factor):
    start, end = 10 * 24 + 10, 40 * 24 + 10
    [found] = flag_breaks(counts(42, lambda at: factor if start <= at < end else 1))
    assert start <= at(found.opened) < start + 2
    assert end <= at(found.resolved) < end + 6


def test_the_counts_of_a_break_and_of_an_outage_run_to_the_latest_hour():
    hours = counts(12, lambda at: 20 if at >= 270 else 6 if at >= 250 else 1)
    [jump] = flag_breaks(hours)
    assert (jump.seen, at(jump.last)) == (sum(each.flagged for each in hours[at(jump.began) :]), 287)
    assert jump.lately > 12
    [outage] = outages(counts(3, scored=lambda at: at < 30), 1)
    assert (outage.seen, outage.usual) == (0, np.tile(TRAFFIC, 3)[30:].sum())


@pytest.mark.parametrize("factor", [0.1, 8])
def test_a_lull_or_a_peak_with_the_usual_number_of_flags_is_no_break(factor):
    assert flag_breaks(counts(12, scored=lambda at: factor if at >= 240 else 1)) == []


def test_a_new_model_that_flags_far_more_is_no_break():
    assert flag_breaks(counts(20, lambda at: 6 if at >= 240 else 1), [FIRST + timedelta(10)]) == []


def test_a_model_is_held_to_its_own_share_of_the_traffic():
    assert list(outages(counts(3, scored=lambda at: 0.3), 1)) == []
    [found] = outages(counts(3, scored=lambda at: 0 if 30 <= at < 40 else 0.1), 0.1)
    assert (at(found.opened), at(found.resolved)) == (30, 40)
    assert [at(each.opened) for each in outages(counts(1, scored=lambda at: 0), 1)] == [0]
