"""The flags of a rise as rows, beside usual ones, and the pools among them from which a review can be drawn."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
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
# Where a week has few usual flags, more days are taken to compare with. Each day's features have to be read whole.
ENOUGH_USUAL_FLAGS, MOST_USUAL_DAYS = 600, 28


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
        """The usual rows of the last days with the rise's weekdays, as a weekend's flags differ from a Monday's."""
        day = pl.col("day")
        rows = self.usual_rows.filter(day.dt.weekday().is_in(self.rows["day"].dt.weekday().unique().implode()))
        age = day.rank("dense", descending=True)
        is_needed = day.rank("min", descending=True) <= ENOUGH_USUAL_FLAGS
        return rows.filter((age <= LATEST_DAYS) | (is_needed & (age <= MOST_USUAL_DAYS)))


Split = Sequence[Flags]


def all_flags(period: Period, model: Model, excess: Excess) -> Flags:
    rows = period.evidence.top_rows.filter(is_flagged(model)).drop(segment(HOUR), segment(AMOUNT_BAND))
    if excess.segment:
        rows = rows.filter(segment_text(excess.segment[0]) == excess.segment[1])
    days = list(excess.usual_by_day)[-LATEST_DAYS:]
    latest, usual_rows = (period.only(each).within(rows) for each in (days, excess.reference_days))
    return Flags(Pool(len(latest), sum(excess.usual_by_day[day] for day in days)), latest, usual_rows)


def splits(
    period: Period, model: Model, counts: Counts, excess: Excess, flags: Flags, by_traits: Sequence[Split]
) -> list[Split]:
    """Give the flags whole, by whether a second model raises them too, and `by_traits`. Each pool has its labels."""
    chart = counts.charts.index(excess.segment) if excess.segment else 0

    def with_labels(part: Flags) -> Flags:
        usual = flags.usual_rows.join(part.usual_rows, on=["id", "time"], how="semi")
        caught = caught_frauds(period, model, counts, chart, pl.col("id").is_in(usual["id"].implode()))
        days = (usual["day"] - counts.first).dt.total_days().to_numpy()
        frauds, exposure = float(caught.frauds[np.unique(days)].sum()), float(caught.share[days].sum())
        pool = replace(part.pool, usual_frauds=frauds / caught.run, usual_good=max(exposure - frauds, 0) / caught.run)
        return replace(part, pool=pool)

    options = [[flags], *_by_agreement(period, excess, flags), *by_traits]
    return [[with_labels(part) for part in split] for split in options]


def _by_agreement(period: Period, excess: Excess, flags: Flags) -> Iterator[Split]:
    if not excess.agreement:
        return
    other = period.evidence.model(excess.agreement.witness)
    # Shares are taken of the rows that its present version scored.
    scored = is_flagged(other).is_not_null() & (pl.col("day") >= (other.since or date.min))
    latest, usual = flags.rows.filter(scored), flags.usual_rows.filter(scored)

    def part(chosen: pl.Expr) -> Flags:
        rows, usual_rows = latest.filter(chosen), usual.filter(chosen)
        pool = Pool(flags.pool.seen * len(rows) / len(latest), flags.pool.usual * len(usual_rows) / len(usual))
        return Flags(pool, rows, usual_rows)

    if min(len(latest), len(usual)) >= FEWEST_FLAGS:
        yield [part(~is_flagged(other)), part(is_flagged(other))]
