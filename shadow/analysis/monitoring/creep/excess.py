"""A model's rises in a period, each with its place and cause."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import polars as pl

from shadow.analysis.cells import Split, is_flagged
from shadow.analysis.labels.probability import Route, cell_probability
from shadow.analysis.metrics.intervals import TOLERATED
from shadow.analysis.metrics.scorecard import fraud_rows
from shadow.analysis.monitoring.creep.cause import (
    Agreement,
    Basis,
    Caught,
    Cause,
    Labelled,
    Reviewed,
    cause_of,
    from_labels,
    from_witness,
)
from shadow.analysis.monitoring.creep.counts import Counts
from shadow.analysis.monitoring.creep.cusum import End, Rise, find_rises
from shadow.analysis.monitoring.creep.place import strongest_chart
from shadow.analysis.monitoring.creep.reviews import Sheet, from_reviews
from shadow.analysis.period import Period
from shadow.domain.columns import Floats, ratio, sums_by
from shadow.domain.figure import clustering
from shadow.domain.model import Model

# Sheets count together if they were drawn within this time of the last, which is recent for as long.
RECENT = timedelta(3)


@dataclass(frozen=True)
class FlagCount:
    seen: float
    usual: float
    scored: float


@dataclass(frozen=True)
class Excess:
    began: date
    opened: date
    last: date
    resolved: date | None
    end: End | None
    worsens: bool
    """It takes over from a much smaller rise."""
    segment: tuple[str, str] | None
    inside: FlagCount
    """In the segment, if there is one."""
    overall: FlagCount
    usual_by_day: Mapping[date, float]
    """Inside, for its days that had traffic."""
    deviations: float
    reference_days: Sequence[date]
    agreement: Agreement | None
    labelled: Labelled | None
    reviewed: Reviewed | None
    cause: Cause
    settled_by: Basis | None


def excesses(
    period: Period, model: Model, counts: Counts, restarts: Collection[date], sheets: Sequence[Sheet] = ()
) -> Iterator[Excess]:
    """`sheets` are the answered ones that were drawn for any incident."""
    scored, flagged = counts.scored(model.name), counts.flagged(model.name)
    for rise in find_rises(scored, flagged, counts.fields, [counts.row(day) for day in restarts]):
        chart, days = strongest_chart(rise, scored, flagged), rise.days
        expected = rise.reference.expected(days, scored[days])
        inside, overall = (
            FlagCount(*(float(array[:, each].sum()) for array in (flagged[days], expected, scored[days])))
            for each in (chart, 0)
        )
        variance = np.square(rise.reference.spread(expected)[:, chart]) @ expected[:, chart]
        opened, last = counts.day(rise.opened), counts.day(rise.last)
        resolved = None if rise.resolved is None else counts.day(rise.resolved)
        # Late data can move the opening past a sheet's day. But a sheet of the rise before says nothing of a worse one.
        since = opened if rise.worsens else counts.day(rise.began)
        answered = [each for each in sheets if each.model == model.name and since <= each.last < (resolved or date.max)]
        reviewed_through = max((each.last for each in answered), default=last)
        reviewed = from_reviews([each.answers for each in answered if reviewed_through - each.last <= RECENT])
        agreement = _agreement(period, counts, model, rise, chart)
        labelled = from_labels(rise, chart, scored, flagged, caught_frauds(period, model, counts, chart))
        cause, settled_by = cause_of(agreement, labelled, reviewed, last - reviewed_through <= RECENT)
        usual = zip(days.tolist(), expected[:, chart].tolist(), strict=True)
        yield Excess(
            began=counts.day(rise.began),
            opened=opened,
            last=last,
            resolved=resolved,
            end=rise.end,
            worsens=rise.worsens,
            segment=counts.charts[chart] if chart else None,
            inside=inside,
            overall=overall,
            usual_by_day={counts.day(row): flags for row, flags in usual if scored[row, 0]},
            deviations=float((inside.seen - inside.usual) / np.sqrt(np.maximum(variance, 1))),
            reference_days=[counts.day(row) for row in rise.reference.days.tolist()],
            agreement=agreement,
            labelled=labelled,
            reviewed=reviewed,
            cause=cause,
            settled_by=settled_by,
        )


def _agreement(period: Period, counts: Counts, model: Model, rise: Rise, chart: int) -> Agreement | None:
    """Ask the model that usually agrees most, as far as it is the same version as when the rise began."""
    witnesses = []
    for other in period.evidence.models:
        since = max(counts.row(other.since), 0) if other.since else 0
        rows = range(since, counts.days) if since <= rise.began else range(since - 1)
        if other is not model:
            witnesses.append(counts.witness(model.name, other.name, rows))
    witnesses.sort(key=lambda each: -each.agreed[rise.reference.days, 0].sum())
    return next(filter(None, (from_witness(rise, chart, each) for each in witnesses)), None)


def caught_frauds(period: Period, model: Model, counts: Counts, chart: int, among: pl.Expr | bool = True) -> Caught:
    """A day counts for nothing if the labels cannot speak for its flags, as when they were all declined."""
    (field, value), strata = counts.charts[chart], period.nowcast.strata

    def by_day(days: pl.Series, values: Floats) -> Floats:
        return sums_by((days - counts.first).dt.total_days().to_numpy(), values, counts.days)

    flags = period.cells([Split(model)]).filter(is_flagged(model))
    probability, size = cell_probability(flags, period.evidence.delays), flags["transactions"].to_numpy()
    has_probability = (probability.now > 0) & (probability.route != Route.EARLY_CHARGEBACK)
    raised, beyond_reach, expected = (
        by_day(flags["day"], size * each)
        for each in (1, ~has_probability & flags["open"].to_numpy(), has_probability * probability.now)
    )
    share = np.where(beyond_reach <= TOLERATED * raised, ratio(expected, raised), 0)
    frauds = fraud_rows(period, [Split(model)], field).with_columns(weight=strata.inverse_probabilities)
    frauds = period.within(frauds).filter(is_flagged(model), among, value=value)
    weights = frauds["weight"].to_numpy() * share[(frauds["day"] - counts.first).dt.total_days().to_numpy()]
    uneven = (np.square(weights).sum() + 1) / (weights.sum() + 1)
    return Caught(by_day(frauds["day"], weights), share, clustering(frauds["card"]) * float(uneven))
