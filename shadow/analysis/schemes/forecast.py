"""Forecasts how many disputes will be reported in a month, from those that are in.

Each week's payments have their own rate of disputes, of which the delay curve says how much has come so far. The rates
follow a random walk, so a young week with few reports is taken to be much like the weeks before it, and less so the
more its reports say otherwise. This is the local-level model, with a change point for an attack, solved as a Gaussian
regression.

A dispute with no stored payment has no delay. Those are forecast in the same way, by the week of their report. So are
all disputes until the curve reaches maturity.
"""

from dataclasses import dataclass
from datetime import date, timedelta
from itertools import product
from math import log

import numpy as np
import polars as pl

from shadow.analysis.labels.delays import Curve, Delays
from shadow.domain.columns import Floats, Ints, day_number, day_numbers, ratio, sums_by
from shadow.domain.figure import clustering
from shadow.domain.label import Maturity

# The rate is learned from this many days before those whose disputes are still coming.
HISTORY_DAYS = 56
# By what share the rate may step from one week to the next. Each of these counts by how well it fits the weeks so far.
WEEKLY_STEPS = (0.04, 0.12)
# By what share a single week may stand out from that walk.
WEEKLY_SWING = 0.07
# An attack, or its end, moves the rate at once: by about this multiple of it, with this chance in each recent week.
JUMP, JUMP_CHANCE, JUMP_WEEKS = 1.5, 0.004, 10
LOWEST_LEVEL = 0.3
# By what share the delay curve may be off for the youngest payments, besides its sampling error.
CURVE_ERROR = 0.2

Span = tuple[date, date]


@dataclass(frozen=True)
class Expected:
    mean: float
    variance: float


class Forecast:
    """`cases` has the payment's `day` or null, `reported_on`, `fraud`, `card` and `weight`, over the `feed`'s days.

    `sales` has each `day` and its `sales`, up to the last day that will be asked about.
    """

    def __init__(self, cases: pl.DataFrame, sales: pl.DataFrame, feed: Span, maturity_days: int) -> None:
        self._today = today = day_number(feed[1])
        sales = sales.filter(pl.col("day") >= max(feed[0], feed[1] - timedelta(maturity_days + HISTORY_DAYS)))
        days, sizes = day_numbers(sales["day"]), sales["sales"].to_numpy()
        delay, age = ((end - pl.col("day")).dt.total_days() for end in (pl.col("reported_on"), pl.lit(feed[1])))
        has_delay = (pl.col("day").is_between(*feed) & (delay <= maturity_days)).fill_null(False)
        self._flows, by_pace = [], cases.filter(~has_delay)
        # Fraud is reported sooner than other disputes, and an attack raises it alone, so each kind has its own curve.
        for kind in cases.filter(has_delay).sort("day").partition_by("fraud"):
            delays = Delays(kind.with_columns(age=age, production=0, channel=pl.lit("")), Maturity(maturity_days))
            if delays.complete and sizes[days < today].any():
                self._flows.append(_Flow(today, days, sizes, kind, delays.curves()[0]))
            else:
                by_pace = pl.concat([by_pace, kind])
        self.by_delay_curve = bool(self._flows)
        if by_pace.height or not self._flows:
            days, at_once = days[days > today - HISTORY_DAYS], Curve(np.ones(1), np.zeros(1), 0)
            self._flows.append(_Flow(today, days, np.ones(len(days)), by_pace.with_columns(day="reported_on"), at_once))

    def to_come(self, first: date, last: date) -> Expected:
        """Estimate the cases that will be reported on these days, and are not in yet."""
        after = max(day_number(first) - 1, self._today)
        parts = [flow.between(after, max(day_number(last), after)) for flow in self._flows]
        return Expected(sum(part.mean for part in parts), sum(part.variance for part in parts))


class _Flow:
    """Days that bring cases in proportion to their `sizes`, which are reported along a curve."""

    def __init__(self, today: int, days: Ints, sizes: Floats, cases: pl.DataFrame, curve: Curve) -> None:
        self._today, self._days, self._sizes, self._shares = today, days, sizes, curve.shares
        cases = cases.filter(pl.col("day").to_physical() >= days[0])
        self._clustering = clustering(cases["card"])
        reported = self._reported_by(today)
        exposure = self._weekly(days, reported)
        seen = np.flatnonzero(exposure)
        counts = self._weekly(day_numbers(cases["day"]), cases["weight"].to_numpy())[seen]
        # Half a card is added, as in Jeffreys' prior, so that a feed with no case yet does not promise none.
        rate = (counts.sum() + self._clustering / 2) / exposure.sum()

        sampling = self._weekly(days, reported * curve.variances[np.clip(today - days, 0, curve.horizon)])
        unreported = 1 - ratio(exposure, self._weekly(days, sizes))
        of_curve = self._clustering * ratio(sampling, exposure) + (CURVE_ERROR * unreported) ** 2
        due = rate * exposure[seen]
        mean, covariance = _weekly_levels(len(exposure), seen, counts / due, self._clustering / due, of_curve[seen])
        self._rates, self._covariance = rate * np.maximum(mean, 0), rate**2 * covariance

    def between(self, after: int, until: int) -> Expected:
        """The variance is that of the rates, and then Poisson's by cards."""
        ahead = self._weekly(self._days, self._reported_by(until) - self._reported_by(after))
        mean = float(ahead @ self._rates)
        return Expected(mean, float(ahead @ self._covariance @ ahead) + self._clustering * mean)

    def _reported_by(self, day: int) -> Floats:
        ages = day - self._days
        return self._sizes * self._shares[np.clip(ages, 0, len(self._shares) - 1)] * (ages >= 0)

    def _weekly(self, days: Ints, values: Floats) -> Floats:
        """Add up by weeks, of which one ends today."""
        oldest, youngest = (self._today - self._days[[0, -1]]) // 7
        return sums_by(oldest - (self._today - days) // 7, values, oldest - youngest + 1)


def _weekly_levels(
    count: int, seen: Ints, observed: Floats, of_counts: Floats, of_curve: Floats
) -> tuple[Floats, Floats]:
    """Give the mean and covariance of each week's rate, as a multiple of the usual one.

    `observed` is that multiple in the `seen` weeks. At a level of 1, it has the variances `of_counts` and `of_curve`.
    Each step, with a jump in any one of the last weeks or in none, is one account of them. The accounts are averaged
    by their posterior probability.
    """
    weeks = np.arange(count)
    jumps = [(np.zeros(count), 1.0), *((JUMP * (weeks >= week), JUMP_CHANCE) for week in seen[1:][-JUMP_WEEKS:])]
    means, covariances, log_chances = [], [], []
    for step, (jump, chance) in product(WEEKLY_STEPS, jumps):
        # The 1 leaves the level at which the walk begins all but free.
        prior = 1 + step**2 * np.minimum.outer(weeks, weeks) + WEEKLY_SWING**2 * np.eye(count) + np.outer(jump, jump)
        level = np.ones(len(seen))
        # The noise grows with the level, so a first fit finds the level and a second uses it.
        for _ in range(2):
            of_observed = prior[np.ix_(seen, seen)] + np.diag(of_counts * level + of_curve * level**2)
            inverse = np.linalg.inv(of_observed)
            mean = 1 + prior[:, seen] @ inverse @ (observed - 1)
            level = np.maximum(mean[seen], LOWEST_LEVEL)
        misfit = (observed - 1) @ inverse @ (observed - 1) + np.linalg.slogdet(of_observed)[1]
        means.append(mean)
        covariances.append(prior - prior[:, seen] @ inverse @ prior[seen])
        log_chances.append(log(chance) - misfit / 2)
    weights = np.exp(np.array(log_chances) - max(log_chances))
    between_accounts = np.cov(means, rowvar=False, aweights=weights, ddof=0)
    return np.average(means, 0, weights), np.average(covariances, 0, weights) + between_accounts
