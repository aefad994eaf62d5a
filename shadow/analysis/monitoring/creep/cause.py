"""Tells false-positive creep from an attack: a second model suggests a cause, and labels or reviews settle it."""

from dataclasses import dataclass
from math import sqrt
from typing import Literal

import numpy as np

from shadow.analysis.monitoring.creep.cusum import FEWEST_REFERENCE_DAYS, Rise
from shadow.analysis.monitoring.creep.reference import fit_reference, root
from shadow.domain.columns import Floats

Cause = Literal["pending", "creep", "attack", "both"]
Basis = Literal["labels", "reviews"]

# In standard deviations.
LIKELY, SURE, VERY_SURE = 1.64, 2.33, 2.9
WINDOW_DAYS = 14
# One kind of flag leads when the other has grown less than this share as much. Between the two a verdict stands.
LEADS, LEVEL = 0.5, 0.75
LEAST_AGREEMENT, FEWEST_AGREED = 0.1, 30
# Fraud varies by this much from day to day, in swings of this many days, and a delay curve is off by this much.
FRAUD_VARIATION, SWING_DAYS, CURVE_ERROR = 0.22, 3, 0.15
FEWEST_LABELS = 10
# Reviews that leave more of a chance than this to the other side make a cause only likely.
DOUBT = 0.1


@dataclass(frozen=True)
class Witness:
    """By day and chart, on the transactions that both models scored."""

    name: str
    scored: Floats
    alone: Floats
    """Flags of the watched model only."""
    agreed: Floats


@dataclass(frozen=True)
class Agreement:
    cause: Cause
    witness: str
    alone: float
    agreed: float
    """Each as a multiple of the usual number."""
    turned: bool
    """It spoke for creep earlier in the rise, and no longer does."""


@dataclass(frozen=True)
class Caught:
    """By day, the labelled frauds among one chart's flags."""

    frauds: Floats
    share: Floats
    """The chance that a fraud among the day's flags is labelled by now, holdouts and random reviews included."""
    run: float
    """How many of `frauds` are worth one independent observation."""


@dataclass(frozen=True)
class Labelled:
    cause: Cause
    seen: float
    if_creep: float
    if_attack: float


@dataclass(frozen=True)
class Reviewed:
    cause: Cause
    reviews: int
    frauds: int
    if_creep: float
    if_attack: float
    chance_of_creep: float

    @property
    def is_sure(self) -> bool:
        return not DOUBT < self.chance_of_creep < 1 - DOUBT


def from_witness(rise: Rise, chart: int, witness: Witness) -> Agreement | None:
    """More fraud lifts the flags that both models raise. A fault of one model lifts those that it raises alone."""
    scored, *kinds = (counts[:, [0, chart]] for counts in (witness.scored, witness.alone, witness.agreed))
    usual = rise.reference.days[scored[rise.reference.days, 0] > 0]
    days = rise.days[scored[rise.days, 1] > 0]
    alone, agreed = (kind[usual, 0].sum() for kind in kinds)
    if (
        len(usual) < FEWEST_REFERENCE_DAYS
        or not len(days)
        or agreed < max(FEWEST_AGREED, LEAST_AGREEMENT * (alone + agreed))
    ):
        return None

    def recent(values: Floats) -> Floats:
        return np.convolve(values, np.ones(WINDOW_DAYS))[: len(values)]

    # In a lull or a peak the usual number is a range. A kind has to lead at its least growth, over the other's most.
    least, most, errors, sure = [], [], [], []
    for kind in kinds:
        reference = fit_reference(usual, scored, kind)
        expected = reference.expected(days, scored[days])
        seen, due = recent(kind[days, 1]), recent(expected[:, 1])
        spread = np.sqrt(recent(np.square(reference.spread(expected)[:, 1]) * expected[:, 1]) / due)
        least.append(seen / due - 1)
        most.append(seen / recent(reference.fewest(days, scored[days])[:, 1]) - 1)
        errors.append(spread * np.sqrt(np.maximum(seen, due)) / due)
        sure.append((root(seen) - root(due)) / spread > SURE)
    leads = [
        sure[one] & (least[one] - most[other] > np.hypot(*errors)) & (most[other] < LEADS * least[one])
        for one, other in ((0, 1), (1, 0))
    ]
    cause: Cause = "pending"
    crept = False
    for day in range(len(days)):
        by_one, by_both = least[0][day], least[1][day]
        if leads[0][day]:
            cause, crept = "creep", True
        elif leads[1][day]:
            cause = "attack"
        elif (cause == "creep" and sure[1][day] and by_both > LEVEL * by_one) or (
            cause == "attack" and sure[0][day] and by_one > LEVEL * by_both
        ):
            cause = "pending"
    turned = crept and cause != "creep"
    return Agreement(cause, witness.name, float(least[0][-1] + 1), float(least[1][-1] + 1), turned)


def from_labels(rise: Rise, chart: int, scored: Floats, flagged: Floats, caught: Caught) -> Labelled | None:
    """Set the frauds found against those due if none of the extra flags were fraud, and if all of them were."""
    usual, days = rise.reference.days, rise.days
    exposure, known = scored[:, chart] * caught.share, caught.frauds[usual].sum()
    if not exposure[days].sum() or not exposure[usual].sum() or known < FEWEST_LABELS:
        return None
    expected, fewest = (each(days, scored[days])[:, chart] for each in (rise.reference.expected, rise.reference.fewest))
    # Fraud need not follow a lull or a peak, so an attack has to exceed its most, and creep stay under its least.
    per_flag = known / (flagged[usual, chart] @ caught.share[usual])
    none, none_at_least = (per_flag * each @ caught.share[days] for each in (expected, fewest))
    every = none_at_least + max((flagged[days, chart] - expected) @ caught.share[days], 0)
    lasted = exposure[days].sum() ** 2 / np.square(exposure[days]).sum()
    doubt = (FRAUD_VARIATION**2 * min(SWING_DAYS / lasted, 1) + caught.run / known) * none**2

    def root_off(due: float) -> float:
        """Few labels make a skewed count, which the square root evens out."""
        variance = caught.run * due + doubt + (CURVE_ERROR * due) ** 2
        return 2 * (sqrt(seen + caught.run / 4) - sqrt(due + caught.run / 4)) * sqrt((due + caught.run / 4) / variance)

    seen = float(caught.frauds[days].sum())
    cause: Cause = "pending"
    # A few early chargebacks can all be of one card.
    if root_off(none) > SURE and seen >= FEWEST_LABELS:
        cause = "both" if root_off(every) < -SURE else "attack"
    # Creep invites a looser threshold, so most of the extra flags have to be good, and not only some.
    elif root_off(every) < -VERY_SURE and root_off((none_at_least + every) / 2) < -LIKELY:
        cause = "creep"
    return Labelled(cause, seen, float(none), float(every + none - none_at_least))


def cause_of(
    agreement: Agreement | None, labelled: Labelled | None, reviewed: Reviewed | None = None, is_recent: bool = True
) -> tuple[Cause, Basis | None]:
    """Give the cause, and what has settled it. Without that, it is only what a second model or close reviews suggest.

    Labels decide as soon as they can, and then reviews. But labels, and reviews unless the last `is_recent`, speak of
    older days, and must not hide an attack that follows creep.
    """
    turned = bool(agreement and agreement.turned)
    fraud_seen = bool(reviewed and is_recent and reviewed.cause in ("attack", "both"))
    if labelled and labelled.cause != "pending" and not (labelled.cause == "creep" and (turned or fraud_seen)):
        return labelled.cause, "labels"
    if reviewed and reviewed.cause != "pending" and not (reviewed.cause == "creep" and turned and not is_recent):
        return reviewed.cause, "reviews" if reviewed.is_sure else None
    return agreement.cause if agreement else "pending", None
