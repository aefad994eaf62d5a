from dataclasses import replace
from datetime import timedelta
from itertools import combinations_with_replacement, product

import numpy as np
import polars as pl
import pytest

from shadow.analysis.period import Period
from shadow.analysis.report.thresholds import build_thresholds
from shadow.analysis.thresholds import study
from shadow.analysis.thresholds.best_bands import best_bands
from shadow.analysis.thresholds.cheapest import ORDERS, cheapest, frontier
from shadow.analysis.thresholds.explorer import Explorer
from shadow.analysis.thresholds.options import Target
from shadow.analysis.thresholds.points import curve
from shadow.analysis.thresholds.request import ThresholdRequest
from shadow.config.fields import Transactions
from shadow.config.review import Actions, Costs, Review
from shadow.domain.policy import Action, Policy
from shadow.domain.window import Window
from tests.support.thresholds import START, A, option, period, traffic
from tests.support.worlds import CHALLENGER, CHAMPION, CUT, evidence_of, payments

CHALLENGE = {"stops_fraud": 0.6, "stops_good": 0.1, "cost": 0.5}
REVIEW = {"stops_fraud": 0.95, "stops_good": 0.02, "cost": 12}
MARGIN = Costs(missed_fraud_fee=25, false_positive=5, lost_margin=0.3)
COSTS = MARGIN.with_actions(Actions(challenge=CHALLENGE, review=REVIEW))


def search(window, model=A, costs=COSTS, capacity=None, segments=()):
    return best_bands(window, model, costs, capacity, segments, Transactions())


def layouts(levels, banned=()):
    for order, cuts in product(ORDERS, combinations_with_replacement(range(levels + 1), 3)):
        actions = np.array(order)[np.searchsorted(cuts, np.arange(levels), "right")]
        if not np.isin(actions, banned).any():
            yield actions


def row_costs(rows):
    """By action and row."""
    fraud, amount = rows["fraud"].to_numpy(), rows["amount"].to_numpy()
    effects = (0, 0, 0), CHALLENGE.values(), REVIEW.values(), (1, 1, 0)
    return np.array([np.where(fraud, (amount + 25) * (1 - f), (5 + 0.3 * amount) * g) + c for f, g, c in effects])


def decided(rows, rules, model="a"):
    matches = (pl.when(pl.sql_expr(rule.when)).then(rule.action.value) for rule in rules)
    named = rows.with_columns(score=f"score:{model}", shop=pl.col("^segment:.*$"))
    return named.select(pl.coalesce(*matches, 0)).to_series().to_numpy()


def total(rows, actions):
    return row_costs(rows)[actions, np.arange(rows.height)].sum()


@pytest.mark.parametrize("seed", range(0, 12, 2))
def test_groups_share_a_capacity_as_well_as_trying_everything(seed):
    random = np.random.default_rng(seed)
    costs, sizes, most = random.uniform(0, 9, (2, 4, 4)), random.integers(1, 9, (2, 4)).astype(float), seed + 2
    costs[:, Action.REVIEW] /= 4

    def outcome(chosen):
        reviews = sum(size[actions == Action.REVIEW].sum() for size, actions in zip(sizes, chosen, strict=True))
        cost = sum(each[actions, range(4)].sum() for each, actions in zip(costs, chosen, strict=True))
        return cost if reviews <= most else np.inf

    chosen = cheapest([frontier(*group, most) for group in zip(costs, sizes, strict=True)], most)
    assert outcome(chosen) == pytest.approx(min(map(outcome, product(layouts(4), repeat=2))))


@pytest.mark.parametrize(
    ("capacity", "actions"),
    [(None, {}), (60, {}), (0, {}), (60, {"challenge": None}), (60, {"review": None})],
)
def test_the_cuts_are_the_cheapest_of_the_earlier_days_and_the_figures_are_of_the_later(capacity, actions):
    rows = traffic().with_columns((pl.col("score:a") * 2).round() / 2)
    costs = COSTS.with_actions(COSTS.actions.model_copy(update=actions))
    (plan,) = search(period(rows), costs=costs, capacity=capacity).plans
    earlier, later = (rows.filter((pl.col("day") == START + timedelta(2)) == last) for last in (False, True))
    scores, level = np.unique(earlier["score:a"], return_inverse=True)
    prices, most = row_costs(earlier), np.inf if capacity is None else 2 * capacity
    tried = (each[level] for each in layouts(len(scores), [Action[name.upper()] for name in actions]))
    least = min(prices[each, np.arange(len(each))].sum() for each in tried if (each == Action.REVIEW).sum() <= most)
    assert total(earlier, decided(earlier, plan.rules)) == pytest.approx(least)

    chosen, live = decided(later, plan.rules), 3 * (later["score:a"] >= 2).to_numpy()
    assert list(plan.actions.values()) == np.bincount(chosen, minlength=4).tolist()
    assert plan.peak_reviews == plan.actions["review"]
    assert plan.figures["cost"].value == pytest.approx(total(later, chosen))
    assert plan.figures["saving"].value == pytest.approx(total(later, live) - total(later, chosen))


def test_only_values_with_enough_fraud_get_cuts_of_their_own_and_all_share_the_capacity():
    rows = traffic(size=9000)
    earlier = rows.filter(pl.col("day") < START + timedelta(2))
    common, by_shop = search(period(rows), capacity=50, segments=["shop"]).plans
    frauds = dict(earlier.group_by("segment:shop").agg(pl.col("fraud").sum()).iter_rows())
    assert by_shop.values and min(frauds[value] for value in by_shop.values) >= 50
    before, after = (decided(earlier, plan.rules) for plan in (common, by_shop))
    assert 0 < (after == Action.REVIEW).sum() <= 100 and total(earlier, after) < total(earlier, before)
    small = ~earlier["segment:shop"].is_in(by_shop.values).to_numpy()
    assert (before == after)[small].all()


def test_declines_without_a_holdout_stay_declined_and_another_model_is_not_guessed_at():
    rows = payments(days=12, approved=0.0)
    window = Period.of(evidence_of(rows, 200))
    bands, later = search(window, CHAMPION, capacity=30), rows.filter(pl.col("day") >= window.days[8])
    (plan,) = bands.plans
    chosen, live = decided(later, plan.rules, "champion"), 3 * (later["score:champion"] >= CUT).to_numpy()
    assert bands.kept_decline == CUT and (chosen[live > 0] == Action.DECLINE).all()
    assert "declined" in plan.figures["cost"].reason
    assert plan.figures["saving"].value == pytest.approx(total(later, live) - total(later, chosen))
    other = search(window, CHALLENGER)
    assert not other.plans and "declined" in other.reason


def test_a_holdout_frees_the_decline_cut():
    rows = payments(days=30, approved=0.3)
    window = Period.of(evidence_of(rows, 200))
    bands, later = search(window, CHAMPION, capacity=30), rows.filter(pl.col("day") >= window.days[20])
    cost = bands.plans[0].figures["cost"]
    assert bands.kept_decline is None and cost.basis == "estimated"
    assert cost.low < total(later, decided(later, bands.plans[0].rules, "champion")) < cost.high


def test_a_segment_that_a_rule_cannot_name_gets_a_note_and_no_bands():
    window, request = period(traffic().rename({"segment:shop": "segment:day"})), ThresholdRequest(segments=["day"])
    answer = build_thresholds(window, Window("file"), request, Review(), COSTS, Transactions())
    assert len(answer.best_bands["a"].plans) == 1 and 'No bands by "day"' in answer.notes[-1]


def test_where_no_action_pays_the_one_rule_approves():
    costs = Costs(missed_fraud_cost=0, false_positive=1).with_actions(COSTS.actions)
    (plan,) = search(period(traffic()), costs=costs).plans
    assert [rule.action for rule in plan.rules] == [Action.APPROVE] and plan.figures["cost"].value == 0


def test_without_labels_or_later_days_there_is_a_reason_and_no_rules():
    young = search(Period.of(evidence_of(payments(days=6), -1)), CHAMPION)
    assert not young.plans and "may still be charged back" in young.reason
    assert "two days" in search(period(traffic()).only([START])).reason


def test_the_least_cost_and_its_curve_count_the_lost_margin(monkeypatch):
    rows = traffic(decimals=2)

    def cost_at(threshold, rows=rows):
        return total(rows, 3 * (rows["score:a"] >= threshold).to_numpy())

    explorer, least = Explorer(period(rows), A), min(map(cost_at, rows["score:a"].unique()))
    assert option(explorer, Target("least_cost"), MARGIN).outcome.figures["cost"].value == pytest.approx(least)
    shop = study.study(period(rows), {"a": [Target("least_cost")]}, MARGIN, ["shop"])[1]
    monkeypatch.setattr(study, "READ_IN_FULL", 0)
    for points, part in (
        (curve(explorer.sweep, A.policy, [2.0], MARGIN), rows),
        (study.overview(period(rows), A, Review(), MARGIN).points, rows),
        (shop.models["a"].overview.points, rows.filter(pl.col("segment:shop") == shop.value)),
    ):
        assert [p.cost for p in points[1:]] == pytest.approx([cost_at(p.threshold, part) for p in points[1:]])


def test_the_explorer_starts_a_model_with_rules_at_a_short_threshold_that_flags_as_many():
    ruled = replace(
        CHALLENGER, policy=Policy.read("challenger", None, [{"when": "score >= 2", "action": "review"}], True)
    )
    rows = payments(days=5).with_columns((pl.col("score:challenger") >= 2).cast(pl.Int16).alias(ruled.policy.fired))
    start = Explorer(Period.of(evidence_of(rows, models=(CHAMPION, ruled))), ruled).first_threshold
    assert start == round(start, 4)
    assert (rows["score:challenger"] >= start).sum() == (rows["score:challenger"] >= 2).sum()
