"""Finds the hours in which a model's flags were grossly off, or in which it hardly scored."""

from collections import deque
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from datetime import date
from itertools import groupby
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from shadow.analysis.cells import Split
from shadow.analysis.digest import HOUR
from shadow.analysis.period import Period
from shadow.domain.columns import ROW, score
from shadow.domain.model import Model

FEWEST_REFERENCE_DAYS, MOST_REFERENCE_DAYS = 3, 14
# A break is this many flags over GROSS times the usual number, or under that share of it.
GROSS, FLAGS_OVER, FLAGS_UNDER = 3, 20, 8
# One card that is tried again and again is no broken model.
MOST_FLAGS_PER_CARD = 3
# It is over when a stretch of this many hours and usual flags lies within this factor of the usual.
CALM_HOURS, CALM_FLAGS, CALM = 3, 20, 2
FEWEST_UNSCORED = 20


class Hour(NamedTuple):
    day: date
    hour: int
    transactions: int
    scored: int
    flagged: int


@dataclass(frozen=True)
class Break:
    began: Hour
    opened: Hour
    seen: float
    usual: float
    """Both from its beginning to the hour `last`."""
    last: Hour
    """The last hour that is known to be off."""
    lately: float
    """The multiple of the usual in the stretch of hours that ends there."""
    resolved: Hour | None = None

    @classmethod
    def opening(cls, began: Hour, opened: Hour, seen: float, usual: float) -> Self:
        return cls(began, opened, seen, usual, opened, seen / usual)

    def extended(self, last: Hour, seen: float, usual: float) -> Self:
        return replace(self, seen=self.seen + seen, usual=self.usual + usual, last=last, lately=seen / usual)


class _Due(NamedTuple):
    """An hour's usual flags. Fraud need not follow a lull or a peak of good traffic, so they lie in a range."""

    by_rate: float
    by_number: float


Stretches = dict[int, list[tuple[Hour, _Due]]]


def hours(period: Period, model: Model) -> list[Hour]:
    """Count each hour with traffic, from the first day on which the model was there."""
    name = score(model.name)
    since = next((digest.day for digest in period.digests if name in digest.totals.columns), None)
    if since is None:
        return []
    period = period.between(since)
    totals = (
        period.within(period.evidence.totals)
        .filter(segment=HOUR)
        .group_by("day", hour=pl.col("value").cast(ROW["hour"]))
        .agg(pl.col("transactions").sum(), scored=pl.col("transactions").filter(name).sum())
    )
    keys = ["day", "hour", "card"]
    by_card = pl.concat(period.flagged_rows([Split(model)], keys)).group_by(keys).len()
    counted = pl.when(pl.col("card").is_null()).then("len").otherwise(pl.col("len").clip(0, MOST_FLAGS_PER_CARD))
    flags = by_card.group_by("day", "hour").agg(flagged=counted.sum())
    table = totals.join(flags, on=["day", "hour"], how="left").fill_null(0).sort("day", "hour")
    return [Hour(*row) for row in table.select(Hour._fields).iter_rows()]


def flag_breaks(counts: list[Hour], restarts: Collection[date] = ()) -> list[Break]:
    """Compare each hour with the same hour of recent days that had no break."""
    breaks: list[Break] = []
    usual_days: deque[np.ndarray] = deque(maxlen=MOST_REFERENCE_DAYS)
    stretches: Stretches = {1: [], -1: [], 0: []}
    current, pending = None, sorted(restarts)
    for day, group in groupby((each for each in counts if each.scored), lambda each: each.day):
        today, clean = list(group), current is None
        if pending and pending[0] <= day:
            pending, stretches, clean = [each for each in pending if each > day], {1: [], -1: [], 0: []}, True
            breaks += [replace(current, resolved=today[0])] if current else []
            current = None
            usual_days.clear()
        if len(usual_days) >= FEWEST_REFERENCE_DAYS:
            scored, flagged = np.sum(usual_days, axis=0)
            overall = (flagged.sum() + 1) / scored.sum()
            # Five imagined flags at the overall rate steady an hour that has few.
            rates, traffic = ((flagged + 5) / (scored + 5 / overall)).tolist(), (scored / len(usual_days)).tolist()
            for hour in today:
                due = _Due(hour.scored * rates[hour.hour], traffic[hour.hour] * rates[hour.hour])
                current = _step(current, stretches, hour, due)
                clean &= current is None
                if current and current.resolved:
                    breaks, current = [*breaks, current], None
        if clean:
            usual_days.append(np.zeros((2, 24)))
            for hour in today:
                usual_days[-1][:, hour.hour] = hour.scored, hour.flagged
    if current and (rest := stretches[0]):
        # Too short to end the break, or to say how bad it is now.
        seen, usual = sum(hour.flagged for hour, _ in rest), sum(due.by_rate for _, due in rest)
        if not _is_back(current, seen, usual):
            current = replace(current.extended(rest[-1][0], seen, usual), lately=current.lately)
    return [*breaks, current] if current else breaks


def _step(current: Break | None, stretches: Stretches, hour: Hour, due: _Due) -> Break | None:
    """Add the hour to the stretches that point up (1), down (-1) or, during a break, back to the usual (0)."""
    for way in (0,) if current else (1, -1):
        stretch = stretches[way]
        stretch.append((hour, due))
        seen = sum(each.flagged for each, _ in stretch)
        usual = _Due(*(sum(dues) for dues in zip(*(due for _, due in stretch), strict=True)))
        if current:
            if len(stretch) < CALM_HOURS or max(usual.by_rate, seen / CALM) < CALM_FLAGS:
                return current
            stretch.clear()
            is_back = _is_back(current, seen, usual.by_rate)
            return replace(current, resolved=hour) if is_back else current.extended(hour, seen, usual.by_rate)
        beyond = (seen - GROSS * max(usual)) / FLAGS_OVER if way > 0 else (min(usual) / GROSS - seen) / FLAGS_UNDER
        if beyond >= 1:
            began, stretches[1], stretches[-1] = stretch[0][0], [], []
            return Break.opening(began, hour, seen, usual.by_rate)
        if beyond <= 0:
            stretch.clear()
    return current


def _is_back(current: Break, seen: float, usual: float) -> bool:
    return seen <= usual * CALM if current.seen > current.usual else seen >= usual / CALM


def outages(counts: list[Hour], sample: float) -> Iterator[Break]:
    """Find where the model scored under half of its usual share. `sample` is the share that it is given."""
    current, began = None, None
    scored = offered = 0
    seen = due = 0.0
    for hour in counts:
        began = began or hour
        seen, due = seen + hour.scored, due + hour.transactions * min(scored / offered if scored else 1, sample)
        failing = seen < due / 2
        # Some models never see a part of the traffic, so a first share that is low is taken as the usual one.
        failing &= bool(scored) or not seen
        if (failing or current) and due < FEWEST_UNSCORED:
            continue
        if failing:
            current = current.extended(hour, seen, due) if current else Break.opening(began, hour, seen, due)
        else:
            scored, offered = scored + hour.scored, offered + hour.transactions
            if current:
                yield replace(current, resolved=hour)
            current = None
        began, seen, due = None, 0, 0
    if current:
        yield current.extended(counts[-1], seen, due) if seen < due / 2 else current
