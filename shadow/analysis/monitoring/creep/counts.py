"""Lays a period's counts out as arrays by day and chart."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import pairwise

import numpy as np
import polars as pl

from shadow.analysis.digest import ALL, OTHER
from shadow.analysis.monitoring.creep.cause import Witness
from shadow.analysis.period import Period
from shadow.domain.columns import Floats, action


@dataclass(frozen=True)
class Counts:
    first: date
    days: int
    charts: Sequence[tuple[str, str]]
    """Each one's field and value. The first is all traffic."""
    table: pl.DataFrame
    """`transactions` by `row`, `chart` and each model's flag."""

    @property
    def fields(self) -> list[slice]:
        """The charts of each field's values."""
        starts = [n for n, (before, chart) in enumerate(pairwise(self.charts), 1) if before[0] != chart[0]]
        return [slice(*ends) for ends in pairwise([*starts, len(self.charts)])]

    def day(self, row: int) -> date:
        return self.first + timedelta(row)

    def row(self, day: date) -> int:
        return (day - self.first).days

    def scored(self, model: str) -> Floats:
        return self._array(pl.col(action(model)) >= 0)

    def flagged(self, model: str) -> Floats:
        return self._array(pl.col(action(model)) > 0)

    def witness(self, model: str, other: str, rows: range) -> Witness:
        """Pair the two models on these rows only."""
        ours, theirs = pl.col(action(model)), pl.col(action(other))
        paired = (ours >= 0) & (theirs >= 0) & pl.col("row").is_between(rows.start, rows.stop, "left")
        alone, agreed = (self._array(paired & (ours > 0) & ((theirs > 0) == flag)) for flag in (False, True))
        return Witness(other, self._array(paired), alone, agreed)

    def _array(self, chosen: pl.Expr) -> Floats:
        rows, array = self.table.filter(chosen), np.zeros((self.days, len(self.charts)))
        np.add.at(array, (rows["row"].to_numpy(), rows["chart"].to_numpy()), rows["transactions"].to_numpy())
        return array


def count(period: Period, fields: Sequence[str]) -> Counts:
    """Count a period that has traffic. A segment in which no model ever flagged anything gets no chart."""
    flags, first = [action(model.name) for model in period.evidence.models], period.digests[0].day
    table = pl.concat(
        period.cells(field=field)
        .group_by("day", "value", *flags)
        .agg(pl.col("transactions").sum())
        .with_columns(field=pl.lit(field))
        for field in (ALL, *fields)
    )
    # Which values fall under OTHER changes from day to day.
    watched = table.filter(pl.any_horizontal(pl.col(flags) > 0), pl.col("value") != OTHER, pl.col("field") != ALL)
    charts = [(ALL, ALL), *watched.select("field", "value").unique().sort("field", "value").rows()]
    numbers = pl.DataFrame(charts, ["field", "value"], orient="row").with_row_index("chart")
    table = table.join(numbers, on=["field", "value"]).with_columns(row=(pl.col("day") - first).dt.total_days())
    return Counts(first, (period.digests[-1].day - first).days + 1, charts, table)
