"""A model's cheapest decline, review and challenge cuts: chosen on the earlier days, and measured on the later ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from math import inf

import numpy as np
import polars as pl

from shadow.analysis.cells import Split
from shadow.analysis.digest import ALL, MISSING, OTHER
from shadow.analysis.metrics.definitions import NO_FRAUD, Confusion, cost
from shadow.analysis.metrics.intervals import TOLERATED, Estimates
from shadow.analysis.metrics.knowledge import knowledge
from shadow.analysis.metrics.scorecard import ALL_TRAFFIC, Groups, Scorecard, fraud_rows
from shadow.analysis.metrics.segments import largest
from shadow.analysis.metrics.tally import Tallier, Tally
from shadow.analysis.period import Period
from shadow.analysis.thresholds.cheapest import Frontier, cheapest, frontier
from shadow.analysis.thresholds.digits import shortest_above
from shadow.analysis.thresholds.layout import Bands, BesideLive, Layout, decline_cut
from shadow.analysis.thresholds.study import CURVE_DEPTH, sweep
from shadow.analysis.thresholds.what_if import daily_scored, days_scored
from shadow.config.fields import Transactions
from shadow.config.review import Costs
from shadow.domain.columns import Floats, Ints, action, ratio
from shadow.domain.figure import Figure
from shadow.domain.model import Model
from shadow.domain.policy import Action, Rule

CHOOSING_SHARE = 2 / 3
MOST_CUTS = 300
# With fewer labelled frauds, a value's own three cuts would mostly follow chance.
FEWEST_FRAUDS = 50
TOO_FEW_DAYS = "It takes two days that the model scored and was not trained on: one to choose, and one to measure."


@dataclass(frozen=True)
class Measured:
    """What some rules would have done on the later days."""

    field: str
    """The segment whose values may have cuts of their own, or `ALL`."""
    values: Sequence[str]
    """Those that do."""
    rules: Sequence[Rule]
    actions: Mapping[str, int]
    actions_per_day: Mapping[str, float]
    peak_reviews: float
    figures: Mapping[str, Figure]
    """`cost`, `saving` against the model's live policy, and `approval_rate`."""


@dataclass(frozen=True)
class BestBands:
    review_capacity: float | None
    reason: str | None = None
    """Why there are none."""
    chosen_on: tuple[date, date] | None = None
    measured_on: tuple[date, date] | None = None
    kept_decline: float | None = None
    """The live decline threshold, if what it declines has no labels and so stays declined."""
    plans: Sequence[Measured] = ()
    """The common cuts first, and then one for each segment."""


def best_bands(
    period: Period, model: Model, costs: Costs, capacity: float | None, segments: Sequence[str], fields: Transactions
) -> BestBands:
    untrained = model.trained_through and model.trained_through + timedelta(1)
    period = period.between(model.same_scale_since).between(untrained)
    days = list(daily_scored(period, model))
    if len(days) < 2:
        return BestBands(capacity, TOO_FEW_DAYS)
    choosing = round(CHOOSING_SHARE * len(days))
    earlier, later = period.only(days[:choosing]), period.only(days[choosing:])
    search = _Search(earlier, model, costs, capacity)
    if search.reason:
        return BestBands(capacity, search.reason, earlier.span)
    plans = [_measure(later, model, search.layout(name), costs, fields) for name in (ALL, *segments)]
    kept = model.policy.risk(search.kept) if search.kept < inf else None
    return BestBands(capacity, None, earlier.span, later.span, kept, plans)


class _Search:
    """Prices each action on each level of the scores. Level `n` starts at `cuts[n - 1]`, and level 0 is approved."""

    def __init__(self, period: Period, model: Model, costs: Costs, capacity: float | None) -> None:
        self.period, self.model, self.costs = period, model, costs
        self.most_reviews = inf if capacity is None else capacity * days_scored(period, model) + 1e-6
        live = decline_cut(model.policy)
        self.cuts = _candidates(period, model, live)
        self.split = Split(model, self.cuts.tolist())
        cells = period.cells([self.split])
        tally = self._tally(cells, ALL_TRAFFIC).group(0)
        declined = slice(self.cuts.searchsorted(live) + 1, None)
        hidden = tally.beyond_reach[declined].sum() > TOLERATED * tally.transactions[declined].sum()
        self.kept = live if hidden else inf
        # The levels from this one on stay declined.
        self.free = int(self.cuts.searchsorted(self.kept)) + 1
        (self.reason,) = self._why_unknown(cells, ALL_TRAFFIC)
        if not self.reason and not tally.labelled[: self.free].any():
            self.reason = NO_FRAUD
        self.common = self._frontier(tally, self.most_reviews).actions[-1]

    def layout(self, segment: str) -> Layout:
        """Let the values with enough labelled fraud share the reviews that the rest leave under the common cuts."""
        common = self._bands(self.common)
        if segment == ALL:
            return Layout(common)
        cells = self.period.cells([self.split], segment)
        groups = largest(cells, segment)
        tally, reasons = self._tally(cells, groups), self._why_unknown(cells, groups)
        apart = [
            number
            for number, value in enumerate(groups.values)
            if value not in (MISSING, OTHER)
            and not reasons[number]
            and tally.labelled[: self.free, number].sum() >= FEWEST_FRAUDS
        ]
        rest = np.delete(tally.transactions[: self.free], apart, axis=1)
        left = self.most_reviews - rest[self.common == Action.REVIEW].sum()
        chosen = cheapest([self._frontier(tally.group(number), left) for number in apart], left)
        by_value = {groups.values[number]: self._bands(each) for number, each in zip(apart, chosen, strict=True)}
        return Layout(common, {value: bands for value, bands in by_value.items() if bands != common}, segment)

    def _tally(self, cells: pl.DataFrame, groups: Groups) -> Tally:
        frauds, level = fraud_rows(self.period, [self.split], groups.field), pl.col(action(self.model.name))
        shape = len(self.cuts) + 1, len(groups.values)
        tallier = Tallier(self.period.nowcast, cells, frauds, level, groups.number, shape)
        return tallier.tally(self.period.frauds(self.model))

    def _why_unknown(self, cells: pl.DataFrame, groups: Groups) -> list[str | None]:
        free = cells.filter(pl.col(action(self.model.name)) < self.free)
        free = free if free.height else cells
        return [each.why_unknown("cost", self.costs) for each in knowledge(self.period, self.model, free, groups)]

    def _frontier(self, tally: Tally, most_reviews: float) -> Frontier:
        """A level is too thin to cap its weighted frauds at its size, which would lose fraud that its band holds."""
        tally = tally.each(lambda sums: sums[None, : self.free])
        # Payments of which nothing is known are not taken for good ones.
        transactions, amount = tally.counted
        good = transactions - tally.beyond_reach - tally.frauds
        good_amount = amount - tally.beyond_reach * ratio(tally.open_amount, tally.open) - tally.fraud_amount
        prices = [
            cost(Confusion([each], tally.frauds, good, tally.fraud_amount, good_amount, self.costs)) for each in Action
        ]
        return frontier(np.array(prices), tally.transactions[0], most_reviews)

    def _bands(self, actions: Ints) -> Bands:
        actions = np.pad(actions, (0, len(self.cuts) + 1 - self.free), constant_values=Action.DECLINE)
        return [(float(self.cuts[n]), Action(actions[n + 1])) for n in np.flatnonzero(np.diff(actions))[::-1]]


def _candidates(period: Period, model: Model, live: float) -> Floats:
    """Give the cuts to try: every score if they are few, or else half of them spread by volume and half by fraud."""
    swept = sweep(period, model, [], CURVE_DEPTH)
    cuts = swept.cuts[:-1]
    if len(cuts) > MOST_CUTS:
        volumes = np.geomspace(1, swept.scored, MOST_CUTS // 2).round()
        by_volume = swept.cuts[::-1][swept.flagged[::-1].searchsorted(volumes)]
        caught = np.linspace(0, 1, MOST_CUTS // 2) * swept.frauds
        cuts = np.union1d(by_volume, swept.steps.risks[::-1][swept.steps.frauds[::-1].searchsorted(caught)])[:-1]
    halfway = np.append(-inf, (cuts[:-1] + cuts[1:]) / 2)
    return np.union1d([*map(shortest_above, halfway.tolist(), cuts.tolist())], [live] * (live < inf))


def _measure(period: Period, model: Model, layout: Layout, costs: Costs, fields: Transactions) -> Measured:
    splits, pair = [BesideLive(model, layout=layout)], pl.col(action(model.name))
    cells, chosen = period.cells(splits), pair // len(Action)
    (figures,) = Scorecard(period, model, cells, splits, chosen).figures([period], costs, ["cost", "approval_rate"])

    shape = len(Action) ** 2, 1
    tallier = Tallier(period.nowcast, cells, fraud_rows(period, splits), pair, ALL_TRAFFIC.number, shape)
    ours, live = ([Action(each) for each in part] for part in np.divmod(range(shape[0]), len(Action)))
    estimates = Estimates(tallier.tally(period.frauds(model)), ours, costs, period.evidence.delays.most_clustering)
    saving = estimates.differences(["cost"], live)[0]["cost"]

    counts = {each.word: int(cells.filter(chosen == each.value)["transactions"].sum()) for each in Action}
    daily = cells.filter(chosen == Action.REVIEW.value).group_by("day").agg(pl.col("transactions").sum())
    days = days_scored(period, model)
    return Measured(
        layout.field,
        list(layout.by_value),
        layout.rules(model.policy, fields),
        counts,
        {word: count / days for word, count in counts.items()},
        max((count / days_scored(period.only([day]), model) for day, count in daily.iter_rows()), default=0),
        {"cost": figures["cost"], "saving": saving, "approval_rate": figures["approval_rate"]},
    )
