"""What a platform would see of a simulated world: its two models, its own decisions, and chargebacks weeks later."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from shadow.domain.ramp import POSITIONS, arm_at, position
from shadow.simulation.policy import actions, chance_of_stopping, expected_cost
from shadow.simulation.traffic import simulate
from shadow.simulation.training import Trained, train
from shadow.simulation.world import World

DELAY_SPREAD = 0.6
FRAUD_REASONS, OTHER_REASONS = {"visa": "10.4", "mastercard": "4837"}, {"visa": "13.1", "mastercard": "4853"}
TRUTH = ("is_fraud", "prod_action", "challenger_action", "challenger_score")
"""The columns that production does not send."""


@dataclass(frozen=True)
class Scenario:
    world: World
    challenger: Trained
    truth: pl.DataFrame
    """Every payment, with the columns of TRUTH."""
    chargebacks: pl.DataFrame

    @property
    def payments(self) -> pl.DataFrame:
        """As production would send them."""
        return self.truth.drop(TRUTH)

    @property
    def judged(self) -> pl.DataFrame:
        """The payments that the issuer did not refuse, which are those that a report is about."""
        return self.truth.filter(pl.col("decision") != "do_not_honour")

    @property
    def monthly_saving(self) -> float:
        """What the challenger would really save in 30 days."""
        saving = expected_cost(pl.col("prod_action")) - expected_cost(pl.col("challenger_action"))
        return float(self.judged.select(saving.sum()).item()) * 30 / self.world.days


def play(world: World) -> Scenario:
    first_version, second_version, challenger = train(world)
    payments = simulate(world)
    retrained = (payments["timestamp"].dt.date() >= world.retrained_on).to_numpy()
    prod_scores = np.where(retrained, second_version.score(payments), first_version.score(payments))
    challenger_scores = challenger.score(payments)
    scored = payments.with_columns(
        prod_score=prod_scores,
        prod_version=pl.Series(["v1", "v2"]).gather(retrained.astype(int)),
        prod_action=actions(payments, prod_scores),
        challenger_score=challenger_scores,
        challenger_action=actions(payments, challenger_scores),
    )
    decided = _decide(world, _split(world, scored) if world.ramp_days else scored)
    return Scenario(world, challenger, decided, _chargebacks(world, decided))


def _split(world: World, scored: pl.DataFrame) -> pl.DataFrame:
    """Name each payment's arm, by the hash that `shadow ramp plan` gives. Before the ramp it is blank."""
    cards = scored["card_id"].unique()
    place = pl.col("card_id").replace_strict(cards, [position("challenger", card) for card in cards])
    arm = pl.lit(None, pl.String)
    for day, share in world.ramp_shares.items():
        arms = pl.Series([arm_at(each, {"challenger": share}, "prod") for each in range(POSITIONS)])
        arm = pl.when(pl.col("timestamp").dt.date() >= day).then(pl.lit(arms).gather(place)).otherwise(arm)
    return scored.with_columns(arm=arm)


def _decide(world: World, scored: pl.DataFrame) -> pl.DataFrame:
    """Act as the deciding model says, except for the random holdout and the payments that the issuer refuses."""

    def happens(purpose: str, chance: float | pl.Expr) -> pl.Expr:
        return pl.lit(pl.Series(world.random(purpose).random(scored.height))) < chance

    action = pl.col("prod_action")
    if world.ramp_days:
        action = pl.when(pl.col("arm") == "challenger").then("challenger_action").otherwise(action)
    probability = pl.when(action == "decline").then(world.holdout).otherwise(1.0)
    decision = (
        pl.when(happens("issuer", world.issuer_declines))
        .then(pl.lit("do_not_honour"))
        .when(~happens("holdout", probability))
        .then(pl.lit("declined"))
        .when(action == "challenge", happens("challenge", chance_of_stopping(action)))
        .then(pl.lit("3ds_failed"))
        .otherwise(pl.lit("approved"))
    )
    return scored.with_columns(decision=decision, approval_probability=probability)


def _chargebacks(world: World, decided: pl.DataFrame) -> pl.DataFrame:
    """Return those reported by the end of the last day, in order. A declined payment never gets one."""
    unhappy = pl.Series(world.random("disputes").random(decided.height) < world.other_dispute_rate)
    disputed = decided.filter(pl.col("is_fraud") | unhappy, decision="approved")
    brand = pl.col("card_brand")
    reason = (
        pl.when("is_fraud").then(brand.replace_strict(FRAUD_REASONS)).otherwise(brand.replace_strict(OTHER_REASONS))
    )
    reported_at = pl.col("timestamp") + delays(world, disputed.height)
    return (
        disputed.select("transaction_id", reported_at=reported_at, network=brand, reason_code=reason)
        .filter(pl.col("reported_at") < world.end)
        .sort("reported_at", "transaction_id")
    )


def delays(world: World, count: int) -> pl.Expr:
    """Lognormal durations. The few that would pass maturity wrap round, so that they form no heap at it."""
    centre = np.log(world.mean_delay_days) - DELAY_SPREAD**2 / 2
    days = world.random("delays").lognormal(centre, DELAY_SPREAD, count) % world.maturity_days
    return pl.duration(seconds=pl.lit(pl.Series(days * 86_400).cast(pl.Int64)))
