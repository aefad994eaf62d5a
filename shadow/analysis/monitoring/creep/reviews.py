"""Settles the cause of a rise from analysts' answers on a few of its flags.

Nobody can tell an extra flag from a usual one. So the flags are split into pools, such as those that a second model
does and does not raise, and each pool gets reviews in proportion to its extra flags. If a share e of a pool is extra,
and p of its usual flags are fraud, then

    share of fraud in the pool = (1 - e) * p + e * (share of fraud among the extra flags)

and Bayes' rule weighs the causes, each of which is a range of that last share over all pools.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from itertools import product
from math import log, sqrt

import numpy as np

from shadow.analysis.monitoring.creep.cause import FEWEST_LABELS, Cause, Reviewed

REVIEWS = 30
FEWEST_USUAL_LABELS = 20
# Where labels do not say how many of a pool's usual flags are fraud, and under this share of it is extra, the sheet
# also gets usual flags from before the rise: this many for each of the others.
NEEDS_CONTROLS_UNDER, CONTROLS_PER_REVIEW = 0.6, 0.5
# The share of fraud among a pool's extra flags is one of these, each with its prior probability. That all pools have
# the same one is this many times likelier than if they were independent.
AMONG_EXTRA, PRIORS, ALIKE = (0.02, 0.5, 0.95), (0.46, 0.08, 0.46), 5
# Over all pools, a share of fraud under the first bound is creep, and one over the second an attack.
CAUSES, BOUNDS = ("creep", "both", "attack"), (0.35, 0.6)
# In the probability of creep. Answers that say nothing leave it between the two.
CREEP_FROM, FRAUD_UNDER = 0.5, 0.4
# By this much the log odds of fraud among usual flags swing over a few days. Where nothing is known, by this much.
SWING, UNKNOWN = 0.25, 1.8
# The usual number of flags is itself off by this share, down or up.
USUAL_ERROR = 0.1
# Analysts recognise one of these shares of the frauds, each with its prior probability. Were they taken to miss none,
# their misses would make an attack look like creep.
RECOGNISED, RECOGNISED_PRIORS = (1, 0.75), (0.6, 0.4)
LOG_ODDS = np.linspace(-7, 7, 141)[:, None]


@dataclass(frozen=True)
class Pool:
    """Some kind of flags, such as those that no other model raises."""

    seen: float
    usual: float
    usual_frauds: float = 0
    usual_good: float = 0
    """Both as the labels of its usual flags have it, scaled to independent observations."""

    @property
    def extra(self) -> float:
        return max(self.seen - self.usual, 0)

    @property
    def extra_share(self) -> float:
        return self.extra / self.seen if self.seen else 0

    @property
    def has_labels(self) -> bool:
        return self.usual_frauds + self.usual_good >= FEWEST_USUAL_LABELS

    def controls(self, reviews: int) -> int:
        needed = not self.has_labels and self.extra_share < NEEDS_CONTROLS_UNDER
        return round(reviews * CONTROLS_PER_REVIEW) * needed


@dataclass(frozen=True)
class Answers:
    """For one pool of one sheet. An "unsure" counts as no answer."""

    pool: Pool
    frauds: int
    good: int
    control_frauds: int = 0
    control_good: int = 0


@dataclass(frozen=True)
class Sheet:
    model: str
    last: date
    """The last day of the rise when it was drawn."""
    answers: Sequence[Answers]


def density(pools: Sequence[Pool]) -> float:
    """Give the share of extra flags on a sheet that is drawn from these pools. The densest split is the one to use."""
    return float(_weights(pools) @ [pool.extra_share for pool in pools])


def allotted(pools: Sequence[Pool], reviews: int) -> list[int]:
    return [int(count) for count in np.diff(np.round(np.cumsum([0, *_weights(pools)]) * reviews))]


def from_reviews(sheets: Sequence[Sequence[Answers]]) -> Reviewed | None:
    pools = [answers for sheet in sheets for answers in sheet]
    if not (reviews := sum(answers.frauds + answers.good for answers in pools)):
        return None
    priors, likelihoods = zip(*map(_weigh_causes, sheets), strict=True)
    logs = priors[0] + sum(likelihoods)
    chances = dict(zip(CAUSES, np.exp(logs - np.logaddexp.reduce(logs)), strict=True))
    cause: Cause = "pending"
    if reviews >= FEWEST_LABELS and chances["creep"] >= CREEP_FROM:
        cause = "creep"
    elif reviews >= FEWEST_LABELS and chances["creep"] < FRAUD_UNDER:
        cause = "both" if chances["both"] > chances["attack"] else "attack"
    if_creep, if_attack = (sum(_frauds_due(answers, AMONG_EXTRA[end]) for answers in pools) for end in (0, -1))
    return Reviewed(
        cause, reviews, sum(answers.frauds for answers in pools), if_creep, if_attack, float(chances["creep"])
    )


def _weights(pools: Sequence[Pool]) -> np.ndarray:
    """Give each pool's share of the extra flags or, if there are none, of all flags."""
    counts = np.array([pool.extra if any(each.extra for each in pools) else pool.seen for pool in pools])
    return np.asarray(counts / max(counts.sum(), 1e-9))


def _weigh_causes(sheet: Sequence[Answers]) -> tuple[np.ndarray, np.ndarray]:
    """Give each cause's log prior and log likelihood, from all the pools' shares of fraud that add up to it."""
    cases = np.array(list(product(range(len(AMONG_EXTRA)), repeat=len(sheet))))
    by_pool = np.array([[_log_likelihoods(answers, share) for share in AMONG_EXTRA] for answers in sheet])
    prior = np.log(PRIORS)[cases].sum(1) + log(ALIKE) * (np.ptp(cases, axis=1) == 0)
    by_case = by_pool[np.arange(len(sheet)), cases].sum(1)
    joint = prior + np.logaddexp.reduce(by_case + np.log(RECOGNISED_PRIORS), axis=1)
    causes = np.digitize(np.array(AMONG_EXTRA)[cases] @ _weights([answers.pool for answers in sheet]), BOUNDS)
    priors, joints = (
        np.array([np.logaddexp.reduce(logs[causes == n]) for n in range(len(CAUSES))]) for logs in (prior, joint)
    )
    return priors, joints - priors


def _usual_shares(answers: Answers, recognised: float = 1) -> tuple[np.ndarray, np.ndarray]:
    """Give a grid of the share of fraud among the pool's usual flags, and the logarithm of each point's probability."""
    pool, shares = answers.pool, 1 / (1 + np.exp(-LOG_ODDS))
    centre, spread = 0.0, UNKNOWN
    if pool.has_labels:
        frauds, good = pool.usual_frauds + 0.5, pool.usual_good + 0.5
        centre, spread = log(frauds / good), sqrt(SWING**2 + 1 / frauds + 1 / good)
    logs = -np.square((LOG_ODDS - centre) / spread) / 2
    logs += _binomial(answers.control_frauds, answers.control_good, recognised * shares)
    return shares, logs - np.logaddexp.reduce(logs)


def _log_likelihoods(answers: Answers, among_extra: float) -> list[float]:
    """Give one for each share that analysts may have recognised."""
    usual = np.minimum((1 - answers.pool.extra_share) * (1 + USUAL_ERROR * np.array([-1, 0, 1])), 1)
    likelihoods = []
    for recognised in RECOGNISED:
        shares, logs = _usual_shares(answers, recognised)
        called_fraud = recognised * (usual * shares + (1 - usual) * among_extra)
        likelihoods.append(np.logaddexp.reduce(logs + _binomial(answers.frauds, answers.good, called_fraud), axis=None))
    return likelihoods


def _frauds_due(answers: Answers, among_extra: float) -> float:
    (shares, logs), extra = _usual_shares(answers), answers.pool.extra_share
    return (answers.frauds + answers.good) * ((1 - extra) * float((shares * np.exp(logs)).sum()) + extra * among_extra)


def _binomial(frauds: int, good: int, share: np.ndarray) -> np.ndarray:
    return np.asarray(frauds * np.log(share) + good * np.log1p(-share))
