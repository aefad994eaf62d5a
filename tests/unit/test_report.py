import re
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

from shadow.analysis.digest import digest
from shadow.analysis.evidence import Evidence
from shadow.analysis.monitoring.movement import moves
from shadow.analysis.period import Period
from shadow.config.review import Costs, Gates, Review
from shadow.domain.columns import ROW, conform
from shadow.domain.label import Maturity
from shadow.domain.model import Model
from shadow.domain.policy import Policy
from shadow.domain.window import Window
from shadow.reports.render import render
from shadow.services.evaluate import Evaluation

START = date(2026, 3, 1)
SETTLED, YOUNG = Maturity(0, date(2027, 1, 1)), Maturity(120)
PERIOD, REVIEW, COSTS = Window("period"), Review(top_k=20), Costs(missed_fraud_fee=25, false_positive=15)


def build_report(evidence, window, review=REVIEW):
    return Evaluation(evidence, window, review, COSTS).report()


def traffic(seed=0, rows=6000, decimals=3):
    random = np.random.default_rng(seed)
    fraud = (random.random(rows) < 0.05) | (np.arange(rows) == 0)
    frame = pl.DataFrame(
        {
            "day": [START + timedelta(int(n)) for n in random.integers(0, 3, rows)],
            "amount": random.integers(1, 500, rows).astype(float),
            "card": random.integers(0, rows // 3, rows),
            "fraud": fraud,
            "score:a": (random.normal(size=rows) + 2 * fraud).round(decimals),
            "score:b": (random.normal(size=rows) + 3 * fraud).round(decimals),
        }
    ).with_columns(declined=False, final=False)
    return conform(frame, {**ROW, **frame.schema})


def evidence(rows, maturity=SETTLED, threshold=2.0):
    days = sorted(rows.drop("fraud").partition_by("day", as_dict=True).items())
    models = [Model("a", True, Policy(threshold)), Model("b", False, Policy(2.0))]
    return Evidence(models, [digest(day, own, {}) for (day,), own in days], rows.filter("fraud"), maturity, "UTC")


@settings(max_examples=15, deadline=None)
@given(st.integers(0, 999), st.sampled_from([60, 6000]), st.integers(0, 3), st.sampled_from([-1.0, 0.0, 1.0]))
def test_measured_figures_equal_scikit_learns_ties_included(seed, size, decimals, threshold):
    rows = traffic(seed, size, decimals)
    y, scores, amount = (rows[name].to_numpy() for name in ("fraud", "score:a", "amount"))
    flags = scores >= threshold
    tn, fp, fn, _ = metrics.confusion_matrix(y, flags).ravel()
    expected = {
        "precision": metrics.precision_score(y, flags),
        "recall": metrics.recall_score(y, flags),
        "f1": metrics.f1_score(y, flags),
        "fpr": fp / (fp + tn),
        "roc_auc": metrics.roc_auc_score(y, scores),
        "average_precision": metrics.average_precision_score(y, scores),
        "amount_recall": metrics.recall_score(y, flags, sample_weight=amount),
        "cost": amount[y & ~flags].sum() + 25 * fn + 15 * fp,
    }
    report = build_report(evidence(rows, threshold=threshold), PERIOD)
    figures = report.models["a"].figures
    assert {name: figures[name].value for name in expected} == pytest.approx(expected, abs=1e-12)
    assert report.comparisons["b"].equal_volume.threshold == rows["score:b"].sort()[-int(flags.sum())]


def test_hard_bounds_hold_the_truth_while_labels_are_pending():
    rows = traffic()
    truth = build_report(evidence(rows), PERIOD)
    young = build_report(evidence(rows.with_columns(pl.col("fraud") & (pl.col("card") % 2 == 0)), YOUNG), PERIOD)
    for name in ("precision", "recall", "f1", "fpr", "fnr", "tnr", "amount_recall", "cost"):
        figure = young.models["a"].figures[name]
        assert figure.value is None
        assert figure.low <= truth.models["a"].figures[name].value <= figure.high
    assert young.labels["legitimate"] == 0
    assert young.comparisons["b"].verdict.outcome == "not_yet"


def test_a_declined_payment_never_becomes_legitimate_with_age():
    declined = pl.col("score:a") >= 2
    rows = traffic().with_columns(declined=declined, fraud=pl.col("fraud") & ~declined)
    report = build_report(evidence(rows), PERIOD)
    assert report.labels["unobservable"] == rows["declined"].sum()
    assert report.models["a"].figures["precision"].basis == "unknown"
    assert report.comparisons["b"].verdict.outcome == "unknowable"


def test_card_precision_does_not_depend_on_row_order():
    rows = traffic(decimals=0)
    forth, back = (build_report(evidence(each), PERIOD).models["a"] for each in (rows, rows.reverse()))
    assert forth.figures["card_precision_at_k"] == back.figures["card_precision_at_k"]


def test_days_before_the_window_are_in_the_trend_and_verdict_without_being_read_in_full():
    whole = evidence(traffic())
    *earlier, last = whole.digests
    digests = [*(replace(each, other_rows=lambda _: pytest.fail("read in full")) for each in earlier), last]
    report = build_report(replace(whole, digests=digests), Window("daily", last.day, last.day))
    assert (report.transactions, len(report.trend), report.comparisons["b"].first) == (last.transactions, 3, START)


def test_a_model_has_not_failed_on_the_days_before_it_existed():
    rows = traffic().with_columns(pl.when(pl.col("day") > START).then("score:b"))
    whole = evidence(rows)
    first = digest(START, rows.filter(day=START).drop("fraud", "score:b"), {})
    report = build_report(replace(whole, digests=[first, *whole.digests[1:]]), PERIOD)
    assert (report.models["b"].count("failed"), report.comparisons["b"].first) == (0, START + timedelta(1))


@pytest.mark.parametrize("format", ["text", "json", "html", "markdown", "csv"])
@pytest.mark.parametrize("window", [(None, None), (START, START + timedelta(6))])
def test_no_traffic_at_all_is_reported_as_no_data(format, window):
    assert "No data" in render(build_report(evidence(traffic().clear()), Window("weekly", *window)), format)


def test_daily_metrics_hold_each_day_of_the_window():
    rows = traffic()
    found = Evaluation(evidence(rows), Window("period", START + timedelta(1))).daily_metrics()
    flagged = rows.filter(pl.col("day") > START, pl.col("score:a") >= 2)["day"].value_counts()
    assert dict(found.filter(model="a", metric="flagged")["day", "value"].rows()) == dict(flagged.rows())


@pytest.fixture(scope="module")
def settled():
    rows = traffic(decimals=12).with_columns(id=pl.int_range(pl.len()).cast(pl.String))
    return rows, build_report(evidence(rows), PERIOD, Review(gates=Gates(max_fpr=0.001)))


def test_the_printed_threshold_is_the_shortest_that_flags_the_same_payments(settled):
    rows, report = settled
    exact, short = report.comparisons["b"].equal_volume.threshold, report.comparisons["b"].at_equal_volume.threshold
    flags = (rows["score:a"] >= 2).sum()
    assert (rows["score:b"] >= short).sum() == flags == report.comparisons["b"].at_equal_volume.window["flagged"].value
    assert len(repr(short)) < len(repr(exact))
    assert len(repr(short)) <= 4 or (rows["score:b"] >= float(repr(short)[:-1])).sum() > flags
    assert f"threshold = {short}" in " ".join(render(report, "text").split())


def test_a_disagreement_has_its_money_and_its_largest_frauds(settled):
    rows, report = settled
    only_b = rows.filter(pl.col("score:a") < 2, pl.col("score:b") >= 2)
    found = report.disagreements["b"]
    (money,) = found.money["challenger_only"]
    assert (money.amount, money.labelled_fraud) == (only_b["amount"].sum(), only_b.filter("fraud")["amount"].sum())
    shown = [each for each in found.examples if each.flagged_by == "b"]
    assert [each.amount for each in shown[:3]] == only_b.filter("fraud")["amount"].top_k(3).sort(
        descending=True
    ).to_list()
    assert [each.state for each in shown] == ["fraud"] * 3 + ["legitimate"] * 2


def test_the_page_stands_alone_with_its_chapters_in_order_and_a_failed_gate(settled):
    page = render(settled[1], "html")
    assert re.findall(r'<section id="(.+?)"', page) == [
        "verdict",
        "checks",
        "trust",
        "head-to-head",
        "disagreement",
        "trend",
        "curves",
        "segments",
    ]
    assert page.count("<figure>") == 8
    assert not re.search(r"<script|https?:|src=", page)
    assert "Not yet: the evidence does not decide between a and b." in page
    assert '<span class="fail">fails</span>' in page


def test_a_new_install_says_what_it_knows_and_when_it_will_know_more():
    report = build_report(evidence(traffic().with_columns(fraud=False), YOUNG), PERIOD)
    for format in ("text", "html", "markdown"):
        page = " ".join(re.sub("</?time>", "", render(report, format)).split())
        assert f"With chargebacks up to {START + timedelta(120)}" in page
        assert "disagree on" in page
    assert re.search(r"Good customers flagged per 10,000 +unknown \(0\.0-\d", render(report, "text"))


def test_declines_that_the_settings_do_not_state_are_the_first_thing_on_the_page():
    rows = traffic().with_columns(pl.col("fraud") & (pl.col("score:a") < 2))
    lines = render(build_report(evidence(rows), PERIOD), "text").splitlines()
    headline, *reason = lines[lines.index("Verdict") + 2 : lines.index("Checks on the evidence")]
    assert headline.startswith("Unknowable") and "such as a decline" in " ".join(" ".join(reason).split())


def test_a_segment_whose_flags_rose_is_named_and_a_steady_one_is_not():
    number = pl.int_range(pl.len())
    rows = traffic(rows=30_000).with_columns(
        day=pl.lit(START) + pl.duration(days=number // 1000), **{"segment:way": (number % 3).cast(pl.String)}
    )
    late = START + timedelta(27)
    crept = rows.with_columns(pl.col("score:a") + ((pl.col("day") >= late) & (pl.col("segment:way") == "1")))
    found = [moves(Period.of(each).between(late, date.max)) for each in map(evidence, (rows, crept))]
    assert [[(move.value, move.model) for move in own] for own in found] == [[], [("1", "a")]]
