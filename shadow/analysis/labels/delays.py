"""The delay curve: the share of frauds that have their label at each age.

Only labels that have come are seen, so short delays are over-represented: the delays are right-truncated. This is
the reverse-time Kaplan-Meier estimator for such data, which actuaries know as the chain ladder. Each lag is judged on
the days that are old enough to show it, by the share of their labels up to that lag which came exactly at it.

What production flags may go before an analyst and be labelled sooner, so the flagged and the unflagged payments can
each have a curve. Arrays with a first axis of two hold the unflagged first.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from shadow.domain.columns import Bools, Floats, Ints, day_numbers
from shadow.domain.figure import clustering
from shadow.domain.label import Maturity
from shadow.domain.ramp import acted

# Each lag is learned from the latest days that hold about this many frauds, so that the curve follows a change.
RECENT_FRAUDS = 4000
RECENT_DAYS = (56, 365)
FEWEST_AT_A_LAG = 10
# There are two curves if a log-rank test gives this z, or if analysts label this share of the flagged frauds.
CURVES_DIFFER_AT, ANALYSTS_SHARE = 3.5, 0.05
# Analysts are taken to have seen a flag within this many days, or never.
ANALYST_DAYS = 7
SMALLEST_SHARE = 1e-4


@dataclass(frozen=True)
class Curve:
    shares: Floats
    """By age in days, the share of frauds that are labelled, of those that are by the horizon."""
    variances: Floats
    """Of each share's logarithm, by Greenwood's formula."""
    horizon: int
    """The longest delay that enough frauds are old enough to show."""


class Triangle:
    """The run-off triangle: counts of frauds by flag, the age of their day and their delay."""

    def __init__(self, flagged: Ints, age: Ints, delay: Ints, longest: int) -> None:
        kept = (delay <= np.minimum(age, longest)) & (age <= longest + RECENT_DAYS[1])
        shape = (2, int(age[kept].max(initial=0)) + 2, longest + 1)
        places = np.ravel_multi_index((flagged[kept], age[kept] + 1, delay[kept]), shape)
        # Both are summed over the ages, so that any run of days is a difference of two entries.
        self._at_lag = np.bincount(places, minlength=np.prod(shape)).reshape(shape).cumsum(1)
        self._by_lag = self._at_lag.cumsum(2)
        self._days = int(np.clip(RECENT_FRAUDS * shape[1] / max(len(places), 1), *RECENT_DAYS))

    def lags(self, ago: int = 0) -> tuple[Ints, Ints]:
        """Count the labels that came at each lag, and by it, as things stood so many days ago."""
        lag = np.arange(self._at_lag.shape[2])
        young, old = (np.minimum(lag + ago + more, self._at_lag.shape[1] - 1) for more in (0, self._days))
        at_lag, by_lag = (counts[:, old, lag] - counts[:, young, lag] for counts in (self._at_lag, self._by_lag))
        return at_lag, by_lag

    def labelled(self, ages: Ints, ago: int = 0) -> Ints:
        """Count the labels that the days of these ages had so many days ago."""
        lag = np.minimum(ages - ago, self._by_lag.shape[2] - 1)
        young, old = (np.minimum(ages + more, self._by_lag.shape[1] - 1) for more in (0, 1))
        return (self._by_lag[:, old, lag] - self._by_lag[:, young, lag]).sum(1)  # type: ignore[no-any-return]


class Delays:
    """`frauds` has `day`, `reported_on`, `age`, `production`, `card` and `channel`.

    `supplied` gives the share of frauds that are labelled within so many days. It serves until they can tell.
    """

    def __init__(self, frauds: pl.DataFrame, maturity: Maturity, supplied: Mapping[int, float] = {}) -> None:
        self.maturity, self._cards = maturity, frauds["card"]
        self._flagged: Bools = acted(frauds).to_numpy() > 0
        delay = np.maximum(day_numbers(frauds["reported_on"]) - day_numbers(frauds["day"]), 0)
        self.triangle = Triangle(self._flagged.astype(np.int64), frauds["age"].to_numpy(), delay, maturity.days)
        lead = _log_rank(*self.triangle.lags()) / np.sqrt(self.clustering.mean())
        by_analysts = int(frauds["channel"].eq_missing("review").sum()) > ANALYSTS_SHARE * self._flagged.sum()
        self.faster: int | None = int(lead > 0) if abs(lead) > CURVES_DIFFER_AT else 1 if by_analysts else None
        """1 if flagged frauds are labelled sooner, 0 if the others are, and None if one curve serves both."""

        unflagged, flagged = self.curves()
        self.source: Literal["labels", "supplied"] = "labels"
        if unflagged.horizon < maturity.days and supplied:
            self.source, unflagged = "supplied", _interpolated(supplied, maturity.days)
        if self.faster is None:
            flagged = unflagged
        elif 2 * ANALYST_DAYS <= flagged.horizon < maturity.days == unflagged.horizon:
            flagged = _with_tail(flagged, unflagged)
        self.shares = np.stack([unflagged.shares, flagged.shares])
        self._variances = np.stack([unflagged.variances, flagged.variances])
        self.horizon = min(unflagged.horizon, flagged.horizon)

    @property
    def complete(self) -> bool:
        """Whether the curves reach maturity. If not, the shares lack a factor that nobody can know yet."""
        return self.horizon >= self.maturity.days

    @property
    def complete_on(self) -> date | None:
        """Say up to when labels are needed for the curves to reach maturity, as early as that may be."""
        if self.complete or self.maturity.latest is None:
            return None
        return self.maturity.latest + timedelta(self.maturity.days - self.horizon)

    @cached_property
    def clustering(self) -> Floats:
        """How many labelled frauds are worth one independent observation."""
        cards, flagged = self._cards.tail(RECENT_FRAUDS), self._flagged[-RECENT_FRAUDS:]
        return np.array([clustering(cards.gather(np.flatnonzero(side))) for side in (~flagged, flagged)])

    @property
    def most_clustering(self) -> float:
        return float(self.clustering.max())

    def curves(self, ago: int = 0) -> list[Curve]:
        at_lag, by_lag = self.triangle.lags(ago)
        if self.faster is None:
            return [_chain_ladder(at_lag.sum(0), by_lag.sum(0))] * 2
        return list(map(_chain_ladder, at_lag, by_lag))

    def at(self, ages: Ints, flagged: Bools) -> tuple[Floats, Floats]:
        """Give the share that is labelled at each age, which is 0 for `NO_AGE`, and the variance of its logarithm."""
        places = flagged.astype(np.int64), np.clip(ages, 0, self.maturity.days)
        return self.shares[places] * (ages >= 0), self._variances[places]


def _chain_ladder(at_lag: Ints, by_lag: Ints) -> Curve:
    """The share at an age is the product, over all later lags, of one less the reverse hazard at that lag."""
    horizon = int(np.flatnonzero(by_lag >= FEWEST_AT_A_LAG).max(initial=0))
    hazard = np.where(by_lag > 0, at_lag / np.maximum(by_lag, 1), 1.0)
    hazard[horizon + 1 :] = 0
    later_hazards = np.append(hazard[1:], 0)[::-1]
    came_earlier = np.append((by_lag - at_lag)[1:], 1)[::-1]
    shares = np.maximum((1 - later_hazards).cumprod()[::-1], SMALLEST_SHARE)
    return Curve(shares, (later_hazards / np.maximum(came_earlier, 1)).cumsum()[::-1], horizon)


def _log_rank(at_lag: Ints, by_lag: Ints) -> float:
    """Give the log-rank statistic, in reverse time, for the flagged frauds being labelled sooner."""
    at_risk = np.maximum(by_lag.sum(0), 1)
    hazard = at_lag.sum(0) / at_risk
    variance = float((by_lag[0] * by_lag[1] / at_risk * hazard * (1 - hazard)).sum())
    return float((by_lag[1] * hazard - at_lag[1]).sum()) / variance**0.5 if variance else 0.0


def _interpolated(shares: Mapping[int, float], longest: int) -> Curve:
    points = {-1: 0.0, **{day: share for day, share in sorted(shares.items()) if day < longest}, longest: 1.0}
    line = np.interp(np.arange(longest + 1), list(points), list(points.values()))
    return Curve(np.maximum(line, SMALLEST_SHARE), np.zeros(longest + 1), longest)


def _with_tail(fast: Curve, slow: Curve) -> Curve:
    """Carry a curve on past its horizon. What no analyst found in the first days is left to chargebacks."""
    overlap = slow.shares[fast.horizon] - slow.shares[ANALYST_DAYS]
    if overlap < 0.05:
        return fast
    tail = np.maximum(slow.shares - slow.shares[fast.horizon], 0) / overlap
    shares = fast.shares + (1 - fast.shares[ANALYST_DAYS]) * tail
    return Curve(shares / shares[-1], fast.variances + slow.variances[fast.horizon], slow.horizon)
