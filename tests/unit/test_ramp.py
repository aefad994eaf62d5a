"""The ramp's hash, settings, guards, figures and advice, and its use as a holdout."""

import re
from dataclasses import replace
from datetime import date, timedelta
from functools import cache

import numpy as np
import polars as pl
import pytest
from pydantic import ValidationError

from harness import START
from harness.proving_ground.ramp import RampPlan, RampWorld
from harness.proving_ground.world import Plan
from shadow.analysis.comparison.judgement import judge
from shadow.analysis.comparison.pairing import Pairing
from shadow.analysis.period import Period
from shadow.analysis.ramp.plan import plan_ramp
from shadow.config.ramp import Ramp
from shadow.config.review import Actions, Effect, Review
from shadow.domain.columns import action
from shadow.domain.policy import Action
from shadow.domain.ramp import arm_action, arm_at, position
from shadow.reports.ramp import render_plan, render_ramp
from shadow.simulation.production import play
from shadow.simulation.world import World
from tests.support import ramp as world
from tests.support.pages import DOCS
from tests.support.ramp import COSTS, CUT, covers, decided, evidence, more_fraud_through, split

traffic = cache(world.traffic)
EQUAL, WORSE = (2.3, 2.3, 2.3), (2.3, 1.5, 2.3)
AT, LOT, CHANCE = pl.col("at"), pl.col("lot"), pl.col("chance")
IN_ARM = pl.col("arm") == "v2"


def judged(rows, settings=None, **more):
    """A twentieth of this traffic is fraud, so stopping more of it lowers the approval rate by over a point."""
    return world.judged(rows, settings={"max_approval_loss": 0.05} | (settings or {}), **more)


def young(days=3, daily=4000):
    return traffic(days, daily, 20, EQUAL)


def failed(result):
    guards = [*result.guards, *(guard for arm in result.comparisons.values() for guard in arm.guards)]
    return {guard.name for guard in guards if not guard.passed}


def with_status(rows, where, status):
    return rows.with_columns(status=pl.when(where).then(pl.lit(status)).otherwise("status"))


def test_the_manuals_test_vectors_are_the_hash():
    vectors = re.findall(
        r"^\| `(.+?)` \| `(.+?)` \| `[0-9a-f]{8}` \| (\d+) \|$", (DOCS / "ramp.md").read_text("utf-8"), re.M
    )
    assert len(vectors) >= 4
    assert [position(salt, card) for salt, card, _ in vectors] == [int(place) for *_, place in vectors]


def test_a_card_stays_in_its_arm_as_any_share_grows():
    steps = [{"v2": 0.05, "v3": 0.05}, {"v2": 0.25, "v3": 0.05}, {"v2": 0.3, "v3": 0.3}]
    arms = [[arm_at(place, shares, "prod") for place in range(10_000)] for shares in steps]
    assert [(each.count("v2"), each.count("v3")) for each in arms] == [(500, 500), (2500, 500), (3000, 3000)]
    assert all(
        first in ("prod", second) and second in ("prod", third) for first, second, third in zip(*arms, strict=True)
    )
    assert {arm_at(place, {"v2": 0, "v3": 1}, "prod") for place in range(10_000)} == {"v3"}


def test_a_plan_is_one_share_or_shares_by_date_and_never_more_than_all():
    plan = Ramp(field="arm", shares={"v2": {"2026-03-01": 0.05, "2026-03-08": 0.5}, "v3": 0.1})
    days = date(2026, 2, 1), date(2026, 3, 7), date(2026, 3, 8)
    assert [plan.share_on("v2", day) for day in days] == [0, 0.05, 0.5]
    assert plan.share_on("v3", days[0]) == 0.1
    with pytest.raises(ValidationError, match=r"add up to 1\.1 on 2026-03-08"):
        Ramp(field="arm", shares={"v2": {"2026-03-08": 0.5}, "v3": 0.6})


def test_a_gain_is_confirmed_and_the_arms_costs_differ_by_the_saving():
    rows = split(traffic(), 0.25)
    result = judged(rows)
    arm = result.comparisons["v2"]
    assert (arm.advice.decision, failed(result)) == ("advance", set())
    assert covers(arm.fraud_rate_difference, more_fraud_through(rows))
    assert arm.fraud_rate_difference.basis == "measured"
    assert result.arms["prod"].cost.value - result.arms["v2"].cost.value == pytest.approx(arm.monthly_saving.value)
    assert result.arms["v2"].transactions == rows.filter(IN_ARM).height
    assert result.arms["v2"].actions["decline"] == rows.filter(IN_ARM, status="declined").height


def test_more_fraud_is_rolled_back_with_costs_and_without():
    rows = split(traffic(skills=WORSE))
    assert [judged(rows, costs=costs).comparisons["v2"].advice.decision for costs in (COSTS, None)] == ["roll_back"] * 2


def test_young_labels_and_a_wave_of_fraud_in_the_larger_step_mislead_plain_rates_but_not_the_ramp():
    rows = traffic(60, 1500, 80, EQUAL).filter(~pl.col("fraud") | (AT < 45) | (pl.col("card") % 4 == 0))
    rows = split(rows, {0: 0.05, 45.5: 0.5})
    result = judged(rows, through=59)
    plain = {name: arm.frauds / arm.transactions for name, arm in result.arms.items()}
    arm = result.comparisons["v2"]
    assert plain["v2"] < plain["prod"] / 2
    assert arm.advice.decision == "hold"
    assert covers(arm.fraud_rate_difference, 0)
    assert arm.fraud_rate_difference.basis == "estimated"
    assert [(step.first, step.hour) for step in result.steps] == [(START, 0), (START + timedelta(45), 12)]


def test_late_labels_are_allowed_for_in_each_arms_rate():
    rows = split(traffic(60, 1500, 80, EQUAL), {40: 0.5})
    truth = rows.filter(AT >= 40).select((pl.col("fraud") & (pl.col("prod") < CUT)).mean()).item()
    arm = judged(rows, through=59).arms["prod"]
    assert arm.frauds / arm.transactions < 0.7 * truth
    assert arm.fraud_rate.value == pytest.approx(truth, rel=0.15)


def test_without_a_delay_curve_a_clear_gain_is_confirmed_but_its_size_is_unknown():
    arm = judged(split(traffic(29, 1500, 120)), through=28).comparisons["v2"]
    assert (arm.advice.decision, arm.monthly_saving.basis) == ("advance", "unknown")
    assert arm.monthly_saving.low > 0


def test_a_saving_does_not_excuse_a_loss_of_approvals_beyond_the_limit():
    advice = judged(split(traffic(), 0.25), settings={"max_approval_loss": 0.005}).comparisons["v2"].advice
    assert advice.decision == "hold"
    assert "That saves money, but" in advice.reason


def test_without_labels_it_holds_and_says_when_the_next_step_is_safe():
    first_days, week = (judged(split(young(days, 12_000), 0.25), through=-1).comparisons["v2"] for days in (3, 7))
    assert (first_days.advice.decision, first_days.advice.next_step_safe) == ("hold", False)
    assert (week.advice.decision, week.advice.next_step_safe) == ("hold", True)
    assert "to 50%" in week.advice.next_step
    assert week.fraud_rate_difference.value is None


def test_a_loss_of_approvals_in_the_last_hours_is_not_watered_down_by_the_days_before():
    rows = with_status(split(young(7), 0.25), IN_ARM & (AT > 6.75) & (CHANCE < 0.2), "declined")
    advice = judged(rows).comparisons["v2"].advice
    assert advice.decision == "roll_back"
    assert f"Since {START + timedelta(6)} 18:00" in advice.reason
    assert judged(rows, settings={"max_approval_loss": 0.3}).comparisons["v2"].advice.decision == "hold"


def test_declines_that_shadow_did_not_foretell_are_rolled_back_within_the_limit_too():
    lenient = {"max_approval_loss": 0.2}
    broken, always = (young().with_columns(pl.col("v2") + 0.4 * since) for since in (AT >= 2, 1))
    assert "ramp_approvals" in failed(judged(split(broken, {2: 0.25}), settings=lenient))
    assert not failed(judged(split(always, {2: 0.25}), settings=lenient))


def test_one_card_that_is_tried_a_thousand_times_is_no_loss_of_approvals():
    tester = young().filter(LOT < 0.05).head(1).with_columns(prod=4.0, v2=4.0)
    attempts = tester[[0] * 1000].with_columns(id=pl.format("x{}", pl.int_range(pl.len())))
    result = judged(split(pl.concat([young(), attempts]).sort("at"), 0.05))
    assert not failed(result)
    assert covers(result.comparisons["v2"].approval_rate_difference, 0)


def test_declines_that_the_issuer_would_have_made_anyway_and_payments_still_held_are_no_loss():
    rows = with_status(split(young()), CHANCE < 0.1, "do_not_honour")
    rows = with_status(rows, IN_ARM & (CHANCE > 0.95), "in_review")
    result = judged(rows)
    assert not failed(result)
    assert result.arms["prod"].approval_rate.value == pytest.approx(0.87, abs=0.015)
    assert result.comparisons["v2"].approval_rate_difference.high > 0


def test_a_step_in_the_afternoon_is_not_taken_for_a_biased_split():
    evening = AT % 1 > 16 / 24
    rows = young(1, 60_000).with_columns(pl.col("amount") * (1 + evening))
    rows = with_status(split(rows, {0: 0.0, 16 / 24: 0.5}), evening & (CHANCE < 0.1), "do_not_honour")
    assert not failed(judged(rows))


def test_an_arm_that_gets_the_small_amounts_is_invalid_and_gives_no_figures():
    rows = young().with_columns(lot=pl.col("amount").rank() / pl.len()).with_columns(LOT.first().over("card"))
    arm = judged(split(rows, 0.25)).comparisons["v2"]
    assert (arm.advice.decision, arm.monthly_saving.low) == ("invalid", None)
    assert "an amount in the upper half" in arm.advice.reason


def test_a_split_by_payment_or_by_a_new_hash_each_day_puts_cards_in_both_arms():
    anew = (pl.struct("card", AT.floor()).hash() % 100) / 100
    for lot in (CHANCE, anew):
        result = judged(split(traffic(20).with_columns(lot=lot), 0.25))
        assert (failed(result), result.comparisons["v2"].advice.decision) == ({"ramp_cards"}, "invalid")


@pytest.mark.parametrize(
    ("plan", "is_off"),
    [
        (0.25, False),
        (0.5, True),
        ({"2026-03-01": 0.05}, True),
        ({str(START): 0.05, str(START + timedelta(2)): 0.25}, False),
        ({str(START): 0.25, str(START + timedelta(2)): 0.5}, False),
        ({str(START): 0.25, str(START + timedelta(1)): 0.5}, True),
    ],
)
def test_the_latest_step_is_held_to_the_plan(plan, is_off):
    result = judged(split(young(), {0: 0.05, 2.5: 0.25}), settings={"shares": {"v2": plan}})
    assert failed(result) == ({"ramp_plan"} if is_off else set())


def test_arms_are_read_in_any_case_and_by_alias_and_others_are_left_out():
    arm = pl.when(CHANCE < 0.02).then(pl.lit("v9")).when(CHANCE < 0.1).then(None).when(IN_ARM).then(pl.lit("V2"))
    rows = split(young()).with_columns(arm=arm.otherwise(pl.lit("control")))
    unread, read = judged(rows), judged(rows, arm_aliases={"control": "prod"})
    assert '"control" on' in unread.guards[0].found
    assert unread.comparisons["v2"].approval_rate_difference.value is None
    assert '"v9" on' in read.guards[0].found
    counts = dict(rows["arm"].value_counts().iter_rows())
    assert [arm.transactions for arm in read.arms.values()] == [counts["control"], counts["V2"]]
    assert f"{counts[None]:,} payments had no arm" in read.notes[0]


def test_risky_payments_without_a_card_that_all_go_to_the_champion_do_not_flatter_the_arm():
    cardless = pl.when("fraud").then(0.5).otherwise(0.1) > CHANCE
    rows = traffic(skills=EQUAL).with_columns(card=pl.when(~cardless).then("card"), lot=LOT + cardless)
    result = judged(split(rows, 0.25), settings={"shares": {"v2": 0.25}})
    assert (failed(result), result.comparisons["v2"].advice.decision) == (set(), "hold")


def test_each_challenger_is_compared_with_the_champion_on_its_own_days():
    rows = split(traffic(skills=(2.3, 3.3, 1.0)), 0.3)
    rows = decided(rows.with_columns(arm=pl.when((LOT > 0.7) & (AT < 30)).then(pl.lit("v3")).otherwise("arm")))
    result = judged(rows, models=world.MODELS)
    said = {name: (arm.advice.decision, arm.position.state) for name, arm in result.comparisons.items()}
    assert said == {"v2": ("advance", "running"), "v3": ("roll_back", "stopped")}
    assert covers(result.comparisons["v3"].fraud_rate_difference, more_fraud_through(rows, "v3"))


@pytest.mark.parametrize(("share", "state"), [(0.0, "stopped"), (1.0, "full"), (None, "stopped")])
def test_the_days_side_by_side_still_count_once_one_arm_is_gone(share, state):
    rows = split(traffic(), {0: 0.5, 32: share})
    result = judged(rows, settings={"shares": {"v2": 0.5}})
    arm = result.comparisons["v2"]
    assert (arm.position.state, arm.advice.decision) == (state, "advance")
    assert covers(arm.fraud_rate_difference, more_fraud_through(rows))
    assert all(render_ramp(result, format) for format in ("text", "html", "markdown", "json"))


def test_a_ramp_that_starts_again_is_not_rolled_back_for_its_first_attempt():
    rows = split(young(4), {0: 0.25, 1: 0.0, 2: 0.25})
    rows = with_status(rows, IN_ARM & (AT < 1) & (CHANCE < 0.3), "declined")
    assert judged(rows.filter(AT < 2)).comparisons["v2"].advice.decision == "roll_back"
    assert not failed(judged(rows))


def test_a_new_version_starts_the_figures_again():
    known = evidence(split(traffic()))
    known = replace(known, models=[known.champion, replace(known.models[1], since=START + timedelta(30))])
    result = world.ramp_result(Period.of(known), Ramp(field="arm"), COSTS, world.NO_DISPUTES)
    assert result.comparisons["v2"].advice.decision == "hold"
    assert "there are 10 and" in result.comparisons["v2"].advice.reason


def frauds_flagged_only_by(model, known):
    period, other = Period.of(known), {"prod": "v2", "v2": "prod"}[model]
    frauds = period.weighted_frauds(known.champion)
    return frauds.filter(pl.col(action(model)) > 0, pl.col(action(other)) == 0)["weight"].sum()


def verdict(known):
    period = Period.of(known)
    return judge(period, period.cells(), known.models[1], Review(), COSTS, 1).verdict


@pytest.mark.parametrize(
    "holdout", [pl.lit(1.0), pl.lit(0.1), pl.when(LOT >= 0.25).then(0.05 + AT / 200).otherwise(1.0)]
)
def test_what_one_arm_declines_the_other_speaks_for_beside_any_holdout(holdout):
    rows = split(traffic(40, 1500, 160, EQUAL).with_columns(propensity=holdout), 0.25)
    known = evidence(rows)
    for model, other in (("prod", "v2"), ("v2", "prod")):
        truth = rows.filter("fraud", pl.col(model) >= CUT, pl.col(other) < CUT).height
        assert frauds_flagged_only_by(model, known) == pytest.approx(truth, rel=0.1)


def test_a_challenge_in_one_arm_is_weighed_with_the_other_arms_share():
    known = evidence(split(young()), actions=Actions(challenge=Effect(stops_fraud=0.8, stops_good=0.1)))
    to_challenge = pl.col(arm_action("prod")).replace(Action.DECLINE.value, Action.CHALLENGE.value)
    rows = known.top_rows[[name for name in known.top_rows.columns if name in known._facts]].with_columns(to_challenge)
    rows = known._whole_rows(rows).filter(pl.col(arm_action("prod")) > 0, pl.col(arm_action("v2")) == 0)
    chances = rows.with_columns(approval=1.0).select(known.approval()).to_series()
    assert np.allclose(chances, 0.5 + 0.5 * 0.2, atol=0.02)


def test_the_ramp_settles_a_verdict_that_declines_left_unknowable_and_no_check_objects():
    rows = split(traffic(), {5: 0.05, 10.5: 0.25})
    without = decided(rows.with_columns(arm=pl.lit(None, pl.String)))
    assert verdict(evidence(without)).recall_difference.value is None
    assert frauds_flagged_only_by("prod", evidence(without)) == 0
    found = verdict(evidence(rows, through=39))
    assert (found.outcome, found.failed_checks) == ("promote", [])


def test_a_split_that_is_not_random_or_not_as_set_is_no_holdout():
    by_amount = split(traffic().with_columns(lot=pl.col("amount").rank() / pl.len()), 0.25)
    other_threshold = decided(split(traffic(), 0.25), v2=CUT - 0.3)
    assert "ramp_policy" in failed(judged(other_threshold))
    for rows in (by_amount, other_threshold):
        assert Period.of(known := evidence(rows)).weighted_frauds(known.champion)["weight"].max() == 1


def test_a_plan_waits_longer_for_a_smaller_gain_and_risks_more_at_a_larger_share():
    rows = split(traffic().with_columns(propensity=0.2), {99: 0})
    known = Period.of(evidence(rows))
    plan = plan_ramp(
        known, known.evidence.models[1], (0.05, 0.25, 0.5), Ramp(field="arm", max_approval_loss=0.05), Review(), COSTS
    )
    waits = [days or 999 for days in plan.days_by_gain.values()]
    assert waits == sorted(waits, reverse=True)
    assert waits[0] > waits[-1] >= 28
    assert plan.gain_is_predicted
    assert covers(plan.prediction.fraud_rate_difference, more_fraud_through(rows))
    assert plan.steps[0].at_risk / plan.steps[0].days == pytest.approx(plan.steps[2].at_risk / plan.steps[2].days / 10)
    assert str(position("v2", "card-1")) in render_plan(plan, "text", START)


def test_models_that_take_turns_by_the_day_are_no_random_split():
    assert judged(split(traffic(6), {day: day % 2 for day in range(6)})).comparisons["v2"].advice.decision == "invalid"


def test_unknown_outcomes_never_make_the_next_step_safe():
    rows = split(young(7), 0.25).with_columns(status=pl.lit("?"))
    assert not judged(rows).comparisons["v2"].advice.next_step_safe


def test_a_canary_of_a_fifth_of_a_percent_is_watched():
    rows = with_status(split(young(1, 100_000), 0.002), IN_ARM & (CHANCE < 0.4), "declined")
    assert judged(rows).comparisons["v2"].advice.decision == "roll_back"


def test_a_challenger_that_scores_only_its_own_arm_has_not_failed_on_the_other():
    rows = split(traffic(), 0.25).with_columns(v2=pl.when(IN_ARM).then("v2"))
    assert judged(rows).comparisons["v2"].advice.decision == "advance"
    period = Period.of(evidence(rows))
    assert Pairing.over(period, *period.evidence.models).failure_days == {}


def test_the_proving_grounds_intervals_hold_its_truth_and_a_doubling_of_declines_is_rolled_back():
    plan = RampPlan(world=Plan(gaps=(0.1,), payments=4000, fpr=0.01, days=40))
    simulated = RampWorld(plan, 1)
    effects = simulated.look(39)[1]
    assert all(covers(getattr(effects, name), truth) for name, truth in simulated.truth(39).items())
    broken = RampPlan(world=Plan(gaps=(0.0,), days=2, history=0), steps={1: 0.25}, doubles_declines_at=1)
    assert RampWorld(broken, 1).look(1)[0].decision == "roll_back"


def test_the_demo_splits_by_the_documented_hash_and_each_arm_acts_by_its_own_model():
    simulated = World(last_day=date(2026, 3, 20), days=20, per_day=300, seed=0, holdout=0, ramp_days=16)
    rows = play(simulated).truth
    late = rows.filter(pl.col("timestamp").dt.date() >= max(simulated.ramp_shares))
    assert [arm == "challenger" for arm in late["arm"]] == [position("challenger", c) < 5000 for c in late["card_id"]]
    for name in ("prod", "challenger"):
        arm = rows.filter(pl.col("decision") != "do_not_honour", arm=name)
        assert ((arm["decision"] == "declined") == (arm[f"{name}_action"] == "decline")).all()
