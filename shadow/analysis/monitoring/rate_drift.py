"""Precision, recall and FPR against the weeks before, and the falls that chance does not explain."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from itertools import groupby
from math import hypot, sqrt
from statistics import median

import numpy as np

from shadow.analysis.metrics.scorecard import Scorecard
from shadow.domain.figure import Figure, Z, unknown

RATES = ("precision", "recall", "fpr")
REFERENCE_WEEKS, FEWEST_REFERENCE_WEEKS = 8, 3
# Weeks differ by at least this share of the rate. Precision moves with the amount of fraud, so it differs more.
LEAST_VARIATION = {"precision": 0.08, "recall": 0.03}
# A one-sided CUSUM: each week's deviations beyond the slack add up, and open an incident at the limit. It closes when a
# week is this many deviations above halfway back.
SLACK, LIMIT, BACK_AT = 1.0, 2.5, 2.33


@dataclass(frozen=True)
class RateDrift:
    now: Figure
    reference: Figure
    change: Figure


@dataclass(frozen=True)
class WeeklyRate:
    first: date
    last: date
    figure: Figure
    traffic: float = 1
    """Transactions a day."""


@dataclass(frozen=True)
class Fall:
    began: date
    opened: WeeklyRate
    usual: float
    latest: WeeklyRate
    """The last week that is clearly low."""
    resolved: date | None = None


def rate_drift(scorecard: Scorecard, first: date, last: date) -> dict[str, RateDrift]:
    """Compare these days with the eight weeks before them, a challenger's as far as the same version scored those."""
    model = scorecard.model
    since = max(first - timedelta(weeks=REFERENCE_WEEKS), date.min if model.champion else model.since or date.min)
    periods = [scorecard.period.between(*days) for days in ((first, last), (since, first - timedelta(1)))]
    now, before = scorecard.figures(periods, names=RATES)
    return {rate: RateDrift(now[rate], before[rate], _change(now[rate], before[rate])) for rate in RATES}


def weekly_rates(scorecard: Scorecard, restarts: Collection[date]) -> Iterator[dict[str, list[WeeklyRate]]]:
    """Give each reference's calendar weeks by rate, but for those in which the rate is unknown."""
    for _, era in groupby(scorecard.period.days, lambda day: sum(day >= start for start in restarts)):
        weeks = [scorecard.period.only(list(days)) for _, days in groupby(era, lambda day: day.isocalendar()[:2])]
        figures = list(zip(weeks, scorecard.figures(weeks, names=list(LEAST_VARIATION)), strict=True))
        yield {
            rate: [
                WeeklyRate(*week.span, rates[rate], week.transactions / len(week.days))
                for week, rates in figures
                if rates[rate].value is not None
            ]
            for rate in LEAST_VARIATION
        }


def falls(series: Sequence[WeeklyRate], rate: str) -> Iterator[Fall]:
    """Add up how far each week lies under the usual ones. A week too young to say anything ends no fall."""
    usual: list[WeeklyRate] = []
    low: list[WeeklyRate] = []
    total, fall = 0.0, None
    for week in series:
        if len(usual) < FEWEST_REFERENCE_WEEKS:
            usual.append(week)
            continue
        level, error, variation = _level(usual[-REFERENCE_WEEKS:], LEAST_VARIATION[rate])
        if rate == "precision":
            # A peak of good traffic brings more false positives and no more fraud, which is no fault of the model.
            peak = max(week.traffic / median(each.traffic for each in usual[-REFERENCE_WEEKS:]), 1)
            level = level / (level + (1 - level) * peak)
        value, below, above = _sides(week.figure)
        if fall:
            halfway = (level + _sides(fall.opened.figure)[0]) / 2
            if value - BACK_AT * below / Z > halfway or value - below > level - variation:
                yield replace(fall, resolved=week.last)
                total, low, fall = 0, [], None
            elif value + above < level:
                fall = replace(fall, latest=week)
            continue
        variation *= sqrt(7 / ((week.last - week.first).days + 1))
        total = max(total + (level - value) / max(hypot(above / Z, error, variation), 1e-9) - SLACK, 0)
        low.append(week)
        if total >= LIMIT:
            fall = Fall(low[0].first, week, level, week)
        elif total == 0:
            usual, low = usual + low, []
    if fall:
        yield fall


def _level(usual: Sequence[WeeklyRate], least: float) -> tuple[float, float, float]:
    """Give the weeks' mean, its error and how much weeks differ beyond their own errors."""
    values, below, above = np.array([_sides(week.figure) for week in usual]).T
    errors = np.square((below + above) / 2 / Z)
    between = max(values.var(ddof=1) - errors.mean(), (least * values.mean()) ** 2, 1e-12)
    weights = 1 / (errors + between)
    return float(weights @ values / weights.sum()), float(weights.sum() ** -0.5), sqrt(between)


def _sides(figure: Figure) -> tuple[float, float, float]:
    assert figure.value is not None and figure.low is not None and figure.high is not None
    return figure.value, figure.value - figure.low, figure.high - figure.value


def _change(now: Figure, before: Figure) -> Figure:
    if now.value is None or before.value is None:
        return unknown((now if now.value is None else before).reason or "")
    (value, below, above), (usual, usual_below, usual_above) = _sides(now), _sides(before)
    low, high = value - usual - hypot(below, usual_above), value - usual + hypot(above, usual_below)
    return Figure(value - usual, low, high, "measured" if now.basis == before.basis == "measured" else "estimated")
