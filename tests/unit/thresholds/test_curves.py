import tracemalloc
from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import spearmanr
from sklearn import metrics

from shadow.analysis.digest import AMOUNT_BAND, HOUR
from shadow.analysis.period import Period
from shadow.analysis.thresholds import explorer as exploring
from shadow.analysis.thresholds import study as studying
from shadow.analysis.thresholds.bands import calibration, lift
from shadow.analysis.thresholds.explorer import Explorer
from shadow.analysis.thresholds.options import Target
from shadow.analysis.thresholds.points import MOST_POINTS, curve
from shadow.analysis.thresholds.study import study
from shadow.config.review import Costs, Review
from tests.support.thresholds import (
    DAYS,
    FIXED,
    PRICES,
    START,
    A,
    brute_force,
    flat,
    option,
    outcome,
    period,
    traffic,
    worlds,
)


@settings(max_examples=40, deadline=None)
@given(worlds, st.sampled_from([0.0, 0.1, 0.3, 0.5, 0.75, 1.0]), st.sampled_from([PRICES, FIXED]))
def test_each_target_gets_the_threshold_that_trying_them_all_finds(world, limit, prices):
    rows = traffic(*world)
    sweep = Explorer(period(rows), A)
    every = [brute_force(rows, t, prices) for t in [*rows["score:a"].unique(), np.inf]]
    useful = [each for each in every if each["tp"]]

    def most_caught(each):
        return each["tp"], -each["flagged"]

    searches = {
        Target("min_precision", limit): ([e for e in useful if e["precision"] >= limit], most_caught),
        Target("min_recall", limit): ([e for e in useful if e["recall"] >= limit], lambda e: (e["precision"], e["tp"])),
        Target("max_fpr", limit / 5): ([e for e in useful if e["fpr"] <= limit / 5], most_caught),
        Target("max_fnr", limit): ([e for e in useful if e["fnr"] <= limit], lambda e: -e["flagged"]),
        Target("capacity", 20 * limit): (
            [e for e in every if 0 < e["flagged"] <= 20 * limit * DAYS],
            lambda e: e["flagged"],
        ),
        Target("least_cost"): (every, lambda e: (-e["cost"], -e["flagged"])),
    }
    for target, (allowed, merit) in searches.items():
        chosen = option(sweep, target, prices)
        if allowed:
            best = max(allowed, key=merit)
            assert flat(chosen.outcome, best) == pytest.approx(best), target
        else:
            assert (chosen.status, chosen.outcome) == ("unmet", None) and chosen.reason.startswith("No "), target


@settings(max_examples=25, deadline=None)
@given(worlds, st.floats(-6, 8))
def test_any_threshold_gives_what_counting_gives(world, threshold):
    rows, (factor, shift) = traffic(*world), world[3]
    expected = brute_force(rows, threshold * factor + shift)
    assert flat(outcome(Explorer(period(rows), A), expected["threshold"], PRICES), expected) == pytest.approx(expected)


@settings(max_examples=20, deadline=None)
@given(worlds, st.sampled_from([1, 20]))
def test_the_points_lie_on_scikit_learns_curves_and_are_few(world, times):
    rows = traffic(world[0], world[1] * times, *world[2:])
    live = rows["score:a"].quantile(0.95, "higher")
    nothing, *points = curve(Explorer(period(rows), A).sweep, A.policy, [live], PRICES)
    fpr, recall, thresholds = metrics.roc_curve(rows["fraud"], rows["score:a"], drop_intermediate=False)
    precision = metrics.precision_recall_curve(rows["fraud"], rows["score:a"])[0][::-1]
    at = [np.flatnonzero(thresholds >= point.threshold)[-1] for point in points]
    assert [point.recall for point in points] == pytest.approx(recall[at])
    assert [point.fpr for point in points] == pytest.approx(fpr[at])
    assert [p.precision for p in points if p.flagged] == pytest.approx(precision[[i for i in at if i]])
    assert (nothing.threshold, nothing.flagged, nothing.precision, points[-1].flagged_share) == (None, 0, None, 1)
    assert len(points) <= MOST_POINTS


def test_the_points_are_dense_where_the_team_operates():
    sweep = Explorer(period(traffic(size=30_000, decimals=9, rate=0.004)), A)
    flags = outcome(sweep, 2.7).flagged
    near = [point.flagged for point in curve(sweep.sweep, A.policy, [2.7]) if point.flagged <= 3 * flags]
    assert flags < 300 and flags in near and np.diff(near).max() <= flags / 20 + 1


def test_beyond_its_sliders_the_explorer_still_answers_the_very_threshold(monkeypatch):
    monkeypatch.setattr(exploring, "EXPLORED_FLAGS", 100)
    rows = traffic(size=9000, decimals=9)
    explorer = Explorer(period(rows), A)
    for asked in (-9.0, -1.0, 0.0, 1.0, 3.9):
        expected = brute_force(rows, asked)
        assert flat(outcome(explorer, asked, PRICES), expected) == pytest.approx(expected)


@settings(max_examples=15, deadline=None)
@given(worlds)
def test_deciles_share_tied_frauds_evenly(world):
    rows = traffic(*world).with_columns(share=pl.col("fraud").mean().over("score:a"))
    tenths = np.repeat(rows.sort("score:a", descending=True)["share"].to_numpy(), 10).reshape(10, -1).sum(axis=1)
    deciles = lift(Explorer(period(rows), A).sweep).deciles
    assert [each.lift for each in deciles] == pytest.approx(10 * tenths / tenths.sum())
    assert deciles[-1].gain == pytest.approx(1)


def test_calibration_compares_each_bands_scores_with_its_fraud_rate():
    rows = traffic().with_columns((pl.col("score:a") / 4).clip(0, 1).round(2))
    bands = calibration(Explorer(period(rows), A).sweep).bands
    assert sum(band.transactions for band in bands) == rows.height
    for band in bands:
        own = rows.filter(pl.col("score:a").is_between(band.low, band.high, "both" if band.high == 1 else "left"))
        assert (band.mean_score, band.fraud_rate) == pytest.approx((own["score:a"].mean(), own["fraud"].mean()))
    assert "not probabilities" in calibration(Explorer(period(traffic()), A).sweep).reason


def test_a_segment_is_studied_as_if_it_were_all_the_traffic():
    rows = traffic(decimals=1, rate=0.3)
    targets = {"a": [Target("live", 2.0), Target("min_precision", 0.8), Target("least_cost")], "b": []}
    studies = {
        (each.field, each.value): each for each in study(period(rows), targets, PRICES, ["shop", HOUR, AMOUNT_BAND])
    }
    largest = [value for field, value in studies if field == "shop"]
    assert largest[:2] == ["1", "2"] and largest[10:] == ["(other)"]
    assert [value for field, value in studies if field == HOUR] == [str(hour) for hour in range(24)]
    inside = {
        ("", ""): pl.lit(True),
        ("shop", "2"): pl.col("segment:shop") == "2",
        ("shop", "(other)"): ~pl.col("segment:shop").is_in(largest),
        (HOUR, "7"): pl.col("hour") == 7,
        (AMOUNT_BAND, "1000+"): pl.col("amount") >= 1000,
    }
    for key, condition in inside.items():
        own = rows.filter(condition)
        (alone,) = study(period(own), targets, PRICES)
        assert studies[key].transactions == own.height
        assert studies[key].models["a"].overview.options == alone.models["a"].overview.options
        assert studies[key].models["a"].lift == alone.models["a"].lift
        assert studies[key].correlations[0].spearman == pytest.approx(spearmanr(own["score:a"], own["score:b"])[0])


def test_the_segments_together_keep_to_a_capacity():
    _, *segments = study(period(traffic(decimals=9)), {"a": [Target("capacity", 100)]}, None, [AMOUNT_BAND])
    daily = sum(each.models["a"].overview.options[0].outcome.flagged_per_day for each in segments)
    assert 98 <= daily <= 100


@pytest.mark.parametrize(("decimals", "limit"), [(9, 30), (1, 30), (1, 400), (0, 75.5), (9, 1000), (9, 1e9)])
def test_a_peak_capacity_gives_the_lowest_threshold_that_every_day_keeps_to(decimals, limit):
    rows = traffic(decimals=decimals).filter((pl.col("day") != START) | (pl.col("hour") < 12))
    days = [day["score:a"].to_numpy() for day in rows.partition_by("day")]
    flags = {cut: sorted(int((day >= cut).sum()) for day in days) for cut in rows["score:a"].unique()}
    lowest = min(cut for cut, daily in flags.items() if daily[-1] <= limit)
    (whole,) = study(period(rows), {"a": [Target("peak_capacity", limit)]}, None)
    chosen = whole.models["a"].overview.options[0].outcome
    assert (chosen.threshold, chosen.daily_flags, chosen.peak_per_day) == (lowest, flags[lowest], flags[lowest][-1])


def test_a_sampled_models_capacity_is_that_of_all_the_traffic():
    window = period(traffic(decimals=9).with_columns(pl.when(pl.int_range(pl.len()) % 10 == 0).then("score:a")))
    found = option(window, Target("capacity", 100), model=replace(A, sample=0.1)).outcome
    assert (found.flagged, found.flagged_per_day) == (30, pytest.approx(100))
    peak = option(window, Target("peak_capacity", 100), model=replace(A, sample=0.1)).outcome.peak_per_day
    assert peak == pytest.approx(100)


def test_a_constant_model_has_no_rank_correlation_and_meets_no_capacity():
    rows = traffic().with_columns(pl.lit(0.0).alias("score:a"))
    (whole,) = study(period(rows), {"a": [Target("capacity", 5), Target("peak_capacity", 5)], "b": []}, None)
    assert whole.correlations[0].spearman is None
    assert whole.models["a"].overview.options[0].reason.endswith("flags 1,000 a day.")
    assert whole.models["a"].overview.options[1].reason.endswith("flags 1,000 on one day.")


def test_flagging_nothing_can_be_the_cheapest():
    rows = traffic().with_columns(-pl.col("score:a"))
    cheapest = option(
        Explorer(period(rows), A), Target("least_cost"), Costs(false_positive=100, missed_fraud_cost=1)
    ).outcome
    assert (cheapest.threshold, cheapest.flagged, cheapest.figures["cost"].value) == (None, 0, rows["fraud"].sum())


@pytest.mark.parametrize(
    ("capacity", "false_positive", "from_top_rows"), [(60, 400, True), (4000, 400, False), (60, 0.01, False)]
)
def test_an_overview_reads_past_the_top_rows_only_if_an_option_may_lie_there(
    monkeypatch, capacity, false_positive, from_top_rows
):
    window = period(traffic(size=30_000, rate=0.01))
    asked = A, Review(daily_capacity=capacity), Costs(false_positive=false_positive)
    full = studying.overview(window, *asked)
    monkeypatch.setattr(studying, "READ_IN_FULL", 0)
    reads = []
    digests = [
        replace(d, other_rows=lambda columns, d=d: reads.append(d.day) or d.other_rows(columns)) for d in window.digests
    ]
    found = studying.overview(Period.of(replace(window.evidence, digests=digests)), *asked)
    assert found.options == full.options and len(found.options) == 3
    assert (not reads) == from_top_rows == (found.points[-1].flagged_share < 1)
    sweep = Explorer(window, A)
    assert all(point.recall == outcome(sweep, point.threshold).figures["recall"].value for point in found.points[1::10])


def test_only_one_days_scores_are_held_at_a_time():
    window = period(traffic(size=150_000, decimals=9, rate=0.001))
    first = window.digests[0]
    days = [
        replace(first, day=(day := START - timedelta(n + 1)), top_rows=first.top_rows.with_columns(day=day))
        for n in range(40)
    ]
    tracemalloc.start()
    found = studying.overview(Period.of(replace(window.evidence, digests=days[::-1])), A, Review(), None)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.scored == 2_000_000 and peak < 2 * found.scored


def test_a_window_without_traffic_has_no_answers():
    window = replace(period(traffic()), digests=[])
    found = studying.overview(window, A, Review(daily_capacity=5), Costs(false_positive=1))
    assert (found.scored, found.points, {option.status for option in found.options}) == (0, [], {"unknown"})
    assert study(window, {"a": [], "b": []}, None, ["shop", HOUR])[0].transactions == 0
