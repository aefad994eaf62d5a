"""Plans a ramp from today's traffic: how long each step takes, by the same intervals that will judge it."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, inf, sqrt

import numpy as np
import polars as pl

from shadow.analysis.comparison.equal_volume import EqualPairing
from shadow.analysis.comparison.judgement import judge
from shadow.analysis.comparison.running import FEWEST_CARDS, FEWEST_DAYS, LONGEST_WAIT, MONTH_DAYS
from shadow.analysis.comparison.verdict import Verdict
from shadow.analysis.digest import ALL
from shadow.analysis.metrics.definitions import why_no_money
from shadow.analysis.period import Period
from shadow.analysis.ramp.advice import STEP_DAYS
from shadow.analysis.ramp.effects import LetThrough, boundary, currency_of, loss_of_fraud
from shadow.analysis.ramp.prediction import Prediction, predict
from shadow.analysis.thresholds.digits import shortest
from shadow.config.ramp import Ramp
from shadow.config.review import Costs, Review
from shadow.domain.columns import ROW, Floats, amount_sizes, conform, day_number, day_numbers, stacked
from shadow.domain.effects import fraud_loss, good_loss
from shadow.domain.figure import Z, clustering, squares_by_card
from shadow.domain.model import Model
from shadow.domain.outcome import APPROVED, DECLINED
from shadow.domain.window import TREND_DAYS

TRAFFIC_DAYS = 28
# The plan gives the wait for each of these gains, as parts of the fraud that gets through today.
GAINS = (0.1, 0.2, 0.3, 0.5)
ASSUMED_GAIN = 0.2
# In standard errors.
THREE_IN_FOUR = 0.67


@dataclass(frozen=True)
class PlannedStep:
    share: float
    days: int | None
    """None if a year would not do, or if too few frauds are known to tell."""
    until: str
    expected_saving: float | None
    at_risk: float | None
    """What the step would lose if the arm let through twice today's fraud, and lost all the approvals that it may."""


@dataclass(frozen=True)
class RampPlan:
    champion: Model
    challenger: Model
    verdict: Verdict
    equal_volume_threshold: float | None
    """At which the verdict judged it, if that was not as it is set."""
    field: str
    daily_transactions: float
    fraud_rate: float | None
    """What gets through today, per payment. None with too few labels."""
    max_approval_loss: float
    prediction: Prediction | None
    gain_is_predicted: bool
    """Whether the last step's days rest on the prediction, and not on `ASSUMED_GAIN`."""
    steps: Sequence[PlannedStep]
    days_by_gain: dict[float, int | None]
    """From the ramp's start to `advance`, which half of such ramps reach by then."""
    currency: str | None
    notes: Sequence[str]


@dataclass(frozen=True)
class _Traffic:
    """Rates and variances are per payment, with the card as the unit. Losses are in money, or else in frauds."""

    daily: float
    approval_variance: float
    decline_variance: float
    good_price: float
    fraud_rate: float = 0.0
    loss: float = 0.0
    loss_variance: float = 0.0


def plan_ramp(
    known: Period, challenger: Model, shares: Sequence[float], ramp: Ramp, review: Review, costs: Costs | None
) -> RampPlan:
    """`shares` ascend, and are under 1. All but the last only have to show that approvals hold."""
    evidence, champion, limit = known.evidence, known.evidence.champion, ramp.max_approval_loss
    recent = known.only(known.days[-TRAFFIC_DAYS:])
    totals = recent.within(evidence.totals).filter(segment=ALL)
    currencies = totals["currency"].unique()
    no_money = why_no_money("cost", costs, len(currencies) > 1, not totals["amount"].sum())
    prices = None if no_money else costs
    traffic, prediction = _measure(known, recent, totals, prices), predict(known, champion, challenger, costs)
    predicted = _predicted_gain(prediction, traffic, prices)
    predicted_loss = max(-(prediction.approval_rate_difference.value or 0), 0) if prediction else 0

    to_clear = _days_to_clear_approvals(traffic, limit - predicted_loss)
    schedule, lengths = np.zeros(0), list[int | None]()
    for share in shares[:-1]:
        lengths.append(to_clear and max(to_clear - len(schedule), STEP_DAYS))
        schedule = np.append(schedule, np.full(lengths[-1] or STEP_DAYS, share))
    reported = evidence.delays.at(np.arange(len(schedule) + LONGEST_WAIT), np.zeros(1, np.bool_))[0]

    def days_to_confirm(gain: float) -> int | None:
        return _days_to_confirm(np.append(schedule, np.full(LONGEST_WAIT, shares[-1])), reported, traffic, gain)

    is_predicted = predicted is not None and predicted > 0
    in_all = days_to_confirm(predicted if predicted and is_predicted else ASSUMED_GAIN * traffic.loss)
    lengths.append(in_all and max(in_all - len(schedule), STEP_DAYS))
    worst = traffic.loss + limit * traffic.good_price
    steps = [
        PlannedStep(
            share,
            days,
            "the gain is confirmed" if share == shares[-1] else "approvals are shown to hold",
            payments * predicted if payments and prices and predicted is not None else None,
            payments * worst if payments and prices and traffic.loss else None,
        )
        for share, days in zip(shares, lengths, strict=True)
        for payments in [days and days * share * traffic.daily]
    ]
    notes = [no_money] if no_money else []
    if not traffic.loss:
        notes.append(f"Fewer than {FEWEST_CARDS} cards have a known fraud, so the wait for labels cannot be planned.")
    elif not evidence.delays.complete:
        notes.append("It is not yet known how late labels come, so the waits are the shortest and the money the least.")
    if predicted_loss >= limit:
        notes.append(
            f"As it is set, {challenger.name} would approve {100 * predicted_loss:.2f} points fewer payments, and "
            "would be rolled back. Change its threshold or rules, or ramp.max_approval_loss."
        )
    return RampPlan(
        champion,
        challenger,
        *_verdict(known, challenger, review, costs),
        ramp.field,
        traffic.daily,
        traffic.fraud_rate or None,
        limit,
        prediction,
        is_predicted,
        steps,
        {gain: days_to_confirm(gain * traffic.loss) for gain in GAINS},
        currency_of(currencies, costs),
        notes,
    )


def _verdict(known: Period, challenger: Model, review: Review, costs: Costs | None) -> tuple[Verdict, float | None]:
    judged = judge(known, known.cells(), challenger, review, costs, len(known.evidence.models) - 1)
    if isinstance(judged, Verdict):
        return judged, None
    pairing = judged.case.pairing
    if isinstance(pairing, EqualPairing):
        return judged.verdict, shortest(judged.trial, challenger, pairing.volume.threshold)
    return judged.verdict, None


def _measure(known: Period, recent: Period, totals: pl.DataFrame, prices: Costs | None) -> _Traffic:
    evidence, offered = known.evidence, sum(digest.transactions for digest in recent.digests)
    facts = {name: ROW[name] for name in ("card", "decision", "declined")}
    outcome, week = evidence.outcome_words.outcome(), recent.digests[-STEP_DAYS:]
    stopped = stacked([conform(digest.rows(list(facts)), facts).filter(outcome != APPROVED) for digest in week])
    variances = [
        clustering(rows["card"]) * rate * (1 - rate)
        for rows in (stopped, stopped.filter(outcome == DECLINED))
        for rate in [(rows.height + 1) / (sum(digest.transactions for digest in week) + 2)]
    ]
    usual_amount = np.array([float(totals["amount"].sum()) / max(recent.transactions, 1)])
    price = float(good_loss(prices, 1.0, usual_amount)[0]) if prices else 0.0
    unlabelled = offered / len(recent.digests), variances[0], variances[1], price

    let_through, first = LetThrough.of(known.nowcast), day_number(known.span[1]) - 2 * TREND_DAYS
    frauds = let_through.frauds.filter(day_numbers(let_through.frauds["day"]) > first)
    exposure = float((let_through.payments * let_through.reported)[let_through.days > first].sum())
    if not exposure or frauds.height / clustering(frauds["card"]) < FEWEST_CARDS:
        return _Traffic(*unlabelled)
    weights, sizes = frauds["weight"].to_numpy(), amount_sizes(frauds)
    losses, stakes = (
        (fraud_loss(prices, 1.0, sizes), loss_of_fraud(prices, sizes)) if prices else np.ones((2, len(sizes)))
    )
    variance = squares_by_card(weights * stakes, frauds["card"]) / exposure
    return _Traffic(*unlabelled, float(weights.sum()) / exposure, float(weights @ losses) / exposure, variance)


def _predicted_gain(prediction: Prediction | None, traffic: _Traffic, prices: Costs | None) -> float | None:
    if prediction is None:
        return None
    saving, frauds = prediction.monthly_saving.value, prediction.fraud_rate_difference.value
    return (saving and saving / MONTH_DAYS / traffic.daily) if prices else frauds and -frauds


def _days_to_clear_approvals(traffic: _Traffic, room: float) -> int | None:
    """Give the ramp's days after which three in four are shown to hold. All payments tell what a policy declines."""
    days = ceil(((Z + THREE_IN_FOUR) / room) ** 2 * traffic.decline_variance / traffic.daily) if room > 0 else inf
    return int(days) if days <= LONGEST_WAIT else None


def _days_to_confirm(schedule: Floats, reported: Floats, traffic: _Traffic, gain: float) -> int | None:
    daily = schedule * (1 - schedule)
    with_labels, in_all = np.convolve(daily, reported)[: len(daily)], daily.cumsum()
    for day in range(FEWEST_DAYS, len(daily)) if traffic.loss else ():
        of_frauds = traffic.loss_variance / with_labels[day - 1] if with_labels[day - 1] else inf
        variance = (of_frauds + traffic.good_price**2 * traffic.approval_variance / in_all[day - 1]) / traffic.daily
        if boundary(4 * with_labels[day - 1], 1) * sqrt(variance) < gain:
            return day
    return None
