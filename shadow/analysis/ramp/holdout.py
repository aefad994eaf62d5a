"""A ramp as a holdout: what one arm declines, another lets through.

A payment's chance of going through is then the sum, over the arms, of the arm's share times what its model would have
let through. Only flagged payments need it, so it is worked out for single rows, and is null on all others.
"""

from collections.abc import Mapping
from datetime import date
from functools import reduce
from operator import add

import numpy as np
import polars as pl

from shadow.analysis.ramp import guards
from shadow.analysis.ramp.traffic import ArmTraffic, own_action, shares_of
from shadow.domain.columns import Floats, ratio
from shadow.domain.outcome import APPROVED, DECLINED
from shadow.domain.policy import PARTIAL, Action
from shadow.domain.ramp import ACTED, ARM, RAMP, arm_action

# The shares of the cards under which the payment is let through at once, is challenged, and is sent to review.
SHARES = {action: RAMP + action.word for action in (Action.APPROVE, Action.CHALLENGE, Action.REVIEW)}
COLUMNS = (ACTED, *SHARES.values())
MODEL, _PLACE = RAMP + "model", RAMP + "place"


def interpretations(traffic: ArmTraffic, champions: Mapping[date, str]) -> list[dict[str, pl.Expr]]:
    """Give the steps that add `MODEL`, the number of the arm's model, and the `COLUMNS`."""
    shares, holdouts = _by_step(traffic, champions)
    number = pl.col(MODEL)
    in_use = {place: model for place, model in enumerate(traffic.models) if shares[:, place].any()}

    def look_up(table: Floats, column: pl.Expr | int) -> pl.Expr:
        return pl.lit(pl.Series(table.ravel())).gather(pl.col(_PLACE) * table.shape[1] + column)

    def share_under(action: Action) -> pl.Expr:
        parts = []
        for place, model in in_use.items():
            chosen, share = pl.col(arm_action(model)), look_up(shares, place)
            part = (chosen == action).cast(pl.Float64)
            if action == Action.APPROVE:
                part += (chosen == Action.DECLINE) * look_up(holdouts, place)
            parts.append(pl.when(share > 0).then(share * part).otherwise(0.0))
        return reduce(add, parts, pl.lit(0.0))

    outcome, propensity, acted = pl.col("outcome"), pl.col("propensity"), pl.col(ACTED)
    held_out = (acted == Action.DECLINE) & propensity.is_between(0, 1, "none").fill_null(False)
    # Anything else was decided by something other than the arm's model, which the split has no part in.
    as_its_model_said = pl.when(outcome == APPROVED).then((acted < Action.DECLINE) | held_out)
    applies = (
        as_its_model_said.otherwise((outcome == DECLINED) & (acted > Action.APPROVE))
        & pl.any_horizontal(False, *(pl.col(arm_action(model)) > Action.APPROVE for model in in_use.values()))
        & (look_up(shares, number) > 0)
    )
    # Where an arm's own holdout is uneven, a payment stands for more or fewer than the average one of its arm.
    unevenness = pl.when(held_out).then(propensity / look_up(holdouts, number)).otherwise(1.0)
    return [
        {MODEL: traffic.names.number(pl.col(ARM)), _PLACE: _place(traffic)},
        {ACTED: pl.coalesce(own_action(number, traffic.models), "production")},
        {name: pl.when(applies).then(share_under(action) * unevenness) for action, name in SHARES.items()},
    ]


def chance_of_passing(pass_rates: Mapping[Action, float]) -> pl.Expr:
    """Null where the ramp gives none, or an arm sends the payment to an action whose effect is not known."""
    chance = pl.col(SHARES[Action.APPROVE])
    for action in map(Action, PARTIAL):
        share = pl.col(SHARES[action])
        chance += pl.when(share > 0).then(share * pl.lit(pass_rates.get(action), pl.Float64)).otherwise(0.0)
    return pl.when(chance > 0).then(chance.clip(0, 1).round(9))


def _by_step(traffic: ArmTraffic, champions: Mapping[date, str]) -> tuple[Floats, Floats]:
    """Give the arms' shares, and the shares of their declines that they hold out. Each step has two rows: for payments
    with a card, and without."""
    shares, holdouts = np.zeros((2, 2 * len(traffic.steps), len(traffic.models)))
    for number, strata in enumerate(traffic.step_strata):
        step = traffic[strata]
        stated, chances = (step.sums[name].sum((0, 2)) for name in ("propensities", "propensity"))
        if _is_sound(step, traffic.steps[number].shares, champions.get(step.day(0))):
            for cardless in (False, True):
                shares[2 * number + cardless] = shares_of(step.sums["cards"][step.cardless == cardless].sum((0, 2)))
                holdouts[2 * number + cardless] = ratio(chances, stated)
    return shares, holdouts


def _is_sound(step: ArmTraffic, shares: Mapping[str, float], champion: str | None) -> bool:
    """Weights from a split that is not random, or from policies that production does not follow, would mislead."""
    if not shares or not all(map(step.has_actions_of, shares)):
        return False
    control, *others = sorted(shares, key=lambda model: model != champion)
    return all(guard(step, control, model).passed for model in others for guard in (guards.split, guards.policy))


def _place(traffic: ArmTraffic) -> pl.Expr:
    """Give each payment's row of `_by_step`, or null on a day without a ramp."""
    if not traffic.steps:
        return pl.lit(None, pl.Int64)
    hours = np.arange(24 * traffic.days[0], 24 * (traffic.days[-1] + 1))
    steps = traffic.hours[[strata.start for strata in traffic.step_strata]].searchsorted(hours, "right") - 1
    table = pl.Series(np.maximum(steps, 0)).set(pl.Series(~np.isin(hours // 24, traffic.days)), None)
    hour = 24 * pl.col("day").cast(pl.Int64) + pl.col("hour") - int(hours[0])
    return (
        2 * pl.lit(table).gather(pl.when(hour.is_between(0, len(hours), "left")).then(hour)) + pl.col("card").is_null()
    )
