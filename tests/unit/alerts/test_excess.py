"""A small run of benchmarks/alerts, whose limits here leave room for its few worlds."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from harness.alerts.trials import causes, detection, false_alarms, reviewed_causes, worsening
from harness.alerts.worlds import HAZARDS, Plan, simulate
from shadow.analysis.monitoring.creep.cause import Labelled, Reviewed, Witness, cause_of, from_witness
from shadow.analysis.monitoring.creep.cusum import find_rises
from shadow.analysis.monitoring.creep.pools import Flags
from shadow.analysis.monitoring.creep.reviews import Answers, Pool, from_reviews

SEEDS = range(20_000, 20_020)
RISE = Plan(days=112 + 14, onset=112)


def test_quiet_traffic_raises_far_fewer_incidents_than_under_the_common_rules():
    rates = {rule: own.mean() for rule, own in false_alarms(Plan(hazards=HAZARDS), SEEDS).items()}
    assert rates["excess_flags"] < 1.5 < rates["three sigma"] < rates["20% off"]


@pytest.mark.parametrize(("confined", "days"), [(False, 4), (True, 2)])
def test_half_as_many_false_positives_again_are_found_in_days_and_placed(confined, days):
    found = detection(replace(RISE, creep=0.5, confined=confined), SEEDS)
    assert np.median(found.days["excess_flags"]) <= days
    assert found.placed >= 0.8


def test_an_attack_is_told_from_creep():
    attack, creep = (causes(replace(RISE, **planted), SEEDS) for planted in ({"attack": 1}, {"creep": 0.5}))
    assert attack.ever["creep"] <= 0.1
    assert min(attack.last["attack"], creep.last["creep"]) >= 0.9


def test_a_new_install_is_watched_from_its_fifteenth_day():
    world = simulate(Plan(days=21, onset=14, creep=2), SEEDS[0])
    assert [(each.began, each.opened) for each in find_rises(world.scored, world.flagged)] == [(14, 15)]


def test_no_day_is_judged_by_a_later_one():
    world = simulate(replace(RISE, creep=0.5, empty_share=0.1), SEEDS[1])
    opened = [each.opened for each in find_rises(world.scored, world.flagged)]
    assert opened
    for days in range(105, RISE.days):
        so_far = find_rises(world.scored[:days], world.flagged[:days])
        assert [each.opened for each in so_far] == [day for day in opened if day < days]


def test_old_labels_of_creep_do_not_hide_an_attack_that_follows():
    world = simulate(Plan(days=160, onset=112, creep=0.5), SEEDS[0])
    rise = find_rises(world.scored, world.flagged)[-1]
    agreed = world.shared * np.where(np.arange(160) >= 153, 4, 1)[:, None]
    agreement = from_witness(rise, 0, Witness("v2", world.scored, world.flagged - world.shared, agreed))
    assert cause_of(agreement, Labelled("creep", 100, 100, 200))[0] != "creep"
    reviewed = Reviewed("creep", 30, 1, 2, 12, 0.99)
    assert cause_of(agreement, None, reviewed, is_recent=False)[0] != "creep"
    assert cause_of(agreement, None, reviewed) == ("creep", "reviews")


@pytest.mark.parametrize("good_traffic", [0.6, 0.2])
def test_a_lull_in_good_traffic_is_no_rise(good_traffic):
    assert causes(replace(RISE, good_traffic=good_traffic), SEEDS).found == 0


def test_a_lull_does_not_turn_creep_into_an_attack():
    told = causes(replace(RISE, creep=2, good_traffic=0.5), SEEDS)
    assert told.found >= 0.9
    assert told.ever["attack"] + told.ever["both"] <= 0.1


def test_one_segments_own_rise_is_found_in_a_week_and_placed():
    found = detection(replace(RISE, days=140, creep=0.5, confined=True, of_segment=True), SEEDS)
    assert np.median(found.days["excess_flags"]) <= 8
    assert found.placed >= 0.75


def two_segments(traffic, rates):
    """Steady counts that change to these on day 30."""
    scored = np.repeat([[8000.0, 2000.0], traffic], [30, 10], axis=0)
    flagged = scored * np.repeat([[0.01, 0.03], rates], [30, 10], axis=0)
    return find_rises(*(np.c_[each.sum(1), each] for each in (scored, flagged)), [slice(1, 3)])


def test_neither_a_shift_to_a_riskier_segment_nor_a_fall_in_the_rest_is_a_rise():
    assert two_segments([5000, 5000], [0.01, 0.03]) == two_segments([8000, 2000], [0, 0.03]) == []
    assert two_segments([5000, 5000], [0.01, 0.05])


def test_a_rise_that_gets_much_worse_opens_anew_and_a_steady_one_does_not():
    plan = replace(RISE, days=140, creep=0.5, worse_from=126)
    assert np.mean(worsening(plan, SEEDS) <= 3) >= 0.9
    worlds = [simulate(replace(plan, worse_from=None), seed) for seed in SEEDS]
    assert sum(rise.worsens for each in worlds for rise in find_rises(each.scored, each.flagged)) <= 1


@pytest.mark.parametrize(
    ("planted", "cause"), [({"attack": 1, "attack_shared": 0.2}, "attack"), ({"creep": 0.5}, "creep")]
)
def test_thirty_reviews_tell_creep_from_an_attack_that_the_second_model_misses(planted, cause):
    assert reviewed_causes(replace(RISE, **planted), SEEDS)[cause] >= 0.8


def test_reviews_settle_nothing_if_they_are_few_or_hardly_a_flag_is_extra():
    dense, thin = Pool(200, 20, 10, 90), Pool(101, 100, 10, 90)
    assert from_reviews([[Answers(dense, 0, 0)]]) is None
    assert {from_reviews([[each]]).cause for each in (Answers(dense, 0, 5), Answers(thin, 3, 27))} == {"pending"}
    assert from_reviews([[Answers(dense, 0, 5)]] * 2).cause == "creep"


def test_close_reviews_name_a_likely_cause_and_settle_nothing():
    pool = Pool(150, 100, 100, 900)
    close, clear = (from_reviews([[Answers(pool, frauds, 30 - frauds)]]) for frauds in (4, 1))
    assert (cause_of(None, None, close), cause_of(None, None, clear)) == (("creep", None), ("creep", "reviews"))


def test_analysts_who_miss_some_frauds_do_not_settle_an_attack_as_creep():
    assert reviewed_causes(replace(RISE, attack=1), SEEDS, recognised=0.8)["settled creep"] == 0


@pytest.mark.parametrize(("per_day", "days"), [(1000, 7), (50, 12), (2, 28)])
def test_where_flags_are_few_more_usual_days_are_taken_to_compare_with(per_day, days):
    rows = pl.DataFrame({"day": np.repeat(np.arange(100), per_day)}, {"day": pl.Int32}).cast(pl.Date)
    usual = Flags(Pool(0, 0), rows, rows).on_like_days
    assert usual.equals(rows.tail(days * per_day))
