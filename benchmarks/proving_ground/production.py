"""Whether the intervals hold in production as it really runs, stated truly in the settings."""

import numpy as np

from harness.proving_ground import hazards as h
from harness.proving_ground.rows import HOLDOUT, STEP_UP, STEP_UP_BAND
from harness.proving_ground.stored import Stored, on
from harness.proving_ground.trials import judgements
from harness.proving_ground.world import ISSUER, Plan, World
from shadow.analysis.comparison.equal_volume import EqualPairing
from shadow.analysis.comparison.running import MONTH_DAYS
from shadow.analysis.metrics.scorecard import Scorecard
from shadow.config.review import Effect
from shadow.domain.policy import Action

FIGURES = ("precision", "recall", "cost", "monthly_saving")
WINDOW_DAYS = 28
ROWS = {
    "Issuer declines, whatever the score": (*HOLDOUT, h.issuer_declines(True)),
    "Issuer declines, of what production lets through": (*HOLDOUT, h.issuer_declines()),
    "1% held, 1% of unknown outcome": (*HOLDOUT, h.held_and_unknown()),
    "A champion retrained weekly": (*HOLDOUT, h.retrained_weekly()),
    "A step-up band": STEP_UP_BAND,
    "The same with reviews, and no holdout": (h.declines(), h.reviews(0.25), *h.band(Action.CHALLENGE, STEP_UP)),
    "The same with `stops_fraud = [0.7, 0.85]`": (
        *HOLDOUT,
        *h.band(Action.CHALLENGE, STEP_UP.model_copy(update={"stops_fraud": (0.7, 0.85)}), 0.8),
    ),
    "The same, passed or failed by a whole card": (*HOLDOUT, *h.band(Action.CHALLENGE, STEP_UP, by_card=True)),
    "The same on a new install": (*STEP_UP_BAND, h.new_install()),
    "A review band": (*HOLDOUT, *h.band(Action.REVIEW, Effect(stops_fraud=0.9, stops_good=0.05, cost=4))),
    "A challenger with one more rule, and no holdout": (h.declines(), *h.extra_rule()),
    "One more rule on a new install": (h.declines(), *h.extra_rule(), h.new_install()),
}


def run(row: str, seed: int) -> dict[str, float]:
    """Judge a challenger that is 10 points better on day 90. Give both models' last weeks, and the whole saving."""
    plan = Plan(gaps=(0.1,), hazards=ROWS[row])
    stored = Stored(world := World(plan, seed))
    [judgement] = judgements(stored, plan.days, always_cost=True)
    assert judgement
    window, costs = judgement.trial.between(on(plan.days - WINDOW_DAYS)), h.COSTS.with_actions(world.actions)
    pairs = {metric: [] for metric in FIGURES}
    for number, model in enumerate(stored.models):
        figures = Scorecard.of(window, model).figures([window], costs, FIGURES[:3])[0]
        for metric, true in _truth(world, world.action_of(number), plan.days - WINDOW_DAYS).items():
            pairs[metric].append((figures[metric], true))
    as_judged, pairing = world.action_of(1), judgement.case.pairing
    if isinstance(pairing, EqualPairing):
        as_judged = (world.rows.scores[:, 1] >= pairing.volume.threshold) * Action.DECLINE.value
    saving = _truth(world, world.action, 0)["cost"] - _truth(world, as_judged, 0)["cost"]
    pairs["monthly_saving"].append((judgement.verdict.monthly_saving, saving * MONTH_DAYS / plan.days))
    result = {"promoted": float(judgement.verdict.outcome == "promote")}
    for metric, of_metric in pairs.items():
        result[f"{metric} held"] = np.mean([f.low is not None and f.low <= true <= f.high for f, true in of_metric])
        result[f"{metric} unknown"] = np.mean([figure.value is None for figure, _ in of_metric])
    return result


def _truth(world: World, actions: np.ndarray, first_day: int) -> dict[str, float]:
    """Leave out what the issuer stopped, and the frauds that it would have. The cost is the actions' expected cost."""
    chosen = (world.rows.day >= first_day) & (world.decision != ISSUER) & ~(world.issuer_refuses & world.rows.fraud)
    fraud, taken, amount = world.rows.fraud[chosen], actions[chosen], world.rows.amount[chosen]
    stopped, handling = (taken == Action.DECLINE) * 1.0, 0.0
    for action, effect in ((Action.CHALLENGE, world.actions.challenge), (Action.REVIEW, world.actions.review)):
        if effect:
            stopped += (taken == action) * np.where(fraud, world.band_stops_fraud, effect.stops_good)
            handling += effect.cost * (taken == action).sum()
    losses = np.where(fraud, (amount + h.COSTS.missed_fraud_fee) * (1 - stopped), h.COSTS.false_positive * stopped)
    return {"precision": fraud[taken > 0].mean(), "recall": (taken[fraud] > 0).mean(), "cost": losses.sum() + handling}
