"""The verdict on stored traffic, which people look at every day."""

from dataclasses import replace
from functools import cached_property, partial
from itertools import takewhile
from math import ceil

import numpy as np
import polars as pl

from shadow.analysis.cells import transactions_in
from shadow.analysis.comparison.equal_volume import EqualPairing
from shadow.analysis.comparison.lead import Lead
from shadow.analysis.comparison.pairing import Pairing
from shadow.analysis.comparison.sequential import PairedEvidence, PairedSums, Side
from shadow.analysis.comparison.verdict import Basis, Verdict, decide, finding
from shadow.analysis.labels.delays import Delays
from shadow.analysis.metrics.definitions import CURRENCIES, NO_FRAUD, why_no_money
from shadow.analysis.metrics.intervals import TOLERATED
from shadow.analysis.metrics.scorecard import Figures
from shadow.analysis.metrics.segments import largest
from shadow.analysis.period import Period
from shadow.config.review import Costs, Review
from shadow.domain.columns import action, ratio
from shadow.domain.figure import Figure, counted, unknown

# A verdict needs four of each weekday, and enough cards for their sum to be about normal.
FEWEST_DAYS, FEWEST_CARDS = 28, 20
LONGEST_WAIT = 365
MONTH_DAYS = 30
# After so many days in a row on which one side cannot be seen, waiting is no longer the advice.
ONE_SIDED_TOO_LONG = 14
HIDDEN = "Declined transactions can never be charged back."
SAMPLE = "Have analysts label a random sample (`shadow review`), or approve a random holdout of the champion's flags."


class RunningTrial:
    """Leaves out the days that cannot count, and keeps the others as `trial`, with both models' `figures` on them."""

    def __init__(
        self, trial: Period, pairing: Pairing, cells: pl.DataFrame, review: Review, costs: Costs | None
    ) -> None:
        self._pairing, self._review = pairing, review
        frauds = pairing.frauds(trial)
        self._evidence = evidence = PairedEvidence(trial, pairing, cells, frauds)
        one_sided = set(evidence.one_sided_days)
        self._one_sided_lately = len(list(takewhile(one_sided.__contains__, reversed(trial.days))))
        usable = set(trial.days) - set(evidence.unusable_days)
        # If every day is one-sided, they stay, to show how much the declines hide.
        usable = usable - one_sided or usable
        self._has_days = bool(usable)
        if usable and len(usable) < len(trial.digests):
            trial = trial.only(list(usable))
            cells = trial.within(cells)
            self._evidence = PairedEvidence(trial, pairing, cells, frauds)
        self.trial, self._paired = trial, transactions_in(cells)
        self._as_they_stand = not isinstance(pairing, EqualPairing)
        self._by_cost = review.metric == "cost" or self._as_they_stand
        self._costs = costs or (Costs() if review.metric == "cost" else None)
        levels = pairing.splits if self._as_they_stand else pairing.splits[:1]
        used = {level for split in levels for level in cells[action(split.model.name)].unique()}
        several_currencies = cells["currency"].n_unique() > 1
        self._no_cost = why_no_money("cost", self._costs, several_currencies, not cells["amount"].sum(), used)
        self._cells, self._stated_costs = cells, costs

    @cached_property
    def figures(self) -> list[dict[str, Figures]]:
        return self._pairing.figures(self.trial, self._cells, self._stated_costs)

    def verdict(self, challengers: int) -> tuple[Verdict, Lead]:
        """The challengers share the chance of a false verdict."""
        by_count = self._evidence.sums(challengers)
        if self._evidence.may_be_capped:
            ours, theirs = (figures["recall"].value for figures in self.figures[-1].values())
            if ours is not None and theirs is not None:
                by_count = replace(by_count, gain=(theirs - ours) * by_count.whole)
        if not self._has_days:
            by_count = replace(by_count, gain=0, whole=0)
        recall, delays = difference(by_count), self.trial.evidence.delays
        by_cost = self._evidence.sums(challengers, self._costs) if self._has_days and not self._no_cost else None
        saving = self._monthly_saving(by_cost) if by_cost else unknown(self._no_cost or NO_FRAUD)
        decide_on = partial(
            _decide, recall=recall, delays=delays, review=self._review, one_sided=self._one_sided_lately
        )
        deciding = by_cost if self._by_cost and by_cost else by_count
        if self._by_cost and self._no_cost:
            verdict = _without_costs(self._no_cost, recall, self._as_they_stand)
        elif self._by_cost and by_cost:
            verdict = decide_on(by_cost, basis="policies" if self._as_they_stand else "cost")
            verdict = replace(verdict, cost_saving=difference(by_cost), break_even=None)
        else:
            verdict = decide_on(by_count, basis="recall")
        lead = Lead(deciding.frauds, *_as_shares(deciding), self._review.margin)
        return replace(verdict, monthly_saving=saving), lead

    def saving(self, challengers: int) -> Figure:
        """Give the verdict's `monthly_saving` alone."""
        if self._no_cost or not self._has_days:
            return unknown(self._no_cost or NO_FRAUD)
        return self._monthly_saving(self._evidence.sums(challengers, self._costs))

    def _monthly_saving(self, sums: PairedSums) -> Figure:
        """Scale the saving to 30 days of all the traffic, of which the challenger may have scored a sample."""
        if not sums.whole or not self._evidence.in_whole_counts:
            return unknown("It is not yet known how late labels come." if sums.whole else NO_FRAUD)
        scale = MONTH_DAYS * self.trial.transactions / len(self.trial.digests) / self._paired
        ours, theirs = sums.hidden[[Side.CHAMPION, Side.CHALLENGER]].tolist()
        low, high = (sums.gain - sums.half_width - ours) * scale, (sums.gain + sums.half_width + theirs) * scale
        if ours + theirs > TOLERATED * max(abs(sums.gain), sums.half_width):
            return unknown(HIDDEN, low, high)
        return Figure(sums.gain * scale, low, high, "measured" if sums.exact else "estimated")

    def by_value(self, field: str) -> dict[str, Figure]:
        """Give the difference in recall within each of the field's largest values."""
        cells, frauds = self._pairing.cells(self.trial, field), self._pairing.frauds(self.trial, field)
        groups, evidence = largest(cells, field), PairedEvidence(self.trial, self._pairing, cells, frauds)
        present = cells.select(groups.number).to_series().unique().sort()
        return {groups.values[n]: difference(evidence.sums(len(present), where=groups.number == n)) for n in present}


def difference(sums: PairedSums) -> Figure:
    """Give the difference as a share of all fraud, stretched to where the hidden declines could take it."""
    ours, theirs, both, _ = sums.hidden.tolist()
    if not sums.whole:
        return unknown(NO_FRAUD)
    least, most = sums.gain - sums.half_width - ours, sums.gain + sums.half_width + theirs
    low = max(least / (sums.whole + ours + both * (least > 0)), -1.0)
    high = min(most / (sums.whole + theirs + both * (most < 0)), 1.0)
    if ours + theirs + both > TOLERATED * sums.whole:
        return unknown(HIDDEN, low, high)
    return Figure(sums.gain / sums.whole, low, high, "measured" if sums.exact else "estimated")


def _as_shares(sums: PairedSums) -> tuple[float, float, float]:
    """Give the gain and its interval, with the hidden declines at their worst, as shares of all fraud."""
    ours, theirs = sums.hidden[[Side.CHAMPION, Side.CHALLENGER]].tolist()
    ends = [sums.gain, sums.gain - ours - sums.half_width, sums.gain + theirs + sums.half_width]
    value, low, high = np.clip(ratio(ends, sums.whole), -1, 1).tolist()
    return value, low, high


def _decide(sums: PairedSums, recall: Figure, delays: Delays, review: Review, one_sided: int, basis: Basis) -> Verdict:
    ours, theirs = sums.hidden[[Side.CHAMPION, Side.CHALLENGER]].tolist()
    margin, whole = review.margin * sums.whole, sums.whole
    low, high = sums.gain - ours - sums.half_width, sums.gain + theirs + sums.half_width
    outcome = decide(low, high, margin)
    lead = max(sums.gain - ours, -sums.gain - theirs) - margin
    hidden = ours + theirs > max(margin, 0.01 * whole) and lead <= 0
    if outcome == "not_yet" and (hidden or one_sided >= ONE_SIDED_TOO_LONG) and (whole or one_sided):
        return _unknowable(sums, recall, delays)
    if not whole:
        step = "Load chargebacks with `shadow labels`, or have analysts label a sample with `shadow review`."
        return Verdict(
            "not_yet", "No fraud has a label yet, in the period for which labels are complete.", recall, step
        )

    # Without the curves' tails, labels that come sooner on one side flatter that side.
    flattered = None if delays.complete or delays.faster is None else ("promote", "keep")[delays.faster]
    # A lead from fewer false positives needs no fraud at all, if it would stand were the missing cards all against it.
    spare_cards = max(lead - sums.half_width, 0) / sums.card_worth if basis != "recall" and sums.card_worth else 0
    enough = sums.days >= FEWEST_DAYS and sums.cards + spare_cards >= FEWEST_CARDS
    reason = finding(outcome, *_as_shares(sums), review.margin, basis)
    if sums.hidden[Side.BOTH] > TOLERATED * whole:
        reason += " Those shares leave out the fraud that both models stop, as its payments were declined."
    if outcome != "not_yet" and enough and outcome != flattered:
        return Verdict(outcome, reason, recall)
    if outcome == flattered:
        who = ("challenger", "champion")[delays.faster or 0]
        reason += f" But frauds that the {who} flags are labelled sooner, which flatters it."
        step = f"Wait for labels up to {delays.complete_on}, or load an older dispute export with both dates."
        return Verdict("not_yet", reason, recall, step, delays.maturity.days - delays.horizon)
    if not enough:
        reason += (
            f" A verdict needs {FEWEST_DAYS} days and {FEWEST_CARDS} cards with a fraud that only one model flags; "
            f"there are {sums.days:,} and {sums.cards:,.0f}."
        )
    elif 0 < lead <= sums.assumed:
        reason += " The result turns on how much fraud a challenge or a review stops, so waiting will not help."
        return Verdict("unknowable", reason, recall, "Narrow the range of stops_fraud under [actions].")
    return _waiting(sums, lead, reason, recall)


def _without_costs(why: str, recall: Figure, as_they_stand: bool) -> Verdict:
    because = "Rules and bands are judged by what they cost. " * as_they_stand
    step = "Give the rates under [costs]." if why == CURRENCIES else "Complete [costs] and [actions] in the settings."
    return Verdict("unknowable", because + why, recall, step)


def _waiting(sums: PairedSums, lead: float, reason: str, recall: Figure) -> Verdict:
    """The lead grows with the evidence and the interval with its root, and each day adds a day of evidence."""
    lead -= sums.assumed
    more = ((sums.half_width - sums.assumed) / lead) ** 2 if lead > 0 else 0
    days = max(ceil(min(sums.effective_days * (more - 1), 2 * LONGEST_WAIT)), 1)
    # On a handful of cards the gap so far says nothing of the gap to come.
    early = sums.days < FEWEST_DAYS or sums.cards < FEWEST_CARDS
    if early:
        for_cards = sums.effective_days * (FEWEST_CARDS / max(sums.cards, 1) - 1)
        days = max(FEWEST_DAYS - sums.days, min(ceil(for_cards), LONGEST_WAIT), 1)
    if early or (lead > 0 and days <= LONGEST_WAIT):
        roughly = "at least" if early else "about"
        return Verdict("not_yet", reason, recall, f"Wait {roughly} {counted(days, 'more day')}.", days_left=days)
    step = "At this gap, waiting is unlikely to separate the models. Choose on other grounds, such as cost or latency."
    return Verdict("not_yet", reason, recall, step)


def _unknowable(sums: PairedSums, recall: Figure, delays: Delays) -> Verdict:
    reason = "The models disagree on declined transactions, which can never be charged back, so waiting will not help."
    ours = float(sums.hidden[Side.CHAMPION])
    if not (ours and 0 < sums.gain <= ours):
        return Verdict("unknowable", reason, recall, SAMPLE)
    floor = "" if delays.complete else ", a share that will rise as chargebacks come"
    reason += (
        f" The challenger wins unless more than {sums.gain / ours:.1%} of the declines that only the champion "
        f"flags were fraud{floor}."
    )
    return Verdict("unknowable", reason, recall, SAMPLE, break_even=sums.gain / ours)
