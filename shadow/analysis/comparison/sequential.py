"""The paired difference so far, with a confidence sequence: an interval that holds however often it is looked at.

The sums are over the same weighted frauds as every other figure. Only the interval is the verdict's own.
"""

from dataclasses import dataclass
from datetime import date
from enum import IntEnum
from functools import cached_property
from math import log, sqrt

import numpy as np
import polars as pl

from shadow.analysis.comparison.pairing import FLAGS, Pairing
from shadow.analysis.labels.probability import Route, cell_probability
from shadow.analysis.period import Period
from shadow.config.review import Costs
from shadow.domain.columns import Bools, Floats, amount_sizes, ratio, sums_by
from shadow.domain.effects import LEAST, MIDDLE, MOST, Effects, fraud_loss, good_loss, has_range
from shadow.domain.figure import ALPHA, RUN_WITHOUT_CARDS, squares_by_card
from shadow.domain.policy import Action

# Fraud comes in campaigns, so the variance is also read from runs of this many days.
RUNS_OF_DAYS = (1, 7)
# The normal mixture behind the confidence sequence is as wide as the evidence of this many complete days.
MIXTURE_DAYS = 3
NEAR_THE_CAP = 0.9


class Side(IntEnum):
    """Who acts more strictly on a transaction; or, if they act alike, whether they flag it."""

    CHAMPION = 0
    CHALLENGER = 1
    BOTH = 2
    NEITHER = 3


@dataclass(frozen=True)
class PairedSums:
    """The sums are in frauds or in money."""

    gain: float
    """What the challenger stops less what the champion does."""
    whole: float
    """All the fraud that the labels speak for."""
    half_width: float
    """Of the gain's interval."""
    hidden: Floats
    """By `Side`, the declined transactions that no label speaks for."""
    days: int
    effective_days: float
    """The days, each counted by the share of its labels that are in."""
    cards: float
    """The cards with a fraud on which the models disagree."""
    exact: bool
    frauds: pl.DataFrame
    """Those behind the sums, each with its `weight`, `inside` and the `share` of the whole that it adds to the gain."""
    card_worth: float
    """What one more card in dispute would move the gain by."""
    assumed: float = 0.0
    """The part of `half_width` that comes from the range of `stops_fraud`, and which no wait will narrow."""


class PairedEvidence:
    """`cells` are the period's, from `Pairing.cells`, and `frauds` is from `Pairing.frauds`."""

    def __init__(self, period: Period, pairing: Pairing, cells: pl.DataFrame, frauds: pl.DataFrame) -> None:
        self._period, self._cells, strata = period, cells, period.nowcast.strata
        self._weighted = weighted = period.frauds(pairing.champion, pairing.challenger)
        self._frauds = frauds[weighted.rows]
        self._probability = probability = cell_probability(cells, period.evidence.delays)
        self._places = strata.places(cells, probability)
        self._pairing, self._count = pairing, cells["transactions"].to_numpy()
        stricter = self._change(cells, np.arange(len(Action), dtype=np.float64))
        both = np.where(cells["champion_flag"].to_numpy(), Side.BOTH, Side.NEITHER)
        self._side = np.select([stricter < 0, stricter > 0], [Side.CHAMPION, Side.CHALLENGER], both)
        self._in_reach = weighted.estimated[self._places] & strata.reachable(cells, probability)
        self._hidden = cells["open"].to_numpy() & ~self._in_reach & (probability.route == Route.REVIEW_ONLY)

    @cached_property
    def one_sided_days(self) -> list[date]:
        """The days on which one model's own flags were all declined, and none of them was reviewed."""
        in_reach, hidden = (self._by_side_and_day(rows)[:2] for rows in (self._in_reach, self._hidden))
        return self._dates(((in_reach == 0) & (hidden > 0)).any(0))

    @cached_property
    def unusable_days(self) -> list[date]:
        """The days whose labels say nothing yet, or cannot be set side by side.

        Without a delay curve, reviews give whole counts and chargebacks an unknown part of them.
        """
        route = self._probability.route
        early = self._by_side_and_day(route == Route.EARLY_CHARGEBACK)[:2] > 0
        reviewed = self._by_side_and_day(self._in_reach & (route >= Route.EARLY_REVIEW))[:2] > 0
        unlike = (early & ~reviewed & reviewed[::-1]).any(0)
        return self._dates(unlike | ~self._by_side_and_day(self._in_reach).any(0))

    def sums(self, tests: int, costs: Costs | None = None, where: pl.Expr | None = None) -> PairedSums:
        """Add up in frauds or, with `costs`, in money. So many `tests` share the chance of an error."""
        cells, frauds, weighted = self._cells, self._frauds, self._weighted
        chosen = pl.col("gain").is_not_null() & (pl.lit(True) if where is None else where)
        in_cells, in_frauds = (rows.with_columns(chosen=chosen)["chosen"].to_numpy() for rows in (cells, frauds))
        count = self._count * in_cells
        weight = weighted.weight * in_frauds
        completeness = self._daily_completeness(count)
        # Without a delay curve the weights leave a young day's fraud short by its missing labels, so exact counts of
        # transactions are cut down to match.
        is_early = self._by_side_and_day(self._probability.route == Route.EARLY_CHARGEBACK).any(0)
        count = count * np.where(is_early, completeness, 1)[self._places[1]]

        sizes, cell_sizes = amount_sizes(frauds), amount_sizes(cells) / self._count
        worth, gain, fraud_if_good = self._stakes(frauds, sizes, costs)
        cell_worth, cell_gain, if_good = self._stakes(cells, cell_sizes, costs)
        # Every transaction is first taken to be good, from exact counts. Each fraud then adds the difference it makes.
        gains = weight * gain
        # Beside fraud that is counted short, the good payments weigh too much: by anything from 0 to twice this.
        excess = float((count * if_good) @ self._most_unseen()) / 2
        were_all_good = float(count @ if_good - (weighted.stopped_anyway * in_frauds) @ fraud_if_good)
        total, whole = float(gains.sum()) + were_all_good - excess, float(weight @ worth)
        assumed = 0.0
        for place in (LEAST, MOST) if costs and has_range(costs.actions) else ():
            at_end = weight * self._period.nowcast.strata.factors_at_ends[place][weighted.rows]
            assumed = max(assumed, abs(at_end @ self._stakes(frauds, sizes, costs, place)[1] - gains.sum()))

        disputed = (gain != 0) & (weight > 0)
        cards = frauds["card"].filter(disputed & weighted.inside)
        distinct = cards.n_unique() - cards.has_nulls() + cards.null_count() / RUN_WITHOUT_CARDS
        by_card = squares_by_card(gains[disputed], frauds["card"].filter(disputed))
        residuals = self._daily_residuals(gains - weight * worth * float(ratio(gains.sum(), whole)))
        # A 1% holdout can easily contain no fraud, which would give a variance of zero. To prevent that, the variance
        # includes one imaginary stolen card at the weight of the side that is seen least.
        usual_worth = float(worth.mean()) + (costs.false_positive if costs else 0) if len(worth) else 1.0
        imaginary = (len(cards) + 1) / (distinct + 1) * self._heaviest_side(in_cells) * usual_worth
        variance = max(by_card, _variance_by_runs(residuals, completeness)) + imaginary**2

        at_stake = np.where(self._side < Side.BOTH, np.abs(cell_gain), cell_worth)
        effective_days = max(float(completeness.sum()), 0.1)
        return PairedSums(
            gain=total,
            whole=whole,
            half_width=mixture_boundary(effective_days, ALPHA / tests) * sqrt(variance) + assumed + abs(excess),
            hidden=sums_by(self._side, self._hidden * count * at_stake, len(Side)),
            days=int((completeness > 0).sum()),
            effective_days=effective_days,
            cards=distinct,
            exact=not (cells["open"].to_numpy() & in_cells).any(),
            frauds=frauds.with_columns(weight=weighted.weight, inside=weighted.inside, share=ratio(gains, whole)),
            card_worth=imaginary,
            assumed=assumed,
        )

    @cached_property
    def may_be_capped(self) -> bool:
        """Whether the figures may differ from these sums: they keep each model's frauds within what its flags allow."""
        is_labelled = (self._cells["state"] == "fraud").to_numpy()
        room = self._count * (is_labelled | self._cells["open"].to_numpy() & self._in_reach)
        for model in (pl.col("champion_flag").cast(pl.Float64), pl.col("champion_flag") + pl.col("gain")):
            of_cells, of_frauds = (
                rows.select(model.fill_null(0)).to_series().to_numpy() for rows in (self._cells, self._frauds)
            )
            labelled, estimate = of_cells @ (self._count * is_labelled), of_frauds @ self._weighted.weight
            if not labelled <= estimate < NEAR_THE_CAP * (of_cells @ room):
                return True
        return False

    @cached_property
    def in_whole_counts(self) -> bool:
        """Whether the weights stand for all the fraud. Without a delay curve they only give its shares."""
        return not (self._probability.route == Route.EARLY_CHARGEBACK).any()

    def _most_unseen(self) -> Floats:
        """Give, for each cell, the largest share of its day's disputed fraud that may lie beyond the delay curve.

        Reports are taken to come no later than if they were spread evenly up to maturity.
        """
        delays = self._period.evidence.delays
        is_early = self._by_side_and_day(self._probability.route == Route.EARLY_CHARGEBACK)[:2].any(0)
        return np.where(is_early, 1 - delays.horizon / max(delays.maturity.days, 1), 0.0)[self._places[1]]

    def _stakes(
        self, rows: pl.DataFrame, amounts: Floats, costs: Costs | None, place: float = MIDDLE
    ) -> tuple[Floats, Floats, Floats]:
        """Give each row's worth as a fraud, and the challenger's gain on it: the extra if it is one, and if not."""
        if costs is None:
            return np.ones(len(amounts)), self._change(rows, FLAGS), np.zeros(len(amounts))
        effects, worth = Effects.of(costs.actions, place), fraud_loss(costs, 1.0, amounts)
        good_lost = self._change(rows, effects.stops_good) * good_loss(costs, 1.0, amounts)
        if_good = -good_lost - self._change(rows, effects.handling_cost)
        return worth, self._change(rows, effects.stops_fraud) * worth + good_lost, if_good

    def _change(self, rows: pl.DataFrame, by_action: Floats) -> Floats:
        return rows.select(self._pairing.change(by_action).fill_null(0).fill_nan(0)).to_series().to_numpy()

    def _daily_completeness(self, count: Floats) -> Floats:
        """Give the part of its final precision that each day has now, going by the rows in dispute."""
        probability = self._probability
        rows, now, final = (
            self._by_side_and_day(count / self._count * self._in_reach * each)
            for each in (1, probability.now, probability.final)
        )
        # A side's variance goes with one over its label probability.
        variance_now, variance_at_last = (ratio(rows, each)[:2].sum(0) for each in (now, final))
        unheard = ((rows > 0) & (now == 0))[:2].any(0)
        in_dispute = ratio(variance_at_last, variance_now) * ~unheard
        return np.asarray(np.where(rows[:2].any(0), in_dispute, ratio(now, final)[Side.NEITHER]), np.float64)

    def _daily_residuals(self, values: Floats) -> Floats:
        """Give each day's sum of the frauds' values, less its share of each stratum's sum."""
        strata, weighted = self._period.nowcast.strata, self._weighted
        values = values * weighted.inside
        stratum, day = strata.fraud_strata[weighted.rows], strata.fraud_days[weighted.rows]
        exposure = strata.traffic * strata.completeness * weighted.growth * weighted.estimated
        expected = sums_by(stratum, values, len(exposure)) @ ratio(exposure, exposure.sum(1, keepdims=True))
        return sums_by(day, values, exposure.shape[1]) - expected

    def _heaviest_side(self, chosen: Bools) -> float:
        rows = self._count * chosen * self._in_reach * (self._probability.final > 0)
        probability = self._probability.final / self._weighted.growth[self._places]
        total, expected = (sums_by(self._side, each, len(Side))[:2] for each in (rows, rows * probability))
        return float(ratio(total, expected).max())

    def _by_side_and_day(self, share: Bools | Floats) -> Floats:
        days = len(self._period.nowcast.days)
        return sums_by(self._side * days + self._places[1], self._count * share, len(Side) * days).reshape(-1, days)

    def _dates(self, chosen: Bools | np.bool_) -> list[date]:
        inside = set(self._period.days)
        return [
            d.day
            for d, is_chosen in zip(self._period.evidence.digests, np.ravel(chosen), strict=True)
            if is_chosen and d.day in inside
        ]


def mixture_boundary(days: float, alpha: float) -> float:
    """Give Robbins' normal-mixture boundary in standard deviations: each end is ever crossed with a chance of alpha."""
    return sqrt((1 + MIXTURE_DAYS / days) * log((1 + days / MIXTURE_DAYS) / (2 * alpha) ** 2))


def _variance_by_runs(residuals: Floats, completeness: Floats) -> float:
    """Give the largest overlapping batch-means variance, each scaled up for the mean that was taken out of it."""
    days = max(float(ratio(completeness.sum() ** 2, (completeness**2).sum())), 1e-9)
    return max(
        float((np.convolve(residuals, np.ones(run)) ** 2).sum()) / run / max(1 - run / days, 0.25)
        for run in RUNS_OF_DAYS
    )
