import dataclasses
from datetime import date, timedelta

import polars as pl
import pytest

from shadow.simulation import policy
from shadow.simulation.production import play
from shadow.simulation.traffic import simulate
from shadow.simulation.world import World

WORLD = World(last_day=date(2026, 6, 28), days=140, per_day=2000, seed=7, creep_days=14)
FRAUD, TIME = pl.col("is_fraud"), pl.col("timestamp")
CREEPING = TIME.ge(WORLD.end - timedelta(WORLD.creep_days))


def with_flags(scenario):
    flags = {"champion": pl.col("prod_action") != "approve", "challenger": pl.col("challenger_action") != "approve"}
    return scenario.truth.with_columns(**flags)


@pytest.fixture(scope="module")
def scenario():
    return play(WORLD)


@pytest.fixture(scope="module")
def payments(scenario):
    return with_flags(scenario)


def test_the_seed_decides_everything():
    small = dataclasses.replace(WORLD, days=3)
    assert simulate(small).equals(simulate(small))
    assert not simulate(small).equals(simulate(dataclasses.replace(small, seed=8)))


def test_payments_fill_the_days_in_order_with_a_weekly_and_a_daily_rhythm(payments):
    times = payments["timestamp"]
    assert times.is_sorted()
    assert payments["transaction_id"].is_unique().all()
    assert (times.min().date(), times.max().date()) == (WORLD.first_day, WORLD.last_day)
    assert payments.height == pytest.approx(WORLD.days * WORLD.per_day, rel=0.02)
    assert (times.dt.weekday() == 6).sum() > 1.3 * (times.dt.weekday() == 7).sum()
    assert (times.dt.hour() == 18).sum() > 10 * (times.dt.hour() == 3).sum()


def test_fraud_is_rare_and_comes_in_runs_on_a_card(payments):
    assert payments["is_fraud"].mean() == pytest.approx(WORLD.fraud_rate, rel=0.15)
    assert 2 < payments.filter(FRAUD).group_by("card_id").len()["len"].mean() < 2.6


def test_production_acts_as_the_champion_says_but_for_the_holdout_and_the_issuer(scenario):
    def approved(action, *conditions):
        return (scenario.judged.filter(*conditions, prod_action=action)["decision"] == "approved").mean()

    assert approved("approve") == 1
    assert approved("decline") == pytest.approx(WORLD.holdout, abs=0.02)
    assert approved("challenge", FRAUD) == pytest.approx(1 - policy.CHALLENGE_STOPS_FRAUD, abs=0.05)
    assert approved("challenge", ~FRAUD) == pytest.approx(1 - policy.CHALLENGE_STOPS_GOOD, abs=0.02)
    assert 1 - scenario.judged.height / scenario.truth.height == pytest.approx(WORLD.issuer_declines, rel=0.1)
    chances = scenario.truth.select("prod_action", "approval_probability").unique()
    assert dict(chances.rows()) == {"approve": 1, "challenge": 1, "decline": WORLD.holdout}


def test_a_rule_declines_low_scores_and_the_champion_is_retrained_once(payments):
    assert set(payments.filter(pl.col("distance_km") > 800, pl.col("prod_score") < 0.08)["prod_action"]) == {"decline"}
    first_days = payments.group_by("prod_version").agg(TIME.min().dt.date())
    assert dict(first_days.rows()) == {"v1": WORLD.first_day, "v2": WORLD.retrained_on}


def test_only_approved_payments_are_charged_back_all_frauds_by_maturity_and_none_in_the_future(scenario, payments):
    joined = payments.join(scenario.chargebacks, on="transaction_id", how="left")
    reported = pl.col("reported_at").is_not_null()
    kinds = joined.filter(reported).select(FRAUD, pl.col("reason_code").is_in(["10.4", "4837"]), "decision")
    assert set(kinds.rows()) == {(True, True, "approved"), (False, False, "approved")}
    assert joined["reported_at"].max() < WORLD.end
    mature = joined.filter(FRAUD, TIME.lt(WORLD.end - timedelta(WORLD.maturity_days)), decision="approved")
    delay = (mature["reported_at"] - mature["timestamp"]).dt.total_days(fractional=True)
    assert delay.null_count() == 0
    assert delay.mean() == pytest.approx(WORLD.mean_delay_days, abs=4)


def test_the_challenger_catches_more_fraud_with_fewer_false_positives(payments):
    before = payments.filter(~CREEPING)
    frauds, good = before.filter(FRAUD), before.filter(~FRAUD)
    assert frauds["challenger"].mean() > frauds["champion"].mean() + 0.1 > 0.6
    assert good["challenger"].mean() < good["champion"].mean()


def test_the_creep_lifts_the_champions_false_positives_in_one_channel_and_changes_nothing_else(payments):
    calm = with_flags(play(dataclasses.replace(WORLD, creep_days=0)))
    champion, challenger = calm["champion"].to_numpy(), calm["challenger"].to_numpy()
    hit = payments.select(CREEPING & ~FRAUD & (pl.col("channel") == WORLD.creep_channel)).to_series()
    assert payments["champion"].filter(hit).sum() > 4 * champion[hit].sum() > 0
    assert (payments["champion"].to_numpy() == champion)[~hit].all()
    assert (payments["challenger"].to_numpy() == challenger).all()
