"""Lays the traffic and the labelled frauds out by stratum and day, for the nowcast."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from shadow.analysis.cells import APPROVAL, count_cells
from shadow.analysis.evidence import Evidence
from shadow.analysis.labels.probability import (
    LabelProbability,
    Route,
    cell_probability,
    flagged_in,
    label_probability,
    part_of,
    route_of,
)
from shadow.domain.columns import Bools, Floats, Ints, day_numbers, ratio, sums_by
from shadow.domain.effects import LEAST, MIDDLE, MOST, has_range
from shadow.domain.outcome import APPROVED


@dataclass(frozen=True)
class LabelTotals:
    """What some days hold, by stratum."""

    exposure: Floats
    """Their traffic, each day's times the share of its labels that are in."""
    frauds: Floats
    """The sum of the labelled frauds' inverse probability weights."""
    squares: Floats
    count: Floats


class Strata:
    """The traffic and the labelled frauds by stratum and day.

    `completeness` is the share of a stratum's final labels that a day has by now. A fraud's weight is that share over
    its own label probability, so that the weights of a day add up to the same share of its fraud.
    """

    def __init__(self, evidence: Evidence, days: Ints) -> None:
        cells, delays = count_cells(evidence, evidence.digests), evidence.delays
        probability, count = cell_probability(cells, delays), cells["transactions"].to_numpy()
        self.codes = np.unique(probability.stratum)
        self.routes, self.clustering = route_of(self.codes), delays.clustering[flagged_in(self.codes).astype(int)]
        self._days, shape = days, (len(self.codes), len(days))

        def by_stratum_and_day(places: tuple[Ints, Ints], values: Floats) -> Floats:
            return sums_by(np.ravel_multi_index(places, shape), values, shape[0] * shape[1]).reshape(shape)

        places = self.places(cells, probability)
        rows, now, final = (by_stratum_and_day(places, count * by) for by in (1, probability.now, probability.final))
        self.all_traffic, self.production_flags = rows.sum(0), rows[flagged_in(self.codes)].sum(0)
        # A stratum's exposure is all the traffic of its part: a rise in flags alone must not be read as more fraud.
        same_part = part_of(self.codes)[:, None] == part_of(self.codes)
        self.traffic = (same_part @ rows) * (rows > 0)
        self.completeness = ratio(now, final)
        self.curve_variance = ratio(by_stratum_and_day(places, count * probability.curve_variance), rows)
        self.curve_variance *= self.completeness
        self.lacks_labels: Bools = np.asarray(((rows > 0) & (self.completeness < 1)).any(0))

        frauds = evidence.frauds

        def probability_at(place: float) -> LabelProbability:
            rows = frauds.with_columns(APPROVAL).with_columns(evidence.approval(place))
            return label_probability(rows, frauds["reviewed"].to_numpy(), delays)

        probability = probability_at(MIDDLE)
        # By how much each fraud's weight is multiplied at either end of the range of `stops_fraud`.
        self.factors_at_ends = {
            place: np.where(at_end.now > 0, ratio(probability.now, at_end.now), 1)
            for place in (LEAST, MOST)
            for at_end in [probability_at(place) if has_range(evidence.actions) else probability]
        }
        self.fraud_strata, self.fraud_days = places = self.places(frauds, probability)
        self.fraud_reachable = self.reachable(frauds, probability)
        counts = by_a_known_route(frauds, probability, delays.maturity.days)
        self.inverse_probabilities = ratio(counts, probability.now)
        self.fraud_weights = self.completeness[places] * self.inverse_probabilities
        daily = [self.traffic * self.completeness]
        daily += [by_stratum_and_day(places, each) for each in (self.fraud_weights, self.fraud_weights**2)]
        self._daily = np.stack([*daily, by_stratum_and_day(places, np.sign(self.fraud_weights))])

    def places(self, rows: pl.DataFrame, probability: LabelProbability) -> tuple[Ints, Ints]:
        """Give each row's stratum and day, as indices."""
        return self.codes.searchsorted(probability.stratum), self._days.searchsorted(day_numbers(rows["day"]))

    def reachable(self, rows: pl.DataFrame, probability: LabelProbability) -> Bools:
        """Say whether each row could get a label, or may yet: a day's declines can still be reviewed."""
        not_yet_reviewed = (self.completeness[self.places(rows, probability)] == 0) & ~rows["disputed"].to_numpy()
        return (probability.final > 0) | not_yet_reviewed  # type: ignore[no-any-return]

    def labels_of(self, days: Ints) -> LabelTotals:
        return LabelTotals(*self._daily[:, :, days].sum(2))

    def among(self, days: Ints, rows: slice) -> Bools:
        """Say of each of these frauds whether it is of one of these days."""
        chosen = np.zeros(len(self._days), np.bool_)
        chosen[days] = True
        return chosen[self.fraud_days[rows]]


def by_a_known_route(frauds: pl.DataFrame, probability: LabelProbability, maturity_days: int) -> Bools:
    """Say whether each label came in a way that its probability covers.

    Any other, such as a review of a decline that an analyst chose, is among the frauds that the others stand for.
    """
    age, delay = frauds["age"].to_numpy(), day_numbers(frauds["reported_on"]) - day_numbers(frauds["day"])
    in_time = (age >= maturity_days) | (delay <= age)
    by_chargeback = np.isin(probability.route, [Route.CHARGEBACK, Route.EARLY_CHARGEBACK])
    reported = by_chargeback & in_time & (frauds["outcome"] == APPROVED).to_numpy()
    with_payment = (probability.route == Route.WITH_PAYMENT) & frauds["conclusive"].to_numpy()
    drawn = frauds["drawn"].to_numpy() & (frauds["reviewed"].to_numpy() > 0)
    return with_payment | reported | drawn  # type: ignore[no-any-return]
