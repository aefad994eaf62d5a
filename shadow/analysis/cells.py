"""Counts transactions by day, label state and each model's action. Every count in a report is a sum of these cells.

Only the digests' totals, the flagged rows and the labelled rows are read. All transactions start as silent
and unflagged; the flagged ones and then the labelled ones are moved to the cells where they belong.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from shadow.analysis.digest import ALL, MISSING, OTHER, PROPENSITY, SUMS, Digest
from shadow.analysis.evidence import Evidence
from shadow.analysis.ramp.holdout import SHARES
from shadow.domain.columns import action, day_number, day_numbers, risk, score, segment
from shadow.domain.label import OPEN, STATES, label_state
from shadow.domain.model import Model
from shadow.domain.outcome import APPROVED
from shadow.domain.policy import Action, cuts_reached
from shadow.domain.ramp import ACTED

_KEYS = ("day", "currency", "outcome", "final", "conclusive", "part", "age")
_SUMMED = pl.col("transactions", "amount", "reviewed")
# The probability that production let the payment through, or 1 if its label is known in any case.
APPROVAL = (
    pl.when(pl.col("propensity").is_between(0, 1, "none"))
    .then(PROPENSITY)
    .otherwise(((pl.col("outcome") == APPROVED) | pl.col("conclusive")).cast(pl.Float64))
    .alias("approval")
)


@dataclass(frozen=True)
class Split:
    """Sorts the rows that one model scored into levels. Level 0 is the bulk, which is not flagged."""

    model: Model
    cuts: Sequence[float] | None = None
    """Ascending. A row's level is the number of these that it reaches; without them, the model's own action."""
    by_rule: bool = False
    """The level is the number of the rule that decides, in place of its action."""

    @property
    def level(self) -> pl.Expr:
        if self.cuts is None:
            return self.model.rule() if self.by_rule else self.model.action()
        return cuts_reached(pl.col(risk(self.model.name)), self.cuts)

    def within_top_rows(self, digest: Digest) -> bool:
        """Say whether all of the day's rows above level 0 are among its top rows."""
        model = self.model
        if self.by_rule:
            return all(rule.action != Action.APPROVE for rule in model.policy.rules)
        if self.cuts is not None:
            return digest.covers({model.name: self.cuts[0]})
        numbers = digest.versions.get(model.name, ())
        if model.on_record and list(numbers) == [digest.constants.get("decided_by")]:
            return True
        cuts = [model.past_policies.get(number, model.policy).cut for number in numbers]
        return digest.covers({model.name: min(cuts, default=model.policy.cut)})


def on_days(rows: pl.DataFrame, digests: Sequence[Digest]) -> pl.DataFrame:
    if digests and (digests[-1].day - digests[0].day).days + 1 == len(digests):
        days, first, last = day_numbers(rows["day"]), day_number(digests[0].day), day_number(digests[-1].day)
        chosen = (days >= first) & (days <= last)
        return rows if chosen.all() else rows.filter(chosen)
    return rows.filter(pl.col("day").is_in(pl.Series([each.day for each in digests], dtype=pl.Date).implode()))


def rows_above_bulk(
    evidence: Evidence, digests: Sequence[Digest], splits: Sequence[Split], columns: Sequence[str], also: pl.Expr
) -> Iterator[pl.DataFrame]:
    """Give the rows above level 0 of any split, and the top rows for which `also` holds, with each split's level.

    The level stands in the model's action column. First come the top rows of all the days that those serve, and then
    each other day, which is read in full.
    """
    levels = [split.level.cast(pl.Int16).alias(action(split.model.name)) for split in splits]
    wanted = pl.any_horizontal(also, *(level > 0 for level in levels))
    served = {digest.day: all(split.within_top_rows(digest) for split in splits) for digest in digests}
    read = [*columns, *wanted.meta.root_names()]
    top_rows = on_days(evidence.top_rows[list(dict.fromkeys(["day", *read]))], [d for d in digests if served[d.day]])
    yield top_rows.filter(wanted).select(*columns, *levels)
    for digest in digests:
        if not served[digest.day]:
            yield evidence.rows(digest, read).filter(wanted).select(*columns, *levels)


def count_cells(
    evidence: Evidence, digests: Sequence[Digest], splits: Sequence[Split] = (), field: str = ALL
) -> pl.DataFrame:
    """Give `transactions` and `amount` by `day`, `currency`, `state`, the field's `value` and each split's level.

    A level is null where the model has no score. The other columns are those from which `label_probability` works;
    `reviewed` is the sum over the cell's rows.
    """
    levels = [action(split.model.name) for split in splits]
    totals = _totals(evidence, digests, splits, field)
    keys = [*_KEYS, "approval", "value", "production", "sampled", *levels, *evidence.ramp_columns]

    def count(rows: pl.DataFrame, *label_columns: str) -> pl.DataFrame:
        rows = rows.with_columns(APPROVAL, segment_text(field), sampled=pl.col("reviewed") > 0)
        counts = rows.group_by(*keys, *label_columns).agg(*SUMS, pl.col("reviewed").sum())
        return _named_as_in(totals, counts) if field else counts

    columns = [*_KEYS, "propensity", "amount", "production", "reviewed", *([segment(field)] if field else [])]
    singled_out = (pl.col("production") > 0) | (pl.col("reviewed") > 0)
    if evidence.ramp_columns:
        columns += evidence.ramp_columns
        singled_out |= pl.any_horizontal(pl.col(ACTED) > 0, pl.col(SHARES[Action.APPROVE]).is_not_null())
    flagged = pl.concat(map(count, rows_above_bulk(evidence, digests, splits, columns, singled_out)))
    labels = on_days(evidence.labels, digests)
    labels = labels.with_columns(split.level.cast(pl.Int16).alias(action(split.model.name)) for split in splits)
    labelled = count(labels, "fraud", "disputed")
    from_bulk = flagged.with_columns(
        -pl.col("transactions", "amount"), pl.col(levels) * 0, production=0, sampled=False, reviewed=0.0
    ).drop(evidence.ramp_columns)
    from_silent = labelled.drop("fraud", "disputed").with_columns(-_SUMMED)
    state = label_state(evidence.maturity.days).alias("state")
    return (
        pl.concat([totals, flagged, from_bulk, labelled, from_silent], how="diagonal_relaxed")
        .with_columns(pl.col("disputed").fill_null(False), pl.col(evidence.ramp_columns[:1]).fill_null(0))
        .group_by(*keys, state, "disputed")
        .agg(_SUMMED.sum())
        .filter(pl.col("transactions") > 0)
        .with_columns(evidence.approval(), open=pl.col("state").is_in(OPEN))
        .sort(*keys, "state", "disputed")
    )


def is_flagged(model: Model) -> pl.Expr:
    return pl.col(action(model.name)) > Action.APPROVE


def transactions_in(cells: pl.DataFrame) -> int:
    return int(cells["transactions"].sum())


def states(cells: pl.DataFrame) -> dict[str, int]:
    counts: Mapping[str, int] = dict(cells.group_by("state").agg(pl.col("transactions").sum()).iter_rows())
    return {state: counts.get(state, 0) for state in STATES}


def segment_text(field: str) -> pl.Expr:
    """Give a row's `value` in the field."""
    return (pl.col(segment(field)).cast(pl.String).fill_null(MISSING) if field else pl.lit(ALL)).alias("value")


def _totals(evidence: Evidence, digests: Sequence[Digest], splits: Sequence[Split], field: str) -> pl.DataFrame:
    """Give the digests' totals at level 0. A day from before the field was a segment has it missing."""
    of_field = pl.col("segment") == field
    totals = on_days(evidence.totals, digests).filter(pl.col("segment").is_in([field, ALL]))
    return totals.filter(of_field | ~of_field.any().over("day")).select(
        *_KEYS,
        APPROVAL,
        "transactions",
        "amount",
        *(pl.when(score(s.model.name)).then(pl.lit(0, pl.Int16)).alias(action(s.model.name)) for s in splits),
        value=pl.when(of_field).then("value").otherwise(pl.lit(MISSING)),
        production=pl.lit(0, pl.Int8),
        sampled=False,
    )


def _named_as_in(totals: pl.DataFrame, counts: pl.DataFrame) -> pl.DataFrame:
    """Rename the values that their day's digest was too small to keep."""
    kept = totals.select("day", "value", kept="value").unique()
    joined = counts.join(kept, on=["day", "value"], how="left")
    return joined.with_columns(value=pl.col("kept").fill_null(OTHER)).drop("kept")
