"""One model's flags and catches at every threshold that matters, counted from its scores a sorted piece at a time.

Lowering a threshold gains nothing until it reaches a fraud, so every best threshold is some fraud's score. Flags are
counted exactly at those scores, at all of the highest scores, and at a spread of the others. All of this is in
terms of risks and cuts (see `Policy`). A sweep serves to choose thresholds and to draw curves; the figures of a chosen
threshold come from `what_if`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from shadow.analysis.metrics.definitions import NOTHING_SCORED, Confusion
from shadow.analysis.metrics.knowledge import Knowledge
from shadow.config.review import Costs
from shadow.domain.columns import Floats, Ints, ratio
from shadow.domain.policy import Action, count_reaching

SPREAD = 1000
# Narrow near 0, where nearly all of a fraud model's scores lie.
BAND_EDGES = np.array([0, 0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.99])


@dataclass(frozen=True)
class Steps:
    """For each distinct score of a fraud, ascending, and last for infinity: what scores at least that."""

    risks: Floats
    flagged: Ints
    above: Ints
    """Transactions that score strictly more."""
    frauds: Floats
    amount: Floats
    stopped_anyway: Floats


@dataclass(frozen=True)
class Sweep:
    scored: int
    days: float
    """The days that the model scored. If it is given a sample, each counts as the part that it scored."""
    cuts: Floats
    """Ascending, from the lowest score to infinity."""
    flagged: Ints
    exact_above: float
    """Every score above this is among the cuts."""
    runners_up: Floats
    """At place `n`, the highest score that any one day has after its `n` highest. A higher cut keeps to `n` a day."""
    day_share: float
    """The part of a day's traffic that the model scored, if it is given a sample, or else 1."""
    steps: Steps
    knowledge: Knowledge
    bands: tuple[Ints, Floats] | None
    """The number and the sum of the scores from each of `BAND_EDGES` to the next, if all lie within 0..1."""
    flagged_amounts: Callable[[], Floats]
    """Gives the amount that each of `cuts` flags. That takes another reading, which only a lost margin needs."""

    @property
    def frauds(self) -> float:
        return float(self.steps.frauds[0])

    def flags(self, cuts: Floats) -> Ints:
        return self.flagged[self.cuts.searchsorted(cuts)]

    def nearest(self, cut: float) -> float:
        """Give the cut itself if its flags were counted, or else the next higher one that was."""
        if cut > self.exact_above or cut <= self.cuts[0]:
            return cut
        return float(self.cuts[self.cuts.searchsorted(cut)])

    def confusion(self, cuts: Floats, costs: Costs | None) -> Confusion:
        """Give the matrix at each of these counted cuts."""
        steps = self.steps
        step, flagged = steps.risks.searchsorted(cuts), self.flags(cuts)
        weights, amounts, left_out = (
            np.stack([sums[0] - sums[step], sums[step]]) for sums in (steps.frauds, steps.amount, steps.stopped_anyway)
        )
        transactions = np.stack([self.scored - flagged, flagged])
        # Weights can add up to more frauds than there are transactions to hold them. Without a delay curve they are
        # only shares, which a cap would bend.
        frauds = weights if self.knowledge.no_counts else np.minimum(weights, transactions)
        amounts = amounts * ratio(frauds, weights)
        left_out = np.clip(transactions - frauds, 0, left_out)
        good, good_amounts = transactions - frauds - left_out, np.zeros(amounts.shape)
        if costs and costs.lost_margin:
            sums = self.flagged_amounts()
            stopped = sums[self.cuts.searchsorted(cuts)]
            good_amounts = np.maximum(
                np.stack([sums[0] - stopped, stopped]) - amounts * (1 + ratio(left_out, frauds)), 0
            )
        return Confusion((Action.APPROVE, Action.DECLINE), frauds, good, amounts, good_amounts, costs)


class Sweeper:
    """Keeps the `depth` highest scores and a few counts per fraud, however many scores it is given."""

    def __init__(self, frauds: pl.DataFrame, knowledge: Knowledge, depth: int, wanted: Sequence[float] = ()) -> None:
        """`frauds` has `risk`, `weight`, `stopped_anyway` and `amount`. The `wanted` cuts are counted exactly too."""
        self._frauds, self._knowledge, self._depth = frauds, knowledge, depth
        self._risks, self._step = np.unique(frauds["risk"].to_numpy(), return_inverse=True)
        self._grid = np.union1d(self._risks, np.array(wanted, np.float64))
        self._flagged = np.zeros(len(self._grid), np.int64)
        self._above = np.zeros(len(self._risks), np.int64)
        self._top = np.empty(0)
        self._runners_up = np.array([-np.inf])
        self._lowest = np.inf
        self.scored = 0
        self._in_band, self._band_sums = np.zeros(len(BAND_EDGES), np.int64), np.zeros(len(BAND_EDGES))

    def add(self, ranked: Floats) -> None:
        """Count a day's scores, given in ascending order. The first day sets the spread, so start with a large one."""
        if not len(ranked):
            return
        if not self.scored:
            self._grid = np.union1d(self._grid, ranked[:: len(ranked) // SPREAD + 1])
            self._flagged = np.zeros(len(self._grid), np.int64)
        self.scored += len(ranked)
        self._lowest = min(self._lowest, ranked[0])
        self._flagged += count_reaching(ranked, self._grid)
        self._above += len(ranked) - ranked.searchsorted(self._risks, "right")
        high = ranked[-self._depth :]
        shorter, longer = sorted([self._runners_up, np.append(high[::-1], -np.inf)[: self._depth]], key=len)
        self._runners_up = np.concatenate([np.maximum(shorter, longer[: len(shorter)]), longer[len(shorter) :]])
        if len(self._top) == self._depth:
            high = high[high.searchsorted(self._top[0]) :]
        self._top = np.sort(np.concatenate([self._top, high]))[-self._depth :]
        if self._probabilities():
            bands = np.split(ranked, ranked.searchsorted(BAND_EDGES[1:]))
            self._in_band += [len(band) for band in bands]
            self._band_sums += [band.sum() for band in bands]

    def sweep(self, days: float, day_share: float, flagged_amounts: Callable[[], Floats]) -> Sweep:
        # A tie may have been cut through at the lowest score that was kept.
        edge = float(self._top[0]) if self.scored > self._depth else -np.inf
        top, first = np.unique(self._top, return_index=True)
        whole = top > edge if self.scored > self._depth else np.ones(len(top), np.bool_)
        cuts = np.concatenate([top[whole], self._grid, [self._lowest, np.inf]])
        flagged = np.concatenate([len(self._top) - first[whole], self._flagged, [self.scored, 0]])
        cuts, distinct = np.unique(cuts, return_index=True)
        flagged = flagged[distinct]

        risks, weights = np.append(self._risks, np.inf), self._frauds["weight"].to_numpy()
        amounts = weights * self._frauds["amount"].abs().fill_null(0).to_numpy()
        columns = weights, amounts, self._frauds["stopped_anyway"].to_numpy()
        sums = (np.bincount(self._step, each, len(risks))[::-1].cumsum()[::-1] for each in columns)
        steps = Steps(risks, flagged[cuts.searchsorted(risks)], np.append(self._above, 0), *sums)
        return Sweep(
            self.scored,
            days,
            cuts,
            flagged,
            edge,
            self._runners_up,
            day_share,
            steps,
            self._knowledge if self.scored else Knowledge("unknown", NOTHING_SCORED, NOTHING_SCORED),
            (self._in_band, self._band_sums) if self.scored and self._probabilities() else None,
            flagged_amounts,
        )

    def _probabilities(self) -> bool:
        return bool(self._lowest >= 0 and self._top[-1] <= 1)
