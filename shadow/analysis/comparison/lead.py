"""The challenger's lead, fraud by fraud, and how much unseen fraud would turn it."""

from dataclasses import dataclass
from math import ceil, inf

import numpy as np
import polars as pl

from shadow.analysis.comparison.verdict import TippingPoint
from shadow.domain.figure import counted
from shadow.domain.model import Model


@dataclass(frozen=True)
class Lead:
    """All amounts are shares of all the fraud, by count or by cost, as the verdict goes."""

    frauds: pl.DataFrame
    """Those of `Pairing.frauds` that have a `weight`, with `inside` and the `share` that each adds to the lead."""
    value: float
    low: float
    high: float
    margin: float

    @property
    def half_width(self) -> float:
        return (self.high - self.low) / 2

    @property
    def clearance(self) -> float:
        """How far beyond the margin the nearer end of the interval lies."""
        return max(self.low, -self.high) - self.margin

    def own(self, model: Model) -> float:
        """Give what the frauds that only this model stops are worth."""
        return float(self._own(model)["share"].abs().sum())

    def if_undercounted(self, model: Model, factor: float) -> float:
        """Say how much the model would gain if those frauds were so many times as many. None at all count as one."""
        return max(self.own(model), self._one_fraud(model)) * (factor - 1)

    def if_all_fraud(self, model: Model, payments: float) -> float:
        """Say how much the model would gain if all the so many payments that only it stops were fraud."""
        return max(payments - float(self._own(model)["weight"].sum()), 0) * self._one_fraud(model)

    def undercount_that_turns(self, model: Model) -> float:
        """Give the factor at which the model would draw level. It is infinite for the one that leads."""
        behind = self.value if model.champion else -self.value
        return 1 + behind / self.if_undercounted(model, 2) if behind > 0 and self._one_fraud(model) else inf

    def tipping_point(self, champion: Model, challenger: Model) -> TippingPoint | None:
        leader, other = (challenger, champion) if self.value > 0 else (champion, challenger)
        if not (self.value and self._one_fraud(other)):
            return None
        frauds = ceil(abs(self.value) / self._one_fraud(other))
        share = frauds / (frauds + float(self._own(other)["weight"].sum()))
        return TippingPoint(
            other.name,
            frauds,
            share,
            f"The comparison assumes that both models' frauds are reported alike. {leader.name} would lose its lead if "
            f"about {counted(frauds, 'fraud')} that only {other.name} stops had gone unseen. That would be {share:.0%} "
            f"of all the frauds that only {other.name} stops.",
        )

    def _own(self, model: Model) -> pl.DataFrame:
        return self.frauds["share", "weight"].filter(pl.col("share") < 0 if model.champion else pl.col("share") > 0)

    def _one_fraud(self, model: Model) -> float:
        """Give the mean worth of one of the model's own frauds; or, if it has none, of the other model's."""
        for rows in (self._own(model), self.frauds["share", "weight"].filter(pl.col("share") != 0)):
            if rows.height:
                return float(np.abs(rows["share"].to_numpy()).sum() / rows["weight"].sum())
        return 0.0
