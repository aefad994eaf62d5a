import json
import re

import numpy as np
import polars as pl
import pytest

from shadow.analysis.period import Period
from shadow.analysis.report.switch import weighted_frauds
from shadow.analysis.report.weak_spots import weak_spots
from shadow.config.review import Costs, Review
from shadow.domain.window import Window
from shadow.reports.chapters import document
from shadow.reports.render import render
from shadow.services.evaluate import Evaluation
from tests.support.worlds import BETTER, CHALLENGER, CUT, EQUAL, evidence_of, on, payments
from tests.unit.test_actions import BAND, world

DAYS = 40


def weekly(evidence, costs):
    window = Window("weekly", on(DAYS - 7), on(DAYS - 1))
    return Evaluation(evidence, window, Review(), costs).report(curves=False)


def opening(report):
    section = document(report, "verdict").chapters[0].sections[0]
    return " ".join([section.title, *section.paragraphs])


def true_parts(rows, costs, band, cut):
    """Give each part of the challenger's saving in 30 days, worked out row by row."""

    def cost(name, cut):
        score, amount, fraud = pl.col(f"score:{name}"), pl.col("amount"), pl.col("fraud")
        in_band = score.is_between(band, cut, "left") if band else pl.lit(False)
        stopped = pl.when(in_band).then(pl.when(fraud).then(0.75).otherwise(0.1)).otherwise(score >= cut)
        good = (costs.false_positive + costs.lost_margin * amount) * stopped * ~fraud
        parts = (amount + costs.missed_fraud_fee) * (1 - stopped) * fraud, good, 0.5 * in_band
        return np.array([rows.select(part.sum()).item() for part in parts])

    return (cost("champion", CUT) - cost("challenger", cut)) * 30 / DAYS


@pytest.fixture(scope="module")
def by_bands():
    rows, evidence, costs = world(3.4)
    return rows, costs, weekly(evidence, costs)


def test_the_review_opens_with_the_saving_whose_parts_add_up_as_written(by_bands):
    rows, costs, report = by_bands
    parts, truth = report.switches["challenger"].saving_parts, true_parts(rows, costs, BAND, CUT)
    assert sum(vars(parts).values()) == pytest.approx(report.comparisons["challenger"].verdict.monthly_saving.value)
    assert parts.handling == pytest.approx(truth[2])
    assert [parts.fraud_losses, parts.good_customers] == pytest.approx(truth[:2], abs=0.1 * truth[0])
    words = opening(report).replace(",", "")
    saving = int(re.match(r"Promote challenger: switching saves about (\d+) EUR a month \(\d+ to \d+\)", words)[1])
    changes = re.findall(r"(fall|rise)s? by (\d+)", words)
    assert sum(int(amount) * (1 if way == "fall" else -1) for way, amount in changes) == saving


def test_the_verdict_stands_apart_from_the_week_in_every_format(by_bands):
    rows, _, report = by_bands
    challenged = rows["score:challenger"].is_between(BAND, CUT, "left").mean()
    for format in ("text", "html", "markdown"):
        page = " ".join(render(report, format).split())
        verdict, _, week = page.rpartition("This week: how far to trust it")
        assert f"{DAYS} days, {rows.height:,} payments" in verdict
        assert f"{challenged:.2%}" in verdict
        assert ("known to be fraud" in verdict, "known to be fraud" in week) == (False, True)
    flags = json.loads(render(report, "json"))["comparisons"]["challenger"]["switch"]["workloads"]["champion"]["flags"]
    daily = rows.filter(pl.col("production") > 0)["day"].value_counts()["count"]
    assert (flags["mean"], flags["peak"]) == (pytest.approx(daily.mean()), daily.max())
    assert "monthly_saving,challenger,EUR,fraud_losses" in render(report, "csv")


@pytest.mark.parametrize("margin", [0, 0.3])
def test_at_equal_volume_the_parts_are_those_of_the_judged_flags(margin):
    rows, costs = payments(1, DAYS, BETTER), Costs(missed_fraud_fee=25, false_positive=15, lost_margin=margin)
    report = weekly(evidence_of(rows, 200), costs)
    truth = true_parts(rows, costs, None, report.comparisons["challenger"].at_equal_volume.threshold)
    assert list(vars(report.switches["challenger"].saving_parts).values()) == pytest.approx(truth, rel=0.1)


@pytest.mark.parametrize(("skill", "days", "approved"), [(EQUAL, DAYS, 1.0), (3.4, 20, 1.0), (BETTER, DAYS, 0.0)])
def test_no_saving_is_claimed_without_a_verdict(skill, days, approved):
    rows = payments(1, DAYS, skill, approved).filter(pl.col("day") >= on(DAYS - days))
    report = weekly(evidence_of(rows, 200), Costs(false_positive=15))
    assert report.comparisons["challenger"].verdict.outcome in ("not_yet", "unknowable")
    assert report.switches["challenger"].saving_parts is None
    assert "No saving is established" in opening(report)
    assert not re.search("saves? about|fall by", opening(report))
    assert ("was found in which challenger catches less" in opening(report)) == bool(approved)


def test_the_wait_is_counted_from_the_labels_date():
    rows = payments(1, DAYS, BETTER).filter(pl.col("day") >= on(DAYS - 20))
    assert f"That is until {on(208)}." in opening(weekly(evidence_of(rows, 200), None))


def test_where_chargebacks_lag_the_wait_is_for_them():
    rows = payments(1, DAYS, BETTER).filter(pl.col("day") >= on(DAYS - 20))
    report = weekly(evidence_of(rows, DAYS - 5), None)
    wait = report.comparisons["challenger"].verdict.days_left
    assert f"That is until the chargebacks reach {on(DAYS - 5 + wait)}." in opening(report)
    assert f"The chargebacks reach only {on(DAYS - 5)}." in " ".join(render(report, "text").split())


def test_an_open_verdict_does_not_lead_with_an_estimate_that_may_be_chance():
    report = weekly(evidence_of(payments(1, DAYS, EQUAL), 200), Costs(false_positive=15))
    assert "anything from a loss of" in opening(report)
    assert "interval" not in opening(report)
    assert report.comparisons["challenger"].verdict.reason in " ".join(render(report, "text").split())


def test_a_better_challenger_is_named_where_it_is_blind():
    rows = payments(1, DAYS, BETTER)
    blind = pl.col("fraud") & ((pl.col("segment:channel") == "pos") | (pl.col("amount") < 10))
    report = weekly(evidence_of(rows.with_columns(pl.col("score:challenger") - 2 * blind), 200), None)
    assert re.search(r'less of the fraud than champion where channel is "pos" \(\d+% against \d+%\)', opening(report))
    assert {spot.value for spot in report.switches["challenger"].weak_spots.worse} <= {"pos", "0-10"}


def test_a_dispute_reason_is_named_and_equal_models_have_none():
    def worse(seed, handicap):
        rows = payments(seed, DAYS, approved=0.3).with_columns(reason=(pl.col("card") % 10).cast(pl.String))
        rows = rows.with_columns(pl.col("score:challenger") - handicap * (pl.col("reason") == "7"))
        trial = Period.of(evidence_of(rows, 200))
        return [
            spot.value
            for spot in weak_spots(trial, weighted_frauds(trial, CHALLENGER), rows["id", "day", "reason"]).worse
        ]

    assert worse(0, 3) == ["7"]
    assert [worse(seed, 0) for seed in range(4)] == [[]] * 4
