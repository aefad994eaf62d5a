"""The flags of a rise as rows, beside usual ones, and the pools among them from which a review can be drawn."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl

from shadow.analysis.cells import is_flagged, segment_text
from shadow.analysis.digest import AMOUNT_BAND, HOUR
from shadow.analysis.monitoring.creep.counts import Counts
from shadow.analysis.monitoring.creep.excess import Excess, caught_frauds
from shadow.analysis.monitoring.creep.reviews import Pool
from shadow.analysis.period import Period
from shadow.analysis.shared_traits import Trait
from shadow.domain.columns import segment
from shadow.domain.model import Model

LATEST_DAYS = 7
FEWEST_FLAGS = 30


@dataclass(frozen=True)
class Flags:
    """Some kind of a rise's flags, in its segment if it has one."""

    pool: Pool
    """Their numbers on the rise's latest days."""
    rows: pl.DataFrame
    """Of those days. They may be only a sample."""
    usual_rows: pl.DataFrame
    """Of the reference's days."""

    def split_by(self, trait: Trait) -> "Split":
        """Give those with the trait and those without. The rows must be those in which it was found."""
        pool, holds, usually = self.pool, trait.holds(self.rows), trait.holds(self.usual_rows)
        having = Pool(pool.seen * trait.share, pool.usual * trait.share_of_others)
        lacking = Pool(pool.seen - having.seen, pool.usual - having.usual)
        return (
            Flags(having, self.rows.filter(holds), self.usual_rows.filter(usually)),
            Flags(lacking, self.rows.filter(~holds), self.usual_rows.filter(~usually)),
        )

    @property
    def on_like_days(self) -> pl.DataFrame:
        """The usual rows of the last few days with the rise's weekdays, as a weekend's flags differ from a Monday's."""
        day = pl.col("day")
        rows = self.usual_rows.filter(day.dt.weekday().is_in(self.rows["day"].dt.weekday().unique().implode()))
        return rows.filter(day.rank("dense", descending=True) <= LATEST_DAYS)


Split = Sequence[Flags]


def all_flags(period: Period, model: Model, excess: Excess) -> Flags:
    rows = period.evidence.top_rows.filter(is_flagged(model)).drop(segment(HOUR), segment(AMOUNT_BAND))
    if excess.segment:
        rows = rows.filter(segment_text(excess.segment[0]) == excess.segment[1])
    days = list(excess.usual_by_day)[-LATEST_DAYS:]
    latest, usual_rows = (period.only(each).within(rows) for each in (days, excess.reference_days))
    return Flags(Pool(len(latest), sum(excess.usual_by_day[day] for day in days)), latest, usual_rows)


def splits(period: Period, model: Model, counts: Counts, excess: Excess, flags: Flags) -> Iterator[Split]:
    """Give the flags whole, and split by whether a second model raises them too. Each pool has its labels."""
    chart = counts.charts.index(excess.segment) if excess.segment else 0

    def part(chosen: pl.Expr, latest: pl.DataFrame, usual: pl.DataFrame) -> Flags:
        rows, usual_rows = latest.filter(chosen), usual.filter(chosen)
        caught = caught_frauds(period, model, counts, chart, chosen)
        days, all_days = ((each["day"] - counts.first).dt.total_days().to_numpy() for each in (usual_rows, usual))
        frauds, exposure = float(caught.frauds[np.unique(all_days)].sum()), float(caught.share[days].sum())
        pool = Pool(
            flags.pool.seen * len(rows) / max(len(latest), 1),
            flags.pool.usual * (len(usual_rows) / len(usual) if len(usual) else 1),
            frauds / caught.run,
            max(exposure - frauds, 0) / caught.run,
        )
        return Flags(pool, rows, usual_rows)

    yield [part(is_flagged(model), flags.rows, flags.usual_rows)]
    if excess.agreement:
        other = period.evidence.model(excess.agreement.witness)
        # Shares are taken of the rows that its present version scored.
        scored = is_flagged(other).is_not_null() & (pl.col("day") >= (other.since or date.min))
        latest, usual = flags.rows.filter(scored), flags.usual_rows.filter(scored)
        if min(len(latest), len(usual)) >= FEWEST_FLAGS:
            yield [part(chosen, latest, usual) for chosen in (~is_flagged(other), is_flagged(other))]
