"""One day of traffic, arranged so that most questions need only a small part of it.

A day's scores never change and its labels are few, so a digest holds no labels: they are laid over it.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Self

import numpy as np
import polars as pl

from shadow.analysis.ramp.summary import ArmSummary, summarise
from shadow.domain.columns import SCORE, SEGMENT, Floats, names, score, segment, stacked, undecided
from shadow.domain.model import Model
from shadow.domain.policy import Policy, just_above, reaches
from shadow.domain.ramp import ARM_ACTION, arm_action

ALL = ""
OTHER = "(other)"
MISSING = "(missing)"
KEPT_VALUES = 100
AMOUNT_BANDS = (10, 50, 100, 500, 1000)
HOUR, AMOUNT_BAND = "hour of day", "amount band"
# Each model's top rows are this share of the day, this many rows or twice the most flags, whichever is most.
TOP_SHARE, TOP_ROWS = 0.01, 500
SAMPLED_SCORES = 50
# Totals keep a propensity to two digits, so that one that differs on every row cannot make them large.
PROPENSITY = pl.col("propensity").round_sig_figs(2)
TOTALS_KEYS = ("currency", "decision", "declined", "final")
ONLY_IN_TOP_ROWS = ("id", "time", "day")
# Amounts count by their size: some ledgers write debits, and most write refunds, as negative.
SUMS = (pl.len().cast(pl.Int64).alias("transactions"), pl.col("amount").abs().sum())


@dataclass(frozen=True)
class Digest:
    day: date
    transactions: int
    totals: pl.DataFrame
    """`transactions` and `amount` by `segment`, `value`, the `TOTALS_KEYS`, `propensity` and one Boolean per model,
    named as its score column, that says whether it scored. `segment == ALL` counts every transaction once."""
    top_rows: pl.DataFrame
    """The rows that production flagged or any model ranks high, with all their columns."""
    floors: Mapping[str, float]
    """Per model that scored that day: every row with at least this risk is among the top rows."""
    other_columns: Sequence[str]
    other_rows: Callable[[Sequence[str]], pl.DataFrame]
    """Gives the named columns of all other rows. It may be slow, and nothing keeps its result."""
    typical_scores: Mapping[str, Sequence[float]] = field(default_factory=dict)
    """Per model, a few scores from evenly spaced rows."""
    versions: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """Per model, the numbers of the versions that scored."""
    constants: Mapping[str, int] = field(default_factory=dict)
    """Columns that have one value all day, and so are not kept for each of the other rows."""
    arms: ArmSummary | None = None
    """None unless a payment has the arm of a ramp."""

    def rows(self, columns: Sequence[str]) -> pl.DataFrame:
        """Give every row. A column that the day lacks is left out."""
        others = self.other_rows([column for column in columns if column in self.other_columns])
        top = self.top_rows.select(column for column in columns if column in self.top_rows.columns)
        constants = {name: pl.lit(value, pl.Int32) for name, value in self.constants.items() if name in columns}
        rows = pl.concat([top, others], how="diagonal_relaxed")
        return rows.with_columns(**constants) if constants else rows

    def covers(self, cuts: Mapping[str, float]) -> bool:
        """Say whether the top rows hold every row that reaches these cuts."""
        return all(cut >= self.floors.get(model, -np.inf) for model, cut in cuts.items())

    def deepened(self, model: Model, cut: float) -> Self:
        """Move the rows that reach the cut to the top rows, with what a figure of this model needs of them."""
        if self.covers({model.name: cut}):
            return self
        scores = score(model.name)
        moved = reaches(model.policy.risk(pl.col(scores)), cut).fill_null(False)
        needed = [
            c for c in self.other_columns if c in (*TOTALS_KEYS, "amount", "propensity", scores, undecided(model.name))
        ]
        needed += [segment(name) for name in names(self.totals, SEGMENT)]
        more = self.other_rows(needed).filter(moved).with_columns(day=self.day)
        return replace(
            self,
            top_rows=stacked([self.top_rows, more]),
            floors={**self.floors, model.name: cut},
            other_rows=lambda columns: self.other_rows(list({*columns, scores})).filter(~moved).select(columns),
        )


def digest(
    day: date,
    rows: pl.DataFrame,
    policies: Mapping[str, Policy],
    segments: Sequence[str] | None = None,
    coverage_field: str | None = None,
    rule_policies: Collection[Policy] = (),
) -> Digest:
    """Digest a day, with totals for the named segments or else for all of them.

    The policies say which way each score points, and size the top rows: any threshold can be asked of the result.
    All totals are also split by `coverage_field`, whose values have chargeback sources of their own.
    Whatever one of the `rule_policies` flags is among the top rows; the rows have their `fired` columns.
    """
    policies = {model: policies.get(model, Policy(np.inf)) for model in names(rows, SCORE)}
    scores = {model: rows[score(model)].drop_nulls().to_numpy() for model in policies}
    scores = {model: values for model, values in scores.items() if len(values)}
    by_rules = [policy.action(pl.col(score(policy.model))) > 0 for policy in rule_policies]
    by_threshold = [policies[m].action(pl.col(score(m))) > 0 for m in scores if not policies[m].rules]
    flags = rows.select(0, *(flag.sum().alias(str(n)) for n, flag in enumerate(by_threshold + by_rules))).row(0)
    depth = max(TOP_ROWS, int(TOP_SHARE * rows.height), 2 * max(flags))
    floors = {model: _floor(policies[model].risk(values), depth) for model, values in scores.items()}
    high = (reaches(policies[model].risk(pl.col(score(model))), floor) for model, floor in floors.items())
    recorded = (pl.col(name) > 0 for name in ("production", *map(arm_action, names(rows, ARM_ACTION))))
    is_top = rows.select(pl.any_horizontal(*recorded, *by_rules, *high).fill_null(False)).to_series()
    others = rows.drop(ONLY_IN_TOP_ROWS)
    return Digest(
        day,
        rows.height,
        _totals(rows, segments, coverage_field),
        rows.filter(is_top),
        floors,
        others.columns,
        lambda columns: others[list(columns)].filter(~is_top) if columns else pl.DataFrame(),
        {model: values[:: len(values) // SAMPLED_SCORES + 1].tolist() for model, values in scores.items()},
        arms=summarise(rows, {model: policies[model].risk(pl.col(score(model))) for model in scores}),
    )


def decided_score(model: str, columns: Collection[str]) -> pl.Expr:
    """Give the score, or null where the model's rules lacked a field: such a row counts as not scored."""
    scores = pl.col(score(model))
    return pl.when(pl.col(undecided(model)).ne_missing(True)).then(scores) if undecided(model) in columns else scores


def segment_value(field: str) -> pl.Expr:
    """Say how to read a segment's value from a row: of a configured field, the hour or the amount band."""
    if field != AMOUNT_BAND:
        return pl.col("hour" if field == HOUR else segment(field))
    edges = (0, *AMOUNT_BANDS)
    labels = [*(f"{low}-{high}" for low, high in zip(edges, AMOUNT_BANDS, strict=False)), f"{edges[-1]}+"]
    band = pl.sum_horizontal([pl.col("amount") >= edge for edge in AMOUNT_BANDS], ignore_nulls=False)
    return band.cast(pl.UInt8).cat.to(pl.Enum(labels))


def _floor(risks: Floats, depth: int) -> float:
    """Find the risk of rank `depth`, or the next one up if a great tie (all zeros, say) lies there."""
    if len(risks) <= depth:
        return -np.inf
    cut = float(np.partition(risks, -depth)[-depth])
    return just_above(cut) if (risks >= cut).sum() > 2 * depth else cut


def _totals(rows: pl.DataFrame, segments: Sequence[str] | None, coverage_field: str | None) -> pl.DataFrame:
    scored = (decided_score(model, rows.columns).is_not_null() for model in names(rows, SCORE))
    coverage = [segment(name) for name in names(rows, SEGMENT) if name == coverage_field]
    keys = rows.select(*TOTALS_KEYS, *coverage, PROPENSITY, *scored)
    # Most keys are the same all day, and grouping by them would be most of the work.
    varying = [key for key in keys if key.null_count() < len(key) and not key.eq_missing(key[0]).all()]
    steady = keys.head(1).drop(key.name for key in varying)
    fields = [name for name in (*names(rows, SEGMENT), HOUR, AMOUNT_BAND) if segments is None or name in segments]
    parts = [
        _largest(rows.group_by(segment_value(name).alias("value"), *varying).agg(SUMS)).with_columns(
            segment=pl.lit(name)
        )
        for name in fields
    ]
    everything = {"value": pl.lit(ALL), "segment": pl.lit(ALL)}
    if parts:
        whole = parts[0].with_columns(**everything).group_by(pl.exclude("transactions", "amount")).sum()
    else:
        whole = (rows.group_by(varying).agg(SUMS) if varying else rows.select(SUMS)).with_columns(**everything)
    totals = pl.concat([*parts, whole], how="diagonal")
    return totals.join(steady, how="cross") if steady.width else totals


def _largest(totals: pl.DataFrame) -> pl.DataFrame:
    """Keep a segment's `KEPT_VALUES` largest values, and add up the others."""
    totals = totals.with_columns(pl.col("value").cast(pl.String).fill_null(MISSING))
    sizes = totals.group_by("value").agg(pl.col("transactions").sum())
    kept = sizes.top_k(KEPT_VALUES, by=["transactions", "value"])["value"]
    value = pl.when(pl.col("value").is_in(kept.implode())).then("value").otherwise(pl.lit(OTHER))
    sums = pl.col("transactions", "amount")
    return totals.with_columns(value).group_by(pl.exclude("transactions", "amount")).agg(sums.sum())
