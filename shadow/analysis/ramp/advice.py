"""From an arm's guards and effects to one piece of advice."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from shadow.analysis.comparison.running import FEWEST_CARDS, FEWEST_DAYS
from shadow.analysis.ramp.contrast import CHALLENGER, CONTROL
from shadow.analysis.ramp.effects import ArmEffects
from shadow.analysis.ramp.guards import Guard, approvals_hold
from shadow.domain.figure import Figure, counted

Decision = Literal["advance", "hold", "roll_back", "invalid"]
# Whether the arm runs beside the champion's, decides nothing any more, decides all, or has become the champion.
State = Literal["running", "stopped", "full", "promoted"]

STEPS = (0.05, 0.25, 0.5)
# A step is to see each weekday.
STEP_DAYS = 7


@dataclass(frozen=True)
class Position:
    """Where an arm stands today."""

    model: str
    state: State
    share: float
    days_at_share: int
    next_share: float | None
    """None if the champion's arm would become the smaller one, which only slows the evidence."""


@dataclass(frozen=True)
class Advice:
    decision: Decision
    reason: str
    next_step: str
    next_step_safe: bool = False
    """Whether the share can be raised now: to all on `advance`, and to the next step on `hold`."""


def advise(at: Position, guards: Sequence[Guard], effects: ArmEffects, limit: float) -> Advice:
    failed = {guard.name: guard for guard in guards if not guard.passed}
    # Off its plan with one arm left, the split was still as it should be while there were two.
    order = ["ramp_split", "ramp_approvals", "ramp_cards", *["ramp_plan"] * (at.state == "running")]
    if guard := next((failed[name] for name in order if name in failed), None):
        if guard.name == "ramp_approvals":
            return Advice("roll_back", guard.found, _after_a_loss(at, guard.next_step or ""))
        return Advice("invalid", guard.found, guard.next_step or "")
    better, worse, finding = _finding(effects, limit)
    fewer_frauds = (effects.fraud_rate_difference.value or 0) < 0
    if worse and effects.cards(CONTROL if fewer_frauds else CHALLENGER) >= FEWEST_CARDS:
        return Advice("roll_back", finding, _after_a_loss(at, f"Set the share of {at.model} to 0 in production."))
    cards = effects.cards(CONTROL) + effects.cards(CHALLENGER)
    if better and effects.days >= FEWEST_DAYS and cards >= FEWEST_CARDS:
        steps = {
            "promoted": f"Nothing: {at.model} is the champion.",
            "full": f"End the ramp with `shadow promote {at.model}`.",
        }
        usual = f"Give {at.model} all the traffic, and end the ramp with `shadow promote {at.model}`."
        return Advice("advance", finding, steps.get(at.state, usual), True)
    if better or worse:
        finding += (
            f" Advice needs {FEWEST_DAYS} days with labels and {FEWEST_CARDS} cards with a fraud; there are "
            f"{effects.days:,} and {cards:,.0f}."
            if better
            else f" A rollback on labels needs {FEWEST_CARDS} cards with a fraud in the arm."
        )
    return Advice("hold", finding, *_meanwhile(at, effects, limit, worse))


def _finding(effects: ArmEffects, limit: float) -> tuple[bool, bool, str]:
    """Say whether the arm is shown to be better, or worse, and why. Money decides where it can."""
    fraud, approvals, saving = effects.fraud_rate_difference, effects.approval_rate_difference, effects.monthly_saving
    if fraud.low is None or fraud.high is None or approvals.low is None or approvals.value is None:
        return False, False, fraud.reason or ""
    found = f"It lets through {_frauds(fraud)} in 10,000 payments, and approves {_approvals(approvals)}."
    if saving.low is not None and saving.high is not None:
        if saving.low > 0 and approvals.value < -limit:
            return False, False, f"{found} That saves money, but ramp.max_approval_loss is {100 * limit:g} in 100."
        better, worse = saving.low > 0, saving.high < 0
        return better, worse, found + " That shows neither a saving nor a loss yet." * (not better and not worse)
    fewer_good_lost = (effects.good_lost_difference.high or 0) < 0
    better, worse = fraud.high < 0 and approvals.low >= -limit, fraud.low > 0 and not fewer_good_lost
    if fraud.high < 0 and not better:
        found += f" It is not yet shown that the loss of approvals is within {100 * limit:g} in 100."
    elif fewer_good_lost and not better:
        found += f" Only money can weigh the good payments that it saves against fraud. {effects.no_money}"
    return better, worse, found


def _meanwhile(at: Position, effects: ArmEffects, limit: float, worse: bool) -> tuple[str, bool]:
    if not effects.contrast.total and at.state == "full":
        return "Let the champion decide some of the cards too, and have production name it as their arm.", False
    if at.state != "running":
        return "The arms no longer run side by side, so only late labels can still change this.", False
    stay = f"Stay at {at.share:.0%}"
    if worse or effects.leans_worse:
        return f"{stay}: the labels so far lean towards a loss.", False
    if at.next_share is None:
        return f"{stay} and wait for labels. A larger share would only slow the evidence.", False
    if (left := STEP_DAYS - at.days_at_share) > 0:
        return f"{stay} for {counted(left, 'more day')}, so that this step sees each weekday.", False
    if not approvals_hold(effects.contrast, at.model, limit):
        return f"{stay} until the loss of approvals is shown to be within {100 * limit:g} in 100.", False
    return f"The next step, to {at.next_share:.0%}, is safe meanwhile: approvals hold, and no harm has shown.", True


def _after_a_loss(at: Position, step: str) -> str:
    if at.state == "promoted":
        return "Bring the earlier champion back in production, and record that with `shadow promote --rollback`."
    return f"{at.model} no longer decides any payment. Keep it so." if at.state == "stopped" else step


def _frauds(difference: Figure) -> str:
    low, high = (f"{10_000 * (end or 0):+,.1f}" for end in (difference.low, difference.high))
    if difference.value is None:
        return f"a number of frauds that differs by {low} to {high}"
    return (
        f"{abs(10_000 * difference.value):,.1f} {'more' if difference.value > 0 else 'fewer'} frauds ({low} to {high})"
    )


def _approvals(difference: Figure) -> str:
    value, low, high = (100 * (each or 0) for each in (difference.value, difference.low, difference.high))
    return f"{abs(value):.2f} points {'fewer' if value < 0 else 'more'} ({low:+.2f} to {high:+.2f})"
