"""The guards of a ramp. They need no labels, so they speak within hours."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date
from typing import Literal

import numpy as np
import polars as pl

from shadow.analysis.ramp.contrast import CHALLENGER, CONTROL, Contrast
from shadow.analysis.ramp.summary import SMALLEST_CHANGE, TRAIT
from shadow.analysis.ramp.traffic import ArmTraffic
from shadow.config.ramp import UNDATED, Ramp
from shadow.domain.columns import Floats, day_number, ratio
from shadow.domain.figure import Z, counted
from shadow.domain.ramp import ARM

GuardName = Literal["ramp_approvals", "ramp_plan", "ramp_split", "ramp_cards", "ramp_policy", "ramp_arm"]

# The guards look at many windows, many times a day. So a loss of approvals has to be of the first number of standard
# errors, and beyond its limit by the second. A fault of the split, which is looked for in many traits, needs the third.
LOSS_AT, BEYOND_LIMIT_AT, FAULT_AT = 4.5, 2.0, 5.5
# An arm is likeliest to be broken from its start. In its first hours, all of them together need fewer errors.
FIRST_HOURS, FIRST_LOSS_AT = 48, 3.0
# Cards are followed through this many hours of a step.
FOLLOWED_HOURS = 28 * 24
# Declines beyond the prediction count from this part of the champion's.
UNFORESEEN_DECLINES = 0.5
# An arm changes which cards come back, so traits may differ by this part of themselves under a random split.
TOLERATED_IMBALANCE = 0.05
# With fewer cards in an arm no test is about normal.
FEWEST_CARDS = 30
# Approvals are not known to hold while more than this share of an arm is held or of unknown outcome.
MOST_UNSETTLED = 0.1
# A fault in single payments or cards counts from this many, and from these shares.
FEWEST_FAULTS, STRAYED_CARDS, AGAINST_POLICY, UNNAMED_ARMS = 10, 0.15, 0.1, 0.001


@dataclass(frozen=True)
class Guard:
    name: GuardName
    model: str | None
    passed: bool
    found: str
    next_step: str | None = None


def approvals(contrast: Contrast, model: str, limit: float, predicted_declines: Callable[[], float | None]) -> Guard:
    """Look for a loss of approvals in the last hours, days and weeks.

    `predicted_declines` gives the share of payments that the model declined in shadow beyond the champion's. It is
    asked only if that matters.
    """
    traffic, starts = contrast.traffic, _latest_windows(contrast)
    together = traffic.hours[contrast.weights > 0]
    is_new = len(together) and together[-1] - together[0] < FIRST_HOURS
    needed = np.where((np.arange(len(starts)) == len(starts) - 1) & bool(is_new), FIRST_LOSS_AT, LOSS_AT)

    def clearest(loss: Floats, error: Floats, beyond: Floats | float) -> int | None:
        clear = (loss > needed * error) & (loss > beyond)
        return int((loss / (error + 1e-12) * clear).argmax()) if clear.any() else None

    def failed(window: int, found: str) -> Guard:
        step = (
            f"Set the share of {model} to 0 in production, and check its threshold and its features there. An attack "
            "that only it sees looks the same, so review a few of its declines."
        )
        return Guard("ramp_approvals", model, False, f"Since {_start(traffic, starts[window])}, {found}", step)

    # A payment that is still held, or whose outcome is unknown, may yet have gone through.
    loss, error = contrast.differences(traffic.sums["not_approved"] - traffic.sums["unsettled"], starts, True)
    if traffic.sums["unsettled"].any():
        loss = np.minimum(loss, contrast.differences(traffic.sums["not_approved"], starts)[0])
    if (worst := clearest(loss, error, limit + BEYOND_LIMIT_AT * error)) is not None:
        return failed(
            worst,
            f"the arm of {model} approves {100 * loss[worst]:.2f} points fewer payments than the champion's. "
            f"ramp.max_approval_loss allows {100 * limit:g} in 100.",
        )
    usual = contrast.rate(traffic.sums["declined"], CONTROL)[0]
    for extra, error in _extra_declines(contrast, model, starts):
        if clearest(extra, error, UNFORESEEN_DECLINES * usual) is None or (before := predicted_declines()) is None:
            continue
        foreseen = max(before, 0)
        if (worst := clearest(extra - foreseen, error, UNFORESEEN_DECLINES * (usual + foreseen))) is not None:
            return failed(
                worst,
                f"the arm of {model} declines {100 * extra[worst]:.2f} points more than the champion's {usual:.2%}, "
                f"where its days in shadow foretold {100 * foreseen:.2f} at most.",
            )
    return Guard("ramp_approvals", model, True, f"No loss of approvals beyond {100 * limit:g} in 100 has shown.")


def approvals_hold(contrast: Contrast, model: str, limit: float) -> bool:
    """Say by one look whether the arm's extra declines are within the limit, and no other loss has shown beyond it.

    The issuers' refusals are so much noise that a small arm would need months to bound the whole loss.
    """
    loss, error = contrast.difference(contrast.traffic.sums["not_approved"])
    within = any(extra[0] + Z * its_error[0] <= limit for extra, its_error in _extra_declines(contrast, model, [0]))
    is_known = contrast.rate(contrast.traffic.sums["unsettled"], CHALLENGER)[0] <= MOST_UNSETTLED
    return bool(contrast.weights.sum() >= FEWEST_CARDS and is_known and within and loss <= max(limit, Z * error))


def _extra_declines(contrast: Contrast, model: str, starts: list[int]) -> Iterator[tuple[Floats, Floats]]:
    """Estimate in two ways by how much the arm declines more than the champion's.

    The first goes by the arms alone. The second takes what the two policies decline from all payments, and from the
    arms only what they did otherwise. That is far more exact for a small arm, if its scores are like the others'.
    """
    traffic, sums = contrast.traffic, contrast.traffic.sums
    yield contrast.differences(sums["declined"], starts, against_zero=True)
    if traffic.has_actions_of(model) and traffic.has_actions_of(contrast.control):
        by_policy = contrast.of_both(sums[f"declines of {model}"] - sums[f"declines of {contrast.control}"], starts)
        otherwise = contrast.differences(sums["declined"] - sums["decline"], starts)
        yield by_policy[0] + otherwise[0], np.hypot(by_policy[1], otherwise[1])


def split(traffic: ArmTraffic, control: str, model: str) -> Guard:
    """Test that the arms got alike cards. The challenger's own score is left out, as its arm may feed it otherwise."""
    contrast = Contrast(traffic, control, [model], per="cards")
    starts = _latest_windows(contrast)
    step = (
        "Split by the hash that `shadow ramp plan` gives, and leave the arm blank on payments that are kept out of the "
        "ramp. Then set ramp.since to the first day after that."
    )
    deciders = contrast.sizes.argmax(0)[contrast.sizes.any(0)]
    if not contrast.total and np.count_nonzero(np.diff(deciders)) > 2:
        found = f"The split is not random. {control} and {model} take turns in time, and never run side by side."
        return Guard("ramp_split", model, False, found, step)
    for name, values in traffic.sums.items():
        owner, _, trait = name.removeprefix(TRAIT).partition("\t")
        if not name.startswith(TRAIT) or owner not in ("", control):
            continue
        usual, (gap, error) = contrast.rate(values, CONTROL)[0], contrast.differences(values, starts)
        stands_out = np.abs(gap) > np.maximum(FAULT_AT * error, TOLERATED_IMBALANCE * min(usual, 1 - usual) + 1e-9)
        if stands_out.any():
            worst = int(np.flatnonzero(stands_out)[-1])
            since = Contrast(traffic[starts[worst] :], control, [model], per="cards")
            ours, theirs = (since.rate(values[starts[worst] :], side)[0] for side in (CONTROL, CHALLENGER))
            found = (
                f"The split is not random. Since {_start(traffic, starts[worst])}, {theirs:.1%} of the cards in the "
                f"arm of {model} have {trait}, against {ours:.1%} in the arm of {control}."
            )
            return Guard("ramp_split", model, False, found, step)
    return Guard("ramp_split", model, True, "The arms have alike scores, amounts and segments.")


def plan(traffic: ArmTraffic, settings: Ramp, model: str) -> Guard | None:
    """Hold the latest step to the plan. On the day of a planned change, any share between the two will do."""
    if model not in settings.shares:
        return None
    strata, today = traffic.step_strata[-1], traffic.day(-1)
    begun = max((day for day in settings.shares[model] if day <= today), default=UNDATED)
    allowed = [settings.share_on(model, today)]
    if begun == today:
        allowed.append(settings.share_on(model, date.fromordinal(today.toordinal() - 1)))
    chosen = (np.arange(len(traffic.hours)) >= strata.start) & (traffic.days >= day_number(begun) + (begun < today))
    by_group = traffic.sums["cards"][chosen & traffic.cards.any(1)].sum(0)
    own, cards = by_group[traffic.models.index(model)], by_group.sum(0)
    share = float(ratio(own.sum(), cards.sum()))
    nearest = float(np.clip(share, min(allowed), max(allowed)))
    variance = max(len(cards) * np.var(own - share * cards, ddof=1), cards.sum() * nearest * (1 - nearest), 1)
    tolerated = max(SMALLEST_CHANGE * min(nearest, 1 - nearest), 0.005)
    found = f"{model} decides {share:.1%} of the cards, and the plan says {allowed[0]:.1%}."
    if abs(share - nearest) * cards.sum() <= max(FAULT_AT * np.sqrt(variance), tolerated * cards.sum()):
        return Guard("ramp_plan", model, True, found)
    step = "If that is meant, bring ramp.shares up to date. If not, look for payments of one arm that never arrive."
    return Guard("ramp_plan", model, False, found, step)


def cards(traffic: ArmTraffic, model: str) -> Guard | None:
    """Within the latest step that can tell, follow the cards from their first payment in the model's arm."""
    hours, is_own = pl.col("hours"), pl.col("model") == traffic.models.index(model)
    for strata, step in zip(traffic.step_strata[::-1], traffic.steps[::-1], strict=True):
        if not 0 < step.shares.get(model, 0) < 1:
            continue
        first, last = traffic.hours[[strata.start, strata.stop - 1]].tolist()
        rows = traffic.followed.filter(hours.is_between(max(first, last - FOLLOWED_HOURS), last))
        joined = rows.filter(is_own).group_by("card").agg(joined=hours.min())
        by_card = rows.join(joined, on="card").filter(hours >= pl.col("joined")).group_by("card")
        again = by_card.agg(pl.col("transactions").sum(), strayed=(~is_own).any()).filter(pl.col("transactions") > 1)
        strayed = int(again["strayed"].sum())
        if again.height < FEWEST_FAULTS:
            continue
        found = (
            f"Of {counted(again.height, 'sampled card')} that paid again after a payment in the arm of {model}, "
            f"{strayed:,} did so in another arm."
        )
        if strayed < max(FEWEST_FAULTS, STRAYED_CARDS * again.height):
            return Guard("ramp_cards", model, True, found)
        next_step = (
            "A fraudster can then try until the more lenient model decides. Split by card, with the hash that "
            "`shadow ramp plan` gives, and set ramp.since to the first day after that."
        )
        return Guard("ramp_cards", model, False, found, next_step)
    return None


def policy(traffic: ArmTraffic, control: str, model: str) -> Guard:
    """Test that each arm does what its model's settings say. Other controls decline in both arms alike."""
    contrast, declines = Contrast(traffic, control, [model]), traffic.sums["declined"]
    step = (
        "Give that model the threshold or rules that it has in production, and apply them to the stored payments with "
        "`shadow restate`. Until then the ordinary report does not use the ramp as a holdout."
    )
    for name in (model, control):
        approved, flagged = (traffic.totals(each, name).sum() for each in ("approved_against_policy", "decline"))
        if approved >= max(FEWEST_FAULTS, AGAINST_POLICY * flagged):
            found = (
                f"The arm of {name} approved {approved:,.0f} of the {flagged:,.0f} payments that its settings decline."
            )
            return Guard("ramp_policy", model, False, found, step)
    # The other controls have less left to decline in the arm whose model declines more.
    extra, error = contrast.difference(traffic.sums["declined_against_policy"])
    side = CHALLENGER if extra > 0 else CONTROL
    of_all = contrast.difference(declines)[0] * np.sign(extra) + contrast.rate(traffic.sums["decline"], 1 - side)[0]
    unexplained = min(abs(extra), of_all)
    if unexplained > max(FAULT_AT * error, AGAINST_POLICY * contrast.rate(declines, side)[0]):
        found = (
            f"The arm of {(control, model)[side]} declines {100 * abs(extra):.2f} points more of the payments that its "
            "settings approve than the other arm does."
        )
        return Guard("ramp_policy", model, False, found, step)
    return Guard("ramp_policy", model, True, "Each arm declines what its model's settings say.")


def arm_values(traffic: ArmTraffic, last: date) -> Guard:
    """Look on the last two days for values that name no model."""
    lately = traffic.between(date.fromordinal(last.toordinal() - 1), last)
    unnamed = lately.unassigned.drop_nulls(ARM).group_by(ARM).agg(pl.col("transactions").sum())
    count = int(unnamed["transactions"].sum())
    if count <= UNNAMED_ARMS * lately.sums["transactions"].sum():
        return Guard("ramp_arm", None, True, "Each arm names a model.")
    values = unnamed.sort("transactions", ARM, descending=[True, False]).head(3).iter_rows()
    listed = ", ".join(f'"{value[:40]}" on {payments:,}' for value, payments in values)
    found = f"In the last two days the arm of {counted(count, 'payment')} names no model: {listed}. They are left out."
    step = 'Add the model to the settings, or say which one is meant, as in arms = { control = "NAME" } under [ramp].'
    return Guard("ramp_arm", None, False, found, step)


def _latest_windows(contrast: Contrast) -> list[int]:
    """Give the first strata of the last 1, 2, 4 and so on stretches with both arms, as far as those hold enough."""
    hours = np.unique(contrast.traffic.hours[contrast.weights > 0])

    def lengths() -> Iterator[int]:
        yield from (2**power for power in range(len(hours).bit_length()))
        yield from [len(hours)] * bool(len(hours))

    starts = dict.fromkeys(int(contrast.traffic.hours.searchsorted(hours[-length])) for length in lengths())
    return [start for start in starts if contrast.weights[start:].sum() >= FEWEST_CARDS] or [len(contrast.weights)]


def _start(traffic: ArmTraffic, stratum: int) -> str:
    return f"{traffic.day(stratum)} {traffic.hours[stratum] % 24:02}:00"
