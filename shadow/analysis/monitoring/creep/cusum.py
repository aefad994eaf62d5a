"""Goes through the days with a cumulative sum (CUSUM) for all traffic, and one for each segment against the rest."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

import numpy as np

from shadow.analysis.monitoring.creep.reference import Days, Reference, fit_reference, like_days, root
from shadow.domain.columns import Bools, Floats

FEWEST_REFERENCE_DAYS, MOST_REFERENCE_DAYS = 14, 112
# Days this recent stay out of the reference, or a slow rise would become its own yardstick.
GUARD_DAYS = 7
# These constants were chosen on the seeds below 100,000 of benchmarks/alerts, which reports on later ones.
# The standard deviations that a sum has to reach.
LIMIT, SEGMENT_LIMIT = 3.0, 4.0
# As a share of the limit, so that no single day reaches it. A break as sudden as that is for the hourly check.
MOST_IN_A_DAY = 2 / 3
# What a day must exceed to add to the sum: in standard deviations, as a share of the usual flags, and in flags.
SLACK, SLACK_SHARE, SLACK_FLAGS = 0.62, 0.1, 5
SEGMENT_SLACK, SEGMENT_SLACK_SHARE = 0.47, 0.1
SLACK_ON_RETURN = 0.5, 1.25
# A lull must not pass for the end of a rise, so for that only this share of the flags is taken to stay in one.
STEADY_ON_RETURN = 0.5
# For a rise to get much worse, days must exceed its level so far by more than this many further standard deviations,
# this share of the usual flags and this share of the extra ones.
WORSE_SLACK, WORSE_SHARE, WORSE_SHARE_OF_EXTRA = 0.5, 0.25, 0.5
# In standard deviations of the whole rise.
ONSET_TOLERANCE = 0.5

End = Literal["returned", "restarted", "worsened"]


@dataclass(frozen=True)
class Rise:
    """Days are row numbers of the counts."""

    began: int
    opened: int
    last: int
    """The last day known to be high."""
    reference: Reference
    opened_by: int
    """The chart whose sum reached its limit."""
    worsens: bool = False
    """It takes over from the rise before it, which is much smaller."""
    resolved: int | None = None
    end: End | None = None

    @property
    def days(self) -> Days:
        return np.arange(self.began, self.last + 1)


class _Sums:
    """One sum per chart, as a share of its limit, with the length and the total of the run of days that it is in."""

    def __init__(self, limits: Floats) -> None:
        self.limits = limits
        self.shares, self.totals = np.zeros((2, len(limits)))
        self.days = np.zeros(len(limits), np.intp)
        self._deviations: list[Floats] = []

    def add(self, deviations: Floats, slack: Floats, counted: Bools) -> None:
        step = np.minimum((deviations - slack) / self.limits, MOST_IN_A_DAY)
        self.shares = np.maximum(self.shares + step * counted, 0)
        self.days = np.where(self.shares > 0, self.days + 1, 0)
        self.totals = np.where(self.shares > 0, self.totals + deviations * counted, 0)
        self._deviations.append(deviations * counted)

    def clearest_rise(self) -> tuple[int, int]:
        """Of the charts at their limit, give the one that a step up fits best, and the days since that step.

        A run often starts with a few days of chance, so this is the longest part of it that fits about as well as any.
        """
        fits = {chart: self._step_fits(chart) for chart in np.flatnonzero(self.shares >= 1).tolist()}
        chart = max(fits, key=lambda each: fits[each].max())
        return chart, int(np.flatnonzero(fits[chart] >= fits[chart].max() - ONSET_TOLERANCE)[-1]) + 1

    def _step_fits(self, chart: int) -> Floats:
        """Give the z-score of the run's last day, of its last two days, and so on."""
        backwards = np.cumsum([each[chart] for each in self._deviations[-self.days[chart] :]][::-1])
        return np.asarray(backwards / np.sqrt(np.arange(len(backwards)) + 1))


class _OpenRise:
    """Follows a rise, to say when it is over and when it has got much worse."""

    def __init__(self, rise: Rise, sums: _Sums) -> None:
        self.rise, self.sums, self.high = rise, sums, sums.shares >= 1
        self.returns, self.worse = _Sums(np.full(len(sums.limits), LIMIT)), _Sums(sums.limits)
        # Per chart, the flags seen and due from the opening to the start of its run of worse days, and within that run.
        self.level, self.run = np.zeros((2, 2, len(sums.limits)))

    def has_worsened(self, flagged: Floats, expected: Floats, spread: Floats, slack: Floats, seen: Bools) -> bool:
        if self.level.any():
            extra = np.maximum((self.level[0] + 1) / (self.level[1] + 1) - 1, 0)
            so_far = expected * (1 + extra)
            worth_knowing = root(so_far + expected * np.maximum(WORSE_SHARE, WORSE_SHARE_OF_EXTRA * extra))
            # Swings grow with the level.
            spread = spread * np.sqrt(1 + extra)
            slack = np.maximum(slack + WORSE_SLACK, (worth_knowing - root(so_far)) / spread)
            self.worse.add((root(flagged) - root(so_far)) / spread, slack, seen)
        self.run += flagged, expected
        settled = self.run * (self.worse.shares == 0)
        self.level, self.run = self.level + settled, self.run - settled
        return bool(self.worse.shares.max() >= 1)

    def has_returned(self, day: int, deviations: Floats) -> bool:
        """The same sum, turned round, says when a chart has come back: halfway down from where it stood."""
        halfway = np.clip(self.sums.totals / np.maximum(self.sums.days, 1) / 2, *SLACK_ON_RETURN)
        self.returns.add(-deviations, -halfway, self.high)
        back = self.high & (self.returns.shares >= 1)
        self.sums.shares[back] = self.returns.shares[back] = 0
        self.high = (self.high & ~back) | (self.sums.shares >= 1)
        if (self.high & (self.returns.shares == 0)).any():
            self.rise = replace(self.rise, last=day)
        return not self.high.any()


def find_rises(
    scored: Floats, flagged: Floats, fields: Sequence[slice] = (), restarts: Collection[int] = ()
) -> list[Rise]:
    """Find the rises in counts by day and chart, where chart 0 is all traffic. No day looks at a later one.

    `fields` has the charts of each field's values. A new reference begins on each day of `restarts`. A day without
    traffic changes nothing.
    """
    edges = sorted({0, len(scored), *(day for day in restarts if 0 < day < len(scored))})
    rises: list[Rise] = []
    for start, end in pairwise(edges):
        rises += _follow(start + np.flatnonzero(scored[start:end, 0]), scored, flagged, fields)
        if rises and rises[-1].resolved is None and end < len(scored):
            rises[-1] = replace(rises[-1], resolved=end, end="restarted")
    return rises


def _follow(days: Days, scored: Floats, flagged: Floats, fields: Sequence[slice]) -> list[Rise]:
    limits = np.where(np.arange(scored.shape[1]) == 0, LIMIT, SEGMENT_LIMIT)
    rises: list[Rise] = []
    quiet, sums = np.ones(len(days), dtype=bool), _Sums(limits)
    reference, current = None, None

    def opening(at: int, reached: _Sums, reference: Reference, worsens: bool = False) -> Rise:
        (chart, lasted), day = reached.clearest_rise(), int(days[at])
        return Rise(int(days[at + 1 - lasted]), day, day, reference, chart, worsens)

    for week in range(FEWEST_REFERENCE_DAYS, len(days), 7):
        if reference is None or (current is None and sums.shares.max() < 1 / 2):
            before = max(week - GUARD_DAYS, FEWEST_REFERENCE_DAYS)
            usual = days[:before][quiet[:before]][-MOST_REFERENCE_DAYS:]
            usual = like_days(usual, days[week - 7 : week], scored[:, 0], FEWEST_REFERENCE_DAYS)
            reference = fit_reference(usual, scored, flagged, fields)
        block = days[week : week + 7]
        expected = reference.beside_rest(block, scored[block], flagged[block])
        spread = reference.spread(expected, beside_rest=True)
        deviations, slack = (root(flagged[block]) - root(expected)) / spread, _slack(reference, expected, spread)
        for n, day in enumerate(block.tolist()):
            at, seen = week + n, scored[day] > 0
            sums.add(deviations[n], slack[n], seen)
            if current is None and sums.shares.max() < 1:
                continue
            current = current or _OpenRise(opening(at, sums, reference), sums)
            quiet[: at + 1] &= days[: at + 1] < current.rise.began
            today = flagged[day], expected[n], spread[n], slack[n], seen
            if current.has_worsened(*today):
                worse = opening(at, current.worse, reference, worsens=True)
                last = min(current.rise.last, worse.began - 1)
                rises.append(replace(current.rise, last=last, resolved=day, end="worsened"))
                sums.shares = np.maximum(sums.shares, current.worse.shares)
                current = _OpenRise(worse, sums)
                current.has_worsened(*today)
                continue
            on_return = reference.beside_rest(block[[n]], scored[[day]], flagged[[day]], STEADY_ON_RETURN)[0]
            if current.has_returned(day, (root(flagged[day]) - root(on_return)) / spread[n]):
                rises.append(replace(current.rise, resolved=day, end="returned"))
                current, sums = None, _Sums(limits)
    return [*rises, current.rise] if current else rises


def _slack(reference: Reference, expected: Floats, spread: Floats) -> Floats:
    segments = max(int(np.count_nonzero(reference.flags)) - 1, 1)
    # The chance of a false alarm falls as exp(-2 * slack * limit), so this shares one budget among the segments.
    slack = np.full(expected.shape[1], SEGMENT_SLACK + np.log(segments) / (2 * SEGMENT_LIMIT))
    share = np.full(expected.shape[1], SEGMENT_SLACK_SHARE)
    slack[0], share[0] = SLACK, SLACK_SHARE
    worth_knowing = (root(expected + np.maximum(expected * share, SLACK_FLAGS)) - root(expected)) / spread
    return np.asarray(np.maximum(slack, worth_knowing))
