"""From a tally to figures: each metric's value, how far it can be trusted, and its interval or bounds.

A metric's own formula is applied to several versions of the confusion matrix, so no metric needs a rule of its own.

| The figure is | If | Its range is from |
|---|---|---|
| measured | No open transaction could move it. | Draws of the sampling noise. For a share that is Jeffreys' interval. |
| estimated | Those beyond reach could move it by under a tenth. | The same, on top of draws of the unlabelled fraud. |
| unknown | Otherwise. | The same, stretched as far as those transactions could take it. |
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, cached_property
from math import isnan
from statistics import NormalDist

import numpy as np

from shadow.analysis.labels.reach import NOT_REACHED
from shadow.analysis.metrics.definitions import METRICS, NOTHING_SCORED, Confusion, why_no_money
from shadow.analysis.metrics.tally import Tally
from shadow.config.review import Costs
from shadow.domain.columns import Bools, Floats, ratio
from shadow.domain.effects import LEAST, MOST, has_range
from shadow.domain.figure import ALPHA, Figure, counted, unknown
from shadow.domain.policy import Action

Formula = Callable[[Confusion], Floats]
Bounds = tuple[Floats, Floats]

DRAWS = 401
# A figure stays unknown if transactions beyond reach could move it by more than this part of itself.
TOLERATED = 0.1
# Where fraud is taken to be rare, no more of the unflagged transactions are fraud than this share and this count.
RARE_SHARE, RARE_COUNT = 0.05, 20
# Jeffreys' prior adds half an observation to each count, which gives a count of zero an interval too.
JEFFREYS = 0.5
# Amounts are taken to vary as much as their mean until about this many frauds say otherwise.
PRIOR_AMOUNTS = 2
_ENDS = [round((DRAWS - 1) * ALPHA / 2), round((DRAWS - 1) * (1 - ALPHA / 2))]
_ROUNDING = 1e-9


class Estimates:
    """The figures of a tally, whose levels have these actions."""

    def __init__(self, tally: Tally, actions: Sequence[Action], costs: Costs | None, clustering: float = 1.0) -> None:
        """`clustering` is that of all frauds. It stands in for a group's own while labels are missing."""
        self._present = np.flatnonzero(
            tally.scored.any(1) | tally.frauds.any(1) | (np.arange(len(actions)) == 0)
        ).tolist()
        # The last axis is for the draws.
        self._tally = tally = tally.each(lambda sums: sums[self._present][..., None])
        self._actions, self._costs = [actions[level] for level in self._present], costs
        of_labels = np.maximum(ratio(tally.card_squares.sum(0), tally.labelled.sum(0)), 1)
        self._clustering = np.where(tally.open.any(0), np.maximum(of_labels, clustering), of_labels)
        self._used = set(self._actions)
        self._is_unflagged = (np.array(self._actions) == Action.APPROVE)[:, None, None]

    def figures(self, names: Sequence[str]) -> list[dict[str, Figure]]:
        """Give each group's figures."""
        return self._collect(names, lambda name: METRICS[name].value, signed=False)

    def differences(self, names: Sequence[str], other_actions: Sequence[Action]) -> list[dict[str, Figure]]:
        """Give each group's figures with the other actions less those with these, paired on the same draws."""
        actions = [other_actions[level] for level in self._present]
        self._used |= set(actions)

        def difference(name: str) -> Formula:
            value = METRICS[name].value
            return lambda matrix: value(replace(matrix, actions=actions)) - value(matrix)

        return self._collect(names, difference, signed=True)

    @cached_property
    def likeliest(self) -> Confusion:
        """The weighted frauds, kept within what the labels and the open transactions allow."""
        tally = self._tally
        fewest = np.where(tally.early > 0, 0, tally.labelled)
        most = tally.labelled + np.where(tally.early > 0, np.inf, tally.open - tally.beyond_reach)
        # Borrowed frauds that a model's flags cannot hold today are still there, so it misses them.
        overflow = np.clip(tally.frauds - most, 0, tally.borrowed) * ~self._is_unflagged
        amount_each = ratio(tally.fraud_amount, tally.frauds)
        frauds, amount = (
            sums + (np.arange(len(sums)) == 0)[:, None, None] * moved.sum(0) - moved
            for sums, moved in ((tally.frauds, overflow), (tally.fraud_amount, overflow * amount_each))
        )
        kept = np.clip(frauds, fewest, most)
        amount = np.where(kept <= fewest, tally.labelled_amount * (fewest > 0), amount * ratio(kept, frauds))
        return self._matrix(kept, amount)

    def _collect(
        self, names: Sequence[str], formula_of: Callable[[str], Formula], signed: bool
    ) -> list[dict[str, Figure]]:
        columns = {name: self._column(name, formula_of, signed) for name in names}
        return [dict(zip(columns, figures, strict=True)) for figures in zip(*columns.values(), strict=True)]

    def _column(self, name: str, formula_of: Callable[[str], Formula], signed: bool) -> list[Figure]:
        """Give one metric's figure for each group."""
        tally, metric, formula = self._tally, METRICS[name], formula_of(name)
        value = formula(self.likeliest)
        least, most = self._bounds(formula, self._labelled_only, tally.open, metric.rare_fraud)
        measured = ~tally.open.any(0) | (most - least <= _ROUNDING * np.abs(most))
        stretch, deciding = self._stretch(name, formula), metric.known_with or name
        reach = self._stretch(deciding, formula_of(deciding)) if metric.known_with else stretch
        known = reach[1] - reach[0] <= TOLERATED * self._size(deciding, formula_of, signed) + _ROUNDING
        draws = formula(self._nowcast_draws if metric.is_count else self._all_draws)
        low, high = value, value
        if draws.shape[-1] == DRAWS:
            low, high = np.sort(np.where(np.isnan(draws), value, draws), axis=-1)[..., _ENDS].T[..., None]
        low, high = np.minimum(low, value), np.maximum(high, value)
        if at_ends := [formula(matrix) - value for matrix in self._at_ends_of_range]:
            low, high = low + np.fmin(np.fmin(*at_ends), 0), high + np.fmax(np.fmax(*at_ends), 0)
        open_low, open_high = self._bounds(formula, self.likeliest, tally.beyond_reach, metric.rare_fraud)
        # An estimate's noise can take an unknown's range further, but never beyond what the labels allow.
        if_unknown = np.fmax(open_low + (low - value), least), np.fmin(open_high + (high - value), most)
        if_known = low + (stretch[0] - value), high + (stretch[1] - value)
        if not signed:
            ceiling = 1 if metric.format.percent else np.inf
            if_known = np.maximum(if_known[0], 0), np.minimum(if_known[1], ceiling)

        figures = []
        columns = (measured, known, value, *if_known, *if_unknown)
        for group, row in enumerate(zip(*(column[:, 0].tolist() for column in columns), strict=True)):
            is_measured, is_known, number, lowest, highest, *open_range = row
            if reason := self._impossible(name, group):
                figures.append(unknown(reason))
            elif (is_measured or is_known) and not isnan(number):
                figure = Figure(number, lowest, highest, "measured" if is_measured else "estimated")
                exact = is_measured and metric.is_count and not (at_ends and highest - lowest > _ROUNDING)
                figures.append(Figure(number) if exact else figure)
            elif any(map(isnan, open_range)) or not self._any_open[group]:
                figures.append(unknown(metric.undefined))
            else:
                figures.append(unknown(self._why_open[group], *open_range))
        return figures

    def _size(self, name: str, formula_of: Callable[[str], Formula], signed: bool) -> Floats:
        """A difference may be near 0, so it is held against the figure that it is the difference of too."""
        value = formula_of(name)(self.likeliest)
        return np.fmax(np.abs(value), METRICS[name].value(self.likeliest)) if signed else value

    def _stretch(self, name: str, formula: Formula) -> Bounds:
        """Give the values to which the transactions beyond reach could take the estimate, if fraud is rare."""
        tally = self._tally
        beyond = tally.beyond_reach - tally.early * METRICS[name].share_of_fraud
        return self._bounds(formula, self.likeliest, beyond, rare_fraud=True)

    def _bounds(self, formula: Formula, start: Confusion, unsure: Floats, rare_fraud: bool) -> Bounds:
        """Give the least and the most that the formula can be, if any of the `unsure` transactions are fraud too.

        Each level pushes a metric one way only, so the extremes are where all that push it the same way are fraud.
        """
        value, tally = formula(start), self._tally
        if not unsure.any():
            return value, value
        unsure = np.where(self._is_unflagged & rare_fraud, at_most_fraud(unsure, tally.disputed), unsure)
        amount = unsure * ratio(tally.open_amount, tally.open)

        def with_frauds(chosen: Floats | Bools) -> Floats:
            return formula(self._matrix(start.frauds + chosen * unsure, start.fraud_amount + chosen * amount))

        levels = len(self._actions)
        alone = with_frauds(np.eye(levels)[:, None, :])
        middle = np.where(np.isnan(value), with_frauds(np.ones((levels, 1, 1))), value)
        raises = (alone > middle).T[..., None]
        candidates = np.concatenate([value, alone, with_frauds(raises), with_frauds(~raises)], axis=-1)
        return np.fmin.reduce(candidates, -1, keepdims=True), np.fmax.reduce(candidates, -1, keepdims=True)

    @cached_property
    def _at_ends_of_range(self) -> list[Confusion]:
        """Where `stops_fraud` is a range, give the matrix at each end. Intervals are stretched to take in both."""
        tally, likeliest = self._tally, self.likeliest
        if not (tally.if_most_stopped.any() or (self._costs and has_range(self._costs.actions))):
            return []
        matrices = []
        for place, change in ((LEAST, tally.if_least_stopped), (MOST, tally.if_most_stopped)):
            frauds = np.minimum(likeliest.frauds + change, np.maximum(likeliest.frauds, tally.labelled + tally.open))
            matrix = self._matrix(frauds, likeliest.fraud_amount * ratio(frauds, likeliest.frauds))
            matrices.append(replace(matrix, place_in_range=place))
        return matrices

    @cached_property
    def _labelled_only(self) -> Confusion:
        return self._matrix(self._tally.labelled, self._tally.labelled_amount)

    @cached_property
    def _nowcast_draws(self) -> Confusion:
        """Draw the frauds that have no label: a gamma with the nowcast's mean and variance, times the curve's error."""
        tally, likeliest = self._tally, self.likeliest
        room = np.where(tally.early > 0, tally.open, tally.open - tally.beyond_reach)
        if not room.any():
            return likeliest
        curve, counts, amounts = _normals(0, 1), *(_normals(kind, len(room)) for kind in (1, 2))
        seen, seen_amount = (
            np.minimum(labelled, estimate)
            for labelled, estimate in (
                (tally.labelled, likeliest.frauds),
                (tally.labelled_amount, likeliest.fraud_amount),
            )
        )
        unseen = likeliest.frauds - seen
        # A thin holdout can easily hold no fraud, which would give a variance of zero. So the draws include half of
        # one more stolen card, at the weight that it would have.
        card = ratio(tally.card_weight, room)
        # A review draws a fixed number of rows, so its count of frauds is binomial, which varies less than Poisson.
        fixed_size = 1 - tally.share_of_sampled * ratio(unseen, room)
        mean, variance = unseen + JEFFREYS * card, tally.variance * fixed_size + JEFFREYS * card**2
        shape = np.where(variance > 0, ratio(mean**2, variance), np.inf)
        error = ratio(np.where(curve > 0, tally.error_if_slower, tally.error_if_faster), mean)
        drawn = np.minimum(mean * _gamma(shape, counts) * np.exp(curve * np.minimum(error, 1)), room)
        usual_amount = JEFFREYS * card * ratio(tally.open_amount, tally.open)
        amount_each = ratio(likeliest.fraud_amount - seen_amount + usual_amount, mean) * self._price(shape, amounts)
        return self._matrix(seen + drawn, seen_amount + np.minimum(drawn * amount_each, tally.open_amount))

    @cached_property
    def _all_draws(self) -> Confusion:
        """Add the noise by which other days with the same rates would differ: a gamma for each count of cards."""
        tally, drawn, card = self._tally, self._nowcast_draws, self._clustering
        frauds, good, amounts = (_normals(kind, len(self._actions)) for kind in (3, 4, 5))

        def resampled(count: Floats, normals: Floats) -> Floats:
            cards = count / card + JEFFREYS
            return card * cards * _gamma(cards, normals) * (tally.transactions > 0)

        usual_amount = ratio(self.likeliest.fraud_amount.sum(0), self.likeliest.frauds.sum(0))
        amount_each = (drawn.fraud_amount + JEFFREYS * card * usual_amount) / (drawn.frauds + JEFFREYS * card)
        amount_each = amount_each * self._price(self.likeliest.frauds / card + JEFFREYS, amounts)
        new_frauds, new_good = resampled(drawn.frauds, frauds), resampled(drawn.good, good)
        good_amount = new_good * ratio(self.likeliest.good_amount, self.likeliest.good)
        return Confusion(self._actions, new_frauds, new_good, new_frauds * amount_each, good_amount, self._costs)

    def _price(self, cards: Floats, normals: Floats) -> Floats:
        """Draw the factor by which the mean amount of so many cards may differ from that of the labelled frauds."""
        tally = self._tally
        squared_variation = np.maximum(ratio(tally.fraud_amount_squares * tally.frauds, tally.fraud_amount**2) - 1, 0)
        squared_variation = (tally.labelled * squared_variation + PRIOR_AMOUNTS) / (tally.labelled + PRIOR_AMOUNTS)
        sigma = np.sqrt(np.log1p(squared_variation / np.maximum(cards, 1)))
        return np.exp(sigma * normals - sigma**2 / 2)  # type: ignore[no-any-return]

    def _matrix(self, frauds: Floats, fraud_amount: Floats) -> Confusion:
        transactions, amount = self._tally.counted
        good, good_amount = transactions - frauds, amount - fraud_amount
        return Confusion(
            self._actions, frauds, np.maximum(good, 0), fraud_amount, np.maximum(good_amount, 0), self._costs
        )

    def _impossible(self, name: str, group: int) -> str | None:
        scored, transactions, several_currencies, no_amounts, lacks_labels = self._by_group[group]
        if not transactions:
            return "No transaction has a label." if scored else NOTHING_SCORED
        no_money = why_no_money(name, self._costs, several_currencies, no_amounts, self._used)
        return no_money or (NOT_REACHED if lacks_labels and name != "approval_rate" else None)

    @cached_property
    def _by_group(self) -> list[tuple[bool, ...]]:
        tally = self._tally
        labelled = tally.labelled.sum(0)
        no_amounts = np.where(labelled > 0, tally.without_amount.sum(0) >= labelled, tally.open.any(0))
        columns = tally.scored.any(0), tally.transactions.any(0), tally.currencies[0] > 1
        no_amounts &= ~tally.amount.any(0) | (labelled > 0)
        return list(
            zip(*(np.ravel(column).tolist() for column in (*columns, no_amounts, tally.lacks_labels)), strict=True)
        )

    @cached_property
    def _any_open(self) -> list[bool]:
        return list(np.ravel(self._tally.open.any(0)))

    @cached_property
    def _why_open(self) -> list[str]:
        pending, all_open = (sums.sum(0)[:, 0].tolist() for sums in (self._tally.pending, self._tally.open))
        return [why_open(count, total - count) for count, total in zip(pending, all_open, strict=True)]


def at_most_fraud(unflagged: Floats, disputed: Floats) -> Floats:
    """Say how many of some unflagged transactions can be fraud, if fraud is rare. Any that is disputed can."""
    return np.minimum(unflagged, RARE_SHARE * unflagged + RARE_COUNT + disputed)


def why_open(pending: float, unobservable: float) -> str:
    causes = [f"{counted(pending, 'transaction')} may still be charged back"] if pending >= 1 else []
    if unobservable >= 1:
        causes.append(f"{counted(unobservable, 'declined transaction')} can never be charged back")
    return ", and ".join(causes) + "."


def _gamma(shape: Floats, normals: Floats) -> Floats:
    """Turn standard normal draws into gamma draws with a mean of 1, by Wilson and Hilferty's cube."""
    spread = 1 / (9 * np.maximum(shape, JEFFREYS))
    root = np.maximum(1 - spread + normals * np.sqrt(spread), 0)
    return np.asarray(root * root * root)


@cache
def _normals(kind: int, levels: int) -> Floats:
    """Give standard normal draws by level, for one of six kinds of noise.

    They are a fixed Kronecker sequence, which fills the space more evenly than random numbers do. So the same facts
    give the same interval wherever it is asked for.
    """
    primes, quantiles = _primes_and_quantiles()
    steps = np.sqrt([primes[6 * level + kind] for level in range(levels)])
    ranks = (np.outer(steps, np.arange(1, DRAWS + 1)) % 1).argsort(1).argsort(1)
    return np.asarray(quantiles[ranks][:, None, :])


@cache
def _primes_and_quantiles() -> tuple[list[int], Floats]:
    primes = [n for n in range(2, 600) if all(n % divisor for divisor in range(2, int(n**0.5) + 1))]
    return primes, np.array([NormalDist().inv_cdf((rank + 0.5) / DRAWS) for rank in range(DRAWS)])
