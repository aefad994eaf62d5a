"""From evidence to a report."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import date, timedelta

import polars as pl

from shadow.analysis.cells import states, transactions_in
from shadow.analysis.comparison.compare import Comparison, compare
from shadow.analysis.comparison.disagreement import disagreement
from shadow.analysis.comparison.pairing import Pairing
from shadow.analysis.digest import MISSING
from shadow.analysis.metrics.detection import time_to_detection
from shadow.analysis.metrics.performance import Performance, amount_recall_by_currency, performance
from shadow.analysis.metrics.segments import segments
from shadow.analysis.metrics.weeks import labels_in, week_bounds, weeks
from shadow.analysis.monitoring.movement import moves
from shadow.analysis.period import Period
from shadow.analysis.report.actions import action_counts, action_moves, by_action, by_rule
from shadow.analysis.report.content import Day, ModelReport, Report, Trust
from shadow.analysis.report.notes import report_notes
from shadow.analysis.report.switch import Switch, switch
from shadow.analysis.schemes.ratios import Disputes, SchemeRatios, scheme_ratios, with_challengers
from shadow.analysis.thresholds.study import overview
from shadow.config.review import Costs, Review
from shadow.domain.label import PENDING, STATES
from shadow.domain.outcome import DECLINED
from shadow.domain.window import TREND_DAYS, Window

# A window can be longer than the usual trend, but one stray date must not make it a century of empty days.
MOST_TREND_DAYS = 731
DAILY_METRICS = pl.Schema(
    {"day": pl.Date, "model": pl.String, "metric": pl.String}
    | {"value": pl.Float64, "low": pl.Float64, "high": pl.Float64, "basis": pl.String}
)


def build_report(
    known: Period,
    asked: Window,
    review: Review,
    costs: Costs | None,
    curves: bool = True,
    disputes: Disputes | None = None,
) -> Report:
    """Report on the window, which ends with the `known` days. Only its own scores are read in full, a day at a time."""
    evidence, days = known.evidence, known.days
    window, trial = known.between(asked.first), known.between(asked.verdict_from)
    first = asked.first or min(days, default=asked.last)
    last = asked.last or max([*days, *([first] if first else [])], default=None)
    trend_days = _trend_days(first, last, days) if first and last else []
    trend = known.between(min([*trend_days[:1], first or date.max]))

    cells = known.cells()
    labels = states(window.within(cells))
    trust = None if evidence.labelled_only else _trust(window, window.within(cells))
    too_young = trust is not None and trust.too_young
    performances = {m.name: performance(trend, window, cells, m, review.top_k, costs) for m in evidence.models}
    has_rules, models = any(model.rule_policies for model in evidence.models), {}
    for model in evidence.models:
        drawn = trend.between(model.first_fair_day) if too_young else window.between(model.same_scale_since)
        models[model.name] = ModelReport(
            model,
            performances[model.name].window,
            amount_recall_by_currency(window, model, cells),
            overview(drawn, model, review, costs) if curves else None,
            drawn.span[0] if drawn.digests and drawn.span != window.span else None,
            evidence.latencies.get(model.name),
            action_counts(window.within(cells), model),
            by_action(window, cells, model, costs) if has_rules else {},
            by_rule(window, model, costs) if model.policy.rules else [],
        )
    challengers = evidence.models[1:]
    comparisons = {model.name: compare(trial, window, cells, model, review, costs) for model in challengers}
    reasons = disputes.payments.filter("fraud")["id", "day", "reason"] if disputes else None
    switches = {
        m.name: each for m in challengers if (each := switch(known, cells, m, comparisons[m.name], costs, reasons))
    }
    has_cards = evidence.dated and evidence.labels["card"].count() > 0
    gates, currencies = review.gates, window.within(cells)["currency"].unique()
    limits = {
        "precision": gates.min_precision,
        "recall": gates.min_recall,
        "fpr": gates.max_fpr,
        "latency_ms": gates.max_latency_ms,
    }
    return Report(
        kind=asked.kind or "period",
        first=first if evidence.dated else None,
        last=last if evidence.dated else None,
        as_of=asked.as_of,
        timezone=evidence.timezone,
        top_k=review.top_k,
        labels=labels,
        models=models,
        comparisons=comparisons,
        segments=segments(window, costs),
        trend=_trend(trend_days, cells, performances) if evidence.dated else [],
        notes=[*evidence.notes, *report_notes(window, labels, models)],
        weeks=weeks(known, week_bounds(trend_days[0], trend_days[-1]), cells) if trend_days and evidence.dated else [],
        disagreements={model.name: disagreement(window, cells, model) for model in challengers},
        longer_disagreements={
            model.name: disagreement(longer, cells, model)
            for model in challengers
            for longer in [trend.between(comparisons[model.name].first or date.max)]
            if too_young and longer.span[0] < window.span[0]
        },
        action_moves={
            model.name: action_moves(window, cells, Pairing(evidence.champion, model), costs)
            for model in challengers
            if has_rules
        },
        switches=switches,
        schemes=_schemes(known, cells, disputes, comparisons, switches) if disputes and days else None,
        moves=moves(window),
        detection=time_to_detection(evidence, None, trend_days[0], last) if has_cards and trend_days else None,
        margin=review.margin,
        limits={name: limit for name, limit in limits.items() if limit is not None},
        currency=currencies[0] if len(currencies) == 1 and currencies[0] != MISSING else None,
        trust=trust,
    )


def daily_metrics(period: Period, top_k: int, costs: Costs | None) -> pl.DataFrame:
    """Give each model's counts and figures for each of the days."""
    cells = period.cells()
    rows = [
        (day, model.name, metric, figure.value, figure.low, figure.high, figure.basis)
        for model in period.evidence.models
        for day, figures in performance(period, period, cells, model, top_k, costs).days.items()
        for metric, figure in figures.items()
    ]
    return pl.DataFrame(rows, DAILY_METRICS, orient="row")


def _schemes(
    known: Period,
    cells: pl.DataFrame,
    disputes: Disputes,
    comparisons: Mapping[str, Comparison],
    switches: Mapping[str, Switch],
) -> SchemeRatios | None:
    ratios = scheme_ratios(known.evidence, disputes, known.span[1])
    # Where production stops nothing, today's disputes are not what the champion lets through.
    if ratios is None or cells.filter(outcome=DECLINED).is_empty():
        return ratios
    # Nor are they while a ramp lets another model decide some of the payments.
    if any(digest.arms for digest in known.digests[-TREND_DAYS:]):
        return ratios
    changes = {
        name: (each.fraud_let_through, 1 + (comparisons[name].approval_rate_difference.value or 0))
        for name, each in switches.items()
        if each.fraud_let_through.value is not None
    }
    return with_challengers(ratios, changes, disputes.settings.warn_at)


def _trust(window: Period, cells: pl.DataFrame) -> Trust:
    evidence, delays = window.evidence, window.evidence.delays
    age = timedelta(evidence.maturity.days)
    earliest = evidence.digests[0].day + age if evidence.digests else None
    return Trust(
        maturity_days=evidence.maturity.days,
        labels_through=evidence.maturity.through or evidence.maturity.latest,
        labels_in=labels_in(window, cells),
        declined=transactions_in(cells.filter(outcome=DECLINED)),
        settles_on=window.span[1] + age if (cells["state"] == PENDING).any() else None,
        delay_curve=delays.source if delays.complete else None,
        knows_more_on=_knows_more_on(delays.complete_on, earliest, delays.horizon) if not delays.complete else None,
        faster=delays.faster,
        checks=evidence.history.estimates,
        widened=evidence.history.widened,
    )


def _knows_more_on(by_labels: date | None, by_traffic: date | None, horizon: int) -> date | None:
    """Until a delay has been seen, the first day of traffic has to grow old."""
    return by_labels if by_labels and horizon else by_traffic


def _trend_days(first: date, last: date, traffic: list[date]) -> list[date]:
    end = last.toordinal()
    usual = max(end - TREND_DAYS + 1, min(traffic, default=first).toordinal())
    start = max(min(first.toordinal(), usual), end - MOST_TREND_DAYS + 1)
    return [date.fromordinal(day) for day in range(start, end + 1)]


def _trend(days: list[date], cells: pl.DataFrame, performances: Mapping[str, Performance]) -> list[Day]:
    labels: defaultdict[date, Counter[str]] = defaultdict(Counter)
    for day, state, count in cells.group_by("day", "state").agg(pl.col("transactions").sum()).iter_rows():
        labels[day][state] = count
    return [
        Day(
            day,
            labels[day].total(),
            {state: labels[day][state] for state in STATES},
            {model: each.days[day] for model, each in performances.items() if day in each.days},
        )
        for day in days
    ]
