from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from shadow.analysis.metrics.scorecard import Scorecard
from shadow.analysis.period import Period
from shadow.config.review import Actions, Costs
from shadow.domain.label import Maturity
from shadow.domain.model import Model
from shadow.domain.outcome import OutcomeWords
from shadow.domain.policy import Action, Policy, Rule
from tests.support.worlds import CHAMPION, CUT, EQUAL, WORSE, comparison, evidence_of, figures, on, payments

BAND = 1.0
COSTS = Costs(missed_fraud_fee=25, false_positive=5, lost_margin=0.1)


def banded(name):
    rules = Rule(f"score >= {CUT}", Action.DECLINE), Rule(f"score >= {BAND}", Action.CHALLENGE)
    return Model(name, name == "champion", Policy(None, rules=rules, model=name))


MODELS = banded("champion"), banded("challenger")


def challenge(stops_fraud):
    return Actions(challenge={"stops_fraud": stops_fraud, "stops_good": 0.1, "cost": 0.5})


def world(skill=EQUAL, stated=0.75):
    """A fifth of the champion's declines is held out, and its challenges stop 75% of fraud and 10% of the rest."""
    rows, score = payments(5, 40, skill, approved=0.2), pl.col("score:champion")
    in_band, lot = score.is_between(BAND, CUT, "left"), pl.lit(np.random.default_rng(1).random(rows.height))
    stopped = in_band & (lot < pl.when("fraud").then(0.75).otherwise(0.1))
    fired = {
        model.policy.fired: pl.when(scores >= CUT).then(1).when(scores >= BAND).then(2).otherwise(0).cast(pl.Int16)
        for model in MODELS
        for scores in [pl.col(f"score:{model.name}")]
    }
    rows = rows.with_columns(
        declined=pl.col("declined") | stopped,
        reported=pl.when(stopped).then(np.inf).otherwise("reported"),
        production=pl.when(in_band).then(Action.CHALLENGE.value).otherwise("production").cast(pl.Int8),
        **fired,
    )
    actions = challenge(stated)
    return rows, evidence_of(rows, 200, MODELS, actions=actions), COSTS.with_actions(actions)


def true_cost(rows, name):
    score, amount = pl.col(f"score:{name}"), pl.col("amount")
    in_band = score.is_between(BAND, CUT, "left")
    stopped = pl.when(in_band).then(pl.when("fraud").then(0.75).otherwise(0.1)).otherwise(score >= CUT)
    loss = pl.when("fraud").then((amount + 25) * (1 - stopped)).otherwise((5 + 0.1 * amount) * stopped)
    return rows.select((loss + 0.5 * in_band).sum()).item()


def test_the_frauds_that_pass_a_challenge_stand_for_those_that_it_stops():
    rows, evidence, costs = world()
    found = figures(Period.of(evidence), MODELS[0], costs)
    assert found["tp"].value == pytest.approx(rows.filter("fraud", pl.col("production") > 0).height, rel=0.1)
    assert found["cost"].low < true_cost(rows, "champion") < found["cost"].high < 1.3 * found["cost"].low


@pytest.mark.parametrize(("skill", "outcome"), [(1.4, "keep"), (EQUAL, "not_yet"), (3.4, "promote")])
def test_bands_are_judged_by_cost_as_they_stand(skill, outcome):
    rows, evidence, costs = world(skill)
    result = comparison(evidence, costs=costs)
    saving, true = result.verdict.monthly_saving, (true_cost(rows, "champion") - true_cost(rows, "challenger")) * 0.75
    assert (result.verdict.outcome, result.equal_volume) == (outcome, None)
    assert saving.low < true < saving.high
    ours, theirs = (each["approval_rate"].value for each in by_model(evidence, costs))
    assert result.approval_rate_difference.value == pytest.approx(theirs - ours, abs=0.002)


def by_model(evidence, costs):
    period = Period.of(evidence)
    return [Scorecard.of(period, model).figures([period], costs, ["approval_rate"])[0] for model in MODELS]


def test_a_range_widens_the_figures_to_both_of_its_ends():
    def cost_and_recall(stated):
        _, evidence, costs = world(WORSE, stated)
        # Either end alone is a wrong setting, which this check would notice.
        evidence = replace(evidence, waived_checks=["jump"])
        found = figures(Period.of(evidence), MODELS[1], costs)
        return found["cost"], found["recall"], comparison(evidence, costs=costs).verdict.monthly_saving

    for least, ranged, most in zip(*map(cost_and_recall, (0.6, (0.6, 0.85), 0.85)), strict=True):
        assert ranged.low < min(least.value, most.value) < max(least.value, most.value) < ranged.high
        assert ranged.high - ranged.low > least.high - least.low


@pytest.mark.parametrize(("costs", "cause"), [(None, "No costs"), (COSTS, "[actions.challenge]")])
def test_an_action_that_is_not_described_has_no_cost_and_gives_no_verdict(costs, cause):
    evidence = replace(world(3.4)[1], actions=Actions())
    verdict = comparison(evidence, costs=costs).verdict
    assert verdict.outcome == "unknowable" and cause in verdict.reason
    assert (
        verdict.monthly_saving.value is None and cause in figures(Period.of(evidence), MODELS[0], costs)["cost"].reason
    )


def test_labels_that_are_known_for_failed_challenges_stand_for_no_others():
    rows, _, costs = world(3.4)
    rows = rows.with_columns(final=True, reported=pl.when("fraud").then(0.0).otherwise(np.inf))
    words = OutcomeWords(labels_known=True)
    evidence = evidence_of(rows, 200, MODELS, actions=costs.actions, outcome_words=words)
    true = (true_cost(rows, "champion") - true_cost(rows, "challenger")) * 0.75
    assert comparison(evidence, costs=costs).verdict.monthly_saving.value == pytest.approx(true)


def test_the_saving_of_a_sampled_challenger_is_that_of_all_the_traffic():
    rows, _, costs = world(3.4)
    sample = rows.with_columns(pl.when(pl.col("card") % 3 == 0).then("score:challenger"))
    saving = comparison(evidence_of(sample, 200, MODELS, actions=costs.actions), costs=costs).verdict.monthly_saving
    assert 0 < saving.low < (true_cost(rows, "champion") - true_cost(rows, "challenger")) * 0.75 < saving.high


@pytest.mark.parametrize(
    ("cut", "times_break_even", "outcome"),
    [(1.0, 1, "not_yet"), (2.5, 1, "not_yet"), (1.0, 0.05, "promote"), (1.0, 10, "keep")],
)
def test_fraud_that_a_new_install_cannot_count_yet_does_not_tip_the_cost(cut, times_break_even, outcome):
    """Three chargebacks in five take over 45 days, so a delay curve of 40 days knows nothing of them."""
    rows, score = payments(5, 40, cards=150), pl.col("score:champion")
    slow = pl.col("reported") + 45 * (pl.col("card") % 5 < 3)
    policy = Policy(None, rules=(Rule(f"score >= {cut}", Action.DECLINE),), model="challenger")
    fired = (score >= cut).cast(pl.Int16).alias(policy.fired)
    rows = rows.with_columns(score.alias("score:challenger"), fired, reported=slow)
    disputed = rows.filter((score >= cut) != (score >= CUT))["fraud"]
    costs = Costs(missed_fraud_cost=100, false_positive=times_break_even * 100 * disputed.sum() / (~disputed).sum())
    models = CHAMPION, Model("challenger", False, policy)
    evidence = evidence_of(rows, 39, models, maturity=Maturity(120, on(39)))
    assert comparison(evidence, costs=costs).verdict.outcome == outcome
