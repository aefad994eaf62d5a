"""Finds the segments, amounts and dispute reasons in which a challenger catches less of the fraud than the champion.

Each group gets a paired test on the weighted frauds, with a card as one observation. Some of many groups will look
worse by chance, so they share one chance of an error between them (Bonferroni).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import polars as pl

from shadow.analysis.cells import segment_text
from shadow.analysis.digest import HOUR
from shadow.analysis.metrics.segments import segment_fields
from shadow.analysis.period import Period
from shadow.domain.figure import ALPHA, RUN_WITHOUT_CARDS

REASON = "dispute reason"
# With fewer cards on which the models disagree, a group could not fail the test even if it lost them all.
FEWEST_CARDS = 10
# Stored traffic is looked at again and again. That is allowed for as this many separate looks.
LOOKS = 5
# Only a chargeback has a reason. If analysts found more of the fraud than this, the rest is no fair sample of it.
MOST_FROM_REVIEWS = 0.05


@dataclass(frozen=True)
class WeakSpot:
    field: str
    value: str
    champion_recall: float
    challenger_recall: float
    frauds: int
    """Those with a label."""


@dataclass(frozen=True)
class WeakSpots:
    groups: int
    """How many had enough fraud to be tested."""
    fields: Sequence[str]
    """Those that these groups are of."""
    worse: Sequence[WeakSpot]
    """The one that loses the most frauds first."""


def weak_spots(trial: Period, frauds: pl.DataFrame, reasons: pl.DataFrame | None) -> WeakSpots:
    """`frauds` has each one's `weight` and `inside`, and the action of the `champion` and of the `challenger`."""
    frauds = frauds.filter("inside").with_columns(pl.col("champion", "challenger") > 0)
    frauds = frauds.with_columns(gain=pl.col("weight") * (pl.col("challenger").cast(pl.Int8) - pl.col("champion")))
    values = {field: segment_text(field) for field in segment_fields(trial) if field != HOUR}
    from_reviews = float(frauds.filter(channel="review")["weight"].sum())
    if reasons is not None and from_reviews <= MOST_FROM_REVIEWS * float(frauds["weight"].sum()):
        frauds = frauds.join(reasons, on=["id", "day"], how="left")
        values[REASON] = pl.col("reason").alias("value")
    if not values:
        return WeakSpots(0, [], [])
    groups = pl.concat(_groups(frauds, value).with_columns(field=pl.lit(field)) for field, value in values.items())
    groups = groups.filter(pl.col("cards") >= FEWEST_CARDS)
    tests = max(groups.height, 1) * (1 if trial.evidence.labelled_only else LOOKS)
    # A thin holdout can hide one side's frauds altogether, so the variance includes one imaginary card of the heaviest.
    imaginary = frauds["gain"].abs().max() or 1
    z = pl.col("gain") / (pl.col("squares") + pl.lit(imaginary) ** 2).sqrt()
    worse = groups.filter(z < NormalDist().inv_cdf(ALPHA / 2 / tests)).sort("gain", "field", "value")
    spots = [WeakSpot(*row) for row in worse["field", "value", "champion", "challenger", "frauds"].iter_rows()]
    return WeakSpots(groups.height, groups["field"].unique(maintain_order=True).to_list(), spots)


def _groups(frauds: pl.DataFrame, value: pl.Expr) -> pl.DataFrame:
    """Give each value's recalls and sum of gains, with the `cards` in dispute and the `squares` of their gains."""
    frauds = frauds.select(value, "day", "card", "weight", "gain", "champion", "challenger").drop_nulls("value")
    weight, gain, no_card = pl.col("weight"), pl.col("gain"), pl.col("card").is_null()
    by_card = (
        frauds.filter(gain != 0)
        .group_by("value", "card")
        .agg(together=gain.sum() ** 2, apart=(gain**2).sum(), frauds=pl.len())
        .group_by("value")
        .agg(
            squares=pl.when(no_card).then(RUN_WITHOUT_CARDS * pl.col("apart")).otherwise("together").sum(),
            cards=pl.when(no_card).then(pl.col("frauds") / RUN_WITHOUT_CARDS).otherwise(1).sum(),
        )
    )
    recalls = ((weight * pl.col(role)).sum().truediv(weight.sum()).alias(role) for role in ("champion", "challenger"))
    # A campaign that suits one model lasts for weeks, so the variance is also read from how the weeks differ.
    by_week = (
        frauds.group_by("value", pl.col("day").dt.truncate("1w"))
        .agg(gain.sum(), weight.sum())
        .group_by("value")
        .agg(of_weeks=((gain - weight * gain.sum() / weight.sum()) ** 2).sum() * pl.len() / (pl.len() - 1).clip(1))
    )
    groups = frauds.group_by("value").agg(*recalls, gain.sum(), frauds=pl.len())
    groups = groups.join(by_card, on="value").join(by_week, on="value")
    return groups.with_columns(squares=pl.max_horizontal("squares", "of_weeks"))
