"""What a check on the evidence is given, and what it finds."""

from dataclasses import dataclass
from functools import cached_property
from math import inf

import numpy as np
import polars as pl

from shadow.analysis.comparison.lead import Lead
from shadow.analysis.comparison.pairing import Pairing
from shadow.analysis.period import Period
from shadow.domain.columns import Floats, ratio
from shadow.domain.figure import squares_by_card
from shadow.domain.model import Model

# A difference is taken for real from this many standard errors: chance gives one in 400 looks.
CLEAR = 3.0


@dataclass(frozen=True)
class Symptom:
    """Something in the evidence that the settings do not explain. A check that sees none gives a sentence instead."""

    seen: str
    cause: str
    next_step: str
    flatters: Model | None = None
    """None if it could be either model."""
    size: float = inf
    """By how much it could flatter that model, on the scale of `Lead.value`."""
    passes_with_time: bool = False
    taints: bool = False
    """The counts of fraud are wrong too, and so is every figure that rests on them."""


Finding = Symptom | str | None
"""None if the check does not apply, or has too little to go on."""


@dataclass(frozen=True)
class Case:
    """A verdict's evidence, laid out for the checks."""

    offered: Period
    """All the days that were asked about, whether or not both models scored on them."""
    trial: Period
    """The days of the verdict."""
    pairing: Pairing
    cells: pl.DataFrame
    """From `Pairing.cells`, with the days that are too young for the verdict."""
    lead: Lead

    @property
    def models(self) -> tuple[Model, Model]:
        return self.pairing.champion, self.pairing.challenger

    def other(self, model: Model) -> Model:
        return self.models[model.champion]

    @cached_property
    def flags(self) -> pl.DataFrame:
        """The trial's payments that either model flags, with their `gain`, also those that were stopped elsewhere."""
        evidence = self.trial.evidence
        needed = {name for split in self.pairing.splits for name in split.level.meta.root_names()}
        columns = ["day", "time", "card", "amount", "propensity", "outcome", "production"]
        rows = self.pairing.with_levels(self.trial.within(evidence.top_rows_with_elsewhere[list({*columns, *needed})]))
        return rows.filter(pl.col("champion_flag") | (pl.col("gain") > 0), pl.col("gain").is_not_null())

    @cached_property
    def frauds(self) -> pl.DataFrame:
        """The trial's own labelled frauds, on which the verdict counts."""
        return self.lead.frauds.filter("inside", pl.col("weight") > 0, pl.col("gain").is_not_null())


def only(model: Model) -> pl.Expr:
    """Say of rows with a `gain` whether this model alone flags them."""
    return pl.col("gain") < 0 if model.champion else pl.col("gain") > 0


def total(values: Floats | pl.Series, cards: pl.Series) -> tuple[float, float]:
    """Give the sum and its variance, with the card as the unit."""
    values = np.asarray(values, np.float64)
    return float(values.sum()), squares_by_card(values, cards)


def weight_of(frauds: pl.DataFrame) -> float:
    return float(frauds["weight"].sum())


def share_by_review(case: Case, model: Model) -> float:
    """Say how much of the fraud that only this model flags is known from sampled reviews."""
    frauds = case.frauds.filter(only(model))
    return float(ratio(weight_of(frauds.filter("drawn", channel="review")), weight_of(frauds)))
