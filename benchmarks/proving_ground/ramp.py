"""How often a ramp's advice is wrong, how well its intervals hold, and how soon it finds a gain or a fault."""

from dataclasses import replace

import numpy as np

from harness.proving_ground import hazards as h
from harness.proving_ground.ramp import RampPlan, RampWorld
from harness.proving_ground.trials import judgements
from harness.proving_ground.world import Plan
from shadow.config.review import Effect
from shadow.domain.policy import Action

FIGURES = ("fraud_rate_difference", "approval_rate_difference", "monthly_saving")
CHANGING = (h.seasons(), h.more_fraud(40, 2))
BAND = h.band(Action.CHALLENGE, Effect(stops_fraud=(0.8, 0.8), stops_good=0.1, cost=0.05))[:1]
# Every payment is spelled out, so there are few good ones. The evidence on fraud rests on the number of frauds alone.
USUAL = Plan(hazards=CHANGING, gaps=(0.0,), payments=4000, fpr=0.01, history=130)
# The champion misses 30 frauds in 100, so 6 more caught are a fifth of the losses.
ADVICE = {
    "Equal": USUAL,
    "Equal, 40 frauds a day, a step-up band, a new install": replace(
        USUAL, hazards=(*CHANGING, *BAND), frauds=40, payments=1500, history=0, days=60
    ),
    "A fifth less fraud let through": replace(USUAL, gaps=(0.06,), days=180),
}
# Payments a day, the arm's share, and the hours from the fault to the look.
FAULTS = {
    "100,000 a day, 5%, after a day": (100_000, 0.05, 24),
    "30,000 a day, 5%, after a day": (30_000, 0.05, 24),
    "30,000 a day, 25%, after a day": (30_000, 0.25, 24),
    "30,000 a day, 25%, after 6 hours": (30_000, 0.25, 6),
}
HOLDOUTS = {"Equal": 0.0, "10 points better": 0.1}


def advice(row: str, seed: int) -> dict[str, float]:
    """Look every day until there is other advice than `hold`.

    With a planted gain, days are skipped while the saving's interval is far from clearing zero, which can only make
    the result later.
    """
    plan = ADVICE[row]
    world, day, decision = RampWorld(RampPlan(world=plan), seed), -1, "hold"
    held, wait = dict.fromkeys(FIGURES, True), 1
    while decision == "hold" and day + 1 < plan.days:
        day = min(day + wait, plan.days - 1)
        given, effects = world.look(day)
        decision, saving = given.decision, effects.monthly_saving
        for name, truth in world.truth(day).items():
            figure = getattr(effects, name)
            held[name] &= figure.low is None or figure.low <= truth <= figure.high
        if plan.gaps[0]:
            wait = 10 if saving.value is None else int(np.clip(-40 * saving.low / (saving.high - saving.low), 1, 10))
    return held | {decision: 1.0, "day": day + 1 if decision == "advance" else np.inf}


def advice_cells(runs: list[dict[str, float]]) -> list[str]:
    def share(key: str) -> str:
        return f"{100 * np.mean([run.get(key, 0) for run in runs]):.3g}"

    median = np.median([run["day"] for run in runs])
    shares = map(share, ("advance", "roll_back", "invalid"))
    return [*shares, " / ".join(map(share, FIGURES)), f"{median:.0f}" if np.isfinite(median) else ""]


def fault(row: str, seed: int) -> list[bool]:
    """After a day in shadow, the arm starts with twice the declines. The champion declines 1% of the payments."""
    payments, share, hours = FAULTS[row]
    start, world = 2 - hours / 24, Plan(gaps=(0.0,), payments=payments, frauds=payments // 150, days=2, history=0)
    plan = RampPlan(world=world, steps={start: share}, doubles_declines_at=start)
    worlds = (RampWorld(replace(plan, shows_in_scores=shows), seed) for shows in (True, False))
    return [world.look(1)[0].decision == "roll_back" for world in worlds]


def fault_cells(runs: list[list[bool]]) -> list[str]:
    return [f"{100 * share:.3g}" for share in np.mean(runs, 0)]


def as_holdout(row: str, seed: int) -> dict[str, float]:
    """Give the ordinary verdict of day 90, where production declines all that the deciding model flags."""
    world = RampWorld(RampPlan(world=replace(USUAL, gaps=(HOLDOUTS[row],))), seed)
    [judgement] = judgements(world, USUAL.days, always_cost=True)
    assert judgement
    saving, outcome = judgement.unchecked.monthly_saving, judgement.verdict.outcome
    return {
        outcome: 1.0,
        "failed": bool(judgement.verdict.failed_checks),
        "held": saving.low is not None and saving.low <= world.truth(USUAL.days - 1)["monthly_saving"] <= saving.high,
    }


def holdout_cells(runs: list[dict[str, float]]) -> list[str]:
    return [f"{100 * np.mean([run.get(key, 0) for run in runs]):.3g}" for key in ("promote", "keep", "failed", "held")]
