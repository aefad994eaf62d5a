"""Runs the product's rule, and two common ones, on simulated worlds."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.stats import lognorm

from harness.alerts.worlds import DELAY_SPREAD, FRAUDS_PER_CARD, MEAN_DELAY, Plan, World, simulate
from shadow.analysis.monitoring.creep.cause import Caught, Witness, cause_of, from_labels, from_witness
from shadow.analysis.monitoring.creep.cusum import FEWEST_REFERENCE_DAYS, Rise, find_rises
from shadow.analysis.monitoring.creep.place import strongest_chart
from shadow.analysis.monitoring.creep.pools import LATEST_DAYS
from shadow.analysis.monitoring.creep.reviews import REVIEWS, Answers, Pool, allotted, density, from_reviews

RULES = ("excess_flags", "three sigma", "20% off")
PEER_REFERENCE_DAYS = 56
DELAY = lognorm(DELAY_SPREAD, scale=MEAN_DELAY * np.exp(-(DELAY_SPREAD**2) / 2))
LABELLED_BY_AGE = DELAY.cdf(np.arange(1, 1000))
# How many frauds are worth one independent observation.
RUN = 2 * FRAUDS_PER_CARD - 1


@dataclass(frozen=True)
class Detection:
    days: dict[str, np.ndarray]
    """By rule and world, counting the onset as day 1. Infinite if no incident opened from then on."""
    placed: float
    """The share of worlds whose first message named the planted segment or, if there is none, named none."""


@dataclass(frozen=True)
class Causes:
    found: float
    named: float
    """The share of all worlds in which a cause was ever named."""
    ever: Counter
    last: Counter
    """Shares of the worlds in which it was found."""


def false_alarms(plan: Plan, seeds: Iterable[int]) -> dict[str, np.ndarray]:
    """Give each world's incidents per year of watching."""
    openings = [_openings(world, _rises(world)) for world in (simulate(plan, seed) for seed in seeds)]
    unwatched = dict(zip(RULES, (FEWEST_REFERENCE_DAYS, PEER_REFERENCE_DAYS, PEER_REFERENCE_DAYS), strict=True))
    return {
        rule: np.array([len(each[rule]) for each in openings]) * 365 / (plan.days - unwatched[rule])
        for rule in RULES
        if plan.days > unwatched[rule]
    }


def detection(plan: Plan, seeds: Iterable[int]) -> Detection:
    days, placed = {rule: [] for rule in RULES}, []
    for seed in seeds:
        world = simulate(plan, seed)
        rises = _rises(world)
        for rule, opened in _openings(world, rises).items():
            days[rule].append(min((day - plan.onset + 1 for day in opened if day >= plan.onset), default=np.inf))
        rise = next((replace(each, last=each.opened) for each in rises if each.opened >= plan.onset), None)
        placed.append(bool(rise) and strongest_chart(rise, world.scored, world.flagged) == world.planted)
    return Detection({rule: np.array(own) for rule, own in days.items()}, float(np.mean(placed)))


def causes(plan: Plan, seeds: Iterable[int], witness: bool = True, labels: bool = True) -> Causes:
    """Ask for the cause on every day from the incident's opening, with what was known on that day."""
    told, seeds = [], list(seeds)
    for seed in seeds:
        world = simulate(plan, seed)
        rise = next((each for each in _rises(world) if each.opened >= plan.onset), None)
        if rise is None:
            continue
        other = Witness("shadow", world.scored, world.flagged - world.shared, world.shared)
        reports: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        told.append([])
        for today in range(rise.opened, rise.resolved or plan.days):
            so_far = replace(rise, last=min(today, rise.last))
            chart = strongest_chart(so_far, world.scored, world.flagged)
            paid, reported = reports.get(chart) or reports.setdefault(chart, _reports(world, chart, seed))
            age = today - np.arange(plan.days)
            share = np.where(age >= 0, LABELLED_BY_AGE[age], 0)
            caught = Caught(np.bincount(paid, reported <= today, plan.days), share, RUN)
            agreement = from_witness(so_far, chart, other) if witness else None
            labelled = from_labels(so_far, chart, world.scored, world.flagged, caught) if labels else None
            told[-1].append(cause_of(agreement, labelled)[0])

    def shares(named: Iterable[str]) -> Counter:
        return Counter({cause: count / len(told) for cause, count in Counter(named).items()})

    ever, last = shares(cause for each in told for cause in set(each)), shares(each[-1] for each in told)
    named = sum(set(each) != {"pending"} for each in told)
    return Causes(len(told) / len(seeds), named / len(seeds), ever, last)


def reviewed_causes(
    plan: Plan,
    seeds: Iterable[int],
    witness: bool = True,
    labels: bool = True,
    recognised: float = 1,
    size: int = REVIEWS,
) -> Counter:
    """Draw one sheet on the day that the incident opens, and give the share of each cause that its answers give.

    "settled creep" and the like count only those that were sure. There are no features here, so the pools are only
    those of the second model. Analysts call the share `recognised` of the frauds fraud, and never a good payment.
    """
    told = []
    for seed in seeds:
        world, random = simulate(plan, seed), np.random.default_rng([seed, 2])
        if rise := next((replace(each, last=each.opened) for each in _rises(world) if each.opened >= plan.onset), None):
            whole, *by_agreement = _pools(world, rise, random, labels)
            options = [[whole], by_agreement][: 1 + witness]
            split = max(options, key=lambda split: density([pool for pool, *_ in split]))
            sizes = allotted([pool for pool, *_ in split], size)
            review = partial(_review, random, recognised)
            sheet = [
                Answers(pool, *review(*in_rise, rows), *review(*before, pool.controls(rows)))
                for (pool, in_rise, before), rows in zip(split, sizes, strict=True)
            ]
            told.append(cause_of(None, None, from_reviews([sheet])))
    counts = Counter(cause for cause, _ in told) + Counter(f"settled {cause}" for cause, basis in told if basis)
    return Counter({cause: count / len(told) for cause, count in counts.items()})


def worsening(plan: Plan, seeds: Iterable[int]) -> np.ndarray:
    """Give the day on which an incident opened after `worse_from`, counting that as day 1, or infinity."""
    openings = ([rise.opened - plan.worse_from + 1 for rise in _rises(simulate(plan, seed))] for seed in seeds)
    return np.array([min((day for day in days if day > 0), default=np.inf) for days in openings])


def _pools(world: World, rise: Rise, random: np.random.Generator, labels: bool) -> Iterator[tuple]:
    """Give all flags, those raised alone and the others: each as a pool, with its frauds and flags now and before."""
    chart, days, usual = (
        strongest_chart(rise, world.scored, world.flagged),
        rise.days[-LATEST_DAYS:],
        rise.reference.days,
    )
    due = rise.reference.expected(days, world.scored[days])[:, chart].sum()
    kinds = np.array([(world.caught, world.flagged), (world.caught_shared, world.shared)])[..., chart]
    known = LABELLED_BY_AGE[rise.last - usual] * labels / RUN
    for kind in (kinds[0], kinds[0] - kinds[1], kinds[1]):
        frauds, flags = kind
        labelled = random.poisson(frauds[usual] @ known)
        share = flags[usual].sum() / world.flagged[usual, chart].sum()
        pool = Pool(flags[days].sum(), due * share, labelled, max(flags[usual] @ known - labelled, 0))
        yield pool, kind[:, days].sum(1), kind[:, usual[-LATEST_DAYS:]].sum(1)


def _review(random: np.random.Generator, recognised: float, frauds: float, flags: float, size: int) -> tuple[int, int]:
    """Draw some of these flags, and count those that are called fraud and good."""
    size = min(size, int(flags))
    called_fraud = int(random.binomial(random.hypergeometric(int(frauds), int(flags - frauds), size), recognised))
    return called_fraud, size - called_fraud


def _rises(world: World) -> list[Rise]:
    return find_rises(world.scored, world.flagged, world.fields)


def _openings(world: World, rises: list[Rise]) -> dict[str, list[int]]:
    """The other rules watch the daily flag rate for a rise, and a run of high days counts as one incident."""
    days = np.flatnonzero(world.scored[:, 0])
    rate = world.flagged[days, 0] / world.scored[days, 0]
    usual = rate[:PEER_REFERENCE_DAYS]
    openings = [[each.opened for each in rises]]
    for limit in (usual.mean() + 3 * usual.std(), 1.2 * usual.mean()):
        high = (rate > limit) & (days >= PEER_REFERENCE_DAYS)
        openings.append(days[1:][high[1:] & ~high[:-1]].tolist())
    return dict(zip(RULES, openings, strict=True))


def _reports(world: World, chart: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Give each caught fraud's day and its day of report. A card's frauds are reported together."""
    random = np.random.default_rng([seed, chart, 1])
    paid = np.repeat(np.arange(len(world.caught)), world.caught[:, chart].astype(int))
    card = np.cumsum(random.random(len(paid)) < 1 / FRAUDS_PER_CARD)
    return paid, paid + DELAY.rvs(len(paid) + 1, random_state=random).astype(int)[card]
