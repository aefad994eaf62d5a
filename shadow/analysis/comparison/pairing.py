"""A challenger beside the champion, on the transactions that both scored, each acting by its own policy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from itertools import product
from typing import Self

import numpy as np
import polars as pl

from shadow.analysis.cells import Split, is_flagged, segment_text, states
from shadow.analysis.digest import ALL
from shadow.analysis.metrics.scorecard import Figures, Scorecard, figures_of
from shadow.analysis.metrics.tally import Tally
from shadow.analysis.period import Period
from shadow.config.review import Costs
from shadow.domain.columns import Floats, action, risk, score, undecided, version
from shadow.domain.model import Model
from shadow.domain.policy import Action

AGREEMENT = {
    "both": (True, True),
    "champion_only": (True, False),
    "challenger_only": (False, True),
    "neither": (False, False),
}
FLAGS = np.array([each != Action.APPROVE for each in Action], np.float64)


@dataclass(frozen=True)
class Pairing:
    champion: Model
    challenger: Model
    failure_days: Mapping[str, Sequence[date]] = field(default_factory=dict, kw_only=True)
    """By model, the days on which a payment without its score counts as not flagged. On others it is left out."""

    @classmethod
    def over(cls, period: Period, champion: Model, challenger: Model) -> Self:
        """Pair the models as a verdict does, for which a failed score is no flag."""
        days = {model.name: period.once(_failure_days, model) for model in (champion, challenger)}
        return cls(champion, challenger, failure_days={name: each for name, each in days.items() if each})

    @property
    def splits(self) -> list[Split]:
        return [Split(self.champion), Split(self.challenger)]

    def cells(self, period: Period, field: str = ALL) -> pl.DataFrame:
        return self.with_gain(self.paired(period.cells(self.splits, field)))

    def frauds(self, period: Period, field: str = ALL) -> pl.DataFrame:
        """Give all of `Evidence.frauds`. The `gain` is null on those that are left out."""
        return self.with_levels(period.evidence.frauds.with_columns(segment_text(field)))

    def with_levels(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Give whole rows the levels and the `gain` that their cells have."""
        levels = (self._unless_failed(split.model, split.level) for split in self.splits)
        return self.with_gain(rows.with_columns(levels))

    def paired(self, cells: pl.DataFrame) -> pl.DataFrame:
        models = self.champion, self.challenger
        return paired(cells.with_columns(self._level(model) for model in models), *models)

    def comparable(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Keep the rows that the challenger scored and that count, going by their `day` and both risks."""
        champion = self._unless_failed(self.champion, pl.col(risk(self.champion.name)))
        return rows.filter(champion.is_not_null(), pl.col(risk(self.challenger.name)).is_not_null())

    def figures(self, period: Period, cells: pl.DataFrame, costs: Costs | None) -> list[dict[str, Figures]]:
        """Give both models' figures on the transactions that both scored. The last entry is the verdict's."""
        tallies = [self._tally(period, cells, self.champion), *self._challenger_tallies(period, cells)]
        champion, *challenger = figures_of(period, Tally.side_by_side(tallies), costs)
        return [{self.champion.name: champion, self.challenger.name: figures} for figures in challenger]

    def action_pairs(self) -> tuple[pl.Expr, list[tuple[Action, Action]]]:
        """Number the rows by both models' own actions at once, and give the pair that each number stands for."""
        ours, theirs = (pl.col(action(model.name)) for model in (self.champion, self.challenger))
        return ours * len(Action) + theirs, list(product(Action, Action))

    def change(self, by_action: Floats) -> pl.Expr:
        """Give the value of the challenger's action less that of the champion's."""
        return _look_up(self.challenger, self._by_level(by_action)) - _look_up(self.champion, by_action)

    def with_gain(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Add the `champion_flag`, and the `gain`: the challenger's flag less that one."""
        return rows.with_columns(champion_flag=is_flagged(self.champion), gain=self.change(FLAGS))

    def _level(self, model: Model) -> pl.Expr:
        return self._unless_failed(model, pl.col(action(model.name)))

    def _unless_failed(self, model: Model, level: pl.Expr) -> pl.Expr:
        if days := self.failure_days.get(model.name):
            level = level.fill_null(pl.when(pl.col("day").is_in(days)).then(0))
        return level.alias(action(model.name))

    def _by_level(self, by_action: Floats) -> Floats:
        """Give the value at each level of the challenger's split."""
        return by_action

    def _challenger_tallies(self, period: Period, cells: pl.DataFrame) -> list[Tally]:
        return [self._tally(period, cells, self.challenger)]

    def _tally(self, period: Period, cells: pl.DataFrame, model: Model, actions: pl.Expr | None = None) -> Tally:
        both = (self._level(each).is_not_null() for each in (self.champion, self.challenger))
        where_paired = pl.when(*both).then(self._level(model) if actions is None else actions)
        return Scorecard(period, model, cells, self.splits, where_paired).tally(period)


def paired(rows: pl.DataFrame, champion: Model, challenger: Model) -> pl.DataFrame:
    return rows.drop_nulls([action(champion.name), action(challenger.name)])


def by_who_flags(cells: pl.DataFrame, champion: Model, challenger: Model) -> dict[str, pl.DataFrame]:
    ours, theirs = is_flagged(champion), is_flagged(challenger)
    return {name: cells.filter(ours == a, theirs == b) for name, (a, b) in AGREEMENT.items()}


def agreement(cells: pl.DataFrame, champion: Model, challenger: Model) -> dict[str, dict[str, int]]:
    """Count the states by who flags, each model by its own policy."""
    counts = {name: states(part) for name, part in by_who_flags(cells, champion, challenger).items()}
    return {name: {"transactions": sum(by_state.values()), **by_state} for name, by_state in counts.items()}


def _failure_days(period: Period, model: Model) -> list[date]:
    """List the days on which the model was asked about every payment, and failed on some.

    A file does not tell why a score is blank, nor a sample which payments were asked about. A model's first day is
    usually a part of one.
    """
    evidence, name = period.evidence, model.name
    if evidence.labelled_only or model.sample < 1:
        return []
    failed = set(period.within(evidence.totals["day", score(name)]).filter(~pl.col(score(name)))["day"])
    if not failed:
        return []
    absent = set(evidence.top_rows["day", version(name)].filter(pl.col(version(name)).is_null())["day"])
    lacking_fields = {digest.day for digest in period.digests if undecided(name) in digest.other_columns}
    not_asked = evidence.arms.days_scoring_own_arm(name) if evidence.arms else set()
    return sorted(failed - absent - lacking_fields - not_asked - {evidence.first_scored[name]})


def _look_up(model: Model, by_level: Floats) -> pl.Expr:
    return pl.lit(pl.Series(by_level)).gather(pl.col(action(model.name)))
