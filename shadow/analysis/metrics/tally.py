"""Adds cells and weighted frauds up by level and group. A tally holds all that the figures need."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from shadow.analysis.digest import MISSING
from shadow.analysis.labels.nowcast import Nowcast, WeightedFrauds
from shadow.analysis.labels.probability import Route, cell_probability
from shadow.analysis.labels.reach import TOLERATED_SHARE
from shadow.domain.columns import Bools, Floats, Ints, amount_sizes, ratio, sums_by
from shadow.domain.figure import RUN_WITHOUT_CARDS
from shadow.domain.label import PENDING

# Without a delay curve, a share of the fraud is given only from this many labelled frauds.
FEWEST_FOR_A_SHARE = 30


@dataclass(frozen=True)
class Tally:
    """Each array is by level, such as a model's action, and by group, such as a day or a segment's value."""

    scored: Floats
    transactions: Floats
    """As `scored`, but without the rows of a file that went through and have a blank label."""
    amount: Floats
    open: Floats
    """Pending or unobservable. The next five describe these."""
    open_amount: Floats
    pending: Floats
    disputed: Floats
    beyond_reach: Floats
    """Nothing says how many of these are fraud."""
    early: Floats
    """Those of them for which only the delay curve is lacking, so that shares of the fraud hold all the same."""
    card_weight: Floats
    """The sum over the other open transactions of the unlabelled frauds that one labelled card would stand for."""
    share_of_sampled: Floats
    """Their share of all the days' open transactions that only sampled reviews speak for."""
    currencies: Floats
    """The number of currencies that the group's frauds and open transactions have, at each level alike."""
    unreached: Floats
    """The transactions that the chargebacks seem not to reach."""

    labelled: Floats
    """Labelled frauds."""
    labelled_amount: Floats
    without_amount: Floats
    card_squares: Floats
    """The sum over cards of the square of their labelled frauds."""
    frauds: Floats
    """The estimate. The arrays below are sums over the weighted frauds too."""
    fraud_amount: Floats
    fraud_amount_squares: Floats
    stopped_anyway: Floats
    borrowed: Floats
    variance: Floats
    """Of the frauds that have no label, for a known delay curve."""
    error_if_faster: Floats
    error_if_slower: Floats
    if_least_stopped: Floats
    if_most_stopped: Floats
    """These two are the change in `frauds` at the ends of the range of `stops_fraud`."""

    @cached_property
    def counted(self) -> tuple[Floats, Floats]:
        """The number and the amount of the transactions that are either fraud or good."""
        left_out = self.stopped_anyway * ratio(self.fraud_amount, self.frauds)
        return self.transactions - self.stopped_anyway, self.amount - left_out

    @property
    def lacks_labels(self) -> Bools:
        """Say of each group whether too many of its labels are missing for any figure that rests on them."""
        return np.asarray(self.unreached.sum(0) > TOLERATED_SHARE * self.scored.sum(0))

    @property
    def _arrays(self) -> list[Floats]:
        return [getattr(self, field.name) for field in fields(self)]

    def each(self, change: Callable[[Floats], Floats]) -> Self:
        return type(self)(*map(change, self._arrays))

    def group(self, number: int) -> Self:
        return self.each(lambda sums: sums[:, number])

    def level(self, number: int) -> Self:
        return self.each(lambda sums: sums[number : number + 1])

    def blend(self, other: Self, share: float) -> Self:
        """Go this share of the way to the other tally, as when that share of some tied scores is flagged."""
        pairs = zip(self._arrays, other._arrays, strict=True)
        return type(self)(*((1 - share) * ours + share * theirs for ours, theirs in pairs))

    @classmethod
    def of_final_labels(cls, transactions: Floats, frauds: Floats) -> Self:
        """Tally counts that have no open transactions, amounts or cards."""
        counts = {"scored": transactions, "transactions": transactions, "labelled": frauds, "frauds": frauds}
        counts["card_squares"] = RUN_WITHOUT_CARDS * frauds
        return cls(*(counts.get(field.name, 0 * frauds) for field in fields(cls)))

    @classmethod
    def side_by_side(cls, tallies: Sequence[Self]) -> Self:
        """Join the groups of several tallies."""
        return cls(*(np.hstack(arrays) for arrays in zip(*(tally._arrays for tally in tallies), strict=True)))


class Tallier:
    """Tallies any days of some cells.

    `level` and `group` number the rows of the cells and of `Evidence.frauds` alike. A row whose level is null is left
    out. The cells are in order of day.
    """

    def __init__(
        self,
        nowcast: Nowcast,
        cells: pl.DataFrame,
        frauds: pl.DataFrame,
        level: pl.Expr,
        group: pl.Expr,
        shape: tuple[int, int],
    ) -> None:
        evidence, self._shape, self._size = nowcast.evidence, shape, shape[0] * shape[1]
        # One more place takes the rows that are left out.
        place = (level.cast(pl.Int64) * shape[1] + group.cast(pl.Int64)).fill_null(self._size).alias("place")
        self._cell_places, self._fraud_places = (
            rows.with_columns(place)["place"].to_numpy() for rows in (cells, frauds)
        )
        self._delays = evidence.delays
        self._probability = cell_probability(cells, evidence.delays)
        self._strata, self._day_places = nowcast.strata.places(cells, self._probability)
        self._reachable = nowcast.strata.reachable(cells, self._probability)
        count, amount, is_open = (cells[name].to_numpy() for name in ("transactions", "amount", "open"))
        counts = cells["final"].to_numpy() | (not evidence.labelled_only)
        self._open = count * is_open * counts
        pending, disputed = (cells["state"] == PENDING).to_numpy(), cells["disputed"].to_numpy()
        self._exact = [count, count * counts, amount * counts, self._open, amount * is_open * counts]
        self._exact += [self._open * pending, self._open * disputed]
        self._unreached = count * nowcast.labels_missing[self._day_places]
        self._at_stake = (self._open > 0) | (cells["state"] == "fraud").to_numpy()
        self._currencies = cells["currency"].fill_null(MISSING).rank("dense").to_numpy().astype(np.int64)

        self._amounts, self._no_amount = amount_sizes(frauds), frauds["amount"].is_null().to_numpy()
        self._factors_at_ends = nowcast.strata.factors_at_ends.values()
        self._cards = (frauds["card"].rank("dense").cast(pl.Int64).fill_null(-1)).to_numpy()

    def tally(self, frauds: WeightedFrauds) -> Tally:
        """Tally the days whose fraud this is."""
        days = frauds.days
        near = np.arange(*self._day_places.searchsorted([days[0], days[-1] + 1])) if len(days) else np.arange(0)
        cells = near[np.isin(self._day_places[near], days)]
        fraud_sums = self._of_frauds(frauds)
        return Tally(*self._of_cells(cells, frauds, fraud_sums[0]), *fraud_sums)

    def _sums(self, places: Ints, values: Floats) -> Floats:
        return sums_by(places, values, self._size + 1)[:-1].reshape(self._shape)

    def _of_cells(self, cells: Ints, frauds: WeightedFrauds, labelled: Floats) -> list[Floats]:
        places, is_open = self._cell_places[cells], self._open[cells]
        route, final = self._probability.route[cells], self._probability.final[cells]
        where = self._strata[cells], self._day_places[cells]
        is_early = route == Route.EARLY_CHARGEBACK
        in_reach = frauds.estimated[where] & self._reachable[cells]
        # A holdout or a review takes single payments, so it labels fewer of a card's frauds together.
        card = 1 + (self._delays.most_clustering - 1) * final
        card_weight = card * np.maximum(ratio(frauds.growth[where], final) - 1, 0)

        sampled = is_open * in_reach * np.isin(route, [Route.EARLY_REVIEW, Route.REVIEW_ONLY])

        # Shares of the fraud need all labels to lack the same factor: one delay curve, and no review or known label.
        other_routes = (route != Route.CHARGEBACK) & (final > 0) & ~is_early
        one_factor = self._delays.faster is None and not other_routes[places < self._size].any()
        early, heard = (self._sums(places, is_open * is_early * each) for each in (1, in_reach))
        enough = one_factor & (labelled.sum(0) >= FEWEST_FOR_A_SHARE) & (2 * heard.sum(0) >= early.sum(0))
        return [
            *(self._sums(places, values[cells]) for values in self._exact),
            self._sums(places, is_open * (is_early | ~in_reach)),
            early * enough,
            self._sums(places, is_open * in_reach * card_weight),
            self._sums(places, sampled) / max(sampled.sum(), 1),
            np.broadcast_to(self._count_currencies(cells), self._shape),
            self._sums(places, self._unreached[cells]),
        ]

    def _count_currencies(self, cells: Ints) -> Floats:
        cells = cells[self._at_stake[cells] & (self._cell_places[cells] < self._size)]
        groups = self._shape[1]
        pairs = np.unique(self._currencies[cells] * groups + self._cell_places[cells] % groups)
        return np.bincount(pairs % groups, minlength=groups).astype(np.float64)

    def _of_frauds(self, frauds: WeightedFrauds) -> list[Floats]:
        places, amounts = self._fraud_places[frauds.rows], self._amounts[frauds.rows]
        inside = np.flatnonzero(frauds.inside)
        at, cards = places[inside], self._cards[frauds.rows][inside]
        labelled = np.ones(len(inside))

        # Frauds on one card are labelled together, so variances are sums over cards. Without a card, each fraud is
        # taken to be one of a run.
        keys = np.where(cards < 0, -1 - np.arange(len(cards)), cards * (self._size + 1) + at)
        _, first, card = np.unique(keys, return_index=True, return_inverse=True)
        run = np.where(cards[first] < 0, RUN_WITHOUT_CARDS, 1)
        count = sums_by(card, labelled, len(first))
        weight = sums_by(card, (frauds.weight - frauds.borrowed)[inside], len(first))
        # Horvitz-Thompson for a card's own weight; the prior's error, its sampling and the Poisson noise of what it
        # foresees for the borrowed weight.
        of_cards = self._sums(at[first], run * weight * np.maximum(weight - count, 0))
        borrowed, prior_error = (self._sums(places, each) for each in (frauds.borrowed, frauds.prior_error))
        clustering = self._delays.most_clustering
        variance = of_cards + prior_error**2 + clustering * (borrowed + self._sums(places, frauds.borrowed**2))
        weighted_amounts = frauds.weight * amounts
        return [
            *(self._sums(at, each) for each in (labelled, amounts[inside], self._no_amount[frauds.rows][inside])),
            self._sums(at[first], run * count**2),
            *(self._sums(places, each) for each in (frauds.weight, weighted_amounts, weighted_amounts * amounts)),
            self._sums(places, frauds.stopped_anyway),
            borrowed,
            variance,
            *(self._sums(places, each) for each in (frauds.error_if_faster, frauds.error_if_slower)),
            *(self._sums(places, frauds.weight * (end[frauds.rows] - 1)) for end in self._factors_at_ends),
        ]
