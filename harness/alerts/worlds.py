"""Simulated daily counts per segment, with the hazards of real traffic and a planted rise in flags."""

from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np

FIELDS = {"channel": (0.45, 0.38, 0.17), "country": (0.34, 0.24, 0.16, 0.14, 0.12)}
TRAFFIC_BY_WEEKDAY = np.array([0.92, 0.93, 0.96, 1.0, 1.16, 1.19, 0.84])
FPR_BY_WEEKDAY = np.array([0.92, 0.9, 0.92, 0.95, 1.03, 1.15, 1.13])
FRAUD_RATE, RECALL, FPR = 0.002, 0.7, 0.003
FRAUDS_PER_CARD = 2.5
# The share of the model's flags that the shadow model flags too.
SHARED = {"fraud": 0.85, "good": 0.25, "creep": 0.1}
MEAN_DELAY, DELAY_SPREAD = 30, 0.6
HAZARDS = ("lulls", "peaks", "seasons", "mix shifts", "new segment", "feed gaps", "segment weekdays", "lasting fall")


@dataclass(frozen=True)
class Plan:
    days: int = 112 + 365
    per_day: int = 100_000
    fpr: float = FPR
    hazards: tuple[str, ...] = ()
    """Any of `HAZARDS`. None of them changes a segment's FPR."""
    onset: int | None = None
    good_traffic: float = 1.0
    """From the onset, as a multiple of the usual. Fraud stays as it was."""
    worse_from: int | None = None
    """From this day on, good payments are flagged three times as often as at first."""
    creep: float = 0.0
    """Extra false positives from the onset, as a share of all of the usual ones."""
    ramp: float = 0.0
    """The same, added each day."""
    attack: float = 0.0
    """Extra frauds, as a share of the usual ones."""
    confined: bool = False
    """The extra ones all fall in one segment, drawn at random."""
    of_segment: bool = False
    """`creep` is a share of that segment's false positives only."""
    creep_shared: float = SHARED["creep"]
    attack_shared: float = SHARED["fraud"]
    empty_share: float = 0.0
    merchants: int = 0


@dataclass(frozen=True)
class World:
    """Arrays by day and chart. Chart 0 is all traffic."""

    scored: np.ndarray
    flagged: np.ndarray
    shared: np.ndarray
    caught: np.ndarray
    caught_shared: np.ndarray
    fields: list[slice]
    planted: int
    """The chart that holds the rise."""


def simulate(plan: Plan, seed: int) -> World:
    random = np.random.default_rng(seed)
    fields = [np.array(shares) for shares in FIELDS.values()]
    if plan.merchants:
        sizes = 1 / np.arange(1, plan.merchants + 1)
        fields[1] = sizes / sizes.sum()
    cells = np.array(list(product(*(range(len(shares)) for shares in fields))))
    member = np.hstack([np.ones((len(cells), 1)), *(np.eye(len(f))[cells[:, n]] for n, f in enumerate(fields))])
    share = np.prod([f[cells[:, n]] for n, f in enumerate(fields)], axis=0)
    planted = int(random.integers(1, member.shape[1])) if plan.confined else 0
    day = np.arange(plan.days)
    weekday = (day + random.integers(7)) % 7

    def swing(size: float, memory: float, columns: int = 1) -> np.ndarray:
        """Lognormal noise with a mean of 1, of which `memory` carries over to the next day."""
        shocks = random.normal(0, size * np.sqrt(1 - memory**2), (plan.days + 20, columns))
        return np.exp(sum(memory**lag * shocks[20 - lag : len(shocks) - lag] for lag in range(20)) - size**2 / 2)

    def by_segment(size: float, memory: float) -> np.ndarray:
        return np.exp(np.log(swing(size, memory, member.shape[1] - 1)) @ member[:, 1:].T)

    def riskiness() -> np.ndarray:
        own = np.exp(member[:, 1:] @ random.normal(0, 0.3, member.shape[1] - 1))
        return own / (own @ share)

    def runs(mean: np.ndarray) -> np.ndarray:
        cards = random.poisson(mean / FRAUDS_PER_CARD)
        return cards + random.negative_binomial(np.maximum(cards, 1), 1 / FRAUDS_PER_CARD) * (cards > 0)

    customers, thieves, arriving = _hazards(plan, random, member, weekday)
    arriving *= (random.random(plan.days) >= plan.empty_share)[:, None]
    if plan.onset is not None:
        customers[plan.onset :] *= plan.good_traffic
    usual_traffic = plan.per_day * share * arriving
    scored = random.poisson(usual_traffic * TRAFFIC_BY_WEEKDAY[weekday, None] * swing(0.03, 0) * customers)
    good = scored * plan.fpr * riskiness() * FPR_BY_WEEKDAY[weekday, None] * swing(0.1, 0.5) * by_segment(0.05, 0.5)
    if "segment weekdays" in plan.hazards:
        good *= _by_weekday(random, member, 0.15)[weekday]
    fraud = usual_traffic * FRAUD_RATE * RECALL * riskiness() * swing(0.15, 0.3) * thieves

    since = np.zeros((plan.days, 1)) if plan.onset is None else np.maximum(day - plan.onset + 1, 0)[:, None]

    def extra(usual: np.ndarray, size: np.ndarray) -> np.ndarray:
        inside = usual * member[:, planted]
        return inside * size * (1 if plan.of_segment else usual.sum() / inside.sum())

    kinds = [
        (random.poisson(good), SHARED["good"]),
        (random.poisson(extra(good, plan.creep * (since > 0) + plan.ramp * since)), plan.creep_shared),
        (runs(fraud), SHARED["fraud"]),
        (runs(extra(fraud, plan.attack * (since > 0))), plan.attack_shared),
    ]
    if plan.worse_from is not None:
        kinds.append((random.poisson(good * (2 - plan.creep) * (day >= plan.worse_from)[:, None]), plan.creep_shared))
    flags, shared = [count for count, _ in kinds], [random.binomial(count, chance) for count, chance in kinds]
    counts = np.maximum(scored, sum(flags)), sum(flags), sum(shared), sum(flags[2:4]), sum(shared[2:4])
    edges = np.cumsum([1, *map(len, fields)]).tolist()
    return World(*(each @ member for each in counts), [slice(*ends) for ends in pairwise(edges)], planted)


def _hazards(plan: Plan, random: np.random.Generator, member: np.ndarray, weekday: np.ndarray) -> np.ndarray:
    """Give, by day and cell, the factors on good traffic, on fraud and on what the feed brings of both."""
    factors = np.ones((3, plan.days, len(member)))
    customers, thieves, arriving = factors

    def spells(hazard: str, a_year: int, longest: int) -> list[slice]:
        count = random.poisson(a_year * plan.days / 365) if hazard in plan.hazards else 0
        return [slice(day, day + random.integers(1, longest + 1)) for day in random.integers(plan.days, size=count)]

    def some_segment() -> np.ndarray:
        return member[:, random.integers(1, member.shape[1])] > 0

    for days in spells("lulls", 4, 21):
        customers[days, some_segment() | (random.random() < 0.7)] *= random.uniform(0.4, 0.8)
    for days in spells("peaks", 4, 10):
        size, where = random.uniform(1.3, 3), some_segment() | (random.random() < 0.7)
        customers[days, where] *= size
        thieves[days, where] *= size ** random.random()
    for days in spells("mix shifts", 4, 120):
        arriving[days, some_segment()] *= 2 ** random.uniform(-1.5, 1.5)
    for days in spells("feed gaps", 12, 3):
        arriving[days, some_segment() | (random.random() < 0.5)] *= random.choice([0, random.random()])
    if "seasons" in plan.hazards:
        for factor, size in ((customers, 0.25), (thieves, 0.2)):
            factor *= 1 + size * np.sin(2 * np.pi * (np.arange(plan.days)[:, None] / 365 + random.random()))
    if "new segment" in plan.hazards:
        arriving[: random.integers(plan.days), some_segment()] = 0
    if "lasting fall" in plan.hazards:
        customers[random.integers(plan.days) :] *= 0.6
    if "segment weekdays" in plan.hazards:
        customers *= _by_weekday(random, member, 0.25)[weekday]
    return factors


def _by_weekday(random: np.random.Generator, member: np.ndarray, size: float) -> np.ndarray:
    """Give each segment a weekly pattern of its own, as factors by weekday and cell."""
    return np.exp(random.normal(0, size, (7, member.shape[1] - 1)) @ member[:, 1:].T)
