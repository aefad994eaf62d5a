from dataclasses import replace

import polars as pl
import pytest

from shadow.analysis.metrics.latency import Latency
from shadow.config.review import Costs, Review
from tests.support.worlds import BETTER, CHALLENGER, CHAMPION, CUT, EQUAL, WORSE, comparison, evidence_of, on, payments

OURS, THEIRS = pl.col("score:champion") >= CUT, pl.col("score:challenger") >= CUT


@pytest.mark.parametrize("days", [40, 80], ids=["new install", "with a delay curve"])
@pytest.mark.parametrize("production", [{}, {"approved": 0.5}, {"approved": 0, "reviews": (0.3, 0.8)}])
def test_only_a_better_challenger_is_promoted(days, production):
    worse, equal, better = (
        comparison(evidence_of(payments(3, days, skill, **production))).verdict.outcome for skill in (1.6, EQUAL, 3.2)
    )
    assert (worse, equal, better) == ("keep", "not_yet", "promote")


def test_declines_without_a_holdout_give_bounds_and_the_break_even_rate():
    rows = payments(days=30, skill=WORSE, approved=0)
    result = comparison(evidence_of(rows, today=200))
    verdict, theirs = result.verdict, pl.col("score:challenger") >= result.equal_volume.threshold
    only_ours, only_theirs = rows.filter(OURS, ~theirs), rows.filter(~OURS, theirs)
    assert verdict.outcome == "unknowable" and "shadow review" in verdict.next_step
    assert verdict.break_even == pytest.approx(only_theirs["fraud"].sum() / only_ours.height)
    true = (only_theirs["fraud"].sum() - only_ours["fraud"].sum()) / rows["fraud"].sum()
    assert verdict.recall_difference.low < true < verdict.recall_difference.high


def test_declines_that_the_settings_do_not_state_withhold_the_verdict():
    rows = payments(skill=WORSE, approved=0).with_columns(declined=False, propensity=1.0)
    verdict = comparison(evidence_of(rows)).verdict
    assert (verdict.outcome, verdict.next_step) == ("unknowable", "Say under [declines] who declines.")


def test_days_whose_declines_nobody_reviewed_are_left_out():
    unreviewed = payments(1, skill=3.2, approved=0).filter(pl.col("day") < on(45))
    reviewed = payments(1, skill=3.2, approved=0, reviews=(0.3, 0.8)).filter(pl.col("day") >= on(45))
    result = comparison(evidence_of(pl.concat([unreviewed, reviewed]), today=200))
    assert result.verdict.outcome == "promote"
    assert result.at_equal_volume.judged["champion"]["scored"].value == reviewed.height


@pytest.mark.parametrize("model", ["champion", "challenger"])
def test_a_score_that_points_the_wrong_way_is_named_in_place_of_a_verdict(model):
    verdict = comparison(evidence_of(payments(days=40).with_columns(-pl.col(f"score:{model}")))).verdict
    assert verdict.outcome == "unknowable"
    assert f"higher_is_riskier = false under [models.{model}]" in verdict.next_step
    assert [check.name for check in verdict.failed_checks] == ["direction"]


@pytest.fixture(scope="module")
def better():
    return evidence_of(payments(days=40, skill=BETTER), today=200)


def test_a_verdict_waits_for_28_days_and_says_how_long(better):
    verdict = comparison(replace(better, digests=better.digests[:20])).verdict
    assert (verdict.outcome, verdict.days_left) == ("not_yet", 8)


def test_days_that_the_challenger_was_trained_on_are_left_out(better):
    result = comparison(replace(better, models=[CHAMPION, replace(CHALLENGER, trained_through=on(29))]))
    assert (result.first, result.verdict.outcome) == (on(30), "not_yet")


@pytest.mark.parametrize(
    ("review", "status", "outcome"),
    [
        ({"gates": {"min_recall": 0.8}}, "pass", "promote"),
        ({"gates": {"min_precision": 0.9}}, "fail", "keep"),
        ({"gates": {"max_fpr": 0.001}}, "fail", "keep"),
        ({"gates": {"min_coverage": 0.99}}, "pass", "promote"),
        ({"gates": {"max_latency_ms": 5}}, "fail", "keep"),
        ({"gates": {"max_segment_loss": 0.05}}, "pass", "promote"),
        ({"daily_capacity": 10}, "fail", "keep"),
    ],
)
def test_each_gate_passes_or_fails(better, review, status, outcome):
    timed = replace(better, latencies={"challenger": Latency(500, False, 1, 4, 9, None)})
    verdict = comparison(timed, Review(**review)).verdict
    assert ([gate.status for gate in verdict.gates], verdict.outcome) == ([status], outcome)


def test_a_gate_that_cannot_be_tried_holds_the_promotion_back(better):
    verdict = comparison(better, Review(gates={"max_latency_ms": 5})).verdict
    assert (verdict.gates[0].status, verdict.outcome) == ("open", "not_yet")


def test_a_badly_worse_segment_fails_its_gate():
    wallet = pl.when("fraud", OURS, ~THEIRS).then(pl.lit("wallet")).otherwise("segment:channel")
    evidence = evidence_of(payments(days=40, skill=BETTER).with_columns(wallet.alias("segment:channel")), 200)
    [gate] = comparison(evidence, Review(gates={"max_segment_loss": 0.05})).verdict.gates
    assert (gate.status, gate.where) == ("fail", "channel wallet")


def test_cost_can_choose_the_other_model():
    rows = payments(days=40, skill=BETTER).with_columns(amount=pl.when(OURS, ~THEIRS).then(3000.0).otherwise(20.0))
    evidence, costs = evidence_of(rows, today=200), Costs(false_positive=5)
    by_count, by_cost = (comparison(evidence, Review(metric=metric), costs).verdict for metric in ("recall", "cost"))
    assert (by_count.outcome, by_cost.outcome) == ("promote", "keep")
    assert by_cost.cost_saving.high < 0
