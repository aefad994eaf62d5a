"""One arm against another: the Mantel-Haenszel difference in a rate, with the card as the unit of its variance.

The arms are compared within each stratum, where they met the same fraud and have labels of the same age. A stratum
with n and m payments in the two arms then counts n m / (n + m), which is how much it can tell.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from shadow.analysis.ramp.summary import GROUPS
from shadow.analysis.ramp.traffic import ArmTraffic
from shadow.domain.columns import Floats, ratio
from shadow.domain.figure import RUN_WITHOUT_CARDS

CONTROL, CHALLENGER = 0, 1


class Contrast:
    """Rates are per payment offered, or per unit of the measure `per`. Values are by stratum, model and group."""

    def __init__(
        self, traffic: ArmTraffic, control: str, challengers: Sequence[str], per: str = "transactions"
    ) -> None:
        self.traffic, self.control = traffic, control
        self._models = [traffic.models.index(control)], [traffic.models.index(name) for name in challengers]
        self._sizes = self._sides(traffic.sums[per])
        self.sizes: Floats = self._sizes.sum(2)
        """By side and stratum."""
        self._shares = ratio(self.sizes, self.sizes.sum(0))
        self.weights: Floats = self.sizes[CONTROL] * self._shares[CHALLENGER]
        self.total = float(self.weights.sum())
        # Production may split by a card that shadow is not given.
        self._spread = np.where(traffic.cardless, np.sqrt(RUN_WITHOUT_CARDS), 1.0)

    def difference(self, values: Floats) -> tuple[float, float]:
        """Give the challenger's rate less the control's, and its standard error."""
        differences, errors = self.differences(values, [0])
        return float(differences[0]), float(errors[0])

    def differences(self, values: Floats, starts: Sequence[int], against_zero: bool = False) -> tuple[Floats, Floats]:
        """Give the same from each of these strata to the last.

        A small arm can easily miss the few cards that weigh most, and so seem to have little variance. The variance is
        therefore at least what the cards of both arms would give, were they dealt out again.

        A count that has risen has more variance too, which would hide the rise from a test `against_zero`. That error
        is the one on the scale of square roots, where a count's variance does not depend on its size.
        """
        sides = self._sides(values)
        sums, windows = sides.sum(2), np.arange(len(self.weights)) >= np.array(starts)[:, None]
        coefficients = self._shares[::-1] * np.array([[-1.0], [1.0]])
        residuals = sides - ratio(sums.sum(0), self.sizes.sum(0))[:, None] * self._sizes
        as_dealt = _variance(((windows * (coefficients * self._spread)[:, None]) @ residuals).sum(0))
        dealt_again = _variance((windows * np.sqrt(self._shares.prod(0)) * self._spread) @ residuals).sum(0)
        ours, theirs = (self._shares[::-1] * sums) @ windows.T
        if against_zero:
            as_dealt *= (1 + np.sqrt(ratio(ours, np.maximum(ours, theirs)))) ** 2 / 4
        weights = windows @ self.weights
        return ratio(theirs - ours, weights), ratio(np.sqrt(np.maximum(as_dealt, dealt_again)), weights)

    def of_both(self, values: Floats, starts: Sequence[int]) -> tuple[Floats, Floats]:
        """Give the rate in both arms together from each of these strata to the last, and its standard error."""
        windows = (np.arange(len(self.weights)) >= np.array(starts)[:, None]) * (self.weights > 0)
        both, sizes = self._sides(values).sum(0), self._sizes.sum(0)
        totals = windows @ sizes.sum(1)
        rates, spread = ratio(windows @ both.sum(1), totals), windows * self._spread
        return rates, ratio(np.sqrt(_variance(spread @ both - rates[:, None] * (spread @ sizes))), totals)

    def rate(self, values: Floats, side: int) -> tuple[float, float]:
        """Give one side's rate with the same weights, and its standard error."""
        own, coefficients = self._sides(values)[side], self._shares[1 - side]
        rate = float(ratio(coefficients @ own.sum(1), self.total))
        by_group = (coefficients * self._spread) @ (own - rate * self._sizes[side])
        return rate, float(ratio(np.sqrt(_variance(by_group)), self.total))

    def weight_of_one(self, side: int) -> float:
        """Say by how much one more event on that side would raise its rate."""
        return float(ratio(1, self.sizes[side] @ (self.weights > 0)))

    @cached_property
    def days(self) -> Floats:
        """What each stratum is worth, where a usual day that is split in halves is worth 1."""
        traffic = self.traffic.sums["transactions"].sum((1, 2))[self.weights > 0].sum()
        return 4 * self.weights * ratio(len(np.unique(self.traffic.days[self.weights > 0])), traffic)

    def _sides(self, values: Floats) -> Floats:
        return np.stack([values[:, models].sum(1) for models in self._models])


def _variance(by_group: Floats) -> Floats:
    """Give the variance of the sum of independent groups, which are on the last axis."""
    return np.asarray(GROUPS * by_group.var(-1, ddof=1))
