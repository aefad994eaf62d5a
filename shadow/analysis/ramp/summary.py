"""What a day's digest keeps of a ramp, so that judging the ramp reads no single payment but the labelled ones.

The day is cut into *stretches* of hours within which the arms' shares are steady. The cards are dealt into *groups* by
their hash. A card stays in its group for good, so the spread between the groups gives a variance with the card as the
unit, however many payments it makes and on however many days.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from shadow.domain.columns import SEGMENT, Floats, names, ratio, segment, sums_by
from shadow.domain.ramp import ARM, ARM_ACTION

GROUPS = 64
# A stretch is at most this long, so that the guards can look at the last hours alone.
STRETCH_HOURS = 6
# A share has changed if it has moved by this many standard errors, and by this part of itself or of the rest.
CHANGE_AT, SMALLEST_CHANGE = 5.0, 0.1
# More than any ramp has, and a limit where the setting names a field of ids by mistake.
MOST_ARMS, OTHER_ARMS = 20, "(other)"
FOLLOWED_CARDS = 1000
TRAIT = "trait:"


@dataclass(frozen=True)
class ArmSummary:
    counts: pl.DataFrame
    """By the first `hour` of the stretch, `cardless`, the arm, `group`, `decision`, `declined`, `currency` and each
    model's action: `transactions`, `amount`, the `cards` first seen that day, those of them with each `TRAIT`, and the
    number and the sum of the holdout's `propensities`."""
    cards: pl.DataFrame
    """The `transactions` by `hour`, arm and `card` of the cards with the lowest hashes, which recur from day to day."""


def summarise(rows: pl.DataFrame, risks: Mapping[str, pl.Expr]) -> ArmSummary | None:
    """Give None for a day on which no payment has an arm. `risks` gives each model's."""
    if ARM not in rows.columns or not rows[ARM].count():
        return None
    traits, actions = _traits(rows, risks), [ARM_ACTION + name for name in names(rows, ARM_ACTION)]
    card, propensity = pl.col("card"), pl.col("propensity")
    rows = rows.select(
        "time", "hour", "card", "decision", "declined", "currency", "amount", _arms(rows[ARM]), *actions,
        pl.when(propensity.is_between(0, 1, "none")).then(propensity),
        *(trait.fill_null(False).alias(TRAIT + name) for name, trait in traits.items()),
    ).sort("hour", "time")  # fmt: skip
    # How often a card pays again, and at what risk, depends on its arm. Its first payment of the day does not.
    rows = rows.with_columns(cards=card.is_first_distinct() | card.is_null(), cardless=card.is_null())
    rows = rows.with_columns(hour=_stretch_starts(rows), group=group_of_row())
    counts = rows.group_by("hour", "cardless", ARM, "group", "decision", "declined", "currency", *actions).agg(
        pl.col("amount").abs().sum(),
        pl.col("cards").sum(),
        *((pl.col(TRAIT + name) & pl.col("cards")).sum() for name in traits),
        transactions=pl.len(),
        propensities=propensity.count(),
        propensity=propensity.sum(),
    )
    highest = rows["card"].filter(rows["cards"]).drop_nulls().bottom_k(FOLLOWED_CARDS).max()
    followed = rows["hour", ARM, "card"].filter(card <= highest if highest is not None else False)
    return ArmSummary(counts, followed.group_by("hour", ARM, "card").len("transactions"))


def group_of_row() -> pl.Expr:
    """A payment without a card is a group's by its turn."""
    return (pl.coalesce("card", pl.int_range(pl.len())) % GROUPS).cast(pl.Int8)


def share_changes(cards: Floats) -> list[int]:
    """Find the rows at which the shares change, by binary segmentation. `cards` is by time and arm."""
    before = cards.cumsum(0)[:-1]
    if not len(before):
        return []
    after = cards.sum(0) - before
    size_before, size_after = before.sum(1, keepdims=True), after.sum(1, keepdims=True)
    share_before, share_after = ratio(before, size_before), ratio(after, size_after)
    usual, change = ratio(cards.sum(0), cards.sum()), np.abs(share_after - share_before)
    squared_z = ratio(change**2 * size_before * size_after, usual * (1 - usual) * cards.sum())
    squared_z = (squared_z * (change > SMALLEST_CHANGE * np.minimum(usual, 1 - usual))).max(1)
    if squared_z.max() < CHANGE_AT**2:
        return []
    cut = int(squared_z.argmax()) + 1
    return [*share_changes(cards[:cut]), cut, *(cut + later for later in share_changes(cards[cut:]))]


def _stretch_starts(rows: pl.DataFrame) -> pl.Series:
    """Give the first hour of each row's stretch. A step at noon must not set one arm's evening against a whole day."""
    hours, arms = rows["hour"].to_numpy().astype(np.int64), rows[ARM].rank("dense").fill_null(0).to_numpy()
    size = int(arms.max()) + 1
    cards = sums_by(hours * size + arms, rows["cards"].to_numpy(), 24 * size).reshape(24, size)
    starts = np.union1d(np.arange(0, 24, STRETCH_HOURS), np.array(share_changes(cards), np.int64))
    return pl.Series(starts[starts.searchsorted(hours, "right") - 1], dtype=pl.Int8)


def _arms(values: pl.Series) -> pl.Expr:
    commonest = values.value_counts(sort=True).to_series().head(MOST_ARMS)
    return pl.when(pl.col(ARM).is_in(commonest.implode()).not_()).then(pl.lit(OTHER_ARMS)).otherwise(ARM).alias(ARM)


def _traits(rows: pl.DataFrame, risks: Mapping[str, pl.Expr]) -> dict[str, pl.Expr]:
    """Name what a random split shares out evenly. A trait of a model's score has that model's name before a tab."""
    amount = pl.col("amount").abs()
    traits = {"\tan amount in the upper half": amount > amount.median()}
    for model, risk in risks.items():
        traits[f"{model}\ta score of {model} in the riskier half"] = risk > risk.median()
        traits[f"{model}\ta score of {model} in the riskiest tenth"] = risk > risk.quantile(0.9)
    for name in names(rows, SEGMENT):
        value = pl.col(segment(name))
        traits[f"\tthe commonest value of {name}"] = value == value.drop_nulls().mode().min()
    return traits
