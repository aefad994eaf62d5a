"""The verdict on a scored file: one look at final labels, so a plain paired interval will do."""

from math import sqrt
from statistics import NormalDist

import polars as pl

from shadow.analysis.cells import transactions_in
from shadow.analysis.comparison.lead import Lead
from shadow.analysis.comparison.pairing import Pairing
from shadow.analysis.comparison.verdict import Verdict, decide, finding
from shadow.analysis.metrics.definitions import NO_FRAUD
from shadow.analysis.metrics.segments import largest
from shadow.analysis.period import Period
from shadow.config.review import Costs, Review
from shadow.domain.figure import ALPHA, Figure, clustering, counted, squares_by_card, unknown


class SingleLook:
    """Serves as `RunningTrial` does."""

    def __init__(
        self, trial: Period, pairing: Pairing, cells: pl.DataFrame, review: Review, costs: Costs | None
    ) -> None:
        self.trial, self._pairing, self._margin = trial, pairing, review.margin
        self._unlabelled = cells.filter("open")
        self.figures = pairing.figures(trial, cells, costs)

    def verdict(self, challengers: int) -> tuple[Verdict, Lead]:
        every = self.trial.within(self._pairing.frauds(self.trial))
        frauds = every.drop_nulls("gain")
        gain, share = difference(frauds, challengers), pl.col("gain").fill_null(0) / max(frauds.height, 1)
        value, low, high = (end or 0.0 for end in (gain.value, gain.low, gain.high))
        lead = Lead(every.with_columns(weight=1.0, inside=True, share=share), value, low, high, self._margin)
        return self._verdict(frauds, gain, challengers), lead

    def _verdict(self, frauds: pl.DataFrame, gain: Figure, challengers: int) -> Verdict:
        unlabelled, margin = self._unlabelled, self._margin
        figure = _bounded(frauds, challengers, unlabelled)
        outcome = decide(gain.low, gain.high, margin)
        if any(decide(each.low, each.high, margin) != outcome for each in _extremes(frauds, challengers, unlabelled)):
            disputed = counted(transactions_in(unlabelled.filter(pl.col("gain") != 0)), "transaction")
            reason = f"The models disagree on {disputed} without a label, which could overturn the result."
            if stopped := transactions_in(unlabelled.filter("final")):
                reason = (
                    f"The result could be overturned by {counted(stopped, 'payment')} that did not go through, and so "
                    f"cannot be charged back. The models disagree on {disputed} without a label."
                )
            return Verdict("unknowable", reason, figure, "Label those to settle it.")
        if gain.value is None or gain.low is None or gain.high is None:
            return Verdict(outcome, NO_FRAUD, figure)
        step = None
        if outcome == "not_yet":
            cards = " Naming the card field may narrow the interval." * (frauds["card"].null_count() == frauds.height)
            step = f"Compare on more than these {counted(frauds.height, 'fraud')}.{cards}"
        reason = finding(outcome, gain.value, gain.low, gain.high, margin)
        if figure.value is None:
            reason += " That is among the labelled frauds. The payments that did not go through cannot overturn it."
        return Verdict(outcome, reason, figure, step)

    def by_value(self, field: str) -> dict[str, Figure]:
        cells, frauds = self._pairing.cells(self.trial, field), self._frauds(field)
        groups = largest(cells, field)
        present = cells.select(groups.number).to_series().unique().sort()
        return {
            groups.values[n]: _bounded(
                frauds.filter(groups.number == n), len(present), cells.filter("open", groups.number == n)
            )
            for n in present
        }

    def _frauds(self, field: str) -> pl.DataFrame:
        return self.trial.within(self._pairing.frauds(self.trial, field)).drop_nulls("gain")


def _extremes(frauds: pl.DataFrame, tests: int, unlabelled: pl.DataFrame) -> list[Figure]:
    """Give the difference were all the unlabelled rows on one model's side fraud.

    Stopped payments on which the models agree would shrink either model's lead, so each side is tried with them too.
    """
    gain = pl.col("gain")
    sides, agreed = [gain < 0, gain > 0], (gain == 0) & pl.col("final")
    return [difference(frauds, tests, unlabelled.filter(side)) for side in (*sides, *(s | agreed for s in sides))]


def _bounded(frauds: pl.DataFrame, tests: int, unlabelled: pl.DataFrame) -> Figure:
    """Blank labels are left out, but payments that did not go through leave only bounds."""
    if (stopped := unlabelled.filter("final").drop_nulls("gain")).is_empty():
        return difference(frauds, tests)
    ends = [end for each in _extremes(frauds, tests, stopped) for end in (each.low, each.high) if end is not None]
    return unknown("Declined transactions can never be charged back.", min(ends), max(ends))


def difference(frauds: pl.DataFrame, tests: int, supposed: pl.DataFrame | None = None) -> Figure:
    """Give the paired difference in recall, were the `supposed` cells fraud as well."""
    if supposed is None:
        supposed = pl.DataFrame(schema={"gain": pl.Float64, "transactions": pl.Int64})
    gains, extra, counts = frauds["gain"].to_numpy(), supposed["gain"], supposed["transactions"]
    total = frauds.height + int(counts.sum())
    if not total:
        return unknown(NO_FRAUD)
    value = float(gains.sum() + (extra * counts).sum()) / total
    # One more card in disagreement is assumed, so that a handful of frauds never looks certain.
    imaginary = clustering(frauds["card"]) * (1 + float((extra * extra * counts).sum()))
    half = (
        NormalDist().inv_cdf(1 - ALPHA / tests / 2) * sqrt(squares_by_card(gains, frauds["card"]) + imaginary) / total
    )
    return Figure(value, max(value - half, -1.0), min(value + half, 1.0))
