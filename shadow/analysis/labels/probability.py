"""The label probability: how likely it is that a fraud has its label by now, and that it ever will.

A sampled review finds it at once. Failing that, it has to be let through, and its report has to have come:

    now   = reviewed + (1 - reviewed) * approval * share of the reports that are in at its age
    final = reviewed + (1 - reviewed) * approval

All of these are facts about production. No challenger, role or threshold in the settings plays a part.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import polars as pl

from shadow.analysis.labels.delays import Delays
from shadow.domain.columns import Bools, Floats, Ints
from shadow.domain.policy import Action
from shadow.domain.ramp import acted


class Route(IntEnum):
    """The way by which a fraud can come by its label."""

    WITH_PAYMENT = 0
    CHARGEBACK = 1
    EARLY_CHARGEBACK = 2
    """There is no whole delay curve yet, so the probability is known only up to a factor that all such rows share."""
    EARLY_REVIEW = 3
    """Likewise, but a review was drawn from the row. Only the review counts, as its probability is known."""
    REVIEW_ONLY = 4
    """The payment did not go through. Unless a review was drawn from it, its probability is 0."""


@dataclass(frozen=True)
class LabelProbability:
    """One entry per row."""

    stratum: Ints
    """Rows of one stratum share their chargeback sources, the champion's action and their route.

    In a ramp, what only the champion flags so stays apart from the payments that went through before it began."""
    route: Ints
    now: Floats
    final: Floats
    share_reported: Floats
    curve_variance: Floats
    """Of the logarithm of that share, were frauds independent."""


def label_probability(rows: pl.DataFrame, reviewed: Floats, delays: Delays) -> LabelProbability:
    """`rows` has `age`, `approval`, `part`, `production`, `final` and `disputed`."""
    age, production = rows["age"].to_numpy(), rows["production"].to_numpy().astype(np.int64)
    came_labelled: Bools = rows["final"].to_numpy()
    approval = rows["approval"].to_numpy() * ~rows["disputed"].to_numpy()
    has_curve = delays.complete | (age >= delays.maturity.days)
    route = np.select(
        [approval == 0, came_labelled, has_curve, reviewed > 0],
        [Route.REVIEW_ONLY, Route.WITH_PAYMENT, Route.CHARGEBACK, Route.EARLY_REVIEW],
        Route.EARLY_CHARGEBACK,
    )
    share, variance = delays.at(age, acted(rows).to_numpy() > 0)
    share = np.where(came_labelled, 1.0, share)
    let_through = (1 - reviewed) * approval * (route != Route.EARLY_REVIEW)
    stratum = (rows["part"].to_numpy().astype(np.int64) * len(Action) + production) * len(Route) + route
    return LabelProbability(stratum, route, reviewed + let_through * share, reviewed + let_through, share, variance)


def cell_probability(cells: pl.DataFrame, delays: Delays) -> LabelProbability:
    """Give the mean over each cell's transactions."""
    return label_probability(cells, (cells["reviewed"] / cells["transactions"]).clip(0, 1).to_numpy(), delays)


def route_of(strata: Ints) -> Ints:
    return strata % len(Route)


def part_of(strata: Ints) -> Ints:
    return strata // (len(Route) * len(Action))


def flagged_in(strata: Ints) -> Bools:
    """Say whether production flagged the stratum's payments."""
    return strata // len(Route) % len(Action) != Action.APPROVE  # type: ignore[no-any-return]
