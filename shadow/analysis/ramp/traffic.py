"""Lays the days' summaries out by stratum, arm and group of cards, with what the settings make of them.

A stratum is a stretch of hours, either with cards or without: production may split those two differently.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
import polars as pl

from shadow.analysis.ramp.summary import GROUPS, TRAIT, ArmSummary, share_changes
from shadow.domain.columns import Bools, Floats, Ints, day_number, day_numbers, names, ratio, stacked, sums_by
from shadow.domain.outcome import APPROVED, DECLINED, HELD, UNKNOWN
from shadow.domain.policy import Action
from shadow.domain.ramp import ARM, ArmNames, arm_action

# An arm with less than the first share is a few stragglers, unless it has the second share and so many cards.
SMALLEST_SHARE, SMALLEST_CANARY, CANARY_CARDS = 0.004, 0.0005, 100
MOST_UNSCORED = 0.05


@dataclass(frozen=True)
class Step:
    """A run of hours in which the shares were steady."""

    first: date
    hour: int
    last: date
    transactions: int
    shares: Mapping[str, float]
    """Of the cards, for each model that had any."""


@dataclass(frozen=True)
class ArmTraffic:
    names: ArmNames
    hours: Ints
    """Each stratum's first hour, counted from 1970 in local time. They ascend."""
    cardless: Bools
    sums: Mapping[str, Floats]
    """See `_measures`. Each array is by stratum, model and group."""
    unassigned: pl.DataFrame
    """The `transactions` by `day` and arm of those whose arm is blank or names no model."""
    currencies: pl.DataFrame
    """Each `day` and `currency`."""
    followed: pl.DataFrame
    """The `transactions` of the followed cards, by the stretch's `hours`, `card` and the `model`'s number."""

    @classmethod
    def of(cls, summaries: Mapping[date, ArmSummary], arms: ArmNames, meanings: Mapping[str, pl.Expr]) -> Self:
        """`meanings` gives the `outcome`, and may change the `amount` and `currency`."""
        counts, followed = (
            _dated({day: getattr(each, part) for day, each in summaries.items()}, arms) for part in ("counts", "cards")
        )
        unassigned = counts.filter(pl.col("model").is_null()).group_by("day", ARM).agg(pl.col("transactions").sum())
        counts = counts.drop_nulls("model").with_columns(**meanings)
        keys, stratum = np.unique(2 * counts["hours"].to_numpy() + counts["cardless"].to_numpy(), return_inverse=True)
        shape = len(keys), len(arms.models), GROUPS
        places = np.ravel_multi_index((stratum, counts["model"].to_numpy(), counts["group"].to_numpy()), shape)
        measures = counts.select(**_measures(counts, arms.models)).cast(pl.Float64).fill_null(0)
        sums = {each.name: sums_by(places, each.to_numpy(), int(np.prod(shape))).reshape(shape) for each in measures}
        followed = followed.select("hours", "card", "model", "transactions").drop_nulls()
        return cls(arms, keys // 2, keys % 2 == 1, sums, unassigned, counts["day", "currency"].unique(), followed)

    @property
    def models(self) -> Sequence[str]:
        return self.names.models

    @property
    def days(self) -> Ints:
        return self.hours // 24

    def day(self, stratum: int) -> date:
        return date(1970, 1, 1) + timedelta(int(self.days[stratum]))

    def between(self, first: date | None, last: date | None) -> Self:
        first, last = first or date.min, last or date.max
        return replace(
            self[slice(*self.days.searchsorted([day_number(first), day_number(last) + 1]))],
            unassigned=self.unassigned.filter(pl.col("day").is_between(first, last)),
            currencies=self.currencies.filter(pl.col("day").is_between(first, last)),
        )

    def __getitem__(self, strata: slice) -> Self:
        sums = {name: values[strata] for name, values in self.sums.items()}
        return replace(self, hours=self.hours[strata], cardless=self.cardless[strata], sums=sums)

    def totals(self, measure: str, model: str) -> Floats:
        """Give the arm's sum in each stratum."""
        return np.asarray(self.sums[measure][:, self.models.index(model)].sum(1))

    def strata_of(self, rows: pl.DataFrame) -> Ints:
        """Give the stratum of each payment from its `day`, `hour` and `card`, or -1 if it has none."""
        hours = 24 * day_numbers(rows["day"]) + rows["hour"].to_numpy()
        strata = np.full(rows.height, -1)
        for cardless in (False, True):
            if len(places := np.flatnonzero(self.cardless == cardless)):
                latest = places[self.hours[places].searchsorted(hours, "right") - 1]
                fits = (self.hours[latest] <= hours) & (self.days[latest] == hours // 24)
                strata = np.where(fits & (rows["card"].is_null().to_numpy() == cardless), latest, strata)
        return strata

    def has_actions_of(self, model: str) -> bool:
        """Say whether the model scored the payments of every arm, but for a few."""
        lacking, sizes = self.sums.get(f"without {model}"), self.sums["transactions"].sum((0, 2))
        return lacking is not None and bool((lacking.sum((0, 2)) <= MOST_UNSCORED * sizes + 1).all())

    def days_scoring_own_arm(self, model: str) -> set[date]:
        """List the days on which production asked the model only about the payments of its own arm."""
        if (lacking := self.sums.get(f"without {model}")) is None:
            return set()
        _, starts = np.unique(self.days, return_index=True)
        lacking, sizes = (np.add.reduceat(each.sum(2), starts) for each in (lacking, self.sums["transactions"]))
        others = np.arange(len(self.models)) != self.models.index(model)
        return {self.day(start) for start in starts[2 * lacking[:, others].sum(1) > sizes[:, others].sum(1)]}

    @cached_property
    def cards(self) -> Floats:
        """By stratum and model. Payments without a card count only where most have none."""
        cards = self.sums["cards"].sum(2)
        mostly_cardless = cards[self.cardless].sum() > cards[~self.cardless].sum()
        return np.asarray(cards * (self.cardless == mostly_cardless)[:, None])

    @cached_property
    def step_strata(self) -> list[slice]:
        if not len(self.hours):
            return []
        _, starts = np.unique(self.hours, return_index=True)
        cuts = starts[share_changes(np.add.reduceat(self.cards, starts))].tolist()
        return [slice(*ends) for ends in pairwise([0, *cuts, len(self.hours)])]

    @cached_property
    def steps(self) -> list[Step]:
        """One for each of `step_strata`."""
        return [
            Step(
                self.day(strata.start),
                int(self.hours[strata.start] % 24),
                self.day(strata.stop - 1),
                int(self.sums["transactions"][strata].sum()),
                {model: share for model, share in zip(self.models, shares, strict=True) if share},
            )
            for strata in self.step_strata
            for shares in [shares_of(self.cards[strata].sum(0)).tolist()]
        ]


def shares_of(cards: Floats) -> Floats:
    """Give each arm's share, leaving out stragglers."""
    cards = cards * (cards >= np.clip(CANARY_CARDS, SMALLEST_CANARY * cards.sum(), SMALLEST_SHARE * cards.sum()))
    return ratio(cards, cards.sum())


def own_action(number: pl.Expr, models: Sequence[str]) -> pl.Expr:
    """Give the action of the model with this number."""
    return pl.coalesce(pl.when(number == place).then(arm_action(model)) for place, model in enumerate(models))


def _dated(frames: Mapping[date, pl.DataFrame], arms: ArmNames) -> pl.DataFrame:
    days = np.repeat([day_number(day) for day in frames], [frame.height for frame in frames.values()])
    rows = stacked(list(frames.values())).rechunk()
    values = rows[ARM].unique().to_frame().with_columns(model=arms.number(pl.col(ARM)))
    rows = rows.with_columns(
        day=pl.Series(days, dtype=pl.Int32).cast(pl.Date), hours=24 * days + rows["hour"].to_numpy()
    )
    lacking = [arm_action(model) for model in arms.models if arm_action(model) not in rows.columns]
    rows = rows.with_columns(pl.lit(None, pl.Int8).alias(name) for name in lacking)
    return rows.join(values, on=ARM, how="left", nulls_equal=True)


def _measures(counts: pl.DataFrame, models: Sequence[str]) -> dict[str, pl.Expr]:
    count, outcome, action = pl.col("transactions"), pl.col("outcome"), own_action(pl.col("model"), models)
    by_policy = action == Action.DECLINE
    in_use = [models[number] for number in counts["model"].unique()]
    return {
        **{name: pl.col(name) for name in ("transactions", "cards", "amount")},
        **{TRAIT + name: pl.col(TRAIT + name) for name in names(counts, TRAIT)},
        **{each.word: count * (action == each) for each in Action},
        **{f"without {model}": count * pl.col(arm_action(model)).is_null() for model in in_use},
        **{f"declines of {model}": count * (pl.col(arm_action(model)) == Action.DECLINE) for model in in_use},
        "not_approved": count * (outcome != APPROVED),
        "amount_not_approved": pl.col("amount") * (outcome != APPROVED),
        "declined": count * (outcome == DECLINED),
        "unsettled": count * outcome.is_in([HELD, UNKNOWN]),
        "declined_against_policy": count * (outcome == DECLINED) * (action == Action.APPROVE),
        "approved_against_policy": (count - pl.col("propensities")) * (outcome == APPROVED) * by_policy,
        "propensities": pl.col("propensities") * by_policy,
        "propensity": pl.col("propensity") * by_policy,
    }
