"""What an arm does to approvals, fraud and money, against the champion's arm.

Fraud that was let through needs no allowance for declines, only for late labels. Within a stratum both arms have the
same share of theirs, so the strata are pooled as in the Cape Cod method: the labels over the exposure that they had.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import exp, hypot

import numpy as np
import polars as pl

from shadow.analysis.comparison.running import MONTH_DAYS
from shadow.analysis.comparison.sequential import mixture_boundary
from shadow.analysis.digest import ALL
from shadow.analysis.evidence import Evidence
from shadow.analysis.labels.nowcast import Nowcast
from shadow.analysis.labels.probability import label_probability
from shadow.analysis.labels.strata import by_a_known_route
from shadow.analysis.metrics.definitions import why_no_money
from shadow.analysis.ramp.contrast import CHALLENGER, CONTROL, Contrast
from shadow.analysis.ramp.holdout import MODEL
from shadow.analysis.ramp.summary import GROUPS, group_of_row
from shadow.analysis.ramp.traffic import ArmTraffic
from shadow.config.review import Costs
from shadow.domain.columns import Floats, Ints, amount_sizes, day_numbers, ratio, sums_by
from shadow.domain.effects import Effects, fraud_loss, good_loss
from shadow.domain.figure import ALPHA, RUN_WITHOUT_CARDS, Figure, Z, unknown
from shadow.domain.outcome import APPROVED
from shadow.domain.policy import PARTIAL, Action
from shadow.domain.ramp import ACTED

NOT_TOGETHER = "The arms have not run side by side."
NO_LABELS = "No chargebacks are loaded for the days of the ramp."
TOO_EARLY = "Too few of the ramp's chargebacks can have come yet."
# The labels say nothing before they are worth this part of a day that is split in halves, or half of them are in.
FEWEST_DAYS_OF_LABELS = 0.25
NO_CURVE = "It is not yet known how late labels come."


@dataclass(frozen=True)
class LetThrough:
    """The labelled frauds among the approved payments, and how far the labels have come."""

    frauds: pl.DataFrame
    """Each has a `weight`, with which a day's add up to the share of its fraud that is `reported`."""
    days: Ints
    reported: Floats
    """For each of `days`."""
    payments: Floats
    """Offered on each of them."""

    @classmethod
    def of(cls, nowcast: Nowcast) -> "LetThrough":
        evidence, days = nowcast.evidence, nowcast.days
        delays, totals = evidence.delays, evidence.totals.filter(segment=ALL, outcome=APPROVED)
        count, places = totals["transactions"].to_numpy(), days.searchsorted(day_numbers(totals["day"]))
        share = np.where(totals["final"], 1, delays.at(totals["age"].to_numpy(), np.zeros(len(count), np.bool_))[0])
        reported = ratio(*(sums_by(places, count * each, len(days)) for each in (share, 1)))
        frauds = _approved_frauds(evidence)
        probability = label_probability(frauds, frauds["reviewed"].to_numpy(), delays)
        counts = by_a_known_route(frauds, probability, delays.maturity.days)
        weight = ratio(counts * reported[days.searchsorted(day_numbers(frauds["day"]))], probability.now)
        payments = np.array([digest.transactions for digest in evidence.digests], np.float64)
        return cls(frauds.with_columns(weight=weight), days, reported * (1 - nowcast.labels_missing).clip(0), payments)


def _approved_frauds(evidence: Evidence) -> pl.DataFrame:
    columns = ["id", "day", "hour", "card", "amount", "age", "part", "production", "final", "conclusive", "outcome"]
    columns += ["disputed", "reviewed", "drawn", "channel", "reported_on"]
    frauds = evidence.frauds[columns + ([ACTED, MODEL] if evidence.ramp_columns else [])]
    frauds = frauds.filter(outcome=APPROVED).with_columns(approval=1.0)
    if evidence.delays.complete or evidence.reviews.is_empty():
        return frauds
    # Without a delay curve, reviews give whole counts and chargebacks an unknown part of them. Only those count.
    frauds = frauds.join(evidence.reviews["id", "day", "charged_back"], on=["id", "day"], how="left")
    by_review = pl.col("drawn") & pl.col("channel").eq_missing("review") & ~pl.col("charged_back").fill_null(False)
    return frauds.filter(~by_review).with_columns(reviewed=0.0)


def currency_of(currencies: pl.Series, costs: Costs | None) -> str | None:
    """Name the currency of some amounts, if they have one and the same, or else that of the costs."""
    distinct = currencies.unique().to_list()
    return distinct[0] if len(distinct) == 1 and distinct[0] else costs.currency if costs else None


def loss_of_fraud(costs: Costs, amounts: Floats) -> Floats:
    """Where every stopped payment is charged as a good one lost, a fraud that is let through escapes that charge."""
    return fraud_loss(costs, 1.0, amounts) + good_loss(costs, 1.0, amounts)


def boundary(days: float, challengers: int) -> float:
    """Give the half-width in standard errors. The challengers, and the two ends of each, share the error."""
    return mixture_boundary(max(days, 0.01), ALPHA / 2 / challengers)


class ArmEffects:
    """Compares these challengers' arms, taken together, with the control's. So many `tests` share the error."""

    def __init__(
        self,
        evidence: Evidence,
        traffic: ArmTraffic,
        let_through: LetThrough,
        arms: tuple[str, Sequence[str]],
        costs: Costs | None,
        tests: int,
    ) -> None:
        self.contrast = contrast = Contrast(traffic, *arms)
        self._evidence, self._traffic, self._costs, self._tests = evidence, traffic, costs, tests
        self._models = [traffic.models.index(arms[0])], [traffic.models.index(name) for name in arms[1]]
        self._reported = let_through.reported[let_through.days.searchsorted(traffic.days)]
        self.labels_in = float(ratio(contrast.weights @ self._reported, contrast.total))
        frauds = let_through.frauds.filter(pl.col(MODEL).is_in([*self._models[0], *self._models[1]]))
        frauds = frauds.with_columns(stratum=traffic.strata_of(frauds)).filter(pl.col("stratum") >= 0)
        self._frauds = frauds.filter((contrast.weights * self._reported)[frauds["stratum"].to_numpy()] > 0)
        no_amounts = not traffic.sums["amount"].any()
        self.no_money = why_no_money("cost", costs, traffic.currencies["currency"].n_unique() > 1, no_amounts)

    @property
    def days(self) -> int:
        """Those on which both arms ran, and whose chargebacks have begun to come."""
        return len(np.unique(self._traffic.days[self.contrast.weights * self._reported > 0]))

    def cards(self, side: int) -> float:
        """Count the cards with a fraud that this side let through."""
        cards = self._frauds.filter(pl.col(MODEL).is_in(self._models[side]))["card"]
        return cards.drop_nulls().n_unique() + cards.null_count() / RUN_WITHOUT_CARDS

    def approval_rate(self, side: int) -> Figure:
        lost = self.so_far(self._traffic.sums["not_approved"], side)
        if lost.value is None or lost.low is None or lost.high is None:
            return lost
        return Figure(1 - lost.value, 1 - lost.high, 1 - lost.low)

    def so_far(self, counts: Floats, side: int) -> Figure:
        """Give the rate of something that is counted in full."""
        if not self.contrast.total:
            return unknown(NOT_TOGETHER)
        rate, error = self.contrast.rate(counts, side)
        reach = self._unlabelled_boundary * hypot(error, self.contrast.weight_of_one(side))
        return Figure(rate, max(rate - reach, 0), min(rate + reach, 1))

    @cached_property
    def approval_rate_difference(self) -> Figure:
        """The interval is stretched by as much as the arms differ in payments that are held or of unknown outcome."""
        if not self.contrast.total:
            return unknown(NOT_TOGETHER)
        (lost, error), (unsettled, _) = (
            self.contrast.difference(self._traffic.sums[name]) for name in ("not_approved", "unsettled")
        )
        reach = self._unlabelled_boundary * hypot(error, self._weight_of_one)
        return Figure(-lost, max(-lost - reach + min(unsettled, 0), -1), min(-lost + reach + max(unsettled, 0), 1))

    def fraud_rate(self, side: int) -> Figure:
        return self._figure(self._by_fraud(1.0), side=side)

    @cached_property
    def fraud_rate_difference(self) -> Figure:
        return self._figure(self._by_fraud(1.0))

    @cached_property
    def good_lost_difference(self) -> Figure:
        """The arms were offered the same frauds. So those that one lets through beyond the other's were stopped."""
        return self._figure(self._by_fraud(1.0), self._traffic.sums["not_approved"])

    @cached_property
    def monthly_saving(self) -> Figure:
        if self.no_money or self._costs is None:
            return unknown(self.no_money or "")
        frauds = self._by_fraud(loss_of_fraud(self._costs, amount_sizes(self._frauds)))
        worth = float(loss_of_fraud(self._costs, self._usual_amount)[0])
        return self._figure(frauds, self._stopping + self._handling, -self._month, worth)

    def monthly_cost(self, side: int) -> Figure:
        """Give what 30 days of all the traffic would cost under this side. Good payments that both lose cannot be
        counted, so only those beyond the other side's are."""
        if self.no_money or self._costs is None:
            return unknown(self.no_money or "")
        sizes, worth = amount_sizes(self._frauds), float(fraud_loss(self._costs, 1.0, self._usual_amount)[0])
        frauds, exact = self._by_fraud(fraud_loss(self._costs, 1.0, sizes)), self._handling
        good_lost = self._stopping + self._by_fraud(good_loss(self._costs, 1.0, sizes))
        beyond, error = self.contrast.difference(good_lost)
        extra = max(beyond if side == CHALLENGER else -beyond, 0)
        return self._figure(frauds, exact, self._month, worth, side, (extra, error if extra else 0))

    @cached_property
    def leans_worse(self) -> bool:
        """Whether one look at the labels so far would find more fraud, which is a reason to wait and not yet more."""
        more, error = self.contrast.difference(self._by_fraud(1.0))
        saves = (self.monthly_saving.value or 0) > 0
        return more > Z * error and self.cards(CHALLENGER) > 1 and not saves

    def counts_of(self, payments: pl.DataFrame, values: Floats | float = 1.0) -> Floats:
        """Lay out payments that have a `stratum`, a `card` and their arm's `MODEL`."""
        shape = len(self._traffic.hours), len(self._traffic.models), GROUPS
        places = payments.select("stratum", MODEL, group=group_of_row()).cast(pl.Int64).to_numpy().T
        values = np.broadcast_to(values, payments.height)
        return sums_by(np.ravel_multi_index(tuple(places), shape), values, int(np.prod(shape))).reshape(shape)

    def _by_fraud(self, values: Floats | float) -> Floats:
        """Scale the labelled frauds up to all that the strata will have."""
        return self.counts_of(self._frauds, values * ratio(self._frauds["weight"].to_numpy(), self.labels_in))

    def _figure(
        self,
        frauds: Floats,
        exact: Floats | float = 0.0,
        scale: float = 1.0,
        worth: float = 1.0,
        side: int | None = None,
        more: tuple[float, float] = (0.0, 0.0),
    ) -> Figure:
        """Give the difference in `frauds + exact`, or one side's rate of it with so much `more` and its error."""
        if not self.labels_in:
            return unknown(NO_LABELS if self.contrast.total else NOT_TOGETHER)
        contrast, delays = self.contrast, self._evidence.delays
        if (days := float(contrast.days @ self._reported)) < FEWEST_DAYS_OF_LABELS and self.labels_in < 0.5:
            return unknown(TOO_EARLY)
        z = boundary(days, self._tests)
        # A small arm can easily hold no fraud yet, so the variance includes one imaginary stolen card.
        one = self._weight_of_one if side is None else contrast.weight_of_one(side)
        card = one * delays.most_clustering * worth / self.labels_in
        values, ends = [], []
        for factor in self._curve_factors:
            sums = factor * frauds + exact
            value, error = contrast.difference(sums) if side is None else contrast.rate(sums, side)
            values.append(scale * (value + more[0]))
            ends += [values[-1] + sign * scale * z * hypot(error, factor * card, more[1]) for sign in (-1, 1)]
        low, high = min(ends) if side is None else max(min(ends), 0), max(ends)
        if self._is_final:
            return Figure(values[0], low, high)
        return Figure(values[0], low, high, "estimated") if delays.complete else unknown(NO_CURVE, low, high)

    @cached_property
    def _is_final(self) -> bool:
        totals = self._evidence.totals.filter(segment=ALL, outcome=APPROVED, final=False)
        young = totals.filter(pl.col("age") < self._evidence.maturity.days)["day"]
        return not np.isin(day_numbers(young), self._traffic.days[self.contrast.weights > 0]).any()

    @cached_property
    def _curve_factors(self) -> list[float]:
        """Give what the fraud is to be multiplied by: the likeliest, and then as far as the delay curve may be off.

        Beyond a curve that is not whole, reports are taken to come no later than evenly up to maturity.
        """
        delays = self._evidence.delays
        if self._is_final:
            return [1.0]
        if not delays.complete:
            return [1.0, delays.maturity.days / max(delays.horizon, 1)]
        to_come = 1 - self.labels_in
        return [1 - to_come + to_come * exp(sign * Z * self._evidence.history.curve_error) for sign in (0, -1, 1)]

    @cached_property
    def _unlabelled_boundary(self) -> float:
        return boundary(float(self.contrast.days.sum()), self._tests)

    @cached_property
    def _weight_of_one(self) -> float:
        return max(map(self.contrast.weight_of_one, (CONTROL, CHALLENGER)))

    @cached_property
    def _usual_amount(self) -> Floats:
        of_traffic = ratio(self._traffic.sums["amount"].sum(), self._traffic.sums["transactions"].sum())
        return np.array([amount_sizes(self._frauds).mean() if self._frauds.height else of_traffic])

    @cached_property
    def _stopping(self) -> Floats:
        sums = self._traffic.sums
        return good_loss(self._costs or Costs(), sums["not_approved"], sums["amount_not_approved"])

    @cached_property
    def _handling(self) -> Floats:
        each = np.nan_to_num(Effects.of((self._costs or Costs()).actions).handling_cost)
        return np.asarray(sum(each[action] * self._traffic.sums[Action(action).word] for action in PARTIAL))

    @cached_property
    def _month(self) -> float:
        """The payments of 30 days. The ramp's first and last day are usually parts of one."""
        _, day = np.unique(self._traffic.days, return_inverse=True)
        daily = np.bincount(day, self._traffic.sums["transactions"].sum((1, 2)))
        return MONTH_DAYS * float(daily[1:-1].mean() if len(daily) > 2 else daily.max(initial=0))
