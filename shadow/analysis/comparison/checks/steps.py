"""Quasi-Poisson tests for a step, a dip or a shortfall in the fraud rate along a ranking."""

from dataclasses import dataclass
from itertools import product
from math import copysign, inf, log, sqrt

import numpy as np

from shadow.analysis.comparison.checks.profiles import TOP_BINS, Profile
from shadow.domain.columns import Floats, ratio

FEWEST_BINS, FEWEST_LABELS = 3, 20
# The fit takes so many bins on each side: the most on which the bins scatter no more than this.
WINDOWS, GOOD_FIT = (10, 6, 4), 2.0
# Frauds come in runs by card, but a card's frauds fall in several bins, so a bin varies only this much more than a
# Poisson count would. Where the bins scatter more, as lumpy scores make them, that is taken instead.
LEAST_DISPERSION = 1.3
# A dip is a run of bins with under half the fraud rate of the run below it. Hundreds of pairs of runs are tried.
DIP_RATIO, DIP_AT, RUN_LENGTHS = 0.5, 4.5, (2, 4, 8, 12)
# Two models that share their false positives more than their catches can show a mild shortfall with nothing wrong. So
# it has to be below the second ratio, but for the very top of the ranking, where there are few false positives.
SHORTFALL_RATIOS, VERY_TOP_BINS, SHORTFALL_AT = (0.8, 0.55), 4, 2.8
# Keeps the fit finite where one side has no fraud at all.
RIDGE = 0.01
NEWTON_STEPS = 25


@dataclass(frozen=True)
class Step:
    log_ratio: float
    """Of the fraud rate above the place to that below it."""
    z: float
    among_flags: bool = True

    @property
    def error(self) -> float:
        return abs(self.log_ratio / self.z) if self.z else inf


def step_at_threshold(profile: Profile) -> Step | None:
    """Regression discontinuity: fit the log of the fraud rate by a parabola in log rank, with and without a step.

    Real models often have a cliff near the threshold, which no parabola follows far. Then fewer bins are taken.
    """
    sizes = profile.payments.sum(1)
    log_rank = np.log(np.maximum(sizes.cumsum() - sizes / 2, 1) / max(profile.payments[:, 1].sum(), 1))
    bins, flagged = np.nonzero((profile.exposure > 0) & (np.arange(len(sizes)) >= TOP_BINS)[:, None])
    first_below, step = np.searchsorted(log_rank, 0), None
    for width in WINDOWS:
        near = (bins >= first_below - width) & (bins < first_below + width)
        labels, exposure = (each[bins[near], flagged[near]] for each in (profile.labels, profile.exposure))
        if np.bincount(flagged[near], minlength=2).min() < FEWEST_BINS or labels.sum() < FEWEST_LABELS:
            break
        smooth = np.vander(log_rank[bins[near]], 3)
        _, without = _poisson_fit(smooth, labels, exposure)
        coefficients, fitted = _poisson_fit(np.column_stack([smooth, flagged[near]]), labels, exposure)
        pearson = float(((labels - fitted) ** 2 / np.maximum(fitted, 0.5)).sum()) / (len(labels) - len(coefficients))
        gained = max(float((_deviance(labels, without) - _deviance(labels, fitted)).sum()), 0)
        step = Step(float(coefficients[-1]), copysign(sqrt(gained / max(pearson, LEAST_DISPERSION)), coefficients[-1]))
        if pearson <= GOOD_FIT:
            break
    return step


def most_that_is_lost(profile: Profile) -> float:
    """Bound the share of the flags' labels that can be missing: where nine in ten are fraud, it is under a tenth."""
    labels, exposure = (each[:, 1].cumsum() for each in (profile.labels, profile.exposure))
    return 1 - float(ratio(labels - 2 * np.sqrt(labels), exposure).max(initial=0))


def shortfall_of_flags(profile: Profile) -> Step | None:
    """Within bins of the other model's ranking, see whether flagged payments have less fraud than unflagged ones.

    This is Mantel and Haenszel's test, from the top down to each bin in turn. One bin across a sudden fall in the
    fraud rate could fake a shortfall, so the bin that counts most is left out.
    """
    share = ratio(profile.exposure[:, 1], profile.exposure.sum(1))
    parts = np.stack(
        [profile.labels[:, 1] * (1 - share), profile.labels[:, 0] * share, profile.labels.sum(1) * share * (1 - share)]
    )
    if not parts.any():
        return None
    parts[:, (parts[0] - parts[1]).argmin()] = 0
    flagged, unflagged, variance = parts.cumsum(1)
    limit = np.where(np.arange(len(share)) < VERY_TOP_BINS, *SHORTFALL_RATIOS)
    z = ratio(flagged - unflagged, np.sqrt(LEAST_DISPERSION * variance)) * (flagged < limit * unflagged)
    best = z.argmin()
    return Step(log(max(flagged[best] / unflagged[best], 1e-3)), float(z[best])) if z[best] < -SHORTFALL_AT else None


def deepest_dip(profile: Profile) -> Step | None:
    """Find the plainest place where a riskier run of bins has far less fraud than the run that follows it."""
    count = len(profile.labels)
    sums = np.pad(np.stack([each.sum(1) for each in vars(profile).values()]).cumsum(1), ((0, 0), (1, 0)))
    pairs = np.array(list(product(range(1, count), RUN_LENGTHS, RUN_LENGTHS)), np.int64).reshape(-1, 3).T
    start, edge, end = np.maximum(pairs[0] - pairs[1], 0), pairs[0], np.minimum(pairs[0] + pairs[2], count)
    _, labels, exposure = np.stack([sums[:, edge] - sums[:, start], sums[:, end] - sums[:, edge]], 1)
    exposure = np.maximum(exposure, 1e-9)
    rates = labels / exposure
    alike = exposure * labels.sum(0) / exposure.sum(0)
    z = np.sqrt(np.maximum(_deviance(labels, alike).sum(0), 0) / LEAST_DISPERSION) * (rates[0] < DIP_RATIO * rates[1])
    if z.max(initial=0) < DIP_AT:
        return None
    best = z.argmax()
    unflagged, flagged = profile.payments[edge[best] - 1]
    return Step(log(max(rates[0, best] / rates[1, best], 1e-3)), -float(z[best]), bool(flagged > unflagged))


def _poisson_fit(design: Floats, labels: Floats, exposure: Floats) -> tuple[Floats, Floats]:
    """Give the coefficients and the fitted counts, by iteratively reweighted least squares."""
    fitted, penalty = labels + 0.5, RIDGE * np.eye(design.shape[1])
    for _ in range(NEWTON_STEPS):
        working = np.log(fitted / exposure) + (labels - fitted) / fitted
        coefficients = np.linalg.solve((design.T * fitted) @ design + penalty, (design.T * fitted) @ working)
        before, fitted = fitted, exposure * np.exp(np.clip(design @ coefficients, -30, 5))
        if np.abs(fitted - before).max() < 1e-3:
            break
    return np.asarray(coefficients, np.float64), fitted


def _deviance(labels: Floats, fitted: Floats) -> Floats:
    return 2 * (labels * np.log(np.maximum(labels, 1e-12) / np.maximum(fitted, 1e-12)) - labels + fitted)
