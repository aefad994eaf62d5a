"""Lays the weighted frauds and the payments out in bins along the top of a model's ranking."""

from dataclasses import dataclass
from math import inf

import numpy as np
import polars as pl

from shadow.analysis.cells import APPROVAL
from shadow.analysis.labels.probability import label_probability
from shadow.analysis.period import Period
from shadow.domain.columns import Floats, Ints, action, ratio, risk, sums_by
from shadow.domain.model import Model
from shadow.domain.outcome import APPROVED, ELSEWHERE

# The ranks at which the bins end, as multiples of a number of flags: two bins at the very top, ten more down to the
# threshold, and ten below it.
BIN_EDGES = np.concatenate([[0.1], np.geomspace(0.2, 1, 11), np.geomspace(1, 3, 11)[1:]])
TOP_BINS = 2
# A bin in which fewer of the payments can get a label is left out, as those that can are no fair sample of it.
FAIR_COVERAGE = 0.9
# Rules are taken to have a threshold where they stop flagging this share of the ranking.
NEARLY_ALL = 0.9


@dataclass(frozen=True)
class Profile:
    """Each array has a row for each bin from the top, with its unflagged and then its flagged payments."""

    payments: Floats
    labels: Floats
    exposure: Floats
    """The labels that it would have, were every payment fraud."""


class BinnedRanking:
    """The top of one model's ranking, down to three times its flags or as far as the top rows reach."""

    def __init__(self, period: Period, model: Model) -> None:
        floor = max((digest.floors.get(model.name, -inf) for digest in period.digests), default=inf)
        rows, frauds = period.once(_with_label_chances, period.evidence.champion)
        # A challenger's own threshold may be far off, and then the champion's flags set the scale.
        own, champions = (int(rows[action(each.name)].sum()) for each in (model, period.evidence.champion))
        flags, risks = own if 2 * own >= champions else champions, rows[risk(model.name)].to_numpy()
        descending = -np.sort(-risks[risks >= floor])
        ranks = (BIN_EDGES * flags).astype(np.int64)
        # Tied scores fall in one bin, which can leave others empty.
        cuts = descending[ranks[(ranks > 0) & (ranks <= len(descending))] - 1][::-1] if ranks[0] else np.empty(0)

        def top(frame: pl.DataFrame) -> tuple[pl.DataFrame, Ints]:
            values = frame[risk(model.name)].to_numpy()
            chosen = values >= cuts.min(initial=inf)
            return frame.filter(chosen), len(cuts) - cuts.searchsorted(values[chosen], "right")

        self._size, self._rows, self._frauds = 2 * len(cuts), top(rows), top(frauds)

    def split_by(self, model: Model) -> Profile:
        """Part each bin by whether this model flags the payment."""

        def sums(rows: pl.DataFrame, bins: Ints, *columns: str) -> list[Floats]:
            places = 2 * bins + rows[action(model.name)].to_numpy()
            return [sums_by(places, rows[name].to_numpy(), self._size).reshape(-1, 2) for name in columns]

        payments, exposure, squares, has_chance, could_have = sums(
            *self._rows, "payment", "exposure", "square", "has_chance", "could_have"
        )
        [frauds] = sums(*self._frauds, "weight")
        # Weighted frauds vary as so many labels of the bin's mean weight would.
        per_label = ratio(exposure, squares) * (has_chance >= FAIR_COVERAGE * could_have)
        return Profile(payments, frauds * per_label, exposure * per_label)


def _with_label_chances(period: Period, _: Model) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Give the top rows with the share of its labels that each has by now, and the frauds with their weights.

    Declines include payments that the issuer would have stopped, so those that it did stop stay in, as not fraud.
    """
    evidence, strata = period.evidence, period.nowcast.strata
    by_model = [name(model.name) for model in evidence.models for name in (risk, action)]
    facts = "day", "age", "part", "production", "final", "reviewed", "outcome", *evidence.ramp_columns
    rows = period.within(evidence.top_rows_with_elsewhere.select(*facts, "propensity", "conclusive", *by_model))
    if evidence.stopped_elsewhere:
        rows = rows.with_columns(pl.col("outcome").replace(ELSEWHERE, APPROVED))
    rows = rows.with_columns(APPROVAL).with_columns(evidence.approval(), disputed=False)
    probability = label_probability(rows, rows["reviewed"].to_numpy(), evidence.delays)
    stratum, day = strata.places(rows, probability)
    places = np.minimum(stratum, len(strata.codes) - 1), day
    has_chance = (strata.codes[places[0]] == probability.stratum) & (probability.now > 0)
    has_chance &= rows["final"].to_numpy() | (not evidence.labelled_only)
    exposure = strata.completeness[places] * has_chance
    # A day on which none of production's flags has a chance of a label, such as one without reviews, is no bias.
    day_and_side = 2 * day + (rows["production"].to_numpy() > 0)
    could_have = np.bincount(day_and_side, has_chance)[day_and_side] > 0
    chances = {"exposure": exposure, "square": ratio(exposure**2, probability.now)}
    frauds = evidence.frauds.select("day", *by_model, weight=strata.fraud_weights * strata.fraud_reachable)
    flags = [_flags_by_score(rows, model) for model in evidence.models]
    rows = rows[by_model].with_columns(flags, payment=1, has_chance=has_chance, could_have=could_have, **chances)
    return rows, period.within(frauds).with_columns(flags)


def _flags_by_score(rows: pl.DataFrame, model: Model) -> pl.Expr:
    """A rule on other fields flags payments that really are unlike their neighbours, so only the score's cut counts."""
    flagged = (pl.col(action(model.name)) > 0).fill_null(False)
    if not model.rule_policies:
        return flagged
    ranked = rows.select(risk=risk(model.name), flagged=flagged).drop_nulls().sort("risk", descending=True)
    solid = int(np.append(0, (ranked["flagged"].to_numpy() - NEARLY_ALL).cumsum()).argmax())
    return flagged & (pl.col(risk(model.name)) >= (ranked["risk"][solid - 1] if solid else inf)).fill_null(False)
