from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from scipy.stats import beta

from harness.proving_ground import hazards
from harness.proving_ground.stored import Stored
from harness.proving_ground.world import ISSUER, Plan, World
from shadow.analysis.metrics import definitions
from shadow.analysis.metrics.definitions import Format, Metric
from shadow.analysis.metrics.intervals import Estimates
from shadow.analysis.metrics.tally import Tally
from shadow.analysis.period import Period
from shadow.analysis.thresholds.explorer import Explorer
from shadow.config.fields import Declines
from shadow.config.review import Costs
from shadow.domain.label import Maturity
from shadow.domain.outcome import OutcomeWords
from shadow.domain.policy import Action
from tests.support.worlds import CHALLENGER, MATURITY, START, evidence_of, figures, on, payments, truth, week

COSTS = Costs(missed_fraud_fee=25, false_positive=15)


def holds(figure, value):
    return figure.basis == "estimated" and figure.low <= value <= figure.high


@pytest.mark.parametrize(
    "production", [{}, {"analysts": 0.6}, {"approved": 0.3}, {"approved": 0, "reviews": (0.1, 0.6)}]
)
def test_a_young_week_is_estimated_without_bias_and_within_its_intervals(production):
    errors = []
    for seed in range(4):
        rows = payments(seed, **production)
        period = week(evidence_of(rows), 10)
        estimates, true = figures(period), truth(rows, period)
        assert holds(estimates["precision"], true["precision"]) and holds(estimates["recall"], true["recall"])
        errors.append([estimates[name].value - true[name] for name in ("precision", "recall")])
    assert np.abs(np.mean(errors, axis=0)).max() < 0.06


def test_uneven_review_samples_leave_mature_precision_unbiased():
    rows = payments(days=60, approved=0, reviews=(0.1, 0.9))
    period = Period.of(evidence_of(rows, today=200))
    assert figures(period)["precision"].value == pytest.approx(truth(rows, period)["precision"], abs=0.04)


def test_the_worked_example_of_the_methods():
    """A mature day on which a 25% holdout lets 3 of the flagged frauds through, and 4 frauds are not flagged."""
    rows = payments(days=1, cards=0).head(100).with_columns(n=pl.int_range(100))
    n = pl.col("n")
    rows = rows.with_columns(
        pl.when(n < 40).then(2.0).otherwise(0.0).alias("score:champion"),
        production=(3 * (n < 40)).cast(pl.Int8),
        propensity=pl.when(n < 40).then(0.25).otherwise(1.0),
        declined=n.is_between(10, 39),
        fraud=(n < 3) | n.is_between(40, 43),
    ).with_columns(reported=pl.when("fraud").then(5.0).otherwise(np.inf))
    estimates = figures(Period.of(evidence_of(rows.drop("n"), today=200)))
    assert [estimates[name].value for name in ("tp", "fn", "precision", "recall")] == [12, 4, 0.3, 0.75]
    half_in = figures(Period.of(evidence_of(rows.drop("n"), today=10, supplied_curve={10: 0.5})))
    assert [half_in[name].value for name in ("tp", "fn")] == pytest.approx([24, 8])


@pytest.mark.parametrize(("caught", "frauds"), [(0, 40), (28, 40), (700, 1000), (40, 40)])
def test_a_measured_share_has_jeffreys_interval_on_its_cards(caught, frauds):
    tally = Tally.of_final_labels(np.array([[1e5], [2e3]]), np.array([[frauds - caught], [caught]], float))
    recall = Estimates(tally, (Action.APPROVE, Action.DECLINE), None).figures(["recall"])[0]["recall"]
    low, high = beta.ppf([0.025, 0.975], caught / 4 + 0.5, (frauds - caught) / 4 + 0.5)
    assert (recall.low, recall.high) == pytest.approx(
        (low * (caught > 0), max(high, recall.value)), abs=0.08 * (high - low)
    )


def test_money_and_f1_have_intervals_whether_measured_or_estimated():
    evidence = evidence_of(payments())
    for ended, basis in ((10, "estimated"), (60, "measured")):
        estimates = figures(week(evidence, ended), costs=COSTS)
        for figure in (estimates[name] for name in ("cost", "amount_recall", "f1")):
            assert (
                figure.basis == basis
                and 0.5 * figure.value < figure.low < figure.value < figure.high < 2 * figure.value
            )


def test_a_new_metric_takes_one_definition(monkeypatch):
    monkeypatch.setitem(definitions.METRICS, "npv", Metric(Format("NPV", 2, True), lambda m: m.tn / (m.tn + m.fn)))
    rows = payments()
    period = week(evidence_of(rows), 10)
    unflagged = period.within(rows).filter(production=0)
    assert holds(figures(period)["npv"], 1 - unflagged["fraud"].mean())


def test_a_new_install_has_tight_fpr_bounds_a_recall_and_a_date():
    rows = payments(days=30)
    period = week(evidence := evidence_of(rows), 15)
    estimates = figures(period)
    assert estimates["precision"].basis == estimates["fpr"].basis == "unknown"
    assert estimates["fpr"].high < 1.1 * estimates["flagged"].value / estimates["scored"].value
    assert holds(estimates["recall"], truth(rows, period)["recall"])
    assert on(MATURITY) <= evidence.delays.complete_on <= on(MATURITY + 3)


def test_an_older_export_or_a_supplied_curve_gives_a_new_install_its_estimates():
    rows, old = payments(1, days=30), evidence_of(payments(2, days=130)).labelled
    export = old.select(pl.col("day", "reported_on") - timedelta(100)).filter(pl.col("day") < START)
    delays = (old["reported_on"] - old["day"]).dt.total_days()
    for supplied in ({"earlier_frauds": export}, {"supplied_curve": {n: (delays <= n).mean() for n in (4, 7, 14, 30)}}):
        period = week(evidence_of(rows, **supplied), 15)
        precision = figures(period)["precision"]
        assert precision.basis == "estimated"
        assert precision.value == pytest.approx(truth(rows, period)["precision"], abs=0.07)


def test_a_feed_that_has_stopped_gives_no_estimate_for_the_days_after_it():
    evidence = evidence_of(payments(), today=60)
    assert [figures(week(evidence, ended))["precision"].basis for ended in (0, 30)] == ["unknown", "estimated"]


def test_analysts_own_picks_alone_do_not_give_a_recall():
    evidence = evidence_of(payments(days=30, analysts=0.9))
    evidence = replace(evidence, labelled=evidence.labelled.filter(channel="review"))
    assert figures(week(evidence, 15))["recall"].basis == "unknown"


def test_slower_reports_show_in_the_history_and_widen_the_intervals():
    steady, slowed = (evidence_of(payments(days=130, cards=60, slower_from=day)).history for day in (None, 95))
    assert (steady.widened, slowed.widened) == (False, True)
    assert sum(not estimate.held for estimate in slowed.estimates) >= 2
    assert slowed.estimates[0].labelled_then < slowed.estimates[0].labelled_now


def test_an_attack_at_the_end_of_a_long_window_is_not_averaged_away():
    attack = payments(1, cards=90).filter("fraud", pl.col("day") >= on(66))
    rows = pl.concat([payments(), attack.with_columns(pl.col("id") + "a", pl.col("card") + 10**5)])
    period = Period.of(evidence_of(rows)).between(on(40))
    estimates = figures(period)
    assert estimates["tp"].value + estimates["fn"].value == pytest.approx(truth(rows, period)["frauds"], rel=0.15)


def test_a_dispute_that_is_not_understood_never_ages():
    evidence = evidence_of(payments(days=5), today=200)
    disputed = replace(evidence, labelled=evidence.labelled.with_columns(fraud=pl.lit(None, pl.Boolean)))
    period = Period.of(disputed)
    assert period.cells().filter(state="pending")["transactions"].sum() == evidence.labelled.height
    assert figures(period)["precision"].basis == "unknown"


def test_payments_age_by_the_sources_that_cover_them():
    rows = payments(days=10)
    web_only = Maturity(MATURITY, field="channel", parts={"web": Maturity(MATURITY, on(200))})
    is_web = pl.col("segment:channel") == "web"
    evidence = evidence_of(
        rows.with_columns(reported=pl.when(is_web).then("reported").otherwise(np.inf)), 200, maturity=web_only
    )
    cells = Period.of(evidence).cells(field="channel")
    assert cells.filter(state="pending")["transactions"].sum() == rows.filter(~is_web).height
    assert set(cells.filter(value="web")["state"]) == {"fraud", "legitimate"}
    assert figures(Period.of(evidence))["precision"].basis == "unknown"


def test_payments_stopped_elsewhere_are_left_out_and_unknown_outcomes_are_never_approved():
    rows = payments(days=10).with_columns(
        declined=pl.lit(None, pl.Boolean),
        decision=pl.Series(["Captured", "issuer"]).gather(np.arange(len(payments(days=10))) % 10 // 9),
    )
    rows = rows.with_columns(reported=pl.when(decision="issuer").then(np.inf).otherwise("reported"))
    unlisted, listed = (
        Period.of(
            evidence_of(rows, 200, outcome_words=OutcomeWords.of(Declines(by="field", field="f", elsewhere=words)))
        )
        for words in ((), ("ISSUER",))
    )
    assert unlisted.cells().filter(state="unobservable")["transactions"].sum() == rows.filter(decision="issuer").height
    assert figures(unlisted)["precision"].basis == "unknown"
    precision = figures(listed, CHALLENGER)["precision"]
    assert (precision.basis, precision.value) == (
        "measured",
        truth(rows.filter(decision="Captured"), listed, CHALLENGER)["precision"],
    )


def test_currencies_are_added_only_at_the_rates_given():
    rows = payments(days=7)
    mixed = rows.with_columns(currency=pl.when(pl.col("card") % 2 == 0).then(pl.lit("JPY")).otherwise("currency"))
    costs = Costs(currency="eur", rates={"jpy": 0.01})
    assert figures(week(evidence_of(mixed, 200)), costs=costs)["cost"].basis == "unknown"
    missed = rows.filter("fraud", production=0)
    expected = (missed["amount"] * (missed["card"] % 2 * 0.99 + 0.01)).sum()
    assert figures(week(evidence_of(mixed, 200, exchange=costs)), costs=costs)["cost"].value == pytest.approx(expected)


@pytest.mark.parametrize("issuer_comes_first", [False, True])
def test_declined_frauds_that_the_issuer_would_have_stopped_are_not_good_customers(issuer_comes_first):
    world = World(Plan(hazards=(hazards.declines(0.2), hazards.issuer_declines(issuer_comes_first)), gaps=(0.0,)), 3)
    stored, rows = Stored(world), world.rows
    period = Period.of(stored.evidence(250))
    flags = (world.action > 0) & world.is_stored & (world.decision != ISSUER) & ~(world.issuer_refuses & rows.fraud)
    found, swept = figures(period, stored.models[0]), Explorer(period, stored.models[0]).sweep
    assert found["fp"].value == pytest.approx((flags & ~rows.fraud).sum(), rel=0.06)
    assert found["precision"].value == pytest.approx(rows.fraud[flags].mean(), abs=0.025)
    on_the_curve = swept.confusion(np.array([swept.nearest(world.cuts[0])]), None)
    assert on_the_curve.good[1].item() == pytest.approx(found["fp"].value, rel=0.01)
