"""Worlds in which production splits its cards between the models, and looks at them through the product's own code.

A ramp counts every payment, so the rows that stand for many good ones are spelled out here. They are made by regular
customers, of whom some pay very often and some are often refused by their issuer.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from harness.proving_ground.hazards import COSTS
from harness.proving_ground.stored import DECISIONS, Stored, on
from harness.proving_ground.world import APPROVED, BULK_SCORE, DECLINED, ISSUER, Hazard, Plan, Stage, World
from shadow.analysis.evidence import Evidence
from shadow.analysis.period import Period
from shadow.analysis.ramp.advice import Advice
from shadow.analysis.ramp.effects import ArmEffects
from shadow.analysis.ramp.result import RunningRamp
from shadow.analysis.ramp.summary import summarise
from shadow.config.ramp import Ramp
from shadow.domain.columns import score
from shadow.domain.policy import Action
from shadow.domain.ramp import ARM, arm_action

CHALLENGER = "challenger 1"
SETTINGS = Ramp(field="arm")
# The issuer refuses this share of the good payments on average, and this share of the frauds.
ISSUER_REFUSES_GOOD, ISSUER_REFUSES_FRAUD = 0.06, 0.2


@dataclass(frozen=True, kw_only=True)
class RampPlan:
    world: Plan
    steps: Mapping[float, float] = field(default_factory=lambda: {0: 0.05, 7.6: 0.25, 14.4: 0.5})
    """The challenger's share from each moment, in days."""
    doubles_declines_at: float | None = None
    """From this moment the challenger's arm declines as many payments again, all of them good."""
    shows_in_scores: bool = True
    """Else that fault lies in production alone, as a wrong threshold would."""
    holdout: float = 0.0


class RampWorld(Stored):
    def __init__(self, plan: RampPlan, seed: int) -> None:
        self.plan = plan
        split = Hazard(Stage.PRODUCTION, self._split)
        super().__init__(World(replace(plan.world, hazards=(*plan.world.hazards, split)), seed))
        self.digests = self._with_summaries()
        self._arms = super().evidence(plan.world.days).arms

    def evidence(self, today: int, last_day: int | None = None) -> Evidence:
        evidence = super().evidence(today, last_day)
        # Laying the same days out again at each look would be most of the work.
        vars(evidence)["arms"] = self._arms.between(None, on(today)) if evidence.ramp_columns and self._arms else None
        return evidence

    def look(self, today: int, settings: Ramp = SETTINGS) -> tuple[Advice, ArmEffects]:
        evidence = self.evidence(today)
        assert evidence.arms
        ramp = RunningRamp(Period.of(evidence), evidence.arms, settings)
        effects = ramp.effects([CHALLENGER], COSTS.with_actions(self.world.actions))
        return ramp.advice(CHALLENGER, effects)[0], effects

    def truth(self, today: int) -> dict[str, float]:
        """Give what the challenger would have changed on all payments of the ramp so far, had it decided them all."""
        days = slice(int(min(self.plan.steps)), today + 1)
        payments, frauds, approved, saved = self._daily_truth[:, days].sum(1)
        return {
            "fraud_rate_difference": frauds / payments,
            "approval_rate_difference": approved / payments,
            "monthly_saving": 30 * saved / (days.stop - days.start),
        }

    def _split(self, world: World) -> None:
        rows, random = world.rows, world.random
        self._moment = rows.day + rows.second / 86_400
        self._actions = np.stack([world.action_of(model) for model in (0, 1)])
        self._in_arm = self._in_challengers_arm(rows.card, self._moment)
        action, single = np.where(self._in_arm, self._actions[1], self._actions[0]), rows.count == 1
        world.propensity[:] = np.where(action == Action.DECLINE, self.plan.holdout, 1)
        refused = world.chance(ISSUER_REFUSES_FRAUD, ISSUER_REFUSES_GOOD) & single
        stopped = random.random(world.size) >= world.propensity
        if challenge := world.actions.challenge:
            fails = world.chance(challenge.stops_fraud[0], challenge.stops_good)
            stopped |= (action == Action.CHALLENGE) & fails
        world.decision[:] = np.select([stopped, refused], [DECLINED, ISSUER], APPROVED)

        passes = [(each != Action.DECLINE) * (1 - (each == Action.CHALLENGE) * (fails if challenge else 0))
                  + (each == Action.DECLINE) * self.plan.holdout for each in self._actions]  # fmt: skip
        more = (passes[1] - passes[0]) * ~refused
        worth = np.where(rows.fraud, -rows.amount - COSTS.missed_fraud_fee, COSTS.false_positive)
        challenged = (self._actions[1] == Action.CHALLENGE) * 1 - (self._actions[0] == Action.CHALLENGE)
        saved = more * worth - challenged * (challenge.cost if challenge else 0)
        live = rows.day >= 0
        self._daily_truth = np.stack(
            [np.bincount(rows.day[live], each[live]) for each in (rows.count, more * rows.fraud, more, saved)]
        )

    def _in_challengers_arm(self, cards: np.ndarray, moments: np.ndarray) -> np.ndarray:
        shares = np.array([0, *self.plan.steps.values()])[np.searchsorted(list(self.plan.steps), moments, "right")]
        # The cards are random numbers already. Their low bits choose their group, so the split goes by the high ones.
        return cards < shares * 2.0**62

    def _arm(self, in_arm: np.ndarray, moments: np.ndarray) -> pl.Series:
        names = pl.Series([None, "champion", CHALLENGER])
        return names.gather((moments >= min(self.plan.steps)) * (1 + in_arm))

    def _facts(self) -> pl.DataFrame:
        actions = zip(self.models, self._actions.astype(np.int8), strict=False)
        return (
            super()
            ._facts()
            .with_columns(
                self._arm(self._in_arm, self._moment).alias(ARM),
                *(pl.Series(arm_action(model.name), each) for model, each in actions),
                hour=pl.Series(self.world.rows.second // 3600, dtype=pl.Int8),
            )
        )

    def _with_summaries(self) -> list:
        risks = {"champion": pl.col(score("champion"))}
        bulk = self._bulk()
        singles = self._top_rows.select(name for name in bulk.columns if name in self._top_rows.columns)
        rows = pl.concat([singles, bulk], how="diagonal_relaxed")
        rows = rows.with_columns(declined=pl.lit(None, pl.Boolean), currency=pl.lit(None, pl.String))
        days = {day: summarise(part, risks) for (day,), part in rows.partition_by("day", as_dict=True).items()}
        return [replace(digest, arms=days[digest.day]) for digest in self.digests]

    def _bulk(self) -> pl.DataFrame:
        world, random = self.world, self.world.random
        many = np.flatnonzero(world.is_stored & (world.rows.count > 1))
        each = many.repeat(world.rows.count[many])
        size, customers = len(each), 20 * world.plan.payments
        customer = (customers * random.random(size) ** 2).astype(np.int64)
        cards, proneness = (
            random.integers(2**62, size=customers),
            random.beta(0.3, 0.3 / ISSUER_REFUSES_GOOD, customers),
        )
        second = np.sort(random.integers(86_400, size=size) + 86_400 * world.rows.day[each])
        # Issuers refuse twice as much at night.
        refused = random.random(size) < proneness[customer] * np.where(second % 86_400 < 6 * 3600, 1.6, 0.8)
        in_arm, decision = self._in_challengers_arm(cards[customer], second / 86_400), refused * ISSUER
        actions = np.zeros(size, np.int8)
        if (start := self.plan.doubles_declines_at) is not None:
            usual = (self._actions[0] == Action.DECLINE)[world.is_stored].sum() / size
            actions = ((second >= start * 86_400) & (random.random(size) < usual)) * np.int8(Action.DECLINE)
            decision = np.where(in_arm & (actions > 0), DECLINED, decision)
        return pl.DataFrame(
            {
                "day": self._frame["day"].gather(each),
                "time": pl.Series(second * 10**6).cast(pl.Datetime("us", "UTC")),
                "hour": (second % 86_400 // 3600).astype(np.int8),
                "card": cards[customer] if world.has_cards else pl.Series(dtype=pl.Int64).clear(size),
                "amount": world.rows.amount[each],
                "decision": DECISIONS.gather(decision),
                "propensity": np.ones(size),
                ARM: self._arm(in_arm, second / 86_400),
                score("champion"): BULK_SCORE + random.standard_normal(customers)[customer],
                arm_action("champion"): np.zeros(size, np.int8),
                arm_action(CHALLENGER): actions * self.plan.shows_in_scores,
            }
        )
