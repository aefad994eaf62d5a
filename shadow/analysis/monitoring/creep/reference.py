"""What a usual day looks like on each chart, and how far a day lies from that."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from shadow.domain.columns import Bools, Floats

Days = NDArray[np.intp]

# Few days say little about how long a swing lasts, so the measured autocorrelation is drawn towards this one.
USUAL_MEMORY, MEMORY_WEIGHT_DAYS = 0.25, 60
# Flags come in runs on one card, so even a chart that was perfectly still varies more than a Poisson count.
LEAST_VARIANCE = 1.5
UNCERTAIN_DAYS = 14
# Days whose traffic differs by more than this factor are unlike each other.
LIKE_TRAFFIC = 1.25
# A shift of traffic towards riskier segments accounts for this many times the flags at most. Each segment counts with
# at most this multiple of the overall rate, or a segment such as "declined" would explain every rise away.
MOST_FROM_MIX, MOST_SEGMENT_RATE = 1.5, 4
# A segment that is new, or had few flags, may turn out this much riskier than it seemed.
NEW_SEGMENT_MARGIN = 0.6
# The rest of the traffic is taken to have this many usual flags more, so that a rest with few flags says little.
STEADYING_FLAGS = 30
# However far the rest falls, a segment may keep this share of its own usual flags.
LEAST_BESIDE_REST = 0.88


@dataclass(frozen=True)
class Reference:
    """A chart is all traffic (number 0) or one segment. A weekday is the day's number modulo 7."""

    days: Days
    rate: Floats
    """Flags per scored transaction, by weekday and chart."""
    traffic: Floats
    """Scored transactions a day, by weekday and chart."""
    flags: Floats
    """Per chart, over all of the days."""
    variance: Floats
    """Per chart, of a day's `root` about the expected one, widened for swings that last several days."""
    variance_beside_rest: Floats
    fields: Sequence[slice] = ()
    """The charts of each field's values."""

    def expected(self, days: Days, scored: Floats, steady: float = 1) -> Floats:
        """Give the most flags that are usual for this traffic.

        Fraud does not fall when good traffic does, so a lull lifts the flag rate. `steady` is the share of the flags
        that is taken to stay then. By default all do, so that flags have to rise in number as well as in rate.
        """
        rate = self.rate[days % 7]
        lacking = np.maximum(self.traffic[days % 7] - scored, 0) * (scored[:, :1] > 0)
        expected: Floats = rate * (scored + steady * lacking)
        even = rate[:, 0] * scored[:, 0]
        from_mix = scored * (np.minimum(rate, MOST_SEGMENT_RATE * rate[:, :1]) - rate[:, :1])
        from_mix += np.maximum(scored - self.traffic[days % 7], 0) * rate * NEW_SEGMENT_MARGIN / np.sqrt(self.flags + 1)
        for field in self.fields:
            mixed = np.minimum(even + from_mix[:, field].sum(1), MOST_FROM_MIX * even)
            expected[:, 0] = np.maximum(expected[:, 0], mixed)
        return expected

    def fewest(self, days: Days, scored: Floats) -> Floats:
        """Give the fewest flags that are usual: a peak of good traffic need bring no more fraud."""
        return np.asarray(self.rate[days % 7] * np.minimum(scored, self.traffic[days % 7]))

    def beside_rest(self, days: Days, scored: Floats, flagged: Floats, steady: float = 1) -> Floats:
        """Give `expected`, with each segment moved as the rest of that day's traffic did, to cancel shared swings."""
        rate, expected = self.rate[days % 7], self.expected(days, scored, steady)
        by_rate, by_number = (_moved_with_rest(rate * each, flagged) for each in (scored, self.traffic[days % 7]))
        moved = np.maximum(by_rate + steady * np.maximum(by_number - by_rate, 0), LEAST_BESIDE_REST * expected)
        return np.hstack([expected[:, :1], moved[:, 1:] * (scored[:, :1] > 0)])

    def spread(self, expected: Floats, beside_rest: bool = False) -> Floats:
        """Give the standard deviation of `root`. A day far busier than the reference's is less well foreseen."""
        variance = self.variance_beside_rest if beside_rest else self.variance
        busier = np.maximum(expected * len(self.days) / (self.flags + 1), 1)
        return np.sqrt(1 + (variance - 1) * busier + expected / (self.flags + 1))


def root(count: Floats) -> Floats:
    """Anscombe's transform, after which a Poisson count of any size has a variance near 1."""
    return 2 * np.sqrt(count + 3 / 8)


def like_days(days: Days, latest: Days, traffic: Floats, fewest: int) -> Days:
    """Keep the days whose traffic, for their weekday, is like that of the latest ones, or else like most days'.

    So a lull or a peak stays out of the reference, unless it lasts and is the new normal.
    """
    weekdays = np.eye(7)[days % 7]
    logs, latest_logs = np.log(traffic[days]), np.log(traffic[latest])
    by_weekday = (weekdays.T @ logs + 1e-6 * logs.mean()) / (weekdays.sum(0) + 1e-6)
    levels = logs - by_weekday[days % 7]
    for level in (np.median(latest_logs - by_weekday[latest % 7]), np.median(levels)):
        like: Days = days[np.abs(levels - level) < np.log(LIKE_TRAFFIC)]
        if len(like) >= fewest:
            return like
    return days


def fit_reference(days: Days, scored: Floats, flagged: Floats, fields: Sequence[slice] = ()) -> Reference:
    """Fit to these days' rows of the counts. Chart 0 is all traffic."""
    scored, flagged = scored[days], flagged[days]
    weekdays = np.eye(7)[days % 7]
    # One imagined flag at the overall rate stands in for a segment that the reference has hardly seen.
    overall = (flagged[:, 0].sum() + 0.5) / scored[:, 0].sum()
    level = (flagged.sum(0) + 1) / (scored.sum(0) + 1 / overall)
    flat = scored * level
    # A day of attack in the reference should not hide the next one.
    off = root(flagged) - root(flat)
    usual = np.maximum(1.5 * np.median(np.abs(off), axis=0), LEAST_VARIANCE)
    flagged = np.minimum(flagged, np.square(np.sqrt(flat + 3 / 8) + 2 * usual))
    level = (flagged.sum(0) + 1) / (scored.sum(0) + 1 / overall)

    pattern = _weekday_factors(weekdays, flagged[:, :1], scored[:, :1] * level[0])[0]
    chart_pattern, used = _weekday_factors(weekdays, flagged, scored * level * pattern[days % 7])
    rate = level * pattern * chart_pattern
    traffic = (weekdays.T @ scored + 1e-6 * scored.mean(0)) / (weekdays.sum(0)[:, None] + 1e-6)
    fitted = scored * rate[days % 7]
    alone, beside = (_variance(flagged, each, scored > 0, used) for each in (fitted, _moved_with_rest(fitted, flagged)))
    return Reference(days, rate, traffic, flagged.sum(0), alone, beside, fields)


def _moved_with_rest(usual: Floats, flagged: Floats) -> Floats:
    """Multiply each segment's usual flags by the factor by which those outside it are off. Chart 0 has no outside."""
    seen, due = (np.maximum(each[:, :1] - each, 0) + STEADYING_FLAGS for each in (flagged, usual))
    return np.asarray(usual * seen / due)


def _variance(flagged: Floats, fitted: Floats, seen: Bools, weekday_share: Floats) -> Floats:
    """Give the long-run variance of `root` about the fit, as of an autoregression of order 1."""
    residual = (root(flagged) - root(fitted)) * seen
    count, squares = seen.sum(0), np.square(residual).sum(0)
    variance = squares / np.maximum(count - 1 - 6 * np.maximum(weekday_share, 0.5), 1)
    measured = (residual[1:] * residual[:-1]).sum(0) / np.maximum(squares, 1e-9)
    memory = np.clip((count * measured + MEMORY_WEIGHT_DAYS * USUAL_MEMORY) / (count + MEMORY_WEIGHT_DAYS), 0, 0.7)
    variance = np.maximum(variance * (1 + memory) / (1 - memory), LEAST_VARIANCE)
    return np.asarray(variance * (1 + UNCERTAIN_DAYS / np.maximum(count, 1)))


def _weekday_factors(weekdays: Floats, flagged: Floats, expected: Floats) -> tuple[Floats, Floats]:
    """Give each weekday's factor, kept only as far as weekdays differ beyond noise, and the share that was kept."""
    raw = (weekdays.T @ flagged + 0.5) / (weekdays.T @ expected + 0.5)
    fitted = root(expected * (weekdays @ raw))
    between = np.square(fitted - root(expected)).sum(0) / 6
    within = np.square(root(flagged) - fitted).sum(0) / (len(weekdays) - 7)
    kept = np.clip(1 - np.maximum(within, 1) / np.maximum(between, 1e-9), 0, 1)
    return 1 + kept * (raw - 1), kept
