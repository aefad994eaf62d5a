"""How often the verdict is wrong, how often it is right, and how soon."""

from dataclasses import replace

from harness.proving_ground import rows
from harness.proving_ground.scores import real_curves
from harness.proving_ground.trials import Outcome, first_promotion, try_out
from harness.proving_ground.world import Plan

ROWS = [*rows.SOUND, *rows.UNSOUND, *rows.MIXTURES, *rows.AMBIGUOUS]
# Real scores matter to the checks that go by the shape of the ranking.
ON_REAL_SCORES = [
    "Nothing is declined",
    "Flags declined, but for a 10% holdout",
    "30% of flagged frauds cancelled unseen",
    "70% of flagged frauds cancelled unseen",
    "Only flags get labels",
    "An unstated step-up band",
]
TIMED = ["Nothing is declined", "A new install", "Flags declined, with sampled reviews"]
REAL_FPRS = (0.003, 0.005, 0.01)


def large(row: str, seed: int) -> list[Outcome]:
    return try_out(Plan(hazards=rows.switches(row, seed)), seed, _looks(seed))


def small(row: str, seed: int) -> list[Outcome]:
    return try_out(Plan(hazards=rows.switches(row, seed), frauds=40, payments=6_000, depth=3.2), seed, _looks(seed))


def real(row: str, seed: int) -> list[Outcome]:
    """Take each real curve in turn, at each of three thresholds."""
    turn, place = divmod(seed, len(real_curves()))
    plan = Plan(curve=real_curves()[place], fpr=REAL_FPRS[turn % len(REAL_FPRS)])
    return try_out(replace(plan, hazards=rows.switches(row, seed)), seed, _looks(seed))


def day_of_promotion(row: str, seed: int) -> float:
    """One challenger that is 5 points better has all the reviews, so there are half as many."""
    hazards = [rows.h.reviews(0.25) if each is rows.REVIEWS[1] else each for each in rows.switches(row, seed)]
    return first_promotion(Plan(hazards=tuple(hazards), gaps=(0.05,)), seed)


def _looks(seed: int) -> tuple[int, int]:
    """One look falls on any day from 30 to 59, when labels are fewest, and one on the last."""
    return 30 + seed * 7 % 30, Plan().days
