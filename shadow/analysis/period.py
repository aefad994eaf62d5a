"""Some days of the evidence, with the estimate of their fraud."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property
from typing import Self, TypeVar

import polars as pl

from shadow.analysis.cells import Split, count_cells, on_days, rows_above_bulk
from shadow.analysis.digest import ALL, Digest
from shadow.analysis.evidence import Evidence
from shadow.analysis.labels.nowcast import PER_FRAUD, Nowcast, WeightedFrauds
from shadow.domain.columns import risk
from shadow.domain.model import Model

Result = TypeVar("Result")


@dataclass(frozen=True)
class Period:
    nowcast: Nowcast
    digests: Sequence[Digest]

    @classmethod
    def of(cls, evidence: Evidence) -> Self:
        return cls(Nowcast(evidence), evidence.digests)

    @property
    def evidence(self) -> Evidence:
        return self.nowcast.evidence

    @cached_property
    def days(self) -> list[date]:
        return [digest.day for digest in self.digests]

    @property
    def span(self) -> tuple[date, date]:
        return (self.digests[0].day, self.digests[-1].day) if self.digests else (date.max, date.min)

    @property
    def transactions(self) -> int:
        return sum(self.evidence.traffic[digest.day] for digest in self.digests)

    def between(self, first: date | None, last: date | None = None) -> Self:
        first, last = first or date.min, last or date.max
        return replace(self, digests=[digest for digest in self.digests if first <= digest.day <= last])

    def only(self, days: Sequence[date]) -> Self:
        wanted = set(days)
        return replace(self, digests=[digest for digest in self.digests if digest.day in wanted])

    def scored_by(self, *models: Model) -> Self:
        """Keep the days on which all of these models scored."""
        names = {model.name for model in models}
        return replace(self, digests=[digest for digest in self.digests if names <= digest.floors.keys()])

    def with_past(self, days: int) -> Self:
        """Add so many days before the first."""
        first, last = self.span
        return replace(self, digests=self.evidence.digests).between(first - timedelta(days), last)

    def once(self, work: Callable[[Self, Model], Result], model: Model) -> Result:
        """Keep what is found about a model on these days, as each challenger asks the same about the champion."""
        key, results = (work, model, tuple(self.days)), self.nowcast.results
        if key not in results:
            results[key] = work(self, model)
        return results[key]  # type: ignore[no-any-return]

    def within(self, rows: pl.DataFrame) -> pl.DataFrame:
        return on_days(rows, self.digests)

    def cells(self, splits: Sequence[Split] | None = None, field: str = ALL) -> pl.DataFrame:
        """See `count_cells`. By default the levels are all models' own actions."""
        splits = [Split(model) for model in self.evidence.models] if splits is None else splits
        return count_cells(self.evidence, self.digests, splits, field)

    def flagged_rows(self, splits: Sequence[Split], columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        """Give the rows above level 0 of any split, a piece at a time."""
        return rows_above_bulk(self.evidence, self.digests, splits, columns, pl.lit(False))

    def frauds(self, *models: Model) -> WeightedFrauds:
        """Estimate the fraud of the days on which these models scored, borrowing only from their fair days."""
        first_scored = (self.evidence.first_scored.get(model.name, date.max) for model in models)
        days = self.scored_by(*models).days
        # Days that a model may have been trained on must not flatter it on later ones.
        first_seen = (model.first_day_seen for model in models if days and model.first_day_seen <= days[0])
        return self.nowcast.frauds(days, max([*first_scored, *first_seen, *(model.first_fair_day for model in models)]))

    def weighted_frauds(self, model: Model) -> pl.DataFrame:
        """Give the weighted frauds that the model scored, with the columns of `WeightedFrauds`."""
        frauds = self.frauds(model)
        rows = self.evidence.frauds[frauds.rows].with_columns(**{name: getattr(frauds, name) for name in PER_FRAUD})
        return rows.filter(pl.col("weight") > 0, pl.col(risk(model.name)).is_not_null())
