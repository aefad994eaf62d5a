"""Simulated payments, what production does with them and the labels that come of it. Hazards change each step.

The frauds, and the good payments that some model ranks high, have a row each. Any other row stands for `count` good
payments, which get their scores only when a ranking asks for them.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields
from enum import IntEnum
from typing import Any, Literal

import numpy as np
from scipy.special import ndtr, ndtri

from harness.proving_ground import scores
from shadow.analysis.labels.sampling import shared_out
from shadow.config.review import Actions
from shadow.domain.policy import Action

MATURITY = 120
WEEKDAYS = np.array([0.92, 0.93, 0.96, 1.0, 1.16, 1.19, 0.84])
RECALL, FRAUDS_PER_CARD, GOOD_AMOUNT = 0.7, 2.2, 60.0
LOG_AMOUNT, LOG_AMOUNT_SPREAD = 4.4, 0.9
BULK_ROWS, BULK_SCORE = 15, -9.0
DECISIONS = APPROVED, DECLINED, ISSUER, HELD, UNHEARD_OF = range(5)
# The constants of the methods were chosen on seeds below this one.
FIRST_UNTUNED_SEED = 1_000_000


class Stage(IntEnum):
    TRAFFIC = 0
    POLICIES = 1
    PRODUCTION = 2
    """The champion's `action` is known, and nothing has been stopped yet."""
    AFTERWARDS = 3
    LABELS = 4


@dataclass(frozen=True)
class Hazard:
    stage: Stage
    apply: Callable[["World"], None]
    harms: Literal["champion", "challenger"] | None = None
    """It makes that model truly the worse one, by more than any planted gap."""
    lately: bool = False
    """It begins on the world's `onset`."""
    one_challenger: bool = False
    """It acts on the first challenger's flags, so each challenger needs a world of its own."""


@dataclass(frozen=True, kw_only=True)
class Plan:
    hazards: tuple[Hazard, ...] = ()
    gaps: tuple[float, ...] = (-0.1, 0.0, 0.1)
    """Each challenger's recall less the champion's, at equal volume."""
    frauds: int = 200
    """A day. So is the next."""
    payments: int = 30_000
    fpr: float = 0.005
    curve: scores.RealCurve | None = None
    """Without one, the frauds' scores are normal too, and the champion's recall is 0.7."""
    days: int = 90
    history: int = 150
    """Earlier days, whose disputes teach the delay curve."""
    first_day: int = 0
    """From which payments are stored. Before day 0, when the challengers come, they have only the champion's score."""
    shops: tuple[float, ...] = (0.5, 0.5)
    depth: float = 2.2
    """How many times its flags each model has rows for."""


@dataclass
class Payments:
    """One entry per row. Days count from the challengers' first."""

    day: np.ndarray
    second: np.ndarray
    count: np.ndarray
    fraud: np.ndarray
    card: np.ndarray
    shop: np.ndarray
    amount: np.ndarray
    scores: np.ndarray
    delay: np.ndarray
    """Infinite where no chargeback would come."""

    def take(self, chosen: np.ndarray) -> "Payments":
        return Payments(*(getattr(self, field.name)[chosen] for field in fields(self)))

    def __add__(self, more: "Payments") -> "Payments":
        return Payments(*map(np.concatenate, zip(vars(self).values(), vars(more).values(), strict=True)))


class World:
    def __init__(self, plan: Plan, seed: int) -> None:
        self.plan, self.random = plan, np.random.default_rng(seed)
        self.first_day, self.has_older_disputes = plan.first_day, plan.history > 0
        self.onset = plan.days - int(self.random.integers(2, 21))
        self._delay_shape, self._mean_delay = seed % 3, self.random.uniform(25, 35)
        self._plant_skills()
        days = np.arange(-plan.history, plan.days)
        level = plan.frauds * WEEKDAYS[days % 7] * self.random.gamma(25, 1 / 25, len(days))
        self.rows = self.new_frauds(days, level) + self._good(days[days >= self.first_day])

        # What the settings say.
        self.settings: list[dict[str, Any]] = [{"threshold": cut} for cut in self.cuts]
        self.actions, self.production_changes, self.has_cards = Actions(), [], True
        self.lost_days, self.band_stops_fraud = np.empty(0), 0.0
        self.shifts = np.zeros((plan.history + plan.days, len(self.cuts)))
        """By day and model, what is added to every score."""
        self._run(Stage.TRAFFIC)

        self.rows = rows = self.rows.take(np.argsort(self.rows.day * 100_000 + self.rows.second))
        rows.scores += self.shifts[rows.day + plan.history]
        self.rules: dict[int, list[tuple[np.ndarray, Action]]] = {}
        """By model, the rows that each rule matches."""
        self.production_cuts, self.version = np.full(self.size, self.cuts[0]), np.zeros(self.size, np.int32)
        self._run(Stage.POLICIES)

        self.action = self.action_of(0) if 0 in self.rules else (rows.scores[:, 0] >= self.production_cuts) * 3
        self.decision, self.propensity = np.full(self.size, APPROVED), np.ones(self.size)
        self.is_stored = (rows.day >= self.first_day) & ~np.isin(rows.day, self.lost_days)
        self.reviewed, self.issuer_refuses = np.zeros(self.size), np.zeros(self.size, np.bool_)
        self._run(Stage.PRODUCTION, Stage.AFTERWARDS)

        # Each day's sample has a fixed size in each stratum, as in `shadow review`.
        self.asked, order = np.zeros(self.size, np.bool_), np.argsort(self.reviewed, kind="stable")
        self.asked[order] = np.diff(np.floor(self.reviewed[order].cumsum() + self.random.random()), prepend=0) > 0
        self.called_fraud, self.unsure = rows.fraud.copy(), np.zeros(self.size, np.bool_)
        self.picked_by_analysts, self.id_matches = np.zeros(self.size, np.bool_), np.ones(self.size, np.bool_)
        self._run(Stage.LABELS)
        self.charged_back = np.where(self.decision == APPROVED, rows.day + np.floor(rows.delay), np.inf)

    @property
    def size(self) -> int:
        return len(self.rows.day)

    def chance(self, of_fraud: float, of_good: float) -> np.ndarray:
        return self.random.random(self.size) < np.where(self.rows.fraud, of_fraud, of_good)

    def chance_by_card(self, share: float | np.ndarray) -> np.ndarray:
        _, card = np.unique(self.rows.card, return_inverse=True)
        return self.random.random(self.size)[card] < share

    def action_of(self, model: int) -> np.ndarray:
        if rules := self.rules.get(model):
            return np.select(*zip(*((rows, action.value) for rows, action in rules), strict=True))
        return (self.rows.scores[:, model] >= self.settings[model]["threshold"]) * Action.DECLINE.value

    def new_frauds(self, days: np.ndarray, expected: np.ndarray, skills: np.ndarray | float = 0.0) -> Payments:
        """Draw so many frauds a day, in runs by card. `skills` is added to each model's, in standard deviations."""
        random, models = self.random, len(self.cuts)
        card_days = np.repeat(days, random.poisson(expected / FRAUDS_PER_CARD))
        card = np.repeat(np.arange(len(card_days)), random.geometric(1 / FRAUDS_PER_CARD, len(card_days)))
        of_card, apart = (
            scores.correlated(random, len(n), models, scores.FRAUD_CORRELATION) for n in (card_days, card)
        )
        normal = np.sqrt(scores.CARD_CORRELATION) * of_card[card] + np.sqrt(1 - scores.CARD_CORRELATION) * apart
        normal += self._skills + skills
        rows = self._new_rows(card_days[card], self.plan.curve.score(normal) if self.plan.curve else normal)
        first = np.searchsorted(card, card)
        rows.fraud[:], rows.card, rows.shop = True, rows.card[first], rows.shop[first]
        rows.amount = random.lognormal(LOG_AMOUNT, LOG_AMOUNT_SPREAD, len(card))
        rows.delay = (self.card_delays(len(card_days))[card] + random.exponential(1, len(card))) % MATURITY
        return rows

    def new_good(self, day: np.ndarray) -> Payments:
        """Draw a good payment that some model ranks high for each of these days."""
        high, _ = scores.good_scores(len(self.cuts), self.floor)
        drawn = high[self.random.integers(len(high), size=len(day))]
        return self._new_rows(day, drawn + self.random.uniform(-1e-3, 0, (len(day), 1)))

    def card_delays(self, cards: int) -> np.ndarray:
        """A card's frauds are mostly reported together. The shape is a gamma, a Weibull or one with two humps."""
        random = self.random
        if self._delay_shape == 2:
            shape = np.where(random.random(cards) < 0.4, random.gamma(3, 0.1, cards), random.gamma(6, 0.244, cards))
        else:
            shape = random.weibull(1.5, cards) / 0.903 if self._delay_shape else random.gamma(2, 1 / 2, cards)
        return shape * self._mean_delay

    def sample_for_review(self, budget: int) -> None:
        """Share so many reviews a day out as `shadow review` does."""
        rows, flagged = self.rows, self.action > 0
        wider = np.column_stack(
            [(self.action_of(n) > 0) | (rows.scores[:, n] >= cut - 0.05) for n, cut in enumerate(self.cuts)]
        )[:, 1:]
        candidate = (flagged | wider.any(1)) & (rows.day >= 0) & self.is_stored & (rows.count == 1)
        disputed = np.where(flagged, ~(rows.scores[:, 1:] >= self.cuts[1:]).all(1), True)
        # In the order of `sampling.STRATA`.
        stratum = 2 * ~disputed + (self.decision == APPROVED)
        sizes = np.ceil(np.bincount(stratum, candidate, 4) / self.plan.days)
        self.reviewed = candidate * (shared_out(budget, sizes, self.has_older_disputes) / np.maximum(sizes, 1))[stratum]

    def _run(self, *stages: Stage) -> None:
        for hazard in sorted(self.plan.hazards, key=lambda hazard: hazard.stage):
            if hazard.stage in stages:
                hazard.apply(self)

    def _plant_skills(self) -> None:
        """Give each model the cut at which it has the champion's volume, and the skill that gives its recall there."""
        plan, gaps = self.plan, np.array([0, *self.plan.gaps])
        self.cuts = -ndtri(plan.fpr - gaps * plan.frauds / plan.payments)
        at_cuts = plan.curve.normal(self.cuts) if plan.curve else self.cuts
        self.recall = float(ndtr(-at_cuts[0])) if plan.curve else RECALL
        self._skills = at_cuts + ndtri(np.minimum(self.recall + gaps, 0.995))
        flags = plan.fpr * plan.payments + self.recall * plan.frauds
        self.floor = round(float(-ndtri((plan.depth * flags - plan.frauds * 0.9) / plan.payments)), 1)

    def _good(self, days: np.ndarray) -> Payments:
        plan, random = self.plan, self.random
        share_high = len(scores.good_scores(len(self.cuts), self.floor)[0]) / scores.POOL
        traffic = plan.payments * WEEKDAYS[days % 7] * random.lognormal(0, 0.03, len(days))
        shops = np.arange(len(plan.shops)).repeat(BULK_ROWS)
        bulk = self._new_rows(days.repeat(len(shops)), np.full((len(days) * len(shops), len(self.cuts)), BULK_SCORE))
        bulk.shop = np.tile(shops, len(days))
        expected = traffic.repeat(len(shops)) * (1 - share_high) * np.array(plan.shops)[bulk.shop] / BULK_ROWS
        bulk.count = np.maximum(random.poisson(expected), 2)
        return self.new_good(days.repeat(random.poisson(traffic * share_high))) + bulk

    def _new_rows(self, day: np.ndarray, row_scores: np.ndarray) -> Payments:
        size, random = len(day), self.random
        return Payments(
            day=day,
            second=random.integers(86_400, size=size),
            count=np.ones(size, np.int64),
            fraud=np.zeros(size, np.bool_),
            card=random.integers(2**62, size=size),
            shop=np.cumsum(self.plan.shops)[:-1].searchsorted(random.random(size)),
            amount=np.full(size, GOOD_AMOUNT),
            scores=row_scores,
            delay=np.full(size, np.inf),
        )
