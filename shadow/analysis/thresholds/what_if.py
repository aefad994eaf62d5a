"""What a model would have flagged, caught and cost at other thresholds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from math import inf

import polars as pl

from shadow.analysis.cells import Split, is_flagged
from shadow.analysis.digest import ALL
from shadow.analysis.metrics.definitions import METRICS
from shadow.analysis.metrics.scorecard import ALL_TRAFFIC, Figures, Groups, Scorecard, figures_of
from shadow.analysis.metrics.tally import Tally
from shadow.analysis.period import Period
from shadow.config.review import Costs
from shadow.domain.columns import action, score
from shadow.domain.model import Model
from shadow.domain.policy import Action


@dataclass(frozen=True)
class WhatIf:
    threshold: float | None
    """None: flag nothing, or go by rules."""
    flagged: int
    flagged_per_day: float
    peak_per_day: float
    daily_flags: Sequence[float]
    """The flags of each day that has any, ascending."""
    figures: Figures
    """All of `METRICS`."""


def what_if(
    period: Period, model: Model, cuts: Sequence[Sequence[float]], costs: Costs | None, groups: Groups = ALL_TRAFFIC
) -> list[list[WhatIf]]:
    """Try some cuts for each group, as many for each, in one pass over the rows."""
    ascending = sorted({cut for of_group in cuts for cut in of_group})
    if not ascending:
        return [[] for _ in cuts]
    splits, level = [Split(model, ascending)], pl.col(action(model.name))
    cells, tallies, daily = period.cells(splits, groups.field), [], []
    for of_option in zip(*cuts, strict=True):
        needed = pl.lit(pl.Series([ascending.index(cut) + 1 for cut in of_option])).gather(groups.number)
        scorecard = Scorecard(period, model, cells, splits, (level >= needed) * Action.DECLINE, groups)
        tallies.append(scorecard.tally(period))
        daily += _daily_flags(cells.filter(level >= needed), groups)
    outcomes = _outcomes(period, model, Tally.side_by_side(tallies), daily, costs)

    def tried(place: int, cut: float) -> WhatIf:
        return replace(outcomes[place], threshold=model.policy.risk(cut) if cut < inf else None)

    return [
        [tried(n * len(cuts) + group, cut) for n, cut in enumerate(of_group)] for group, of_group in enumerate(cuts)
    ]


def as_configured(period: Period, model: Model, costs: Costs | None, groups: Groups = ALL_TRAFFIC) -> list[WhatIf]:
    """Give what the model's own actions did in each group."""
    splits = [Split(model)]
    cells = period.cells(splits, groups.field)
    tally = Scorecard(period, model, cells, splits, pl.col(action(model.name)), groups).tally(period)
    return _outcomes(period, model, tally, _daily_flags(cells.filter(is_flagged(model)), groups), costs)


def _daily_flags(flagged_cells: pl.DataFrame, groups: Groups) -> list[list[int]]:
    days = flagged_cells.group_by("day", group=groups.number).agg(pl.col("transactions").sum())
    by_group = dict(days.group_by("group").agg(pl.col("transactions").sort()).iter_rows())
    return [by_group.get(number, []) for number in range(len(groups.values))]


def _outcomes(
    period: Period, model: Model, tally: Tally, daily: Sequence[Sequence[int]], costs: Costs | None
) -> list[WhatIf]:
    days, flags = days_scored(period, model) or 1, tally.transactions[1:].sum(0).astype(int).tolist()
    share = day_share(period, model)
    scaled = [[count / share for count in counts] for counts in daily]
    return [
        WhatIf(None, count, count / days, max(by_day, default=0.0), by_day, {name: figures[name] for name in METRICS})
        for count, by_day, figures in zip(flags, scaled, figures_of(period, tally, costs, list(METRICS)), strict=True)
    ]


def daily_scored(period: Period, model: Model) -> dict[date, int]:
    """Count the transactions that the model scored on each day. Those of a file count only if they have a label."""
    totals = period.within(period.evidence.totals).filter(score(model.name), segment=ALL)
    totals = totals.filter("final") if period.evidence.labelled_only else totals
    return dict(totals.group_by("day").agg(pl.col("transactions").sum()).sort("day").iter_rows())


def days_scored(period: Period, model: Model) -> float:
    """A model that is given a sample would see every transaction once it is live, so its days count in part."""
    counts = daily_scored(period, model)
    return (
        sum(count / period.evidence.traffic[day] for day, count in counts.items()) if model.sample < 1 else len(counts)
    )


def day_share(period: Period, model: Model) -> float:
    """Give the part of the mean day's traffic that a model with a sample scored. For any other it is 1."""
    return (days_scored(period, model) / max(len(daily_scored(period, model)), 1) or 1) if model.sample < 1 else 1
