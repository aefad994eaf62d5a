"""Sorts a column's values into bins that follow its reference.

Bins of equal width would not do: one large amount puts all others into the first.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np
import polars as pl
from numpy.typing import NDArray

from shadow.analysis.digest import OTHER
from shadow.analysis.monitoring.drift.samples import HASHED, NAMED_FROM

MOST_CATEGORIES = 20
ROWS_PER_CATEGORY = 20
DECILES = np.arange(1, 10) / 10
NEW = "(new)"
# A level is a number that this share of the reference has, such as a leaf of a small tree or a cap.
LEVEL_SHARE = 0.001
# A number counts as a level if it is within these shares of the level's size and of the gap to the next level,
# and has no more than this share of the reference between itself and the level.
NEAR_SIZE, NEAR_GAP, NEAR_RANK = 0.05, 0.25, 0.01


@dataclass(frozen=True)
class Bins:
    labels: Sequence[str]
    current: NDArray[np.intp]
    reference: NDArray[np.intp]
    """Each value's place among the labels."""
    categorical: bool

    @property
    def used(self) -> int:
        return int(np.count_nonzero(np.bincount(np.concatenate([self.current, self.reference]))))


def bins(current: pl.Series, reference: pl.Series, new: Callable[[], tuple[pl.Series, pl.Series]]) -> Bins:
    """Neither column may be empty or hold nulls. Numbers that take few values count as categories.

    `new` marks each column's values that no other day of the reference has.
    """
    ordered = None if reference.dtype == pl.String else np.sort(reference.to_numpy())
    if ordered is None or np.count_nonzero(ordered[1:] != ordered[:-1]) < MOST_CATEGORIES:
        return _categories(current, reference, new())
    edges = np.unique(ordered[(DECILES * len(ordered)).astype(int)])
    # A value that many share, such as 0 or a cap, gets a bin to itself.
    shared = np.searchsorted(ordered, edges, "right") - np.searchsorted(ordered, edges) >= len(ordered) / 20
    edges = np.union1d(edges, np.nextafter(edges[shared], np.float32(-np.inf)))
    labels = [*(f"up to {edge:.5g}" for edge in edges), f"above {edges[-1]:.5g}"]
    return Bins(labels, np.searchsorted(edges, current.to_numpy()), np.searchsorted(edges, ordered), False)


def on_levels(current: pl.Series, reference: pl.Series) -> list[pl.Series]:
    """Move the numbers of both columns onto the reference's levels where they are very near: 0.301 onto 0.3.

    Bins and tails are cut at levels, so the slightest move would carry all of a level's rows across a cut.
    Whole numbers stay apart, as they may be counts or codes.
    """
    ordered = np.sort(reference.to_numpy())
    # In order, a value that comes n times is still there n - 1 places on.
    later = ordered[ceil(max(LEVEL_SHARE * len(ordered), NAMED_FROM)) - 1 :]
    levels = np.unique(later[later == ordered[: len(later)]])
    if not levels.any():
        return [current, reference]
    gaps = np.diff(levels, prepend=-np.inf, append=np.inf)
    # A level at or near 0 has no size of its own to go by.
    sizes = np.maximum(np.abs(levels), np.quantile(np.abs(levels[levels != 0]), 0.5, method="lower"))
    reach = np.minimum(NEAR_SIZE * sizes, NEAR_GAP * np.minimum(gaps[:-1], gaps[1:]))

    def moved(column: pl.Series) -> pl.Series:
        values = column.to_numpy()
        nearest = np.searchsorted(levels[:-1] + gaps[1:-1] / 2, values)
        level = levels[nearest]
        low, high = np.minimum(values, level), np.maximum(values, level)
        between = np.searchsorted(ordered, high) - np.searchsorted(ordered, low, "right")
        near = (high - low <= reach[nearest]) & (between <= NEAR_RANK * len(ordered))
        return pl.Series(column.name, np.where(near & ((values % 1 != 0) | (level % 1 != 0)), level, values))

    return [moved(current), moved(reference)]


def shares(values: pl.Series) -> pl.DataFrame:
    return values.rename("value").value_counts(normalize=True, name="share")


def _categories(current: pl.Series, reference: pl.Series, new: tuple[pl.Series, pl.Series]) -> Bins:
    """Give a bin to each value that is common on either side, and one to all others.

    One bin would hide that all of 500 rare values were replaced. So the new ones get a bin of their own, if the day
    has more of them than the reference's days had. A column of ids is all new on every day, and so does not drift.
    """
    largest = pl.concat([shares(current), shares(reference)]).group_by("value").max()
    common = largest.filter(pl.col("share") * len(current) >= ROWS_PER_CATEGORY)
    count = min(MOST_CATEGORIES, max(len(current) // 50, 2))
    kept = common.sort("share", "value", descending=True)["value"].head(count)

    def places(values: pl.Series) -> NDArray[np.intp]:
        positions = np.full(len(values), len(kept))
        for place, value in enumerate(kept):
            positions[(values == value).to_numpy()] = place
        return positions

    labels = [label.replace(HASHED, "#") for label in kept.cast(pl.String)]
    sides = places(current), places(reference)
    rare_and_new = [(side == len(kept)) & marks.to_numpy() for side, marks in zip(sides, new, strict=True)]
    if rare_and_new[0].mean() > rare_and_new[1].mean():
        return Bins([*labels, OTHER, NEW], sides[0] + rare_and_new[0], sides[1] + rare_and_new[1], True)
    return Bins([*labels, OTHER], *sides, True)
