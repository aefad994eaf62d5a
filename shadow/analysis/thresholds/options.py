"""The best threshold for each kind of target."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import inf
from typing import Literal, Self, get_args

import numpy as np

from shadow.analysis.metrics.definitions import METRICS, NO_FRAUD, NO_LEGITIMATE, NOTHING_SCORED
from shadow.analysis.metrics.scorecard import ALL_TRAFFIC, Groups
from shadow.analysis.period import Period
from shadow.analysis.thresholds.sweep import Sweep
from shadow.analysis.thresholds.what_if import WhatIf, as_configured, what_if
from shadow.config.review import Costs, Review
from shadow.domain.figure import counted
from shadow.domain.model import Model
from shadow.domain.policy import Policy

Capacity = Literal["capacity", "peak_capacity"]
Goal = Literal["live", "rules", "given", "min_precision", "min_recall", "max_fpr", "max_fnr", Capacity, "least_cost"]
CAPACITIES: Sequence[Capacity] = get_args(Capacity)
Status = Literal["met", "unmet", "unknown"]

# A recall of 7 in 10 meets an FNR of 0.3, whatever the last bit of either says.
_ROUNDING = 1e-12
_NEEDS: Mapping[Goal, str] = {
    "min_precision": "precision",
    "min_recall": "recall",
    "max_fpr": "fpr",
    "max_fnr": "fnr",
    "least_cost": "cost",
}


@dataclass(frozen=True)
class Target:
    goal: Goal
    value: float = 0.0
    """A threshold, a share, or flags a day. The least cost has none."""

    @classmethod
    def live(cls, model: Model) -> Self:
        return cls("rules") if model.threshold is None else cls("live", model.threshold)

    @property
    def name(self) -> str:
        share = f"{100 * self.value:.6g}%"
        return {
            "live": "Live threshold",
            "rules": "Live rules",
            "given": "Given threshold",
            "min_precision": f"Precision at least {share}",
            "min_recall": f"Recall at least {share}",
            "max_fpr": f"FPR at most {share}",
            "max_fnr": f"FNR at most {share}",
            "capacity": f"At most {round(self.value, 1):,.10g} flags on the average day",
            "peak_capacity": f"At most {round(self.value, 1):,.10g} flags on any day",
            "least_cost": "Least cost",
        }[self.goal]


@dataclass(frozen=True)
class Option:
    target: Target
    status: Status
    outcome: WhatIf | None = None
    reason: str | None = None
    """Why there is no outcome."""


@dataclass(frozen=True)
class Choice:
    status: Status
    cut: float = inf
    reason: str | None = None


def implied(review: Review, costs: Costs | None) -> list[Target]:
    """List the targets that the settings state."""
    stated: dict[Goal, float | None] = {
        "min_precision": review.gates.min_precision,
        "min_recall": review.gates.min_recall,
        "max_fpr": review.gates.max_fpr,
        "capacity": review.daily_capacity,
    }
    targets = [Target(goal, value) for goal, value in stated.items() if value is not None]
    return [*targets, *([Target("least_cost")] if costs else [])]


def options(
    period: Period,
    model: Model,
    sweeps: Sequence[Sweep],
    targets: Sequence[Sequence[Target]],
    costs: Costs | None,
    groups: Groups = ALL_TRAFFIC,
) -> list[list[Option]]:
    """Choose each group's thresholds on its sweep, and work out what they would have done."""
    choices = [[choose(s, model.policy, target, costs) for target in ts] for s, ts in zip(sweeps, targets, strict=True)]
    tried = what_if(period, model, [[choice.cut for choice in of_group] for of_group in choices], costs, groups)
    for place, target in enumerate(targets[0] if targets else ()):
        if target.goal == "rules":
            for of_group, outcome in zip(tried, as_configured(period, model, costs, groups), strict=True):
                of_group[place] = outcome
    return [
        [
            Option(target, choice.status, outcome if choice.status == "met" else None, choice.reason)
            for target, choice, outcome in zip(*of_group, strict=True)
        ]
        for of_group in zip(targets, choices, tried, strict=True)
    ]


def with_threshold(option: Option, rewrite: Callable[[float], float]) -> Option:
    """Write a threshold that was searched for in another way, which flags the same."""
    if option.target.goal in ("live", "given") or option.outcome is None or option.outcome.threshold is None:
        return option
    return replace(option, outcome=replace(option.outcome, threshold=rewrite(option.outcome.threshold)))


def choose(sweep: Sweep, policy: Policy, target: Target, costs: Costs | None = None) -> Choice:
    """Find the target's cut. Of several that catch the same, it is the one that flags least."""
    if not sweep.scored:
        return Choice("unknown", reason=NOTHING_SCORED)
    if target.goal == "rules":
        return Choice("met")
    if target.goal in ("live", "given"):
        return Choice("met", policy.risk(target.value))
    if target.goal in _NEEDS and (reason := _why_not(sweep, target.goal, costs)):
        return Choice("unknown", reason=reason)
    if target.goal in CAPACITIES:
        cut = (_within_capacity if target.goal == "capacity" else _within_peak)(sweep, target.value)
    else:
        cut = _best(sweep, target, costs)
    return Choice("unmet", reason=cut) if isinstance(cut, str) else Choice("met", cut)


def _why_not(sweep: Sweep, goal: Goal, costs: Costs | None) -> str | None:
    if reason := sweep.knowledge.why_unknown(_NEEDS[goal], costs):
        return reason
    if not sweep.frauds:
        return NO_FRAUD
    return NO_LEGITIMATE if goal == "max_fpr" and sweep.frauds >= sweep.scored else None


def _within_capacity(sweep: Sweep, daily: float) -> float | str:
    """Give the lowest cut that keeps the mean of the days' flags within the capacity. Labels play no part."""
    flagged = sweep.flagged
    first = len(flagged) - flagged[::-1].searchsorted(int(min(daily * sweep.days + 1e-6, sweep.scored)), "right")
    if not flagged[first]:
        fewest = flagged[first - 1] / sweep.days
        return f"No threshold flags so few: the highest score alone flags {round(fewest, 1):,.10g} a day."
    return float(sweep.cuts[flagged == flagged[first]][-1])


def _within_peak(sweep: Sweep, daily: float) -> float | str:
    """Give the lowest cut that keeps every day's flags within the capacity."""
    runners_up = sweep.runners_up
    too_low = runners_up[int(min(daily * sweep.day_share + 1e-6, len(runners_up) - 1))]
    flags = sweep.flagged[sweep.cuts.searchsorted(too_low, "right")]
    if not flags:
        fewest = (runners_up == runners_up[0]).sum() / sweep.day_share
        return f"No threshold flags so few: the highest score alone flags {round(fewest, 1):,.10g} on one day."
    return float(sweep.cuts[sweep.flagged == flags][-1])


def _best(sweep: Sweep, target: Target, costs: Costs | None) -> float | str:
    """Search the frauds' risks, which ascend: the first that qualifies catches most, and the last flags least."""
    steps, limit = sweep.steps, target.value
    matrices = sweep.confusion(steps.risks, costs)
    if target.goal == "least_cost":
        cost = METRICS["cost"].value(matrices)
        return float(steps.risks[cost <= cost.min() * (1 + _ROUNDING)][-1])
    cuts = steps.risks[:-1]
    precision, recall, fpr, fnr = (METRICS[name].value(matrices)[:-1] for name in ("precision", "recall", "fpr", "fnr"))
    match target.goal:
        case "min_precision":
            met = cuts[precision >= limit - _ROUNDING]
            return float(met[0]) if len(met) else f"No threshold is so precise. The best is {np.nanmax(precision):.1%}."
        case "max_fpr":
            met = cuts[fpr <= limit + _ROUNDING]
            ahead = counted(matrices.fp[-2], "false positive")
            return float(met[0]) if len(met) else f"No such threshold catches any fraud: the first takes {ahead}."
        case "max_fnr":
            return float(cuts[fnr <= limit + _ROUNDING][-1])
    # Without a delay curve precision is known only up to a factor, which does not move its peak.
    return float(cuts[np.where(recall >= limit - _ROUNDING, np.nan_to_num(precision), -1).argmax()])
