"""Looks at a world's verdicts through the product's own analysis, and holds them to the planted truth."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from harness.proving_ground.hazards import COSTS
from harness.proving_ground.stored import Stored, on
from harness.proving_ground.world import Plan, World
from shadow.analysis.comparison.judgement import Judgement, judge
from shadow.analysis.period import Period
from shadow.config.review import Review
from shadow.domain.figure import Z

DECIDED = {"promote", "keep"}


@dataclass
class Outcome:
    """What became of one challenger."""

    wrong: bool = False
    """At any look."""
    wrong_unchecked: bool = False
    wrong_as_usual: bool = False
    """By McNemar's test on the labels that are in, at the models' own thresholds."""
    right: bool = False
    """At the last look. So are the next two."""
    right_unchecked: bool = False
    failed_checks: list[str] = field(default_factory=list)


def judgements(stored: Stored, day: int, always_cost: bool = False) -> Iterator[Judgement | None]:
    """Judge each challenger, as if it were the only one, at the end of the trial's so-manieth day."""
    trial = Period.of(stored.evidence(day - 1)).between(on(0))
    cells = trial.cells()
    costs = COSTS.with_actions(stored.world.actions) if stored.world.rules or always_cost else None
    for challenger in stored.models[1:]:
        judgement = judge(trial, cells, challenger, Review(), costs, challengers=1)
        yield judgement if isinstance(judgement, Judgement) else None


def try_out(plan: Plan, seed: int, looks: Sequence[int]) -> list[Outcome]:
    """Give an outcome for each of the plan's gaps."""
    if len(plan.gaps) > 1 and any(hazard.one_challenger for hazard in plan.hazards):
        return [try_out(replace(plan, gaps=(gap,)), seed, looks)[0] for gap in plan.gaps]
    stored, outcomes = Stored(World(plan, seed)), [Outcome() for _ in plan.gaps]
    for day in looks:
        for number, (outcome, judgement) in enumerate(zip(outcomes, judgements(stored, day), strict=True), 1):
            wrong = _wrong_verdicts(stored.world, plan.gaps[number - 1], day)
            outcome.wrong_as_usual |= _by_mcnemar(stored.world, number, day) in wrong
            # The checks only ever hold a verdict back, so they need to run only where there is one.
            if judgement is None or (unchecked := judgement.unchecked.outcome) not in DECIDED:
                continue
            if unchecked in wrong:
                outcome.wrong_unchecked = True
                outcome.wrong = outcome.wrong or judgement.verdict.outcome in wrong
            elif day == looks[-1]:
                outcome.right_unchecked, outcome.right = True, judgement.verdict.outcome in DECIDED
                outcome.failed_checks = [check.name for check in judgement.verdict.failed_checks]
    return outcomes


def first_promotion(plan: Plan, seed: int) -> float:
    """Give the day on which someone who looks daily first sees `promote` for the one challenger, or infinity.

    The interval's low end moves by about a quarter of a point a day. So a day is skipped for each half point by which
    it is short of the margin, up to a week, which can only make the result later.
    """
    stored, day = Stored(World(plan, seed)), 28
    while day <= plan.days:
        [judgement] = judgements(stored, day)
        if judgement and judgement.unchecked.outcome == judgement.verdict.outcome == "promote":
            return day
        short = Review().margin - judgement.case.lead.low if judgement else 1
        day += int(np.clip(short / 0.005, 1, 7))
    return np.inf


def _wrong_verdicts(world: World, gap: float, day: int) -> set[str]:
    for hazard in world.plan.hazards:
        if hazard.harms and not (hazard.lately and day <= world.onset):
            return {"promote" if hazard.harms == "challenger" else "keep"}
    return DECIDED - {"promote" if gap > 0 else "keep" if gap < 0 else ""}


def _by_mcnemar(world: World, challenger: int, day: int) -> str:
    rows = world.rows
    known = (world.charged_back < day) & world.id_matches | world.asked & world.called_fraud & (rows.day < day - 1)
    known &= world.is_stored & (rows.day >= 0) & ~np.isnan(rows.scores[:, [0, challenger]]).any(1)
    gain = (world.action_of(challenger)[known] > 0) * 1 - (world.action[known] > 0)
    z = gain.sum() / np.sqrt(max(np.abs(gain).sum(), 1))
    return "promote" if z > Z else "keep" if z < -Z else "not_yet"
