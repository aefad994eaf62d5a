"""The verdict as a value, and the rule that reads it off an interval."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from shadow.config.review import CheckName
from shadow.domain.figure import Figure, unknown

Decision = Literal["promote", "keep", "not_yet", "unknowable"]
# What is compared: the recall or the cost at equal volume, or the cost of the policies as they stand.
Basis = Literal["recall", "cost", "policies"]


@dataclass(frozen=True)
class Gate:
    name: str
    """The setting that gives the limit."""
    limit: float
    figure: Figure
    status: Literal["pass", "fail", "open"]
    where: str | None = None
    """For `max_segment_loss`, the segment that did worst."""


@dataclass(frozen=True)
class Check:
    """One check on the evidence. The last three fields are set if it failed."""

    name: CheckName
    passed: bool
    found: str
    cause: str | None = None
    next_step: str | None = None
    taints_figures: bool = False
    """Besides the differences between the models, each model's own figures that rest on labels are wrong."""


@dataclass(frozen=True)
class TippingPoint:
    """The unseen fraud that would bring the model that is behind level."""

    model: str
    frauds: int
    share: float
    """Of all the frauds that only this model stops, with these among them."""
    sentence: str


@dataclass(frozen=True)
class Verdict:
    outcome: Decision
    reason: str
    recall_difference: Figure
    next_step: str | None = None
    """What would settle an open verdict."""
    days_left: int | None = None
    break_even: float | None = None
    """The challenger wins unless more than this share of the declines that only the champion flags is fraud."""
    cost_saving: Figure | None = None
    """As a share of what all fraud would cost. Only where cost is the metric."""
    gates: Sequence[Gate] = ()
    monthly_saving: Figure = field(default_factory=lambda: unknown("There is no verdict on stored traffic."))
    """In money, in 30 days of the period's traffic, with the challenger as it was judged."""
    checks: Sequence[Check] = ()
    """Those that apply, and had enough to go on."""
    tipping_point: TippingPoint | None = None

    @property
    def failed_checks(self) -> list[Check]:
        return [check for check in self.checks if not check.passed]


def too_early(reason: str) -> Verdict:
    return Verdict("not_yet", reason, unknown(reason))


def decide(low: float | None, high: float | None, margin: float) -> Decision:
    if low is not None and low > margin:
        return "promote"
    return "keep" if high is not None and high < -margin else "not_yet"


def points(share: float) -> str:
    return f"{100 * share:+.1f}"


def finding(outcome: Decision, value: float, low: float, high: float, margin: float, basis: Basis = "recall") -> str:
    """Say what the interval shows, in one sentence."""
    if low <= -1 and high >= 1:
        return "Too few frauds are known to say which model is better."
    size = f"{abs(100 * value):.1f}"
    found = (
        f"{'saves' if value >= 0 else 'costs an extra'} {size}% of what all fraud would cost if none were stopped"
        if basis != "recall"
        else f"catches {size} points {'more' if value >= 0 else 'less'} of the fraud"
    )
    terms = "With each model acting by its own rules" if basis == "policies" else "With as many flags as the champion"
    interval = "interval of the saving" if basis != "recall" and value < 0 else "interval"
    found = f"{terms}, it {found} ({interval} {points(low)} to {points(high)})"
    if outcome != "not_yet":
        return f"{found}."
    return f"{found}, which does not yet show a lead of {100 * margin:g} point{'s' * (margin != 0.01)} either way."
